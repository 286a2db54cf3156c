"""Runs the named sections, or all of them, and prints one Markdown table."""

import importlib
import os
import platform
import sys
import tempfile
from pathlib import Path

from .harness import FLOOR_COMMAND, Workspace, format_duration, isolate_environment

SECTIONS = """
    machine storage commands hooks gates attestations compiler editor verifier pictures run_statistics matching importing flows agents python
""".split()


def main(section_names: list[str]) -> int:
    if unknown_names := set(section_names) - set(SECTIONS):
        sys.exit(
            f"no section is named {', '.join(unknown_names)}; there are: {', '.join(SECTIONS)}"
        )
    missed_count = 0
    with tempfile.TemporaryDirectory() as temporary_directory:
        isolate_environment(Path(temporary_directory))
        floor = Workspace(Path(temporary_directory, "floor")).time_process(FLOOR_COMMAND)
        machine_description = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores"
        print(
            f"{machine_description}, CPython {platform.python_version()}; floor {format_duration(floor.seconds)}\n"
        )
        print("| Work | Result | Target | Met |\n|---|---|---|---|")
        for name in section_names or SECTIONS:
            section = importlib.import_module(f"benchmarks.{name}")
            print(f"| **{section.__doc__.splitlines()[0].rstrip('.')}** | | | |")  # type: ignore[union-attr]
            for row in section.run_benchmarks(Workspace(Path(temporary_directory, name))):
                verdict = {True: "yes", False: "**no**", None: ""}[row.is_met]
                print(f"| {row.operation} | {row.result} | {row.target} | {verdict} |", flush=True)
                missed_count += row.is_met is False
    return 1 if missed_count else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
