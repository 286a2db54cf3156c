import shutil

import pytest

from skillrt.runs import starting

RUN_IDS = [
    "01a2f500-7b7e-71d8-9e75-2b4add09b449",
    "01a2f500-7b7e-71d9-9e75-2b4add09b449",
    "01a2f611-0000-7000-8000-000000000000",
]


@pytest.fixture
def run_workspace(any_workspace, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(starting, "create_run_id", iter(RUN_IDS).__next__)
        for job in "abc":
            any_workspace.run_json("invoke", "demo", "--job", job)
    return any_workspace


def test_listed_prefix_selects_its_run_in_every_command(run_workspace):
    jobs = run_workspace.run_json("jobs")["jobs"]
    assert [job["short_id"] for job in jobs] == [
        "01a2f611-0000",
        "01a2f500-7b7e-71d9",
        "01a2f500-7b7e-71d8",
    ]
    assert len(run_workspace.run_json("jobs", "list", "--limit", "2")["jobs"]) == 2
    for job in jobs:
        prefix = job["short_id"]
        assert f"{prefix} " in run_workspace.run("jobs").out
        for command in ("state", "invoke"):
            assert (
                run_workspace.run_json(command, "demo", "--job", prefix)["run_id"] == job["run_id"]
            )
        assert run_workspace.emit("TICK", {}, "--job", prefix)["view"]["job"] == job["job"]
        assert run_workspace.run_json("jobs", "switch", "demo", prefix)["run_id"] == job["run_id"]
    shutil.rmtree(run_workspace.path / "skills")
    assert run_workspace.run_json("state", "demo", "--job", "01a2f6")["job"] == "c"


def test_ambiguous_prefix_lists_the_runs_and_starts_none(run_workspace):
    for command in ("state", "invoke"):
        message = run_workspace.get_error(command, "demo", "--job", "01a2f500")
        assert RUN_IDS[0] in message and RUN_IDS[1] in message and RUN_IDS[2] not in message
    assert "has no job '01'" in run_workspace.get_error("state", "demo", "--job", "01")
    assert len(run_workspace.run_json("jobs")["jobs"]) == 3


def test_short_name_starts_a_job_and_takes_precedence(run_workspace):
    run_id = run_workspace.run_json("invoke", "demo", "--job", "01a2f6")["run_id"]
    assert run_id not in RUN_IDS
    assert run_workspace.run_json("state", "demo", "--job", "01a2f6")["run_id"] == run_id


def test_prefix_of_an_archived_run_does_not_become_a_name(run_workspace):
    run_workspace.run_json("jobs", "archive", "demo", "01a2f611")
    run_workspace.run("invoke", "demo", "--job", "01a2f611")
    assert [job["job"] for job in run_workspace.run_json("jobs")["jobs"]] == ["c", "b", "a"]
