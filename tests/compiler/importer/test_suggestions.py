"""The wording that produces a suggestion, and the validity of the suggested YAML."""

import pytest
import yaml

from skillc.importer.planning import plan_import
from skillc.pipeline import compile_skill
from skillc.sources import Sources

WORDINGS_BY_KIND = [
    ("approval", "Wait for the user's approval."),
    ("approval", "Wait\xa0for the user’s approval."),
    ("approval", "Do not go on until the user confirms."),
    ("approval", "Never deploy without explicit approval."),
    ("repeat", "Repeat until nothing is left."),
    ("attempt-limit", "Make at most three attempts."),
    ("for-each", "For each file, add a header."),
    ("parallel", "Run both reviews in parallel."),
    ("tests", "Run the tests."),
    ("tests", "```sh\nnpm test\n```"),
    ("skill", "Use the `code-review` skill."),
    ("skill", "Use the tdd skill."),
]
FLAT_DOCUMENT = "## Step 1: Plan\n## Step 2: Build\n{}\n## Step 3: Ship\n"
NESTED_DOCUMENT = "## Phase 1: Work\n### Step 1: Plan\n### Step 2: Build\n{}\n## Phase 2: Ship\n"


def plan_skill(tmp_path, text, gates=()):
    (tmp_path / "demo.md").write_text(text)
    return plan_import([str(tmp_path / "demo.md")], tmp_path / "skills", gates).skills[0]


@pytest.mark.parametrize("gates", [[], [("PLAN", "true"), ("BUILD", "make")]], ids=["", "gated"])
@pytest.mark.parametrize("document", [FLAT_DOCUMENT, NESTED_DOCUMENT], ids=["flat", "nested"])
@pytest.mark.parametrize(("kind", "wording"), WORDINGS_BY_KIND)
def test_suggested_yaml_compiles_when_pasted(tmp_path, kind, wording, document, gates):
    text = document.format(wording)
    skill = plan_skill(tmp_path, text, gates)
    if gates and kind == "tests":
        assert skill.suggestions == []
        return
    (suggestion,) = skill.suggestions
    assert (suggestion.kind, suggestion.state) == (kind, skill.steps[1].state)
    assert text.split("\n")[suggestion.line - 1] in wording
    assert ("- make\n" in suggestion.yaml) >= bool(gates)

    manifest, fragment = (
        yaml.safe_load(skill.changes["skill.yaml"]),
        yaml.safe_load(suggestion.yaml),
    )
    states, new_states = manifest["states"], fragment.pop("states")
    if document is NESTED_DOCUMENT:
        states, new_states = states["WORK"]["substates"], new_states["WORK"]["substates"]
    states.update(new_states)
    files = skill.changes | {"skill.yaml": yaml.safe_dump(manifest | fragment)}
    diagnostics = compile_skill(Sources("", files)).diagnostics
    assert [diagnostic.message for diagnostic in diagnostics if diagnostic.severity != "note"] == []


@pytest.mark.parametrize(
    "wording",
    [
        "Do not wait for approval.",
        "Go on without asking. Never run the tests here.",
        "There is one file for each module.",
        "```python\n# for each item, repeat until done\n```",
        "| Run the tests | A table row |",
        "Use the appropriate skill.",
    ],
)
def test_other_wording_gives_no_suggestion(tmp_path, wording):
    assert plan_skill(tmp_path, FLAT_DOCUMENT.format(wording)).suggestions == []


def test_command_in_prose_is_only_suggested(tmp_path):
    skill = plan_skill(tmp_path, FLAT_DOCUMENT.format("Run `pytest -q`."))
    assert "pytest" in skill.suggestions[0].yaml
    assert "observe" not in skill.changes["skill.yaml"]
