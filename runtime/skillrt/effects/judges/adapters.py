"""The interface of a judge, and its adapters for commands and Python callables."""

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from pkgutil import resolve_name
from threading import Thread

from ...base.cancellation import POLL_INTERVAL_SECONDS, raise_if_cancelled, set_activity
from ...base.errors import EffectError
from ...base.json_types import JsonObject, JsonValue
from ...base.paths import get_config_path
from ...base.redaction import redact_value
from ...base.serialization import encode_json
from ...engine.failures import append_output
from ...expressions import js
from ...expressions.guard import format_value
from ..environment import Judge
from ..process import run_process
from ..settings import create_config_error
from .working_tree import format_working_changes

MAX_REASON_LENGTH = 1000
MAX_REPLY_BYTES = 2**20


class JudgeUnavailableError(EffectError):
    """A failure that a retry cannot fix. It trips the circuit breaker if `is_judge_fault`."""

    def __init__(self, message: str, is_judge_fault: bool) -> None:
        super().__init__(message)
        self.is_judge_fault = is_judge_fault


class Adapter:
    timeout_ms = 120_000

    def __init__(self, settings: JsonObject) -> None:
        self.settings = settings

    def request_reply(self, request: JsonObject, timeout_ms: float) -> JsonValue:
        """Return the judge's unvalidated reply, or raise `EffectError` after `timeout_ms`."""
        raise NotImplementedError


class CommandAdapter(Adapter):
    """Any program that reads the request as JSON and prints a reply as JSON."""

    def request_reply(self, request: JsonObject, timeout_ms: float) -> JsonValue:
        input_data = encode_json(add_diff(request) if self.settings.get("diff") else request)
        # In the workspace, `python judge.py` would run a file that the agent can write.
        directory = os.path.dirname(get_config_path())
        return parse_reply(run_judge(self.settings["command"], directory, timeout_ms, input_data))


class PythonAdapter(Adapter):
    def __init__(self, settings: JsonObject) -> None:
        judge = settings["object"]
        self.judge: Judge = _import_judge(judge) if isinstance(judge, str) else judge

    def request_reply(self, request: JsonObject, timeout_ms: float) -> JsonValue:
        return call_with_timeout(timeout_ms, lambda: self.judge(js.clone(request)))


def _import_judge(name: str) -> JsonValue:
    try:
        return resolve_name(name)
    except Exception as error:  # Importing runs the user's code.
        help = 'write "object": "module:function", for a module that this Python can import'
        raise create_config_error(f"the judge {name} cannot be loaded: {error}", help) from None


def add_diff(request: JsonObject) -> JsonObject:
    changes = format_working_changes(request["workspace"], request.get("diff_base"))
    return {**request, "diff": redact_value(changes)}


def run_judge(
    command: Sequence[str],
    directory: str,
    timeout_ms: float,
    input_data: str,
    variables: Mapping[str, str] | None = None,
) -> str:
    """Run `command` in `directory` with `input_data` on stdin, and return its stdout."""
    arguments = [os.path.expanduser(word) for word in command]
    input_bytes = input_data.encode(errors="backslashreplace")
    completed = run_process(
        arguments,
        directory,
        timeout_ms,
        input_data=input_bytes,
        max_stdout_bytes=MAX_REPLY_BYTES,
        variables=variables,
    )
    if completed.exit_code:
        failure = f"`{command[0]}` exited with {completed.exit_code}"
        raise EffectError(append_output(failure, completed.stdout + completed.stderr))
    return completed.stdout


def parse_reply(text: str) -> JsonValue:
    try:
        return json.loads(text.removeprefix("\ufeff"))
    except ValueError, RecursionError:
        raise EffectError(f"its reply is not JSON: {format_value(redact_value(text))}") from None


def call_with_timeout(timeout_ms: float, function: Callable[[], JsonValue]) -> JsonValue:
    """Call `function` in a daemon thread, which is abandoned after `timeout_ms`."""
    outcome: JsonObject = {}

    def call() -> None:
        try:
            outcome["reply"] = function()
        except BaseException as error:
            outcome["error"] = error

    thread = Thread(target=call, daemon=True)
    thread.start()
    set_activity("waiting for a judge")
    deadline = time.monotonic() + timeout_ms / 1000
    while thread.is_alive() and (remaining_seconds := deadline - time.monotonic()) > 0:
        raise_if_cancelled()
        thread.join(min(remaining_seconds, POLL_INTERVAL_SECONDS))
    if thread.is_alive():
        raise EffectError(f"it timed out after {timeout_ms / 1000:.3g} s")
    if isinstance(error := outcome.get("error"), EffectError):
        raise error
    if error is not None:
        raise EffectError(redact_value(f"{type(error).__name__}: {error}")[:MAX_REASON_LENGTH])
    return outcome["reply"]
