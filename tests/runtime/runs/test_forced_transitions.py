"""What bypass, resume and upgrade do to loops, timers, baselines, regions and the context."""

import pytest

from runtime.runs.common import FakeClock, assert_replays
from skillrt.engine.failures import FailureCode
from skillrt.runs.supervision import count_turn, resume

LOOP_MANIFEST = """
initial_state: TASKS
strict_execution: true
context_keys: [tasks]
default_context: {tasks: [a, b, c], attempts: 0}
states:
  TASKS:
    for_each: {items: context.tasks, as: task}
    initial_substate: WORK
    substates:
      WORK:
        read_only_files: [spec.md]
        after: {2h: FAILED}
        transitions:
          FINISHED: TASKS.END
          RETRY: {target: TASKS.WORK, assign: {attempts: context.attempts + 1}}
      END: {final: true}
    on_done: DONE
  DONE: {}
  FAILED: {}
"""
FLAT_MANIFEST = """
initial_state: WORK
context_keys: [tasks]
states:
  WORK: {transitions: {FINISHED: DONE, NOTE: WORK}}
  DONE: {}
"""
PARALLEL_MANIFEST = """
initial_state: BOTH
strict_execution: true
states:
  BOTH:
    parallel: true
    substates:
      L: {initial_substate: A, substates: {A: {transitions: {LEFT: BOTH.L.B}}, B: {final: true}}}
      R: {initial_substate: A, substates: {A: {transitions: {RIGHT: BOTH.R.B}}, B: {final: true}}}
    on_done: DONE
  DONE: {}
"""


def bypass_run(run):
    while count_turn(run, run.snapshot.seq) >= 0:
        pass
    assert run.view().status == "bypassed"


def list_progress(run):
    return [entry["text"] for entry in run.view().progress]


def test_resume_keeps_the_loop_position_the_deadline_and_the_baseline(any_workspace):
    any_workspace.write("spec.md", "original")
    any_workspace.write_skill(LOOP_MANIFEST)
    clock = FakeClock()
    with any_workspace.open_run(clock=clock) as run:
        for signal in ("FINISHED", "RETRY", "RETRY"):
            run.emit(signal)
        any_workspace.write("spec.md", "edited")
        bypass_run(run)
    clock.seconds += 3600
    with any_workspace.open_run(clock=clock) as run:
        resume(run)
        assert list_progress(run) == ["task 2 of 3", "1h left", "attempt 3"]
        assert run.emit("FINISHED").code == FailureCode.READ_ONLY_FILE
    assert_replays(any_workspace)


def test_resume_restores_every_region(sqlite_workspace):
    sqlite_workspace.write_skill(PARALLEL_MANIFEST)
    with sqlite_workspace.open_run() as run:
        run.emit("LEFT")
        bypass_run(run)
        resume(run)
        assert run.active_states == ["BOTH.L.B", "BOTH.R.A"]
    assert_replays(sqlite_workspace)


def test_upgrade_starts_the_activities_that_a_state_has_gained(any_workspace):
    any_workspace.write("spec.md", "original")
    any_workspace.write_skill(FLAT_MANIFEST)
    any_workspace.open_run(context={"tasks": ["x", "y"]}).close()
    any_workspace.write_skill(LOOP_MANIFEST)
    with any_workspace.open_run(clock=FakeClock()) as run:
        assert run.upgrade({"WORK": "TASKS.WORK"})
        assert list_progress(run) == ["task 1 of 2", "2h left", "attempt 1"]
        any_workspace.write("spec.md", "edited")
        assert run.emit("FINISHED").code == FailureCode.READ_ONLY_FILE
    assert_replays(any_workspace)


@pytest.mark.parametrize("tasks", [[], "text"])
def test_upgrade_into_a_loop_without_items_is_refused(sqlite_workspace, tasks):
    sqlite_workspace.write_skill(FLAT_MANIFEST)
    sqlite_workspace.open_run("job", {"tasks": tasks}).close()
    sqlite_workspace.write_skill(LOOP_MANIFEST)
    assert "for_each.items" in sqlite_workspace.get_error(
        "jobs", "upgrade", "demo", "job", "--map", "WORK=TASKS.WORK"
    )
    assert sqlite_workspace.emit("FINISHED")["view"]["state"] == "DONE"


def test_upgrade_keeps_a_renamed_states_data_and_counts_a_new_timer_from_entry(sqlite_workspace):
    sqlite_workspace.write("spec.md", "original")
    sqlite_workspace.write_skill(LOOP_MANIFEST)
    clock = FakeClock()
    with sqlite_workspace.open_run(clock=clock) as run:
        run.emit("FINISHED")
    clock.seconds += 3600
    sqlite_workspace.write("spec.md", "edited")
    sqlite_workspace.write_skill(LOOP_MANIFEST.replace("TASKS", "ITEMS").replace("2h", "5h"))
    with sqlite_workspace.open_run(clock=clock) as run:
        assert run.upgrade({"TASKS": "ITEMS"})
        assert list_progress(run)[:2] == ["task 2 of 3", "4h left"]
        assert run.emit("FINISHED").code == FailureCode.READ_ONLY_FILE
    assert_replays(sqlite_workspace)


def test_upgrade_maps_each_region(sqlite_workspace):
    sqlite_workspace.write_skill(PARALLEL_MANIFEST)
    sqlite_workspace.run_json("invoke", "demo", "--job", "job")
    sqlite_workspace.emit("LEFT")
    sqlite_workspace.write_skill(
        PARALLEL_MANIFEST.replace("BOTH.L", "BOTH.M").replace("  L:", "  M:")
    )
    upgrade = ("jobs", "upgrade", "demo", "job")
    assert "--map BOTH.L.B=STATE" in sqlite_workspace.get_error(*upgrade)
    assert "cannot be active together" in sqlite_workspace.get_error(
        *upgrade, "--map", "BOTH.L.B=DONE"
    )
    view = sqlite_workspace.run_json(*upgrade, "--map", "BOTH.L=BOTH.M")["view"]
    assert view["states"] == ["BOTH.M.B", "BOTH.R.A"]
    assert sqlite_workspace.emit("RIGHT")["view"]["state"] == "DONE"
    assert_replays(sqlite_workspace)


def test_upgrade_resets_a_sender_value_of_a_newly_protected_key(sqlite_workspace):
    sqlite_workspace.write_skill(FLAT_MANIFEST)
    sqlite_workspace.run_json("invoke", "demo", "--job", "job")
    sqlite_workspace.emit(
        "NOTE", {"tasks": [1], "contextUpdates": {"limit": 900, "remark": "kept"}}
    )
    transition = "{target: DONE, guard: payload.amount <= context.limit}"
    sqlite_workspace.write_skill(
        FLAT_MANIFEST.replace("FINISHED: DONE", f"FINISHED: {transition}")
        + "default_context: {limit: 5}"
    )
    context = sqlite_workspace.run_json("jobs", "upgrade", "demo", "job")["view"]["context"]
    assert context == {"tasks": [1], "limit": 5, "remark": "kept"}
    sqlite_workspace.emit("FINISHED", {"amount": 500}, status=1)
