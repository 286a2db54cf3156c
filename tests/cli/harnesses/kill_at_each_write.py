"""Runs `skillc ARGS` once for each of its file system writes, and kills it at that write.

After each kill, every file must be as it was before or as a complete run leaves it, and one more run
must finish the work. Prints the number of kills. It works in the current directory, which holds HOME.
"""

import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

from skillc_cli import dispatch

WRITE_EVENTS = {
    "os.rename",
    "os.symlink",
    "os.mkdir",
    "os.remove",
    "os.rmdir",
    "os.chmod",
    "os.chown",
}
PROJECT_DIRECTORY, BACKUP_DIRECTORY = Path.cwd(), Path.cwd().with_name("saved")


def run_in_child(kill_index=None):
    if pid := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    write_counter = count(1)

    def audit_file_changes(event, details):
        is_write = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
        is_cache_path = os.environ["XDG_CACHE_HOME"] in str(details[:1])
        if (
            (is_write or event in WRITE_EVENTS)
            and not is_cache_path
            and next(write_counter) == kill_index
        ):
            os.kill(os.getpid(), signal.SIGKILL)

    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    sys.addaudithook(audit_file_changes)
    os._exit(dispatch.run(sys.argv[1:]))


def read_files():
    paths = (
        Path(directory, name)
        for directory, *names in os.walk(PROJECT_DIRECTORY)
        for name in names[0] + names[1]
    )
    return {
        path: os.readlink(path) if path.is_symlink() else path.read_bytes()
        for path in paths
        if (path.is_symlink() or path.is_file()) and not path.name.startswith("..gitignore")
    }


def restore_files():
    for path in PROJECT_DIRECTORY.iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    shutil.copytree(BACKUP_DIRECTORY, PROJECT_DIRECTORY, symlinks=True, dirs_exist_ok=True)


dispatch.load_command(sys.argv[1])
dispatch.run(["check", "--json"])  # Loads the compiler once, for all the runs.
sys.stdout.flush()
shutil.copytree(PROJECT_DIRECTORY, BACKUP_DIRECTORY, symlinks=True)
before = read_files()
assert run_in_child() == 0
after = read_files()
assert after != before
for kill_index in count(1):
    restore_files()
    if run_in_child(kill_index) != -signal.SIGKILL:
        break
    actual = read_files()
    for path in before.keys() | after.keys():
        is_managed = "skills/demo" in str(path) and not path.is_relative_to(
            PROJECT_DIRECTORY / "skills"
        )
        allowed = [before.get(path), after.get(path), *[None] * is_managed]
        assert actual.get(path) in allowed or path.name == "made.json", (kill_index, path)
    assert run_in_child() == 0, kill_index
    assert read_files() == after, (kill_index, read_files().keys() ^ after.keys())
print(kill_index - 1)
