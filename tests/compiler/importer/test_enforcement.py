"""The report of a repeated import describes the edited manifest."""

import pytest
import yaml

from skillc.importer.planning import plan_import
from skillc_cli.operations.importing import import_skills

WORDINGS = {
    "approval": "Wait for the user's approval.",
    "repeat": "Repeat until nothing is left.",
    "attempt-limit": "Make at most three attempts.",
    "for-each": "For each file, add a header.",
    "parallel": "Run both reviews in parallel.",
    "tests": "Run the tests.",
    "skill": "Use the `code-review` skill.",
}


@pytest.mark.parametrize("kind", WORDINGS)
def test_applied_suggestion_is_dropped_and_its_gate_is_reported(tmp_path, monkeypatch, kind):
    monkeypatch.setattr("skillc.base.parallel.enabled", False)  # `import_skills` sets it.
    source, output_directory = tmp_path / "demo.md", tmp_path / "skills"
    source.write_text("## Step 1: Plan\n{0}\n## Step 2: Build\n{0}\n".format(WORDINGS[kind]))
    gates = [] if kind == "tests" else [("BUILD", "make test")]
    [skill] = import_skills([str(source)], str(output_directory), gates).skills
    path = output_directory / "demo/skill.yaml"
    manifest, fragment = map(yaml.safe_load, (path.read_text(), skill.suggestions[1].yaml))
    manifest["states"].update(fragment.pop("states"))
    path.write_text(yaml.safe_dump(manifest | fragment))

    [skill] = plan_import([str(source)], output_directory).skills
    assert [step.gate for step in skill.steps] == [None, "make test"]
    assert [(suggestion.kind, suggestion.state) for suggestion in skill.suggestions] == [
        (kind, "PLAN")
    ]
