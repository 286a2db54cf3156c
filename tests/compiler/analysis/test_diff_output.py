"""What `skillc diff` reads and prints."""

import json
import shutil

import pytest

from compiler.analysis.versions import BASE, FILES, edit_base, replay_steps
from git_repository import Repository
from skillc.analysis.diff import compare_skills
from skillc.codegen.charts import create_chart
from skillc.pipeline import require_skill
from skillc.sources import Sources, open_sources
from skillc_cli.text.diff import format_diff_markdown
from support import compile_manifest, needs, needs_corpus


def test_markdown_marks_the_chart_and_escapes_text():
    new = edit_base("A>GO.guard", "payload.s === '`<b>`'", "C>GO.judgment.criterion", "<img> @all")
    old, new = compile_manifest(BASE, FILES), compile_manifest(new, FILES)
    text, _, chart = format_diff_markdown(compare_skills(old, new), old, new).partition(
        "```mermaid"
    )
    assert "`` payload.s === '`<b>`' ``" in text
    assert "<img>" not in text and "@all" not in text
    assert [line.split()[0] for line in chart.splitlines() if "changed<br>" in line] == ["A", "C"]


@needs(shutil.which("git"), "git")
def test_sources_packages_and_revisions_compare_and_stranded_runs_are_named(workspace):
    directory = workspace.copy_example("red-green")
    workspace.run("build", "red-green")
    Repository.create(workspace.path).commit()
    assert workspace.run_json("diff", "HEAD:generated/red_green", "red-green")["changes"] == []
    for job in ("early", "late"):
        workspace.run_json("invoke", "red-green", "--job", job)
    workspace.emit("TEST_RAN", {"exit_code": 1}, "--job", "late", skill="red-green")
    manifest = directory / "skill.yaml"
    manifest.write_text(manifest.read_text().replace("GREEN", "CODE"))
    data = workspace.run_json("diff", "HEAD:skills/red-green", "red-green", status=1)
    assert [(run["job"], run["state"]) for run in data["stranded_runs"]] == [("late", "GREEN")]
    assert data["breaking"] and not data["weakened"]
    output = workspace.run("diff", "generated/red_green", "red-green").out
    assert (
        "breaking: GREEN: the state is gone" in output and "Job late cannot be upgraded" in output
    )
    for missing in ("nowhere:skills/red-green", "HEAD:skills/other", ":skills/red-green"):
        assert workspace.run("diff", missing, "red-green").status == 2


@needs_corpus
def test_witness_passes_the_long_guards_of_a_published_skill(workspace):
    sources = open_sources(str(workspace.copy_published_skill("build-advisor")))
    old = require_skill(sources)
    text = old.sources["skill.yaml"].replace("payload.handoff_delivered === true", "true")
    new = require_skill(Sources("new", {**old.sources, "skill.yaml": text}))
    change = compare_skills(old, new).as_json()["changes"][0]
    assert (change["kind"], change["signal"]) == ("guard-looser", "HANDOFF_READY")
    witness = json.loads(json.dumps(change["witness"]))
    assert witness and not replay_steps(create_chart(old), {}, witness).accepted


@pytest.mark.parametrize("revision", ["HEAD", "origin/main"])
def test_revision_without_a_path_gets_a_syntax_hint(workspace, revision):
    workspace.copy_example("red-green")
    assert "write REV:PATH" in workspace.run_json("diff", revision, "red-green", status=2)["help"]
