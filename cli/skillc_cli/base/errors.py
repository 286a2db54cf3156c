"""Converting any exception into an error that a user can read."""

import os

from skillrt.base.errors import SkillError


def to_skill_error(error: Exception) -> SkillError:
    """Return `error` as a `SkillError`. With SKILLC_DEBUG set, re-raise an unexpected one."""
    if isinstance(error, SkillError):
        return error
    if isinstance(error, OSError):
        return SkillError(f"{error.filename}: {error.strerror}" if error.filename else str(error))
    if os.environ.get("SKILLC_DEBUG"):
        raise error
    help = "this is a bug in skillc; SKILLC_DEBUG=1 prints the traceback"
    return SkillError(f"internal error: {type(error).__name__}: {error}", help)
