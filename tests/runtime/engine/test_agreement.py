"""The class, the class with a listener, a durable run and a reference interpreter agree."""

import json
import os
import random
import re

import pytest

from skillrt.engine.configuration import resolve_configuration
from support import CORPUS, needs_corpus

SIGNALS = ["GO", "GO.on", "BACK", "two words", "*", "send", "state"]
NAMES = ["A", "B", "model", "GO", "a"]


class Recorder:
    def __init__(self):
        self.calls = []

    def on_enter_state(self, state):
        self.calls.append(("enter", state.value))

    def on_exit_state(self, state):
        self.calls.append(("exit", state.value))

    def pop_calls(self):
        calls, self.calls = self.calls, []
        return [call for call in calls if not call[1].endswith(".")]


def create_random_manifest(rng):
    states_by_path = {}

    def create_states(prefix, depth):
        siblings = {name: {} for name in rng.sample(NAMES, rng.randint(1, 3) + (not prefix))}
        for name, state in siblings.items():
            states_by_path[prefix + name] = state
            if depth and rng.random() < 0.5:
                state["substates"] = create_states(f"{prefix}{name}.", depth - 1)
                if rng.random() < 0.8:
                    state["initial_substate"] = rng.choice(list(state["substates"]))
        return siblings

    top_level_states = create_states("", 2)
    for path, state in states_by_path.items():
        for signal in rng.sample(SIGNALS, rng.randrange(4)):
            state.setdefault("transitions", {})[signal] = [
                {
                    "target": rng.choice(list(states_by_path)),
                    "guard": f"payload.n > {rng.randrange(-1, 3)}",
                }
                for _ in range(rng.randint(1, 2))
            ]
        for hook in ("on_enter", "on_exit"):
            if rng.random() < 0.3:
                state[hook] = [{"set_context": {rng.choice("xy"): f"{hook} {path}"}}]
            if rng.random() < 0.1:
                state.setdefault(hook, []).append({"emit_signal": "QUEUED"})
        if rng.random() < 0.15:
            state.setdefault("transitions", {})["QUEUED"] = [
                {"target": rng.choice(list(states_by_path))}
            ]
    initial = next(iter(top_level_states))
    return {
        "name": "demo",
        "initial_state": initial,
        "context_keys": ["x"],
        "states": top_level_states,
    }, states_by_path


class ReferenceInterpreter:
    """Interprets a manifest directly, without compiling it."""

    def __init__(self, manifest, states):
        self.states, self.path, self.context, self.calls, self.queue = states, [], {}, [], []
        self.transition_to(manifest["initial_state"], {})
        self.has_started = self.process_queue()

    def run_actions(self, kind, path):
        self.calls.append((kind, path))
        for action in self.states[path].get(f"on_{kind}", []):
            self.context.update(action.get("set_context", {}))
            self.queue += [action["emit_signal"]] if "emit_signal" in action else []

    def transition_to(self, target, payload):
        while "initial_substate" in self.states[target]:
            target += "." + self.states[target]["initial_substate"]
        parts = target.split(".")
        target_path = [".".join(parts[: i + 1]) for i in range(len(parts))]
        self.context.update({"x": payload["x"]} if "x" in payload else {})
        for path in reversed([path for path in self.path if path not in target_path]):
            self.run_actions("exit", path)
        self.context.update(payload.get("contextUpdates", {}))
        for path in [path for path in target_path if path not in self.path]:
            self.run_actions("enter", path)
        self.path = target_path

    def select_transition(self, signal, payload):
        for path in reversed(self.path):
            for transition in self.states[path].get("transitions", {}).get(signal, []):
                if "guard" in transition and "n" not in payload:
                    return False
                if "guard" not in transition or payload["n"] > int(transition["guard"].split()[-1]):
                    self.transition_to(transition["target"], payload)
                    return True
        return False

    def process_queue(self):
        for _ in range(50):
            if self.queue:
                self.select_transition(self.queue.pop(0), {})
        return not self.queue

    def send(self, signal, payload):
        before, self.calls = (self.path, dict(self.context)), []
        if self.select_transition(signal, payload) and self.process_queue():
            return True
        (self.path, self.context), self.calls, self.queue = before, [], []
        return False


def send_to_all(machines, run, signal, payload, **options):
    steps = [machine.send(signal, payload=payload) for machine in machines]
    steps.append(run.emit(signal, payload, **options))
    assert len({(step.accepted, step.reason, step.state) for step in steps}) == 1
    for machine in machines:
        assert (machine.active_state, machine.context) == (run.active_state, run.snapshot.context)
        assert machine.configuration_values == machines[0].configuration_values
    return steps[0]


@pytest.mark.parametrize("seed", range(int(os.environ.get("SKILLC_TEST_SEEDS", "3")) * 6))
def test_random_charts_agree_with_the_reference_interpreter(seed, workspace):
    rng = random.Random(seed)
    while True:
        manifest, states_by_path = create_random_manifest(rng)
        if (reference := ReferenceInterpreter(manifest, states_by_path)).has_started:
            break
    package = workspace.build_package(workspace.write("demo/skill.yaml", json.dumps(manifest)))
    recorder = Recorder()
    machines = [package.Machine(), package.Machine(listeners=[recorder])]
    assert recorder.pop_calls() == reference.calls
    with package.open_run(workspace.path) as run:
        for _ in range(80):
            fields = {"n": rng.randrange(4), "x": rng.random(), "contextUpdates": {"y": 1}}
            payload = {
                key: fields[key] for key in fields if rng.random() < (0.9 if key == "n" else 0.3)
            }
            signal = rng.choice(SIGNALS)
            step = send_to_all(machines, run, signal, payload)
            assert step.accepted == reference.send(signal, payload)
            assert (step.state, machines[0].context) == (reference.path[-1], reference.context)
            assert recorder.pop_calls() == reference.calls
    with package.open_run(workspace.path) as run:
        assert (run.active_state, run.view().context) == (reference.path[-1], reference.context)


def create_random_payload(rng, transition):
    literals = re.findall(r"""["']([\w -]+)["']""", transition.guard_text or "")
    samples = {"number": [0, 1], "boolean": [True, True, False], "string": [*literals, "text"]}
    payload = {}
    for name, kind in transition.fields.items():
        *parents, field_name = name.split(".")
        container = payload
        for parent in parents:
            container = container.setdefault(parent, {})
        if rng.random() < 0.95:
            container[field_name] = rng.choice(samples.get(kind, [[], ["item"], ["item"], 1]))
    return payload


def create_passing_result(request):
    return {"passed": True} if request.kind == "script" else {"band": "accept"}


@needs_corpus
@pytest.mark.parametrize("name", CORPUS)
def test_machines_and_runs_agree_on_published_skills(name, workspace):
    rng = random.Random(name)
    package = workspace.build_package(workspace.copy_published_skill(name))
    chart, visited_states = package.Machine.table, set()
    for job in range(4):
        machines = [
            package.Machine(answer=create_passing_result),
            package.Machine(answer=create_passing_result, listeners=[Recorder()]),
        ]
        with package.open_run(workspace.path, f"job {job}") as run:
            for _ in range(40):
                candidates = run.configuration.get_candidate_transitions() or (
                    resolve_configuration(chart, [chart.initial]).get_candidate_transitions()
                )
                transition = rng.choice(candidates)
                if run.list_open_gates():
                    break  # Only a durable run holds a gate's signals until it is answered.
                payload = create_random_payload(rng, transition)
                visited_states.add(
                    send_to_all(
                        machines, run, transition.signal, payload, answer=create_passing_result
                    ).state
                )
                assert run.view().prompt
    assert visited_states - {resolve_configuration(chart, [chart.initial]).path}
