import json
import re
import shutil

import pytest

from skillc.codegen.charts import create_chart
from skillc.pipeline import require_skill
from skillc.sources import open_sources
from skillrt.runs import deliverable_files, projections
from skillrt.runs.jobs import Jobs
from support import CORPUS, needs_corpus


@pytest.fixture
def open_projection_run(open_demo_run):
    def open_run(template, output=".docs/out.md", context=None, **projection):
        entries = [{"template": "t.hbs", "output": output, **projection}]
        signals = {"GO": "A", "OTHER": "A"}
        return open_demo_run(signals, {"t.hbs": template}, context, deliverable_projections=entries)

    return open_run


def create_updates(**values):
    return {"contextUpdates": values}


def list_projection_errors(run):
    return [
        event["payload"]["error"] for event in run.events() if event["type"] == "PROJECTION_FAILED"
    ]


def test_template_receives_the_context_and_the_log(workspace, open_projection_run):
    run = open_projection_run(
        "{{skillName}} {{currentState}} {{topic}} {{{context.topic}}} {{lastUpdated}}"
        "{{#each transitions}} {{signal}}{{/each}} {{#each events}}{{#if @last}}{{type}}{{/if}}{{/each}}"
    )
    workspace.emit("UNKNOWN", status=1)
    assert not (workspace.path / ".docs").exists()
    workspace.emit("OTHER")
    assert workspace.emit("GO", create_updates(topic="<é>"))["deliverables"] == [".docs/out.md"]
    expected = f"demo A &lt;é&gt; <é> {run.events()[-1]['timestamp']} OTHER GO STATE_TRANSITION"
    assert [path.read_text() for path in workspace.path.glob(".docs/**/out.md")] == [expected] * 2


def test_only_the_active_job_writes_the_shared_copy(workspace, open_projection_run, open_demo_run):
    open_projection_run("{{n}}").emit("GO", create_updates(n=1))
    other_run = open_demo_run(job="side-job")
    other_run.emit("GO", create_updates(n=2))
    assert other_run.deliverables == [".docs/jobs/side-job/out.md"]
    assert (workspace.path / ".docs/out.md").read_text() == "1"
    Jobs(other_run.chart, other_run.store, other_run.workspace).switch(other_run.job)
    projections.write_deliverables(other_run)
    assert (workspace.path / ".docs/out.md").read_text() == "2"


def test_each_file_is_rebuilt_as_of_its_last_trigger(workspace, open_projection_run):
    run = open_projection_run(
        "{{n}} {{timestamp}} {{events.length}}", "{{name}}.md", trigger_on=["GO"]
    )
    for index, (signal, name) in enumerate([("GO", "a"), ("GO", "a"), ("GO", "b"), ("OTHER", "c")]):
        run.emit(signal, create_updates(n=index, name=name))
    written = {path: path.read_bytes() for path in workspace.path.glob("*.md")}
    assert {path.name: text[:1] for path, text in written.items()} == {"a.md": b"1", "b.md": b"2"}
    for path in written:
        path.unlink()
    assert projections.write_deliverables(run) == ["a.md", "b.md"]
    assert {path: path.read_bytes() for path in workspace.path.glob("*.md")} == written


@pytest.mark.parametrize("value", ['a "b" \\ \n\t\0', "<&> 😀 \ud800", '", "admin": "yes'])
def test_json_deliverable_escapes_any_value(workspace, open_projection_run, value):
    template = '{"quoted": "{{x}}", "raw": "{{{x}}}", "whole": {{json x}}, "none": {{absent}} }'
    open_projection_run(template, "out.JSON", {"x": value}).emit("GO")
    written = json.loads((workspace.path / "out.JSON").read_text())
    assert written == {"quoted": value, "raw": value, "whole": value, "none": None}


@pytest.mark.parametrize("value", ["many", "NaN", '1, "admin": true', {"a": 1}])
def test_json_that_would_be_invalid_is_not_written(workspace, open_projection_run, value):
    run = open_projection_run('{"n": {{n}} }', "out.json")
    run.emit("GO", create_updates(n=1))
    assert run.emit("GO", create_updates(n=value)) and len(list_projection_errors(run)) == 1
    assert json.loads((workspace.path / "out.json").read_text()) == {"n": 1}


@pytest.mark.parametrize(
    "path",
    [
        "../x",
        "docs/../README.md",
        "HOME/x",
        "link/x",
        "file-link",
        "",
        "a/",
        "a\0",
        ".git/x",
        ".skillc/x",
    ],
)
def test_path_from_the_context_cannot_escape_or_reach_protected_directories(
    workspace, home, open_projection_run, path
):
    (workspace.path / "link").symlink_to(home)
    (workspace.path / "file-link").symlink_to(home / "x")
    run = open_projection_run("text", "{{path}}", {"path": path.replace("HOME", str(home))})
    assert run.emit("GO") and len(list_projection_errors(run)) == 1
    assert not run.deliverables and not list(home.iterdir())


def test_failure_is_reported_and_retried(workspace, open_projection_run):
    run = open_projection_run("{{currentState}}", trigger_on=["GO"])
    blocking_file = workspace.write(".docs", "a file in the way")
    receipt = workspace.emit("GO")
    assert receipt["transitioned"] and "could not be written" in receipt["view"]["notices"][0]
    assert (
        "notices" in workspace.run_json("state", "demo") and len(list_projection_errors(run)) == 1
    )
    blocking_file.unlink()
    assert "notices" not in workspace.emit("OTHER")["view"]
    assert (workspace.path / ".docs/out.md").read_text() == "A"


@pytest.mark.parametrize("path", [".docs/out.md", ".docs/jobs/cart/out.md"])
def test_file_that_skillc_did_not_write_is_never_replaced(workspace, open_projection_run, path):
    open_projection_run("{{n}}")
    workspace.run_json("invoke", "demo", "--job", "cart")
    workspace.run_json("jobs", "switch", "demo", "cart")
    user_file = workspace.write(path, "my notes")
    for value in (1, 2):
        receipt = workspace.emit("GO", create_updates(n=value))
        assert f"skillc did not write {path}" in receipt["view"]["notices"][0]
    workspace.run_json("replay", "demo", status=1)
    workspace.run_json("jobs", "switch", "demo", "cart")
    assert user_file.read_text() == "my notes"
    user_file.unlink()
    workspace.run_json("state", "demo")
    assert user_file.read_text() == "2"


def test_edited_deliverable_is_replaced_only_by_replay_and_with_a_backup(
    workspace, open_projection_run
):
    run = open_projection_run("{{n}}")
    run.emit("GO", create_updates(n=1))
    report = workspace.write(".docs/out.md", "1, and my remarks")
    assert run.emit("GO", create_updates(n=2)) and "was edited" in list_projection_errors(run)[0]
    assert report.read_text() == "1, and my remarks"
    workspace.run_json("replay", "demo")
    (backup,) = workspace.path.glob(".skillc/edited/*/.docs/out.md")
    assert (report.read_text(), backup.read_text()) == ("2", "1, and my remarks")


def test_converted_line_endings_are_not_an_edit(workspace, open_projection_run):
    run = open_projection_run("{{n}}\n")
    run.emit("GO", create_updates(n=1))
    report = workspace.write(".docs/out.md", b"1\r\n")
    run.emit("GO", create_updates(n=2))
    assert report.read_bytes() == b"2\n"


@pytest.mark.parametrize("job", ["same", "inactive", "next"])
def test_deliverable_without_a_marker_is_recognised(
    workspace, open_projection_run, open_demo_run, job
):
    run = open_projection_run("{{n}}")
    run = open_demo_run(job="side") if job == "inactive" else run
    run.emit("GO", create_updates(n=1))
    shutil.rmtree(workspace.path / ".skillc/deliverables")
    if job == "next":
        workspace.run_json("invoke", "demo")
        run = open_demo_run()
    run.emit("GO", create_updates(n=2))
    assert (
        not list_projection_errors(run)
        and (workspace.path / run.deliverables[0]).read_text() == "2"
    )


def test_slow_writer_does_not_leave_an_older_file(
    workspace, open_projection_run, open_demo_run, monkeypatch
):
    slow_run = open_projection_run("{{n}}")
    fast_run, write = open_demo_run(job=slow_run.job.id), deliverable_files.write_atomically

    def write_after_concurrent_step(path, content):
        monkeypatch.setattr(deliverable_files, "write_atomically", write)
        fast_run.emit("GO", create_updates(n=2))
        write(path, content)

    monkeypatch.setattr(deliverable_files, "write_atomically", write_after_concurrent_step)
    slow_run.emit("GO", create_updates(n=1))
    assert [path.read_text() for path in workspace.path.glob(".docs/**/out.md")] == ["2", "2"]


def test_log_is_not_read_for_a_template_that_does_not_list_it(open_projection_run, monkeypatch):
    run = open_projection_run("{{timestamp}} {{#each context.list}}{{this}}{{/each}}")
    for _ in range(20):
        run.emit("GO")
    read_steps, rows = run.store.read_steps, []
    monkeypatch.setattr(
        run.store,
        "read_steps",
        lambda *arguments: rows.extend(records := read_steps(*arguments)) or records,
    )
    run.emit("GO")
    assert len(rows) == 1


@needs_corpus
@pytest.mark.parametrize("name", CORPUS)
def test_published_templates_render_with_their_values(workspace, name):
    skill = require_skill(open_sources(str(workspace.copy_published_skill(name))))
    chart = create_chart(skill)
    for projection in chart.projections:
        text = skill.sources[projection.source]
        outside_blocks = re.sub(r"(?s){{#(each|if) .*?{{/\1}}", "", text)
        names = set(re.findall(r"{{+(?:json |toJson )?(?:context\.)?([a-z_]+)}}", outside_blocks))
        names -= {"timestamp", "current_state", "else", "this"}
        context = {key: 700_000 + index for index, key in enumerate(sorted(names))}
        for values in ({}, context):
            variables = projections.create_template_variables(chart, "SOME_STATE", values, time=1)
            rendered = projections.Deliverable(chart, projection, variables)
            assert rendered.error is None
        assert all(str(value) in rendered.text for value in context.values())
        assert ("1970-01-01" in rendered.text) == bool(re.search("{{(timest|lastUp)", text))
