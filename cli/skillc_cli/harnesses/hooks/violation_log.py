"""Logging a tool call that exceeds a run's limits, without the secrets in it."""

import re

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.base.redaction import EMBEDDED_PASSWORD, MASK, is_secret_name, is_token, redact_input
from skillrt.runs.supervision import log_tool_violation

from .bindings import Binding
from .run_access import open_run
from .tool_calls import ToolCall

MAX_LOGGED_LENGTH = 500
MAX_LOGGED_PATHS = 10
# A name followed by its value: `TOKEN=x`, `--api-key x` or `Authorization: Bearer x`.
NAMED_VALUE = re.compile(
    r"""(?<![\w-])(?=(?:([\w-]++)["']?(?:=|:\s*+)|(--?[\w-]++)\s++)"""
    r"""(?:(?:Bearer|Basic|token)\s++)?("[^"]++"|'[^']++'|[^\s"']++))"""
)
CREDENTIAL_FLAGS = ("-u", "--user")


def log_violation(call: ToolCall, binding: Binding, reason: str, is_denied: bool) -> str | None:
    """Append the violation to the run's log. Return the error message if that fails."""
    details: JsonObject = {}
    if call.shell_line:
        details["command"] = _redact_command(call.shell_line)
    elif call.output_paths:
        paths = call.output_paths[:MAX_LOGGED_PATHS]
        details["paths"] = [binding.format_path(path)[:MAX_LOGGED_LENGTH] for path in paths]
    try:
        with open_run(binding) as run:
            log_tool_violation(run, call.event.tool_name, reason, is_denied, details)
    except SkillError as error:
        return error.message
    return None


def _redact_command(line: str) -> str:
    """Return the start of `line`, without here-documents and with recognisable secrets masked."""
    head, operator, tail = line[: 4 * MAX_LOGGED_LENGTH].partition("<<")
    line = head + operator + tail.partition("\n")[0]
    spans = [match.span(match.lastindex or 0) for match in re.finditer(EMBEDDED_PASSWORD, line)]
    spans += (word.span() for word in re.finditer(r"[\w-]+", line) if is_token(word[0]))
    for match in NAMED_VALUE.finditer(line):
        name = match[1] or match[2]
        is_login = name in CREDENTIAL_FLAGS and ":" in match[3]
        if is_login or is_secret_name(name.replace("-", "_")):
            spans.append(match.span(3))
    parts, offset = [], 0
    for start, end in sorted(spans):
        if start >= offset:
            parts += [line[offset:start], MASK]
        offset = max(offset, end)
    masked: str = redact_input("".join(parts) + line[offset:])
    return masked[:MAX_LOGGED_LENGTH]
