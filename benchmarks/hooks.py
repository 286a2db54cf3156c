"""Hooks, as whole processes"""

import json
from collections.abc import Iterator
from typing import Any

from . import charts
from .harness import SKILLC, Row, Workspace

MAX_FLOOR_RATIO = 1.2
MANIFEST = {
    "name": "strict",
    "initial_state": "WORK",
    "strict_execution": True,
    "states": {
        "WORK": {
            "tools": ["view_file", "write_to_file", "run_command(pytest *)"],
            "transitions": {"AGAIN": "WORK", "DONE": "END"},
        },
        "END": {},
    },
}


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    hook_command = [SKILLC, "hook", "claude"]

    def encode_event(name: str, tool: str = "", output: str = "", **tool_input: Any) -> str:
        fields = {"hook_event_name": name, "session_id": "bench", "cwd": str(workspace.directory)}
        call = {"tool_name": tool, "tool_input": tool_input, "tool_response": {"stdout": output}}
        return json.dumps({**fields, **call, "prompt": "Why does this fail?"})

    def time_hook(
        operation: str, event: str, has_target: bool = True, expects_reply: bool = False
    ) -> Row:
        if bool(workspace.run(hook_command, event)) != expects_reply:
            raise RuntimeError(f"expected reply={expects_reply} from the hook for: {operation}")
        timing = workspace.time_process(hook_command, 41 if has_target else 11, event)
        if not has_target:
            return Row(f"`hook`: {operation}", str(timing))
        return Row(
            f"`hook`: {operation}",
            str(timing),
            f"{MAX_FLOOR_RATIO}x floor",
            timing.floor_ratio <= MAX_FLOOR_RATIO,
        )

    pytest_event = encode_event(
        "PreToolUse", "Bash", command="cd . && pytest -q tests/test_cart.py 2>&1"
    )
    yield time_hook("no run, before a command", pytest_event)
    workspace.write_skill(MANIFEST)
    view = workspace.run([SKILLC, "invoke", "strict"])
    invoke_event = encode_event("PostToolUse", "Bash", view, command="skillc invoke strict")
    workspace.run(hook_command, invoke_event)
    yield time_hook(
        "bound, before an allowed read", encode_event("PreToolUse", "Read", file_path="cart.py")
    )
    yield time_hook("bound, before an allowed command", pytest_event)
    edit = {"file_path": "cart.py", "content": "total = 0\n" * 10_000}
    yield time_hook(
        "bound, before an allowed write of 100 KB", encode_event("PreToolUse", "Write", **edit)
    )
    yield time_hook("bound, a prompt", encode_event("UserPromptSubmit"))
    yield time_hook("bound, the end of a turn of chat", encode_event("Stop"))
    yield time_hook("bound, after a write", encode_event("PostToolUse", "Write", **edit))
    signal_event = encode_event("PreToolUse", "Bash", command="skillc emit strict AGAIN")
    yield time_hook("bound, before a signal", signal_event)
    yield time_hook("binding, after a skillc command", invoke_event, has_target=False)
    denied_event = encode_event("PreToolUse", "WebFetch")
    yield time_hook(
        "denying and logging a tool", denied_event, has_target=False, expects_reply=True
    )

    workspace.write_skill(
        {**charts.create_nested_manifest("large", 1000), "strict_execution": True}
    )
    workspace.write("context.json", json.dumps(charts.create_context(10**6)))
    view = workspace.run([SKILLC, "invoke", "large", "--payload", "@context.json"])
    invoke_event = encode_event("PostToolUse", "Bash", view, command="skillc invoke large")
    yield time_hook("binding to 1,000 states and a context of 1 MB", invoke_event, has_target=False)
    read_event = encode_event("PreToolUse", "Read", file_path="cart.py")
    yield time_hook("bound to that too, before an allowed read", read_event, has_target=False)
