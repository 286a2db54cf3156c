"""The verifier against exhaustive runs of the engine, on small random workflows."""

import copy
import json
import random
from functools import partial

import pytest

from compiler.analysis.random_skills import SEED_MULTIPLIER
from skillc.analysis import verify
from skillc.analysis.graphs import compute_distances
from skillc.analysis.skill_analysis import SkillAnalysis
from skillc.analysis.witnesses.finder import list_taken_routes
from skillc.analysis.witnesses.stub_effects import create_stub_result
from skillc.codegen.charts import create_chart
from skillc.pipeline import resolve_skill
from skillc.sources import Sources
from skillrt.engine.chart import CHILD_ENDED
from skillrt.engine.process import process_event, run_with_effects, start_machine

COUNTERS = ("a", "b", "c")
# A run is not followed past this value of a counter.
MAX_COUNT = 3
PAYLOADS = [{"n": 0}, {"n": 1}, {"n": 3}]
LIST_PAYLOADS = [{"n": 1, "items": items} for items in ([], [0], [1], [0, 1], [1, 0], [1, 1, 0])]
CHILD_PAYLOADS = [{"outcome": "failure", "child": {}}, {"outcome": "success", "child": {}}]
CHILD_PAYLOADS += [{"outcome": "success", "child": {"n": n}} for n in (0, 3)]


def create_transition(rng, targets, keys, has_payload=True):
    transition, key = {"target": rng.choice(targets)}, rng.choice(keys)
    guards = [f"context.{key} < 2", f"context.{key} >= 2", f"context.{key} === 1"]
    values = [f"context.{key} + 1"] * 3 + ["0", "2", f"context.{rng.choice(keys)}"]
    if has_payload:
        guards += ["payload.n > 0", "payload.n <= 1"]
        values += ["payload.n"]
    if rng.random() < 0.35:
        transition["guard"] = rng.choice(guards)
    if rng.random() < 0.35:
        transition["assign"] = {key: rng.choice(values)}
    if rng.random() < 0.08:
        transition["reenter"] = True
    return transition


def create_state(rng, signals, targets, keys):
    """Return a state whose first signal tends to lead to the first of `targets`."""
    state = {"transitions": {}}
    for index, signal in enumerate(signals):
        choices = [*targets[:1] * 3 * (not index), *targets]
        alternatives = [create_transition(rng, choices, keys) for _ in range(rng.choice([1, 1, 2]))]
        state["transitions"][signal] = alternatives
    if rng.random() < 0.12:
        key = rng.choice(keys)
        action = rng.choice([{"assign": {key: f"context.{key} + 1"}}, {"emit_signal": signals[-1]}])
        state[rng.choice(["on_enter", "on_enter", "on_exit"])] = [action]
    if rng.random() < 0.12:
        state["after"] = {rng.choice(["1h", "2h"]): create_transition(rng, targets, keys, False)}
    if rng.random() < 0.1:
        state["read_only_files"] = ["tests/**"]
    return state


def create_region(rng, name, key):
    """Most regions have their own signals and counter, so that the search need not interleave."""
    targets = [f"P.{name}.{leaf}" for leaf in ("OK", "WORK", "OPEN", "WAIVED")]
    targets += [rng.choice(["END", "FAILED", "START", "P.X.OK"])] * (rng.random() < 0.3)
    keys = [key, *COUNTERS[:1] * (rng.random() < 0.15)]
    signals = [f"{name}_GO", "SHARED" if rng.random() < 0.15 else f"{name}_BACK"]
    substates = {
        "OPEN": create_state(rng, signals, targets, keys),
        "WORK": create_state(rng, signals[: rng.choice([1, 2])], targets, keys),
        "OK": {"final": True},
        "WAIVED": {"final": True},
    }
    if rng.random() < 0.15:
        substates["OK"]["transitions"] = {signals[1]: rng.choice(targets)}
    return {"initial_substate": "OPEN", "substates": substates}


def create_loop(rng):
    targets, keys = ["LOOP.OK", "LOOP.BODY", "FAILED"], [rng.choice(COUNTERS)]
    body = create_state(rng, ["GO", "BACK"], targets, keys)
    if (roll := rng.random()) < 0.3:
        body["transitions"]["GO"][0]["guard"] = rng.choice(
            ["context.item === 1", "context.item_index < 1"]
        )
    elif roll < 0.45:
        body["on_enter"] = [{"emit_signal": "GO"}]
    elif roll < 0.7:
        body = {
            "invoke": {"skill": "child", "output": {keys[0]: "child.n"} if roll < 0.6 else {}},
            "on_done": create_transition(rng, ["LOOP.OK"], keys, False),
            "on_error": create_transition(rng, ["FAILED", "LOOP.OK"], keys, False),
        }
    return {
        "for_each": {"items": rng.choice(["context.items"] * 3 + ["[1, 0]"]), "as": "item"},
        "initial_substate": "BODY",
        "substates": {"BODY": body, "OK": {"final": True}},
        "on_done": [create_transition(rng, ["END", "P"], keys, False), {"target": "END"}],
    }


def create_manifest(rng):
    regions = dict(zip("XYZ"[: rng.choice([2, 2, 3])], COUNTERS, strict=False))
    parallel = {
        "parallel": True,
        "substates": {name: create_region(rng, name, key) for name, key in regions.items()},
        "on_done": create_transition(rng, ["END", "END", "DONE"], COUNTERS, False),
    }
    if rng.random() < 0.3:
        parallel["after"] = {"3h": rng.choice(["FAILED", "END"])}
    if rng.random() < 0.2:
        parallel["transitions"] = {
            "SHARED": create_transition(rng, ["END", "P", "FAILED"], COUNTERS)
        }
    start = {"GO": "P", "LIST": {"target": "LOOP", "assign": {"items": "payload.items"}}}
    end_keys = COUNTERS[: rng.choice([1, 1, 3])]
    states = {
        "START": {"transitions": start},
        "P": parallel,
        "LOOP": create_loop(rng),
        "END": create_state(rng, ["GO"], ["DONE", "FAILED"], end_keys),
        "DONE": {},
        "FAILED": {},
    }
    defaults = dict.fromkeys(COUNTERS, 0)
    return {"name": "demo", "initial_state": "START", "default_context": defaults, "states": states}


def compile_workflow(manifest, invariant=None):
    """Return the skill of `manifest` with `invariant`, or None if it has errors."""
    text = json.dumps({**manifest, "invariants": [invariant] if invariant else []})
    return resolve_skill(Sources("demo", {"skill.yaml": text})).skill


def process_with_stubs(snapshot, event, payload):
    return run_with_effects(partial(process_event, snapshot, event, payload), create_stub_result)[0]


def iter_inputs(snapshot):
    """Any state's shortest timer may be next, since the states can be entered at any time."""
    for signal in dict.fromkeys(
        transition.signal for transition in snapshot.configuration.get_candidate_transitions()
    ):
        yield from (
            (signal, payload) for payload in (LIST_PAYLOADS if signal == "LIST" else PAYLOADS)
        )
    for path, data in snapshot.state_data.items():
        if timers := data.get("timers"):
            yield (path, min(timers, key=timers.get)), {}
        if "child" in data:
            yield from (((path, CHILD_ENDED), payload) for payload in CHILD_PAYLOADS)


def get_snapshot_key(snapshot):
    values = json.dumps([snapshot.context, snapshot.state_data], sort_keys=True)
    return snapshot.configuration.leaves, values


class ExhaustiveRuns:
    """Every snapshot of `chart` with small counters, and each accepted step between two."""

    def __init__(self, chart):
        self.start = run_with_effects(partial(start_machine, chart, {}), create_stub_result)[0]
        self.snapshots, self.steps, self.frontier = {}, {}, []
        pending = [self.start.snapshot]
        while pending:
            if (key := get_snapshot_key(snapshot := pending.pop())) in self.snapshots:
                continue
            self.snapshots[key], self.steps[key] = snapshot, []
            if any(snapshot.context[counter] > MAX_COUNT for counter in COUNTERS):
                self.frontier.append(key)
                continue
            for event, payload in iter_inputs(snapshot):
                if (step := process_with_stubs(snapshot, event, payload)).accepted:
                    self.steps[key].append((step, get_snapshot_key(step.snapshot)))
                    pending.append(step.snapshot)

    def list_steps(self):
        return [self.start, *(step for steps in self.steps.values() for step, _ in steps)]

    def can_skip(self, later, earlier, excluded_signal):
        pending, visited = [get_snapshot_key(self.start.snapshot)], set()
        while pending:
            for step, target in self.steps[pending.pop()]:
                if (step.previous_state, step.trace[0]["signal"]) == ("START", excluded_signal):
                    continue
                first_entered = find_first_entered([step], earlier, later)
                if first_entered == later:
                    return True
                if first_entered is None and target not in visited:
                    visited.add(target)
                    pending.append(target)
        return False

    def find_dead_ends(self, is_goal):
        goals = [key for key, snapshot in self.snapshots.items() if is_goal(snapshot.configuration)]
        arcs = [(key, target) for key, steps in self.steps.items() for _, target in steps]
        return self.snapshots.keys() - compute_distances([*goals, *self.frontier], arcs).keys()


def iter_entered(step):
    """Yield the paths that each microstep of `step` enters."""
    for microstep in step.list_microsteps():
        if not microstep.is_refused:
            yield {state.path for state in microstep.node.plan.entered}


def find_first_entered(steps, *paths):
    entered = (entered_paths for step in steps for entered_paths in iter_entered(step))
    return next(
        (path for entered_paths in entered for path in paths if path in entered_paths), None
    )


def replay_witness(runs, witness):
    steps = [runs.start]
    for witness_step in witness.steps:
        event = (
            (witness_step.state, witness_step.signal) if witness_step.state else witness_step.signal
        )
        steps.append(process_with_stubs(steps[-1].snapshot, event, witness_step.payload))
        assert steps[-1].accepted
    return steps


@pytest.fixture(scope="module", params=range(5 * SEED_MULTIPLIER))
def workflow(request):
    """A random valid manifest, its runs, and its seed."""
    rng = random.Random(request.param)
    while not (skill := compile_workflow(manifest := create_manifest(rng))):
        pass
    return manifest, ExhaustiveRuns(create_chart(skill)), request.param


def test_findings_agree_with_every_run(workflow):
    manifest, runs, _ = workflow
    analysis = SkillAnalysis(skill := compile_workflow(manifest))
    codes = {diagnostic.code for diagnostic in verify(skill, findings=True)}
    if not analysis.graph.is_complete:
        assert "search-limit" in codes
        assert not codes & {"unreachable-state", "guard-never-true", "parallel-never-finishes"}
        return
    steps = runs.list_steps()
    assert {
        path for step in steps for paths in iter_entered(step) for path in paths
    } <= analysis.entered_paths
    taken_keys = {key for step in steps for routes in list_taken_routes(step) for key, _ in routes}
    assert taken_keys <= analysis.taken_keys
    assert not ("parallel-never-finishes" in codes and ("P", "on_done", 0) in taken_keys)


def test_invariants_agree_with_every_run(workflow):
    manifest, runs, seed = workflow
    rng = random.Random(seed)
    for keys, limit in (
        (rng.sample(COUNTERS, count), rng.choice([1, 2, 3])) for count in (1, 1, 2)
    ):
        expression = " + ".join(f"context.{key}" for key in keys) + f" <= {limit}"
        errors = verify(compile_workflow(manifest, {"always": expression}), findings=False)
        totals = (
            sum(snapshot.context[key] for key in keys) for snapshot in runs.snapshots.values()
        )
        assert errors or max(totals) <= limit, expression
        if errors and errors[0].witness:
            context = replay_witness(runs, errors[0].witness)[-1].snapshot.context
            values = [context[key] for key in keys]
            assert not all(isinstance(value, int) for value in values) or sum(values) > limit
    for later, earlier in (
        ("DONE", "P.X.OK"),
        ("END", "P.Y.WORK"),
        ("P.Y.OK", "P.X.OK"),
        ("END", "LOOP.OK"),
    ):
        # Without the start's other signal, the order can hold.
        excluded_signal = "GO" if earlier == "LOOP.OK" else "LIST"
        reduced_manifest = copy.deepcopy(manifest)
        del reduced_manifest["states"]["START"]["transitions"][excluded_signal]
        invariant = {"reach": later, "only_after": [earlier]}
        errors = verify(compile_workflow(reduced_manifest, invariant), findings=False)
        assert errors or not runs.can_skip(later, earlier, excluded_signal), invariant
        if errors and errors[0].witness:
            assert (
                find_first_entered(replay_witness(runs, errors[0].witness), earlier, later) == later
            )
    errors = verify(
        compile_workflow(manifest, {"always_can_reach": ["DONE", "FAILED"]}), findings=False
    )
    assert errors or not runs.find_dead_ends(lambda configuration: configuration.is_finished)
