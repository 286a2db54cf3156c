"""Type aliases for JSON data. They are lazy, so using them does not import `typing`."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

type JsonValue = Any
type JsonObject = dict[str, JsonValue]

# A shared default for read-only mappings. A plain dict is faster to read and to merge than a proxy.
EMPTY: dict[JsonValue, JsonValue] = {}
