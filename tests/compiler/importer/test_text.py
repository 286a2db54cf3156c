"""The source's text reaches the agent unchanged."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from skillc.codegen.charts import create_chart
from skillc.importer.manifest import escape_template
from skillc.importer.merge import merge_manifest, merge_text
from skillc.importer.planning import plan_import
from skillc.pipeline import compile_skill
from skillc.sources import Sources
from skillrt.templates.render import render
from support import SHARED, compile_chart, needs

PROSE_PATH = SHARED / "prose/skills.jsonl"


def render_prompt(chart, state):
    return render(chart.states[state].prompt, {})


@given(st.lists(st.sampled_from(["{{", "}}", "{", "\\", "\n", " ", "!", "~", "#if", "é"])))
@example(["${{ secrets.X }} {{{{raw}}}} \\{{a}} {{\\\\\\{{"])
def test_escaped_template_renders_the_text(parts):
    text = f"# {''.join(parts)}\n"
    manifest = {"initial_state": "A", "states": {"A": {}}}
    assert (
        render_prompt(compile_chart(manifest, {"states/a.md": escape_template(text)}), "A") == text
    )


@pytest.mark.parametrize(
    ("local", "new", "expected"),
    [
        ("A\nb\nc\n", "a\nB\nc\n", "A\nB\nc\n"),
        ("a\nb\nc\nd\n", "b\nc\n", "b\nc\nd\n"),
        ("A\nb\nc\n", "A\nb\nC\n", "A\nb\nC\n"),
        ("a\nX\nc\n", "a\nY\nc\n", None),
        ("a\nb\nc\nX\n", "a\nb\nc\nY\n", None),
    ],
)
def test_text_merge_combines_only_separate_edits(local, new, expected):
    assert merge_text("a\nb\nc\n", local, new) == expected


@pytest.mark.parametrize(
    "value",
    [" 1", " 1  # On A.", "", " [a]", " {a: 1}", "\n  - a", "\n  a: 1", " |\n  text", " >\n  text"],
)
def test_manifest_merge_keeps_a_comment_above_its_key(value):
    without_b, with_b = "A: 0\nC: 3\n", "A: 0\nB:\n  b: 2\nC: 3\n"
    local = f"A:{value}\n# On C.\nC: 3\n"
    expected = f"A:{value}\nB:\n  b: 2\n# On C.\nC: 3\n"
    assert merge_manifest(without_b, local, with_b) == (expected, [])
    assert merge_manifest(with_b, expected, without_b) == (local, [])


@needs(PROSE_PATH.exists(), "the prose skills in ../shared")
def test_published_prose_skills_check_and_lose_no_line(tmp_path):
    rows = [json.loads(line) for line in PROSE_PATH.read_text().split("\n") if line]
    for index, row in enumerate(rows):
        (tmp_path / f"{index:03}").mkdir()
        (tmp_path / f"{index:03}/SKILL.md").write_text(row["text"])
    plan = plan_import([str(tmp_path)], tmp_path / "skills")
    for row, imported in zip(rows, plan.skills, strict=True):
        result = compile_skill(Sources("", imported.changes))
        skill, diagnostics = result.skill, result.diagnostics
        assert [
            diagnostic for diagnostic in diagnostics if diagnostic.code.startswith("entry")
        ] == []
        chart = create_chart(skill)
        texts = [skill.entry.text, *(render_prompt(chart, step.state) for step in imported.steps)]
        body = row["text"].split("\n---\n", 1)[1]
        assert set(body.split("\n")) <= set("\n".join(texts).split("\n")), row["name"]
        if row["step_titles"]:
            assert [step.passage.title for step in imported.steps] == row["step_titles"]
