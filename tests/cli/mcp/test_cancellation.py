"""Long gates over MCP, driven by the SDK's client."""

import json
import os
import signal
from contextlib import contextmanager
from queue import Queue

import pytest

from cli.mcp.client import connect

TIMEOUT_SECONDS = 60
# Writes the server's process id to a FIFO, which stays open until the whole group has ended.
# It first overfills its output pipe, so that it proceeds only once the server supervises it.
SCRIPT = "head -c 200000 /dev/zero; exec 3>fifo; /bin/sleep 300 & echo $PPID >&3; wait"
OBSERVED_STATES = {
    "A": {"transitions": {"GO": {"target": "B", "observe": {"command": ["/bin/sh", "-c", SCRIPT]}}}}
}
ACTION = {"kind": "command", "command": "/bin/sh", "args": ["-c", SCRIPT], "timeout_ms": 300_000}
ACTION_STATES = {
    "A": {"transitions": {"GO": "ACT"}},
    "ACT": {
        "runtime_action": {**ACTION, "on_success": "PASSED", "on_failure": "FAILED"},
        "transitions": {"PASSED": "B", "FAILED": "B"},
    },
}
EMIT_CALL = ("reactive_emit_signal", {"skill": "demo", "signal": "GO"})


@contextmanager
def serve_states(workspace, states, **options):
    manifest = {"name": "demo", "initial_state": "A", "states": {**states, "B": {}}}
    workspace.write("skills/demo/skill.yaml", json.dumps(manifest))
    with connect(workspace, **options) as agent:
        yield agent.portal, agent.client


@pytest.mark.parametrize(("states", "mode"), [(OBSERVED_STATES, "auto"), (ACTION_STATES, "legacy")])
def test_cancellation_kills_the_command_after_progress(workspace, read_fifo, states, mode):
    messages = Queue()

    async def record_progress(progress, total, message):
        messages.put(message)

    with serve_states(workspace, states, mode=mode) as (portal, client):
        call = portal.start_task_soon(
            lambda: client.call_tool(*EMIT_CALL, progress_callback=record_progress)
        )
        assert read_fifo()
        while messages.get(timeout=TIMEOUT_SECONDS) != "running sh":
            pass
        call.cancel()
        assert read_fifo() == b""
        result = portal.call(client.call_tool, "reactive_state", {"skill": "demo"})
        assert json.loads(result.content[0].text)["state"] == "A"
    assert workspace.list_events("STATE_TRANSITION") == []


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGKILL, signal.SIGINT, None])
def test_stopping_the_server_kills_the_command(workspace, read_fifo, signal_number):
    with serve_states(workspace, OBSERVED_STATES) as (portal, client):
        portal.start_task_soon(client.call_tool, *EMIT_CALL)
        server_pid = int(read_fifo())
        if signal_number:
            os.kill(server_pid, signal_number)
            assert read_fifo() == b""
    assert read_fifo() == b""
    assert workspace.run_json("state", "demo")["state"] == "A"


def test_every_tool_is_annotated(workspace):
    with serve_states(workspace, OBSERVED_STATES) as (portal, client):
        annotations = {tool.name: tool.annotations for tool in portal.call(client.list_tools).tools}
    assert all(annotation.read_only_hint is not None for annotation in annotations.values())
    destructive_tools = {
        name for name, annotation in annotations.items() if annotation.destructive_hint
    }
    assert destructive_tools == {"reactive_archive_job", "reactive_reset"}
    assert annotations["reactive_inspect"].read_only_hint
    assert not annotations["reactive_state"].read_only_hint
