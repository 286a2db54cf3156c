import json

import pytest

from drawn_skills import needs_graphviz


@pytest.fixture
def run_workspace(workspace):
    workspace.copy_example("red-green")
    workspace.emit("TEST_RAN", {"exit_code": 0, "reason": "mine"}, skill="red-green", status=1)
    workspace.emit("TEST_RAN", {"exit_code": 1}, skill="red-green")
    return workspace


def test_jsonl_and_limit_options_return_the_same_events(run_workspace):
    all_events = run_workspace.list_events(skill="red-green")

    def read_jsonl(*arguments):
        return [
            json.loads(line)
            for line in run_workspace.run("events", *arguments, "--jsonl").out.splitlines()
        ]

    assert len(all_events) > 8 and read_jsonl("red-green") == all_events
    assert read_jsonl("--limit", "3") == all_events[-3:]
    for arguments in (["3", "red-green"], ["red-green", "3"], ["3"], ["red-green", "--limit", "3"]):
        assert run_workspace.run_json("events", *arguments)["events"] == all_events[-3:]


def test_text_output_shows_refusal_reason_and_transition_basis(run_workspace):
    lines = [" ".join(line.split()[2:]) for line in run_workspace.run("events").out.splitlines()]
    assert lines[2] == "SIGNAL_EMITTED RED TEST_RAN"
    assert lines[3].startswith("GUARD_EVALUATED RED needs payload.exit_code != 0")
    assert lines[4].startswith("SIGNAL_REFUSED RED refused TEST_RAN in RED: needs")
    assert "STATE_TRANSITION GREEN TEST_RAN (claimed)" in lines


def test_reading_starts_no_run(workspace):
    workspace.copy_example("red-green")
    jsonl_result = workspace.run("events", "--jsonl")
    assert (jsonl_result.status, jsonl_result.out) == (0, "")
    assert workspace.run("events").out == "No events.\n"
    html_result = workspace.run("events", "--html")
    assert html_result.status == 2 and "has no run here" in html_result.err
    assert not (workspace.path / ".skillc").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--jsonl --html", "cannot be used together"),
        ("--jsonl --job other", "has no job"),
        ("red-green code-review", "one skill"),
        ("--out x", "--out writes a page"),
    ],
)
def test_invalid_options_are_reported(run_workspace, arguments, message):
    result = run_workspace.run("events", *arguments.split())
    assert result.status == 2 and message in result.err


@needs_graphviz
def test_page_shows_the_skill_version_of_the_run(run_workspace):
    manifest = run_workspace.path / "skills/red-green/skill.yaml"
    manifest.write_text(manifest.read_text().replace("NEXT_BEHAVIOUR", "RENAMED"))
    page = run_workspace.run_json("events", "--html")["html"]
    assert "NEXT_BEHAVIOUR" in page and "RENAMED" not in page
