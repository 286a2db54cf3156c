"""Reading the JSON payload of a command line."""

import json
import os
import sys

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.runs.payloads import MAX_PAYLOAD_BYTES

from .json_output import create_unique_object


def read_payload(text: str | None) -> JsonObject:
    """Return the object that `text` gives: JSON, `@FILE`, `-` for standard input, or None."""
    if text is None:
        return {}
    content = os.fsencode(text)
    if text == "-":
        content = sys.stdin.buffer.read(MAX_PAYLOAD_BYTES + 1)
    elif text.startswith("@"):
        with open(text[1:], "rb") as file:
            content = file.read(MAX_PAYLOAD_BYTES + 1)
    if len(content) > MAX_PAYLOAD_BYTES:
        raise SkillError(
            f"the payload has more than {MAX_PAYLOAD_BYTES:,} bytes, which is the limit"
        )
    help = """write a JSON object, such as '{"exit_code": 0}', or @file, or - for standard input"""
    try:
        payload = json.loads(content, object_pairs_hook=create_unique_object)
    except (ValueError, RecursionError) as error:
        raise SkillError(f"the payload is not valid JSON: {error}", help) from None
    if not isinstance(payload, dict):
        raise SkillError("the payload must be a JSON object", help)
    return payload
