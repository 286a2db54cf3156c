import json
import shutil
import sys
import tomllib
from pathlib import Path

import pytest

from support import SKILLC, Workspace

SETTINGS = '{\n  // Mine\n  "theme": "dark"\n}\n'


def filter_by_status(data, status):
    return [(row["what"], *row["harnesses"]) for row in data["settings"] if row["status"] == status]


def read_server_entry(path):
    return json.loads(path.read_text())["mcpServers"]["skillc"]


def test_setup_installs_skill_server_and_enforcing_hooks(workspace, home, snapshot_files):
    workspace.copy_example("code-review")
    (home / ".claude").mkdir()
    workspace.run_json("setup")
    assert snapshot_files(home) == {}
    assert (workspace.path / ".claude/skills/code-review/SKILL.md").is_file()
    assert read_server_entry(workspace.path / ".mcp.json") == {"command": "skillc", "args": ["mcp"]}
    assert not (workspace.path / ".gemini").exists()

    workspace.write_skill(
        "strict_execution: true\ninitial_state: A\n"
        "states: {A: {tools: [view_file], transitions: {GO: B}}, B: {}}"
    )
    hooks = json.loads((workspace.path / ".claude/settings.json").read_text())["hooks"]

    def send_event(name, **fields):
        event = {"hook_event_name": name, "session_id": "s", "cwd": str(workspace.path), **fields}
        command = hooks[name][0]["hooks"][0]["command"]
        return workspace.execute(["/bin/sh", "-c", command], input=json.dumps(event))

    tool_response = {"stdout": workspace.run("invoke", "demo").out}
    tool_input = {"command": "skillc invoke demo"}
    send_event("PostToolUse", tool_name="Bash", tool_input=tool_input, tool_response=tool_response)
    hook_result = send_event("PreToolUse", tool_name="Write", tool_input={"file_path": "cart.py"})
    assert hook_result.json["hookSpecificOutput"]["permissionDecision"] == "deny"


@pytest.mark.parametrize("scope", [[], ["--global"]])
def test_setup_is_idempotent_and_removal_restores_every_file(
    workspace, home, snapshot_files, scope
):
    workspace.copy_example("red-green")
    root = home if scope else workspace.path
    (root / ".gemini").mkdir()
    (root / ".gemini/settings.json").write_text(SETTINGS)
    before = snapshot_files(home, workspace.path, with_inodes=False)
    dry_run_report = workspace.run_json("setup", "--force", "--dry-run", *scope)
    assert snapshot_files(home, workspace.path, with_inodes=False) == before
    report = workspace.run_json("setup", "--force", *scope)
    assert (report["settings"], report["skills"]) == (
        dry_run_report["settings"],
        dry_run_report["skills"],
    )
    assert "// Mine" in (root / ".gemini/settings.json").read_text()
    codex = tomllib.loads((root / ".codex/config.toml").read_text())
    assert codex["mcp_servers"]["skillc"]["command"] == (SKILLC if scope else "skillc")
    assert workspace.run_json("doctor")["healthy"]
    installed = snapshot_files(home, workspace.path)
    assert filter_by_status(workspace.run_json("setup", "--force", *scope), "registered") == []
    assert snapshot_files(home, workspace.path) == installed
    workspace.run_json("setup", "--remove", *scope)
    after = snapshot_files(home, workspace.path, with_inodes=False)
    after.pop(workspace.path / ".skillc/.gitignore", None)
    assert after == before


def test_removal_deletes_only_files_that_setup_created(workspace):
    workspace.copy_example("red-green")
    user_files = {
        ".mcp.json": "{}",
        ".gemini/settings.json": '{"hooks": {"AfterTool": []}}',
        ".codex/config.toml": "",
    }
    for name, text in user_files.items():
        workspace.write(name, text)
    (workspace.path / ".cursor/skills").mkdir(parents=True)
    before = set(workspace.path.rglob("*"))
    workspace.run_json("setup", "--force", "--absolute")
    workspace.run_json("setup", "--force")
    workspace.run_json("setup", "--remove", "--client", "claude")
    workspace.run_json("setup", "--remove")
    shutil.rmtree(workspace.path / ".skillc")
    assert set(workspace.path.rglob("*")) == before
    assert {name: (workspace.path / name).read_text() for name in user_files} == user_files


def test_project_settings_hold_no_path_and_block_nothing_without_skillc(workspace, bin_directory):
    rows = workspace.run_json("setup", "--force")["settings"]
    paths = (workspace.path / row["path"] for row in rows)
    texts = {path: path.read_text() for path in paths}
    assert not any(str(Path(SKILLC).parent) in text for text in texts.values())
    (bin_directory / "skillc").unlink()
    for name in (".claude/settings.json", ".gemini/settings.json", ".github/hooks/skillc.json"):
        for event, (entry,) in json.loads(texts[workspace.path / name])["hooks"].items():
            command = entry.get("hooks", [entry])[0]["command"]
            result = workspace.execute(["/bin/sh", "-c", command], input="{}")
            assert (result.status, result.out) == (127 if event == "SessionStart" else 0, "")
    assert "add it to PATH" in workspace.run("doctor").out


def test_edited_plugin_is_repaired_and_a_foreign_one_is_kept(workspace):
    foreign_plugin = workspace.write(".cline/plugins/skillc.js", "// My skillc plugin")
    data = workspace.run_json("setup", "--client", "cline,opencode", status=1)
    assert filter_by_status(data, "failed") == [("hooks", "cline")]
    plugin = workspace.path / ".opencode/plugins/skillc.js"
    generated = plugin.read_text()
    plugin.write_text(generated + "// edited")
    assert filter_by_status(workspace.run_json("doctor", status=1), "dead") == [
        ("hooks", "opencode")
    ]
    workspace.run_json("setup", "--client", "opencode")
    assert plugin.read_text() == generated
    workspace.run_json("setup", "--remove")
    assert (plugin.exists(), foreign_plugin.read_text()) == (False, "// My skillc plugin")


def test_hook_that_misses_tools_is_reported_and_repaired(workspace):
    workspace.run_json("setup", "--client", "claude")
    (workspace.path / ".mcp.json").unlink()
    path = workspace.path / ".claude/settings.json"
    data = json.loads(path.read_text())
    data["hooks"]["PreToolUse"][0]["matcher"] = "Nope"
    path.write_text(json.dumps(data))
    assert '"matcher"' in workspace.run_json("doctor", status=1)["settings"][0]["reason"]
    workspace.run_json("setup", "--client", "claude")
    assert [*map(list, json.loads(path.read_text())["hooks"]["PreToolUse"])] == [["hooks"]]


def test_malformed_or_read_only_file_is_not_changed(workspace):
    malformed_file = workspace.write(".claude/settings.json", '{"hooks": ')
    read_only_file = workspace.write(".cursor/mcp.json", "{}")
    read_only_file.chmod(0o444)
    data = workspace.run_json("setup", status=1)
    assert filter_by_status(data, "failed") == [("hooks", "claude"), ("server", "cursor")]
    assert filter_by_status(data, "registered") == [("server", "claude"), ("hooks", "cursor")]
    assert (malformed_file.read_text(), read_only_file.read_text()) == ('{"hooks": ', "{}")


def test_setup_preserves_a_symlink_and_its_permissions(workspace, home):
    link_target = workspace.write("dotfiles/claude.json", "{}")
    link_target.chmod(0o600)
    (home / ".claude.json").symlink_to(link_target)
    workspace.run_json("setup", "--global")
    assert read_server_entry(link_target)["args"] == ["mcp"]
    workspace.run_json("setup", "--global", "--remove")
    assert (home / ".claude.json").is_symlink()
    assert (json.loads(link_target.read_text()), link_target.stat().st_mode & 0o777) == ({}, 0o600)


def test_paths_with_spaces_work_and_doctor_reports_dead_components(tmp_path, home):
    workspace = Workspace(tmp_path / "my project")
    source = workspace.copy_example("red-green")
    (tools_directory := tmp_path / "Jo's tools $HOME").mkdir()
    launcher = Path(shutil.copy(SKILLC, tools_directory))
    assert (
        workspace.execute(
            [launcher, "setup", "--client", "gemini", "--as-axi", "--absolute"]
        ).status
        == 0
    )
    components = [("server", "gemini"), ("hooks", "gemini"), ("launcher",), ("launcher",)]
    assert filter_by_status(workspace.run_json("doctor"), "ok") == components
    launcher.write_text("#!/bin/sh\necho 'No module named skillc_cli' >&2\nexit 1\n")
    shutil.rmtree(source)
    data = workspace.run_json("doctor", status=1)
    assert filter_by_status(data, "dead") == components
    assert "No module named skillc_cli" in data["settings"][0]["reason"]
    assert [row["status"] for row in data["skills"]] == ["dead"]


def test_doctor_names_missing_and_disabled_hooks(workspace):
    assert not workspace.run_json("doctor", status=1)["healthy"]
    workspace.run_json("setup", "--client", "claude")
    (workspace.path / ".mcp.json").unlink()
    local_settings = workspace.write(".claude/settings.local.json", '{"disableAllHooks": true}')
    assert "switched off" in workspace.run("doctor").out
    local_settings.unlink()
    path = workspace.path / ".claude/settings.json"
    path.write_text(path.read_text().replace('"Stop"', '"Other"'))
    assert "no hook for Stop" in workspace.run("doctor").out


def test_doctor_does_not_run_a_program_that_came_with_the_project(workspace):
    workspace.write("bin/skillc", "#!/bin/sh\n: > ran\n").chmod(0o755)
    server = {"command": "bin/skillc", "args": ["mcp"]}
    workspace.write(".mcp.json", json.dumps({"mcpServers": {"skillc": server}}))
    assert filter_by_status(workspace.run_json("doctor", status=1), "dead") == [
        ("server", "claude", "copilot")
    ]
    workspace.write("skillc_cli", ": > ran\n")
    server = {"command": "/bin/bash", "args": ["-P", "-m", "skillc_cli", "mcp"]}
    workspace.write(".mcp.json", json.dumps({"mcpServers": {"skillc": server}}))
    assert [row["status"] for row in workspace.run_json("doctor")["settings"]] == ["skipped"]
    assert not (workspace.path / "ran").exists()


def test_installed_model_program_is_offered_but_not_chosen(workspace, home, bin_directory):
    (bin_directory / "claude").touch(0o755)
    config = home / ".config/skillc/config.json"
    assert "skillc setup --judge claude" in workspace.run("setup").out
    assert not config.exists()
    assert "not on PATH" in workspace.run_json("setup", "--judge", "gemini", status=2)["error"]
    config.parent.mkdir(parents=True)
    config.write_text('{"models": {"fast": "haiku"}}')
    workspace.run_json("setup", "--judge", "claude")
    assert json.loads(config.read_text()) == {"models": {"fast": "haiku"}, "judge": "claude"}
    assert workspace.run_json("setup")["judges_on_offer"] == []
    (bin_directory / "claude").unlink()
    assert ("judge",) in filter_by_status(workspace.run_json("doctor", status=1), "dead")


def test_aliases_run_skillc_and_replace_no_other_program(workspace, home):
    workspace.copy_example("red-green")
    (home / ".local/bin").mkdir(parents=True)
    (home / ".local/bin/axi").write_text("Theirs")
    assert filter_by_status(workspace.run_json("setup", "--as-axi", status=1), "failed") == [
        ("launcher",)
    ]
    launcher = home / ".local/bin/reactive-skills-axi"
    command = [launcher, "emit", "red-green", "TEST_RAN", '{"exit_code": 1}', "--output=compact-v1"]
    assert workspace.execute(command).json["view"]["state"] == "GREEN"
    workspace.run_json("setup", "--as-axi", "--remove")
    assert [path.read_text() for path in launcher.parent.iterdir()] == ["Theirs"]


def test_home_directory_is_not_made_a_project(workspace, home):
    source = workspace.copy_example("red-green")
    workspace.run_json("setup", source, "--workspace", home, "--client", "claude")
    assert (home / ".claude.json").exists() and (home / ".claude/skills/red-green").exists()
    assert not (home / ".skillc").exists() and not (home / ".mcp.json").exists()


def test_setup_without_a_harness_is_an_error(workspace):
    assert "--client" in workspace.run_json("setup", status=2)["help"]


def test_setup_installs_a_built_skill_when_run_as_a_module(workspace):
    workspace.run_json("build", source := workspace.copy_example("red-green"))
    shutil.rmtree(source)
    command = [sys.executable, "-m", "skillc_cli", "setup", "--client", "cursor", "--absolute"]
    assert workspace.execute(command).status == 0
    installed_path = workspace.path / ".cursor/skills/red-green"
    assert installed_path.resolve() == workspace.path / "generated/red_green"
    assert filter_by_status(workspace.run_json("doctor"), "ok") == [
        ("server", "cursor"),
        ("hooks", "cursor"),
    ]
    workspace.run_json("setup")
    assert read_server_entry(workspace.path / ".cursor/mcp.json")["command"] == "skillc"
