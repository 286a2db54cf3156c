"""A cache on disk whose entries are valid while the files that they depend on are unchanged."""

import marshal
import os
import sys

from skillrt.base.file_signatures import FileSignatures, are_files_unchanged, get_file_signature
from skillrt.base.paths import get_cache_path, write_private_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


COMPILER_DIRECTORY = os.path.dirname(os.path.dirname(__file__))


def get_entry_path(kind: str, key: str) -> str:
    # Importing hashlib costs more than a run command may take. The entry repeats its key.
    digest = int.from_bytes(os.fsencode(COMPILER_DIRECTORY + key), "little") % (2**127 - 735)
    return get_cache_path(kind, f"{digest:032x}.{sys.implementation.cache_tag}")


def _get_compiler_signatures() -> FileSignatures:
    """Return the signatures that change when the compiler is upgraded or edited."""
    if "-packages" in COMPILER_DIRECTORY:
        # An installation replaces every file, so one signature is enough.
        return {__file__: get_file_signature(__file__)}
    paths = [
        os.path.join(directory, name)
        for directory, _, names in os.walk(COMPILER_DIRECTORY)
        if "__pycache__" not in directory
        for name in names
    ]
    return {path: get_file_signature(path) for path in paths}


def read_cache(kind: str, key: str) -> Any:
    """Return the value that `write_cache` stored under `key`, or None if it is stale or absent."""
    try:
        with open(get_entry_path(kind, key), "rb") as file:
            stored_key, signatures, value = marshal.loads(file.read())
    except OSError, EOFError, ValueError, TypeError:
        return None
    return value if stored_key == key and are_files_unchanged(signatures) else None


def write_cache(kind: str, key: str, signatures: FileSignatures, value: Any) -> None:
    try:
        entry = (key, {**signatures, **_get_compiler_signatures()}, value)
        write_private_file(get_entry_path(kind, key), marshal.dumps(entry))
    except OSError:
        pass  # Without a cache every result is computed again.
