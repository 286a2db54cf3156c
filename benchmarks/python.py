"""The Python API, in process, small / large: 5 / 1,000 states, a context of 100 B / 1 MB"""

import importlib
import sys
from collections.abc import Iterator
from typing import Any

import skillc

from . import charts
from .harness import Row, Workspace, format_duration, measure_seconds

REPEAT_COUNT = 5


def _time_api_calls(
    workspace: Workspace, manifest: dict[str, Any], context_bytes: int
) -> dict[str, float]:
    name, context = manifest["name"], charts.create_context(context_bytes)
    skill = workspace.write_skill(charts.add_human_gate(manifest))
    durations = {
        "`skillc.check`": measure_seconds(lambda: skillc.check(skill)),
        "`skillc.build`": measure_seconds(
            lambda: skillc.build(skill, out=workspace.directory / "out")
        ),
    }
    sys.path.append(str(workspace.directory / "out"))
    durations["The first import of the class"] = measure_seconds(
        lambda: importlib.import_module(name).Machine
    )
    package = sys.modules[name]
    job_names = (f"job-{number}" for number in range(REPEAT_COUNT))
    durations["`open_run`, starting a run"] = measure_seconds(
        lambda: package.open_run(workspace.directory, job=next(job_names), context=context).close(),
        REPEAT_COUNT,
    )
    durations["`open_run`, resuming it"] = measure_seconds(
        lambda: package.open_run(workspace.directory, job="job-0").close(), REPEAT_COUNT
    )
    with package.open_run(workspace.directory, job="job-0") as run:
        durations["`view`"] = measure_seconds(run.view, REPEAT_COUNT)
        durations["`answer`"] = measure_seconds(
            lambda: run.answer("Approve", by="benchmark"), REPEAT_COUNT
        )
        assert run.emit("JUDGED").waiting
        durations["`approve`"] = measure_seconds(lambda: run.approve(by="benchmark"))
        assert run.emit("BEGIN").accepted
        passing_payload = {"exit_code": 0, "step": 99_999}
        durations["`emit`"] = measure_seconds(
            lambda: run.emit("NEXT", passing_payload), REPEAT_COUNT
        )
        durations["`events`"] = measure_seconds(lambda: list(run.events(20)), REPEAT_COUNT)
    return durations


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    # The first use also imports the compiler's libraries.
    _time_api_calls(
        Workspace(workspace.directory / "first"), charts.create_loop_manifest("api_first"), 100
    )
    small = _time_api_calls(
        Workspace(workspace.directory / "small"), charts.create_loop_manifest("api_small"), 100
    )
    large = _time_api_calls(
        Workspace(workspace.directory / "large"),
        charts.create_nested_manifest("api_large", 1000),
        10**6,
    )
    for operation in small:
        yield Row(
            operation, f"{format_duration(small[operation])} / {format_duration(large[operation])}"
        )
