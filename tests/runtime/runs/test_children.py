import json
import shlex
import sys

import pytest

from skillrt.runs.run import Run

CHILD_MANIFEST = """
    initial_state: WORK
    states:
      WORK: {transitions: {OK: DONE, BAD: FAILED, UP: {target: DONE, invoke: skills/demo}}}
      DONE: {}
      FAILED: {}
"""
INVOKING_TRANSITIONS = {"GO": {"target": "B", "invoke": "skills/helper"}}


@pytest.fixture
def parent_run(workspace, open_demo_run):
    workspace.write_skill(
        CHILD_MANIFEST, {"states/work.md": "Work on {{context.topic}}"}, name="helper"
    )
    return open_demo_run(INVOKING_TRANSITIONS, context={"topic": "carts"})


@pytest.mark.parametrize(
    ("signal", "state", "status"), [("OK", "DONE", "completed"), ("BAD", "FAILED", "failed")]
)
def test_child_is_driven_from_the_parents_view(workspace, parent_run, signal, state, status):
    unrelated_run_id = workspace.run_json("invoke", "helper")["run_id"]
    [child] = workspace.emit("GO")["view"]["children"]
    assert (child["skill"], child["state"], child["status"]) == ("helper", "WORK", "active")
    assert "Work on carts" in workspace.run(*shlex.split(child["command"])[1:]).out
    assert workspace.run_json("state", "helper")["run_id"] == unrelated_run_id
    final_view = workspace.emit(signal, {}, "--job", child["run_id"], skill="helper")["view"]
    assert (
        final_view["parent"]["run_id"] == parent_run.job.id
        and "Go back" in final_view["notices"][0]
    )
    child_events = [event for event in parent_run.events() if event["type"].startswith("CHILD")]
    assert [event["type"] for event in child_events] == [
        "CHILD_RUN_STARTED",
        f"CHILD_RUN_{status.upper()}",
    ]
    assert {event["payload"]["child_run_id"] for event in child_events} == {child["run_id"]}
    assert f"Child helper: {state} ({status})" in workspace.run("state", "demo").out
    assert parent_run.job.id in json.dumps(
        workspace.run_json("events", "helper", "--job", child["run_id"])
    )


def test_cycle_is_refused(workspace, parent_run):
    parent_run.emit("GO")
    refusal = workspace.emit("UP", skill="helper", status=1)
    assert "demo -> helper -> demo" in refusal["reason"]


def test_cycle_of_queued_signals_ends(workspace):
    manifest = """
        initial_state: A
        states:
          A: {on_enter: [{emit_signal: GO}], transitions: {GO: {target: B, invoke: skills/%s}}}
          B: {}
    """
    workspace.write_skill(manifest % "helper")
    workspace.write_skill(manifest % "demo", name="helper")
    [child] = workspace.run_json("invoke", "demo")["children"]
    assert child["state"] == "A" and len(workspace.run_json("jobs", "demo")["jobs"]) == 1


@pytest.mark.parametrize(
    ("manifest", "expected_message"), [(None, "no skill in"), ("states: 3", "has errors")]
)
def test_child_that_cannot_start_refuses_the_signal(
    workspace, open_demo_run, manifest, expected_message
):
    if manifest:
        workspace.write_skill(manifest, name="helper")
    assert expected_message in open_demo_run(INVOKING_TRANSITIONS).emit("GO").reason


def test_child_is_not_lost_when_its_parent_stops_after_the_commit(
    workspace, parent_run, monkeypatch
):
    monkeypatch.setattr(Run, "_finish_step", lambda run, step: None)
    parent_run.emit("GO")
    assert not parent_run.store.list_jobs("helper")
    for _ in range(2):
        assert workspace.run_json("state", "demo")["children"][0]["state"] == "WORK"
    assert len(parent_run.store.list_jobs("helper")) == 1


def test_archived_child_has_failed(workspace, parent_run):
    parent_run.emit("GO")
    workspace.run_json("reset", "helper")
    assert parent_run.view().children[0]["status"] == "failed"


def test_child_without_states_gives_a_command_that_prints_it(workspace, open_demo_run):
    workspace.write("skills/helper/SKILL.md", "Do it.")
    open_demo_run(INVOKING_TRANSITIONS)
    program, *arguments = workspace.emit("GO")["view"]["children"][0]["command"].split()
    assert (program, workspace.run(*arguments).out) == ("skillc", "Do it.\n")


def test_python_program_starts_children_too(workspace, parent_run):
    workspace.build_package(workspace.path / "skills/demo")
    code = "import demo; r = demo.open_run(); r.emit('GO'); print(r.view().children)"
    result = workspace.execute([sys.executable, "-c", code], env={"PYTHONPATH": "generated"})
    assert "'state': 'WORK'" in result.out, result


def test_undecided_end_of_a_child_is_not_a_success(workspace, open_demo_run):
    workspace.write_skill(CHILD_MANIFEST.replace("FAILED", "DENIED"), name="helper")
    parent_run = open_demo_run(INVOKING_TRANSITIONS)
    parent_run.emit("GO")
    workspace.emit("BAD", skill="helper")
    [event] = [event for event in parent_run.events() if event["type"] == "CHILD_RUN_FAILED"]
    assert "has no outcome" in event["payload"]["summary"]
