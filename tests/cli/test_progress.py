"""The status line of slow commands, in a pseudo-terminal."""

import os
import pty
import re
import signal
import subprocess
import sys

import pytest

from skillc.base import progress
from support import SKILLC

MANIFEST = "initial_state: A\nstates: {A: {transitions: {GO: DONE}}, DONE: {}}"
# Runs skillc with the delay in its first argument, so that no test depends on a command's speed.
DELAY_LAUNCHER = """
import sys, skillc.base.progress, skillc_cli.main
skillc.base.progress.DELAY_SECONDS = float(sys.argv.pop(1))
skillc_cli.main.main()
"""


def start_in_terminal(workspace, *command):
    """Return the process, and an unbuffered file from which to read its standard error."""
    controller, terminal = pty.openpty()
    process = subprocess.Popen(
        command, cwd=workspace.path, stdout=subprocess.DEVNULL, stderr=terminal
    )
    os.close(terminal)
    return process, open(controller, "rb", buffering=0)


def read_until(terminal, expected=None):
    """Return the output up to the bytes `expected`, or up to the end."""
    output = b""
    try:
        while not (expected and expected in output) and (chunk := terminal.read(4096)):
            output += chunk
    except OSError:
        pass  # Linux reports the end of a pseudo-terminal as an error.
    return output.decode()


def run_in_terminal(workspace, delay_seconds, *arguments):
    workspace.write_skill(MANIFEST)
    command = [sys.executable, "-c", DELAY_LAUNCHER, str(delay_seconds), *arguments]
    process, terminal = start_in_terminal(workspace, *command)
    with process, terminal:
        return read_until(terminal)


@pytest.mark.parametrize(
    ("arguments", "activity"),
    [
        ("build", "Building"),
        ("check", "Checking"),
        ("test", "Testing"),
        ("diff demo demo", "Comparing"),
        ("import missing", "Importing"),
        ("index", "Indexing"),
        ("verify --range main..HEAD", "Verifying"),
        ("stats", "Reading runs"),
        ("invoke demo", "Starting"),
        ("emit demo GO", "Checking the signal"),
        ("replay demo", "Replaying"),
        ("attest demo --out run.json", "Attesting"),
        ("flows suggest", "Reading skills and plans"),
    ],
)
def test_status_line_is_erased_before_any_other_output(workspace, arguments, activity):
    output = run_in_terminal(workspace, 0, *arguments.split())
    status_line = rf"{activity}(?:: \d+ of \d+)? \(\d+ s\) *\r"
    match = re.fullmatch(rf"({status_line})+( +\r)(error: .*)?", output, re.DOTALL)
    assert match and len(match[2]) == len(match[1])


def test_command_that_ends_within_the_delay_shows_nothing(workspace):
    assert run_in_terminal(workspace, 3600, "check") == ""


def test_pipe_gets_no_status_line(workspace):
    workspace.write_skill(MANIFEST)
    command = [sys.executable, "-c", DELAY_LAUNCHER, "0", "check"]
    result = subprocess.run(command, cwd=workspace.path, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")


def test_blocked_command_shows_its_position_until_it_is_interrupted(workspace, monkeypatch):
    for name in ("first", "second"):
        workspace.write(f"skills/{name}/skill.yaml", f"name: {name}\n{MANIFEST}")
    # Only the second skill has ignore rules, for which skillc runs this git, which never ends.
    workspace.write("skills/second/.gitignore", "*.log")
    workspace.write("bin/git", '#!/bin/sh\ncase "$PWD" in */second) exec tail -f /dev/null;; esac')
    (workspace.path / "bin/git").chmod(0o755)
    monkeypatch.setenv("PATH", f"{workspace.path}/bin{os.pathsep}{os.environ['PATH']}")
    process, terminal = start_in_terminal(workspace, SKILLC, "check", "skills")
    with process, terminal:
        output = read_until(terminal, b"Checking: 1 of 2")
        process.send_signal(signal.SIGINT)
        output += read_until(terminal)
    assert process.returncode == 130
    assert re.search(r"Checking: 1 of 2 \(\d+ s\)\r +\r\Z", output)


def test_inner_loop_does_not_replace_the_position_of_an_outer_one():
    positions = [
        progress._position
        for _ in progress.track_progress("ab", 2)
        for _ in progress.track_progress("xyz", 3)
    ]
    assert positions == [(0, 2)] * 3 + [(1, 2)] * 3
