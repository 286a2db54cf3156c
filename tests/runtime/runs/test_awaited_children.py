"""States that invoke a child skill and wait for it."""

import itertools
import re
import shlex
import signal
import sys
import time

import pytest

from runtime.runs.common import FakeClock, assert_replays

PARENT_MANIFEST = """
initial_state: PLAN
context_keys: [tasks]
states:
  PLAN: {transitions: {PLANNED: TASKS}}
  TASKS:
    for_each: {items: context.tasks, as: task}
    initial_substate: BUILD
    transitions: {CANCEL: FAILED}
    substates:
      BUILD:
        invoke: {skill: worker, input: {file: context.task}, output: {score: child.score}}
        after: {1h: FAILED}
        on_done: TASKS.BUILT
        on_error: FAILED
      BUILT: {final: true}
    on_done: DONE
  DONE: {}
  FAILED: {}
"""
WORKER_MANIFEST = """
initial_state: WORK
context_keys: [file, score]
states:
  WORK: {transitions: {OK: DONE, BAD: FAILED}}
  DONE: {}
  FAILED: {}
"""
# Runs `skillc` with the other arguments, and kills it just after its Nth write to a log.
CRASHING_PROGRAM = """
import os, signal, sys
from skillc_cli import dispatch
from skillrt.storage.store import Store
append_step, remaining = Store.append_step, int(sys.argv[1])
def append_then_crash(*arguments):
    global remaining
    result, remaining = append_step(*arguments), remaining - 1
    if not remaining:
        os.kill(os.getpid(), signal.SIGKILL)
    return result
Store.append_step = append_then_crash
sys.exit(dispatch.run(sys.argv[2:]))
"""


def write_skills(workspace, parent=PARENT_MANIFEST, worker=WORKER_MANIFEST):
    workspace.write_skill(parent)
    workspace.write_skill(worker, name="worker")


def get_awaited_child(view):
    (child,) = (child for child in view["children"] if "awaited_by" in child)
    return child


def start_tasks(workspace, tasks=("a.py", "b.py")):
    return get_awaited_child(workspace.emit("PLANNED", {"tasks": tasks})["view"])


def end_child(workspace, child, signal_name="OK", payload=None):
    payload = {"score": 7} if payload is None else payload
    return workspace.emit(signal_name, payload, "--job", child["run_id"], skill="worker")["view"]


@pytest.mark.parametrize("reference", ["worker", "skills/worker"])
def test_loop_waits_for_one_child_for_each_item(any_workspace, reference):
    write_skills(any_workspace, PARENT_MANIFEST.replace("skill: worker", f"skill: {reference}"))
    start_tasks(any_workspace)
    for position, file in enumerate(["a.py", "b.py"], 1):
        view = any_workspace.run_json("state", "demo")
        assert view["progress"][0]["text"] == f"task {position} of 2"
        child = get_awaited_child(view)
        assert any_workspace.run_json(*shlex.split(child["command"])[1:])["context"] == {
            "file": file
        }
        child_view = end_child(any_workspace, child, payload={"score": position})
    assert any_workspace.run_json("jobs", "demo")["jobs"][0]["state"] == "DONE"
    view = any_workspace.run_json(*shlex.split(child_view["parent"]["command"])[1:])
    assert view["context"]["score"] == 2
    assert (
        len(any_workspace.list_events("CHILD_RUN_STARTED"))
        == len(any_workspace.list_events("CHILD_RUN_COMPLETED"))
        == 2
    )
    assert_replays(any_workspace)


@pytest.mark.parametrize("ending", ["failure", "missing-output", "archived"])
def test_child_that_does_not_succeed_takes_on_error(sqlite_workspace, ending):
    write_skills(sqlite_workspace)
    child = start_tasks(sqlite_workspace)
    if ending == "archived":
        sqlite_workspace.run_json("jobs", "archive", "worker", child["run_id"])
    else:
        end_child(sqlite_workspace, child, "BAD" if ending == "failure" else "OK", {})
    assert sqlite_workspace.run_json("state", "demo")["state"] == "FAILED"
    assert_replays(sqlite_workspace)


def test_child_completion_fires_a_self_transition_only_once(sqlite_workspace):
    write_skills(sqlite_workspace, PARENT_MANIFEST.replace("on_error: FAILED", "on_error: TASKS"))
    end_child(sqlite_workspace, start_tasks(sqlite_workspace), "BAD")
    assert sqlite_workspace.run_json("state", "demo")["state"] == "TASKS.BUILD"
    signals = [
        event["payload"]["signal"] for event in sqlite_workspace.list_events("STATE_TRANSITION")
    ]
    assert signals.count("on_error") == 1


def test_children_that_end_at_once_complete_the_loop(sqlite_workspace):
    write_skills(
        sqlite_workspace,
        worker="{initial_state: DONE, default_context: {score: 1}, states: {DONE: {}},\nname: worker}",
    )
    assert (
        sqlite_workspace.emit("PLANNED", {"tasks": list("abcdefghijklmno")})["view"]["state"]
        == "DONE"
    )
    assert len(sqlite_workspace.list_events("CHILD_RUN_COMPLETED")) == 15


@pytest.mark.parametrize("command", ["emit demo CANCEL", "reset demo"])
def test_abandoned_child_is_archived(any_workspace, command):
    write_skills(any_workspace)
    start_tasks(any_workspace)
    any_workspace.run_json(*command.split())
    assert [job["status"] for job in any_workspace.run_json("jobs", "worker")["jobs"]] == [
        "archived"
    ]


@pytest.mark.parametrize(("child_seconds", "expected_state"), [(10, "DONE"), (7200, "FAILED")])
def test_earlier_of_a_childs_end_and_a_timer_wins(sqlite_workspace, child_seconds, expected_state):
    write_skills(sqlite_workspace)
    clock = FakeClock(age_seconds=child_seconds)
    with sqlite_workspace.open_run(clock=clock) as run:
        run.emit("PLANNED", {"tasks": ["a.py"]})
        child = get_awaited_child(run.view().as_json())
        sqlite_workspace.run_json("pause", "demo")
        end_child(sqlite_workspace, child)
        clock.seconds += 86400
        sqlite_workspace.run_json("resume", "demo")
        assert run.active_state == expected_state


def test_recursive_child_is_refused(sqlite_workspace):
    worker = "initial_state: W\nstates:\n  W: {invoke: {skill: demo}, on_done: DONE}\n  DONE: {}"
    write_skills(sqlite_workspace, worker=worker)
    view = sqlite_workspace.emit("PLANNED", {"tasks": ["a.py"]})["view"]
    assert view["state"] == "FAILED"
    assert any("demo -> worker -> demo" in notice for notice in view["notices"])
    text = sqlite_workspace.run("state", "demo").out
    assert "worker cannot start: its child skill cannot be started" in text
    assert "Child worker: not started (failed)\n" in text


@pytest.mark.parametrize("reference", ["demo", "skills/demo"])
def test_check_finds_a_cycle_of_skills(workspace, reference):
    manifest = "initial_state: W\nstates:\n  W: {invoke: %s, on_done: DONE}\n  DONE: {}"
    write_skills(workspace, worker=manifest % "reviewer")
    workspace.write_skill(manifest % "worker", name="reviewer")
    assert workspace.run_json("check", "demo")["diagnostics"] == []  # It is not part of that cycle.
    workspace.write_skill(manifest % reference, name="reviewer")
    [diagnostic] = workspace.run_json("check", "demo", status=1)["diagnostics"]
    assert diagnostic["code"] == "recursive-child"
    assert diagnostic["message"].endswith("demo -> worker -> reviewer -> demo")


def test_skill_that_cannot_start_reports_the_cause(workspace):
    workspace.write_skill(
        PARENT_MANIFEST.replace("initial_state: PLAN", "initial_state: TASKS").replace(
            "context_keys: [tasks]", "default_context: {tasks: 3}"
        )
    )
    messages = [
        diagnostic["message"] for diagnostic in workspace.run_json("check", "demo")["diagnostics"]
    ]
    assert messages == ["no run can start: entering TASKS is always refused"]
    error = workspace.run_json("invoke", "demo", status=2)["error"]
    assert error == "demo cannot start: for_each.items in TASKS must be a list, got 3."


def test_missing_child_refuses_the_signal(sqlite_workspace):
    sqlite_workspace.write_skill(PARENT_MANIFEST)
    receipt = sqlite_workspace.emit("PLANNED", {"tasks": ["a.py"]}, status=1)
    assert "worker" in receipt["reason"] and receipt["view"]["state"] == "PLAN"


def commit_next_item_without_its_child(workspace, child):
    """End `child` in a process that is killed just after the parent's step."""
    arguments = ["emit", "worker", "OK", '{"score": 1}', "--job", child["run_id"]]
    result = workspace.execute([sys.executable, "-c", CRASHING_PROGRAM, 3, *arguments])
    assert result.status == -signal.SIGKILL


def test_view_starts_a_child_that_another_process_named_meanwhile(sqlite_workspace):
    write_skills(sqlite_workspace)
    first_child, pending_children = start_tasks(sqlite_workspace), []

    def get_time():
        # `view` reads the clock after the log, and before it visits the children.
        if pending_children:
            commit_next_item_without_its_child(sqlite_workspace, pending_children.pop())
        return time.time()

    with sqlite_workspace.open_run(clock=get_time) as run:
        pending_children.append(first_child)
        child = get_awaited_child(run.view().as_json())
    assert child["run_id"] != first_child["run_id"] and child["state"] == "WORK"


def test_job_that_is_named_like_an_unstarted_child_is_not_taken_for_it(sqlite_workspace):
    write_skills(sqlite_workspace)
    commit_next_item_without_its_child(sqlite_workspace, start_tasks(sqlite_workspace))
    ((record,),) = sqlite_workspace.query_store(
        "SELECT record FROM skillc_steps WHERE id < ? ORDER BY id DESC LIMIT 1", 2 << 32
    )
    run_id = re.findall(r'"child_run_id":"([\w-]+)"', record)[-1]
    sqlite_workspace.run_json("invoke", "worker", "--job", run_id)
    end_child(sqlite_workspace, {"run_id": run_id})
    view = sqlite_workspace.run_json("state", "demo")
    assert view["state"] == "FAILED" and "another job is named" in " ".join(view["notices"])


def test_kill_after_any_write_loses_and_repeats_nothing(any_workspace):
    write_skills(any_workspace)
    for write_count in itertools.count(1):
        job = ("--job", f"job-{write_count}")
        any_workspace.run_json("invoke", "demo", *job)

        def emit_and_crash(*arguments, write_count=write_count):
            command = [sys.executable, "-c", CRASHING_PROGRAM, write_count, "emit", *arguments]
            return any_workspace.execute(command).status

        statuses = [emit_and_crash("demo", "PLANNED", '{"tasks": ["a", "b"]}', *job)]
        for _ in range(2):
            child = get_awaited_child(any_workspace.run_json("state", "demo", *job))
            statuses.append(
                emit_and_crash("worker", "OK", '{"score": 1}', "--job", child["run_id"])
            )
        assert any_workspace.run_json("state", "demo", *job)["state"] == "DONE"
        event_types = [
            event["type"] for event in any_workspace.run_json("events", "demo", *job)["events"]
        ]
        assert (
            event_types.count("CHILD_RUN_STARTED") == event_types.count("CHILD_RUN_COMPLETED") == 2
        )
        assert len(any_workspace.run_json("jobs", "worker")["jobs"]) == 2 * write_count
        assert_replays(any_workspace, "demo", *job)
        if -signal.SIGKILL not in statuses:
            assert statuses == [0, 0, 0] and write_count > 4
            break


@pytest.mark.parametrize(
    ("payload", "expected"), [({}, "output.score in TASKS.BUILD"), ({"score": 1}, "got 1")]
)
def test_view_explains_on_error_after_a_successful_child(any_workspace, payload, expected):
    on_done = "on_done: {target: TASKS.BUILT, guard: child.score > 5}"
    write_skills(any_workspace, PARENT_MANIFEST.replace("on_done: TASKS.BUILT", on_done))
    end_child(any_workspace, start_tasks(any_workspace), payload=payload)
    view = any_workspace.run_json("state", "demo")
    [notice] = view["notices"]
    assert view["state"] == "FAILED" and "on_error" in notice and expected in notice
    assert "Send the signal" not in notice
    assert_replays(any_workspace)
