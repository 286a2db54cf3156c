"""Several writers at once: objects, threads and processes."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import pytest

from skillrt.storage.records import Record
from support import ROOT


def test_two_run_objects_see_each_others_steps(any_workspace):
    with any_workspace.open_run() as first, any_workspace.open_run() as second:
        assert first.emit("FINISH", {"score": 90}).accepted
        assert "DONE" in second.emit("TICK").reason
        any_workspace.run_json("jobs", "archive", "demo")
        with pytest.raises(Exception, match="is archived"):
            first.emit("TICK")


def test_threads_may_share_an_object(any_workspace):
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with any_workspace.open_run() as run, ThreadPoolExecutor(8) as pool:
            steps = pool.map(
                lambda index: run.emit("TICK", {"contextUpdates": {index: index}}), range(200)
            )
            assert all(steps)
            assert (run.view().seq, len(run.view().context)) == (201, 201)
    finally:
        sys.setswitchinterval(interval)
    assert any_workspace.run_json("replay", "demo")["differences"] == []


@pytest.mark.parametrize(
    ("concurrent_signal", "accepted"), [("NO_SUCH_SIGNAL", True), ("TICK", False)]
)
def test_gate_runs_once_and_counts_only_if_the_run_did_not_move(
    any_workspace, concurrent_signal, accepted
):
    requests = []
    with any_workspace.open_run() as run, any_workspace.open_run() as other_run:

        def answer(request):
            requests.append(other_run.emit(concurrent_signal))
            return {"facts": {"exit_code": 0}}

        step = run.emit("LOOK", answer=answer)
    assert (step.accepted, len(requests)) == (accepted, 1)
    assert accepted or "moved while its gate was being checked" in step.reason
    assert any_workspace.run_json("replay", "demo")["differences"] == []


def test_gate_does_not_start_from_an_old_snapshot(any_workspace):
    with any_workspace.open_run() as run, any_workspace.open_run() as other_run:
        other_run.emit("FINISH", {"score": 90})
        assert not run.emit("LOOK").accepted
    assert not (any_workspace.path / "looked").exists()


def test_key_that_a_concurrent_writer_used_is_replayed(any_workspace):
    with any_workspace.open_run() as run, any_workspace.open_run() as other_run:

        def answer(request):
            other_run.emit("TICK", idempotency_key="k")
            return {"facts": {}}

        assert run.emit("LOOK", idempotency_key="k", answer=answer).replayed
        assert run.snapshot.seq == 2


def test_32_processes_on_a_new_store_lose_and_duplicate_no_step(
    any_workspace, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "empty-cache"))
    command = [sys.executable, "-m", "runtime.runs.concurrent_agents", any_workspace.path]
    result = subprocess.run(
        command, cwd=ROOT / "tests", capture_output=True, text=True, timeout=600
    )
    assert (result.returncode, result.stderr) == (0, "")
    reports = [json.loads(line) for line in result.stdout.splitlines()]
    assert len(reports) == 32
    # All sent one key to one run, and all expected one seq of another.
    assert sum(report["won_key_race"] for report in reports) == 1
    assert sum(report["won_seq_race"] for report in reports) == 1
    assert len(any_workspace.run_json("jobs", "demo")["jobs"]) == 1 + 32 + 1
    events = any_workspace.list_events()
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    payloads = [event["payload"] for event in events if event["type"] == "SIGNAL_EMITTED"]
    for agent in range(32):
        assert [payload["step"] for payload in payloads if payload.get("agent") == agent] == [
            0,
            1,
            2,
        ]
        assert any_workspace.run_json("state", "demo", "--job", f"own-{agent}")["seq"] == 4
    assert {event["source"] for event in events if "source" in event} == {"cli", "mcp", "python"}
    assert any_workspace.run_json("replay", "demo")["differences"] == []


def test_writer_that_lost_a_conflict_writes_next(any_workspace):
    """Otherwise a writer in a tight loop would win every conflict."""
    with (
        any_workspace.open_run() as run,
        any_workspace.open_run() as other_run,
        ThreadPoolExecutor(1) as pool,
    ):
        futures, run.store.conflicts_before_lock = [], 1

        def create_record():
            futures.append(pool.submit(other_run.emit, "TICK"))
            wait(futures[-1:], timeout=None if len(futures) == 1 else 0.2)
            return Record() if len(futures) < 3 else None

        assert run.append_record(create_record) and run.snapshot.seq == 3
        assert futures[1].result().accepted and other_run.snapshot.seq == 4


def test_writer_that_lost_a_conflict_holds_no_lock_afterwards_or_during_a_gate(any_workspace):
    with any_workspace.open_run() as run, any_workspace.open_run() as other_run:
        run.store.conflicts_before_lock = 1
        other_run.emit("FINISH", {"score": 0})
        any_workspace.run_json("pause", "demo")
        assert not run.emit("LOOK").accepted
        any_workspace.run_json("resume", "demo")

        def answer(request):
            other_run.emit("NO_SUCH_SIGNAL")
            return {"facts": {}}

        assert run.emit("LOOK", answer=answer).accepted
        any_workspace.run_json("jobs", "archive", "demo")
        with pytest.raises(Exception, match="is archived"):
            run.emit("TICK")
        assert not run.store.holds_write_lock
        any_workspace.run_json("invoke", "demo")
