"""The JUnit and JSON reports that an observed command writes."""

import json
import os
import time
from binascii import crc32
from collections.abc import Callable
from contextlib import ExitStack

from ..base.errors import EffectError, SkillError
from ..base.file_signatures import FileSignature, get_file_signature
from ..base.json_types import JsonObject
from ..base.locks import lock_file
from ..base.paths import create_state_directory
from ..base.serialization import encode_json
from ..engine.failures import append_output
from .environment import Environment
from .junit import read_junit

# A JSON report goes into the log whole; of a JUnit report only the counts do.
MAX_BYTES = {"json": 16 * 2**20, "junit": 64 * 2**20}
# File times advance in ticks no longer than this.
TICK_SECONDS = 0.02


def run_with_reports(
    environment: Environment, spec: JsonObject, run_command: Callable[[], JsonObject]
) -> JsonObject:
    """Return the facts of `run_command`, merged over those of the reports that it writes."""
    paths = {kind: spec[kind] for kind in MAX_BYTES if spec.get(kind)}
    resolved_paths = {kind: environment.resolve_path(path) for kind, path in paths.items()}
    with ExitStack() as locks:
        # Jobs that share a report's path are serialized, or one could read the other's results.
        for checksum in sorted({crc32(os.fsencode(path)) for path in resolved_paths.values()}):
            directory = create_state_directory(environment.workspace)
            locks.enter_context(lock_file(os.path.join(directory, f"report-{checksum:08x}.lock")))
        signatures = {kind: get_file_signature(path) for kind, path in resolved_paths.items()}
        if any(each and time.time() - each[0] / 1e9 < TICK_SECONDS for each in signatures.values()):
            time.sleep(TICK_SECONDS)
        facts, reported = run_command(), {}
        for kind, path in paths.items():
            resolved_path = environment.resolve_path(path)
            if not _was_written(resolved_path, signatures[kind]):
                problem = f"the command exited with {facts['exit_code']} and did not write {path}"
                raise EffectError(append_output(problem, facts["output"]))
            reported.update(_read_report(kind, resolved_path, path))
    return {**reported, **facts}


def _was_written(path: str, old: FileSignature) -> bool:
    """Whether `path` has new content. A new `ctime` alone, as from chmod, does not count."""
    signature = get_file_signature(path)
    if not signature or not os.path.isfile(path):
        return False
    return not old or signature[0] != old[0] or signature[2:] != old[2:]


def _read_report(kind: str, resolved_path: str, path: str) -> JsonObject:
    try:
        if os.path.getsize(resolved_path) > MAX_BYTES[kind]:
            raise ValueError(f"it has more than {MAX_BYTES[kind]:,} bytes, which is the limit")
        with open(resolved_path, "rb") as file:
            return (read_junit if kind == "junit" else read_json)(file.read())
    except (OSError, ValueError, LookupError, SyntaxError, RecursionError, SkillError) as error:
        raise EffectError(f"the report {path} cannot be read: {error}") from None


def read_json(content: bytes) -> JsonObject:
    report = json.loads(content)
    if not isinstance(report, dict):
        raise ValueError("it must hold a JSON object")
    encode_json(report)  # The log cannot keep NaN or an infinity.
    return report
