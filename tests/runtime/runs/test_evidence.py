"""Gates record the code that they saw, and a decision does not carry over to other code."""

import json

import pytest

from git_repository import Repository
from skillc_cli.operations.target import Target
from skillrt.runs.evidence import capture_code_state
from skillrt.runs.human_gates import answer_gate, record_decision

MANIFEST = """
initial_state: WORK
states:
  WORK:
    transitions:
      NOTED: WORK
      TESTED: {target: DONE, observe: {command: ["true"]}, guard: payload.exit_code == 0}
      SCORED: {target: DONE, judgment: {type: predicate, criterion: state == 'WORK'}}
      REVIEWED: {target: DONE, judgment: {type: predicate, criterion: Is it good?}}
      ASKED: ASK
  ASK:
    human_gate: {type: approval}
    transitions: {USER_APPROVED: DONE, USER_REJECTED: WORK}
  DONE:
deliverable_projections: [{template: report.hbs, output: docs/report.md}]
"""


@pytest.fixture
def repository(tmp_path):
    repository = Repository.create(tmp_path / "project")
    repository.write_skill(MANIFEST, {"report.hbs": "{{currentState}}"})
    repository.commit({"code.txt": "first"})
    return repository


@pytest.fixture
def run(repository):
    with Target("demo", workspace=str(repository.path)) as jobs:
        yield jobs.start()


def list_code_states(run):
    transitions = (event for event in run.events() if event["type"] == "STATE_TRANSITION")
    return [event["payload"].get("code_state") for event in transitions]


@pytest.mark.parametrize("signal", ["TESTED", "SCORED"])
def test_only_a_gate_records_the_commit_and_tree(repository, run, signal):
    run.emit("NOTED")
    repository.write("code.txt", "second")
    repository.run_git("add", "--all")
    expected = {
        "commit": repository.run_git("rev-parse", "HEAD"),
        "tree": repository.run_git("write-tree"),
    }
    assert run.emit(signal)
    assert list_code_states(run) == [None, expected]


def test_run_outside_git_records_nothing(workspace):
    (workspace.path / ".git").rmdir()
    workspace.write_skill(MANIFEST, {"report.hbs": ""})
    with Target("demo", workspace=str(workspace.path)) as jobs:
        run = jobs.start()
        assert run.emit("TESTED")
        assert (list_code_states(run), run.view().notices) == ([None], [])


def test_finished_view_names_changed_code_but_not_deliverables(repository, run):
    run.emit("TESTED")
    repository.commit({"__pycache__/code.pyc": "x"})
    assert run.view().notices == []
    repository.write("code.txt", "second")
    [notice] = run.view().notices
    assert "changed since this run's last gate: code.txt." in notice
    repository.write("code.txt", "first")
    assert run.view().notices == []


def test_judgment_is_asked_again_after_an_edit(repository, run):
    run.emit("REVIEWED")
    repository.write("code.txt", "second")
    step = run.approve("Reviewer")
    assert not step.accepted and step.waiting
    assert "code.txt" in run.view().notices[0]
    repository.commit()
    assert run.approve("Reviewer")
    assert list_code_states(run)[-1]["tree"] == repository.run_git("rev-parse", "HEAD^{tree}")


def test_answer_is_not_recorded_after_an_edit_during_the_question(repository, run):
    run.emit("ASKED")
    asked_at = capture_code_state(run.workspace)
    repository.write("code.txt", "second")
    step = answer_gate(run, "Approve", "Reviewer", None, asked_at=asked_at)
    assert step.waiting and "code.txt" in step.reason and run.view().decision is None
    expected = capture_code_state(run.workspace)
    assert run.answer("Approve", by="Reviewer")
    assert list_code_states(run)[-1] == expected


@pytest.mark.parametrize(
    ("choice", "signal", "is_accepted"),
    [("Approve", "USER_APPROVED", False), ("Reject", "USER_REJECTED", True)],
)
def test_edit_after_an_answer_withdraws_only_an_approval(
    repository, run, choice, signal, is_accepted
):
    run.emit("ASKED")
    record_decision(run, choice, "Reviewer")
    repository.write("code.txt", "second")
    assert run.emit(signal).accepted is is_accepted
    assert run.status == ("active" if is_accepted else "waiting")


@pytest.mark.parametrize("is_unborn", [False, True])
def test_judge_sees_what_was_committed_since_the_run_began(repository, home, tmp_path, is_unborn):
    request_path = tmp_path / "request.json"
    command = ["sh", "-c", f"cat > '{request_path}'; echo '{{\"verdict\": true}}'"]
    settings = {"judge": {"adapter": "command", "command": command, "diff": True}}
    Repository(home).write(".config/skillc/config.json", json.dumps(settings))
    if is_unborn:
        repository.run_git("checkout", "--orphan", "new")
    repository.run_json("invoke", "demo")
    repository.commit({"committed.txt": "committed line"})
    repository.write("untracked.txt", "untracked line")
    repository.emit("REVIEWED")
    diff = json.loads(request_path.read_text())["diff"]
    assert "+committed line" in diff and "untracked line" in diff
    assert ("+first" in diff) is is_unborn
