"""A manifest with every kind of gate, and comparisons of its edited versions."""

import copy

from compiler.analysis.manifests import PREDICATE_JUDGMENT
from skillc.analysis.diff import compare_skills
from skillc.codegen.charts import create_chart
from skillrt.engine.process import start_machine
from support import compile_manifest, send_signal

BASE = {
    "initial_state": "A",
    "strict_execution": True,
    "context_keys": ["least"],
    "fixed_context": ["least"],
    "default_context": {"least": 80},
    "invariants": [{"reach": "DONE", "only_after": ["A"]}],
    "states": {
        "A": {
            "tools": ["view_file", "run_command(pytest *)"],
            "transitions": {"GO": {"target": "B", "guard": "payload.n > 5"}},
        },
        "B": {
            "transitions": {
                "GO": [
                    {"target": "C", "guard": "payload.score >= context.least"},
                    {"target": "A"},
                ]
            }
        },
        "C": {
            "human_gate": {"type": "approval"},
            "transitions": {
                "GO": {
                    "target": "DONE",
                    "observe": {"command": ["pytest", "-q"]},
                    "guardFunction": "check.js",
                    "judgment": PREDICATE_JUDGMENT,
                }
            },
        },
        "DONE": {},
    },
}
FILES = {"check.js": "module.exports = () => true", "states/a.md": "Do the work."}
DELETED = object()


def edit_base(*edits):
    """Return `BASE` with each path in `edits` set to the next value. `>` means `.transitions.`."""
    manifest = copy.deepcopy(BASE)
    for path, value in zip(edits[::2], edits[1::2], strict=True):
        *parents, last_key = path.replace(">", ".transitions.").split(".")
        container = manifest["states"] if path[0].isupper() else manifest
        for key in parents:
            container = container[key]
        if value is DELETED:
            del container[last_key]
        else:
            container[last_key] = value
    return manifest


def compare_manifests(new, old=BASE, files=None):
    return compare_skills(
        compile_manifest(old, FILES), compile_manifest(new, {**FILES, **(files or {})})
    ).as_json()


def summarize_changes(data):
    """Return each change's kind, followed by `b` if it is breaking and `w` if it is weakened."""
    return [
        (change["kind"] + " " + "b" * change["breaking"] + "w" * change["weakened"]).strip()
        for change in data["changes"]
    ]


def compare_guards(old, new):
    return compare_manifests(edit_base("A>GO.guard", new), edit_base("A>GO.guard", old))


def replay_witness(manifest, witness):
    """Replay `witness` on a new run. Return whether its last signal was accepted, and the state."""
    chart = create_chart(compile_manifest(manifest, FILES))
    step = replay_steps(chart, witness[0].get("start", {}), witness)
    return step.accepted, step.state


def replay_steps(chart, starting_context, witness):
    """Return the last step of `witness` on `chart`. Every earlier step must be accepted."""
    step = start_machine(chart, starting_context)
    context = step.changes
    for witness_step in witness:
        assert step.accepted
        step = send_signal(
            chart,
            step.snapshot.configuration.leaves[0],
            context,
            witness_step["signal"],
            witness_step["payload"],
        )
        context = {**context, **step.changes}
    return step
