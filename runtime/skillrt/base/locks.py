"""Exclusive locks between processes, which end when their process does."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def lock_file(path: str) -> Iterator[None]:
    """Block until no other process holds the lock on `path`, which is created if it is absent."""
    if sys.platform == "win32":
        from filelock import FileLock

        with FileLock(path):
            yield
    else:
        # Importing filelock takes longer than the rest of `emit`.
        import fcntl

        descriptor = os.open(path, os.O_CREAT | os.O_RDONLY, 0o660)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)
