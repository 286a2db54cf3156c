"""skillc import, through the real program."""

import os

import pytest
import yaml

from support import read_tree


def list_diagnostic_codes(result):
    return [diagnostic["code"] for diagnostic in result["diagnostics"]]


def test_imported_skill_checks_builds_and_delivers_each_line_once(workspace, source):
    original = read_tree(source.parent)
    (skill,) = workspace.run_json("import", "vendor/demo")["skills"]
    assert [step["title"] for step in skill["steps"]] == ["Reproduce", "Fix", "Report"]
    assert workspace.run_json("check", "demo", "--strict") == {"diagnostics": []}
    workspace.run_json("build", "demo")

    directory = workspace.path / skill["path"]
    view = workspace.run_json("invoke", "demo")
    delivered_texts = [(directory / "SKILL.md").read_text()]
    for step in skill["steps"]:
        assert view["state"] == step["state"] and step["title"] in view["prompt"]
        delivered_texts.append(view["prompt"])
        view = workspace.emit(step["signal"])["view"]
    assert view["status"] == "completed"
    lines = "\n".join(delivered_texts).split("\n")
    assert {lines.count(line) for line in source.read_text().split("\n")[5:] if line} == {1}
    assert "license: MIT" in delivered_texts[0] and "skillc invoke demo" in delivered_texts[0]
    assert (directory / "references/guide.md").read_text() == "A guide.\n"
    assert os.access(directory / "scripts/run.sh", os.X_OK)
    assert read_tree(source.parent) == original


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace('"', ""),
    ],
    ids=["byte order mark", "CRLF", "invalid YAML"],
)
def test_file_format_makes_no_difference(workspace, source, transform):
    workspace.run_json("import", "vendor", "--out", "clean")
    source.write_bytes(transform(source.read_text()).encode())
    workspace.run_json("import", "vendor", "--out", "changed")
    assert read_tree(workspace.path / "changed") == read_tree(workspace.path / "clean")


def test_gate_refuses_the_signal_until_its_command_succeeds(workspace, source):
    report = workspace.run("import", source, "--gate", "reproduce=cat '{{x}}' | grep -q ok").out
    assert report.count("rests on the agent's word") == 2
    assert (
        workspace.emit("REPRODUCE_DONE", {"exit_code": 0}, status=1)["view"]["state"] == "REPRODUCE"
    )
    workspace.write("{{x}}", "ok")
    assert workspace.emit("REPRODUCE_DONE")["view"]["state"] == "FIX"


@pytest.mark.parametrize("gate", ["FIXX=true", "FIX", "FIX=", "FIX=echo 'a"])
def test_invalid_gate_writes_nothing(workspace, source, gate):
    assert workspace.run("import", source, "--gate", gate).status == 2
    assert not (workspace.path / "skills").exists()


def test_sub_steps_run_in_order_and_a_phase_gate_guards_the_last(workspace):
    workspace.write("demo.md", "## Phase 1: A\n### Step 1: Done\n### Step 2: Done\n## Phase 2: Z\n")
    steps = workspace.run_json("import", "demo.md", "--gate", "STEP_1=false")["skills"][0]["steps"]
    assert [step["gate"] for step in steps] == [None, "false", None]
    assert workspace.emit(steps[0]["signal"])["view"]["state"] == steps[1]["state"]
    workspace.emit(steps[1]["signal"], status=1)


def test_library_import_reads_skills_and_commands_and_skips_an_invalid_file(workspace, source):
    workspace.write("vendor/docs/notes.md", "Not a command.")
    workspace.write(
        "vendor/commands/Ship It.md", "---\nargument-hint: [a] [b]\n---\nShip [it](it.txt)."
    )
    workspace.write("vendor/commands/it.txt", "It.")
    workspace.write("vendor/commands/demo.toml", 'prompt = "Explain {{args}}."')
    workspace.write("vendor/commands/latin.md", b"caf\xe9")
    result = workspace.run_json("import", "vendor", status=1)
    assert [skill["name"] for skill in result["skills"]] == ["demo", "ship-it", "demo-2"]
    assert list_diagnostic_codes(result) == ["duplicate-name", "encoding"]
    assert workspace.run_json("check", "--strict") == {"diagnostics": []}
    entry = (workspace.path / "skills/ship-it/SKILL.md").read_text()
    assert yaml.safe_load(entry.split("---")[1])["argument-hint"] == "[a] [b]"
    assert (workspace.path / "skills/ship-it/it.txt").exists()


def test_skill_without_steps_is_one_state(workspace):
    workspace.write("demo.md", f"---\ndescription: {'word ' * 300}end\n---\nBe kind.\n")
    assert "the skill is one state" in workspace.run("import", "demo.md").out
    assert workspace.run_json("check", "demo", "--strict") == {"diagnostics": []}
    assert "word end" in (workspace.path / "skills/demo/SKILL.md").read_text()


@pytest.mark.parametrize("output_directory", ["skills", "vendor"])
def test_existing_directory_is_not_overwritten(workspace, source, output_directory):
    workspace.write("skills/demo/notes.txt", "Mine.")
    original = read_tree(workspace.path)
    result = workspace.run_json("import", source, "--out", output_directory, status=2)
    assert list_diagnostic_codes(result) == ["destination-exists"]
    assert read_tree(workspace.path) == original


def test_private_files_and_links_that_leave_the_source_are_not_copied(workspace, source):
    workspace.write("vendor/demo/.gitignore", "token.txt\n")
    workspace.write("vendor/demo/token.txt", "secret")
    workspace.write("vendor/demo/.env", "secret")
    (source.parent / "outside").symlink_to(workspace.write("private.txt", "secret"))
    (source.parent / "docs").symlink_to("references")
    assert list_diagnostic_codes(workspace.run_json("import", source)) == ["skipped-file"] * 3
    assert b"secret" not in read_tree(workspace.path / "skills").values()
    assert os.readlink(workspace.path / "skills/demo/docs") == "references"


def test_link_outside_the_skill_leads_to_the_source(workspace, source):
    workspace.write("vendor/shared.md", "Shared.")
    source.write_text(source.read_text() + "See [this](../shared.md).\n")
    assert list_diagnostic_codes(workspace.run_json("import", source)) == ["outside-link"]
    assert "`../../vendor/demo/`" in (workspace.path / "skills/demo/SKILL.md").read_text()


def test_check_option_reports_deleted_and_unreachable_text(workspace, source):
    workspace.run_json("import", source)
    assert workspace.run_json("import", "--check", "skills/demo") == {"diagnostics": []}
    manifest = workspace.path / "skills/demo/skill.yaml"
    manifest.write_text(manifest.read_text().replace("target: REPORT", "target: DONE"))
    workspace.write("skills/demo/states/fix.md", "## Step 2: Fix\nChange the code.\n")
    diagnostics = workspace.run_json("import", "--check", "skills/demo", status=1)["diagnostics"]
    assert [diagnostic["message"].partition(": ")[2] for diagnostic in diagnostics] == [
        "Keep the change small.",
        "## Step 3: Report",
        "Tell the user.",
    ]


def test_launcher_names_reach_the_agent_unchanged(workspace):
    rule, step = "Never run `axi emit a B`.", "Run `npx -y @reactive-skills/axi state a`."
    workspace.write("vendor/demo/SKILL.md", f"{rule}\n## Step 1: A\n{step}\n## Step 2: B\n")
    workspace.run_json("import", "vendor/demo")
    workspace.run_json("setup", "--client", "claude")
    assert step in workspace.run_json("invoke", "demo")["prompt"]
    assert (workspace.path / ".claude/skills/demo/SKILL.md").read_text().count(rule) == 2


def test_entry_file_repeats_the_placeholders_of_steps(workspace):
    step = "Run ${CLAUDE_SKILL_DIR}/a.sh $ARGUMENTS $1, and check $ARGUMENTS."
    workspace.write("vendor/demo/SKILL.md", f"## Step 1: A\n{step}\n## Step 2: B\n")
    workspace.run_json("import", "vendor/demo")
    lines = (workspace.path / "skills/demo/SKILL.md").read_text().splitlines()
    assert [line for line in lines if "$" in line] == [
        "In the steps, the variable CLAUDE_SKILL_DIR stands for: ${CLAUDE_SKILL_DIR}",
        "In the steps, the variable ARGUMENTS stands for: $ARGUMENTS",
    ]
    assert step in workspace.run_json("invoke", "demo")["prompt"]


@pytest.mark.parametrize("path", [".claude/skills/demo/SKILL.md", ".claude/commands/demo.md"])
def test_source_that_a_harness_loads_is_reported_until_it_is_moved(workspace, source, path):
    def list_problems():
        results = workspace.run_json("doctor", status=1)["settings"]
        return [result["reason"] for result in results if result["what"] == "import"]

    installed_path = workspace.write(path, source.read_text())
    assert list_diagnostic_codes(workspace.run_json("import", path)) == ["installed-source"]
    (problem,) = list_problems()
    assert path in problem
    installed_path.unlink()
    installed_path.parent.rmdir()
    workspace.run_json("setup", "--client", "claude")
    assert "import" not in [result["what"] for result in workspace.run_json("doctor")["settings"]]
    assert workspace.run_json("import", source)["diagnostics"] == []


@pytest.mark.parametrize("reference", ["demo", "skills"])
def test_text_check_takes_a_name_or_a_directory_of_skills(workspace, source, reference):
    workspace.run_json("import", source)
    workspace.write("skills/demo/states/report.md", "## Step 3: Report\n")
    assert list_diagnostic_codes(workspace.run_json("import", "--check", reference, status=1)) == [
        "lost-text"
    ]
