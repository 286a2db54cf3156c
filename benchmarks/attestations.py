"""Attestations, in a repository of 50,000 files"""

import json
import statistics
from collections.abc import Iterator

from skillc_cli.operations.target import Target
from skillrt.effects.code_state import capture_code_state

from .harness import SKILLC, Row, Workspace, format_duration, measure_seconds

FILE_COUNT = 50_000
STEP_COUNT = 1000
GIT = [
    "git",
    "-c",
    "user.name=Benchmark",
    "-c",
    "user.email=benchmark@example.invalid",
    "-c",
    "gc.auto=0",
]
GATE = {"target": "DONE", "observe": {"command": ["true"]}, "guard": "payload.exit_code == 0"}
NOTE = {"target": "WORK", "guard": "payload.note.length > 0"}
MANIFEST = {
    "name": "checked",
    "initial_state": "WORK",
    "states": {"WORK": {"transitions": {"NOTED": NOTE, "TESTED": GATE}}, "DONE": {}},
}


def _commit(workspace: Workspace) -> None:
    workspace.run([*GIT, "add", "--all"])
    workspace.run([*GIT, "commit", "--quiet", "--message=Change"])


def _time_capture(workspace: Workspace) -> Row:
    pairs = [
        (
            measure_seconds(lambda: workspace.run(["git", "status"])),
            measure_seconds(lambda: capture_code_state(str(workspace.directory))),
        )
        for _ in range(11)
    ]
    status_seconds, seconds = map(statistics.median, zip(*pairs, strict=True))
    ratio = seconds / status_seconds
    result = f"{format_duration(seconds)}, {ratio:.1f}x `git status`"
    return Row("recording the working tree, with 20 changed files", result, "3x", ratio <= 3)


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    workspace.run(["git", "init", "--initial-branch=main"])
    for index in range(FILE_COUNT):
        workspace.write(f"src/{index // 100}/{index}.txt", str(index % 100))
    directory = workspace.write_skill(MANIFEST)
    workspace.write(
        "skillc.policy.json", json.dumps({"rules": [{"paths": ["src/**"], "skill": "checked"}]})
    )
    _commit(workspace)
    for index in range(10):
        workspace.write(f"src/{index}/{index * 100}.txt", "edited")
        workspace.write(f"src/{index}/new.txt", "untracked")
    yield _time_capture(workspace)
    with Target(str(directory), workspace=str(workspace.directory)) as jobs:
        run = jobs.start()
        for index in range(STEP_COUNT - 1):
            run.emit("NOTED", {"note": f"note {index}", "unread": index})
        run.emit("TESTED")
    command = [SKILLC, "attest", "checked", "--out", "run.json"]
    yield Row(f"`attest`, {STEP_COUNT:,} steps", str(workspace.time_process(command, 1)))
    _commit(workspace)
    command = [SKILLC, "verify", "run.json", "--skill", "checked", "--no-rerun"]
    yield Row("`verify --no-rerun`", str(workspace.time_process(command, 1)))
    command = [SKILLC, "verify", "--range", "HEAD~..HEAD"]
    range_seconds = measure_seconds(lambda: workspace.run(command))
    yield Row("`verify --range`, with its checkouts and the rerun", format_duration(range_seconds))
    event = {"session_id": "one", "cwd": str(workspace.directory), "hook_event_name": "PreToolUse"}
    edit = {"tool_name": "Edit", "tool_input": {"file_path": "src/0/0.txt"}}
    timing = workspace.time_process([SKILLC, "hook", "claude"], stdin=json.dumps(event | edit))
    yield Row(
        "a hook that denies an edit under the policy",
        str(timing),
        "1.2x floor",
        timing.floor_ratio <= 1.2,
    )
