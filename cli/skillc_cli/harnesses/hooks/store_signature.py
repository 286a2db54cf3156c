"""Detecting a change to a workspace's store without opening it."""

import time

from skillrt.base.file_signatures import get_file_signature
from skillrt.base.paths import get_store_path

SECOND_NS = 10**9


def get_store_signature(workspace: str) -> list[int] | None:
    """Return a value that changes whenever the store does, or None if a change could be missed."""
    path = get_store_path(workspace)
    write_ahead_log = get_file_signature(f"{path}-wal")
    signature = get_file_signature(path)
    if signature is None or (write_ahead_log and write_ahead_log[2]):
        return None
    modified_ns, _, size, inode = signature
    # Two writes within one tick of the file system's clock get the same timestamp.
    tick_ns = SECOND_NS // 50 if modified_ns % SECOND_NS else 2 * SECOND_NS
    return None if time.time_ns() - modified_ns < tick_ns else [modified_ns, size, inode]
