"""Importing a newer version of a source."""

import pytest
import yaml


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.fixture
def skill_directory(workspace, source):
    workspace.run_json("import", source, "--gate", "REPRODUCE=true")
    return workspace.path / "skills/demo"


def test_unchanged_source_changes_nothing(workspace, source, skill_directory):
    replace_text(skill_directory / "states/fix.md", "small", "tiny")
    (skill,) = workspace.run_json("import", source)["skills"]
    assert (skill["status"], skill["steps"][0]["gate"]) == ("unchanged", "true")
    assert "tiny" in (skill_directory / "states/fix.md").read_text()


def test_new_step_and_new_title_keep_the_local_edits(workspace, source, skill_directory):
    guard = "target: REPORT\n        guard: payload.ok == true  # our rule"
    replace_text(skill_directory / "skill.yaml", "target: REPORT", guard)
    replace_text(skill_directory / "states/fix.md", "small", "tiny")
    replace_text(source, "Step 2: Fix", "Step 2: Repair")
    replace_text(source, "## Step 3: Report", "## Step 3: Review\n\nRead it.\n\n## Step 4: Report")
    workspace.write("vendor/demo/references/guide.md", "A new guide.\n")
    (workspace.path / "vendor/demo/scripts/run.sh").unlink()

    steps = workspace.run_json("import", source)["skills"][0]["steps"]
    assert [step["state"] for step in steps] == ["REPRODUCE", "FIX", "REVIEW", "REPORT"]
    assert "# our rule" in (skill_directory / "skill.yaml").read_text()
    prompt = workspace.emit("REPRODUCE_DONE")["view"]["prompt"]
    assert "Repair" in prompt and "tiny" in prompt
    workspace.emit("FIX_DONE", {"ok": False}, status=1)
    assert workspace.emit("FIX_DONE", {"ok": True})["view"]["state"] == "REVIEW"
    assert (skill_directory / "references/guide.md").read_text() == "A new guide.\n"
    assert not (skill_directory / "scripts/run.sh").exists()


def test_conflict_keeps_both_versions_until_it_is_resolved(workspace, source, skill_directory):
    replace_text(skill_directory / "states/fix.md", "small", "tiny")
    replace_text(source, "small", "large")
    replace_text(source, "Tell the user.", "Tell the team.")
    for _ in range(2):
        (diagnostic,) = workspace.run_json("import", source, status=1)["diagnostics"]
        assert (diagnostic["code"], diagnostic["file"]) == (
            "import-conflict",
            "skills/demo/states/fix.md",
        )
    assert "tiny" in (skill_directory / "states/fix.md").read_text()
    assert "large" in (skill_directory / "states/fix.md.new").read_text()
    assert "team" in (skill_directory / "states/report.md").read_text()
    (skill_directory / "states/fix.md.new").unlink()
    assert workspace.run_json("import", source)["diagnostics"] == []


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("description: Report", "description: Report\n    tools: []", "states.REPORT"),
        ("states:", "invariants: [{reach: DONE, only_after: [REPORT]}]\nstates:", "REPORT"),
    ],
)
def test_removed_step_that_local_edits_need_is_a_conflict(
    workspace, source, skill_directory, old, new, cause
):
    replace_text(skill_directory / "skill.yaml", old, new)
    manifest = (skill_directory / "skill.yaml").read_text()
    replace_text(source, "## Step 3: Report\n\nTell the user.\n", "")
    (diagnostic,) = workspace.run_json("import", source, status=1)["diagnostics"]
    assert cause in diagnostic["message"]
    assert (skill_directory / "skill.yaml").read_text() == manifest
    assert (skill_directory / "states/report.md").exists()


def test_removed_step_with_a_gate_is_a_conflict(workspace, source, skill_directory):
    text = source.read_text()
    source.write_text(text[: text.index("## Step 1")] + text[text.index("## Step 2") :])
    (diagnostic,) = workspace.run_json("import", source, status=1)["diagnostics"]
    assert "REPRODUCE" in diagnostic["message"]
    assert "observe" in (skill_directory / "skill.yaml").read_text()


def test_source_is_recognised_by_its_text_and_not_only_its_name(workspace, source, skill_directory):
    workspace.write("other/demo.md", "Another skill entirely.")
    result = workspace.run_json("import", "other/demo.md", status=2)
    assert result["diagnostics"][0]["code"] == "destination-exists"
    workspace.write("v2/demo.md", source.read_text().replace("small", "large"))
    assert workspace.run_json("import", "v2/demo.md")["skills"][0]["status"] == "updated"


def test_report_shows_the_gates_of_the_edited_manifest(workspace, source, skill_directory):
    manifest = yaml.safe_load((skill_directory / "skill.yaml").read_text())
    manifest["states"]["REPRODUCE"]["transitions"]["REPRODUCE_DONE"] = "FIX"
    gate = {"observe": {"command": ["make", "test"]}, "guard": "payload.exit_code == 0"}
    manifest["states"]["FIX"]["transitions"]["FIX_DONE"] |= gate
    (skill_directory / "skill.yaml").write_text(yaml.safe_dump(manifest))
    steps = workspace.run_json("import", source)["skills"][0]["steps"]
    assert [step["gate"] for step in steps] == [None, "make test", None]


@pytest.mark.parametrize("options", [[], ["--copy"]], ids=["link", "copy"])
def test_installed_entry_file_is_not_read_as_a_newer_source(workspace, source, options):
    workspace.run_json("import", source)
    workspace.run_json("setup", "--client", "claude", *options)
    result = workspace.run_json("import", ".claude/skills/demo/SKILL.md", status=2)
    assert [diagnostic["code"] for diagnostic in result["diagnostics"]] == ["skipped-file"]
    assert workspace.run_json("invoke", "demo")["state"] == "REPRODUCE"
