"""A base class for plain data on the start-up path, which cannot import `dataclasses`."""

from types import SimpleNamespace

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import dataclass_transform

    @dataclass_transform(kw_only_default=True)
    class Struct: ...

else:

    class Struct(SimpleNamespace):
        """Subclasses declare fields as a dataclass does. `vars` holds those that were given."""
