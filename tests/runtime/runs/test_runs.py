"""Starting, driving and reading runs, on both stores."""

import random
import re

import pytest

from runtime.runs.common import COUNTER_MANIFEST, REPORT_FILES, REPORTING_MANIFEST
from skillrt.base.errors import SkillError
from skillrt.runs.jobs import Jobs, open_run
from skillrt.runs.run import Run
from skillrt.storage import log
from skillrt.storage.records import Record


def list_types(events):
    return [event["type"] for event in events]


def test_run_starts_active_and_completes_on_a_final_state(any_workspace):
    view = any_workspace.run_json("invoke", "demo", "--payload", '{"note": "é"}')
    assert (view["state"], view["seq"], view["status"]) == ("WORK", 1, "active")
    assert view["context"] == {"n": 0, "note": "é"}
    assert re.fullmatch(r"\w{8}-\w{4}-7\w{3}-[89ab]\w{3}-\w{12}", view["run_id"])
    receipt = any_workspace.emit("FINISH", {"score": 80})
    assert (receipt["transitioned"], receipt["previous_state"]) == (True, "WORK")
    final_view = any_workspace.run_json("state", "demo")
    assert (final_view["run_id"], final_view["state"], final_view["status"]) == (
        view["run_id"],
        "DONE",
        "completed",
    )


def test_refusal_changes_only_the_log(any_workspace):
    before = any_workspace.run_json("state", "demo")
    refused = any_workspace.emit("FINISH", {"score": 79, "note": "kept?"}, status=1)
    assert "payload.score >= 80" in refused["reason"] and "79" in refused["reason"]
    assert any_workspace.run_json("state", "demo") == before
    assert list_types(any_workspace.list_events())[2:] == [
        "SIGNAL_EMITTED",
        "GUARD_EVALUATED",
        "SIGNAL_REFUSED",
    ]


def test_reading_starts_nothing(any_workspace):
    assert any_workspace.run_json("events", "demo") == {"events": []}
    assert any_workspace.run_json("jobs", "demo")["jobs"] == []
    assert "has no run" in any_workspace.get_error("replay", "demo")
    assert not (any_workspace.path / ".skillc").exists()


@pytest.mark.parametrize(
    "arguments", [["state"], ["events"], ["reset"], ["replay"], ["emit", "TICK"]]
)
def test_mistyped_job_is_an_error(any_workspace, arguments):
    command = [arguments[0], "demo", *arguments[1:], "--job", "crat"]
    assert "has no job 'crat'" in any_workspace.get_error(*command)
    any_workspace.run_json("invoke", "demo", "--job", "cart")
    assert "has no job 'crat' (its jobs: cart)" in any_workspace.get_error(*command)
    assert [job["job"] for job in any_workspace.run_json("jobs", "demo")["jobs"]] == ["cart"]


def test_named_job_is_resumed_and_leaves_the_active_one(any_workspace):
    active_run_id = any_workspace.run_json("invoke", "demo")["run_id"]
    named_view = any_workspace.run_json("invoke", "demo", "--job", "My Cart")
    resumed_view = any_workspace.run_json(
        "invoke", "demo", "--job", "My Cart", "--payload", '{"n": 5}'
    )
    assert (resumed_view["run_id"], resumed_view["context"]) == (named_view["run_id"], {"n": 0})
    assert "payload was not used" in resumed_view["notices"][0]
    assert any_workspace.run_json("state", "demo")["run_id"] == active_run_id
    assert (
        any_workspace.run_json("state", "demo", "--job", named_view["run_id"])["job"] == "My Cart"
    )


def test_job_names_are_validated_and_keep_non_latin_characters(any_workspace):
    def get_job_name(text):
        return any_workspace.run_json("invoke", "demo", "--job", text)["job"]

    assert get_job_name("cafe\u0301") == get_job_name("café") == "café"
    assert get_job_name("कि") != get_job_name("का")
    for invalid_name in ("..", "x" * 81, "\udcff"):
        assert "a job's name needs" in any_workspace.get_error(
            "invoke", "demo", "--job", invalid_name
        )
    assert "control characters" in any_workspace.get_error("invoke", "demo", "--job", "a\nb")


def test_jobs_are_listed_switched_and_archived(any_workspace):
    any_workspace.write_skill(REPORTING_MANIFEST, REPORT_FILES)
    for number, job in enumerate(["a", "b"], 1):
        any_workspace.run_json("invoke", "demo", "--job", job)
        any_workspace.emit("ADD", {"n": number}, "--job", job)
    assert "several jobs" in any_workspace.get_error("state", "demo")
    for number, job in enumerate(["a", "b"], 1):
        assert any_workspace.run_json("jobs", "switch", "demo", job)["deliverables"] == ["out/n.md"]
        assert (any_workspace.path / "out/n.md").read_text() == f"n={number} in WORK\n"
    assert any_workspace.run_json("state", "demo")["job"] == "b"
    any_workspace.run_json("jobs", "demo", "archive", "b")
    rows = [
        (job["job"], job["status"], job["active"])
        for job in any_workspace.run_json("jobs", "demo")["jobs"]
    ]
    assert rows == [("b", "archived", False), ("a", "active", True)]
    assert len(any_workspace.run_json("jobs", "demo", "--limit", "1")["jobs"]) == 1
    assert "is archived" in any_workspace.get_error("emit", "demo", "TICK", "--job", "b")
    assert "is archived" in any_workspace.get_error("jobs", "switch", "demo", "b")


def test_archived_job_name_can_be_reused_and_its_id_still_resolves(any_workspace):
    old_run_id = any_workspace.run_json("invoke", "demo", "--job", "a")["run_id"]
    any_workspace.run_json("jobs", "archive", "demo", "a")
    assert any_workspace.run_json("invoke", "demo", "--job", "a")["run_id"] != old_run_id
    assert any_workspace.run_json("invoke", "demo", "--job", old_run_id)["archived"] is True
    assert len(any_workspace.run_json("jobs", "demo")["jobs"]) == 2


def test_reset_starts_a_new_run_and_keeps_the_log(any_workspace):
    old_run_id = any_workspace.emit("ADD", {"n": 3})["view"]["run_id"]
    fresh = any_workspace.run_json("reset", "demo")
    assert (fresh["archived"], fresh["view"]["context"]) == (old_run_id, {"n": 0})
    assert (
        any_workspace.run_json("state", "demo")["run_id"] == fresh["view"]["run_id"] != old_run_id
    )
    assert (
        list_types(any_workspace.run_json("events", "demo", "--job", old_run_id)["events"])[-1]
        == "JOB_ARCHIVED"
    )
    any_workspace.run_json("invoke", "demo", "--job", "side")
    assert any_workspace.run_json("reset", "demo", "--job", "side")["view"]["job"] == "side"
    assert any_workspace.run_json("state", "demo")["run_id"] == fresh["view"]["run_id"]
    assert "deletes no log" in any_workspace.get_error("reset", "demo", "--purge")


def test_reset_that_cannot_start_archives_nothing(any_workspace):
    old_run_id = any_workspace.run_json("invoke", "demo")["run_id"]
    any_workspace.write_skill("initial_state: [")
    assert "the skill has errors" in any_workspace.get_error("reset", "demo")
    any_workspace.write_skill(COUNTER_MANIFEST)
    assert any_workspace.emit("TICK")["view"]["run_id"] == old_run_id


@pytest.mark.parametrize("key", ["k", "clé \udcff \0 %s ?", "😀" * 200])
def test_repeated_key_does_nothing(any_workspace, key):
    assert any_workspace.emit("LOOK", {}, "--idempotency-key", key)["transitioned"]
    events_before = any_workspace.list_events()
    repeated_receipt = any_workspace.emit("LOOK", {}, "--idempotency-key", key)
    assert (repeated_receipt["transitioned"], repeated_receipt["replayed"]) == (False, True)
    assert (
        any_workspace.list_events() == events_before and events_before[2]["idempotency_key"] == key
    )
    assert (any_workspace.path / "looked").read_text() == "\n"
    any_workspace.run_json("invoke", "demo")
    assert any_workspace.emit("TICK", {}, "--idempotency-key", key)["transitioned"]


def test_repeated_refusal_is_refused_again(any_workspace):
    first = any_workspace.emit("FINISH", {"score": 1}, "--idempotency-key", "k", status=1)
    repeated_receipt = any_workspace.emit(
        "FINISH", {"score": 1}, "--idempotency-key", "k", status=1
    )
    assert (repeated_receipt["replayed"], repeated_receipt["reason"]) == (True, first["reason"])


@pytest.mark.parametrize("key", ["", "k" * 201])
def test_empty_or_huge_key_is_an_error(sqlite_workspace, key):
    assert "1 to 200" in sqlite_workspace.get_error(
        "emit", "demo", "TICK", "--idempotency-key", key
    )


@pytest.mark.parametrize(
    ("payload", "expects_notice"),
    [('{"ntoe": 1}', True), ('{"ntoe": 1, "note": 1}', False), ('{"unrelated": 1}', False)],
)
def test_misspelled_starting_key_causes_a_notice(sqlite_workspace, payload, expects_notice):
    notices = sqlite_workspace.run_json("invoke", "demo", "--payload", payload).get("notices", [])
    assert ['Did you mean "note"?' in notice for notice in notices] == [True] * expects_notice


def test_expect_seq_refuses_a_stale_view_and_does_not_use_the_key(any_workspace):
    old_seq = any_workspace.run_json("state", "demo")["seq"]
    any_workspace.emit("FINISH", {"score": 0}, status=1)
    current_seq = any_workspace.emit("TICK", {}, "--expect-seq", old_seq)["view"]["seq"]
    stale = any_workspace.emit(
        "TICK", {}, "--expect-seq", old_seq, "--idempotency-key", "k", status=1
    )
    assert f"at seq {current_seq}, not {old_seq}" in stale["reason"]
    assert any_workspace.emit("TICK", {}, "--expect-seq", current_seq, "--idempotency-key", "k")[
        "transitioned"
    ]


@pytest.mark.parametrize("job", [[], ["--job", "j"]])
def test_view_of_a_replaced_run_is_refused_by_its_run_id(any_workspace, job):
    any_workspace.run_json("invoke", "demo", *job)
    stale = any_workspace.emit("TICK", {}, *job)["view"]
    any_workspace.run_json("reset", "demo", *job)
    fresh = any_workspace.emit("TICK", {}, *job)["view"]
    assert stale["seq"] == fresh["seq"]
    error = any_workspace.get_error(
        "emit", "demo", "TICK", "--job", stale["run_id"], "--expect-seq", 2
    )
    assert f"{stale['run_id']} is archived" in error
    assert (
        any_workspace.emit("TICK", {}, "--job", fresh["run_id"], "--expect-seq", 2)["view"]["seq"]
        == 3
    )


def test_signal_after_a_concurrent_reset_reports_the_new_run(any_workspace, monkeypatch):
    monkeypatch.chdir(any_workspace.path)
    with any_workspace.open_run("j") as run:
        any_workspace.run_json("reset", "demo", "--job", "j")
        with pytest.raises(SkillError, match=r"(?s)j has started afresh.*state demo --job j`"):
            run.emit("TICK")


def test_job_lookup_is_retried_after_a_concurrent_reset(any_workspace, monkeypatch):
    load, old_run_id = Jobs.load, any_workspace.run_json("invoke", "demo", "--job", "j")["run_id"]

    def load_after_a_reset(jobs, job):
        monkeypatch.setattr(Jobs, "load", load)
        any_workspace.run_json("reset", "demo", "--job", "j")
        return load(jobs, job)

    monkeypatch.setattr(Jobs, "load", load_after_a_reset)
    assert any_workspace.emit("TICK", {}, "--job", "j")["view"]["run_id"] != old_run_id


@pytest.mark.parametrize(
    "invalid_call",
    [
        lambda run: run.events(limit=-1),
        lambda run: run.events("3"),
        lambda run: run.emit(["TICK"]),
        lambda run: run.emit(None),
        lambda run: run.emit("TICK", expect_seq="1"),
        lambda run: run.upgrade(["WORK"]),
        lambda run: run.upgrade({"WORK": 5}),
        lambda run: run.approve(None),
        lambda run: run.answer(5),
        lambda run: open_run(Run, run.chart, run.workspace, 5, None, None),
        lambda run: open_run(Run, run.chart, None, None, None, None),
        lambda run: open_run(Run, run.chart, run.workspace, None, None, 5),
    ],
)
def test_argument_of_the_wrong_type_is_a_skill_error(sqlite_workspace, invalid_call):
    with sqlite_workspace.open_run() as run:
        with pytest.raises(SkillError, match="must be"):
            invalid_call(run)
        assert run.snapshot.seq == 1


def test_long_lived_writer_saves_a_snapshot_on_close(sqlite_workspace, monkeypatch):
    monkeypatch.setattr(log, "SNAPSHOT_INTERVAL_BYTES", 1000)
    with sqlite_workspace.open_run() as run:
        for _ in range(25):
            run.emit("TICK")
    with sqlite_workspace.open_store() as store:
        assert store.list_snapshot_seqs(1)[1:] == [26]


def test_events_have_the_documented_types_and_order(any_workspace):
    any_workspace.write_skill("""
        initial_state: P
        states:
          P:
            initial_substate: A
            on_exit: [{emit_signal: LEFT}]
            transitions: {GO: {target: Q, guard: payload.ok}}
            substates: {A: {}}
          Q:
            human_gate: {type: approval, options: [Yes]}
            on_enter: [{set_context: {seen: true}}, {emit_signal: CAME}]
            transitions: {USER_APPROVED: P}
    """)
    any_workspace.emit("GO", {"ok": True, "contextUpdates": {"x": 1}})
    events = any_workspace.list_events()
    assert [event["seq"] for event in events] == list(range(1, 15))
    assert [(event["type"], event["state"]) for event in events] == [
        ("SKILL_INITIALIZED", "P.A"),
        ("STATE_VISITED", "P"),
        ("STATE_VISITED", "P.A"),
        ("SIGNAL_EMITTED", "P.A"),
        ("EVENT_BUBBLED", "P.A"),
        ("GUARD_EVALUATED", "P"),
        ("STATE_EXIT_HOOK", "P"),
        ("STATE_TRANSITION", "Q"),
        ("STATE_VISITED", "Q"),
        ("HUMAN_GATE_ENTERED", "Q"),
        ("STATE_ENTRY_HOOK", "Q"),
        ("TRANSITION_COMPLETED", "Q"),
        ("SIGNAL_EMITTED", "Q"),
        ("SIGNAL_EMITTED", "Q"),
    ]
    assert events[0]["payload"]["context"] == {}
    assert events[3]["payload"] == {"signal": "GO", "ok": True, "contextUpdates": {"x": 1}}
    assert [events[index]["source"] for index in (3, 12, 13)] == ["cli", "on_exit:P", "on_enter:Q"]
    assert events[7]["payload"]["contextUpdates"] == {"x": 1, "seen": True}
    assert events[8]["payload"]["context_snapshot"] == {"x": 1}
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", events[0]["timestamp"])


def test_snapshots_do_not_change_results(any_workspace, monkeypatch):
    """Views and event tails equal those of the full log, whichever writer saved the snapshots."""
    monkeypatch.setattr(log, "SNAPSHOT_INTERVAL_BYTES", 1000)
    rng = random.Random(7)
    with any_workspace.open_run() as first, any_workspace.open_run() as second:
        for index in range(120):
            run = rng.choice([first, first, second])
            signal = rng.choice(["ADD", "TICK", "ROUND", "NONE", "FINISH"])
            run.emit(signal, rng.choice([{}, {"n": index}, {"n": index, "note": "x" * index}]))
            if index % 9 == 0:
                run.append_record(lambda: Record(state_metadata={"views": None}))
        all_events, view = first.events(), first.view().as_json()
        for limit in (0, 1, 5, 20, 200, len(all_events), 10**20):
            assert first.events(limit) == all_events[max(len(all_events) - limit, 0) :]
    assert len(any_workspace.query_store("SELECT id FROM skillc_snapshots")) > 3
    assert any_workspace.run_json("replay", "demo")["differences"] == []
    assert any_workspace.run_json("state", "demo") == view
    any_workspace.query_store("UPDATE skillc_snapshots SET snapshot = '{'")
    assert any_workspace.run_json("state", "demo") == view
    any_workspace.query_store("DELETE FROM skillc_snapshots")
    assert any_workspace.run_json("state", "demo") == view


def test_packages_open_run_starts_and_resumes(any_workspace):
    package = any_workspace.build_package(any_workspace.path / "skills/demo")
    with package.open_run(any_workspace.path, "cart", context={"n": 4}) as run:
        assert isinstance(run, package.Run) and run.emit("ROUND").state == "WORK"
    with package.open_run(any_workspace.path, "cart", context={"n": 9}) as run:
        assert (run.view().context, run.view().seq) == ({"n": 4}, 2)
    assert any_workspace.run_json("state", "demo", "--job", "cart")["seq"] == 2
    with pytest.raises(SkillError, match="closed"):
        run.emit("TICK")
    with pytest.raises(SkillError, match="not a directory"):
        package.open_run(any_workspace.path / "nowhere")
