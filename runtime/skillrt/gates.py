"""Refuses a package that skillc 0.1.0 built."""

from . import jobs  # noqa: F401
