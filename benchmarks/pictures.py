"""Pictures and authoring."""

import shutil
from collections.abc import Iterator
from typing import Any

from skillc.codegen.charts import create_chart
from skillc.pipeline import require_skill
from skillc.sources import open_sources
from skillrt.runs.jobs import open_run
from skillrt.runs.run import Run

from .charts import GUARD, create_loop_manifest, create_nested_manifest
from .harness import ROOT, SKILLC, Row, Workspace, create_growth_row


def create_dense_manifest(name: str, size: int) -> dict[str, Any]:
    """Return a chain of `size` states that each also lead back, to a distant state, and to ERROR."""
    states: dict[str, Any] = {
        f"S{i}": {
            "transitions": {
                "NEXT": {"target": f"S{i + 1}" if i + 1 < size else "DONE", "guard": GUARD},
                "BACK": f"S{max(i - 2, 0)}",
                "REDO": f"S{i * 7919 % (i + 1) // 2}",
                "FAIL": "ERROR",
            }
        }
        for i in range(size)
    }
    return {"name": name, "initial_state": "S0", "states": {**states, "DONE": {}, "ERROR": {}}}


def create_long_run(workspace: Workspace, step_count: int) -> str:
    """Create a run of `step_count` steps, a tenth of them refused, and return its skill's name."""
    directory = workspace.write_skill(create_loop_manifest(f"long-{step_count}"))
    chart = create_chart(require_skill(open_sources(str(directory))))
    with open_run(Run, chart, workspace.directory, None, None, None) as run:
        for step in range(step_count):
            run.emit("NEXT", {"exit_code": int(step % 10 == 0)})
    return directory.name


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    def remove_skeleton() -> None:
        shutil.rmtree(workspace.directory / "skills/new", ignore_errors=True)

    timing = workspace.time_process([SKILLC, "init", "new"], 5, setup=remove_skeleton)
    yield Row("`init`", str(timing))
    small_skill = ROOT / "examples/code-review"
    for option in ("", "--details", "--mermaid", "--svg", "--html"):
        timing = workspace.time_process([SKILLC, "inspect", small_skill, *option.split()], 5)
        yield Row(f"`{f'inspect {option}'.strip()}`, 7 states", str(timing))

    for kind, create_manifest, options in (
        ("nested states", create_nested_manifest, ("--details", "--mermaid", "--html")),
        ("states with four transitions each", create_dense_manifest, ("--html",)),
    ):
        skills = [
            workspace.write_skill(
                create_manifest(f"{create_manifest.__name__.split('_')[1]}-{size}", size)
            )
            for size in (100, 1000)
        ]
        for option in options:
            timings = [
                workspace.time_process([SKILLC, "inspect", skill, option], 1) for skill in skills
            ]
            yield create_growth_row(f"`inspect {option}`, 100 / 1,000 {kind}", *timings)

    names = [create_long_run(workspace, step_count) for step_count in (10, 3000, 30_000)]
    timing = workspace.time_process([SKILLC, "events", names[0], "--html"], 5)
    yield Row("`events --html`, 10 steps", str(timing))
    for option in ("--html", "--jsonl"):
        timings = [
            workspace.time_process([SKILLC, "events", name, option], 3) for name in names[1:]
        ]
        yield create_growth_row(f"`events {option}`, 3,000 / 30,000 steps", *timings)
    timing = workspace.time_process([SKILLC, "events", "20", names[2]], 5)
    yield Row("`events 20`, 30,000 steps", str(timing))
