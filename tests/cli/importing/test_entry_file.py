"""Every installed SKILL.md starts a run and meets the Agent Skills specification."""

import pytest
import yaml

MANIFEST = (
    "description: Work.\ninitial_state: A\nstates: {A: {transitions: {GO: DONE}}, DONE: {}}\n"
)
INVOKE_INSTRUCTION = "Run `skillc invoke demo`.\n"


def list_diagnostic_codes(workspace):
    return [diagnostic["code"] for diagnostic in workspace.run_json("check")["diagnostics"]]


@pytest.mark.parametrize(
    ("text", "codes"),
    [
        (f"---\nname: demo\ndescription: Work.\n---\n{INVOKE_INSTRUCTION}", []),
        ("---\nname: demo\ndescription: Work.\n---\nWrite a test.\n", ["entry-starts-no-run"]),
        (INVOKE_INSTRUCTION, ["entry-format"]),
        (f"---\nname: Demo\ndescription: Work.\n---\n{INVOKE_INSTRUCTION}", ["entry-format"]),
        (f"---\nname: demo\n---\n{INVOKE_INSTRUCTION}", ["entry-format"]),
        (f"---\nname: demo\ndescription: Use: always\n---\n{INVOKE_INSTRUCTION}", ["entry-format"]),
        (
            f"---\nname: demo\ndescription: {'a' * 1025}\n---\n{INVOKE_INSTRUCTION}",
            ["entry-format"],
        ),
    ],
    ids=["valid", "prose", "no frontmatter", "name", "no description", "YAML", "long description"],
)
def test_entry_file_is_reported_and_installed_repaired(workspace, text, codes):
    workspace.write_skill(MANIFEST, {"SKILL.md": text})
    assert list_diagnostic_codes(workspace) == codes
    workspace.run_json("setup", "--client", "claude")
    _, frontmatter, body = (
        (workspace.path / ".claude/skills/demo/SKILL.md").read_text().split("---\n")
    )
    fields = yaml.safe_load(frontmatter)
    assert fields["name"] == "demo" and 0 < len(fields["description"]) <= 1024
    assert "skillc invoke demo" in body and text.split("\n")[-2] in body


@pytest.mark.parametrize("name", ["Demo", "my_skill", "a--b", "a-", "a" * 65])
def test_invalid_skill_name_is_reported(workspace, name):
    workspace.write_skill(MANIFEST, name=name)
    assert list_diagnostic_codes(workspace) == ["entry-format"]


def test_long_manifest_description_is_reported(workspace):
    workspace.write_skill(MANIFEST.replace("Work.", "word " * 300))
    assert list_diagnostic_codes(workspace) == ["entry-format"]
