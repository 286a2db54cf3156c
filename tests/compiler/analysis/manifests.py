"""Builds small manifests, and lists the verifier's diagnostics for them."""

import json

from skillc.pipeline import compile_skill
from skillc.sources import Sources

PREDICATE_JUDGMENT = {"type": "predicate", "criterion": "The work is sound"}


def list_diagnostics(states, files=None, **top_level):
    manifest = {"name": "demo", "initial_state": next(iter(states)), **top_level, "states": states}
    sources = Sources("demo", {"skill.yaml": json.dumps(manifest, indent=1), **(files or {})})
    return [
        diagnostic
        for diagnostic in compile_skill(sources).diagnostics
        if diagnostic.severity != "note"
    ]


def list_diagnostic_codes(*arguments, **top_level):
    return sorted(diagnostic.code for diagnostic in list_diagnostics(*arguments, **top_level))


def create_state(**transitions):
    return {"transitions": transitions}


def create_transition(target, guard=None, **extra_keys):
    return {"target": target, **({"guard": guard} if guard else {}), **extra_keys}


def create_guarded_states(guard, **extra_keys):
    return {
        "A": create_state(GO=create_transition("B", guard, **extra_keys), STOP="B"),
        "B": create_state(END="FAILED"),
        "FAILED": {},
    }


def list_witness_signals(diagnostic):
    return [step["signal"] for step in diagnostic.witness.as_json()]
