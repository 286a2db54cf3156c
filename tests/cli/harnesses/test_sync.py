import json
import os
import shutil

import pytest

HARNESS_DIRECTORIES = (
    ".claude .agents .copilot .cursor .cline .config/devin .config/opencode".split()
)
MANIFEST = """
description: "Deploys: carefully"
initial_state: A
states: {A: {transitions: {GO: B}}, B: {}}
"""
ENTRY_FILES = {
    "SKILL.md": "---\r\nname: demo\r\ndescription: Mine\r\n---\r\nRun skillc invoke.\r\n"
}


def list_statuses(data):
    return [row["status"] for row in data["skills"]]


def test_sync_links_the_skill_for_every_harness_and_is_idempotent(workspace, home, snapshot_files):
    source = workspace.write_skill(MANIFEST, {"notes/guide.md": "Guide"})
    before = snapshot_files(source)
    assert list_statuses(workspace.run_json("sync", "demo", "--force")) == ["linked"] * 7
    for directory in HARNESS_DIRECTORIES:
        installed_path = home / directory / "skills/demo"
        assert installed_path.is_symlink()
        assert "description: 'Deploys: carefully'" in (installed_path / "SKILL.md").read_text()
        assert (installed_path / "notes/guide.md").read_text() == "Guide"
    assert snapshot_files(source) == before
    before = snapshot_files(home)
    assert list_statuses(workspace.run_json("sync", "--force")) == ["unchanged"] * 7
    assert snapshot_files(home) == before


def test_only_harnesses_that_are_found_are_used(workspace, home, bin_directory):
    workspace.write_skill(MANIFEST)
    (home / ".cursor").mkdir()
    (bin_directory / "gemini").touch(0o755)
    rows = workspace.run_json("sync")["skills"]
    assert [row["harnesses"] for row in rows] == [["gemini"], ["cursor"]]
    assert not (home / ".claude").exists()


def test_synced_skill_runs_by_name_elsewhere_and_follows_edits(workspace, tmp_path_factory):
    source = workspace.write_skill(MANIFEST, {"states/a.md": "First"})
    workspace.run_json("sync", "--client", "cline")
    other_workspace = type(workspace)(tmp_path_factory.mktemp("elsewhere"))
    assert other_workspace.run_json("invoke", "demo")["prompt"].strip() == "First"
    (source / "states/a.md").write_text("Second one")
    assert other_workspace.run_json("state", "demo")["prompt"].strip() == "Second one"


def test_skill_with_its_own_entry_is_linked_as_it_is(workspace, home):
    source = workspace.write_skill(
        MANIFEST, {"SKILL.md": ENTRY_FILES["SKILL.md"].encode("utf-8-sig")}
    )
    workspace.run_json("sync")
    assert (home / ".claude/skills/demo").resolve() == source


def test_published_entry_file_is_installed_with_the_skillc_launcher(workspace, home):
    text = "---\nname: demo\n---\nRun `npx -y @reactive-skills/axi bootloader demo --json`.\n"
    source = workspace.write_skill(MANIFEST, {"SKILL.md": text})
    workspace.run_json("sync")
    assert "`skillc bootloader demo" in (home / ".agents/skills/demo/SKILL.md").read_text()
    assert (source / "SKILL.md").read_text() == text


def test_broken_skill_is_reported_and_the_others_are_linked(workspace, home):
    workspace.write_skill(MANIFEST.replace("GO: B", "GO: C"), name="broken")
    workspace.write_skill(MANIFEST)
    data = workspace.run_json("sync", status=1)
    assert [diagnostic["code"] for diagnostic in data["diagnostics"]] == ["unknown-state"]
    assert [path.name for path in (home / ".claude/skills").iterdir()] == ["demo"]


@pytest.mark.parametrize("arguments", [[], ["--copy"]])
def test_dry_run_writes_nothing(workspace, home, arguments):
    workspace.write_skill(MANIFEST)
    data = workspace.run_json("sync", "--dry-run", *arguments)
    assert list_statuses(data) == ["copied" if arguments else "linked"] * 2
    assert list(home.iterdir()) == []


def test_sync_never_changes_paths_that_it_did_not_create(workspace, home, snapshot_files):
    workspace.write_skill(MANIFEST)
    install_paths = [home / directory / "skills/demo" for directory in HARNESS_DIRECTORIES]
    for install_path in install_paths:
        install_path.parent.mkdir(parents=True)
    install_paths[0].mkdir()
    (install_paths[0] / "SKILL.md").write_text("Mine")
    install_paths[1].write_text("A file")
    install_paths[2].symlink_to(home / "gone")
    install_paths[3].symlink_to(install_paths[3])
    install_paths[4].symlink_to(install_paths[0])
    before = snapshot_files(*(install_path.parent for install_path in install_paths[:5]))
    for arguments in ([], ["--copy"]):
        data = workspace.run_json("sync", "--force", *arguments, status=1)
        assert list_statuses(data)[:5] == ["conflict"] * 5
    assert list_statuses(workspace.run_json("sync", "demo", "--remove")) == ["removed"] * 2
    assert snapshot_files(*(install_path.parent for install_path in install_paths[:5])) == before


@pytest.mark.parametrize("arguments", [[], ["--copy"]])
def test_source_that_is_also_the_destination_is_preserved(workspace, home, arguments):
    source = workspace.write_skill(MANIFEST)
    (home / ".claude").mkdir()
    (home / ".claude/skills").symlink_to(source.parent)
    workspace.run_json("sync", "demo", *arguments)
    assert list_statuses(workspace.run_json("sync", "demo", *arguments)) == ["unchanged"]
    assert workspace.run_json("sync", "demo", "--remove")["skills"] == []
    assert sorted(path.name for path in source.iterdir()) == ["SKILL.md", "skill.yaml"]


def test_linked_parent_directories_count_once(workspace, home):
    workspace.write_skill(MANIFEST)
    (home / "dotfiles/deep/skills").mkdir(parents=True)
    for name in (".claude", ".agents"):
        (workspace.path / name).symlink_to(home / "dotfiles/deep")
    (row,) = workspace.run_json("sync", "--project", "--client", "claude,codex")["skills"]
    assert row["harnesses"] == ["claude", "codex"]
    assert (workspace.path / ".agents/skills/demo/SKILL.md").is_file()


def test_directory_that_cannot_be_made_does_not_stop_the_others(workspace, home):
    workspace.write_skill(MANIFEST)
    (home / ".claude").symlink_to(home / "unmounted")
    data = workspace.run_json("sync", "--client", "claude,cursor", status=1)
    assert list_statuses(data) == ["failed", "linked"]


@pytest.mark.parametrize("files", [{}, ENTRY_FILES])
def test_moved_source_is_dead_until_it_is_synced_again(workspace, home, files):
    source = workspace.write_skill(MANIFEST, files)
    workspace.run_json("sync")
    moved = source.rename(workspace.path / "moved")
    assert list_statuses(workspace.run_json("sync", "--status", status=1)) == ["dead"] * 2
    assert list_statuses(workspace.run_json("sync", moved)) == ["updated"] * 2
    assert list_statuses(workspace.run_json("sync", "status")) == ["ok"] * 2
    shutil.rmtree(moved)
    assert list_statuses(workspace.run_json("sync", "demo", "--remove")) == ["removed"] * 2
    assert list((home / ".local/share/skillc/skills").iterdir()) == []


def test_removing_from_one_harness_keeps_the_others_and_the_source(workspace, home, snapshot_files):
    source = workspace.write_skill(MANIFEST, {"notes/guide.md": "Guide"})
    before = snapshot_files(source)
    workspace.run_json("sync")
    workspace.run_json("sync", "--remove", "--client", "claude")
    assert not (home / ".claude/skills/demo").is_symlink()
    assert (home / ".agents/skills/demo/SKILL.md").is_file()
    workspace.run_json("sync", "--remove")
    assert snapshot_files(home) == {}
    assert snapshot_files(source) == before


def test_copy_is_refreshed_until_it_is_edited(workspace, home):
    source = workspace.write_skill(MANIFEST, {"states/a.md": "First", ".env": "SECRET=1"})
    workspace.run_json("sync", "--copy", "--client", "claude")
    copy = home / ".claude/skills/demo"
    assert not copy.is_symlink() and not (copy / ".env").exists()
    assert workspace.run_json("invoke", copy)["prompt"].strip() == "First"
    (source / "states/a.md").write_text("Second one")
    assert list_statuses(workspace.run_json("sync", "--status", status=1)) == ["stale"]
    assert list_statuses(workspace.run_json("sync", "--copy")) == ["updated"]
    assert (copy / "states/a.md").read_text() == "Second one"
    (copy / "mine.txt").write_text("Keep me")
    for arguments in (["--copy"], [], ["--remove"]):
        assert list_statuses(workspace.run_json("sync", *arguments, status=1)) == ["conflict"]
    assert (copy / "mine.txt").read_text() == "Keep me"


def test_copy_from_a_newer_skillc_is_not_changed(workspace, home):
    workspace.write_skill(MANIFEST)
    workspace.run_json("sync", "--copy", "--client", "claude")
    marker = home / ".claude/skills/demo/.skillc-sync.json"
    marker.write_text(json.dumps({**json.loads(marker.read_text()), "format": 2}))
    assert "newer skillc" in workspace.run_json("sync", "--remove", status=2)["error"]
    assert marker.exists()


def test_project_links_stay_valid_after_the_project_moves(workspace, tmp_path_factory):
    workspace.write_skill(MANIFEST, {"notes/guide.md": "Guide"})
    workspace.write_skill(MANIFEST, ENTRY_FILES, name="own")
    workspace.run_json("sync", "--project")
    moved = type(workspace)(workspace.path.rename(tmp_path_factory.mktemp("new") / "project"))
    assert (moved.path / ".claude/skills/demo/notes/guide.md").read_text() == "Guide"
    assert list_statuses(moved.run_json("sync", "--project", "--status")) == ["ok"] * 4


def test_compatibility_flags_work(workspace, home):
    for name in ("one", "two", "three"):
        workspace.write_skill(MANIFEST, name=name)
    arguments = ["--source", "skills", "--skill", "one,two", "-t", home / "out", "--link"]
    assert list_statuses(workspace.run_json("sync", *arguments, "--no-backup")) == ["linked"] * 2
    assert sorted(path.name for path in (home / "out").iterdir()) == ["one", "two"]


def test_copy_omits_files_that_git_ignores(workspace, bin_directory):
    (bin_directory / "git").symlink_to(shutil.which("git", path=os.defpath))
    source = workspace.copy_example("red-green")
    assert workspace.execute(["git", "init"]).status == 0
    workspace.write(".gitignore", "*.pem\nprivate/\n")
    (source / "private").mkdir()
    for name in ("key.pem", "private/token", "states/key.pem", "notes.md"):
        (source / name).write_text("content")
    (source / "alias.md").symlink_to("key.pem")
    workspace.run_json("sync", "--copy", "--target", "copies")
    copy = workspace.path / "copies/red-green"
    names = {path.name for path in copy.rglob("*")}
    assert "notes.md" in names
    assert names.isdisjoint({"key.pem", "private", "token", "alias.md"})
    statuses = workspace.run_json("sync", "--status", "--target", "copies")["skills"]
    assert [result["status"] for result in statuses] == ["ok"]
