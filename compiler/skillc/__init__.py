"""Compile agent skills into checked, typed Python packages.

The compiler's libraries load on first use, so that a build with nothing to do stays quick.
"""

import os
from collections.abc import Iterable

from skillrt import VERSION
from skillrt.base.errors import SkillError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .base.diagnostics import Diagnostic
    from .driver.builder import Build

    Location = str | os.PathLike[str]

__all__ = ["SkillError", "__version__", "build", "check"]
__version__ = VERSION


def build(
    skills: Location | Iterable[Location],
    out: Location = "generated",
    *,
    check: bool = False,
    wheel: Location | None = None,
) -> Build:
    """Build a package for each skill. Raises `CompileError`, a `SkillError`, on any error.

    With `check`, nothing is written, and output that is stale or was edited is an error.
    """
    from .base.diagnostics import CompileError
    from .driver.builder import build_skills

    wheels = None if wheel is None else os.fspath(wheel)
    result = build_skills(_list_paths(skills), os.fspath(out), check, wheels)
    if result.failed:
        raise CompileError(result.diagnostics)
    return result


def check(skills: Location | Iterable[Location]) -> list[Diagnostic]:
    """Return every diagnostic for `skills`."""
    from .driver.checker import check_skills

    return check_skills(_list_paths(skills))


def _list_paths(skills: Location | Iterable[Location]) -> list[str]:
    if isinstance(skills, (str, os.PathLike)):
        return [os.fspath(skills)]
    return [os.fspath(path) for path in skills]
