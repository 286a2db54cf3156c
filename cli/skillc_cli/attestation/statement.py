"""The attestation file: an in-toto Statement, as `docs/reference/attestations.md` describes it."""

import json
import os
from collections.abc import Sequence

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.effects.outputs import ATTESTATION_TYPE, MAX_ATTESTATION_BYTES

from ..base.json_output import create_unique_object

STATEMENT_TYPE = "https://in-toto.io/Statement/v1"
MAX_TIME_MS = 253_402_300_799_999  # The end of the year 9999.


def _require_object(required: JsonObject, optional: JsonObject | None = None) -> JsonObject:
    return {"type": "object", "required": [*required], "properties": required | (optional or {})}


def _require_list(items: JsonObject, min_count: int = 0) -> JsonObject:
    return {"type": "array", "items": items, "minItems": min_count}


_TEXT, _OBJECT = {"type": "string"}, {"type": "object"}
_OPTIONAL_TEXT = {"type": ["string", "null"]}
_OBJECT_ID_PATTERN = r"([0-9a-f]{40}|[0-9a-f]{64})\Z"
_OBJECT_ID = {**_TEXT, "pattern": f"^{_OBJECT_ID_PATTERN}"}
_TRANSITION = _require_object(
    {"signal": _TEXT, "from": _TEXT, "to": _require_list(_TEXT), "basis": _TEXT}
)
_ANSWER = _require_object(
    {
        "state": _TEXT,
        "choice": _TEXT,
        "by": _OPTIONAL_TEXT,
        "approved": {"type": ["boolean", "null"]},
    }
)
_STEP = _require_object(
    {
        "kind": {"enum": ["start", "signal", "trigger", "bypass", "pause", "resume", "upgrade"]},
        "time": {"type": "integer", "minimum": 0, "maximum": MAX_TIME_MS},
    },
    {
        "signal": _TEXT,
        "trigger": {**_require_list(_TEXT, 2), "maxItems": 2},
        "states": _require_list(_TEXT),
        "payload": _OBJECT,
        "results": _require_list(_require_object({"kind": _TEXT, "value": _OBJECT})),
        "answers": _require_list(_ANSWER),
        "code_state": _require_object({"commit": _OPTIONAL_TEXT, "tree": _OBJECT_ID}),
        "transitions": _require_list(_TRANSITION),
    },
)
_RUN = _require_object(
    {
        **dict.fromkeys(("run_id", "skill", "version"), _TEXT),
        "skill_path": _OPTIONAL_TEXT,
        "overrides": _require_list(_TEXT),
        "steps": _require_list(_STEP, 1),
    }
)
_ENTRIES = {
    **_OBJECT,
    "propertyNames": {"pattern": r"^[^/\x00]+(/[^/\x00]+){0,255}\Z"},
    "additionalProperties": {**_TEXT, "pattern": f"^[0-7]{{6}} {_OBJECT_ID_PATTERN}"},
}
_SUBJECT = _require_object({"digest": _require_object({"gitTree": _OBJECT_ID})})
_PREDICATE = _require_object(
    {
        "path": _OPTIONAL_TEXT,
        "workspace": _TEXT,
        "runs": _require_list(_RUN, 1),
        "entries": _ENTRIES,
    }
)
SCHEMA = _require_object(
    {
        "_type": {"const": STATEMENT_TYPE},
        "subject": {**_require_list(_SUBJECT, 1), "maxItems": 1},
        "predicateType": {"const": ATTESTATION_TYPE},
        "predicate": _PREDICATE,
    }
)


class MalformedStatementError(SkillError):
    """The file is a skillc attestation, but lacks a member or has one of the wrong type."""


def create_statement(tree: str, predicate: JsonObject) -> JsonObject:
    """Return the Statement that says `predicate` about the git tree whose id is `tree`."""
    return {
        "_type": STATEMENT_TYPE,
        "subject": [{"name": "working-tree", "digest": {"gitTree": tree}}],
        "predicateType": ATTESTATION_TYPE,
        "predicate": predicate,
    }


def get_subject_tree(statement: JsonObject) -> str:
    return str(statement["subject"][0]["digest"]["gitTree"])


def find_last_code_state(runs: Sequence[JsonObject]) -> JsonObject | None:
    """Return the code state of the newest step of `runs` that has one."""
    steps = [step for run in runs for step in run["steps"] if "code_state" in step]
    return max(reversed(steps), key=lambda step: step["time"])["code_state"] if steps else None


def read_statement_file(path: str) -> bytes:
    """Return the content of `path`, or raise `SkillError` if it exceeds the size limit."""
    if os.path.getsize(path) > MAX_ATTESTATION_BYTES:
        raise SkillError(
            f"{path} has more than {MAX_ATTESTATION_BYTES:,} bytes, which is the limit"
        )
    with open(path, "rb") as file:
        return file.read()


def _reject_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON number")


def parse_statement(content: bytes, name: str) -> JsonObject:
    """Return the attestation in `content`. `name` identifies the file in errors."""
    help = "write it with `skillc attest`"
    try:
        statement = json.loads(
            content, parse_constant=_reject_constant, object_pairs_hook=create_unique_object
        )
    except (ValueError, RecursionError) as error:
        raise SkillError(f"{name} is not valid JSON: {error}", help) from None
    if not isinstance(statement, dict) or statement.get("predicateType") != ATTESTATION_TYPE:
        raise SkillError(f"{name} does not have the predicateType {ATTESTATION_TYPE}", help)
    if violation := best_match(Draft202012Validator(SCHEMA).iter_errors(statement)):
        problem = f"{violation.json_path}: {violation.message[-200:]}"
        raise MalformedStatementError(f"edited file: {name} is malformed at {problem}")
    return statement
