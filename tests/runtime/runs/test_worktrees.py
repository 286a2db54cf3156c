"""One store for a repository, and separate work in each of its git worktrees."""

import os
import shutil
from pathlib import Path

import pytest

from runtime.runs.common import COUNTER_MANIFEST
from runtime.runs.repository import Checkout, create_repository

RELEASE = Path(__file__).parents[2] / "fixtures/release-0.1.0"


@pytest.fixture
def main(tmp_path):
    return create_repository(tmp_path / "main")


@pytest.fixture(params=["sqlite", "postgres"])
def any_store(request, monkeypatch):
    if request.param == "postgres":
        monkeypatch.setenv("SKILLC_STORE", request.getfixturevalue("cluster").create_store())


def create_bare_clone(main):
    main.run_git("clone", "-q", "--bare", ".", "../bare.git")
    return Checkout(main.path.parent / "bare.git").add_worktree("../first")


def create_separate_git_directory(main):
    return create_repository(main.path.parent / "other", f"--separate-git-dir={main.path}.git")


def create_submodule(main):
    superproject = create_repository(main.path.parent / "superproject")
    superproject.run_git("submodule", "add", "-q", main.path, "library")
    superproject.commit()
    return Checkout(superproject.path / "library")


LAYOUTS = [lambda main: main, create_bare_clone, create_separate_git_directory, create_submodule]


@pytest.mark.parametrize("create_layout", LAYOUTS, ids=["plain", "bare", "separate", "submodule"])
def test_run_outlives_its_worktree(main, create_layout, tmp_path):
    checkout = create_layout(main)
    linked = checkout.add_worktree(tmp_path / "feature")
    linked.run_json("invoke", "demo", "--job", "cart")
    linked.emit("GO", {}, "--job", "cart")
    checkout.run_git("worktree", "remove", linked.path)
    (job,) = checkout.run_json("jobs", "demo")["jobs"]
    assert (job["job"], job["state"], job["worktree"]) == ("cart", "DONE", "feature")
    assert checkout.run_git("status", "--porcelain") == ""


@pytest.mark.parametrize("is_initialized", [True, False])
def test_submodules_run_outlives_the_superprojects_worktree(main, is_initialized):
    superproject = Checkout(create_submodule(main).path.parent)
    if not is_initialized:
        superproject.run_git("submodule", "deinit", "-q", "library")

    def check_out_library(name):
        linked = superproject.add_worktree(f"../{name}")
        linked.run_git("submodule", "update", "-q", "--init")
        return Checkout(linked.path / "library")

    run_id = check_out_library("first").run_json("invoke", "demo")["run_id"]
    superproject.run_git("worktree", "remove", "--force", "../first")
    superproject.run_git("submodule", "update", "-q", "--init")
    assert check_out_library("second").run_json("jobs", "demo")["jobs"][0]["run_id"] == run_id


@pytest.mark.usefixtures("any_store")
def test_each_worktree_has_its_own_active_run_and_gate(main):
    failing, passing = main.add_worktree("../failing"), main.add_worktree(".claude/worktrees/ok")
    failing.write("test.sh", "exit 1\n")
    run_ids = [
        checkout.run_json("invoke", "demo")["run_id"] for checkout in (main, failing, passing)
    ]
    failing.emit("GO", status=1)
    passing.emit("GO")
    views = [checkout.run_json("state", "demo") for checkout in (main, failing, passing)]
    assert [view["run_id"] for view in views] == run_ids
    assert [view["state"] for view in views] == ["WORK", "WORK", "DONE"]
    failing.run_json("reset", "demo")
    assert main.run_json("state", "demo")["run_id"] == run_ids[0]


def test_named_job_is_checked_in_the_senders_worktree(main):
    linked = main.add_worktree("../feature")
    linked.write("test.sh", "exit 1\n")
    main.run_json("invoke", "demo", "--job", "cart")
    with linked.open_run("cart") as run:
        assert not run.emit("GO").accepted
    linked.emit("GO", {}, "--job", "cart", status=1)
    main.emit("GO", {}, "--job", "cart")


def test_state_does_not_guess_between_the_main_checkouts_run_and_a_new_one(main):
    run_id = main.run_json("invoke", "demo")["run_id"]
    linked = main.add_worktree("../feature")
    assert f"jobs switch demo --job {run_id}" in linked.get_error("state", "demo")
    linked.run_json("jobs", "switch", "demo", "--job", run_id)
    assert linked.run_json("state", "demo")["run_id"] == run_id
    new_id = linked.run_json("reset", "demo")["view"]["run_id"]
    assert main.run_json("state", "demo")["run_id"] == new_id


def test_new_worktree_does_not_inherit_a_removed_ones_run(main):
    run_id = main.add_worktree("../feature").run_json("invoke", "demo")["run_id"]
    main.run_git("worktree", "move", "../feature", "../moved")
    assert Checkout(main.path.parent / "moved").run_json("state", "demo")["run_id"] == run_id
    main.run_git("worktree", "remove", "../moved")
    view = main.add_worktree("../feature").run_json("state", "demo")
    assert view["run_id"] != run_id and run_id in view["notices"][0]


def test_nested_workspace_is_the_same_in_every_worktree(main):
    main.write("app/README", "")
    main.commit()
    run_id = main.run_json("invoke", "demo", "--job", "cart", "--workspace", "app")["run_id"]
    nested = Checkout(main.add_worktree("../feature").path / "app")
    assert nested.run_json("state", "demo", "--job", "cart")["run_id"] == run_id


def test_worktree_without_its_repository_is_refused(main, tmp_path):
    linked = main.add_worktree("../feature")
    main.path.rename(tmp_path / "moved")
    assert "git worktree repair" in linked.get_error("invoke", "demo")
    assert not (linked.path / ".skillc").exists()


@pytest.mark.parametrize("first_reader", ["main", "linked"])
def test_store_that_version_0_1_made_in_a_worktree_is_imported(main, tmp_path, first_reader):
    shutil.copytree(RELEASE / "skills", main.path / "skills", dirs_exist_ok=True)
    main.commit()
    store = (RELEASE / "sqlite/runs.db").read_bytes()
    reference = create_repository(tmp_path / "reference")
    shutil.copytree(RELEASE / "skills", reference.path / "skills", dirs_exist_ok=True)
    reference.write(".skillc/runs.db", store)
    main_run_id = main.run_json("invoke", "demo")["run_id"]
    linked = main.add_worktree("../feature")
    linked.write(".skillc/runs.db", store)
    {"main": main, "linked": linked}[first_reader].run_json("jobs", "demo")
    assert not (linked.path / ".skillc/runs.db").exists()
    # As after an import that was killed before it renamed the file.
    linked.write(".skillc/runs.db", store)

    def read_runs(checkout):
        jobs = [
            (skill, job)
            for skill in os.listdir(RELEASE / "skills")
            for job in checkout.run_json("jobs", skill)["jobs"]
        ]
        return [
            (job["job"], job["status"], checkout.run_json("events", skill, "--job", job["run_id"]))
            for skill, job in jobs
        ]

    expected = read_runs(reference)
    assert expected and read_runs(linked) == expected
    assert (
        linked.run_json("state", "counter")["run_id"]
        == reference.run_json("state", "counter")["run_id"]
    )
    main.run_git("worktree", "remove", "--force", linked.path)
    assert read_runs(main) == expected
    assert main.run_json("state", "demo")["run_id"] == main_run_id


def test_damaged_store_in_one_worktree_stops_only_that_worktree(main):
    linked = main.add_worktree("../feature")
    path = linked.write(".skillc/runs.db", "not a database")
    main.run_json("invoke", "demo")
    assert "is damaged" in linked.get_error("invoke", "demo")
    assert path.read_text() == "not a database"


def test_committed_skill_links_work_in_a_clone(main, tmp_path):
    main.run_json("sync", "--project", "--client", "claude")
    main.commit()
    main.run_git("clone", "-q", ".", "../clone")
    main.path.rename(tmp_path / "gone")
    clone = Checkout(tmp_path / "clone")
    link = clone.path / ".claude/skills/demo"
    assert "demo" in (link / "SKILL.md").read_text()
    assert (link / "skill.yaml").resolve() == clone.path / "skills/demo/skill.yaml"
    assert str(tmp_path) not in clone.run_git("log", "-p")
    clone.run_json("sync", "--project", "--client", "claude")
    assert clone.run_git("status", "--porcelain") == ""


def test_sync_replaces_the_links_of_version_0_1(main):
    for path, target in [(".skillc/skills", "skills"), (".claude/skills", ".skillc/skills")]:
        (main.path / path).mkdir(parents=True)
        (main.path / path / "demo").symlink_to(f"../../{target}/demo")
    main.run_json("sync", "--project", "--client", "claude")
    assert os.readlink(main.path / ".claude/skills/demo") == "../../.skillc-skills/demo"


def test_store_is_private_and_fully_synced(main):
    main.write_skill(COUNTER_MANIFEST)
    directory = main.path / ".skillc"

    def list_exposed_paths():
        return [path for path in (directory, *directory.glob("runs.*")) if path.stat().st_mode & 63]

    with main.open_run() as run:
        run.emit("TICK")
        assert (directory / "runs.db-wal").exists() and list_exposed_paths() == []
        assert run.store.query("PRAGMA fullfsync") == [(1,)]
        for path in (directory, *directory.iterdir()):
            path.chmod(0o755)
        main.run_json("state", "demo")
        assert list_exposed_paths() == []
    cache = Path(os.environ["XDG_CACHE_HOME"], "skillc/tables")
    assert cache.stat().st_mode & 0o077 == 0
