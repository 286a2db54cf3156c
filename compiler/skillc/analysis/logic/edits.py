"""The edits to a valuation that a sender can make. Each edit is a copy."""

import json
from collections.abc import Collection, Hashable, Iterator
from typing import Any, NamedTuple

from skillrt.expressions import js

from ...ir.queries import Path
from .domains import is_length
from .formulas import AFTER, BEFORE, SENT, Scope, Valuation

MAX_LENGTH = 10_000
FILLER = "x"


class ValuationEditor(NamedTuple):
    """Edits the context from before the step only if `may_rewrite` is set.

    No step can write `protected_keys`. Only an earlier step can write `blocked_keys`.
    """

    fixed_keys: Collection[str]
    may_rewrite: bool
    protected_keys: Collection[str] = ()
    blocked_keys: Collection[str] = ()

    def iter_edits(
        self, valuation: Valuation, scope: Scope, path: Path, value: Any
    ) -> Iterator[Valuation]:
        """Yield the copies of `valuation` in which `path` has `value` in `scope`."""
        scope, path = scope.resolve(path)
        roots = self._list_roots(valuation, scope, path) if len(path) > 1 else []
        roots = [root for root in roots if root != BEFORE or self.may_rewrite]
        if not roots or not (value is js.UNDEFINED or _is_json(value)):
            return
        payload, context, _ = scope.get_arguments(valuation)
        key, fields = path[1], payload if path[0] == "payload" else context
        new_value = set_at_path(fields.get(key), path[2:], value)
        if path[:2] != ("payload", "contextUpdates") or isinstance(new_value, dict):
            for root in roots:
                yield {**valuation, root: set_at_path(valuation.get(root, {}), (key,), new_value)}

    def _list_roots(self, valuation: Valuation, scope: Scope, path: Path) -> list[Hashable]:
        """Return the roots through which a sender can set `path`, the simplest first."""
        key, location = path[1], scope.locate(path)
        if location is None or path[0] == "payload":
            return [location[0]] if location else []
        root = location[0]
        if root in (BEFORE, AFTER) and key in self.protected_keys:
            return []
        if key in self.blocked_keys:
            return [BEFORE if root == AFTER else root]
        # A payload's field and its `contextUpdates` may not contradict each other.
        is_sent, is_updated = (key in valuation.get(each, ()) for each in (SENT, AFTER))
        is_locked = key in self.fixed_keys and valuation.get(BEFORE, {}).get(key) is not None
        if key in scope.carried and not is_locked:
            field_root = (scope.locate(("payload", key)) or location)[0]
            if is_sent:
                return [field_root]
            return [root, field_root] if is_updated else [field_root, root]
        if root == AFTER and key in (dict(scope.context).get(SENT) or ()) and not is_updated:
            return [SENT] if is_sent else [SENT, AFTER]
        return [root]


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except TypeError, ValueError:
        return False
    return True


def set_at_path(old: Any, keys: Path, value: Any) -> Any:
    """Return a copy of `old` with `value` at `keys`. Setting `length` resizes a list or string."""
    if not keys:
        return value
    key, items = keys[0], list(old) if js.is_array(old) else []
    if not isinstance(old, dict):
        if keys == ("length",) and is_length(value) and value <= MAX_LENGTH:
            size = int(value)
            padded = old.ljust(size, FILLER) if isinstance(old, str) else _pad_items(items, size)
            return padded[:size]
        if js.is_index(key) and int(key) < MAX_LENGTH:
            items = _pad_items(items, int(key) + 1)
            item = set_at_path(items[int(key)], keys[1:], value)
            items[int(key)] = None if item is js.UNDEFINED else item
            return items
    fields = dict(old) if isinstance(old, dict) else {}
    fields[key] = set_at_path(fields.get(key), keys[1:], value)
    if fields[key] is js.UNDEFINED:
        del fields[key]
    return fields


def _pad_items(items: list[Any], size: int) -> list[Any]:
    return items + (items[-1:] or [FILLER]) * (size - len(items))
