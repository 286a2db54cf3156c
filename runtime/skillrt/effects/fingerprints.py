"""The effects behind `read_only_files`: fingerprints files on entry, and compares them on exit."""

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterator

from ..base.errors import EffectError
from ..base.file_patterns import escape_pattern, iter_matching_files
from ..base.file_signatures import get_file_signature
from ..base.json_types import JsonObject
from ..base.paths import is_inside
from ..engine.effect_requests import EffectRequest
from ..expressions import js
from ..expressions.guard import format_value
from .environment import Environment
from .outputs import iter_output_patterns

MAX_FILES = 100_000
# A file that is newer than this could change again without getting a new timestamp.
TIMESTAMP_RESOLUTION_NS = 2 * 10**9
CONTEXT_REFERENCE = re.compile(r"\{\{\s*context\.([^\s{}]+)\s*\}\}")


def fingerprint_files(environment: Environment, request: EffectRequest) -> JsonObject:
    """Return the `patterns` with context values inserted, and the fingerprints of their `files`.

    A fingerprint is a content hash. If the file's signature is reliable, `:` and a hash of that
    follow, so that `compare_files` need not read an untouched file.
    """
    workspace = environment.workspace
    patterns = [
        resolved
        for pattern in request.payload["patterns"]
        for resolved in _resolve_pattern(environment, pattern, request.context)
    ]
    outputs = set(iter_output_patterns(environment.chart, request.context))
    patterns += (f"!{path}" for path in sorted(outputs))
    reliable_before_ns, files = time.time_ns() - TIMESTAMP_RESOLUTION_NS, {}
    for name, path in _find_files(workspace, patterns).items():
        signature = get_file_signature(path)
        files[name] = _hash_file(workspace, name, path)
        if signature and signature[1] < reliable_before_ns and not os.path.islink(path):
            files[name] += f":{_hash_signature(signature)}"
    return {"patterns": patterns, "files": files}


def compare_files(environment: Environment, request: EffectRequest) -> JsonObject:
    """Return `changes`, which maps each differing path to `changed`, `added` or `deleted`."""
    patterns, fingerprints = request.payload["patterns"], request.payload["files"]
    return {"changes": find_file_changes(environment.workspace, patterns, fingerprints)}


def find_file_changes(
    workspace: str, patterns: list[str], fingerprints: dict[str, str]
) -> dict[str, str]:
    """Return how each file that `patterns` select differs from `fingerprints`, if it does."""
    paths = _find_files(workspace, patterns)
    changes = dict.fromkeys(fingerprints.keys() - paths.keys(), "deleted")
    for name, path in paths.items():
        if name not in fingerprints:
            changes[name] = "added"
            continue
        content_hash, _, signature_hash = fingerprints[name].partition(":")
        is_untouched = signature_hash == _hash_signature(get_file_signature(path))
        if not is_untouched and content_hash != _hash_file(workspace, name, path):
            changes[name] = "changed"
    return dict(sorted(changes.items()))


def _resolve_pattern(environment: Environment, pattern: str, context: JsonObject) -> Iterator[str]:
    """Yield `pattern` with each context reference replaced, once for each path that it holds."""
    if not (match := CONTEXT_REFERENCE.search(pattern)):
        yield pattern
        return
    value = js.find(context, *match[1].split("."))
    paths = value if js.is_array(value) else [value]
    if not all(isinstance(path, str) and path.strip() and "\0" not in path for path in paths):
        raise EffectError(
            f"read_only_files needs context.{match[1]} to be a path or a list of paths, "
            f"got {format_value(value)}"
        )
    prefix, suffix = pattern[: match.start()], pattern[match.end() :]
    for path in paths:
        if not prefix and os.path.isabs(path):
            path = os.path.relpath(environment.resolve_path(path), environment.resolve_path("."))
        # A misspelled path would protect nothing.
        if not (prefix or suffix or os.path.exists(environment.resolve_path(path))):
            raise EffectError(f"read_only_files: {path}, from context.{match[1]}, does not exist")
        escaped = ("./" if not prefix and path[0] == "!" else "") + escape_pattern(path)
        yield from _resolve_pattern(environment, prefix + escaped + suffix, context)


def _find_files(workspace: str, patterns: list[str]) -> dict[str, str]:
    paths = {}
    for name, path in iter_matching_files(workspace, patterns):
        paths[name] = path
        if len(paths) > MAX_FILES:
            raise EffectError(f"read_only_files matches more than {MAX_FILES:,} files")
    return paths


def _hash_signature(signature: object) -> str:
    return hashlib.blake2s(repr(signature).encode(), digest_size=6).hexdigest()


def _hash_file(workspace: str, name: str, path: str) -> str:
    """Hash the type, executable bit and content of `path`. A link adds the text of its target.

    Nothing outside `workspace` is read.
    """
    digest = hashlib.sha256()
    try:
        mode = os.lstat(path).st_mode
        if stat.S_ISLNK(mode):
            digest.update(os.fsencode(os.readlink(path)) + b"\0")
            if os.path.isfile(path) and is_inside(path, workspace):
                mode = os.stat(path).st_mode
        digest.update(b"%o\0" % (stat.S_IFMT(mode) | mode & stat.S_IXUSR))
        if stat.S_ISREG(mode):
            with open(path, "rb", buffering=0) as file:
                while chunk := file.read(2**16):
                    digest.update(chunk)
    except OSError as error:
        raise EffectError(f"the read-only file {name} cannot be read: {error.strerror}") from None
    return digest.hexdigest()[:24]
