"""`diff` and `inspect` on wheels, and `diff` on directories of skills and on changed text."""

import shutil
import zipfile

import pytest
from markdown_it import MarkdownIt

from git_repository import Repository
from support import ROOT, needs

RELEASE = ROOT / "tests/fixtures/release-0.1.0"
RELEASE_WHEEL = str(RELEASE / "dist/red_green-1.0.0-py3-none-any.whl")
MANIFEST = """
name: {name}
description: Refund an {noun}.
initial_state: A
states:
  A:
    prompt_template: a.md
    transitions:
      GO:
        target: DONE
        guard: payload.n > {limit}
        payload_contract: {{fields: {{n: {{type: number, description: The {noun}'s total.}}}}}}
  DONE:
"""


def write_skill(workspace, directory, noun="order", limit=5, prompt="Read it.\nDecide.\n"):
    name = directory.rpartition("/")[2]
    workspace.write(f"{directory}/skill.yaml", MANIFEST.format(name=name, noun=noun, limit=limit))
    workspace.write(f"{directory}/a.md", prompt)


def test_inspect_and_diff_read_a_wheel_of_the_release(workspace):
    source = str(RELEASE / "skills/red-green")
    assert workspace.run_json("inspect", RELEASE_WHEEL) == workspace.run_json("inspect", source)
    assert workspace.run_json("diff", RELEASE_WHEEL, source)["changes"] == []


def test_diff_compares_two_wheels(workspace):
    for directory, limit in (("old", 5), ("new", 0)):
        write_skill(workspace, "refund", limit=limit)
        workspace.run_json("build", "refund", "--wheel", directory)
    wheels = (f"{directory}/refund-0.0.0-py3-none-any.whl" for directory in ("old", "new"))
    (change,) = workspace.run_json("diff", *wheels, status=1)["changes"]
    assert (change["kind"], change["weakened"]) == ("guard-looser", True)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("absent", "cannot be read"), ("text", "not a valid wheel"), ("other", "holds no skill")],
)
def test_unusable_wheel_is_an_error(workspace, name, expected):
    workspace.write("text.whl", "not a zip file")
    with zipfile.ZipFile(workspace.path / "other.whl", "w") as wheel:
        wheel.writestr("other/__init__.py", "")
    result = workspace.run("inspect", f"{name}.whl")
    assert result.status == 2 and expected in result.err, result


@needs(shutil.which("git"), "git")
def test_diff_pairs_the_skills_of_a_revision_and_a_directory(workspace):
    for name in ("edited", "removed", "same"):
        write_skill(workspace, f"skills/{name}")
    Repository.create(workspace.path).commit()
    assert workspace.run_json("diff", "HEAD:skills", "skills")["changes"] == []
    workspace.run_json("invoke", "removed", "--job", "live")
    shutil.rmtree(workspace.path / "skills/removed")
    write_skill(workspace, "skills/edited", limit=0)
    write_skill(workspace, "skills/added")
    result = workspace.run_json("diff", "HEAD:skills", "skills", status=1)
    assert [(change["skill"], change["kind"]) for change in result["changes"]] == [
        ("added", "skill-added"),
        ("edited", "guard-looser"),
        ("removed", "skill-removed"),
    ]
    assert [(run["skill"], run["job"]) for run in result["stranded_runs"]] == [("removed", "live")]
    assert result["breaking"] and result["weakened"] and len(result["skills"]) == 4
    markdown = workspace.run("diff", "HEAD:skills", "skills", "--markdown").out
    assert markdown.startswith("3 of 4 skills changed.") and "`same`" not in markdown
    assert "edited\n  weakened: A on GO" in workspace.run("diff", "HEAD:skills", "skills").out


def test_diff_shows_changed_text_with_markup_escaped(workspace):
    write_skill(workspace, "old/refund")
    write_skill(workspace, "new/refund", "invoice", prompt="Read it.\n```\n<b>@all</b>\x1b[2J\n")
    changes = workspace.run_json("diff", "old/refund", "new/refund")["changes"]
    assert {change["message"]: change["diff"][1:] for change in changes} == {
        "the description has changed": ["-Refund an order.", "+Refund an invoice."],
        "the prompt has changed": [" Read it.", "-Decide.", "+```", "+<b>@all</b>\x1b[2J"],
        "the description of payload.n has changed": [
            "-The order's total.",
            "+The invoice's total.",
        ],
    }
    assert "  +<b>@all</b>\\x1b[2J\n" in workspace.run("diff", "old", "new").out
    tokens = MarkdownIt().parse(workspace.run("diff", "old", "new", "--markdown").out)
    assert [token.type for token in tokens if "@all" in token.content] == ["fence"]


def test_inspect_reads_a_revision(tmp_path):
    project = Repository.create(tmp_path / "project")
    write_skill(project, "skills/refund")
    project.commit({"skills/refund/SKILL.md": "Refund it.\n"})
    expected = project.run("inspect", "refund").out
    shutil.rmtree(project.path / "skills")
    assert project.run("inspect", "HEAD:skills/refund").out == expected
    assert project.run("inspect", "HEAD:skills/refund", "--instructions").out == "Refund it.\n"
    assert 'no revision "gone"' in project.run("inspect", "gone:skills/refund").err
    assert "it does not exist" in project.run("check", "HEAD:skills/refund").err
