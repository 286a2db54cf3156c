"""Parallel regions agree with the SCION conformance cases and with XState 5."""

import json
import random

import pytest

from skillrt.engine.process import process_event, start_machine
from support import SHARED, compile_chart, needs_corpus, needs_npm_packages, run_node

CASES_PATH = SHARED / "statecharts" / "cases.jsonl"
CASES = list(map(json.loads, CASES_PATH.read_text().splitlines())) if CASES_PATH.exists() else []
SIGNALS = ["X", "Y", "Z"]
CHART_COUNT = 150

XSTATE_SCRIPT = """
const { assign, createActor, createMachine } = require("xstate");
const convertTransition = (transition, leafId) => ({
  // This gives the exit set by which SCXML resolves conflicts.
  reenter: transition.target.replaceAll(".", "_") === leafId,
  target: "#" + transition.target.replaceAll(".", "_"),
  guard: transition.guard && (({ event }) => event.n > Number(transition.guard.split(" ").pop())),
  actions: transition.assign ? assign({ count: ({ context }) => context.count + 1 }) : [],
});
const convertStates = (states, prefix) => Object.fromEntries(
  Object.entries(states ?? {}).map(([name, state]) => [name, {
    id: prefix + name,
    type: state.parallel ? "parallel" : state.final ? "final" : undefined,
    initial: state.initial_substate,
    states: convertStates(state.substates, `${prefix}${name}_`),
    onDone: state.on_done && convertTransition(state.on_done),
    on: Object.fromEntries(Object.entries(state.transitions ?? {}).map(
      ([signal, alternatives]) => [signal, alternatives.map(
        (item) => convertTransition(item, !state.substates && prefix + name))])),
  }]));
const listLeaves = (value, prefix) => typeof value === "string" ? [prefix + value]
  : Object.keys(value).length === 0 ? [prefix.slice(0, -1)]
  : Object.entries(value).flatMap(([name, child]) => listLeaves(child, `${prefix}${name}.`));
output = input.map(({ manifest, events }) => {
  const states = convertStates(manifest.states, "");
  const machine = createMachine({ initial: manifest.initial_state, context: { count: 0 }, states });
  const actor = createActor(machine).start();
  return events.map(([type, n]) => {
    actor.send({ type, n });
    const { value, context } = actor.getSnapshot();
    return [listLeaves(value, "").sort(), context.count];
  });
});
"""


@needs_corpus
@pytest.mark.parametrize("case", CASES, ids=[case["manifest"]["name"] for case in CASES])
def test_machine_and_run_pass_the_conformance_case(case, workspace):
    package = workspace.build_package(
        workspace.write("demo/skill.yaml", json.dumps(case["manifest"]))
    )
    machine = package.Machine()
    with package.open_run(workspace.path) as run:
        for signal, expected in zip([None, *case["signals"]], case["expected_states"], strict=True):
            assert signal is None or (machine.send(signal).accepted and run.emit(signal).accepted)
            assert machine.active_states == run.view().states == expected
            assert set(expected) <= set(machine.configuration_values)


def create_random_manifest(rng):
    states_by_path = {}

    def create_states(prefix, depth, is_region):
        states = {name: {} for name in "ABC"[: rng.randint(2, 3)]}
        for name, state in states.items():
            states_by_path[prefix + name] = state
            if depth and (is_region or rng.random() < 0.55):
                is_parallel = not is_region and depth > 1 and rng.random() < 0.7
                state["substates"] = create_states(f"{prefix}{name}.", depth - 1, is_parallel)
                state.update({"parallel": True} if is_parallel else {"initial_substate": "A"})
        return states

    top_level_states = create_states("", 3, False)
    final_paths = set()
    # An `on_done` leads to a top-level state, whose initial leaves are never final.
    for name, state in top_level_states.items():
        if state.get("parallel") and rng.random() < 0.6:
            state["on_done"] = {
                "target": rng.choice([other for other in top_level_states if other != name])
            }
            for region_name, region in state["substates"].items():
                region["substates"]["F"] = {"final": True}
                final_paths.add(f"{name}.{region_name}.F")
    paths = [*states_by_path, *sorted(final_paths) * 3]
    for path, state in states_by_path.items():
        # For these targets XState re-enters more states than skillc does, by design.
        targets = [
            target
            for target in paths
            if not path.startswith(f"{target}.")
            and (target not in final_paths or target.split(".")[:2] == path.split(".")[:2])
        ]
        same_region_targets = [
            target for target in targets if target.split(".")[:2] == path.split(".")[:2]
        ]
        for signal in rng.sample(SIGNALS, rng.randrange(3)):
            state.setdefault("transitions", {})[signal] = [
                {"target": rng.choice(same_region_targets if rng.random() < 0.7 else targets)}
                | ({"guard": f"payload.n > {rng.randrange(3)}"} if rng.random() < 0.4 else {})
                | ({"assign": {"count": "context.count + 1"}} if rng.random() < 0.5 else {})
                for _ in range(rng.randint(1, 2))
            ]
        if "substates" not in state:
            state.setdefault("transitions", {"UNUSED": [{"target": path}]})
    return {
        "name": "demo",
        "initial_state": "A",
        "default_context": {"count": 0},
        "states": top_level_states,
    }


@needs_npm_packages
def test_random_parallel_charts_agree_with_xstate():
    rng = random.Random(13)
    cases = [
        {
            "manifest": create_random_manifest(rng),
            "events": [[rng.choice(SIGNALS), rng.randrange(4)] for _ in range(25)],
        }
        for _ in range(CHART_COUNT)
    ]
    parallel_step_count = done_count = 0
    for case, expected_steps in zip(cases, run_node(XSTATE_SCRIPT, cases), strict=True):
        snapshot = start_machine(compile_chart(case["manifest"]), {}).snapshot
        for (signal, value), expected in zip(case["events"], expected_steps, strict=True):
            before = snapshot.configuration.leaf_paths
            step = process_event(snapshot, signal, {"n": value})
            snapshot = step.snapshot
            actual = [step.states, snapshot.context["count"]]
            assert actual == expected, (before, signal, value, json.dumps(case["manifest"]))
            parallel_step_count += step.accepted and len(step.states) > 1
            done_count += any(entry["signal"] == "on_done" for entry in step.trace)
    assert parallel_step_count > 500 and done_count > 3
