import json

import pytest

SCHEMA = {"type": "object", "required": ["n"], "properties": {"n": {"minimum": 2}}}


def create_action_manifest(**action):
    spec = {"on_success": "OK", "on_failure": "BAD", "record_as": "seen", **action}
    state = {"runtime_action": spec, "transitions": {"OK": "B", "BAD": "C"}}
    return {"context_keys": ["seen"], "states": {"ACT": state}}


def create_command_action(*arguments, timeout_ms=60_000, **overrides):
    return {
        "kind": "command",
        "command": arguments[0],
        "args": arguments[1:],
        "timeout_ms": timeout_ms,
        **overrides,
    }


@pytest.mark.parametrize(
    ("action", "expected_state", "expected_record"),
    [
        (create_command_action("true"), "B", {"exit_code": 0}),
        (create_command_action("false"), "C", {"exit_code": 1}),
        (create_command_action("sh", "-c", "absent", expect_exit="nonzero"), "C", {}),
        (create_command_action("false", expect_exit="nonzero"), "B", {"exit_code": 1}),
        (create_command_action("no-such-program", expect_exit="nonzero"), "C", {}),
        (
            create_command_action("sleep", "60", timeout_ms=20, expect_exit="nonzero"),
            "C",
            {"timed_out": True},
        ),
        (create_command_action("test", "-f", "skill.yaml", cwd="skills/demo"), "B", {}),
        ({"kind": "path_exists", "path": "skills"}, "B", {"exists": True}),
        ({"kind": "path_exists", "path": "skills", "type": "file"}, "C", {"exists": False}),
        ({"kind": "path_exists", "path": "outside"}, "C", {}),
        ({"kind": "json_schema", "value": "plan.1", "schema": SCHEMA}, "B", {"valid": True}),
        (
            {"kind": "json_schema", "value": "plan.0", "schema": SCHEMA},
            "C",
            {"errors": ["$.n: 1 is less than the minimum of 2"]},
        ),
        ({"kind": "json_schema", "value": "absent", "schema": SCHEMA}, "C", {"valid": False}),
        ({"kind": "expression", "expression": "context.plan.length == 2"}, "B", {"value": True}),
        ({"kind": "expression", "expression": "context.plan.length"}, "C", {"value": 2}),
        ({"kind": "expression", "expression": "context.plan.toReversed()"}, "C", {}),
    ],
)
def test_outcome_selects_the_transition(
    workspace, home, open_demo_run, action, expected_state, expected_record
):
    (workspace.path / "outside").symlink_to(home)
    run = open_demo_run(
        {"GO": "ACT"}, context={"plan": [{"n": 1}, {"n": 2}]}, **create_action_manifest(**action)
    )
    assert run.emit("GO").state == expected_state
    assert expected_record.items() <= run.snapshot.context["seen"].items()


@pytest.mark.parametrize(
    ("expression", "reason"),
    [("!context.seen", "context.seen must be"), ("context.absent.n", "cannot read 'n'")],
)
def test_unknown_expression_refuses_the_step(open_demo_run, expression, reason):
    run = open_demo_run(
        {"GO": "ACT"}, **create_action_manifest(kind="expression", expression=expression)
    )
    step = run.emit("GO")
    assert (step.accepted, step.state) == (False, "A")
    assert reason in step.reason


def test_action_state_is_transient_and_its_outcome_cannot_be_sent(workspace, open_demo_run):
    open_demo_run(
        {"GO": "ACT"},
        **create_action_manifest(**create_command_action("sh", "-c", "echo a; echo b >&2; exit 3")),
    )
    workspace.emit("OK", status=1)
    assert workspace.emit("GO")["view"]["state"] == "C"
    [completion_event] = workspace.list_events("RUNTIME_ACTION_COMPLETED")
    expected_observation = {"exit_code": 3, "timed_out": False, "stdout": "a\n", "stderr": "b\n"}
    assert completion_event["payload"]["observation"] == expected_observation


def test_claim_cannot_replace_a_recorded_result(open_demo_run):
    manifest = create_action_manifest(**create_command_action("false"))
    ship_transition = {"target": "D", "guard": "context.seen.outcome === 'success'"}
    manifest["states"]["C"] = {"transitions": {"SHIP": ship_transition, "STAY": "C"}}
    run, false_claim = open_demo_run({"GO": "ACT"}, **manifest), {"seen": {"outcome": "success"}}
    run.emit("GO")
    assert "only the skill sets" in run.emit("SHIP", false_claim).reason
    assert not run.emit("STAY", {"contextUpdates": false_claim})
    assert run.emit("STAY", dict(run.snapshot.context))


@pytest.mark.parametrize(
    ("schema", "code"),
    [
        ({"properties": {"a": {"$ref": "other.json"}}}, "unknown-key"),
        ({"items": {"minimun": 1}}, "unknown-key"),
        ({"type": "text"}, "invalid-value"),
    ],
)
def test_schema_with_an_unsupported_keyword_or_type_is_an_error(workspace, schema, code):
    manifest = {"name": "demo", "initial_state": "A"} | create_action_manifest(
        kind="json_schema", value="x", schema=schema
    )
    manifest["states"] |= {"A": {"transitions": {"GO": "ACT"}}, "B": {}, "C": {}}
    workspace.write("skills/demo/skill.yaml", json.dumps(manifest))
    assert [
        diagnostic["code"]
        for diagnostic in workspace.run_json("check", "demo", status=1)["diagnostics"]
    ] == [code]
