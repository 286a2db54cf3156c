import subprocess
import sys

from runtime.runs.crashes import SQLITE_WORKLOADS
from support import ROOT


def test_killed_writers_lose_and_duplicate_nothing():
    command = [sys.executable, "-m", "runtime.runs.crashes", "3", "--seed", "7"]
    result = subprocess.run(
        command, cwd=ROOT / "tests", capture_output=True, text=True, timeout=300
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count("| SQLite |") == len(SQLITE_WORKLOADS)
