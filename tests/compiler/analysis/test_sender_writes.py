"""The verifier follows the runtime's rules for protected keys, contracts and human gates."""

import pytest

from skillc.analysis import verify
from skillc.analysis.skill_analysis import SkillAnalysis
from skillc.analysis.testing.walks import iter_walks
from skillc.codegen.charts import create_chart
from skillc.ir import Invariant
from skillrt.engine.process import start_machine
from support import compile_manifest, send_signal

CONTRACT = {"fields": {"note": {"required": False}}}
REACH_DONE = {"always_can_reach": ("DONE",)}


def build_skill(states, **top_level):
    return compile_manifest({"initial_state": "A", "states": {**states, "DONE": {}}, **top_level})


def build_state(target, guard=None, **transition):
    transition |= {"guard": guard} if guard else {}
    return {"transitions": {"GO": {"target": target, **transition}}}


def find_errors(states, invariant, **top_level):
    skill = build_skill(states, **top_level)
    return verify(skill._replace(invariants=(Invariant(skill.spans, **invariant),)), findings=False)


def get_walk_payloads(states, **top_level):
    """Return the payloads, from the start payload on, of the generated walk to DONE."""
    [path] = [
        walk
        for walk in iter_walks(SkillAnalysis(build_skill(states, **top_level)))
        if walk.step.state == "DONE"
    ]
    return [prefix.payload for prefix in path.list_prefixes()]


def test_protected_flag_proves_an_order_across_several_signals():
    states = {
        "A": {"transitions": {"REVIEW": "REVIEW", "SKIP": "B"}},
        "REVIEW": {**build_state("B"), "on_exit": [{"set_context": {"reviewed": True}}]},
        "B": build_state("C"),
        "C": build_state("DONE", "context.reviewed === true"),
    }
    invariant = {"reach": "DONE", "only_after": ("REVIEW",)}
    assert find_errors(states, invariant) == []
    [diagnostic] = find_errors(states, invariant, context_keys=["reviewed"])
    assert diagnostic.code == "invariant-violated"


def test_repeating_a_protected_value_does_not_override_an_exit_action():
    states = {
        "A": {**build_state("B"), "on_exit": [{"set_context": {"used": True}}]},
        "B": build_state("DONE", "context.used === false"),
    }
    chart = create_chart(build_skill(states, default_context={"used": False}))
    initial_step = start_machine(chart, {})
    step = send_signal(
        chart,
        initial_step.snapshot.configuration.leaves[0],
        initial_step.changes,
        "GO",
        {"contextUpdates": {"used": False}},
    )
    assert step.changes == {"used": True}


def test_gate_writes_only_the_protected_values_in_its_answers():
    def build_states(level):
        answers = {"yes": {"signal": "GO", "payload": {"contextUpdates": {"level": 1}}}}
        gate = {"type": "choice", "options": ["yes"], "answers": answers}
        return {
            "A": {**build_state("B"), "human_gate": gate},
            "B": build_state("DONE", f"context.level === {level}"),
        }

    top_level = {"default_context": {"level": 0}}
    assert get_walk_payloads(build_states(1), **top_level) == [
        {},
        {"contextUpdates": {"level": 1}},
        {},
    ]
    findings = verify(build_skill(build_states(2), **top_level), findings=True)
    assert "guard-never-true" in {diagnostic.code for diagnostic in findings}


@pytest.mark.parametrize("context_keys", [[], ["n"]])
def test_witness_writes_a_key_before_the_contract_that_omits_it(context_keys):
    states = {
        "A": build_state("B"),
        "B": build_state("C", payload_contract=CONTRACT),
        "C": build_state("DONE", "context.n === 1", payload_contract=CONTRACT),
    }
    payloads = get_walk_payloads(states, context_keys=context_keys)
    assert payloads == [{}, {"contextUpdates": {"n": 1}}, {}, {}]


def test_guard_may_compare_an_update_with_the_value_that_it_replaces():
    states = {"A": build_state("DONE", "payload.contextUpdates.n === context.n + 1")}
    payloads = get_walk_payloads(states, context_keys=["n"], default_context={"n": 0})
    assert payloads == [{}, {"contextUpdates": {"n": 1}}]


def test_witness_does_not_contradict_its_own_field():
    states = {
        "A": build_state("B"),
        "B": build_state("C", "payload.n === 2"),
        "C": build_state("DONE", "context.n === 1"),
    }
    assert get_walk_payloads(states) == [{}, {"contextUpdates": {"n": 1}}, {"n": 2}, {}]


@pytest.mark.parametrize("guard", ["context.n == null", "context.n === 1"])
def test_goal_is_not_proved_through_a_write_that_a_contract_refuses(guard):
    top_level = {"context_keys": ["n"], "invariant": REACH_DONE}
    assert find_errors({"A": build_state("DONE", guard)}, **top_level) == []
    [diagnostic] = find_errors(
        {"A": build_state("DONE", guard, payload_contract=CONTRACT)}, **top_level
    )
    assert diagnostic.code == "invariant-violated"


def test_run_left_in_an_action_state_takes_only_the_outcome_of_the_action():
    action = {"kind": "expression", "expression": "false", "on_success": "OK", "on_failure": "NO"}
    states = {
        "A": {**build_state("FAILED"), "bypass_target": "CHECK"},
        "CHECK": {"runtime_action": action, "transitions": {"OK": "DONE", "NO": "FAILED"}},
        "FAILED": {},
    }
    graph = SkillAnalysis(build_skill(states, strict_execution=True)).graph
    assert {node.leaf for node in graph.edges if not node.is_bypassed} == {"A", "FAILED"}
    assert {edge.signal for edge in graph.iter_edges()} == {"", "GO", "BYPASS_DETECTED", "NO"}


def test_search_for_walks_grows_linearly_with_the_alternatives():
    def count_probes(alternative_count):
        guards = (f"payload.kind === 'k{i}' && payload.n > {i}" for i in range(alternative_count))
        alternatives = [{"target": "DONE", "guard": guard} for guard in guards]
        analysis = SkillAnalysis(build_skill({"A": {"transitions": {"GO": alternatives}}}))
        assert len(list(iter_walks(analysis))) == alternative_count + 1
        return len(analysis.solver.cache.probes)

    assert count_probes(60) < 4 * count_probes(20)
