"""The hash that identifies a skill's behaviour in the run store.

Stored runs name their version by this hash, so the serialization is a storage format: it spells
out its own keys, and a manifest key that was added after format 1 is serialized only when it is
set. The hash of an unchanged skill must never change.
"""

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from .. import ir
from ..ir import ast
from ..ir.ast import memoize

# For each node class, the manifest keys that format 1 serializes even with their default value.
DEFAULTED_KEYS: dict[type, tuple[str, ...]] = {
    ir.Action: ("set_context",),
    ir.Answer: ("payload",),
    ir.Field: ("required",),
    ir.HumanGate: ("tool", "options", "answers"),
    ir.Judgment: ("include_payload",),
    ir.Model: ("tier",),
    ir.NonEmpty: ("context_paths", "payload_paths"),
    ir.Observe: ("timeout_ms",),
    ir.PayloadContract: ("relationships",),
    ir.Precondition: ("payload_schema",),
    ir.RetryPolicy: ("max_attempts_per_adapter",),
    ir.RuntimeAction: ("args",),
    ir.State: ("on_enter", "on_exit", "max_idle_turns", "max_view_refetches"),
}
EXPRESSION_TAGS: dict[type, str] = {
    ast.Array: "array",
    ast.Arrow: "arrow",
    ast.Binary: "binary",
    ast.Call: "call",
    ast.Conditional: "conditional",
    ast.Group: "group",
    ast.Index: "index",
    ast.Literal: "literal",
    ast.Logical: "logical",
    ast.Member: "member",
    ast.Name: "name",
    ast.Prefix: "prefix",
    ast.Sequence: "sequence",
}
# Manifest keys that do not affect behaviour, or that are serialized in another form.
OMITTED_KEYS = frozenset(
    (
        "description",
        "prompt_template",
        "prompt",
        "substates",
        "transitions",
        "guard",
        "on_done",
        "on_error",
        "after",
    )
)
# Format 1 marks an end as successful by these parts of its name. `outcome` decides at run time.
FORMAT_1_FAILURE_WORDS = ("ERROR", "FAIL", "BLOCK", "ABORT", "CANCEL", "REJECT")


def hash_behaviour(skill: ir.Skill) -> str:
    """Return a hash of `skill` that ignores prompts, descriptions, deliverables and key order."""
    bypass_targets = {"BYPASS_DETECTED", *(s.bypass_target for s in skill.states_by_path.values())}
    data = {
        "name": skill.name,
        "initial": skill.initial_state,
        "strict": skill.strict_execution,
        "context": [sorted(skill.context_keys), sorted(skill.fixed_context)],
        "defaults": dict(skill.default_context),
        "scripts": dict(skill.scripts),
        "states": {
            path: _serialize_state(state, path in bypass_targets)
            for path, state in skill.states_by_path.items()
        },
    }
    return hashlib.sha256(json.dumps(data, sort_keys=True).encode()).hexdigest()[:16]


def _serialize_state(state: ir.State, is_bypass_target: bool) -> dict[str, Any]:
    is_failure = is_bypass_target or any(w in state.name.upper() for w in FORMAT_1_FAILURE_WORDS)
    data = {
        **_serialize_node(state),
        "path": state.path,
        "rest": state.initial_leaf,
        "tools": state.tools or [],
        "all_tools": state.effective_tools or [],
        "finished": state.is_end,
        "successful": state.is_end and not is_failure,
        "supplied": state.is_synthetic,
        "substates": {},
        "transitions": {
            signal: list(map(_serialize_transition, alternatives))
            for signal, alternatives in state.transitions.items()
        },
    }
    if state.visible_keys is not None:
        data["visible_keys"] = state.visible_keys
    if state.effective_tools == ():
        data["no_tools"] = True
    if state.parallel:
        data["regions"] = list(state.substates)  # their order resolves conflicts
    if state.completes:
        data["completes"] = True
    if state.triggers:
        data["triggers"] = {
            str(state.timers.get(trigger, trigger)): [
                {**_serialize_transition(each), "signal": None} for each in alternatives
            ]
            for trigger, alternatives in state.triggers.items()
        }
    return data


def _serialize_transition(transition: ir.Transition) -> dict[str, Any]:
    guard = transition.guard
    return {
        **_serialize_node(transition),
        "owner": transition.owner,
        "signal": transition.signal,
        "position": transition.alternative_index,
        "guard": guard and _serialize_expression(guard.tree, guard.text),
    }


@memoize
def _serialize_expression(node: ir.Expression, text: str) -> Any:
    """The tree without its whitespace. A part that only QuickJS parses counts by its text."""
    if isinstance(node, ast.Foreign):
        return text[node.start : node.end]
    value = node.attributes[0] if len(node.attributes) == 1 else node.attributes or None
    children = (_serialize_expression(child, text) for child in node.children)
    return [EXPRESSION_TAGS[type(node)], value, *children]


def _serialize_node(node: Any) -> dict[str, Any]:
    """The manifest keys of `node`: those that the manifest sets, and the `DEFAULTED_KEYS`."""
    omitted = () if isinstance(node, ir.HumanGate) else OMITTED_KEYS
    data = {}
    for key in {*node.spans, *DEFAULTED_KEYS.get(type(node), ())}.difference(omitted, [""]):
        value = getattr(node, "item_name" if key == "as" else key)
        if key == "expression":  # Format 1 has the text, and not the tree.
            data[key] = value.source if value else ""
        elif value is not None:
            data[key] = value[0] if key == "const" else _serialize_value(value)
    return data


def _serialize_value(value: Any) -> Any:
    if isinstance(value, ir.Guard):
        return _serialize_expression(value.tree, value.text)
    if hasattr(value, "spans"):
        return _serialize_node(value)
    if isinstance(value, Mapping):
        return {key: _serialize_value(item) for key, item in value.items()}
    return list(map(_serialize_value, value)) if isinstance(value, (tuple, list)) else value
