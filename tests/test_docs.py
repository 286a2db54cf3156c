"""Tests that the manual's examples run, its links resolve, and it covers every code and command."""

import json
import os
import re
import sys

import pytest

from skillc.pipeline import compile_skill
from skillc.sources import Sources
from skillc_cli.commands import COMMAND_NAMES
from skillrt.expressions.guard import MissingFact
from skillrt.expressions.js import JsError
from support import ROOT, SKILLC, compile_chart

DOCS_DIRECTORY = ROOT / "docs"
REFERENCE_DIRECTORY = DOCS_DIRECTORY / "reference"
PAGES = [ROOT / "README.md", *sorted(DOCS_DIRECTORY.rglob("*.md"))]
CODE_BLOCK = re.compile(r"(?:`([^`\n]+)`:\n\n)?```(\w+)\n(.*?)```", re.S)
DIAGNOSTIC_ENTRIES = re.findall(
    r"### `([\w-]+)`\n(.*?)```diff\n(.*?)```",
    (REFERENCE_DIRECTORY / "diagnostics.md").read_text(),
    re.S,
)


def run_python(workspace, code):
    result = workspace.execute([sys.executable, "-c", code], env={"PYTHONPATH": "generated"})
    assert result.status == 0, result


def run_console_session(workspace, session):
    """Run each `$` line of `session`, and match the lines after it in its output. `...` is a wildcard."""
    path = os.path.dirname(SKILLC) + os.pathsep + os.environ["PATH"]
    for command, expected in re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.M):
        result = workspace.execute(["sh", "-c", command], env={"PATH": path})
        parts = [re.escape(part.strip()) for part in re.split(r"\.\.\.|\n", expected)]
        assert re.search(".*?".join(filter(None, parts)), result.out, re.S), (command, result)
        assert result.status == 0 or (expected and result.status == 1), (command, result)


def test_tutorial_examples_run(workspace):
    identity = "git config user.name tutorial && git config user.email tutorial@example.org"
    run_console_session(workspace, f"$ git init --quiet && {identity}\n")
    for path, language, text in CODE_BLOCK.findall((DOCS_DIRECTORY / "tutorial.md").read_text()):
        if language == "console":
            run_console_session(workspace, text)
        elif language == "python":
            run_python(workspace, text)
        elif path:
            workspace.write(path, text)
    assert (workspace.path / "generated/fix_bug").is_dir()


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```console" in page.read_text() and page.name != "tutorial.md"],
    ids=lambda page: page.name,
)
def test_console_examples_run(workspace, page):
    workspace.copy_example("red-green")
    for path, _, text in CODE_BLOCK.findall(page.read_text()):
        if path.endswith((".json", "/SKILL.md")):
            workspace.write(path, text)
    sessions = [
        text for _, language, text in CODE_BLOCK.findall(page.read_text()) if language == "console"
    ]
    assert sessions
    run_console_session(workspace, "".join(sessions))


def test_python_reference_examples_run(workspace):
    workspace.copy_example("red-green")
    blocks = [
        text
        for _, language, text in CODE_BLOCK.findall((REFERENCE_DIRECTORY / "python.md").read_text())
        if language == "python"
    ]
    run_python(workspace, blocks[0])
    run_python(workspace, "\n".join(blocks[1:]))


def test_manifest_reference_example_has_no_diagnostics():
    manifest = CODE_BLOCK.search((REFERENCE_DIRECTORY / "manifest.md").read_text())[3]
    assert compile_skill(Sources("", {"skill.yaml": manifest})).diagnostics == []


def test_verifier_reference_example_violates_its_invariant():
    manifest = CODE_BLOCK.search((REFERENCE_DIRECTORY / "verifier.md").read_text())[3]
    diagnostics = compile_skill(Sources("", {"skill.yaml": manifest})).diagnostics
    assert [diagnostic.code for diagnostic in diagnostics] == ["invariant-violated"]


def test_missing_facts_table_matches_guard_results():
    rows = re.findall(
        r"^\| `(.+)` \| `(\{.*\})` \| (\w+) \|$",
        (REFERENCE_DIRECTORY / "guards.md").read_text(),
        re.M,
    )
    assert len(rows) > 5
    for guard, payload, expected in rows:
        transition = {"target": "A", "guard": guard.replace("\\|", "|")}
        chart = compile_chart(
            {"initial_state": "A", "states": {"A": {"transitions": {"GO": transition}}}}
        )
        try:
            outcome = json.dumps(
                chart.states["A"].on["GO"][0].guard.test(json.loads(payload), {}, "A")
            )
        except MissingFact, JsError:
            outcome = "unknown"
        assert outcome == expected, guard


@pytest.mark.parametrize(
    ("code", "prose", "diff"), DIAGNOSTIC_ENTRIES, ids=[entry[0] for entry in DIAGNOSTIC_ENTRIES]
)
def test_diagnostic_is_reported_only_for_the_wrong_example(code, prose, diff):
    def list_diagnostic_codes(omitted_marker):
        text = "".join(line[1:] + "\n" for line in diff.splitlines() if line[0] != omitted_marker)
        files = {"skill.yaml": text, "states/a.md": "Work.", "guards/go.js": ""}
        if "states/a.md`:" in prose:
            manifest = "context_keys: [files]\nstates: {A: {transitions: {GO: B}}, B: {}}"
            files = {"skill.yaml": manifest, "states/a.md": text}
        files["skill.yaml"] = "name: demo\ninitial_state: A\n" + files["skill.yaml"]
        return [diagnostic.code for diagnostic in compile_skill(Sources("", files)).diagnostics]

    assert code in list_diagnostic_codes("+")
    assert list_diagnostic_codes("-") == []


def test_every_diagnostic_code_and_command_is_documented():
    source = "".join(path.read_text() for path in (ROOT / "compiler").rglob("*.py"))
    codes = set(
        re.findall(
            r'\b(?:create_error|create_warning|ParseError|Diagnostic|report)\(\s*"([a-z-]+)"',
            source,
        )
    )
    codes -= {"warning", "note"}  # where a severity comes first
    documented_codes = (REFERENCE_DIRECTORY / "diagnostics.md").read_text() + (
        REFERENCE_DIRECTORY / "matching.md"
    ).read_text()
    assert len(codes) > 20
    assert [code for code in codes if f"`{code}`" not in documented_codes] == []
    commands = (REFERENCE_DIRECTORY / "commands.md").read_text()
    assert [name for name in COMMAND_NAMES if f"`{name}" not in commands] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_and_anchors_exist(page):
    for target, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", CODE_BLOCK.sub("", page.read_text())
    ):
        linked_path = page.parent / target if target else page
        assert linked_path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked_path.read_text(), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings
            ], target


def test_repository_paths_in_the_architecture_page_exist():
    text = (DOCS_DIRECTORY / "architecture.md").read_text()
    paths = re.findall(r"`((?:cli|compiler|runtime|grammars|docs|scripts|tests)/[\w./-]*)`", text)
    assert len(paths) > 20
    assert [path for path in paths if not (ROOT / path).exists()] == []
