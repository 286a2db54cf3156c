import json

import pytest
import yaml

from skillc.semantics.schema import create_manifest_schema
from skillc_cli.operations.authoring import WORKFLOW_TEMPLATES, create_skill
from skillc_cli.operations.inspection import load_skill
from skillrt.base.errors import SkillError


def test_minimal_skill_passes_check_and_test_and_runs(workspace):
    result = workspace.run_json("init", "demo")
    assert result["path"] == "skills/demo"
    assert result["files"] == ["SKILL.md", "skill.schema.json", "skill.yaml"]
    assert workspace.run_json("check", "demo", "--strict") == {"diagnostics": []}
    assert workspace.run_json("test", "demo")["transitions"] == {"covered": 1, "total": 1}
    assert workspace.run_json("invoke", "demo")["state"] == "START"
    assert workspace.emit("DONE")["view"]["status"] == "completed"
    assert workspace.run_json("build", "demo")["diagnostics"] == []


@pytest.mark.parametrize("template", WORKFLOW_TEMPLATES)
def test_template_accepts_any_test_command_and_has_no_diagnostics(workspace, template):
    command = "cd \"my  app\" && A='{{x}}' make test # \\1 é\nname: $HOME"
    workspace.run_json("init", "demo", "--template", template, "--test-command", command)
    skill = load_skill(str(workspace.path / "skills/demo"))
    assert (skill.name, skill.default_context["test_command"]) == ("demo", command)
    assert workspace.run_json("check", "demo", "--strict") == {"diagnostics": []}
    report = workspace.run_json("test", "demo")
    assert report["passed"] >= 3 and report["uncovered"] == []


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        (["--template", "../skills"], "no template"),
        (["--test-command", "make"], "needs --template"),
        (["--template", "tdd", "--test-command", " "], "is empty"),
    ],
)
def test_invalid_template_options_write_nothing(workspace, options, expected_message):
    assert expected_message in workspace.run_json("init", "demo", *options, status=2)["error"]
    assert not (workspace.path / "skills").exists()


def test_manifest_points_to_a_schema_beside_it(tmp_path):
    create_skill("demo", str(tmp_path))
    first_line = (tmp_path / "demo/skill.yaml").read_text().splitlines()[0]
    path = first_line.removeprefix("# yaml-language-server: $schema=")
    assert json.loads((tmp_path / "demo" / path).read_text()) == create_manifest_schema()
    assert [entry.name for entry in tmp_path.iterdir()] == ["demo"]


@pytest.mark.parametrize("name", ["123", "true", "My_Skill", "café", "技能"])
def test_special_names_and_descriptions_are_preserved(tmp_path, name):
    description = 'Use when: "quoted" # {{braces}} $name \\ 🙂'
    directory = create_skill(name, str(tmp_path), description + "\n").path
    skill = load_skill(directory)
    assert (skill.name, skill.description) == (name, description)
    frontmatter = yaml.safe_load(skill.entry.text.split("---\n")[1])
    assert frontmatter == {"name": name, "description": description}


@pytest.mark.parametrize(
    ("name", "expected_help"),
    [
        ("My Skill", "init my-skill`"),
        ("../up", "init up`, with --dir"),
        ("..", "init my-skill`"),
        ("", "init my-skill`"),
        ("x" * 65, "x" * 64 + "`"),
    ],
)
def test_invalid_name_writes_nothing(tmp_path, name, expected_help):
    with pytest.raises(SkillError) as error:
        create_skill(name, str(tmp_path / "skills"))
    assert expected_help in error.value.help and not any(tmp_path.iterdir())


def test_existing_path_is_not_changed(workspace):
    existing = workspace.write("elsewhere/demo/skill.yaml", "mine")
    (workspace.path / "elsewhere/link").symlink_to("missing")
    for name in ("demo", "link"):
        result = workspace.run("init", name, "--dir", "elsewhere")
        assert result.status == 2 and "already exists" in result.err
    assert list(existing.parent.iterdir()) == [existing] and existing.read_text() == "mine"
