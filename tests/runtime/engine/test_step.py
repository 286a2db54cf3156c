import pytest

from skillrt.engine.process import start_machine
from support import compile_chart, send_signal


def send_to_new_machine(manifest, signal, payload, context=None):
    chart = compile_chart({"initial_state": "A", **manifest})
    initial_step = start_machine(chart, context or {})
    return send_signal(
        chart, initial_step.snapshot.configuration.leaves[0], initial_step.changes, signal, payload
    )


def create_manifest(transition, **top_level_keys):
    return {
        "states": {"A": {"transitions": {"GO": transition}}, "B": {}, "C": {}},
        **top_level_keys,
    }


def test_refusal_includes_the_clause_the_value_and_the_guard_message():
    guard = {
        "target": "B",
        "guard": "payload.a == 0 && payload.b >= 80",
        "guard_message": "Add tests.",
    }
    assert send_to_new_machine(create_manifest(guard), "GO", {"a": 0, "b": 79}).reason == (
        "refused GO in A: needs payload.b >= 80, got 79. Add tests."
    )


def test_unknown_guard_stops_alternatives_and_names_the_field():
    manifest = create_manifest([{"target": "B", "guard": "payload.exit_code == 0"}, "C"])
    assert (
        "payload.exit_code must be a number, got nothing"
        in send_to_new_machine(manifest, "GO", {}).reason
    )
    assert send_to_new_machine(manifest, "GO", {"exit_code": 1}).state == "C"


def test_unknown_signal_refusal_lists_the_available_signals():
    assert "Send one of: GO." in send_to_new_machine(create_manifest("B"), "go", {}).reason


def test_guards_see_declared_payload_keys_but_not_context_updates():
    manifest = create_manifest({"target": "B", "guard": "context.a === 1"}, context_keys=["a"])
    assert send_to_new_machine(manifest, "GO", {"a": 1, "other": 2}).changes == {"a": 1}
    assert not send_to_new_machine(manifest, "GO", {"contextUpdates": {"a": 1}}).accepted


@pytest.mark.parametrize(
    ("payload", "accepted"),
    [
        ({"limit": 1}, True),
        ({"limit": 1.0}, True),
        ({"limit": True}, False),
        ({"limit": None}, False),
        ({"contextUpdates": {"limit": 0}}, False),
        ({"limit": 0, "contextUpdates": {"limit": 1}}, False),
    ],
)
def test_fixed_key_cannot_change_once_set(payload, accepted):
    manifest = create_manifest("B", context_keys=["limit"], fixed_context=["limit"])
    assert send_to_new_machine(manifest, "GO", payload, {"limit": 1}).accepted == accepted


def test_fixed_key_is_set_to_the_value_that_the_guard_saw():
    manifest = create_manifest("B", context_keys=["limit"], fixed_context=["limit"])
    assert send_to_new_machine(manifest, "GO", {"limit": 5}, {"limit": None}).changes == {
        "limit": 5
    }
    assert not send_to_new_machine(
        manifest, "GO", {"limit": 5, "contextUpdates": {"limit": 0}}
    ).accepted


@pytest.mark.parametrize(
    ("payload", "expected_reason"),
    [
        ({"n": 1, "extra": 1}, None),
        ({}, "payload.n to be of type number, got nothing"),
        ({"n": True}, "got true"),
        ({"n": 1, "kind": "other"}, 'payload.kind to be "unit"'),
    ],
)
def test_payload_contract_checks_types_and_constants(payload, expected_reason):
    fields = {
        "n": {"type": "number"},
        "kind": {"type": "string", "const": "unit", "required": False},
    }
    manifest = create_manifest(
        {"target": "B", "payload_contract": {"fields": fields, "refusal_hint": "See the report."}}
    )
    reason = send_to_new_machine(manifest, "GO", payload).reason
    assert (
        reason is None
        if expected_reason is None
        else expected_reason in reason and reason.endswith("See the report.")
    )


def test_payload_fields_are_inferred_from_the_guard():
    guard = "typeof payload.s === 'string' && payload.s[0] == 'x' && payload.a.n > context.limit"
    chart = compile_chart(
        {
            "initial_state": "A",
            **create_manifest({"target": "B", "guard": guard}, context_keys=["limit"]),
        }
    )
    assert chart.states["A"].on["GO"][0].fields == {"s": "string", "a.n": "any", "limit": "any"}


def test_field_has_the_type_of_the_default_that_it_is_compared_with():
    manifest = create_manifest(
        {"target": "B", "guard": "payload.rows <= context.most"}, default_context={"most": 9}
    )
    assert compile_chart({"initial_state": "A", **manifest}).states["A"].on["GO"][0].fields == {
        "rows": "number"
    }


def test_context_updates_must_be_an_object():
    assert (
        "must be an object"
        in send_to_new_machine(create_manifest("B"), "GO", {"contextUpdates": [1]}).reason
    )


def test_loop_of_queued_signals_is_refused_atomically():
    def create_looping_state(target):
        return {
            "on_enter": [{"emit_signal": "P", "set_context": {"x": 1}}],
            "transitions": {"P": target},
        }

    step = send_to_new_machine(
        {
            "states": {
                "A": {"transitions": {"GO": "B"}},
                "B": create_looping_state("C"),
                "C": create_looping_state("B"),
            }
        },
        "GO",
        {},
    )
    assert (step.accepted, step.state, step.changes) == (False, "A", {})
    assert "loop" in step.reason


def test_outcomes_are_inferred_for_final_leaves():
    transitions = {"transitions": {"X": "A"}}
    states = {
        "A": {
            "initial_substate": "DONE",
            **transitions,
            "substates": {"DONE": {}, "ERROR": transitions, "WORK": {}},
        },
        "DONE": transitions,
        "COMPLETE": {},
        "BLOCKED": {},
        "PARKED": {"final": False},
        "SHIPPED": {"final": True, **transitions},
    }
    chart = compile_chart({"initial_state": "A", "strict_execution": True, "states": states})
    assert {path: state.outcome for path, state in chart.states.items() if state.outcome} == {
        "A.DONE": "success",
        "DONE": "success",
        "COMPLETE": "success",
        "BLOCKED": "failure",
        "SHIPPED": "undecided",
        "BYPASS_DETECTED": "failure",
    }
