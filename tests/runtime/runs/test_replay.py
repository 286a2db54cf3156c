import shutil

import pytest

from runtime.runs.common import COUNTER_MANIFEST, REPORT_FILES, REPORTING_MANIFEST, get_step_id
from skillrt.storage import log


@pytest.fixture
def finished_workspace(any_workspace, monkeypatch):
    monkeypatch.setattr(log, "SNAPSHOT_INTERVAL_BYTES", 100)
    any_workspace.write_skill(REPORTING_MANIFEST, REPORT_FILES)
    any_workspace.run_json("invoke", "demo", "--job", "cart")
    any_workspace.emit("LOOK")
    any_workspace.emit("ADD", {"n": 7})
    any_workspace.emit("ROUND")
    any_workspace.emit("FINISH", {"score": 10}, status=1)
    any_workspace.emit("TICK", {}, "--expect-seq", "1", status=1)
    any_workspace.run_json("pause", "demo")
    any_workspace.run_json("resume", "demo")
    any_workspace.emit("FINISH", {"score": 85})
    return any_workspace


def list_differences(data):
    return [
        (difference["kind"], difference.get("path") or difference["step"], difference["repaired"])
        for difference in data["differences"]
    ]


def test_replay_gives_the_live_run_and_runs_nothing(finished_workspace):
    events = finished_workspace.list_events()
    data = finished_workspace.run_json("replay", "demo")
    assert (data["steps"], data["state"], data["context"]) == (9, "DONE", {"n": 7})
    assert data["differences"] == [] and finished_workspace.list_events() == events
    assert (finished_workspace.path / "looked").read_text() == "\n"
    assert finished_workspace.run("replay", "demo").out == (
        "Replayed 9 steps of job cart, to DONE: no difference.\n"
    )


def test_deliverables_are_rebuilt(finished_workspace):
    shutil.rmtree(finished_workspace.path / "out")
    report = finished_workspace.write("out/n.md", "edited")
    paths = ["out/jobs/cart/n.md", "out/n.md"]
    check_result = finished_workspace.run_json("replay", "demo", "--check", status=1)
    assert list_differences(check_result) == [("deliverable", path, False) for path in paths]
    assert report.read_text() == "edited"
    assert list_differences(finished_workspace.run_json("replay", "demo")) == [
        ("deliverable", path, True) for path in paths
    ]
    assert {(finished_workspace.path / path).read_text() for path in paths} == {"n=7 in DONE\n"}


def test_archived_job_leaves_its_successors_files(finished_workspace):
    archived_run_id = finished_workspace.run_json("state", "demo")["run_id"]
    finished_workspace.run_json("reset", "demo")
    finished_workspace.emit("ADD", {"n": 1})
    assert (
        finished_workspace.run_json("replay", "demo", "--job", archived_run_id)["differences"] == []
    )
    assert (finished_workspace.path / "out/jobs/cart/n.md").read_text() == "n=1 in WORK\n"


def test_wrong_snapshot_is_rebuilt(finished_workspace):
    finished_workspace.query_store(
        """UPDATE skillc_snapshots SET snapshot = replace(snapshot, '"n":7', '"n":8')"""
    )
    assert {
        kind for kind, *_ in list_differences(finished_workspace.run_json("replay", "demo"))
    } == {"snapshot"}
    assert finished_workspace.run_json("replay", "demo")["differences"] == []


@pytest.mark.parametrize(
    "change",
    [
        """snapshot = replace(snapshot, '"state":"DONE"', '"state":"ZZ"')""",
        """snapshot = replace(snapshot, '{"n":7}', '5')""",
        """snapshot = replace(snapshot, '"n":7', '"n":8')""",
        "id = id + 50",
    ],
)
def test_bad_snapshot_is_ignored(finished_workspace, change):
    view, events = finished_workspace.run_json("state", "demo"), finished_workspace.list_events()
    finished_workspace.query_store(f"UPDATE skillc_snapshots SET {change}")
    assert finished_workspace.run_json("state", "demo") == view
    assert finished_workspace.run_json("events", "demo", "--limit", 2)["events"] == events[-2:]
    finished_workspace.emit("TICK", status=1)
    with finished_workspace.open_store() as store:
        assert log.load_snapshot(store, 1)[0].seq == 10
    finished_workspace.run_json("replay", "demo")


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE skillc_versions SET sources = replace(sources, '>= 80', '>= 2')",
        "UPDATE skillc_versions SET sources = 'junk'",
        "UPDATE skillc_versions SET sources = '[]'",
        "DELETE FROM skillc_versions",
    ],
)
def test_damaged_version_is_reported_and_never_run(any_workspace, statement):
    any_workspace.emit("TICK")
    any_workspace.query_store(statement)
    assert "is damaged: version" in any_workspace.get_error("replay", "demo")
    any_workspace.write_skill(COUNTER_MANIFEST.replace(">= 80", ">= 90"))
    assert "is damaged: version" in any_workspace.get_error(
        "emit", "demo", "FINISH", '{"score": 5}'
    )
    assert len(any_workspace.query_store("SELECT id FROM skillc_steps")) == 2


@pytest.mark.parametrize(
    ("old", "new", "step", "message"),
    [
        ('"score":85', '"score":5', 9, "went to DONE, but the skill says that it was refused"),
        ('"score":10', '"score":99', 5, "was refused, but the skill says that it went to DONE"),
        ('"changes":{"n":7}', '"changes":{"n":8}', 3, "context.n to 8, but the skill sets it to 7"),
        ('"changes":{"n":0}', '"changes":{"n":false}', 1, "context.n to false"),
        ('"answers":[{', '"lost":[{', 2, "needs an answer (observation)"),
        ('"source":"cli","payload":{"score":85}', '"x":0', 9, "without a signal"),
    ],
)
def test_edited_log_is_reported_and_nothing_is_rebuilt(finished_workspace, old, new, step, message):
    finished_workspace.rewrite_log(old, new)
    (finished_workspace.path / "out/n.md").unlink()
    first_difference = finished_workspace.run_json("replay", "demo", status=1)["differences"][0]
    assert first_difference["step"] == step and message in first_difference["message"]
    assert not (finished_workspace.path / "out/n.md").exists()


@pytest.mark.parametrize("seq", [1, 4, 9])
def test_missing_step_is_corruption(finished_workspace, seq):
    finished_workspace.query_store("DELETE FROM skillc_steps WHERE id = ?", get_step_id(seq))
    assert f"is damaged: step {seq} of a run is missing" in finished_workspace.get_error(
        "replay", "demo"
    )
