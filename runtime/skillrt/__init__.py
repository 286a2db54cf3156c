"""The runtime that executes compiled skills.

Imports inside this package are relative, because a skill's wheel carries a private copy of it.
Modules that `emit`, `state` and `hook` load import `typing` only for the type checker.
"""

from .base.errors import SkillError

__all__ = ["VERSION", "SkillError"]

VERSION = "0.2.0"
