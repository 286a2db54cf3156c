"""Different job names are different runs, also for runs that version 0.1 stored."""

import shlex

import pytest

from runtime.runs.common import COUNTER_MANIFEST, REPORT_FILES

NAMES = ["conv_aB3x", "conv_Ab3X", "conv-ab3x", "a.b@x", "a-b@x", "../a b", "straße", "strasse"]


def test_similar_names_have_separate_runs_and_deliverables(any_workspace):
    any_workspace.write_skill(
        COUNTER_MANIFEST
        + "deliverable_projections: [{template: n.hbs, output: 'out/{{jobId}}.md'}]",
        REPORT_FILES,
    )
    paths = []
    for number, name in enumerate(NAMES):
        assert any_workspace.run_json("invoke", "demo", "--job", name)["job"] == name
        paths += any_workspace.emit("ADD", {"n": number}, "--job", name)["deliverables"]
    assert len({path.casefold() for path in paths}) == len(NAMES)
    for number, (name, path) in enumerate(zip(NAMES, paths, strict=True)):
        assert (any_workspace.path / path).read_text() == f"n={number} in WORK\n"
        assert path.startswith("out/") and ".." not in path
        assert any_workspace.run_json("replay", "demo", "--job", name)["differences"] == []


def test_suggested_command_quotes_the_name(sqlite_workspace):
    output = sqlite_workspace.run("invoke", "demo", "--job", "a; b").out
    command = next(line for line in output.splitlines() if "emit demo TICK" in line)
    assert shlex.split(command, comments=True)[-2:] == ["--job", "a; b"]


@pytest.fixture
def old_run_id(any_workspace):
    """The job `conv_aB3x` as version 0.1 stored it: by its slug, without `skillc_jobs`."""
    run_id = any_workspace.run_json("invoke", "demo", "--job", "conv-ab3x")["run_id"]
    any_workspace.query_store("DROP TABLE skillc_jobs")
    return run_id


@pytest.mark.parametrize("owner", ["conv_aB3x", "conv-ab3x"])
def test_legacy_run_is_claimed_by_only_one_job_name(any_workspace, old_run_id, owner):
    with any_workspace.open_run(owner) as run:
        assert run.job.id == old_run_id
        labels = {run.job.label}
    for other in {"conv_aB3x", "conv_Ab3X", "conv-ab3x"} - {owner}:
        assert "has no job" in any_workspace.get_error("state", "demo", "--job", other)
        with any_workspace.open_run(other) as run:
            assert run.job.id != old_run_id
            labels.add(run.job.label)
        assert any_workspace.run_json("state", "demo", "--job", other)["job"] == other
    assert len(labels) == 3
    assert any_workspace.run_json("state", "demo", "--job", owner)["run_id"] == old_run_id


def test_reading_a_legacy_run_by_its_listed_name_does_not_claim_it(any_workspace, old_run_id):
    for name in ("conv-ab3x", old_run_id, "conv_aB3x"):
        assert any_workspace.run_json("state", "demo", "--job", name)["run_id"] == old_run_id
