"""Claude Code plugins: finding the skills of installed ones, and writing one."""

import json
import os
import re
import shutil
from pathlib import Path

import pytest

from support import SKILLC, Workspace, needs

CLAUDE = Path(os.environ.get("SKILLC_TEST_HARNESSES", "/nonexistent"), "claude")
MANIFEST = """
description: Audit ledger entries for rounding
strict_execution: true
initial_state: A
states: {A: {tools: [view_file], transitions: {GO: DONE}}, DONE: }
"""


@pytest.fixture
def install_plugin(home):
    registry = {}

    def install(name, skills_directory="skills"):
        root = home / ".claude/plugins/cache/market" / name / "1.0.0"
        plugin = Workspace(root)
        plugin.write(
            f"{skills_directory}/audit/skill.yaml",
            re.sub(r"\bA\b", name.upper(), f"name: audit\n{MANIFEST}"),
        )
        plugin.write("commands/ship.md", "Ship the release.")
        plugin.write(
            ".claude-plugin/plugin.json",
            json.dumps({"name": name, "skills": [f"./{skills_directory}"]}),
        )
        registry[f"{name}@market"] = [{"scope": "user", "installPath": str(root)}]
        (home / ".claude/plugins/installed_plugins.json").write_text(
            json.dumps({"version": 2, "plugins": registry})
        )
        (home / ".claude/settings.json").write_text(
            json.dumps({"enabledPlugins": dict.fromkeys(registry, True)})
        )

    return install


def list_skill_names(workspace):
    return [skill["name"] for skill in workspace.run_json("index")["skills"]]


def test_plugin_skills_are_matched_and_run_by_either_name(workspace, install_plugin):
    install_plugin("kit")
    install_plugin("box", "extra")
    assert list_skill_names(workspace) == ["audit", "box:audit", "box:ship", "ship"]
    assert "audit" in workspace.run("match", "audit the ledger").out
    assert workspace.run_json("invoke", "audit")["state"] == "KIT"
    assert workspace.run_json("invoke", "box:audit")["state"] == "BOX"
    assert workspace.emit("GO", skill="kit:audit")["previous_state"] == "KIT"


def test_project_can_disable_a_plugin(workspace, install_plugin):
    install_plugin("kit")
    workspace.write(
        ".claude/settings.local.json", '\ufeff{"enabledPlugins": {"kit@market": false}}'
    )
    assert list_skill_names(workspace) == []
    assert workspace.run("invoke", "kit:audit").status == 2


@pytest.mark.parametrize("text", ["{", '{"plugins": {"kit@market": [3, {"installPath": null}]}}'])
def test_damaged_registry_does_not_hide_other_skills(workspace, home, install_plugin, text):
    install_plugin("kit")
    workspace.write_skill(MANIFEST)
    (home / ".claude/plugins/installed_plugins.json").write_text(text)
    assert list_skill_names(workspace) == ["demo"]


def test_rebuild_replaces_only_its_own_files(workspace):
    workspace.write_skill(MANIFEST, {".env": "secret", ".gitignore": "*.key", "a.key": "secret"})
    obsolete = workspace.write_skill(MANIFEST, name="obsolete")
    manifest_path = workspace.write(
        "kit/.claude-plugin/plugin.json", '{"name": "mine", "version": "2.0.0"}'
    )
    notes = workspace.write("kit/skills/notes/SKILL.md", "Mine.")
    assert workspace.run_json("build", "--plugin", "kit")["plugin"] == "kit"
    first_manifest = json.loads(manifest_path.read_text())
    assert sorted(os.listdir(workspace.path / "kit/skills/demo")) == ["SKILL.md", "skill.yaml"]
    assert workspace.run("build", "--plugin", "kit", "--check").status == 0

    shutil.rmtree(obsolete)
    shutil.rmtree(workspace.path / "generated/obsolete")
    workspace.run_json("build")
    assert workspace.run("build", "--plugin", "kit", "--check").status == 1
    workspace.run_json("build", "--plugin", "kit")
    manifest = json.loads(manifest_path.read_text())
    assert (manifest["name"], manifest["version"][:6]) == ("mine", "2.0.0+")
    assert manifest["version"] != first_manifest["version"]
    assert sorted(os.listdir(workspace.path / "kit/skills")) == ["demo", "notes"]
    assert notes.read_text() == "Mine."
    for path in filter(Path.is_file, (workspace.path / "kit").rglob("*")):
        assert str(workspace.path) not in path.read_text() and SKILLC not in path.read_text()


@pytest.mark.parametrize("directory", [".", "skills/demo/plugin"])
def test_plugin_is_not_written_over_its_sources(workspace, directory):
    source = workspace.write_skill(MANIFEST)
    assert workspace.run("build", "--plugin", directory).status == 2
    assert os.listdir(source) == ["skill.yaml"]


@needs(CLAUDE.exists(), "Claude Code in SKILLC_TEST_HARNESSES")
def test_claude_code_validates_and_installs_the_plugin(workspace, home, tmp_path_factory):
    workspace.write_skill(MANIFEST)
    workspace.run_json("build", "--plugin", "plugins/kit")
    marketplace = {
        "name": "market",
        "owner": {"name": "Test"},
        "plugins": [{"name": "kit", "source": "./plugins/kit"}],
    }
    workspace.write(".claude-plugin/marketplace.json", json.dumps(marketplace))
    environment = {
        "PATH": f"{Path(SKILLC).parent}{os.pathsep}{os.environ['PATH']}",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    }
    commands = {
        "plugin validate plugins/kit": "Validation passed",
        "plugin marketplace add ./": "market",
        "plugin install kit@market": "installed",
        "mcp list": "plugin:kit:skillc",
    }
    for command, expected in commands.items():
        result = workspace.execute([CLAUDE, *command.split()], env=environment)
        assert result.status == 0 and expected in result.out, result

    project = Workspace(tmp_path_factory.mktemp("project"))
    assert project.run_json("invoke", "kit:demo")["state"] == "A"
    hooks = json.loads((workspace.path / "plugins/kit/hooks/hooks.json").read_text())["hooks"]

    def run_hook(name, **fields):
        event = {"hook_event_name": name, "session_id": "s", "cwd": str(project.path), **fields}
        command = hooks[name][0]["hooks"][0]["command"]
        return project.execute(["sh", "-c", command], json.dumps(event), environment).out

    run_hook("PostToolUse", tool_name="Skill", tool_input={"skill": "kit:demo"}, tool_response={})
    assert '"deny"' in run_hook("PreToolUse", tool_name="Write", tool_input={"file_path": "a.txt"})


@pytest.mark.parametrize(
    "name",
    [
        "settings.json",
        "plugins/installed_plugins.json",
        "plugins/cache/market/kit/1.0.0/.claude-plugin/plugin.json",
    ],
)
def test_invalid_plugin_file_is_reported(workspace, home, install_plugin, name):
    install_plugin("kit", "extra")
    (path := home / ".claude" / name).write_text('{\n"a": }')
    [warning] = [
        diagnostic
        for diagnostic in workspace.run_json("index")["diagnostics"]
        if diagnostic["severity"] == "warning"
    ]
    assert (warning["code"], warning["file"], warning["line"]) == ("unreadable-file", str(path), 2)
    error = workspace.run("invoke", "kit:audit").err
    assert str(path) in error and "not valid JSON" in error
