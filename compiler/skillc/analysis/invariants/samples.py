"""Samples of one context key: values that represent every class that some clauses distinguish."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from skillrt.engine.contracts import get_json_type
from skillrt.expressions import js

from ...ir import ast
from ...ir.queries import COMPARISONS, Path, get_data_path
from ..logic.clauses import Clause, evaluate_outcome
from ..logic.domains import list_representative_values
from ..logic.edits import set_at_path


def _get_subpath(path: Path, key: str, is_fixed: bool) -> Path | None:
    """Return the keys of `path` below `key`. A payload can only repeat the value of a fixed key."""
    prefixes = [("context", key), ("payload", key), ("payload", "contextUpdates", key)]
    for prefix in prefixes if is_fixed else prefixes[:1]:
        if path[: len(prefix)] == prefix:
            return path[len(prefix) :]
    return None


def find_read_keys(clause: Clause, keys: Iterable[str], fixed_keys: Collection[str]) -> set[str]:
    """Return those of `keys` that `clause` reads."""
    return {
        key
        for key in keys
        for path in clause.reads
        if path == ("context",) or _get_subpath(path, key, key in fixed_keys) is not None
    }


def _get_compared_fields(clause: Clause) -> list[Path]:
    tree = clause.tree
    sides = tree.children if isinstance(tree, ast.Binary) and tree.operator in COMPARISONS else ()
    paths = [path for side in sides if (path := get_data_path(side)) and len(path) > 1]
    return paths if len(paths) == 2 else []


def is_sampled_exactly(clause: Clause) -> bool:
    """Whether `clause` compares a field with literals, or with a field of the payload."""
    return bool(clause.subject) or any(
        path[0] == "payload" for path in _get_compared_fields(clause)
    )


def list_samples(key: str, clauses: Sequence[Clause], default: Any, is_fixed: bool) -> list[Any]:
    """Return the samples of `key`, `default` first. If `is_fixed`, they keep its types."""
    constants: dict[Path, list[Any]] = {(): []}
    deciding_clauses, related = [], set()
    for clause in clauses:
        if clause.subject and (subpath := _get_subpath(clause.subject, key, is_fixed)) is not None:
            constants.setdefault(subpath, []).extend(clause.literals)
            deciding_clauses.append((clause, subpath))
        fields = _get_compared_fields(clause)
        for own, other in zip(fields, reversed(fields), strict=True):
            if (subpath := _get_subpath(own, key, is_fixed)) is not None:
                bounds = (value for c in clauses if c.subject == other for value in c.literals)
                constants.setdefault(subpath, []).extend(bounds)
                related.add(subpath)

    def get_signature(value: Any) -> str:
        root = {key: value, "contextUpdates": {key: value}}
        outcomes = [evaluate_outcome(c.test, root, root, "") for c, _ in deciding_clauses if c.test]
        kinds = [get_json_type(js.find(value, *subpath)) for subpath in constants]
        return repr((outcomes, kinds, [js.find(value, *subpath) for subpath in sorted(related)]))

    def keeps_type(value: Any, original: Any) -> bool:
        is_free = not is_fixed or js.is_nullish(original)
        return is_free or get_json_type(value) == get_json_type(original)

    samples = [default]
    for subpath in sorted(constants, key=len):
        values = list_representative_values(constants[subpath], includes_faults=False)
        values = [value for value in values if keeps_type(value, js.find(default, *subpath))]
        unique: dict[str, Any] = {}
        for value in [*samples, *(set_at_path(s, subpath, v) for s in samples for v in values)]:
            if keeps_type(value, default):
                unique.setdefault(get_signature(value), value)
        samples = list(unique.values())
    return samples
