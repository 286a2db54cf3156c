import os
import shutil
from pathlib import Path

import pytest

from support import SKILLC


@pytest.fixture(autouse=True)
def bin_directory(tmp_path_factory, monkeypatch):
    """Set PATH to a new directory that contains no harness, and return that directory."""
    directory = tmp_path_factory.mktemp("programs")
    for program in filter(None, (SKILLC, shutil.which("node"), shutil.which("unshare"))):
        (directory / Path(program).name).symlink_to(program)
    monkeypatch.setenv("PATH", str(directory))
    return directory


@pytest.fixture
def snapshot_files():
    """Return a function that reads every file and link under `roots`. Inodes reveal rewrites."""

    def take_snapshot(*roots, with_inodes=True):
        snapshot = {}
        for root in roots:
            for directory, directories, files in os.walk(root):
                for path in (Path(directory, name) for name in directories + files):
                    if path.is_symlink() or path.is_file():
                        content = os.readlink(path) if path.is_symlink() else path.read_bytes()
                        snapshot[path] = (content, with_inodes and path.lstat().st_ino)
        return snapshot

    return take_snapshot
