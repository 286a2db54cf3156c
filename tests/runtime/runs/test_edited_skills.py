"""A run keeps the version that it began with, until it is upgraded."""

import shutil
import sys
import zipfile

import pytest

from runtime.runs.common import COUNTER_MANIFEST, REPORT_FILES, REPORTING_MANIFEST

WEAKENED_MANIFEST = COUNTER_MANIFEST.replace(">= 80", ">= 10")
RENAMED_MANIFEST = WEAKENED_MANIFEST.replace("WORK", "TOIL")
SCRIPT_MANIFEST = """
initial_state: A
states:
  A: {transitions: {GO: {target: A, guardFunction: guards/go.py}, TICK: A}}
"""


def create_script_files(result):
    return {"guards/go.py": f"def guard(call):\n    return {result}\n"}


def test_weakening_a_guard_does_not_affect_an_existing_run(
    any_workspace, tmp_path_factory, monkeypatch
):
    any_workspace.run_json("invoke", "demo", "--job", "old")
    any_workspace.write_skill(WEAKENED_MANIFEST, {"states/work.md": "New words."})
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("emptied")))
    view = any_workspace.emit("FINISH", {"score": 50}, status=1)["view"]
    assert view["prompt"] == "New words." and "jobs upgrade" in view["notices"][0]
    with any_workspace.open_run("old") as run:
        assert not run.emit("FINISH", {"score": 50}).accepted
    any_workspace.run_json("invoke", "demo", "--job", "new")
    any_workspace.emit("FINISH", {"score": 50}, "--job", "new")
    assert [job["outdated"] for job in any_workspace.run_json("jobs", "demo")["jobs"]] == [
        False,
        True,
    ]
    any_workspace.write_skill(COUNTER_MANIFEST)
    assert "notices" not in any_workspace.run_json("state", "demo", "--job", "old")


def test_run_keeps_the_deliverables_that_it_began_with(any_workspace):
    any_workspace.run_json("invoke", "demo")
    any_workspace.write_skill(REPORTING_MANIFEST, REPORT_FILES)
    any_workspace.run_json("invoke", "demo")
    any_workspace.write_skill(WEAKENED_MANIFEST)
    assert any_workspace.emit("TICK")["deliverables"] == ["out/n.md"]


@pytest.mark.parametrize("name", ["demo", "skills/demo"])
@pytest.mark.parametrize("removed", [False, True])
def test_run_outlives_a_broken_or_removed_skill(any_workspace, name, removed):
    directory = any_workspace.write_skill(COUNTER_MANIFEST, {"states/work.md": "Work."})
    any_workspace.run_json("invoke", "demo")
    any_workspace.write_skill(WEAKENED_MANIFEST.replace("target: DONE", "target: NOWHERE"))
    if removed:
        shutil.rmtree(directory)
    view = any_workspace.emit("FINISH", {"score": 50}, skill=name, status=1)["view"]
    assert view["prompt"] == "Work." and "cannot be read now" in view["notices"][0]
    assert any_workspace.emit("FINISH", {"score": 80}, skill=name)["view"]["state"] == "DONE"
    assert any_workspace.run_json("replay", name)["differences"] == []
    for arguments in (["invoke"], ["jobs", "upgrade"]):
        assert ("skill" if removed else "NOWHERE") in any_workspace.get_error(*arguments, name)
    assert len(any_workspace.run_json("jobs", name)["jobs"]) == 1


def test_broken_skill_is_known_by_the_directory_that_it_ran_from(sqlite_workspace):
    sqlite_workspace.write_skill(COUNTER_MANIFEST + "name: other\n", name="directory")
    sqlite_workspace.run_json("invoke", "skills/directory")
    sqlite_workspace.write("skills/directory/skill.yaml", "<<<<<<< HEAD")
    assert sqlite_workspace.emit("TICK", skill="skills/directory")["view"]["skill"] == "other"
    assert "no skill is named" in sqlite_workspace.get_error("state", "unrelated")


def test_upgrade_shows_the_diff_moves_the_run_and_is_logged(any_workspace):
    any_workspace.emit("ADD", {"n": 3})
    assert any_workspace.run_json("jobs", "upgrade", "demo")["upgraded"] is False
    any_workspace.write_skill(WEAKENED_MANIFEST.replace("{n: 0}", "{n: 1, note: new}"))
    assert "would be upgraded" in any_workspace.run("jobs", "upgrade", "demo", "--dry-run").out
    with any_workspace.open_run() as open_run_object:
        assert not open_run_object.emit("FINISH", {"score": 50}).accepted
        data = any_workspace.run_json("jobs", "upgrade", "demo")
        assert open_run_object.emit("FINISH", {"score": 50}).accepted
    assert data["upgraded"] and data["diff"]["weakened"]
    assert data["view"]["context"] == {"n": 3, "note": "new"} and "notices" not in data["view"]
    [event] = any_workspace.list_events("RUN_UPGRADED")
    assert event["payload"]["weakened"] is True
    assert event["payload"]["from_version"] != event["payload"]["to_version"]
    any_workspace.write_skill(COUNTER_MANIFEST)
    assert any_workspace.run_json("replay", "demo")["differences"] == []


def test_upgrade_from_a_removed_state_needs_a_map(any_workspace):
    any_workspace.run_json("invoke", "demo")
    any_workspace.write_skill(RENAMED_MANIFEST)
    assert any_workspace.emit("ROUND")["view"]["state"] == "WORK"
    upgrade = ["jobs", "upgrade", "demo"]
    assert "--map WORK=STATE" in any_workspace.get_error(*upgrade)
    preview = any_workspace.run(*upgrade, "--dry-run")
    assert preview.status == 1 and "WORK: the state is gone" in preview.out
    assert "has no state TOYL" in any_workspace.get_error(*upgrade, "--map", "WORK=TOYL")
    assert '"AWAY"' in any_workspace.get_error(*upgrade, "--map", "WORK=TOIL", "--map", "AWAI=TOIL")
    assert "OLD=NEW" in any_workspace.get_error(*upgrade, "--map", "WORK")
    assert "WORK → TOIL" in any_workspace.run(*upgrade, "--map", "WORK=TOIL").out
    assert any_workspace.emit("ROUND")["view"]["state"] == "TOIL"
    assert any_workspace.run_json("replay", "demo")["differences"] == []


def test_mapping_a_parent_state_maps_its_substates(sqlite_workspace):
    manifest = """
        initial_state: OLD
        states:
          OLD: {initial_substate: A, substates: {A: {transitions: {GO: B}}, B: {}}}
    """
    sqlite_workspace.write_skill(manifest)
    sqlite_workspace.emit("GO")
    sqlite_workspace.write_skill(manifest.replace("OLD", "NEW"))
    assert sqlite_workspace.run_json("jobs", "upgrade", "demo", "--map", "OLD=NEW")["to"] == "NEW.B"


def test_upgrade_drops_a_request_that_the_old_version_made(sqlite_workspace):
    transition = "{target: B, judgment: {type: predicate, criterion: It reads well}}"
    manifest = f"initial_state: A\nstates: {{A: {{transitions: {{GO: {transition}}}}}, B: {{}}}}"
    sqlite_workspace.write_skill(manifest)
    assert sqlite_workspace.emit("GO", status=3)["view"]["status"] == "waiting"
    sqlite_workspace.write_skill(manifest.replace("reads well", "is safe to ship"))
    assert sqlite_workspace.run_json("jobs", "upgrade", "demo")["view"]["status"] == "active"


def test_changed_script_stops_the_run(any_workspace):
    any_workspace.write_skill(SCRIPT_MANIFEST, create_script_files(False))
    with any_workspace.open_run() as run:
        any_workspace.write_skill(SCRIPT_MANIFEST, create_script_files(True))
        assert "guards/go.py has changed" in run.emit("GO").reason
    assert "guards/go.py has changed" in any_workspace.emit("GO", status=1)["reason"]
    any_workspace.emit("TICK")
    any_workspace.run_json("jobs", "upgrade", "demo")
    any_workspace.write_skill(SCRIPT_MANIFEST.replace(", TICK: A", ""))
    any_workspace.emit("GO")


def test_run_can_be_upgraded_from_a_version_that_no_longer_compiles(any_workspace):
    any_workspace.run_json("invoke", "demo")
    any_workspace.write_skill(WEAKENED_MANIFEST)
    with any_workspace.open_store() as store:
        [(behaviour,)] = store.query("SELECT behaviour FROM skillc_versions")
        store.save_version(behaviour, {"skill.yaml": "from: the future"})
    error = any_workspace.get_error("state", "demo")
    assert "cannot compile the version of demo" in error and error.count("demo --job ") == 2
    assert any_workspace.run_json("jobs", "demo")["jobs"][0]["status"] == "unreadable"
    assert any_workspace.run_json("jobs", "upgrade", "demo")["diff"] is None
    any_workspace.emit("FINISH", {"score": 50})


def test_installed_wheel_keeps_a_runs_version(sqlite_workspace):
    def run_with_wheel(manifest, code, has_compiler):
        sqlite_workspace.write_skill(manifest)
        wheel = sqlite_workspace.run_json("build", "demo", "--wheel", "dist")["packages"][0][
            "wheel"
        ]
        shutil.rmtree(sqlite_workspace.path / "site", ignore_errors=True)
        with zipfile.ZipFile(sqlite_workspace.path / wheel) as archive:
            archive.extractall(sqlite_workspace.path / "site")
        program = f"import demo\nwith demo.open_run() as run:\n try: print({code})\n"
        program += " except Exception as error: print(type(error).__name__, error)"
        command = [sys.executable, *([] if has_compiler else ["-S"]), "-c", program]
        result = sqlite_workspace.execute(command, env={"PYTHONPATH": "site"})
        assert result.status == 0, result
        return result.out

    finish_code = "run.emit('FINISH', {'score': 50}).accepted"
    assert run_with_wheel(COUNTER_MANIFEST, finish_code, has_compiler=False) == "False\n"
    assert run_with_wheel(WEAKENED_MANIFEST, finish_code, has_compiler=True) == "False\n"
    assert "SkillError this run began with another" in run_with_wheel(
        WEAKENED_MANIFEST, finish_code, has_compiler=False
    )
    upgrade = f"run.upgrade({{'WORK': 'TOIL'}}), {finish_code}"
    assert run_with_wheel(RENAMED_MANIFEST, upgrade, has_compiler=False) == "True True\n"


def test_package_from_another_skillc_asks_to_be_rebuilt(sqlite_workspace):
    package = sqlite_workspace.build_package(sqlite_workspace.path / "skills/demo")
    table = sqlite_workspace.path / "generated/demo/table.py"
    assert "require_format(2," in table.read_text()
    table.write_text(table.read_text().replace("require_format(2,", "require_format(1,"))
    with pytest.raises(Exception, match="build it again"):
        package.open_run(sqlite_workspace.path)


def test_package_rebuilt_under_a_program_stores_no_wrong_version(sqlite_workspace):
    package = sqlite_workspace.build_package(sqlite_workspace.path / "skills/demo")
    open_run = package.open_run
    sqlite_workspace.write_skill(WEAKENED_MANIFEST)
    sqlite_workspace.run_json("build", "demo")
    with pytest.raises(Exception, match="rebuilt"):
        open_run(sqlite_workspace.path)
    sqlite_workspace.write_skill(COUNTER_MANIFEST)
    sqlite_workspace.run_json("invoke", "demo")
    with open_run(sqlite_workspace.path, "another") as run:
        assert not run.emit("FINISH", {"score": 50}).accepted
