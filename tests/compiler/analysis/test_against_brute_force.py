"""The verifier against exhaustive runs of the engine, on small random skills."""

import itertools
import json
import random
from functools import partial

import pytest

from compiler.analysis.random_skills import (
    SEED_MULTIPLIER,
    VALUES,
    create_random_manifest,
    iter_objects,
)
from skillc.analysis import verify
from skillc.analysis.queries import is_within
from skillc.analysis.search.observations import find_argument_error
from skillc.analysis.skill_analysis import SkillAnalysis
from skillc.analysis.witnesses.finder import list_taken_routes
from skillc.analysis.witnesses.stub_effects import create_stub_result
from skillc.codegen.charts import create_chart
from skillc.ir import Invariant
from skillrt.engine.configuration import get_configuration
from skillrt.engine.effect_requests import EffectRequest
from skillrt.engine.process import run_with_effects, start_machine
from support import compile_manifest, send_signal

EFFECT_RESULTS = {
    "verdict": ["accept", "reject"],
    "script": [True, False],
    "action": ["success", "failure"],
    "observation": [{"exit_code": 0}, {"exit_code": 1}],
}


def find_overridable_keys(chart):
    return chart.locked_keys - chart.protected_keys


def iter_accepted_steps(process, effect_results=()):
    """Yield the accepted step of `process` for every combination of effect results."""
    outcome = process(effect_results)
    if not isinstance(outcome, EffectRequest):
        yield from [outcome] if outcome.accepted else []
    elif outcome.kind == "observation" and find_argument_error(outcome.transition, outcome.context):
        yield from iter_accepted_steps(process, [*effect_results, {"error": "it cannot start"}])
    elif len(effect_results) < 4:
        for answer in EFFECT_RESULTS[outcome.kind]:
            yield from iter_accepted_steps(
                process, [*effect_results, create_stub_result(outcome, answer)]
            )


def explore_runs(chart, rng):
    """Return the steps from each reachable leaf and context; the key of the start is None."""
    payload_keys = ["exit_code", *sorted(chart.context_keys)]
    payloads = [
        {**fields, "contextUpdates": context_updates}
        for fields in iter_objects(payload_keys)
        for context_updates in iter_objects(["j", "k"])
    ]
    sent_updates = [{"contextUpdates": updates} for key in "jk" for updates in iter_objects([key])]
    starts = iter_objects(sorted({"j", "k"} - chart.protected_keys))
    results = {
        None: [
            (start_context, step)
            for start_context in starts
            for step in iter_accepted_steps(partial(start_machine, chart, start_context))
        ]
    }
    results[None] = [
        (start_context, step, get_run_key(step, {})) for start_context, step in results[None]
    ]
    pending = [next_key for *_, next_key in results[None]]
    while pending:
        if (run_key := pending.pop()) in results:
            continue
        leaf, context = chart.states[run_key[0]], json.loads(run_key[1])
        results[run_key] = [
            (payload, step, get_run_key(step, context))
            for signal in {
                transition.signal
                for transition in get_configuration(chart, [leaf]).get_candidate_transitions()
            }
            for payload in [*iter_objects(["exit_code"]), *sent_updates, *rng.sample(payloads, 20)]
            for step in iter_accepted_steps(
                partial(send_signal, chart, leaf, context, signal, payload)
            )
        ]
        pending += [next_key for *_, next_key in results[run_key]]
    return results


def get_run_key(step, context):
    return step.state, json.dumps({**context, **step.changes}, sort_keys=True)


def list_entered_leaves(step):
    return [entry["to"] for entry in step.trace if "to" in entry]


def can_skip(runs, later, earlier):
    pending, visited = [None], set()
    while pending:
        for _, step, next_key in runs[pending.pop()]:
            entered_states = [
                path
                for leaf in list_entered_leaves(step)
                for path in (earlier, later)
                if is_within(leaf, path)
            ]
            if entered_states[:1] == [later]:
                return True
            if not entered_states and next_key not in visited:
                visited.add(next_key)
                pending.append(next_key)
    return False


def can_finish(chart, run_key, runs, live_keys):
    """Whether DONE is reachable from `run_key`, on every payload rather than on a sample."""
    payload_keys = ["exit_code", *sorted(chart.context_keys)]
    values = [*VALUES, 2, -1, 0.5, "0", "", False]
    updates = list(iter_objects(["j", "k"], [*VALUES, "0"]))
    payloads = [
        {**fields, "contextUpdates": context_updates}
        for fields in iter_objects(payload_keys, values)
        for context_updates in updates
    ]
    pending, visited = [run_key], {run_key}
    for run_key in pending:
        leaf, context = chart.states[run_key[0]], json.loads(run_key[1])
        for payload, signal in itertools.product(payloads, ("GO", "NO")):
            for step in iter_accepted_steps(
                partial(send_signal, chart, leaf, context, signal, payload)
            ):
                next_key = get_run_key(step, context)
                if "DONE" in list_entered_leaves(step) or next_key in live_keys:
                    return True
                if next_key not in visited:
                    visited.add(next_key)
                    pending.append(next_key)
    return False


def replay_witness(chart, witness):
    """Return the leaves that `witness` enters, or None if it needs a result that it lacks."""
    answers = []

    def handle_effect(request):
        if request.kind == "observation" and find_argument_error(
            request.transition, request.context
        ):
            return {"error": "it cannot start"}
        return create_stub_result(request, answers.pop(0)[request.kind])

    overrides = chart.find_overrides(witness[0].get("start", {}))
    assert chart.protected_keys.isdisjoint(overrides)
    assert witness[0].get("override", False) == bool(overrides)
    step = start_machine(chart, witness[0].get("start", {}))
    if isinstance(step, EffectRequest):
        return None
    context, leaves = step.changes, list_entered_leaves(step)
    for witness_step in witness:
        answers[:] = witness_step.get("answers", [])
        if any("no answer" in effect_answer.values() for effect_answer in answers):
            return None
        arguments = (
            step.snapshot.configuration.leaves[0],
            context,
            witness_step["signal"],
            witness_step["payload"],
        )
        step, _ = run_with_effects(partial(send_signal, chart, *arguments), handle_effect)
        assert step.accepted, step.reason
        context, leaves = {**context, **step.changes}, leaves + list_entered_leaves(step)
    return leaves


@pytest.mark.parametrize("seed", range(20 * SEED_MULTIPLIER))
def test_verifier_proofs_agree_with_exhaustive_runs(seed):
    rng = random.Random(seed)
    skill = compile_manifest(create_random_manifest(rng))
    chart = create_chart(skill)
    runs = explore_runs(chart, rng)
    steps = [step for alternatives in runs.values() for _, step, _ in alternatives]
    analysis = SkillAnalysis(skill)
    assert {leaf for step in steps for leaf in list_entered_leaves(step)} <= analysis.entered_paths
    taken_routes = {
        route for step in steps for routes in list_taken_routes(step) for route in routes
    }
    microsteps = (
        microstep for edge in analysis.graph.iter_edges() for microstep in edge.microsteps
    )
    assert taken_routes <= {route for microstep in microsteps for route in microstep.list_keys()}

    for diagnostic in verify(skill, findings=True):
        if (
            diagnostic.witness
            and diagnostic.witness.steps
            and diagnostic.code == "no-way-out"
            and (leaves := replay_witness(chart, diagnostic.witness.as_json()))
        ):
            assert leaves[-1] in diagnostic.message

    for later, earlier in (("DONE", "B"), ("C", "P"), ("P.Y", "C")):
        with_order = skill._replace(invariants=(Invariant(skill.spans, later, (earlier,)),))
        errors = verify(with_order, findings=False)
        assert errors or not can_skip(runs, later, earlier)
        if (
            errors
            and errors[0].witness
            and errors[0].witness.steps
            and (leaves := replay_witness(chart, errors[0].witness.as_json()))
        ):
            entered_states = [
                path for leaf in leaves for path in (earlier, later) if is_within(leaf, path)
            ]
            assert entered_states[0] == later


@pytest.mark.parametrize("seed", range(9 * SEED_MULTIPLIER))
def test_goal_that_is_proved_can_be_reached_from_every_run(seed):
    rng = random.Random(seed)
    for _ in range(30):
        manifest = create_random_manifest(rng, rng.choice([0, 0.5]))
        # `explore_runs` starts with values of any type, which the proof excludes for a fixed default.
        for key in find_overridable_keys(create_chart(compile_manifest(manifest))):
            del manifest["default_context"][key]
        skill = compile_manifest(manifest)
        with_invariant = skill._replace(
            invariants=(Invariant(skill.spans, always_can_reach=("DONE",)),)
        )
        if not verify(with_invariant, findings=False):
            break
    else:
        pytest.skip("none of this seed's manifests has a provable goal")
    chart = create_chart(skill)
    runs = explore_runs(chart, rng)
    live_keys = {run_key for run_key in runs if run_key and run_key[0] == "DONE"}
    while remaining_keys := [run_key for run_key in runs if run_key and run_key not in live_keys]:
        nearer_keys = {
            run_key
            for run_key in remaining_keys
            if any(next_key in live_keys for *_, next_key in runs[run_key])
        }
        assert nearer_keys or can_finish(chart, remaining_keys[0], runs, live_keys), (
            remaining_keys[0],
            json.dumps(manifest),
        )
        live_keys |= nearer_keys or {remaining_keys[0]}
