"""A command that a message suggests reaches the job that the message is about."""

import re
import shlex

import pytest

from runtime.runs.common import InProcessWorkspace

SCRIPT_MANIFEST = """
initial_state: A
states:
  A: {transitions: {GO: {target: A, guardFunction: go.py}, TICK: A}}
"""


def extract_command(text):
    return shlex.split(re.search(r"`skillc (.*?)`", text)[1])


@pytest.fixture
def edited_workspace(sqlite_workspace):
    """A workspace with an active job and the job `b`, whose skill changed after both started."""
    sqlite_workspace.write_skill(SCRIPT_MANIFEST, {"go.py": "def guard(call):\n    return False\n"})
    sqlite_workspace.run_json("invoke", "demo")
    sqlite_workspace.run_json("invoke", "demo", "--job", "b")
    sqlite_workspace.write_skill(SCRIPT_MANIFEST, {"go.py": "def guard(call):\n    return True\n"})
    return sqlite_workspace


def list_outdated_flags(workspace):
    return [job["outdated"] for job in workspace.run_json("jobs", "demo")["jobs"]]


@pytest.mark.parametrize("message", ["notice", "refusal"])
def test_suggested_upgrade_moves_that_job(edited_workspace, message):
    receipt = edited_workspace.emit("GO", {}, "--job", "b", status=1)
    text = receipt["reason"] if message == "refusal" else receipt["view"]["notices"][0]
    edited_workspace.run_json(*extract_command(text))
    assert list_outdated_flags(edited_workspace) == [False, True]


def test_suggested_resume_and_state_reach_that_job(edited_workspace):
    error = edited_workspace.get_error("resume", "demo", "--job", "b")
    assert edited_workspace.run_json(*extract_command(error))["job"] == "b"
    edited_workspace.run_json("pause", "demo", "--job", "b")
    edited_workspace.run_json(
        *extract_command(edited_workspace.emit("TICK", {}, "--job", "b", status=1)["reason"])
    )
    edited_workspace.emit("TICK", {}, "--job", "b")


def test_suggestion_names_a_workspace_that_is_elsewhere(edited_workspace, tmp_path_factory):
    other_directory = InProcessWorkspace(tmp_path_factory.mktemp("away"))
    view = other_directory.run_json(
        "state", "demo", "--job", "b", "--workspace", edited_workspace.path
    )
    other_directory.run_json(*extract_command(view["notices"][0]))
    assert list_outdated_flags(edited_workspace) == [False, True]


def test_suggestion_asks_for_a_store_that_was_given(sqlite_workspace, cluster):
    options = ["--job", "b", "--store", cluster.create_store()]
    sqlite_workspace.run_json("invoke", "demo", *options)
    assert "--job b --store <URL>`" in sqlite_workspace.get_error("resume", "demo", *options)


def test_archived_job_is_offered_no_upgrade(edited_workspace):
    edited_workspace.run_json("jobs", "archive", "demo", "b")
    assert "upgrade" not in edited_workspace.run_json("state", "demo", "--job", "b")["notices"][0]
