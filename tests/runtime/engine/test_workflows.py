"""Counters, loops, awaited children, timers and read-only files, on the generated class."""

import json
import pickle

import pytest

from runtime.runs.common import FakeClock
from skillrt import SkillError


class Recorder(list):
    def on_enter_state(self, state):
        self.append(f"+{state.value}")

    def on_exit_state(self, state):
        self.append(f"-{state.value}")


@pytest.fixture
def build_machine_class(workspace):
    return lambda manifest: workspace.build_package(workspace.write_skill(manifest)).Machine


COUNTER_MANIFEST = """
    initial_state: FIX
    default_context: {attempts: 0, a: 1, b: 2}
    states:
      FIX:
        transitions:
          FAILED:
            - {target: ESCALATED, guard: context.attempts >= 2}
            - {target: FIX, assign: {attempts: context.attempts + 1}}
          SWAP: {target: FIX, assign: {a: context.b, b: context.a}}
          DIVIDE: {target: FIX, assign: {a: context.a / payload.by}}
          RESTART: {target: FIX, reenter: true}
      ESCALATED: {outcome: failure}
"""


def test_counter_stops_the_third_attempt_whatever_the_sender_writes(build_machine_class):
    machine = build_machine_class(COUNTER_MANIFEST)()
    assert machine.send("FAILED", {"contextUpdates": {"attempts": 0}}).changes == {"attempts": 1}
    assert machine.send("FAILED", {"contextUpdates": {"attempts": 0}}).code == "protected-key"
    assert [machine.send("FAILED").state for _ in range(2)] == ["FIX", "ESCALATED"]


def test_assign_reads_the_context_as_it_was_before(build_machine_class):
    assert build_machine_class(COUNTER_MANIFEST)().send("SWAP").changes == {"a": 2, "b": 1}


@pytest.mark.parametrize(
    ("payload", "code"), [({}, "missing-fact"), ({"by": 0}, "invalid-assignment")]
)
def test_assign_that_is_unknown_or_not_json_refuses_the_signal(build_machine_class, payload, code):
    machine = build_machine_class(COUNTER_MANIFEST)()
    step = machine.send("DIVIDE", payload)
    assert (step.code, machine.context["a"]) == (code, 1) and "assign.a" in step.reason


def test_only_reenter_exits_and_enters_the_same_state(build_machine_class):
    recorder = Recorder()
    machine = build_machine_class(COUNTER_MANIFEST)(listeners=[recorder])
    machine.send("SWAP")
    machine.send("RESTART")
    assert recorder == ["+FIX", "-FIX", "+FIX"]


LOOP_MANIFEST = """
    initial_state: PLAN
    context_keys: [tasks]
    states:
      PLAN: {transitions: {PLANNED: TASKS}}
      TASKS:
        for_each: {items: context.tasks, as: task}
        initial_substate: BUILD
        transitions: {RETRY: TASKS}
        substates:
          BUILD: {transitions: {BUILT: TASKS.REVIEW}}
          REVIEW: {transitions: {REVIEWED: TASKS.END}}
          END: {final: true}
        on_done: DONE
      DONE:
"""


def test_loop_runs_its_substates_once_for_each_item_of_a_copy(build_machine_class):
    machine, iterations = build_machine_class(LOOP_MANIFEST)(), []
    machine.send("PLANNED", {"tasks": ["a", "b", "c"]})
    while not machine.is_terminated:
        iterations.append((machine.context["task_index"], machine.context["task"]))
        assert machine.send("BUILT", {"tasks": []}) and machine.send("RETRY")
        assert machine.send("BUILT") and machine.send("REVIEWED")
    assert (iterations, machine.active_state) == ([(0, "a"), (1, "b"), (2, "c")], "DONE")


def test_empty_list_enters_no_substate(build_machine_class):
    recorder = Recorder()
    build_machine_class(LOOP_MANIFEST)(listeners=[recorder]).send("PLANNED", {"tasks": []})
    assert recorder == ["+PLAN", "-PLAN", "+TASKS", "-TASKS", "+DONE"]


@pytest.mark.parametrize(
    ("payload", "code"),
    [
        ({}, "missing-fact"),
        ({"tasks": "abc"}, "invalid-items"),
        ({"tasks": {"a": 1}}, "invalid-items"),
        ({"tasks": [0] * 10_001}, "invalid-items"),
    ],
)
def test_items_must_be_a_list_within_the_limit(build_machine_class, payload, code):
    step = build_machine_class(LOOP_MANIFEST)().send("PLANNED", payload)
    assert (step.code, step.state) == (code, "PLAN")


@pytest.mark.parametrize("signal", ["on_done", "next_item", "start_activities"])
def test_sender_cannot_raise_a_runtime_event(build_machine_class, signal):
    machine = build_machine_class(LOOP_MANIFEST)()
    machine.send("PLANNED", {"tasks": ["a", "b"]})
    assert machine.send(signal).code == "unknown-signal"


def test_loop_resumes_from_a_snapshot_a_pickle_or_a_start_value(build_machine_class):
    machine_class = build_machine_class(LOOP_MANIFEST)
    machine = machine_class()
    machine.send("PLANNED", {"tasks": ["a", "b", "c"]})
    for signal in ("BUILT", "REVIEWED", "BUILT"):
        machine.send(signal)
    for resumed in (
        machine_class.from_snapshot(json.loads(json.dumps(machine.get_snapshot()))),
        pickle.loads(pickle.dumps(machine)),
        machine_class(machine.context, start_value=machine.active_state),
    ):
        assert resumed.send("REVIEWED").changes == {"task": "c", "task_index": 2}
    snapshot = machine.get_snapshot()
    snapshot["state_data"]["TASKS"]["index"] = 3
    with pytest.raises(SkillError, match="TASKS"):
        machine_class.from_snapshot(snapshot)


def test_loop_of_runtime_transitions_refuses_the_signal(build_machine_class):
    machine = build_machine_class("""
        initial_state: A
        context_keys: [tasks]
        states:
          A: {transitions: {GO: LOOP}}
          LOOP:
            for_each: {items: context.tasks, as: task}
            initial_substate: WORK
            substates: {WORK: {transitions: {WORKED: LOOP.END}}, END: {final: true}}
            on_done: [{target: LOOP, reenter: true, guard: context.tasks.length == 0}, DONE]
          DONE:
    """)()
    step = machine.send("GO", {"tasks": []})
    assert (step.code, step.state, machine.context) == ("signal-loop", "A", {})


INVOKING_MANIFEST = """
    initial_state: A
    context_keys: [file]
    states:
      A: {transitions: {GO: BUILD}}
      BUILD:
        invoke: {skill: tdd, input: {test_file: context.file}, output: {coverage: child.coverage}}
        on_done: {target: DONE, guard: context.coverage >= 80}
        on_error: FAILED
      DONE:
      FAILED:
"""


@pytest.mark.parametrize(
    ("outcome", "context", "expected_state"),
    [
        ("success", {"coverage": 90}, "DONE"),
        ("success", {"coverage": 10}, "FAILED"),
        ("success", {}, "FAILED"),
        ("failure", {"coverage": 90}, "FAILED"),
        ("undecided", {"coverage": 90}, "FAILED"),
    ],
)
def test_child_outcome_and_output_choose_the_transition(
    build_machine_class, outcome, context, expected_state
):
    def run_child(request):
        assert (request.kind, request.payload) == ("child", {"test_file": "t.py"})
        return {"outcome": outcome, "context": context}

    machine = build_machine_class(INVOKING_MANIFEST)(answer=run_child)
    assert machine.send("GO", {"file": "t.py"}).state == expected_state


TIMERS_MANIFEST = """
    initial_state: WAIT
    default_context: {reminders: 0}
    states:
      WAIT:
        after:
          1h: {target: WAIT, assign: {reminders: context.reminders + 1}}
          2d: ESCALATED
        transitions:
          APPROVED: DONE
          EXTEND: {target: WAIT, reenter: true}
      DONE:
      ESCALATED: {outcome: failure}
"""


def test_timer_fires_once_and_before_a_late_signal(build_machine_class):
    clock, signals = FakeClock(), []
    machine = build_machine_class(TIMERS_MANIFEST)(clock=clock)
    machine.subscribe(lambda step: signals.append((step.signal, step.accepted)))
    clock.seconds += 3599
    assert machine.context["reminders"] == 0
    clock.seconds += 10_000
    assert machine.context["reminders"] == machine.context["reminders"] == 1
    clock.seconds += 2 * 86_400
    assert machine.send("APPROVED").state == "ESCALATED"
    assert signals == [("after 1h", True), ("after 2d", True), ("APPROVED", False)]


def test_reenter_restarts_timers_and_a_snapshot_keeps_them(build_machine_class):
    clock, machine_class = FakeClock(), build_machine_class(TIMERS_MANIFEST)
    machine = machine_class(clock=clock)
    clock.seconds += 86_400
    machine.send("EXTEND")
    clock.seconds += 2 * 86_400 - 1
    restored = machine_class.from_snapshot(machine.get_snapshot(), clock=clock)
    assert restored.active_state == "WAIT"
    clock.seconds += 1
    assert restored.active_state == "ESCALATED"


def test_changed_read_only_file_blocks_leaving(build_machine_class, workspace, monkeypatch):
    monkeypatch.chdir(workspace.path)
    workspace.write("tests/test_a.py", "assert False")
    machine = build_machine_class("""
        initial_state: FIX
        states:
          FIX:
            read_only_files: ["tests/**"]
            transitions:
              FIXED: [DONE, {target: FAILED, allow_changes: true}]
              GIVE_UP: {target: FAILED, allow_changes: true}
          DONE:
          FAILED:
    """)()
    workspace.write("tests/test_a.py", "assert True")
    step = machine.send("FIXED")
    assert step.code == "read-only-file" and "tests/test_a.py" in step.reason
    assert machine.send("GIVE_UP").state == "FAILED"


def test_parallel_state_is_done_when_every_region_is_final(build_machine_class):
    recorder = Recorder()
    machine = build_machine_class("""
        initial_state: REVIEWS
        states:
          REVIEWS:
            parallel: true
            substates:
              SECURITY:
                initial_substate: OPEN
                substates: {OPEN: {transitions: {SECURE: REVIEWS.SECURITY.OK}}, OK: {final: true}}
              DESIGN:
                initial_substate: OPEN
                substates: {OPEN: {transitions: {SOUND: REVIEWS.DESIGN.OK}}, OK: {final: true}}
            on_done: DONE
          DONE:
    """)(listeners=[recorder])
    assert type(machine).reviews.parallel
    assert (machine.active_state, machine.allowed_events) == ("REVIEWS", ["SECURE", "SOUND"])
    machine.send("SOUND")
    assert machine.active_states == ["REVIEWS.DESIGN.OK", "REVIEWS.SECURITY.OPEN"]
    assert not machine.is_terminated
    recorder.clear()
    assert machine.send("SECURE").state == "DONE"
    assert " ".join(recorder).replace("REVIEWS.", "") == (
        "-SECURITY.OPEN +SECURITY.OK -DESIGN.OK -DESIGN -SECURITY.OK -SECURITY -REVIEWS +DONE"
    )
