"""Timing helpers. Machines differ, so each target is a ratio of two times from the same run."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).parent.parent
SHARED_DIRECTORY = ROOT.parent / "shared"
SKILLC = str(Path(sys.executable).with_name("skillc"))
# The `skillc` of the last release. Targets that are relative to it are not judged without it.
RELEASE_SKILLC = os.environ.get("SKILLC_RELEASE")
# The baseline for process times: the start-up cost that no run command can avoid.
FLOOR_COMMAND = [sys.executable, "-c", "import sqlite3, json"]
# A forked child's peak memory starts at its parent's, so a small process spawns the command.
PEAK_MEMORY_LAUNCHER = (
    "import os, sys; pid = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ); "
    "print('\\n', os.wait4(pid, 0)[2].ru_maxrss)"
)


class Row(NamedTuple):
    """One row of the result table. `is_met` is None if the row has no `target`."""

    operation: str
    result: str
    target: str = ""
    is_met: bool | None = None


class Timing(NamedTuple):
    """The median time of a process, its ratio to `FLOOR_COMMAND`, and its peak memory."""

    seconds: float
    floor_ratio: float
    megabytes: float

    def __str__(self) -> str:
        return f"{format_duration(self.seconds)}, {self.floor_ratio:.2f}x floor, {self.megabytes:.0f} MB"


def format_duration(seconds: float) -> str:
    return f"{seconds * 1000:,.{2 if seconds < 0.001 else 1 if seconds < 0.1 else 0}f} ms"


def format_rate(calls_per_second: float) -> str:
    return (
        f"{calls_per_second / 1e6:.2f}M/s"
        if calls_per_second >= 1e6
        else f"{calls_per_second / 1e3:,.1f}k/s"
    )


def create_growth_row(operation: str, small: Timing, large: Timing) -> Row:
    """Return a row that compares `small` with `large`, whose input is ten times the size."""
    time_ratio = large.seconds / small.seconds
    memory_ratio = large.megabytes / small.megabytes
    durations = (
        f"{format_duration(small.seconds)} / {format_duration(large.seconds)} ({time_ratio:.1f}x)"
    )
    return Row(
        operation,
        f"{durations}; {small.megabytes:.0f} / {large.megabytes:.0f} MB",
        "12x",
        max(time_ratio, memory_ratio) <= 12,
    )


def measure_seconds(operation: Callable[[], object], repeat_count: int = 1) -> float:
    """Return the median time of `repeat_count` calls of `operation`."""
    durations = []
    for _ in range(repeat_count):
        start = time.perf_counter()
        operation()
        durations.append(time.perf_counter() - start)
    return statistics.median(durations)


class Workspace:
    """An empty project in `directory`, in which a benchmark writes skills and runs commands."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        (directory / ".git").mkdir(parents=True)

    def write(self, name: str, text: str) -> Path:
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        return path

    def write_skill(self, manifest: Mapping[str, Any]) -> Path:
        return self.write(
            f"skills/{manifest['name']}/skill.yaml", json.dumps(manifest, indent=1)
        ).parent

    def run(self, command: Sequence[Any], stdin: str = "", status: int | None = 0) -> str:
        arguments = [str(argument) for argument in command]
        result = subprocess.run(
            arguments, cwd=self.directory, input=stdin, capture_output=True, text=True
        )
        if status not in (None, result.returncode):
            raise RuntimeError(
                f"{arguments} exited {result.returncode}\n{result.stdout[-999:]}{result.stderr}"
            )
        return result.stdout

    def time_process(
        self,
        command: Sequence[Any],
        repeat_count: int = 21,
        stdin: str = "",
        status: int | None = 0,
        setup: Callable[[], object] = lambda: None,
    ) -> Timing:
        """Time `command` `repeat_count` times after one warm-up, alternating with `FLOOR_COMMAND`.

        One more run measures the peak memory. `setup` runs before every process, and is not timed.
        """
        command_seconds, floor_seconds = [], []
        for _ in range(repeat_count + 1):
            floor_seconds.append(measure_seconds(lambda: self.run(FLOOR_COMMAND)))
            setup()
            command_seconds.append(measure_seconds(lambda: self.run(command, stdin, status)))
        setup()
        peak_rss = int(
            self.run([sys.executable, "-S", "-c", PEAK_MEMORY_LAUNCHER, *command], stdin).split()[
                -1
            ]
        )
        median = statistics.median(command_seconds[1:])
        rss_units_per_megabyte = 2**20 if sys.platform == "darwin" else 2**10
        return Timing(
            median, median / statistics.median(floor_seconds), peak_rss / rss_units_per_megabyte
        )


def isolate_environment(directory: Path) -> None:
    """Move the home and XDG directories into `directory`, and unset variables that affect timing."""
    os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
    for name in (
        "PYTHONDONTWRITEBYTECODE",
        "PYTHONUNBUFFERED",
        "NODE_EXTRA_CA_CERTS",
        "SKILLC_STORE",
        "CLAUDE_CONFIG_DIR",
        "CODEX_HOME",
        "GEMINI_CLI_HOME",
    ):
        os.environ.pop(name, None)
    for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"):
        (directory / name).mkdir()
        os.environ[name] = str(directory / name)
