"""A judgment's request for approval, as the deciding person reads it."""

import json
from collections.abc import Iterator

from skillrt.base.json_types import JsonObject
from skillrt.runs.views import View

MAX_VALUE_LENGTH = 800


def _format_fields(title: str, values: JsonObject, is_full: bool) -> Iterator[str]:
    if values:
        yield f"{title}:"
    for key, value in values.items():
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        if len(text) > MAX_VALUE_LENGTH and not is_full:
            half = MAX_VALUE_LENGTH // 2
            text = f"{text[:half]}\n... (--full shows all) ...\n{text[-half:]}"
        # Every continuation line has a prefix, so that a claim cannot imitate a heading.
        yield "  " + "\n  | ".join(f"{key}: {text}".splitlines())


def format_approval_request(view: View, request: JsonObject, is_full: bool = False) -> str:
    """Return `request`, which `view` waits on. Unless `is_full`, long values are truncated."""
    claims = {
        key: value for key, value in request["payload"].items() if key not in request["facts"]
    }
    lines = [
        f"{view.skill} (job {view.job}) waits for your decision on "
        f"{request['signal']}: {request['state']} → {request['target']}",
        "",
        request["criterion"].strip(),
        *(f"{k.title()}: {' | '.join(request[k])}" for k in ("options", "rubric") if k in request),
        "",
        *_format_fields("Observed by skillc", request["facts"], is_full),
        *_format_fields("Claimed by the agent", claims, is_full),
        *_format_fields("Context", view.context, is_full),
    ]
    return "\n".join(lines)
