"""The files that a run produces, which do not count as changes to the code."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..base.file_patterns import escape_pattern, is_path_selected
from ..base.json_types import JsonObject
from ..engine.chart import Chart
from ..expressions import js
from ..templates.render import render

ATTESTATION_TYPE = "urn:skillc:attestation:run:v1"
MAX_ATTESTATION_BYTES = 64 * 2**20
# Python writes these whenever a gate imports a module, and no marker file makes git ignore them.
BYTECODE_PATH = re.compile(r"(?:.*/)?__pycache__/[^/]+\.pyc")


def iter_output_patterns(chart: Chart, context: JsonObject) -> Iterator[str]:
    """Yield patterns for the reports and deliverables that running `chart` writes."""
    specs = filter(None, (transition.observe for transition in chart.iter_transitions()))
    reports = (spec.get(kind) for spec in specs for kind in ("junit", "json"))
    yield from (escape_pattern(os.path.normpath(path)) for path in reports if path)
    for projection in chart.projections:
        with suppress(js.JsError):
            variables = {**context, "context": context, "skillName": chart.name, "jobId": "\0"}
            path = escape_pattern(render(projection.output, variables)).replace("\0", "*")
            directory, name = os.path.split(path)
            if name.strip(".") and not os.path.isabs(path) and ".." not in path.split("/"):
                yield from (path, os.path.join(directory, "jobs", "*", name))


def is_output(path: str, workspace_prefix: str, patterns: Sequence[str]) -> bool:
    """Whether the file `path` is bytecode, or is one that `patterns` name in the workspace.

    `path` and `workspace_prefix`, which is empty or ends in `/`, start at the repository's root.
    """
    if BYTECODE_PATH.fullmatch(path):
        return True
    name = path.removeprefix(workspace_prefix)
    # A pattern would also select the files below a directory of its name.
    same_depth = [each for each in patterns if os.path.normpath(each).count("/") == name.count("/")]
    return path.startswith(workspace_prefix) and is_path_selected(name, same_depth)


def get_workspace_prefix(workspace: str, root: str) -> str:
    """Return the path of `workspace` from the repository's `root`: empty, or ending in `/`."""
    path = os.path.relpath(os.path.realpath(workspace), root)
    return "" if path == "." else f"{path}/"


def is_attestation(content: bytes) -> bool:
    """Whether `content` is a JSON object with the predicate type that `skillc attest` writes."""
    try:
        return bool(json.loads(content)["predicateType"] == ATTESTATION_TYPE)
    except ValueError, LookupError, TypeError, RecursionError:
        return False


def is_attestation_file(path: str) -> bool:
    if not os.path.isfile(path) or os.path.getsize(path) > MAX_ATTESTATION_BYTES:
        return False
    with open(path, "rb") as file:
        return file.read(1) == b"{" and is_attestation(b"{" + file.read())
