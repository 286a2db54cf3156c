"""Write permissions on context keys."""

import copy
import json

import pytest

ACTION = {"on_success": "OK", "on_failure": "LOW"}


def write_demo_skill(workspace, state_b, files=None, **top_level_keys):
    states = {"A": {"transitions": {"GO": "B"}}, "B": state_b, "DONE": {}}
    manifest = {"name": "demo", "initial_state": "A", "states": states, **top_level_keys}
    directory = workspace.write_skill("", files)
    (directory / "skill.yaml").write_text(json.dumps(manifest))
    return directory


def create_state(**transition):
    return {"transitions": {"END": {"target": "DONE", **transition}}}


STATES_BY_READER = {
    "guard": create_state(guard="payload.n <= context.limit"),
    "guard with a computed key": create_state(guard="context[payload.key] > 1"),
    "model judgment": create_state(judgment={"type": "predicate", "criterion": "It is good"}),
    "command": create_state(observe={"command": ["echo", "{{context.limit}}"]}),
    "script": create_state(guardFunction="guards/check.py"),
    "action": {
        "runtime_action": {"kind": "expression", "expression": "context.limit > 1", **ACTION},
        "transitions": {"OK": "DONE", "LOW": "A"},
    },
}
SCRIPT_FILES = {"guards/check.py": "def guard(call):\n    return call['context']['limit'] > 1\n"}


@pytest.mark.parametrize("reader", STATES_BY_READER)
def test_signal_cannot_change_a_default_that_a_check_reads(workspace, reader):
    directory = write_demo_skill(
        workspace, STATES_BY_READER[reader], SCRIPT_FILES, default_context={"limit": 5}
    )
    with workspace.build_package(directory).open_run(workspace.path) as run:
        refused = run.emit("GO", {"contextUpdates": {"limit": 500}})
        assert not refused.accepted and "context.limit" in refused.reason
        assert run.emit("GO", {"contextUpdates": {"limit": 5}}).accepted


@pytest.mark.parametrize(
    "top_level_keys",
    [
        {"default_context": {"limit": 5}, "context_keys": ["limit"]},
        {"default_context": {"limit": None}},
        {},
    ],
)
def test_signal_can_change_a_key_that_the_skill_leaves_to_the_sender(workspace, top_level_keys):
    machine = workspace.build_package(
        write_demo_skill(workspace, STATES_BY_READER["guard"], **top_level_keys)
    ).Machine()
    assert machine.send("GO", {"contextUpdates": {"limit": 500}}).accepted
    assert machine.context["limit"] == 500


@pytest.mark.parametrize(
    ("payload", "context"),
    [
        ({"amount": 5}, {"amount": 5}),
        ({"amount": 5, "contextUpdates": {"amount": 5}}, {"amount": 5}),
        ({"amount": 5, "contextUpdates": {"memo": "a"}}, {"amount": 5, "memo": "a"}),
        ({"amount": 5, "unrelated": 1}, {"amount": 5}),
        ({"amount": 5, "contextUpdates": {"amount": 5000}}, {}),
        ({"amount": 5, "contextUpdates": {"memo": 7}}, {}),
        ({"amount": 5, "customer": "other"}, {}),
        ({"amount": 5, "contextUpdates": {"anything": 1}}, {}),
    ],
)
def test_contract_limits_what_a_signal_writes(workspace, payload, context):
    fields = {"amount": {"type": "number"}, "memo": {"type": "string", "required": False}}
    state = create_state(guard="payload.amount <= 100", payload_contract={"fields": fields})
    directory = write_demo_skill(workspace, state, context_keys=["amount", "customer"])
    machine = workspace.build_package(directory).Machine(start_value="B")
    assert machine.send("END", payload).accepted == bool(context)
    assert machine.context == context


def test_gate_answer_can_write_a_protected_key(workspace):
    workspace.write_skill("""
        initial_state: ASK
        default_context: {approved: false}
        states:
          ASK:
            human_gate:
              type: choice
              answers: {Ship: {signal: PICKED, payload: {contextUpdates: {approved: true}}}}
            transitions: {PICKED: SHIP}
          SHIP: {transitions: {SHIPPED: {target: DONE, guard: context.approved}}}
          DONE:
    """)
    workspace.run_json("invoke", "demo", status=0)
    assert workspace.run_json("answer", "demo", "Ship")["view"]["context"]["approved"] is True


@pytest.mark.parametrize(
    "top_level_keys", [{}, {"fixed_context": ["limit"], "context_keys": ["limit"]}]
)
def test_starting_payload_needs_override_to_change_a_locked_key(workspace, top_level_keys):
    write_demo_skill(
        workspace, STATES_BY_READER["guard"], default_context={"limit": 5}, **top_level_keys
    )
    refused = workspace.run("invoke", "demo", "--payload", '{"limit": 0}')
    assert refused.status == 2 and "--override" in refused.err
    assert workspace.run_json("invoke", "demo", "--payload", '{"limit": 5}')["context"] == {
        "limit": 5
    }
    assert "overrides" not in workspace.list_events("SKILL_INITIALIZED")[0]["payload"]
    view = workspace.run_json("invoke", "demo", "--payload", '{"limit": 0}', "--override")
    assert workspace.list_events("SKILL_INITIALIZED")[0]["payload"]["overrides"] == {"limit": 0}
    assert view["context"] == {"limit": 0}
    assert workspace.run_json("invoke", "demo", "--parent", view["job"])["context"] == {"limit": 5}


def test_view_does_not_request_a_fixed_key_that_is_set(workspace):
    state = create_state(guard="context.tasks.length > payload.done")
    write_demo_skill(workspace, state, context_keys=["tasks"], fixed_context=["tasks"])
    assert set(workspace.emit("GO")["view"]["signals"][0]["fields"]) == {"tasks", "done"}
    workspace.run_json("invoke", "demo", "--payload", '{"tasks": ["a"]}')
    assert set(workspace.emit("GO")["view"]["signals"][0]["fields"]) == {"done"}


def test_run_upgraded_into_a_runtime_action_cannot_claim_its_outcome(workspace):
    write_demo_skill(workspace, {"transitions": {"OK": "DONE"}}, default_context={"limit": 0})
    workspace.emit("GO")
    write_demo_skill(workspace, STATES_BY_READER["action"], default_context={"limit": 0})
    assert workspace.run("jobs", "upgrade", "demo").status == 0
    assert workspace.emit("OK", status=1)["view"]["state"] == "B"
    assert workspace.emit("LOW")["view"]["state"] == "A"
    assert workspace.run_json("replay", "demo")["differences"] == []


def test_empty_tool_list_allows_no_tools(workspace):
    write_demo_skill(workspace, {"tools": [], **create_state()})
    assert "no_tools" not in workspace.run_json("state", "demo")
    assert workspace.emit("GO")["view"]["no_tools"] is True
    assert "Tools: none" in workspace.run("state", "demo").out


def test_pinned_run_keeps_its_prompt_when_its_state_gains_substates(workspace):
    write_demo_skill(workspace, create_state(), {"states/b.md": "Do the work."})
    workspace.emit("GO")
    write_demo_skill(workspace, {"initial_substate": "X", "substates": {"X": {}}, **create_state()})
    assert workspace.run_json("state", "demo")["prompt"].strip() == "Do the work."


def test_copy_of_a_machine_is_independent(workspace):
    package = workspace.build_package(
        write_demo_skill(workspace, create_state(), context_keys=["items"])
    )
    original = package.Machine({"items": [1]})
    duplicate = copy.copy(original)
    duplicate.send("GO", {"contextUpdates": {"extra": 1}})
    duplicate.context["items"].append(2)
    assert (original.active_state, original.context) == ("A", {"items": [1]})
    assert duplicate.active_state == "B"


@pytest.mark.parametrize(("amount", "code"), [(50, None), (5000, "contradictory-update")])
def test_update_cannot_store_a_value_that_the_guard_would_refuse(workspace, amount, code):
    state = create_state(guard="context.amount <= 100")
    package = workspace.build_package(write_demo_skill(workspace, state, context_keys=["amount"]))
    machine = package.Machine({"amount": 5}, start_value="B")
    assert machine.send("END", {"contextUpdates": {"amount": amount}}).code == code
    assert machine.context["amount"] == (5 if code else amount)
