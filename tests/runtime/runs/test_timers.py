"""`after` in durable runs."""

import os
import shutil
import subprocess
import time

import pytest

from runtime.runs.common import FakeClock, assert_replays, list_event_types
from skillrt.storage import postgres
from support import SKILLC

MANIFEST = """
initial_state: WAIT
context_keys: [is_urgent]
default_context: {is_urgent: false}
states:
  WAIT:
    after:
      1h: {target: ESCALATED, guard: context.is_urgent === true}
      2d: EXPIRED
    transitions: {REPLY: DONE, POKE: WAIT, RESTART: {target: WAIT, reenter: true}}
  EXPIRED:
    after: {30m: ESCALATED}
    transitions: {RETRY: WAIT}
  DONE: {}
  ESCALATED: {outcome: failure}
"""
SECONDS_PER_HOUR, SECONDS_PER_DAY = 3600, 86400


@pytest.fixture
def clock():
    return FakeClock(age_seconds=10 * SECONDS_PER_DAY)


def test_timer_fires_at_its_deadline_and_before_a_signal(any_workspace, clock):
    any_workspace.write_skill(MANIFEST)
    with any_workspace.open_run(clock=clock) as run:
        clock.seconds += SECONDS_PER_HOUR
        assert [entry["text"] for entry in run.view().progress] == ["1d 23h left"]
        clock.seconds += 2 * SECONDS_PER_DAY - SECONDS_PER_HOUR - 1
        assert run.emit("POKE").accepted
        clock.seconds += 1
        step = run.emit("REPLY")
        assert (step.accepted, step.state) == (False, "EXPIRED")
        assert list_event_types(run).count("TIMER_FIRED") == 2
        assert run.view().notices == ['The timer "after 2d" of WAIT has fired.']
        assert run.emit("RETRY").accepted and run.view().notices == []
    assert_replays(any_workspace)


@pytest.mark.parametrize("command", ["state demo", "emit demo RETRY", "invoke demo --job late"])
def test_command_fires_an_overdue_timer(sqlite_workspace, clock, command):
    sqlite_workspace.write_skill(MANIFEST)
    sqlite_workspace.open_run("late", clock=clock).close()
    sqlite_workspace.run_json(*command.split())
    fired_timers = [
        event["payload"]["timer"] for event in sqlite_workspace.list_events("TIMER_FIRED")
    ]
    assert fired_timers == ["after 1h", "after 2d"]


def test_reentry_restarts_timers(sqlite_workspace, clock):
    sqlite_workspace.write_skill(MANIFEST)
    with sqlite_workspace.open_run(clock=clock) as run:
        clock.seconds += SECONDS_PER_DAY
        run.emit("RESTART")
        clock.seconds += SECONDS_PER_DAY
        assert run.active_state == "WAIT"
        clock.seconds += SECONDS_PER_DAY
        assert run.active_state == "EXPIRED"


def test_timer_waits_while_paused_and_never_fires_once_archived(sqlite_workspace, clock):
    sqlite_workspace.write_skill(MANIFEST)
    for job in ("paused", "archived"):
        sqlite_workspace.open_run(job, clock=clock).close()
    sqlite_workspace.run_json("pause", "demo", "--job", "paused")
    sqlite_workspace.run_json("jobs", "archive", "demo", "archived")
    for job in ("paused", "archived"):
        assert sqlite_workspace.run_json("state", "demo", "--job", job)["state"] == "WAIT"
    assert sqlite_workspace.run_json("resume", "demo", "--job", "paused")["state"] == "EXPIRED"


def test_timer_whose_guard_is_false_keeps_the_answer_and_the_seq(sqlite_workspace, clock):
    sqlite_workspace.write_skill(
        MANIFEST.replace("    after:\n", "    human_gate: {type: text}\n    after:\n", 1)
    )
    with sqlite_workspace.open_run(clock=clock) as run:
        run.answer("some words")
        seq = run.view().seq
        clock.seconds += SECONDS_PER_HOUR
        assert (run.view().seq, run.view().decision["choice"]) == (seq, "some words")


def test_refused_timer_is_logged_once_and_fires_when_it_can(sqlite_workspace, clock):
    sqlite_workspace.write("spec.md", "original")
    sqlite_workspace.write_skill(
        MANIFEST.replace("  WAIT:\n", "  WAIT:\n    read_only_files: [spec.md]\n")
    )
    with sqlite_workspace.open_run(clock=clock) as run:
        sqlite_workspace.write("spec.md", "edited")
        clock.seconds += 2 * SECONDS_PER_DAY
        for _ in range(3):
            view = run.view()
        assert view.state == "WAIT" and any("spec.md" in notice for notice in view.notices)
        assert list_event_types(run).count("SIGNAL_REFUSED") == 1
        sqlite_workspace.write("spec.md", "original")
        assert run.active_state == "EXPIRED"
    assert_replays(sqlite_workspace)


NOTIFYING_MANIFEST = """
initial_state: WAIT
states:
  WAIT: {after: {1h: NOTIFY}, transitions: {REPLY: DONE}}
  NOTIFY:
    runtime_action:
      {kind: command, command: sh, args: [-c, "echo sent >> $SENT_PATH"],
       timeout_ms: 60000, on_success: SENT, on_failure: LOST}
    transitions: {SENT: DONE, LOST: DONE}
  DONE: {}
"""


def test_concurrent_processes_fire_a_timer_and_its_action_once(any_workspace, clock, monkeypatch):
    """On PostgreSQL each process has its own workspace, as on separate machines."""
    skill, sent_path = any_workspace.path / "skills/demo", any_workspace.path / "sent"
    monkeypatch.setenv("SENT_PATH", str(sent_path))
    any_workspace.write_skill(NOTIFYING_MANIFEST)
    any_workspace.open_run(clock=clock).close()
    processes = []
    for index in range(4):
        directory = any_workspace.path
        if "SKILLC_STORE" in os.environ:
            directory /= f"machine-{index}"
            shutil.copytree(skill, directory / "skills/demo")
        command = [SKILLC, "state", "demo", "--workspace", directory]
        processes.append(subprocess.Popen(command, cwd=directory, stdout=subprocess.PIPE))
    assert all(b"DONE" in process.communicate()[0] for process in processes)
    assert len(any_workspace.list_events("TIMER_FIRED")) == 1
    assert sent_path.read_text() == "sent\n"
    assert_replays(any_workspace)


def test_action_lease_excludes_others_until_it_is_released_or_expires(postgres_workspace):
    with postgres_workspace.open_store() as first, postgres_workspace.open_store() as second:

        def claim_lease(seconds):
            return bool(second.query(postgres.CLAIM_LEASE, ("actions:run", "other", seconds)))

        unlock = first.lock_actions("run")
        assert not claim_lease(60)
        unlock()
        assert claim_lease(-1)  # Its holder has died.
        unlock = first.lock_actions("run")
        assert not claim_lease(60)
        unlock()


def test_action_lease_is_renewed_while_it_is_held(postgres_workspace, monkeypatch):
    monkeypatch.setattr(postgres, "LEASE_SECONDS", 0.04)
    with postgres_workspace.open_store() as store:
        unlock, leases, deadline = store.lock_actions("run"), set(), time.monotonic() + 60
        while len(leases) < 2 and time.monotonic() < deadline:
            leases.update(store.query("SELECT value FROM skillc_settings"))
        unlock()
        assert len(leases) == 2 and store.query("SELECT value FROM skillc_settings") == []


def test_replay_reports_a_timer_that_fired_early(sqlite_workspace, clock):
    sqlite_workspace.write_skill(MANIFEST)
    with sqlite_workspace.open_run(clock=clock) as run:
        clock.seconds += 2 * SECONDS_PER_DAY
        run.view()
    sqlite_workspace.rewrite_log(f'"time":{clock.seconds}000', f'"time":{clock.seconds - 1}000')
    (difference, *_) = sqlite_workspace.run_json("replay", "demo", "--check", status=1)[
        "differences"
    ]
    assert "not due" in difference["message"]
