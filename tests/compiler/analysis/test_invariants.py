"""The invariants `only_after` and `always_can_reach`."""

import json

import pytest

from compiler.analysis.manifests import (
    PREDICATE_JUDGMENT,
    create_state,
    create_transition,
    list_diagnostic_codes,
    list_diagnostics,
    list_witness_signals,
)


def create_order_invariants(later, *earlier):
    return [{"reach": later, "only_after": list(earlier)}]


def create_review_states(**shortcut):
    return {
        "A": create_state(GO="REVIEW", **shortcut),
        "REVIEW": create_state(GO="DONE"),
        "DONE": {},
    }


def test_order_is_proved_through_guards():
    invariants = create_order_invariants("DONE", "A", "REVIEW")
    assert list_diagnostic_codes(create_review_states(), invariants=invariants) == []
    states = create_review_states(SKIP=create_transition("DONE", "payload.n > 2 && payload.n < 1"))
    assert list_diagnostic_codes(states, invariants=invariants) == ["guard-never-true"]


def test_refuted_order_fails_the_build_with_a_witness_that_works(workspace):
    states = create_review_states(
        SKIP=create_transition("QUICK", "payload.risk < 3 && payload.files.length > 1")
    )
    states["QUICK"] = create_state(GO=create_transition("DONE", "context.waived === 'yes'"))
    manifest = {"name": "demo", "initial_state": "A", "context_keys": ["waived"], "states": states}
    workspace.write(
        "skills/demo/skill.yaml",
        json.dumps({**manifest, "invariants": create_order_invariants("DONE", "REVIEW")}),
    )
    [diagnostic] = workspace.run_json("build", "demo", status=1)["diagnostics"]
    assert (diagnostic["code"], diagnostic["severity"]) == ("invariant-violated", "error")
    assert not (workspace.path / "generated").exists()
    assert "take the invariant out" in diagnostic["help"]
    for arguments in (
        ["inspect"],
        ["inspect", "--details"],
        ["inspect", "--mermaid"],
        ["diff", "demo"],
    ):
        assert workspace.run(*arguments, "demo").status == 0
    workspace.write("skills/demo/skill.yaml", json.dumps(manifest))
    visited = [
        workspace.emit(step["signal"], step["payload"])["view"]["state"]
        for step in diagnostic["witness"]
    ]
    assert visited == ["QUICK", "DONE"]


def test_witness_includes_start_context_answers_and_forced_transitions():
    def find_witness(states, **top_level):
        diagnostics = list_diagnostics(
            states, invariants=create_order_invariants("DONE", "REVIEW"), **top_level
        )
        return next(
            diagnostic.witness.as_json()
            for diagnostic in diagnostics
            if diagnostic.code == "invariant-violated"
        )

    fixed_keys = {
        "default_context": {"skip": False},
        "fixed_context": ["skip"],
        "context_keys": ["skip"],
    }
    assert find_witness(
        create_review_states(SKIP=create_transition("DONE", "context.skip === true")), **fixed_keys
    ) == [{"signal": "SKIP", "payload": {}, "start": {"skip": True}, "override": True}]
    fallback_transition = create_transition(
        "REVIEW", judgment={**PREDICATE_JUDGMENT, "fallback_target": "DONE"}
    )
    assert find_witness(create_review_states(ASK=fallback_transition))[0]["answers"] == [
        {"verdict": "reject"}
    ]
    recovery_states = {**create_review_states(), "BYPASS_DETECTED": create_state(RECOVER="DONE")}
    assert find_witness(recovery_states, strict_execution=True)[0]["forced"] is True


def test_state_that_a_queued_signal_passes_through_counts():
    states = create_review_states()
    states["REVIEW"]["on_enter"] = [{"emit_signal": "GO"}]
    assert list_diagnostic_codes(states, invariants=create_order_invariants("DONE", "REVIEW")) == []
    assert list_diagnostic_codes(states, invariants=create_order_invariants("REVIEW", "DONE")) == [
        "invariant-violated"
    ]


def test_only_an_action_sets_what_it_records():
    action = {"kind": "path_exists", "path": "x", "on_success": "YES", "on_failure": "NO"}
    states = {
        "A": create_state(
            CHECK="CHECK", SHIP=create_transition("DONE", "context.seen?.outcome === 'success'")
        ),
        "CHECK": {
            "runtime_action": {**action, "record_as": "seen"},
            **create_state(YES="A", NO="FAILED"),
        },
        "DONE": {},
        "FAILED": {},
    }
    assert (
        list_diagnostic_codes(
            states, context_keys=["seen"], invariants=create_order_invariants("DONE", "CHECK")
        )
        == []
    )


def list_liveness_errors(states, goal="DONE", **top_level):
    diagnostics = list_diagnostics(states, invariants=[{"always_can_reach": goal}], **top_level)
    return [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]


def test_every_final_state_must_be_a_goal():
    states = {
        "A": create_state(
            GO=create_transition("DONE", judgment=PREDICATE_JUDGMENT), QUIT="CANCELLED"
        ),
        "DONE": {},
        "CANCELLED": {},
    }
    [diagnostic] = list_liveness_errors(states, strict_execution=True)
    assert (diagnostic.code, list_witness_signals(diagnostic)) == ("invariant-violated", ["QUIT"])
    assert list_liveness_errors(states, ["DONE", "CANCELLED"], strict_execution=True) == []


def test_run_can_be_stuck_on_a_key_that_its_sender_cannot_replace():
    states = {
        "A": create_state(GO="B"),
        "B": create_state(GO=create_transition("DONE", "context.n === 1")),
        "DONE": {},
    }
    [diagnostic] = list_liveness_errors(states)
    assert diagnostic.code == "invariant-violated"
    assert list_liveness_errors(states, default_context={"n": 1}) == []
    [diagnostic] = list_liveness_errors(states, default_context={"n": 0})
    assert diagnostic.code == "invariant-violated"
    assert list_liveness_errors(states, context_keys=["n"]) == []
    states["B"]["transitions"]["BACK"] = "A"
    assert list_liveness_errors(states) == []
    assert list_liveness_errors(states, default_context={"n": 0})


def test_fixed_threshold_can_be_met_unless_the_guard_caps_it():
    def create_states(guard):
        return {"A": create_state(GO=create_transition("DONE", guard)), "DONE": {}}

    top_level = {
        "default_context": {"least": 80},
        "fixed_context": ["least"],
        "context_keys": ["least"],
    }
    assert list_liveness_errors(create_states("payload.n >= context.least"), **top_level) == []
    assert list_liveness_errors(
        create_states("payload.n >= context.least && payload.n <= 100"), **top_level
    )


def create_command_states(argument, guard=None, **extra_keys):
    transition = create_transition(
        "DONE", "payload.exit_code == 0", observe={"command": ["echo", argument]}
    )
    return {
        "A": create_state(GO=create_transition("B", guard)),
        "B": create_state(GO=transition, **extra_keys),
        "DONE": {},
    }


def test_run_is_stuck_where_a_command_lacks_its_argument(workspace):
    states = create_command_states("{{context.f}}")
    diagnostics = list_diagnostics(
        states, context_keys=["f"], invariants=[{"always_can_reach": "DONE"}]
    )
    assert [diagnostic.code for diagnostic in diagnostics] == ["invariant-violated", "no-way-out"]
    manifest = {"name": "demo", "initial_state": "A", "context_keys": ["f"], "states": states}
    workspace.write("skills/demo/skill.yaml", json.dumps(manifest))
    for step in diagnostics[0].witness.as_json():
        workspace.emit(step["signal"], step["payload"])
    assert "has no value" in workspace.emit("GO", {"f": "x"}, status=1)["reason"]
    assert (
        list_diagnostic_codes(create_command_states("{{context.f}}", BACK="A"), context_keys=["f"])
        == []
    )


@pytest.mark.parametrize(
    ("states", "default", "expected"),
    [
        (create_command_states("./{{context.f}}"), {"f": "a"}, []),
        (create_command_states("{{#if context.f}}-v{{/if}}"), {}, []),
        (create_command_states("{{context.f}}"), {"f": "a"}, ["invariant-violated"]),
        (create_command_states("./{{context.f}}", BACK="A"), {}, ["invariant-violated"]),
        (create_command_states("./{{context.f}}", "context.f != null"), {}, ["invariant-violated"]),
        (
            create_command_states("{{#if context.f}}{{context.f}}{{/if}}"),
            {},
            ["invariant-unproved"],
        ),
    ],
)
def test_goal_is_proved_only_if_every_value_makes_an_argument(states, default, expected):
    assert [
        diagnostic.code
        for diagnostic in list_liveness_errors(states, context_keys=["f"], default_context=default)
    ] == expected


def test_schema_is_not_assumed_to_agree_with_a_fixed_key():
    action = {"kind": "json_schema", "value": "plan", "schema": {"type": "array"}}
    action |= {"on_success": "OK", "on_failure": "NO"}
    states = {
        "A": create_state(GO="B"),
        "B": {"runtime_action": action, **create_state(OK="DONE", NO="A")},
        "DONE": {},
    }
    assert list_liveness_errors(states, context_keys=["plan"]) == []
    assert list_liveness_errors(states, context_keys=["plan"], fixed_context=["plan"])


def test_undecidable_path_leaves_the_invariant_unproved():
    [diagnostic] = list_liveness_errors(
        {"A": create_state(GO=create_transition("DONE", "payload.n * payload.n < 0")), "DONE": {}}
    )
    assert diagnostic.code == "invariant-unproved"
