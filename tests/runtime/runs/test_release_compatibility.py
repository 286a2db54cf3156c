"""What users stored and built with release 0.1.0. The fixtures are never regenerated."""

import json
import shutil
import sqlite3
import subprocess
import sys
import uuid
import zipfile
from contextlib import closing

import pytest

from fixtures.make_release_fixtures import read_runs
from runtime.runs.cluster import BINARIES
from runtime.runs.common import InProcessWorkspace
from skillrt.storage.store import STORE_FORMAT
from support import CORPUS, ROOT, Workspace, needs_corpus

RELEASE = ROOT / "tests/fixtures/release-0.1.0"
RELEASE_HASHES = json.loads((RELEASE / "hashes.json").read_text())
FIXTURE_SKILLS = sorted(path.name for path in (RELEASE / "skills").iterdir())


@pytest.fixture(params=["sqlite", "postgres"])
def store_kind(request):
    return request.param


@pytest.fixture
def source_workspace(tmp_path):
    """A workspace with the release's skills and no store."""
    shutil.copytree(RELEASE / "skills", tmp_path / "skills")
    return InProcessWorkspace(tmp_path)


@pytest.fixture
def release_workspace(source_workspace, store_kind, request, monkeypatch):
    """A workspace as the release left it, with its store and its deliverables."""
    shutil.copytree(RELEASE / store_kind / "deliverables", source_workspace.path / ".docs")
    if store_kind == "sqlite":
        source_workspace.write(".skillc/runs.db", (RELEASE / "sqlite/runs.db").read_bytes())
        return source_workspace
    server_url, database = request.getfixturevalue("cluster").url, f"release_{uuid.uuid4().hex}"
    database_url = f"{server_url.rpartition('/')[0]}/{database}"
    psql = [BINARIES.with_name("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1"]
    subprocess.run([*psql, "-c", f"CREATE DATABASE {database}", server_url], check=True)
    subprocess.run([*psql, "-f", RELEASE / "postgres/dump.sql", database_url], check=True)
    monkeypatch.setenv("SKILLC_STORE", database_url)
    return source_workspace


def load_expected_runs(store_kind):
    return json.loads((RELEASE / store_kind / "runs.json").read_text())


def assert_all_runs_replay(workspace):
    for run in read_runs(workspace):
        view = run["view"]
        replay_result = workspace.run_json(
            "replay", run["skill"], "--job", view["run_id"], "--check"
        )
        assert (replay_result["state"], replay_result["differences"]) == (view["state"], [])
        assert replay_result["context"].items() >= view["context"].items()  # A view may be scoped.


def test_current_storage_format_has_a_fixture():
    formats = set()
    for path in RELEASE.parent.glob("release-*/sqlite/runs.db"):
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as connection:
            formats.add(connection.execute("PRAGMA user_version").fetchone()[0])
            assert connection.execute("SELECT count(*) FROM skillc_snapshots").fetchone()[0] > 0
    assert STORE_FORMAT in formats


def test_stored_runs_show_the_same_views_and_events_and_replay(release_workspace, store_kind):
    expected_runs = load_expected_runs(store_kind)
    assert read_runs(release_workspace) == expected_runs
    for run in expected_runs:
        tail = release_workspace.run_json(
            "events", run["skill"], "--job", run["view"]["run_id"], "--limit", 3
        )
        assert tail["events"] == run["events"][-3:]
    assert_all_runs_replay(release_workspace)


def test_stored_runs_continue(release_workspace):
    def emit(skill, job, signal, payload=None, status=0):
        receipt = release_workspace.emit(signal, payload, "--job", job, skill=skill, status=status)
        return receipt["view"]["state"]

    passing_payload = {"exit_code": 0, "coverage": 90}
    assert emit("red-green", "active", "TEST_RAN", passing_payload) == "REFACTOR"
    assert emit("red-green", "completed", "TEST_RAN", passing_payload, status=1) == "DONE"
    for job in ("paused", "bypassed"):
        emit("red-green", job, "TEST_RAN", passing_payload, status=1)
        assert release_workspace.run_json("resume", "red-green", "--job", job)["state"] == "GREEN"
        assert emit("red-green", job, "TEST_RAN", passing_payload) == "REFACTOR"
    assert release_workspace.run_json("invoke", "red-green", "--job", "archived")["state"] == "RED"

    receipt = release_workspace.run_json("answer", "publish", "Ship it", "--job", "human-gate")
    assert receipt["view"]["state"] == "DONE"
    (child,) = release_workspace.run_json("state", "publish", "--job", "parent")["children"]
    for payload in ({"exit_code": 1}, passing_payload, passing_payload):
        emit("red-green", child["run_id"], "TEST_RAN", payload)
    parent_events = release_workspace.run_json("events", "publish", "--job", "parent")["events"]
    assert "CHILD_RUN_COMPLETED" in [event["type"] for event in parent_events]
    with release_workspace.build_package(release_workspace.path / "skills/publish").open_run(
        release_workspace.path, "approval"
    ) as run:
        assert run.approve(by="reviewer").state == "DONE"

    assert release_workspace.emit("ADD", {"n": 0}, "--idempotency-key", "first", skill="counter")[
        "replayed"
    ]
    assert emit("counter", "pinned", "FINISH", {"score": 70}, status=1) == "WORK"
    release_workspace.run_json("jobs", "upgrade", "counter", "pinned")
    for job in ("pinned", "upgraded", "snapshot"):
        assert emit("counter", job, "FINISH", {"score": 70}) == "DONE"
    assert_all_runs_replay(release_workspace)


@pytest.mark.parametrize(("job", "state"), [("Conv_aB3x", "GREEN"), ("My Cart.v2@x", "REFACTOR")])
def test_stored_job_opens_by_the_name_that_created_it(release_workspace, job, state):
    assert release_workspace.run_json("state", "red-green", "--job", job)["state"] == state
    assert release_workspace.run_json("invoke", "red-green", "--job", job)["state"] == state


def test_stored_deliverable_is_updated(release_workspace):
    findings = [{"file": "cart.py", "line": 3, "problem": "off by one"}]
    receipt = release_workspace.emit("READ", {"findings": findings}, skill="code-review")
    assert receipt["deliverables"] == [".docs/code-review/report.md"]
    reports = list((release_workspace.path / ".docs").rglob("report.md"))
    assert len(reports) == 2 and all("off by one" in path.read_text() for path in reports)


def test_only_the_pinned_run_reports_a_changed_skill(release_workspace, store_kind):
    for run in load_expected_runs(store_kind):
        view = release_workspace.run_json("state", run["skill"], "--job", run["view"]["run_id"])
        is_reported = any("jobs upgrade" in notice for notice in view.get("notices", ()))
        assert is_reported == (run["job"]["job"] == "pinned"), view


def build_hashes(workspace):
    """Build every skill of `workspace`, and return each one's behaviour hash by name."""
    return {
        package["skill"]: json.loads((workspace.path / package["path"] / "skill.json").read_text())[
            "behaviour"
        ]
        for package in Workspace(workspace.path).run_json("build", "skills")["packages"]
    }


def test_unchanged_skills_keep_their_behaviour_hashes(source_workspace):
    assert build_hashes(source_workspace) == {name: RELEASE_HASHES[name] for name in FIXTURE_SKILLS}


@needs_corpus
def test_published_skills_keep_their_behaviour_hashes(workspace):
    for name in CORPUS:
        workspace.copy_published_skill(name)
    published_hashes = {
        name: behaviour_hash
        for name, behaviour_hash in RELEASE_HASHES.items()
        if name not in FIXTURE_SKILLS
    }
    assert build_hashes(workspace).items() >= published_hashes.items()


@pytest.fixture
def built_workspace(source_workspace):
    shutil.copytree(RELEASE / "generated", source_workspace.path / "generated")
    return source_workspace


def test_commands_read_the_released_package(built_workspace):
    package = "generated/red_green"
    assert built_workspace.run_json("inspect", package) == built_workspace.run_json(
        "inspect", "skills/red-green"
    )
    assert built_workspace.run_json("diff", package, "skills/red-green")["changes"] == []
    assert (
        built_workspace.emit("TEST_RAN", {"exit_code": 1}, skill=package)["view"]["state"]
        == "GREEN"
    )


def test_released_package_is_rebuilt_in_place(built_workspace):
    built_workspace.run_json("build", "skills/red-green")
    built_workspace.run_json("build", "skills/red-green", "--check")


def run_python(workspace, import_path, program):
    result = workspace.execute([sys.executable, "-c", program], env={"PYTHONPATH": import_path})
    assert result.status == 0, result
    return result.out.strip()


@pytest.mark.parametrize(
    "statement",
    [
        "print(red_green.Machine().send('TEST_RAN', payload={'exit_code': 1}).state)",
        "print(red_green.open_run('.').emit('TEST_RAN', {'exit_code': 1}).state)",
    ],
    ids=["machine", "run"],
)
def test_released_package_works_or_asks_for_a_rebuild(built_workspace, statement):
    program = f"import red_green\ntry: {statement}\nexcept red_green.SkillError as e: print(e)"
    output = run_python(built_workspace, "generated", program)
    assert output == "GREEN" or "build it again" in output


def test_released_wheel_shares_runs_with_this_version(source_workspace):
    with zipfile.ZipFile(next(RELEASE.glob("dist/*.whl"))) as wheel:
        wheel.extractall(source_workspace.path / "site")
    program = (
        "from red_green import *\nprint(Machine().send('TEST_RAN', payload={'exit_code': 1}).state)"
    )
    assert run_python(source_workspace, "site", program) == "GREEN"

    def emit_from_wheel(job, payload):
        program = f"import red_green\nwith red_green.open_run('.', {job!r}) as run:\n"
        return run_python(
            source_workspace, "site", f"{program}  print(run.emit('TEST_RAN', {payload}).state)"
        )

    def emit_from_command(job, payload):
        source_workspace.run_json("invoke", "red-green", "--job", job)
        return source_workspace.emit("TEST_RAN", payload, "--job", job, skill="red-green")["view"][
            "state"
        ]

    steps = [({"exit_code": 1}, "GREEN"), ({"exit_code": 0}, "REFACTOR")]
    steps.append(({"exit_code": 0, "coverage": 90}, "DONE"))
    senders = [emit_from_wheel, emit_from_command]
    for offset, job in enumerate(["started-by-wheel", "started-by-command"]):
        for index, (payload, expected_state) in enumerate(steps, offset):
            assert senders[index % 2](job, payload) == expected_state
        assert (
            source_workspace.run_json("replay", "red-green", "--job", job, "--check")["differences"]
            == []
        )


@pytest.fixture
def legacy_workspace(tmp_path):
    """A workspace whose runs took steps that only the release's rules accept."""
    shutil.copytree(RELEASE / "older-rules/skills", tmp_path / "skills")
    workspace = InProcessWorkspace(tmp_path)
    workspace.write(".skillc/runs.db", (RELEASE / "older-rules/runs.db").read_bytes())
    return workspace


def test_steps_that_only_the_release_accepts_replay_unless_marked_as_new(legacy_workspace):
    jobs = legacy_workspace.run_json("jobs", "lenient")["jobs"]
    assert [job["state"] for job in jobs] == ["DONE"] * 7
    for job in jobs:
        assert (
            legacy_workspace.run_json("replay", "lenient", "--job", job["job"])["differences"] == []
        )
    legacy_workspace.rewrite_log('"source":"cli"', '"rules":2,"source":"cli"')
    legacy_workspace.run_json("replay", "lenient", "--job", "missing-fact", status=1)


@pytest.mark.parametrize("addition", ["", "description: Only the wording is new.\n"])
def test_skill_whose_hash_alone_changed_is_the_latest_version(legacy_workspace, addition):
    with open(legacy_workspace.path / "skills/rehashed/skill.yaml", "a") as manifest:
        manifest.write(addition)
    with legacy_workspace.open_store() as store:
        assert store.load_version(build_hashes(legacy_workspace)["rehashed"]) is None
    assert "notices" not in legacy_workspace.run_json("state", "rehashed")
    assert not legacy_workspace.run_json("jobs", "rehashed")["jobs"][0]["outdated"]
    assert legacy_workspace.emit("FINISH", {"side": 3}, skill="rehashed")["transitioned"]
    assert legacy_workspace.run_json("replay", "rehashed")["differences"] == []
