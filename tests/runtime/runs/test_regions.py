"""Parallel regions in durable runs."""

import json
import subprocess

import pytest

from runtime.runs.common import assert_replays
from skillrt.engine.failures import FailureCode
from skillrt.storage import log
from support import SKILLC


def create_region(signal, name, transition=None, **state):
    transitions = {signal: {"target": f"BOTH.{name}.END", **(transition or {})}}
    transitions[f"TICK_{name}"] = {
        "target": f"BOTH.{name}.OPEN",
        "assign": {name: f"context.{name} + 1"},
    }
    substates = {"OPEN": {"transitions": transitions, **state}, "END": {"final": True}}
    return {"initial_substate": "OPEN", "substates": substates}


def write_skill(workspace, left=None, right=None):
    regions = {"L": left or create_region("LEFT", "L"), "R": right or create_region("RIGHT", "R")}
    manifest = {
        "name": "demo",
        "initial_state": "BOTH",
        "default_context": {"L": 0, "R": 0},
        "states": {"BOTH": {"parallel": True, "substates": regions, "on_done": "DONE"}, "DONE": {}},
    }
    workspace.write("skills/demo/skill.yaml", json.dumps(manifest))


def create_gate_region(name, signal, option):
    gate = {"type": "choice", "options": [option], "answers": {option: {"signal": signal}}}
    return create_region(signal, name, human_gate=gate)


def test_view_has_the_prompts_signals_and_tools_of_unfinished_regions(any_workspace):
    left = create_region("LEFT", "L", prompt="Audit in {{skillDir}}.", tools=["read_file"])
    write_skill(
        any_workspace, left, create_region("RIGHT", "R", prompt="Draw.", tools=["write_file"])
    )
    view = any_workspace.run_json("state", "demo")
    assert (view["state"], view["states"]) == ("BOTH", ["BOTH.L.OPEN", "BOTH.R.OPEN"])
    assert (
        f"Audit in {any_workspace.path}/skills/demo." in view["prompt"]
        and "Draw." in view["prompt"]
    )
    assert view["tools"] == ["read_file", "write_file"]
    view = any_workspace.emit("RIGHT")["view"]
    assert view["tools"] == ["read_file"] and "Draw." not in view["prompt"]
    assert [entry["signal"] for entry in view["signals"]] == ["LEFT", "TICK_L"]
    assert any_workspace.emit("LEFT")["view"]["status"] == "completed"
    visits = [event["state"] for event in any_workspace.list_events("STATE_VISITED")]
    assert visits == "BOTH BOTH.L BOTH.L.OPEN BOTH.R BOTH.R.OPEN BOTH.R.END BOTH.L.END DONE".split()
    assert not any_workspace.list_events("EVENT_BUBBLED")
    assert_replays(any_workspace)


def test_human_gate_blocks_only_its_own_region(sqlite_workspace):
    write_skill(sqlite_workspace, create_gate_region("L", "LEFT", "Ship"))
    with sqlite_workspace.open_run() as run:
        assert run.view().status == "active"
        assert run.emit("LEFT").code == FailureCode.ANSWER_REQUIRED
        assert run.emit("RIGHT").accepted and run.view().status == "waiting"
        assert run.answer("Ship").state == "DONE"


def test_each_answer_goes_to_the_gate_that_offers_it(sqlite_workspace):
    write_skill(
        sqlite_workspace,
        create_gate_region("L", "LEFT", "Ship"),
        create_gate_region("R", "RIGHT", "Pay"),
    )
    with sqlite_workspace.open_run() as run:
        assert [gate["state"] for gate in run.view().human_gates] == run.active_states
        assert run.answer("Pay").states == ["BOTH.L.OPEN", "BOTH.R.END"]
        assert run.emit("LEFT").code == FailureCode.ANSWER_REQUIRED


@pytest.mark.parametrize(
    ("choices", "expected_signal"),
    [
        (["Approve", "Yes"], "USER_APPROVED"),
        (["Approve", "Reject"], "USER_REJECTED"),
        (["Reject"], "USER_REJECTED"),
    ],
)
def test_inherited_signal_needs_every_approval_or_one_rejection(
    sqlite_workspace, choices, expected_signal
):
    sqlite_workspace.write_skill("""
        initial_state: BOTH
        states:
          BOTH:
            parallel: true
            substates: {L: {human_gate: {type: approval}}, R: {human_gate: {type: approval}}}
            transitions: {USER_APPROVED: DONE, USER_REJECTED: FAILED}
          DONE: {}
          FAILED: {}
    """)
    with sqlite_workspace.open_run() as run:
        for choice in choices[:-1]:
            assert run.answer(choice).waiting["state"] == "BOTH.R"
        assert not run.emit(expected_signal).accepted
        step = run.answer(choices[-1])
        assert step.accepted and step.trace[0]["signal"] == expected_signal


def test_answer_survives_another_regions_move_and_a_snapshot(any_workspace, monkeypatch):
    monkeypatch.setattr(log, "SNAPSHOT_INTERVAL_BYTES", 1)
    write_skill(any_workspace, create_region("LEFT", "L", human_gate={"type": "text"}))
    with any_workspace.open_run() as run:
        run.answer("some words")
        for _ in range(10):
            run.emit("TICK_R")
    assert any_workspace.query_store("SELECT count(*) FROM skillc_snapshots")[0][0] > 0
    with any_workspace.open_run() as run:
        assert run.view().decision["choice"] == "some words"
        assert run.emit("TICK_L").accepted
        assert run.emit("LEFT").code == FailureCode.ANSWER_REQUIRED
    assert_replays(any_workspace)


def test_pending_approval_survives_another_regions_move(sqlite_workspace):
    judgment = {"judgment": {"type": "predicate", "criterion": "Is the design sound?"}}
    write_skill(
        sqlite_workspace,
        create_region("LEFT", "L", judgment),
        create_region("RIGHT", "R", judgment),
    )
    with sqlite_workspace.open_run() as run:
        assert (
            run.emit("LEFT").waiting and run.emit("TICK_R").accepted and run.emit("RIGHT").waiting
        )
        assert [request["signal"] for request in run.view().approvals] == ["LEFT", "RIGHT"]
        assert run.approve(by="reviewer").states == ["BOTH.L.END", "BOTH.R.OPEN"]
        assert run.approve(by="reviewer").state == "DONE"
    assert_replays(sqlite_workspace)


@pytest.mark.parametrize(
    ("argument", "concurrent_signal", "expected_code", "expected_requests"),
    [
        ("fixed", "TICK_R", None, 1),
        ("{{context.R}}", "TICK_R", None, 2),
        ("fixed", "TICK_L", FailureCode.SEQUENCE_CONFLICT, 1),
    ],
)
def test_gate_result_is_kept_if_only_another_region_moved(
    sqlite_workspace, argument, concurrent_signal, expected_code, expected_requests
):
    observation_keys = {
        "observe": {"command": ["echo", argument]},
        "guard": "payload.exit_code == 0",
    }
    write_skill(sqlite_workspace, create_region("LEFT", "L", observation_keys))
    requests = []

    def observe(request):
        requests.append(request)
        if len(requests) == 1:
            assert other_run.emit(concurrent_signal).accepted
        return {"facts": {"exit_code": 0, "output": ""}}

    with sqlite_workspace.open_run() as run, sqlite_workspace.open_run() as other_run:
        assert run.emit("LEFT", answer=observe).code == expected_code
    assert len(requests) == expected_requests
    assert_replays(sqlite_workspace)


def test_two_processes_each_drive_one_region(any_workspace):
    write_skill(any_workspace)
    any_workspace.run_json("invoke", "demo")
    script = 'for n in 1 2 3 4 5; do "$0" emit demo TICK_$1 || exit; done; "$0" emit demo $2'
    processes = [
        subprocess.Popen(
            ["sh", "-c", script, SKILLC, *arguments],
            cwd=any_workspace.path,
            stdout=subprocess.DEVNULL,
        )
        for arguments in (("L", "LEFT"), ("R", "RIGHT"))
    ]
    assert [process.wait() for process in processes] == [0, 0]
    view = any_workspace.run_json("state", "demo")
    assert (view["state"], view["context"]) == ("DONE", {"L": 5, "R": 5})
    assert_replays(any_workspace)


def test_store_takes_format_2_only_with_a_skill_that_needs_it(any_workspace):
    def get_format():
        is_sqlite = (any_workspace.path / ".skillc/runs.db").exists()
        return any_workspace.query_store(
            "PRAGMA user_version" if is_sqlite else "SELECT format FROM skillc_format"
        )

    any_workspace.run_json("invoke", "demo", "--job", "plain")
    assert get_format() == [(1,)]
    write_skill(any_workspace)
    any_workspace.run_json("invoke", "demo", "--job", "parallel")
    assert get_format() == [(2,)]
    assert any_workspace.emit("TICK", None, "--job", "plain")["transitioned"]
