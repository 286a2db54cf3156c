"""Mutual exclusion between processes that write to one directory."""

import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from skillrt.base.locks import lock_file
from skillrt.base.paths import get_cache_path

if sys.platform != "win32":
    import fcntl


@contextmanager
def lock_directory(directory: str | Path) -> Iterator[None]:
    """Block until no other process holds the lock on `directory`. It adds no file there."""
    if sys.platform == "win32":
        # Windows cannot lock a directory, so a file in the user's cache represents it.
        checksum = zlib.crc32(os.fsencode(os.path.normcase(os.path.realpath(directory))))
        os.makedirs(get_cache_path("locks"), exist_ok=True)
        with lock_file(get_cache_path("locks", f"{checksum:08x}")):
            yield
        return
    descriptor = os.open(directory, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
