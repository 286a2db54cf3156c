"""Behaviour common to all commands: usage, exit statuses, terminals and start-up imports."""

import json
import os
import pty
import shlex
import signal
import subprocess
import sys

import pytest

from skillc_cli import usage
from skillc_cli.commands import COMMAND_NAMES, load_command
from skillrt.engine.failures import FailureCode
from support import ROOT, SKILLC

SLOW_MODULES = {
    "argparse",
    "dataclasses",
    "hashlib",
    "typing",
    "pathlib",
    "yaml",
    "lark",
    "statemachine",
}
IMPORT_PROBE = """
import sys
before = set(sys.modules)
from skillc_cli.dispatch import run
run(sys.argv[1:])
print(*set(sys.modules) - before, file=sys.stderr)
"""


@pytest.mark.parametrize(
    "arguments", [["state"], ["emit", "TEST_RAN", "--payload", '{"exit_code": 0}']]
)
def test_run_commands_import_no_slow_module(workspace, arguments):
    workspace.copy_example("red-green")
    workspace.run_json("invoke", "red-green")
    # -S, since an editable install's own hooks may import anything.
    command = [sys.executable, "-S", "-c", IMPORT_PROBE, arguments[0], "red-green", *arguments[1:]]
    result = workspace.execute(command, env={"PYTHONPATH": os.pathsep.join(sys.path)})
    assert "RED" in result.out
    assert "skillrt.engine.process" in result.err.split()
    assert not SLOW_MODULES & set(result.err.split())


def test_overview_starts_with_a_newcomers_commands_and_lists_every_module(workspace):
    sections = workspace.run("--help").out.split("\n\n")[2:-2]
    names = [[line.split()[0] for line in section.splitlines()[1:]] for section in sections]
    assert names[0] == ["import", "init", "check", "invoke", "state", "emit", "setup"]
    directory = ROOT / "cli/skillc_cli/commands"
    modules = [path.stem for path in directory.glob("*.py") if "\nCOMMAND = " in path.read_text()]
    assert sorted(name.replace("-", "_") for group in names for name in group) == sorted(modules)


@pytest.mark.parametrize("name", COMMAND_NAMES)
def test_every_help_has_an_example(name, capsys):
    with pytest.raises(SystemExit):
        usage.parse_arguments(name, load_command(name), ["--help"])
    assert f"skillc {name}" in capsys.readouterr().out.partition("example:")[2]


@pytest.mark.parametrize(
    "arguments",
    [
        ["demo", "GO"],
        ["demo", "--json", "--", "--job", "{}"],
        ["--job=a", "demo", "--json", "GO", "{}", "--expect-seq", "3"],
        ["demo", "GO", "--payload", "-", "--run-id", "x", "--idempotency-key", "k=1"],
    ],
)
def test_quick_parser_agrees_with_argparse(arguments):
    command = load_command("emit")
    assert vars(command.parse_quickly(arguments)) == vars(
        usage.parse_arguments("emit", command, arguments)
    )


@pytest.mark.parametrize(
    ("arguments", "expected_error"),
    [
        (["bulid"], 'did you mean "build"'),
        (["emit", "red-green"], "SIGNAL"),
        (["events", "red-green", "--limit", "few"], "expected a non-negative integer, got 'few'"),
        (["completion", "csh"], "csh"),
        (["emit", "red-green", "GO", "--paylod", "{}"], "--paylod"),
        (["emit", "red-green", "GO", "--payload", "{exit_code: 0}"], "not valid JSON"),
        (["emit", "red-green", "GO", "--payload", "[1]"], "must be a JSON object"),
        (["emit", "red-green", "GO", "--payload", '{"a": 1, "a": 2}'], '"a" is given twice'),
        (["emit", "red-green", "GO", "--payload", '{"a": NaN}'], "JSON"),
        (["emit", "red-green", "GO", "--payload", "@nowhere.json"], "nowhere.json"),
        (["state", "red-gren"], 'did you mean "red-green"'),
        (["state", "red-green", "--workspace", "nowhere"], "not a directory"),
        (["check", "skills/nowhere"], "not a skill"),
    ],
)
def test_bad_usage_names_its_cause(workspace, arguments, expected_error):
    workspace.copy_example("red-green")
    result = workspace.run(*arguments, "--json")
    assert result.status == 2
    assert expected_error in result.err
    assert result.json["error"]


@pytest.mark.parametrize(
    "arguments", [["check", "--store"], ["state", "demo", "--stor"], ["state"]]
)
def test_misplaced_url_is_not_repeated(workspace, arguments):
    result = workspace.run(*arguments, "postgresql://user:hunter2@localhost/runs", "--json")
    assert result.status == 2
    assert "hunter2" not in result.out + result.err


def test_edited_prompt_appears_in_the_next_view(workspace):
    workspace.copy_example("red-green")
    workspace.run_json("state", "red-green")
    workspace.write("skills/red-green/states/red.md", "Reworded.")
    assert workspace.run_json("state", "red-green")["prompt"] == "Reworded."


def test_suggested_command_works_as_printed(workspace):
    workspace.write(
        "my skills/one/skill.yaml",
        "name: one\ninitial_state: A\nstates: {A: {transitions: {it's ok: B}}, B: {}}",
    )
    command = workspace.run("invoke", "my skills/one", "--job", "Job 1").out.splitlines()[-1]
    path = os.path.dirname(SKILLC) + os.pathsep + os.environ["PATH"]
    assert (
        "accepted it's ok: A → B"
        in workspace.execute(["sh", "-c", command], env={"PATH": path}).out
    )


def test_users_configuration_names_models(workspace, home):
    workspace.copy_example("red-green")
    config = home / ".config/skillc/config.json"
    config.parent.mkdir(parents=True)
    config.write_text(json.dumps({"models": {"fast": "small-model"}}))
    assert workspace.run_json("state", "red-green")["model"] == {
        "tier": "fast",
        "name": "small-model",
    }


def test_control_characters_do_not_reach_the_terminal(workspace):
    workspace.copy_example("red-green")
    result = workspace.run(
        "invoke", "red-green", "--payload", json.dumps({"test_file": "\x1b[2J\x9b\u202e"})
    )
    assert "\\x1b[2J\\x9b\\u202e" in result.out


@pytest.mark.parametrize(("env", "is_coloured"), [({}, True), ({"NO_COLOR": "1"}, False)])
def test_output_is_coloured_only_on_a_terminal_without_no_color(workspace, env, is_coloured):
    workspace.write_skill("initial_state: A\nstates: {B: {}}")
    assert "\x1b" not in workspace.run("check").out
    controller, terminal = pty.openpty()
    environment = {**os.environ, "TERM": "xterm", "NO_COLOR": "", **env}
    subprocess.run([SKILLC, "check"], cwd=workspace.path, stdout=terminal, env=environment)
    output = os.read(controller, 4096)
    os.close(controller), os.close(terminal)
    assert (b"\x1b[" in output) == is_coloured


def test_closed_pipe_exits_without_a_message():
    reader, writer = os.pipe()
    os.close(reader)
    process = subprocess.run([SKILLC, "--version"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (process.returncode, process.stderr) == (141, b"")


def test_ctrl_c_exits_without_a_message(workspace):
    fifo = workspace.path / "payload"
    os.mkfifo(fifo)
    command = [SKILLC, "invoke", "demo", "--payload", f"@{fifo}"]
    # Opening the pipe returns once the program has opened it too.
    with subprocess.Popen(command, stderr=subprocess.PIPE) as process:
        # Closing it ends a `read` that began just after the signal, and so was not interrupted.
        with open(fifo, "w"):
            process.send_signal(signal.SIGINT)
        assert (process.stderr.read(), process.wait()) == (b"", 130)


@pytest.mark.parametrize("signal_name", ["--force", "-j", "--json", "-go on", "-1"])
def test_suggested_command_sends_a_signal_with_a_leading_dash(workspace, signal_name):
    transitions = {signal_name: {"target": "DONE", "guard": "typeof payload.note == 'string'"}}
    workspace.write_skill(
        f"initial_state: A\nstates: {{A: {json.dumps({'transitions': transitions})}, DONE: }}"
    )
    view = workspace.run("invoke", "demo", "--job", "cart").out
    (line,) = [line for line in view.splitlines() if line.strip().startswith("skillc emit")]
    assert workspace.run(*shlex.split(line.replace("<string>", '"x"'))[1:]).status == 0, line
    assert workspace.run_json("state", "demo", "--job", "cart")["state"] == "DONE"


def test_only_a_refused_receipt_has_a_code(workspace):
    workspace.write_skill("initial_state: A\nstates: {A: {transitions: {GO: DONE}}, DONE: }")
    assert workspace.emit("STOP", status=1)["code"] == FailureCode.UNKNOWN_SIGNAL
    assert "code" not in workspace.emit("GO")
