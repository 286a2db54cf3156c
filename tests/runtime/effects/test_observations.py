import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from skillrt.effects import Gates
from skillrt.effects.junit import read_junit
from support import SKILLC

PASSING_GUARD = "payload.exit_code == 0"


def create_transitions(command, guard=PASSING_GUARD, **observe):
    return {"GO": {"target": "B", "guard": guard, "observe": {"command": command, **observe}}}


def create_shell_command(text):
    return ["sh", "-c", text]


def get_facts(step):
    return step.trace[0]["facts"]


def test_command_overrides_the_claim(workspace, open_demo_run):
    open_demo_run(create_transitions(create_shell_command("echo out; echo err >&2; test -f ready")))
    refusal = workspace.emit("GO", {"exit_code": 0}, status=1)
    assert "got 1" in refusal["reason"] and refusal["reason"].endswith("| out\n  | err")
    workspace.write("ready", "")
    assert workspace.emit("GO", {"exit_code": 9, "note": "mine"})["view"]["state"] == "B"
    [transition] = workspace.list_events("STATE_TRANSITION")
    assert transition["payload"]["basis"] == "observed"
    assert transition["payload"]["payload"] == {
        "exit_code": 0,
        "output": "out\nerr\n",
        "note": "mine",
    }


def test_claim_cannot_reach_the_context_in_place_of_a_fact(open_demo_run):
    run = open_demo_run(create_transitions(["true"]), context_keys=["exit_code"])
    run.emit("GO", {"exit_code": 7, "contextUpdates": {"exit_code": 7, "other": 1}})
    assert run.snapshot.context == {"exit_code": 0, "other": 1}


def test_only_the_tail_of_long_output_is_kept(open_demo_run, create_python_command):
    code = "import os; os.write(1, b'x' * 30_000_000 + b'\\xffend')"
    output = get_facts(open_demo_run(create_transitions(create_python_command(code))).emit("GO"))[
        "output"
    ]
    assert len(output) == 2048 and output.endswith("x\ufffdend")


@pytest.mark.parametrize("value", ["a b; touch hacked", "$(id) `id` *", "é\n'\"<&>", 7, ""])
def test_value_stays_one_argument(open_demo_run, create_python_command, value):
    command = create_python_command(
        "import sys, json; print(json.dumps(sys.argv[1:]))", "{{context.x}}"
    )
    step = open_demo_run(create_transitions(command), context={"x": value}).emit("GO")
    assert json.loads(get_facts(step)["output"]) == [str(value)]


@pytest.mark.parametrize(
    ("context", "expected_message"),
    [
        ({"x": "--collect-only"}, "read as an option"),
        ({"x": "@options.txt"}, "read as an option"),
        ({"x": ["a", "b"]}, "must be text"),
        ({"x": "a\0b"}, "could not start"),
        ({}, "has no value"),
    ],
)
def test_value_that_is_not_a_valid_argument_refuses_the_signal(
    open_demo_run, context, expected_message
):
    run = open_demo_run(
        create_transitions(["echo", "{{context.x}}"]), context=context, context_keys=["x"]
    )
    assert expected_message in run.emit("GO", {} if context else {"x": "too late"}).reason


def test_value_inside_a_literal_option_may_start_with_a_dash(open_demo_run):
    run = open_demo_run(create_transitions(["echo", "--n={{context.x}}"]), context={"x": -1})
    assert get_facts(run.emit("GO"))["output"] == "--n=-1\n"


def test_signal_cannot_change_the_argument(open_demo_run):
    run = open_demo_run(
        create_transitions(["test", "{{context.x}}", "=", "b"]),
        None,
        {"x": "a"},
        context_keys=["x"],
    )
    assert not run.emit("GO", {"x": "b"})
    assert not run.emit("GO", {"contextUpdates": {"x": "b"}})


def test_key_is_fixed_at_the_value_that_the_guard_saw(open_demo_run):
    transitions = create_transitions(["true"], "context.x === 'a'")
    run = open_demo_run(transitions, context_keys=["x"], fixed_context=["x"])
    refusal = run.emit("GO", {"x": "a", "contextUpdates": {"x": "b"}})
    assert refusal.code == "contradictory-update"


@pytest.mark.parametrize(
    ("command", "observe", "expected_message"),
    [
        (["no-such-program"], {}, "was not found"),
        (create_shell_command("no-such-program"), {}, "could not start a program"),
        (["true"], {"cwd": "nowhere"}, "there is no directory"),
        (["true"], {"cwd": "outside"}, "leads out of the workspace"),
        (create_shell_command("kill -TERM $$"), {}, "stopped by SIGTERM"),
        (["sleep", "60"], {"timeout_ms": 50}, "timed out"),
        (create_shell_command("exec >&- 2>&-; sleep 60"), {"timeout_ms": 50}, "timed out"),
        (["yes"], {"timeout_ms": 50}, "timed out"),
    ],
)
def test_command_without_an_exit_code_is_not_a_failing_test(
    workspace, open_demo_run, home, command, observe, expected_message
):
    (workspace.path / "outside").symlink_to(home)
    failure_transition = create_transitions(command, "payload.exit_code != 0", **observe)["GO"]
    refusal = open_demo_run({"GO": [failure_transition, "C"]}).emit("GO", {"exit_code": 1})
    assert expected_message in refusal.reason and refusal.state == "A"


def test_command_does_not_inherit_the_store_password(open_demo_run, monkeypatch):
    run = open_demo_run(create_transitions(create_shell_command('echo "[$SKILLC_STORE]"')))
    monkeypatch.setenv("SKILLC_STORE", "postgresql://user:secret@/runs")
    assert get_facts(run.emit("GO"))["output"] == "[]\n"


@pytest.mark.parametrize(("context_keys", "expected_state"), [([], "A"), (["exit_code"], "B")])
def test_failure_without_a_guard_passes_only_if_recorded(
    open_demo_run, context_keys, expected_state
):
    transition = {"target": "B", "observe": {"command": ["false"]}}
    run = open_demo_run({"GO": transition}, context_keys=context_keys)
    assert run.emit("GO").state == expected_state


def test_abort_is_reported_as_an_exit_code(open_demo_run):
    run = open_demo_run(
        create_transitions(
            create_shell_command("ulimit -c 0; kill -ABRT $$"), "payload.exit_code == 134"
        )
    )
    assert run.emit("GO")


FIFO_WRITER_COMMAND = create_shell_command("exec 3>fifo; sleep 100 & echo up >&3; wait")


def test_timeout_kills_the_process_group(open_demo_run, read_fifo):
    assert (
        "timed out"
        in open_demo_run(create_transitions(FIFO_WRITER_COMMAND, timeout_ms=1000)).emit("GO").reason
    )
    assert (read_fifo(), read_fifo()) == (b"up\n", b"")


def test_sigterm_kills_the_process_group(workspace, open_demo_run, read_fifo):
    open_demo_run(create_transitions(FIFO_WRITER_COMMAND))
    with subprocess.Popen([SKILLC, "emit", "demo", "GO"], cwd=workspace.path) as process:
        assert read_fifo() == b"up\n"
        process.terminate()
    assert read_fifo() == b""


SIGTERM_AT_START_PROGRAM = """
import signal, subprocess
from skillc_cli.main import main

class Interrupted(subprocess.Popen):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        if "3>fifo" in str(arguments):  # The command, not its watchdog or git.
            self.stdout.readline()
            signal.raise_signal(signal.SIGTERM)

subprocess.Popen = Interrupted
main()
"""


def test_sigterm_during_startup_kills_the_process_group(workspace, open_demo_run, read_fifo):
    open_demo_run(
        create_transitions(
            create_shell_command("exec 3>fifo; sleep 100 & echo up >&3; echo started; wait")
        )
    )
    result = workspace.execute(
        [sys.executable, "-c", SIGTERM_AT_START_PROGRAM, "emit", "demo", "GO"]
    )
    assert result.status == -signal.SIGTERM
    assert (read_fifo(), read_fifo()) == (b"up\n", b"")


def test_background_child_does_not_delay_the_result(open_demo_run):
    step = open_demo_run(
        create_transitions(create_shell_command("sleep 100 & echo $!"), timeout_ms=30_000)
    ).emit("GO")
    os.kill(int(get_facts(step)["output"]), 9)
    assert step.accepted


def test_slow_gate_holds_no_lock_and_detects_a_concurrent_transition(workspace, open_demo_run):
    open_demo_run({**create_transitions(["skillc", "emit", "demo", "STAY"]), "STAY": "A"})
    result = workspace.run("emit", "demo", "GO", env={"PATH": "/nowhere"})
    assert result.status == 1 and "the run moved" in result.out
    assert [event["payload"]["signal"] for event in workspace.list_events("STATE_TRANSITION")] == [
        "STAY"
    ]


def test_alternatives_share_one_run_of_a_command(workspace, open_demo_run):
    first = create_transitions(create_shell_command("echo ran >> count; exit 2"))["GO"]
    second = {**first, "target": "C", "guard": "payload.exit_code == 1"}
    step = open_demo_run({"GO": [first, second, {"target": "D", "guard": "payload.exit_code > 1"}]})
    step = step.emit("GO", {"exit_code": 0})
    assert (step.state, step.trace[0]["basis"]) == ("D", "observed")
    assert (workspace.path / "count").read_text() == "ran\n"


def test_alternative_that_depends_on_a_claim_is_logged_as_claimed(open_demo_run):
    run = open_demo_run(
        {"GO": [create_transitions(["false"])["GO"], {"target": "C", "guard": "payload.skip"}]}
    )
    run.emit("GO", {"skip": True})
    assert run.events()[-3]["payload"]["basis"] == "claimed"


def create_report_transitions(guard):
    return create_transitions(
        create_shell_command("cp next report || exit 4"), guard, json="report"
    )


def test_json_report_gives_facts(workspace, open_demo_run):
    open_demo_run(
        create_report_transitions("payload.totals.covered >= 80"), context_keys=["note", "totals"]
    )
    workspace.write("next", b'\xef\xbb\xbf{"totals": {"covered": 90}, "exit_code": 3}')
    view = workspace.emit("GO", {"totals": {"covered": 1}, "note": "kept"})["view"]
    assert view["context"] == {"totals": {"covered": 90}, "note": "kept"}
    assert workspace.list_events("STATE_TRANSITION")[0]["payload"]["payload"]["exit_code"] == 0


@pytest.mark.parametrize("path", ["payload", "context", "payload.contextUpdates?"])
def test_claim_cannot_fill_in_for_a_field_that_the_report_lacks(workspace, open_demo_run, path):
    run = open_demo_run(
        create_report_transitions(f"{path}.covered >= 80"), context_keys=["covered"]
    )
    workspace.write("next", '{"contextUpdates": {"covered": 100}}')
    assert not run.emit("GO", {"covered": 100, "contextUpdates": {"covered": 100}})


def test_earlier_report_is_neither_used_nor_deleted(workspace, open_demo_run):
    run = open_demo_run(create_report_transitions("payload.ok === true"))
    report = workspace.write("report", '{"ok": true}')
    assert "exited with 4 and did not write report" in run.emit("GO").reason
    workspace.write("next", report.read_text())
    assert run.emit("GO")


@pytest.mark.parametrize("text", ["", "[1]", '{"n": NaN}', '{"n": 1e999}', "[" * 100_000])
def test_unreadable_report_refuses(workspace, open_demo_run, text):
    workspace.write("next", text)
    assert (
        "cannot be read"
        in open_demo_run(create_report_transitions(PASSING_GUARD)).emit("GO").reason
    )


def test_jobs_that_share_a_report_each_get_their_own(open_demo_run):
    command = [
        *create_shell_command('echo "{\\"n\\": $0}" > report; head -c 9000000 /dev/zero'),
        "{{context.n}}",
    ]
    transitions = create_transitions(command, "payload.n == context.n", json="report")
    runs = [
        open_demo_run(transitions, context={"n": index}, job=f"job {index}") for index in range(6)
    ]
    with ThreadPoolExecutor(len(runs)) as pool:
        assert all(pool.map(lambda run: run.emit("GO"), runs))


JUNIT_CASES = "<testcase/><testcase><failure/><failure/></testcase><testcase><skipped/></testcase>"


@pytest.mark.parametrize(
    "report",
    [
        f"<testsuite>{JUNIT_CASES}</testsuite>",
        f'\ufeff<testsuites tests="3"><testsuite><testsuite>{JUNIT_CASES}</testsuite></testsuite></testsuites>',
        f'\r\n<?xml version="1.0"?><testsuites xmlns="urn:x" failures="">{JUNIT_CASES}</testsuites>',
        '<testsuite tests="3" failures="1" skipped="1"/>',
    ],
)
def test_junit_report_variants_give_the_same_counts(report):
    expected = {"tests": 3, "failures": 1, "errors": 0, "skipped": 1, "passed": 1}
    assert read_junit(report.encode()) == expected


@pytest.mark.parametrize("text", ["<html/>", "<testsuite>", '<testsuite tests="many"/>'])
def test_file_that_is_not_junit_refuses(workspace, open_demo_run, text):
    workspace.write("next", text)
    run = open_demo_run(create_transitions(["cp", "next", "report"], junit="report"))
    assert "cannot be read" in run.emit("GO").reason


def test_machine_in_memory_can_use_the_real_gates(workspace, open_demo_run):
    open_demo_run(create_transitions(["test", "-f", "ready"]))
    machine_class = workspace.build_package(workspace.path / "skills/demo").Machine
    machine = machine_class(answer=Gates(machine_class.table, workspace.path))
    assert not machine.send("GO", {"exit_code": 0})
    workspace.write("ready", "")
    assert machine.send("GO").state == "B"


def test_skill_without_gates_imports_no_effect_module(workspace):
    workspace.copy_example("red-green")
    workspace.run("invoke", "red-green")
    script = "import sys, skillc_cli.dispatch as d; d.run(sys.argv[1:]); print(*sys.modules)"
    command = ["-c", script, "emit", "red-green", "TEST_RAN"]
    result = workspace.execute([sys.executable, *command, '{"exit_code": 1}'])
    assert result.out.startswith("accepted") and "skillrt.runs.run" in result.out
    assert not [
        name for name in ("skillrt.effects", "projections", "subprocess") if name in result.out
    ]


def test_guard_that_reads_no_fact_depends_on_a_claim(open_demo_run):
    run = open_demo_run(
        {"GO": {"target": "B", "observe": {"command": ["true"]}, "guard": "payload.failures > 0"}}
    )
    assert run.emit("GO", {"failures": 1})
    assert run.events()[-3]["payload"]["basis"] == "claimed"


def test_skill_runs_its_own_scripts_from_source_and_from_its_package(workspace, open_demo_run):
    action = {"kind": "command", "command": "sh", "args": ["{{ skillDir }}/bin/check.sh"]}
    action |= {"timeout_ms": 60_000, "on_success": "OK", "on_failure": "BAD"}
    states = {"B": {"runtime_action": action, "transitions": {"OK": "C", "BAD": "D"}}}
    files = {"bin/check.sh": '. "$(dirname "$0")/status.sh"', "bin/status.sh": "test -d skills"}
    transitions = create_transitions(["sh", "{{skillDir}}/bin/check.sh"])
    assert open_demo_run(transitions, files, states=states).emit("GO").state == "C"
    package = workspace.build_package(workspace.path / "skills/demo")
    shutil.rmtree(workspace.path / "skills/demo")
    machine = package.Machine(answer=Gates(package.Machine.table, workspace.path))
    assert machine.send("GO").state == "C"


def test_command_in_a_loop_takes_each_item(workspace, open_demo_run):
    transition = create_transitions(["touch", "{{context.file.name}}"])["GO"] | {"target": "A.END"}
    loop = {
        "for_each": {"items": "context.files", "as": "file"},
        "initial_substate": "WORK",
        "substates": {"WORK": {"transitions": {"GO": transition}}, "END": {"final": True}},
        "on_done": "B",
    }
    context = {"files": [{"name": "a.txt"}, {"name": "b c.txt"}]}
    run = open_demo_run({}, states={"A": loop}, default_context=context)
    assert [run.emit("GO").state for _ in range(2)] == ["A.WORK", "B"]
    assert sorted(path.name for path in workspace.path.glob("*.txt")) == ["a.txt", "b c.txt"]
