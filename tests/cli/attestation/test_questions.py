"""An answer is discarded if a file changes while the question is displayed."""

import os
import subprocess

import pytest
from mcp.types import ElicitResult

from cli.mcp.client import connect
from support import SKILLC

MANIFEST = """
initial_state: ASK
states:
  ASK:
    human_gate: {type: approval, prompt: Ship it?, options: [Approve, Reject]}
    transitions: {USER_APPROVED: DONE}
  DONE:
"""


@pytest.fixture
def project(project):
    project.write_skill(MANIFEST)
    project.run_json("invoke", "demo")
    return project


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_form_that_was_shown_before_an_edit_approves_nothing(project, mode):
    question_count = 0

    async def approve(context, question):
        nonlocal question_count
        question_count += 1
        project.write("src/cart.txt", "edited while the first form is shown")
        return ElicitResult(action="accept", content={"choice": "Approve"})

    with connect(project, mode=mode, elicitation_callback=approve) as agent:
        if not agent.call("respond_human", skill="demo")["transitioned"]:
            assert agent.call("respond_human", skill="demo")["transitioned"]
    assert question_count == 2
    project.attest()
    assert project.verify("--require", "ASK=approved")["reasons"] == []


def test_terminal_answer_after_an_edit_is_not_recorded(project):
    controller, terminal = os.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with subprocess.Popen([SKILLC, "answer", "demo"], cwd=project.path, **streams) as process:
        os.close(terminal)
        output = b""
        while b"Your answer" not in output:
            output += os.read(controller, 4096)
        project.write("src/cart.txt", "edited")
        os.write(controller, b"Approve\n")
    os.close(controller)
    assert process.returncode == 3
    assert project.list_events("DECISION_RECORDED") == []
