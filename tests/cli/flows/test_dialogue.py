"""The confirmation dialogue, in a real pseudo-terminal."""

import os
import pty
import select
import signal
import subprocess

import pytest

from support import SKILLC

CHOICE_PROMPT = "[d] done > "


class Terminal:
    def __init__(self, **environment):
        self.primary_descriptor, secondary_descriptor = pty.openpty()
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), secondary_descriptor)
        self.process = subprocess.Popen([SKILLC, "flows"], env=os.environ | environment, **streams)
        os.close(secondary_descriptor)

    def read_until(self, prompt):
        """Return the output up to `prompt`, or all of it if `prompt` is None."""
        output = b""
        while prompt is None or not output.endswith(prompt.encode()):
            assert select.select([self.primary_descriptor], [], [], 120)[0], output
            try:
                chunk = os.read(self.primary_descriptor, 4096)
            except OSError:
                chunk = b""
            if not chunk:
                assert prompt is None, output
                break
            output += chunk
        return output.decode()

    def answer(self, prompt, text):
        output = self.read_until(prompt)
        os.write(self.primary_descriptor, f"{text}\n".encode())
        return output

    def answer_suggestion(self, answers):
        """Answer the next suggestion from `answers` by name, since the ranking sets the order."""
        output = self.read_until(CHOICE_PROMPT)
        name = next(name for name in answers if f"] {name} (" in output)
        choice, *follow_ups = answers.pop(name)
        os.write(self.primary_descriptor, f"{choice}\n".encode())
        for prompt, text in follow_ups:
            self.answer(prompt, text)

    def skip_phases(self):
        self.answer("Billing (Enter to skip): ", "")
        self.answer("map (Enter to skip): ", "skip")


@pytest.fixture
def start_terminal():
    sessions = []

    def start(**environment):
        sessions.append(Terminal(**environment))
        return sessions[-1]

    yield start
    for session in sessions:
        session.process.kill()
        session.process.wait()
        os.close(session.primary_descriptor)


def test_dialogue_saves_accepted_rejected_adjusted_and_phase_skills(project, start_terminal):
    first_session = start_terminal()
    answers = {
        "fastapi-routes": ["Y"],
        "react-components": ["n", ("again): ", ""), ("again): ", "Páginas | only")],
        "ledger-rules": [
            "a",
            ("[backend]: ", ""),
            ("]: ", "re"),  # fits two priorities, so it is asked again
            ("]: ", "req"),
            ("[always]: ", "phase"),
            ("[04-billing]: ", ""),
        ],
        "test-patterns": ["what?", (CHOICE_PROMPT, "s")],
    }
    while answers:
        first_session.answer_suggestion(answers)
    first_session.answer("Billing (Enter to skip): ", "pci-scan (urgent)")
    first_session.answer("Billing (Enter to skip): ", "pci-scan, helm-lint optional")
    first_session.answer("Add it anyway? [y/n] ", "y")
    first_session.answer("map (Enter to skip): ", "")
    output = first_session.read_until("FLOWS.md? [y/n] ")
    assert "+| backend | fastapi-routes | required | always | HIGH |" in output
    assert not os.path.exists(project.FLOWS)
    os.write(first_session.primary_descriptor, b"y\n")
    assert (
        "Wrote .teddy/FLOWS.md" in first_session.read_until(None)
        and first_session.process.wait() == 0
    )
    assert project.get_due_skills() == {
        **dict.fromkeys(("fastapi-routes", "ledger-rules", "pci-scan"), "required"),
        "helm-lint": "optional",
    }
    rejected = project.run_flows("list")["rejected"]
    assert rejected == [{"name": "react-components", "reason": "Páginas | only"}]

    edited = project.read(project.FLOWS).replace("Lint Helm", "Check Helm") + "\nOur notes"
    project.write(project.FLOWS, edited)
    second_session = start_terminal()
    assert "[1/1] test-patterns" in second_session.answer(CHOICE_PROMPT, "d")
    second_session.skip_phases()
    assert "is unchanged" in second_session.read_until(None)
    assert project.read(project.FLOWS) == edited


def test_edit_made_during_the_dialogue_is_kept(project, start_terminal):
    session = start_terminal()
    session.answer(CHOICE_PROMPT, "y")
    session.answer(CHOICE_PROMPT, "d")
    session.skip_phases()
    session.read_until("[y/n] ")
    project.run_flows_text("add", "meanwhile")
    os.write(session.primary_descriptor, b"y\n")
    session.read_until(None)
    assert len(project.run_flows("list")["mappings"]) == 2


@pytest.mark.parametrize(("ending", "status"), [("no", 0), ("end of input", 2), ("interrupt", 130)])
def test_nothing_is_saved_without_final_confirmation(project, start_terminal, ending, status):
    session = start_terminal()
    session.answer(CHOICE_PROMPT, "y")
    session.answer(CHOICE_PROMPT, "d")
    session.skip_phases()
    session.read_until("[y/n] ")
    if ending == "interrupt":
        session.process.send_signal(signal.SIGINT)
    # Python handles a signal that arrives just before `read` only once that call has returned.
    os.write(
        session.primary_descriptor,
        {"no": b"n\n", "end of input": b"\x04", "interrupt": b"y\n"}[ending],
    )
    session.read_until(None)
    assert session.process.wait() == status and not os.path.exists(project.FLOWS)


def test_neither_a_pipe_nor_an_agents_terminal_confirms_anything(project, start_terminal):
    piped_result = project.run("flows", input="y\n" * 20)
    assert piped_result.status == 3 and "skillc flows add" in piped_result.out
    agent_session = start_terminal(GEMINI_CLI="1")
    assert (
        "Nothing was confirmed" in agent_session.read_until(None)
        and agent_session.process.wait() == 3
    )
    assert not os.path.exists(project.FLOWS)
