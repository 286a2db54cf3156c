import getpass
import os
import pty
import re
import select
import subprocess
from contextlib import contextmanager

import pytest

from skillrt.base.errors import SkillError
from skillrt.runs import human_gates
from support import SKILLC

TDD_FLOW_MANIFEST = """
    name: tdd-flow
    initial_state: GREEN_CODE
    states:
      GREEN_CODE:
        transitions:
          TEST_RAN: {target: REFACTOR, guard: payload.exit_code == 0}
      REFACTOR:
        transitions:
          TEST_RAN:
            target: COMPLETE
            guard: payload.exit_code == 0
            judgment:
              type: predicate
              criterion: Are the public APIs intact?
              min_confidence: 0.85
              fallback_target: GREEN_CODE
      COMPLETE: {}
"""
PASSING_PAYLOAD = {"exit_code": 0}


class Terminal:
    def __init__(self, controller_fd, process):
        self.controller_fd, self.process, self.output = controller_fd, process, ""

    def read_until(self, pattern):
        while not (match := re.search(pattern, self.output)):
            assert select.select([self.controller_fd], [], [], 60)[0], self.output
            self.output += os.read(self.controller_fd, 65536).decode(errors="replace")
        return match

    def type_line(self, text):
        os.write(self.controller_fd, f"{text}\n".encode())

    def type_code(self):
        self.type_line(self.read_until(r"Type (\w{4}) to approve")[1].lower())

    @property
    def exit_status(self):
        return self.process.wait(60)


@pytest.fixture
def start_terminal(workspace):
    @contextmanager
    def start(*arguments, **environment):
        controller_fd, terminal_fd = pty.openpty()
        streams = dict.fromkeys(["stdin", "stdout", "stderr"], terminal_fd)
        options = {"cwd": workspace.path, "env": {**os.environ, **environment}, **streams}
        with subprocess.Popen([SKILLC, *arguments], **options) as process:
            try:
                yield Terminal(controller_fd, process)
            finally:
                process.kill()
                os.close(controller_fd)
                os.close(terminal_fd)

    return start


@pytest.fixture
def emit_passing_run(workspace):
    """Return a function that sends a passing TEST_RAN. The run starts in REFACTOR."""
    workspace.write_skill(TDD_FLOW_MANIFEST, name="tdd-flow")

    def send(status=0, **overrides):
        return workspace.emit(
            "TEST_RAN", PASSING_PAYLOAD | overrides, skill="tdd-flow", status=status
        )["view"]

    assert send()["state"] == "REFACTOR"
    return send


def get_last_payload(workspace, kind, skill="tdd-flow"):
    return workspace.list_events(kind, skill)[-1]["payload"]


def test_judge_falls_back_on_rejection_timeout_and_open_breaker_then_accepts(
    workspace, emit_passing_run, write_user_config
):
    def configure_judge(text, **overrides):
        command = ["sh", "-c", f"echo >> calls; {text}"]
        return write_user_config(judge={"adapter": "command", "command": command, **overrides})

    def get_fallback_reason():
        assert emit_passing_run()["state"] == "GREEN_CODE"
        assert emit_passing_run()["state"] == "REFACTOR"
        return get_last_payload(workspace, "GUARD_FALLBACK_TRIGGERED")["reason"]

    configure_judge("""echo '{"probability": 0.9}'""")
    assert "confidence 0.8 where 0.85 is needed" in get_fallback_reason()
    configure_judge("sleep 60", timeout_ms=50)
    assert "timed out" in get_fallback_reason() and "timed out" in get_fallback_reason()
    assert "circuit breaker is open" in get_fallback_reason()
    calls = configure_judge("""echo '{"probability": 0.93}'""") / "calls"
    calls.write_text("")
    assert emit_passing_run(exit_code=1, status=1)["state"] == "REFACTOR"
    assert emit_passing_run()["state"] == "COMPLETE"
    assert get_last_payload(workspace, "STATE_TRANSITION")["basis"] == "judged"
    assert workspace.run("replay", "tdd-flow").status == 0
    assert calls.read_text() == "\n"


def test_person_approves_at_a_terminal(workspace, emit_passing_run, start_terminal):
    assert (
        emit_passing_run(status=3, success=True, note="a\nContext:\x1b[2J")["status"] == "waiting"
    )
    with start_terminal("approve", "tdd-flow") as terminal:
        terminal.type_line("y")
        terminal.type_code()
        assert terminal.exit_status == 0
    assert "Are the public APIs intact?" in terminal.output and "exit_code: 0" in terminal.output
    assert "  | Context:\\x1b[2J" in terminal.output
    assert get_last_payload(workspace, "APPROVAL_DECIDED")["by"] == getpass.getuser()
    transition = get_last_payload(workspace, "STATE_TRANSITION")
    assert (transition["to"], transition["basis"]) == ("COMPLETE", "approved")


@pytest.mark.parametrize(
    ("input_text", "status", "state"), [("reject", 0, "GREEN_CODE"), ("", 3, "REFACTOR")]
)
def test_user_rejects_or_cancels_at_a_terminal(
    workspace, emit_passing_run, start_terminal, input_text, status, state
):
    emit_passing_run(status=3)
    with start_terminal("approve", "tdd-flow") as terminal:
        terminal.type_line(input_text)
        assert terminal.exit_status == status
    assert workspace.run_json("state", "tdd-flow")["state"] == state


def test_agent_cannot_approve(workspace, emit_passing_run, start_terminal):
    emit_passing_run(status=3)
    assert "not a terminal" in workspace.run_json("approve", "tdd-flow", status=2)["error"]
    for variable in ("GEMINI_CLI", "CLAUDE_CODE_CHILD_SESSION"):
        with start_terminal("approve", "tdd-flow", **{variable: "1"}) as terminal:
            assert terminal.read_until("an agent's shell") and terminal.exit_status == 2
    assert workspace.run_json("state", "tdd-flow")["status"] == "waiting"


def test_only_the_request_that_was_shown_is_approved(workspace, emit_passing_run, start_terminal):
    emit_passing_run(status=3)
    with start_terminal("approve", "tdd-flow") as terminal:
        terminal.read_until("to approve")
        emit_passing_run(status=3, swapped=True)
        terminal.type_code()
        assert terminal.exit_status == 2
    assert workspace.run_json("state", "tdd-flow")["status"] == "waiting"


def create_judged_transition(target, **overrides):
    return {
        "target": target,
        "judgment": {"type": "predicate", "criterion": f"{target}?"},
        **overrides,
    }


def test_approval_skips_no_other_check(workspace, open_demo_run):
    observation_keys = {
        "observe": {"command": ["test", "-f", "ok"]},
        "guard": "payload.exit_code == 0",
    }
    run, marker_path = (
        open_demo_run({"GO": create_judged_transition("B", **observation_keys)}),
        workspace.write("ok", ""),
    )
    assert run.emit("GO").waiting["facts"] == {"exit_code": 0, "output": ""}
    marker_path.unlink()
    assert "got 1" in run.approve(by="reviewer").reason
    with pytest.raises(SkillError, match="no judgment waits"):
        run.approve(by="reviewer")


def test_each_alternative_needs_its_own_approval(open_demo_run):
    run = open_demo_run({"GO": [create_judged_transition("B"), create_judged_transition("C")]})
    assert run.emit("GO").waiting["criterion"] == "B?"
    assert run.approve(by="reviewer", approved=False).waiting["criterion"] == "C?"
    assert run.approve(by="reviewer").state == "C"


ANSWERS = {
    "Ship it": {"signal": "USER_APPROVED", "payload": {"ok": True}},
    "Rework é": {"signal": "REDO"},
}


@pytest.fixture
def open_gate_run(open_demo_run):
    def open_run(transitions=None, **gate):
        gate_transitions = transitions or {
            "USER_APPROVED": {"target": "B", "guard": "payload.ok"},
            "REDO": "C",
        }
        state = {
            "human_gate": {"type": "choice", "prompt": "Ready?", **gate},
            "transitions": gate_transitions,
        }
        return open_demo_run({}, states={"A": state})

    return open_run


def test_relayed_answer_is_logged_as_claimed(workspace, open_gate_run, start_terminal):
    open_gate_run(answers=ANSWERS)
    output = workspace.run("state", "demo").out
    assert all(part in output for part in ("Ready?", "- Ship it", "skillc answer demo"))
    assert "Ship it" in workspace.run_json("answer", "demo", "yes", status=2)["help"]
    with start_terminal(
        "answer", "demo", " REWORK  e\u0301", "--feedback", "slow", GEMINI_CLI="1"
    ) as terminal:
        assert terminal.exit_status == 0
    assert get_last_payload(workspace, "DECISION_RECORDED", "demo")["in_person"] is False
    transition = get_last_payload(workspace, "STATE_TRANSITION", "demo")
    assert (transition["to"], transition["basis"]) == ("C", "claimed")
    assert transition["contextUpdates"] == {"user_choice": "Rework é", "user_feedback": "slow"}


def test_in_person_answer_is_logged_as_approved(workspace, open_gate_run, start_terminal):
    open_gate_run(answers=ANSWERS)
    workspace.run_json("answer", "demo", status=2)
    with start_terminal("answer", "demo") as terminal:
        terminal.read_until(r"1\. Ship it")
        terminal.type_line("1")
        assert terminal.exit_status == 0
    assert get_last_payload(workspace, "DECISION_RECORDED", "demo")["in_person"] is True
    transition = get_last_payload(workspace, "STATE_TRANSITION", "demo")
    assert (transition["to"], transition["basis"]) == ("B", "approved")


@pytest.mark.parametrize(
    ("choice", "approved", "state"),
    [
        ("Approve & Complete", None, "B"),
        ("Pass (no critical issues)", None, "B"),
        ("Yes, go ahead!", None, "A"),
        ("Proceed once tests pass", None, "A"),
        ("Approve nothing", None, "A"),
        ("Yes (after the fix)", None, "A"),
        ("No", None, "C"),
        ("Reject (Block)", None, "C"),
        ("Looks good", True, "A"),
        ("Looks good", None, "A"),
        ("No objections", None, "A"),
        ("Request rework", None, "A"),
        ("Do not approve", None, "A"),
        ("Yes, but fix the title first", None, "A"),
    ],
)
def test_without_answers_only_an_unambiguous_choice_sends_a_signal(
    open_gate_run, choice, approved, state
):
    options = ["Approve & Complete", "Pass (no critical issues)"]
    run = open_gate_run({"USER_APPROVED": "B", "USER_REJECTED": "C"}, options=options)
    human_gates.answer_gate(run, choice, None, None, approved)
    assert run.active_state == state


@pytest.mark.parametrize(
    ("choice", "approved", "gate"),
    [("Ship it", False, {"answers": ANSWERS}), ("Approve", False, {}), ("Reject", True, {})],
)
def test_choice_that_contradicts_approved_is_an_error(open_gate_run, choice, approved, gate):
    run = open_gate_run(**gate)
    with pytest.raises(SkillError, match="contradicts"):
        human_gates.answer_gate(run, choice, None, None, approved)
    assert run.view().status == "waiting"


@pytest.mark.parametrize(
    ("options", "is_accepted"),
    [
        (["Escalate", "Approve triage"], False),
        (["Request rework", "Ship it"], False),
        (["Ship it", "Request rework"], True),
    ],
)
def test_option_that_does_not_approve_blocks_the_approval(open_gate_run, options, is_accepted):
    run = open_gate_run(options=options)
    assert run.answer(options[0]) is None
    assert run.emit("USER_APPROVED", {"ok": True}).accepted == is_accepted


def test_relayed_answer_is_kept_when_its_signal_needs_more(workspace, open_gate_run):
    run = open_gate_run(
        {"USER_APPROVED": "B", "USER_REJECTED": {"target": "C", "guard": "payload.sure"}}
    )
    receipt = workspace.run_json("answer", "demo", "Block it", status=1)
    assert receipt["recorded"] and "send USER_REJECTED yourself" in receipt["reason"]
    assert not run.emit("USER_APPROVED")
    assert run.emit("USER_REJECTED", {"sure": True}).state == "C"


def test_answer_that_names_no_signal_is_recorded(workspace, open_gate_run):
    run = open_gate_run({"USER_APPROVED": "B", "REDO": "C"})
    receipt = workspace.run_json("answer", "demo", "Reject")
    assert receipt["recorded"] and receipt["view"]["status"] == "active"
    workspace.emit("USER_APPROVED", status=1)
    assert run.answer("Approve").state == "B"


def test_answer_in_person_binds_though_its_signal_was_refused(open_gate_run):
    run = open_gate_run(
        {"USER_APPROVED": "B", "USER_REJECTED": {"target": "C", "guard": "payload.feedback"}}
    )
    assert not run.answer("Reject", by="reviewer")
    assert not run.emit("USER_APPROVED")


def test_agent_cannot_override_an_answer_given_in_person(open_gate_run):
    run = open_gate_run(answers=ANSWERS)
    human_gates.record_decision(run, "Rework é", "reviewer")
    assert not run.emit("USER_APPROVED", {"ok": True})
    with pytest.raises(SkillError, match="only they can change"):
        run.answer("Ship it")
    assert run.answer("rework é").state == "C"


def test_fallback_reports_its_reason(workspace, open_demo_run, write_user_config):
    write_user_config(judge={"adapter": "command", "command": ["no-such-judge"]})
    judgment = {"type": "predicate", "criterion": "Is it good?", "fallback_target": "C"}
    open_demo_run({"GO": {"target": "B", "judgment": judgment}})
    assert "no-such-judge" in workspace.run("emit", "demo", "GO").out.partition("Why:")[2]


def test_mistyped_setting_is_an_error(workspace, open_demo_run, write_user_config):
    write_user_config(jugde="person")
    open_demo_run(
        {"GO": {"target": "B", "judgment": {"type": "predicate", "criterion": "Is it good?"}}}
    )
    assert '"jugde"' in workspace.emit("GO", status=2)["error"]
