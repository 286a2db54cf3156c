"""Detects changes to files from `stat` alone."""

import os

# The modification time, change time, size and inode of a file, or None if it does not exist.
type FileSignature = tuple[int, int, int, int] | None
type FileSignatures = dict[str, FileSignature]


def get_file_signature(path: str) -> FileSignature:
    try:
        status = os.stat(path)
    except OSError, ValueError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino


def are_files_unchanged(signatures: FileSignatures) -> bool:
    return all(get_file_signature(path) == expected for path, expected in signatures.items())
