"""The MCP server, and the commands that set up a harness."""

import json
import os
import shutil
import subprocess
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .harness import (
    ROOT,
    SHARED_DIRECTORY,
    SKILLC,
    Row,
    Workspace,
    format_duration,
    measure_seconds,
)

MAX_TOOL_LIST_BYTES = 6000
PROMPT = "Read the code that this step is about, change it, and run the tests. " * 10
TEST_SOURCE = "from cart import total\n\n\ndef test_total():\n    assert total() == 1\n"
PULL_REQUESTS = [{"number": 1}]
# A complete run of each skill: signals with their payloads, and files that the agent writes first.
STEPS_BY_SKILL: dict[str, list[tuple[Any, ...]]] = {
    "red-green": [
        ("TEST_RAN", {"exit_code": 1}),
        ("TEST_RAN", {"exit_code": 0}),
        ("TEST_RAN", {"exit_code": 0, "coverage": 92}),
    ],
    "code-review": [
        ("SCOPED", {"files": ["cart.py"]}),
        ("READ", {"findings": []}),
        ("TEST_RAN", {"exit_code": 0}),
    ],
    "verified-loop": [
        ("FILE_CHOSEN", {"test_file": "test_cart.py"}, ("test_cart.py", TEST_SOURCE)),
        ("TEST_RAN", {}, ("cart.py", "def total():\n    return None\n")),
        ("TEST_RAN", {}, ("cart.py", "def total():\n    return 1\n")),
        ("TEST_RAN", {}),
    ],
    "plan-apply-unify": [("PLANNED", {}), ("REVIEWED", {}), ("APPLIED", {}), ("UNIFIED", {})],
    "pr-triage": [
        (
            "INTAKE_READY",
            {"repository": "shop", "pull_requests": PULL_REQUESTS, "triage_policy": "usual"},
        ),
        ("COLLECTION_COMPLETE", {"collected_items": PULL_REQUESTS}),
        ("CLASSIFICATION_COMPLETE", {"classifications": PULL_REQUESTS}),
        ("ASSESSMENT_COMPLETE", {"assessments": PULL_REQUESTS}),
        ("ROUTING_COMPLETE", {"routing_plan": PULL_REQUESTS}),
        ("USER_APPROVED", {"approved": True}),
    ],
}


class McpConnection:
    """A minimal JSON-RPC client for `skillc mcp`, so that timings exclude any client library."""

    def __init__(self, directory: Path) -> None:
        self.process = subprocess.Popen(
            [SKILLC, "mcp"], cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        client = {"name": "benchmark", "version": "1"}
        self.request("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.send({"method": "notifications/initialized"})

    def __enter__(self) -> McpConnection:
        return self

    def __exit__(self, *error: object) -> None:
        self.process.communicate()

    def send(self, message: dict[str, Any]) -> None:
        assert self.process.stdin
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def request(self, method: str, **parameters: Any) -> Any:
        assert self.process.stdout
        self.send({"id": 1, "method": method, "params": parameters})
        return json.loads(self.process.stdout.readline())["result"]

    def call_tool(self, tool: str, **arguments: Any) -> str:
        result = self.request("tools/call", name=f"reactive_{tool}", arguments=arguments)
        text: str = result["content"][0]["text"]
        if result.get("isError") or text.startswith('{"transitioned":false'):
            raise RuntimeError(f"{tool}: {text}")
        return text


def _write_ring_skill(workspace: Workspace, name: str, size: int) -> None:
    states: dict[str, Any] = {}
    for number in range(size):
        transition = {"target": f"S{(number + 1) % size}", "guard": "payload.exit_code == 0"}
        states[f"S{number}"] = {"prompt_template": "step.md", "transitions": {"NEXT": transition}}
    workspace.write(f"skills/{name}/step.md", PROMPT)
    description = f"Migrate the {name} database"
    workspace.write_skill(
        {"name": name, "description": description, "initial_state": "S0", "states": states}
    )


def _time_tools(
    workspace: Workspace, state_count: int, skill_count: int, step_count: int, payload_bytes: int
) -> dict[str, float]:
    _write_ring_skill(workspace, "ring", state_count)
    for number in range(skill_count - 2):
        _write_ring_skill(workspace, f"other-{number}", 2)
    gate = {"human_gate": {"type": "approval"}, "transitions": {"USER_APPROVED": "ASK"}}
    workspace.write_skill({"name": "gate", "initial_state": "ASK", "states": {"ASK": gate}})
    ring_arguments, route_arguments = (
        {"skill": "ring"},
        {"user_message": "migrate the ring database"},
    )
    payload = {"exit_code": 0, "output": "x" * payload_bytes}
    with McpConnection(workspace.directory) as server:

        def bind_tool_call(tool: str, **arguments: Any) -> Callable[[], str]:
            return lambda: server.call_tool(tool, **arguments)

        server.call_tool("invoke_skill", skill="gate")
        server.call_tool("invoke_skill", **ring_arguments, job_id="long")
        for _ in range(step_count):
            server.call_tool(
                "emit_signal", **ring_arguments, signal="NEXT", payload={"exit_code": 0}
            )
        durations = {"ping": measure_seconds(lambda: server.request("ping"), 21)}
        for tool, operation in {
            "state": bind_tool_call("state", **ring_arguments),
            "query_events": bind_tool_call("query_events", **ring_arguments),
            "emit_signal": bind_tool_call(
                "emit_signal", **ring_arguments, signal="NEXT", payload=payload
            ),
            "respond_human": bind_tool_call("respond_human", skill="gate", choice="Approve"),
            "switch_job": bind_tool_call("switch_job", **ring_arguments, job_id="long"),
            "invoke_skill": bind_tool_call("invoke_skill", **ring_arguments, payload=payload),
            "list_jobs": bind_tool_call("list_jobs", **ring_arguments),
            "reset": bind_tool_call("reset", **ring_arguments),
            "inspect": bind_tool_call("inspect", **ring_arguments),
            "list_skills": bind_tool_call("list_skills"),
            "capabilities": bind_tool_call("capabilities"),
            "bootloader": bind_tool_call("bootloader", skill_name="ring"),
            "context_route": bind_tool_call("context_route", **route_arguments),
            "context_prepare": bind_tool_call("context_prepare", **route_arguments),
        }.items():
            operation()
            durations[tool] = measure_seconds(operation, 11)
        run_ids = [
            json.loads(server.call_tool("invoke_skill", **ring_arguments))["run_id"]
            for _ in range(11)
        ]
        durations["archive_job"] = measure_seconds(
            lambda: server.call_tool("archive_job", **ring_arguments, job_id=run_ids.pop()), 11
        )
    return durations


def _measure_reply_bytes(workspace: Workspace, source: Path) -> Row:
    name = source.name
    if name == "plan-apply-unify":
        shutil.copytree(ROOT / "examples/tidewatch", workspace.directory, dirs_exist_ok=True)
    directory = Path(shutil.copytree(source, workspace.directory / "skills" / name))
    with McpConnection(workspace.directory) as server:
        replies = [server.call_tool("invoke_skill", skill=name)]
        for signal, payload, *files in STEPS_BY_SKILL[name]:
            for path, text in files:
                workspace.write(path, text)
            if signal == "REVIEWED":
                workspace.run([SKILLC, "flows", "plan", "--write"])
            if signal == "USER_APPROVED":
                reply = server.call_tool("respond_human", skill=name, choice="Approve")
            else:
                reply = server.call_tool("emit_signal", skill=name, signal=signal, payload=payload)
            replies.append(reply)
    assert json.loads(replies[-1])["view"]["status"] == "completed"
    reply_bytes = len("".join(replies).encode())
    prompt_bytes = sum(path.stat().st_size for path in directory.glob("states/**/*.md"))
    source_bytes = prompt_bytes + (directory / "skill.yaml").stat().st_size
    result = (
        f"{reply_bytes:,} bytes in {len(replies)} replies, {reply_bytes / prompt_bytes:.2f}x its prompts "
        f"({prompt_bytes:,}), {reply_bytes / source_bytes:.2f}x its prompts and manifest"
    )
    return Row(f"A whole run of {name} over MCP", result)


def _time_setup_commands(workspace: Workspace, label: str) -> Iterator[Row]:
    def remove_setup() -> None:
        workspace.run([SKILLC, "setup", "--remove"])

    timing = workspace.time_process([SKILLC, "setup", "--force"], 3, setup=remove_setup)
    yield Row(f"`setup` of 7 harnesses, {label}", str(timing))
    for arguments, repeat_count in (
        ("setup --force", 5),
        ("sync --project --force", 5),
        ("sync --project --status", 5),
        ("doctor", 1),
        ("preflight", 5),
        ("bootloader ring", 5),
        ("capabilities", 5),
        ("context-route --message database", 5),
    ):
        timing = workspace.time_process([SKILLC, *arguments.split()], repeat_count)
        yield Row(f"`{arguments}`, nothing changed, {label}", str(timing))


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(SKILLC), os.environ["PATH"]])

    def list_tools() -> Any:
        with McpConnection(workspace.directory) as server:
            return server.request("tools/list")["tools"]

    size = len(json.dumps(tools := list_tools(), separators=(",", ":")))
    result = f"{size:,} bytes for {len(tools)} tools"
    yield Row("The tool list", result, f"{MAX_TOOL_LIST_BYTES:,} bytes", size < MAX_TOOL_LIST_BYTES)
    yield Row(
        "Starting the server, listing its tools, stopping it",
        format_duration(measure_seconds(list_tools, 3)),
    )

    small, large = (
        Workspace(workspace.directory / "small"),
        Workspace(workspace.directory / "large"),
    )
    small_durations, large_durations = (
        _time_tools(small, 5, 3, 10, 100),
        _time_tools(large, 500, 100, 1000, 2**20),
    )
    yield Row("Tools over stdio, small / large", "5 / 500 states, 3 / 100 skills, 10 / 1,000 steps, "
              "payloads of 100 B / 1 MB")  # fmt: skip
    for tool in small_durations:
        name = "The protocol's `ping`" if tool == "ping" else f"`reactive_{tool}`"
        yield Row(
            name,
            f"{format_duration(small_durations[tool])} / {format_duration(large_durations[tool])}",
        )

    examples = [ROOT / "examples" / name for name in sorted(STEPS_BY_SKILL) if name != "pr-triage"]
    for source in (*examples, *SHARED_DIRECTORY.glob("corpus/pr-triage")):
        yield _measure_reply_bytes(Workspace(workspace.directory / source.name), source)
    yield from _time_setup_commands(small, "3 skills")
    yield from _time_setup_commands(large, "100 skills")
