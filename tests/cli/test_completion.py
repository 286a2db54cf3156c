"""Tab completion, typed into real interactive shells."""

import os
import pty
import select
import shutil
import subprocess

import pytest

from support import SKILLC, needs

TIMEOUT_SECONDS = 60
# Each shell's command, and lines that load the completion and define `show`, which prints words.
SHOW = "show() { shift; printf '<%s>' \"$@\"; echo; }"
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f'eval "$(skillc completion bash)"; {SHOW}'),
    "zsh": (
        ["zsh", "-f", "-i"],
        f'bindkey -e; autoload compinit; compinit -uD; eval "$(skillc completion zsh)"; {SHOW}',
    ),
    "fish": (
        ["fish", "--no-config", "-i"],
        "skillc completion fish | source; function show; printf '<%s>' $argv[2..]; echo; end",
    ),
}
COMPLETIONS = {
    "inv\t": "<invoke>",
    "emit --job cart red-g\tTE\t--idem\t": "<emit><--job><cart><red-green><TEST_RAN><--idempotency-key>",
    "state my\t": "<state><my $(skill)>",
    "match --queries tas\t": "<match><--queries><tasks.jsonl>",
}


def read_until(descriptor, expected):
    output = b""
    while expected.encode() not in output:
        assert select.select([descriptor], [], [], TIMEOUT_SECONDS)[0], output
        output += os.read(descriptor, 65536)


@pytest.mark.parametrize(
    "shell", [pytest.param(name, marks=needs(shutil.which(name), name)) for name in SHELLS]
)
def test_tab_completes_commands_skills_signals_options_and_files(workspace, shell):
    workspace.copy_example("red-green")
    workspace.write_skill("name: mine\ninitial_state: A\nstates: {A: {}}", name="my $(skill)")
    workspace.write("tasks.jsonl", "")
    command, setup = SHELLS[shell]
    path = os.path.dirname(SKILLC) + os.pathsep + os.environ["PATH"]
    controller, terminal = pty.openpty()
    process = subprocess.Popen(
        command,
        cwd=workspace.path,
        env={**os.environ, "PATH": path, "TERM": "dumb"},
        preexec_fn=lambda: os.login_tty(terminal),
    )
    try:
        os.write(controller, f"{setup}; show x ready\n".encode())
        read_until(controller, "<ready>")
        for typed, expected in COMPLETIONS.items():
            # Ctrl-A moves to the start of the line, so that `show` receives the completed words.
            os.write(controller, f"skillc {typed}\x01show \n".encode())
            read_until(controller, expected)
    finally:
        process.kill()
        process.wait()
        os.close(controller)
        os.close(terminal)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["re"], ["replay", "reset", "resume"]),
        (["help", "ini"], ["init"]),
        (["validate", "--s"], ["--strict"]),
        (["state", "--job", "=", "cart", "red"], ["red-green"]),
        (["state", "red-green", "red"], []),
        (["state", "--job", "red"], []),
        (["check", "red-green", "red"], ["red-green"]),
        (["completion", ""], ["bash", "fish", "zsh"]),
        (["unknown", ""], []),
    ],
)
def test_candidates_depend_on_the_position(workspace, arguments, expected):
    workspace.copy_example("red-green")
    assert workspace.run("completion", "bash", "--", *arguments).out.split() == expected
    assert not (workspace.path / ".skillc").exists()
