"""Crash workloads on a workflow with a loop, an awaited child, regions and a timer.

Counters in the context show exactly how often each step took effect.
"""

import itertools
import time
from collections import Counter

from runtime.runs.common import assert_replays
from runtime.runs.repository import create_repository
from skillc_cli.operations.chart_cache import load_cached_chart
from skillrt.runs.jobs import open_run
from skillrt.runs.run import Run

PARENT_MANIFEST = """
initial_state: TASKS
context_keys: [tasks]
default_context: {total: 0, left: 0, right: 0, timeouts: 0, result: 0}
states:
  TASKS:
    for_each: {items: context.tasks, as: task}
    initial_substate: BUILD
    transitions: {STOP: DONE}
    substates:
      BUILD:
        invoke: {skill: worker, input: {task: context.task}, output: {result: child.task}}
        on_done: {target: TASKS.REVIEWS, assign: {total: context.total + context.result}}
        on_error: FAILED
      REVIEWS:
        parallel: true
        substates:
          LEFT:
            initial_substate: OPEN
            substates:
              OPEN: {transitions: {LEFT: {target: LEFT_DONE, assign: {left: context.left + 1}}}}
              LEFT_DONE: {final: true}
          RIGHT:
            initial_substate: OPEN
            substates:
              OPEN: {transitions: {RIGHT: {target: RIGHT_DONE, assign: {right: context.right + 1}}}}
              RIGHT_DONE: {final: true}
        on_done: TASKS.WAIT
      WAIT:
        after: {1s: {target: TASKS.NEXT, assign: {timeouts: context.timeouts + 1}}}
      NEXT: {final: true}
    on_done: DONE
  DONE: {}
  FAILED: {}
"""
WORKER_MANIFEST = """
initial_state: WORK
context_keys: [task]
states:
  WORK: {transitions: {BUILT: DONE}}
  DONE: {}
"""
TASK_COUNT = 2000
CLOCK_SPEEDUP = 1000


class WorkflowWorkload:
    """One agent sends whichever signal is due, from a linked worktree."""

    title = "Loop, child, regions and timer"
    process_count = 1

    def __init__(self, path):
        main_checkout = create_repository(path)
        main_checkout.write_skill(PARENT_MANIFEST)
        main_checkout.write_skill(WORKER_MANIFEST, name="worker")
        main_checkout.commit()
        self.workspace, self.checkouts = (
            main_checkout,
            [main_checkout.add_worktree(f"{path}-linked"), main_checkout],
        )
        self.start_time, self.signal_count = time.time(), 0
        self.open_job(
            main_checkout, "demo", "job", {"tasks": list(range(1, TASK_COUNT + 1))}
        ).close()

    def get_time(self):
        return self.start_time + (time.time() - self.start_time) * CLOCK_SPEEDUP

    def open_job(self, checkout, skill, job, context=None):
        chart = load_cached_chart(str(checkout.path / "skills" / skill))
        return open_run(Run, chart, checkout.path, job, context, None, self.get_time)

    def send_due_signal(self, run, checkout, region):
        """Send the signal that `run` waits for, if any, and return whether it was accepted."""
        view = run.view()
        assert view.state != "FAILED", view
        for child in view.children:
            if "awaited_by" in child:
                with self.open_job(checkout, "worker", child["run_id"]) as child_run:
                    return child_run.emit("BUILT").accepted
        return view.state == "TASKS.REVIEWS" and run.emit(region).accepted

    def repeat_operation(self, process_index):
        checkout = self.checkouts[process_index % 2]
        with self.open_job(checkout, "demo", "job") as run:
            for region in itertools.cycle(["LEFT", "RIGHT"][:: (-1) ** process_index]):
                if self.send_due_signal(run, checkout, region):
                    yield

    def check_recovery(self, acknowledged_count):
        """Finish the current task, and return how many logged signals were not acknowledged."""
        main_checkout, sent_count = self.workspace, 0
        with self.open_job(main_checkout, "demo", "job") as run:
            regions = itertools.cycle(["LEFT", "RIGHT"])
            while (view := run.view()).state != "TASKS.BUILD":
                sent_count += self.send_due_signal(run, main_checkout, next(regions))
            events = list(run.events())
        context = view.context
        task_count = context["task_index"]
        assert context["total"] == sum(range(task_count + 1)), context
        assert context["left"] == context["right"] == context["timeouts"] == task_count, context
        counts = Counter(event["type"] for event in events)
        assert counts["TIMER_FIRED"] == counts["CHILD_RUN_COMPLETED"] == task_count, counts
        assert counts["CHILD_RUN_STARTED"] == task_count + 1, counts
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        child_states = [job["state"] for job in main_checkout.run_json("jobs", "worker")["jobs"]]
        assert child_states == ["WORK"] + ["DONE"] * task_count, child_states
        assert_replays(main_checkout, "demo", "--job", "job")

        previous_count, self.signal_count = self.signal_count, 3 * task_count
        unacknowledged_count = self.signal_count - previous_count - sent_count - acknowledged_count
        assert 0 <= unacknowledged_count <= self.process_count
        return unacknowledged_count


class WorkflowRaceWorkload(WorkflowWorkload):
    """Four agents in two worktrees race for every signal, child's end and timer."""

    title = "The same, with four agents in two worktrees"
    process_count = 4
