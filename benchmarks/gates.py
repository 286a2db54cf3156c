"""Gates: `skillc emit` through each kind, as a whole process"""

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skillc_cli.operations.target import Target
from skillrt.base.paths import get_config_path, write_atomically

from .harness import SKILLC, Row, Workspace, format_duration, measure_seconds

REPEAT_COUNT = 9
LONG_RUN_STEP_COUNT = 100_000
PROSE_JUDGMENT = {"type": "predicate", "criterion": "Is it good?"}
PASSING_GUARD = "payload.exit_code == 0"
ACTION = {"kind": "path_exists", "path": "skills", "on_success": "OK", "on_failure": "NO"}
TRANSITIONS: dict[str, dict[str, Any]] = {
    "no gate": {},
    "observing `true`": {"observe": {"command": ["true"]}, "guard": PASSING_GUARD},
    "observing a JUnit report of 1,000 tests": {
        "observe": {"command": ["cp", "prepared.xml", "report.xml"], "junit": "report.xml"}
    },
    "a runtime action": {"target": "ACT"},
    "a Python guard script": {"guardFunction": "guard.py"},
    "a JavaScript guard script": {"guardFunction": "guard.js"},
    "an expression judgment": {"judgment": {**PROSE_JUDGMENT, "criterion": "state == 'A'"}},
    "a command judge (`echo`)": {"judgment": PROSE_JUDGMENT},
}


def _write_gate_skill(
    workspace: Workspace, name: str, transition: dict[str, Any], **top_level_keys: Any
) -> Path:
    action_state = {"runtime_action": ACTION, "transitions": {"OK": "A", "NO": "A"}}
    states = {"A": {"transitions": {"GO": {"target": "A", **transition}}}, "ACT": action_state}
    return workspace.write_skill(
        {"name": name, "initial_state": "A", "states": states, **top_level_keys}
    )


def _configure_judge(judge: object) -> None:
    write_atomically(get_config_path(), json.dumps({"judge": judge}).encode())


def _time_emit(workspace: Workspace, operation: str, name: str, status: int = 0) -> Row:
    return Row(
        operation,
        str(workspace.time_process([SKILLC, "emit", name, "GO"], REPEAT_COUNT, status=status)),
    )


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    workspace.write("prepared.xml", "<testsuite>" + '<testcase name="t"/>' * 1000 + "</testsuite>")
    _configure_judge({"adapter": "command", "command": ["echo", '{"verdict": true}']})
    for number, (operation, transition) in enumerate(TRANSITIONS.items()):
        if "JavaScript" in operation and not shutil.which("node"):
            continue
        name = _write_gate_skill(workspace, f"gate-{number}", transition).name
        workspace.write(f"skills/{name}/guard.py", "def guard(call): return True")
        workspace.write(f"skills/{name}/guard.js", "module.exports = () => true")
        yield _time_emit(workspace, operation, name)
    os.unlink(get_config_path())
    os.environ.pop("TYPESAFE_API_KEY", None)
    yield _time_emit(
        workspace,
        "waiting for a person",
        _write_gate_skill(workspace, "asks", {"judgment": PROSE_JUDGMENT}).name,
        3,
    )
    workspace.write_skill({"name": "child", "initial_state": "DONE", "states": {"DONE": {}}})
    parent = _write_gate_skill(workspace, "parent", {"invoke": "skills/child"})
    yield _time_emit(workspace, "starting a child skill", parent.name)
    yield from _time_deliverables(workspace)


def _time_deliverables(workspace: Workspace) -> Iterator[Row]:
    projection = {"template": "t.hbs", "output": ".docs/state.json", "trigger_on": ["GO"]}
    states = {"A": {"transitions": {"GO": "A", "TICK": "A"}}}
    manifest = {"initial_state": "A", "states": states, "deliverable_projections": [projection]}
    for name, step_count in (("short", 10), ("long", LONG_RUN_STEP_COUNT)):
        directory = workspace.write_skill({"name": name, **manifest})
        workspace.write(f"skills/{name}/t.hbs", '{"at": "{{timestamp}}", "all": {{json context}} }')
        with Target(str(directory), workspace=str(workspace.directory)) as jobs:
            run = jobs.start()
            jobs.store.query("PRAGMA synchronous = OFF")
            for _ in range(step_count):
                run.emit("TICK")
    short_timing, long_timing = (
        workspace.time_process([SKILLC, "emit", name, "GO"]) for name in ("short", "long")
    )
    yield Row("writing a deliverable at step 10", str(short_timing))
    ratio = long_timing.floor_ratio / short_timing.floor_ratio
    yield Row(
        f"at step {LONG_RUN_STEP_COUNT:,}",
        f"{long_timing}; {ratio:.2f}x step 10",
        "1.2x",
        ratio <= 1.2,
    )
    workspace.write("skills/long/t.hbs", "[0{{#each events}},{{seq}}{{/each}}]")
    listing_seconds = measure_seconds(lambda: workspace.run([SKILLC, "emit", "long", "GO"]))
    yield Row("the same, when the template lists every event", format_duration(listing_seconds))
