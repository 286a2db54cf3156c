"""Run commands, as whole processes."""

import json
import os
import pty
import re
import shutil
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import Any

from skillc_cli.base.person import AGENT_VARIABLES

from . import charts
from .harness import ROOT, SKILLC, Row, Workspace, create_growth_row, format_duration

PASSING_SIGNAL_ARGUMENTS = ["NEXT", "--payload", '{"exit_code": 0, "step": 99999}']


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    workspace.write_skill(charts.create_loop_manifest("loop"))
    emit = workspace.time_process([SKILLC, "emit", "loop", *PASSING_SIGNAL_ARGUMENTS], 101)
    yield Row(
        "`emit`", str(emit), "1.5x floor, 25 MB", emit.floor_ratio <= 1.5 and emit.megabytes <= 25
    )
    state = workspace.time_process([SKILLC, "state", "loop"], 101)
    yield Row("`state`", str(state), "1.5x floor", state.floor_ratio <= 1.5)
    yield Row(
        "`emit`, refused", str(workspace.time_process([SKILLC, "emit", "loop", "NEXT"], status=1))
    )

    shutil.copytree(ROOT / "examples/red-green", workspace.directory / "skills/red-green")
    cache_directory = Path(os.environ["XDG_CACHE_HOME"], "skillc")
    first_use = [SKILLC, "invoke", "red-green"]
    first_use_timing = workspace.time_process(
        first_use, 11, setup=lambda: shutil.rmtree(cache_directory / "tables")
    )
    yield Row(
        "First use of a small skill",
        str(first_use_timing),
        "12x floor",
        first_use_timing.floor_ratio <= 12,
    )
    cold_cache_timing = workspace.time_process(
        first_use, 3, setup=lambda: shutil.rmtree(cache_directory)
    )
    yield Row("The same with an empty cache directory", str(cold_cache_timing))

    state_timings, payload_timings = [], []
    for scale in (1, 10):
        workspace.write_skill(charts.create_nested_manifest(f"deep{scale}", 100 * scale))
        state_timings.append(
            workspace.time_process([SKILLC, "emit", f"deep{scale}", *PASSING_SIGNAL_ARGUMENTS])
        )
        items = [{"file": f"src/module_{i}.py", "line": i} for i in range(2300 * scale)]
        workspace.write("payload.json", json.dumps({"exit_code": 0, "items": items}))
        payload_timings.append(
            workspace.time_process([SKILLC, "emit", "loop", "NEXT", "@payload.json"], 11)
        )
    yield create_growth_row("`emit`, 100 / 1,000 states", *state_timings)
    yield create_growth_row("`emit`, 0.1 / 1 MB payload", *payload_timings)
    small = _time_run_commands(
        Workspace(workspace.directory / "small"), charts.create_loop_manifest("run"), 100
    )
    large = _time_run_commands(
        Workspace(workspace.directory / "large"), charts.create_nested_manifest("run", 1000), 10**6
    )
    yield Row("Other run commands, small / large", "5 / 1,000 states, a context of 100 B / 1 MB")
    for name in small:
        yield Row(f"`{name}`", f"{small[name]} / {large[name]}")


def _time_run_commands(
    workspace: Workspace, manifest: dict[str, Any], context_bytes: int
) -> dict[str, str]:
    """Return the formatted timing of each command that starts, controls or ends a run."""
    manifest = charts.add_human_gate(manifest)
    workspace.write_skill(manifest)
    workspace.write("context.json", json.dumps(charts.create_context(context_bytes)))
    invoke_command = "invoke run --payload @context.json"

    def bind_command(command_line: str) -> Callable[[], object]:
        return lambda: workspace.run([SKILLC, *command_line.split()])

    def time_command(command_line: str, setup: Callable[[], object] = lambda: None) -> str:
        return str(workspace.time_process([SKILLC, *command_line.split()], 3, setup=setup))

    def edit_skill() -> None:
        manifest["states"]["ASK"]["transitions"][f"EXTRA_{next(edit_numbers)}"] = "ASK"
        workspace.write_skill(manifest)
        bind_command("state run")()

    edit_numbers = count()
    results = {
        "invoke": time_command(invoke_command),
        "state": time_command("state run"),
        "answer": time_command("answer run Approve"),
        "approve": format_duration(statistics.median(_time_approve(workspace) for _ in range(3))),
        "pause": time_command("pause run", bind_command(invoke_command)),
        "resume": time_command(
            "resume run", lambda: (bind_command(invoke_command)(), bind_command("pause run")())
        ),
        "events": time_command("events run"),
        "replay": time_command("replay run"),
        "jobs": time_command("jobs run"),
        "jobs switch": time_command(
            "jobs switch run named", bind_command(f"{invoke_command} --job named")
        ),
        "jobs archive": time_command("jobs archive run", bind_command(invoke_command)),
        "reset": time_command("reset run", bind_command(invoke_command)),
    }
    upgrade = workspace.time_process([SKILLC, "jobs", "upgrade", "run"], 1, setup=edit_skill)
    return {**results, "jobs upgrade": str(upgrade)}


def _time_approve(workspace: Workspace) -> float:
    """Return the seconds that `skillc approve` takes when its confirmation code is typed at once."""
    workspace.run([SKILLC, "emit", "run", "JUDGED"], status=3)
    environment = {name: value for name, value in os.environ.items() if name not in AGENT_VARIABLES}
    controller_fd, terminal_fd = pty.openpty()
    start_time = time.perf_counter()
    with subprocess.Popen(
        [SKILLC, "approve", "run"],
        cwd=workspace.directory,
        env=environment,
        stdin=terminal_fd,
        stdout=subprocess.DEVNULL,
        stderr=terminal_fd,
    ) as process:
        os.close(terminal_fd)
        terminal_output = b""
        while not (prompt_match := re.search(rb"Type (\w+) to approve", terminal_output)):
            if not (chunk := os.read(controller_fd, 2**16)):
                raise RuntimeError(f"approve printed no confirmation code: {terminal_output!r}")
            terminal_output += chunk
        os.write(controller_fd, prompt_match[1] + b"\n")
    os.close(controller_fd)
    if process.returncode:
        raise RuntimeError(f"approve exited {process.returncode}")
    return time.perf_counter() - start_time
