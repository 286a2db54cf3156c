"""The verifier's warnings."""

import pytest

from compiler.analysis.manifests import (
    PREDICATE_JUDGMENT,
    create_guarded_states,
    create_state,
    create_transition,
    list_diagnostic_codes,
    list_diagnostics,
    list_witness_signals,
)
from skillc.analysis.logic import solver
from skillc.analysis.search import explorer
from support import CORPUS, needs_corpus


@pytest.mark.parametrize(
    "guard",
    [
        "false",
        "payload.n > 5 && payload.n < 3",
        "payload.n === 1 && event.payload.n === 2",
        "payload.s === 'a' && !['a', 'b'].includes(payload.s)",
        "payload.n > 1 && payload.n < 2 && Number.isInteger(payload.n)",
        "typeof payload.n === 'strnig'",
        "payload.a == null && payload.a.b === 1",
        "Array.isArray(payload.list) && payload.list.length < 0",
        "payload.a + payload.b > 5 && payload.a + payload.b < 5",
        "payload.a > payload.b && payload.b > payload.a",
        "/x/.test(payload.s) && !/x/.test(payload.s)",
        "state === 'B'",
        "payload.items === []",
        "payload.box === {}",
        "[1, 2] === payload.items",
        "payload.n === NaN",
        "payload.n >= NaN",
        "payload.s === 'a' && payload.s.length > 3",
        "['a', 'bc'].includes(payload.s) && payload.s.length === 3",
    ],
)
def test_guard_that_cannot_pass_is_reported(guard):
    assert list_diagnostic_codes(create_guarded_states(guard)) == ["guard-never-true"]


@pytest.mark.parametrize(
    "guard",
    [
        "payload.n > 1 && payload.n < 2",
        "payload.n > 1e300",
        "payload.n > 0.0000001 && payload.n < 0.0000002",
        "payload.n == 1 && typeof payload.n === 'string'",
        "payload.s == 'a' && payload.s !== 'a'",
        "payload.n > 0 || payload.n <= 0",
        "payload.n * payload.n === 1764",
        "payload.n * payload.n < 0",
        "/^v\\d+$/.test(payload.tag)",
        "Math.random() > 0.5 && Math.random() < 0.5",
        "payload.box.length < 0",
        "payload.items == []",
        "payload.s !== 'a' && payload.s.length === 1",
        "payload.s === '\\ud83d\\ude00' && payload.s.length === 2",
        "!(payload.list?.filter(Boolean).length >= 0)",
    ],
)
def test_guard_that_may_pass_or_fail_is_not_reported(guard):
    assert list_diagnostic_codes(create_guarded_states(guard)) == []


@pytest.mark.parametrize(
    "guard",
    [
        "true",
        "payload.s !== 'a' || payload.s !== 'b' || payload.s == null",
        "!!payload.ok || !(payload.ok ?? 0)",
    ],
)
def test_guard_that_always_passes_is_reported(guard):
    assert list_diagnostic_codes(create_guarded_states(guard)) == ["guard-always-true"]


def test_guard_is_analyzed_with_its_contract():
    contract = {"fields": {"n": {"type": "string"}}}
    assert list_diagnostic_codes(
        create_guarded_states("payload.n === 1", payload_contract=contract)
    ) == ["guard-never-true"]


def test_entry_action_write_decides_a_guard_unless_a_payload_can_replace_it():
    states = create_guarded_states("context.ready === true")
    states["A"]["on_enter"] = [{"set_context": {"ready": False}}]
    assert list_diagnostic_codes(states) == ["guard-never-true"]
    assert list_diagnostic_codes(states, context_keys=["ready"]) == []


def test_default_of_a_protected_key_decides_a_guard():
    states, top_level = (
        create_guarded_states("context.ready === true"),
        {"default_context": {"ready": False}},
    )
    [diagnostic] = list_diagnostics(states, **top_level)
    assert (
        diagnostic.code == "guard-never-true"
        and "Only the skill sets context.ready" in diagnostic.help
    )
    assert list_diagnostic_codes(states, context_keys=["ready"], **top_level) == []
    assert (
        list_diagnostic_codes(states, context_keys=["ready"], fixed_context=["ready"], **top_level)
        == []
    )


def test_fixed_key_keeps_the_value_that_a_guard_saw():
    states = {
        "A": create_state(GO=create_transition("B", "context.mode === 'a'")),
        "B": create_state(GO=create_transition("C", "context.mode === 'b'"), STOP="DONE"),
        "C": create_state(GO="DONE"),
        "DONE": {},
    }
    assert list_diagnostic_codes(states, context_keys=["mode"]) == []
    codes = list_diagnostic_codes(states, context_keys=["mode"], fixed_context=["mode"])
    assert codes == ["guard-never-true", "unreachable-state"]


def test_alternative_is_shadowed_by_earlier_ones():
    alternatives = [
        create_transition("FAILED", "payload.n > 1"),
        create_transition("FAILED", "payload.n > 5"),
    ]
    assert list_diagnostic_codes({"A": create_state(GO=alternatives), "FAILED": {}}) == [
        "shadowed-transition"
    ]
    assert list_diagnostic_codes({"A": create_state(GO=alternatives[::-1]), "FAILED": {}}) == []


def test_missing_fact_does_not_fall_through():
    alternatives = [
        create_transition("FAILED", "payload.n === 0"),
        create_transition("FAILED", "payload.n !== 0"),
        create_transition("FAILED"),
    ]
    assert list_diagnostic_codes({"A": create_state(GO=alternatives), "FAILED": {}}) == [
        "shadowed-transition"
    ]


def test_two_observed_commands_have_their_own_results():
    def create_observing_transitions(*programs):
        return [
            create_transition("DONE", "payload.exit_code == 0", observe={"command": [program]})
            for program in programs
        ]

    assert (
        list_diagnostic_codes(
            {"A": create_state(GO=create_observing_transitions("one", "two")), "DONE": {}}
        )
        == []
    )
    assert list_diagnostic_codes(
        {"A": create_state(GO=create_observing_transitions("one", "one")), "DONE": {}}
    ) == ["shadowed-transition"]


def test_signal_bubbles_only_past_a_guard_that_can_fail():
    def create_states(inner):
        parent = {
            **create_state(GO="LATE"),
            "initial_substate": "X",
            "substates": {"X": create_state(GO=inner)},
        }
        return {"P": parent, "LATE": {"outcome": "failure"}, "DONE": {}}

    assert list_diagnostic_codes(create_states("DONE")) == [
        "shadowed-transition",
        "unreachable-state",
    ]
    assert list_diagnostic_codes(create_states(create_transition("DONE", "payload.ok"))) == []


def test_fallbacks_and_bypass_reach_states():
    judgment = {**PREDICATE_JUDGMENT, "fallback_target": "REJECTED"}
    states = {
        "A": {
            **create_state(GO=create_transition("DONE", judgment=judgment)),
            "bypass_target": "HALTED",
        },
        **{name: {} for name in ("DONE", "REJECTED", "HALTED")},
    }
    assert list_diagnostic_codes(states, strict_execution=True) == []
    assert [diagnostic.message for diagnostic in list_diagnostics(states)] == [
        "no run can reach HALTED"
    ]


def test_dead_end_is_reported_once_without_its_predecessors():
    states = {
        "A": create_state(GO="B", END="DONE"),
        "B": create_state(GO="C"),
        "C": create_state(GO="D"),
        "D": create_state(GO="C"),
    }
    [diagnostic] = list_diagnostics({**states, "DONE": {}}, strict_execution=True)
    assert (diagnostic.code, list_witness_signals(diagnostic)) == ("no-way-out", ["GO", "GO"])
    assert "C and D" in diagnostic.message


def test_skill_without_an_end_may_cycle_but_not_get_stuck():
    assert list_diagnostic_codes({"A": create_state(GO="B"), "B": create_state(GO="A")}) == []
    assert list_diagnostic_codes({"A": create_state(GO="B"), "B": {"final": False}}) == [
        "no-way-out"
    ]


def test_loop_of_queued_signals_is_reported():
    def create_states(back):
        entry_action = {"on_enter": [{"emit_signal": "PING"}]}
        looping = {
            "B": {**entry_action, **create_state(PING="C")},
            "C": {**entry_action, **create_state(PING=back, END="DONE")},
        }
        return {"A": create_state(GO="B", END="DONE"), **looping, "DONE": {}}

    [diagnostic] = list_diagnostics(create_states("B"))
    assert (diagnostic.code, list_witness_signals(diagnostic)) == ("signal-loop", ["GO"])
    assert (
        list_diagnostic_codes(create_states(create_transition("B", judgment=PREDICATE_JUDGMENT)))
        == []
    )


def test_finishing_on_empty_payloads_is_reported_only_for_a_guard_without_a_gate():
    def create_states(**extra_keys):
        return {
            "A": create_state(GO="B"),
            "B": create_state(END=create_transition("DONE", **extra_keys)),
            "DONE": {},
        }

    top_level = {"default_context": {"errors": []}, "context_keys": ["errors"]}
    [diagnostic] = list_diagnostics(create_states(guard="context.errors.length === 0"), **top_level)
    assert diagnostic.code == "finishes-without-facts"
    assert diagnostic.witness.as_json() == [
        {"signal": "GO", "payload": {}},
        {"signal": "END", "payload": {}},
    ]
    assert list_diagnostic_codes(create_states()) == []
    assert list_diagnostic_codes(create_states(guard="payload.errors === 0")) == []
    assert (
        list_diagnostic_codes(
            create_states(guard="context.errors.length === 0", judgment=PREDICATE_JUDGMENT),
            **top_level,
        )
        == []
    )


def test_expression_criterion_is_a_guard_that_can_pass_without_facts():
    def create_states(criterion, **extra_keys):
        judgment = {"type": "predicate", "criterion": criterion, **extra_keys}
        return {"A": create_state(GO=create_transition("DONE", judgment=judgment)), "DONE": {}}

    assert list_diagnostic_codes(create_states("payload.failed == null")) == [
        "finishes-without-facts"
    ]
    assert list_diagnostic_codes(create_states("!payload.failed")) == []
    assert list_diagnostic_codes(create_states("payload.ok === true", fallback_target="DONE")) == []


def test_loop_through_an_action_is_reported_unless_a_command_may_end_it():
    def create_action_state(success, failure, **action):
        action |= {"on_success": "OK", "on_failure": "NO"}
        return {"runtime_action": action, **create_state(OK=success, NO=failure)}

    states = {
        "A": create_state(GO="B", END="DONE"),
        "B": create_action_state("DONE", "C", kind="path_exists", path="x"),
        "C": {"on_enter": [{"emit_signal": "AGAIN"}], **create_state(AGAIN="B")},
        "DONE": {},
    }
    [diagnostic] = list_diagnostics(states)
    assert (diagnostic.code, list_witness_signals(diagnostic)) == ("signal-loop", ["GO"])
    states["B"] = create_action_state("DONE", "REPAIR", kind="path_exists", path="x")
    assert (
        list_diagnostic_codes(
            {
                **states,
                "REPAIR": create_action_state(
                    "C", "C", kind="command", command="make", timeout_ms=100
                ),
            }
        )
        == []
    )


def test_guard_is_analyzed_with_the_types_of_observed_facts():
    observe = {"command": ["pytest"], "junit": "r.xml"}
    for guard in ("payload.exit_code === '0'", "payload.failures < 0", "payload.output === 1"):
        [diagnostic] = list_diagnostics(create_guarded_states(guard, observe=observe))
        assert diagnostic.code == "guard-never-true" and "whole numbers" in diagnostic.help
    assert list_diagnostic_codes(create_guarded_states("payload.tests >= 0", observe=observe)) == [
        "guard-always-true"
    ]


def test_check_runs_no_javascript(monkeypatch):
    monkeypatch.setattr(
        "skillrt.expressions.js_engine.evaluate", lambda *_: pytest.fail("QuickJS ran")
    )
    states = {
        "A": create_state(GO=create_transition("DONE", "/u/.test(payload.s)")),
        "B": {},
        "DONE": {},
    }
    codes = list_diagnostic_codes(states, invariants=[{"reach": "DONE", "only_after": ["B"]}])
    assert codes == ["invariant-unproved", "unreachable-state"]


def test_search_limit_is_reported_without_false_findings(monkeypatch):
    flags = [f"f{index}" for index in range(12)]
    states = {
        f"S{index}": create_state(
            GO=[
                create_transition(f"S{index + 1}", f"context.{flag} === {value}")
                for value in (1, 2)
            ]
        )
        for index, flag in enumerate(flags)
    }
    monkeypatch.setattr(explorer, "MIN_NODE_LIMIT", 200)
    assert list_diagnostic_codes(
        {**states, "S12": {}}, context_keys=flags, fixed_context=flags
    ) == ["search-limit"]
    monkeypatch.setattr(solver, "MAX_WORK_PER_QUERY", 1)
    assert list_diagnostic_codes(
        create_guarded_states("(payload.a || payload.b) && !payload.a && !payload.b")
    ) == ["search-limit"]


def test_strict_fails_on_a_finding_unless_it_is_silenced(workspace):
    manifest = (
        "initial_state: A\nstates:\n  A: {transitions: {GO: DONE}}\n  DONE: {}\n  SPARE: {}%s\n"
    )
    workspace.write_skill(manifest % "")
    assert workspace.run("check", "demo").status == 0
    assert workspace.run("check", "demo", "--strict").status == 1
    workspace.write_skill(manifest % " # skillc: ignore[unreachable-state]")
    assert workspace.run("check", "demo", "--strict").status == 0


@needs_corpus
def test_published_skills_have_no_false_positive(workspace):
    directories = [workspace.copy_published_skill(name) for name in CORPUS]
    diagnostics = workspace.run_json("check", *directories)["diagnostics"]
    [finding] = [
        diagnostic
        for diagnostic in diagnostics
        if diagnostic["code"] not in ("unknown-key", "guard-and-script")
    ]
    assert finding["code"] == "finishes-without-facts" and "browser-verifier" in finding["file"]
    for step in finding["witness"]:
        view = workspace.emit(step["signal"], step["payload"], skill="browser-verifier")["view"]
    assert view["state"] == "SUCCESS"
