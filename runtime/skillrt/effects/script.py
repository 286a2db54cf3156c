"""Runs guard scripts, each call in its own process: JavaScript on Node.js, or Python."""

import json
import os
import sys

from ..base.clock import format_timestamp, get_time_ms
from ..base.errors import EffectError
from ..base.json_types import JsonObject
from ..base.serialization import encode_json
from ..engine.effect_requests import EffectRequest
from ..engine.failures import append_output
from ..expressions.guard import create_event_envelope
from .environment import Environment
from .process import run_process
from .settings import get_script_timeout_ms

HOSTS_DIRECTORY = os.path.join(os.path.dirname(__file__), "hosts")


def _get_host_command(script: str) -> list[str]:
    if script.endswith(".py"):
        # Without -B, a sibling's bytecode would be written into the skill's directory.
        return [sys.executable, "-P", "-B", os.path.join(HOSTS_DIRECTORY, "python_guard.py")]
    program = "node.exe" if sys.platform == "win32" else "node"
    if not any(os.access(os.path.join(path, program), os.X_OK) for path in os.get_exec_path()):
        raise EffectError(
            f"{script} runs on Node.js, and there is no `node` on the PATH. "
            "Install Node.js, or write the guard in Python"
        )
    return ["node", os.path.join(HOSTS_DIRECTORY, "node_guard.cjs")]


def run_script(environment: Environment, request: EffectRequest) -> JsonObject:
    transition = request.transition
    assert transition and transition.script
    script, directory = transition.script, environment.skill_directory
    event = create_event_envelope(request.payload, transition.signal, request.state.path)
    argument = {
        "event": {
            **event,
            "skill_id": environment.chart.name,
            "timestamp": format_timestamp(get_time_ms()),
        },
        "context": request.context,
        "currentState": transition.owner,
        "skillDir": directory,
        "selfReportAllowed": False,
    }
    command = [*_get_host_command(script), os.path.join(directory, script)]
    input_data, timeout_ms = encode_json(argument).encode(), get_script_timeout_ms()
    try:
        completed = run_process(
            command,
            environment.workspace,
            timeout_ms,
            input_data=input_data,
            merge_stderr=True,
            has_reply_pipe=True,
        )
    except EffectError as error:
        raise EffectError(f"{script} returned no result: {error}") from None
    try:
        result: JsonObject = json.loads(completed.reply)
    except ValueError, RecursionError:
        result = {
            "error": f"it ended with status {completed.exit_code} before it returned a result"
        }
    if completed.exit_code or "error" in result:
        problem = result.get("error", f"it ended with status {completed.exit_code}")
        raise EffectError(append_output(f"{script} failed: {problem}", completed.stdout))
    return {**result, "output": completed.stdout} if completed.stdout else result
