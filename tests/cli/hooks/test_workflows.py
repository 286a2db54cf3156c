"""Hooks with parallel regions, timers, awaited children, loops and read-only files."""

import json
import time

import pytest

from skillc_cli.harnesses.hooks.store_signature import get_store_signature

REGIONS_MANIFEST = """
strict_execution: true
initial_state: P
states:
  P:
    parallel: true
    on_done: DONE
    substates:
      A:
        initial_substate: OPEN
        substates: {OPEN: %s, END: {final: true}}
      B:
        initial_substate: OPEN
        substates: {OPEN: %s, END: {final: true}}
  DONE:
"""
READING_STATE = "{tools: [view_file], transitions: {A_DONE: P.A.END}}"
WRITING_STATE = "{tools: [write_to_file], transitions: {B_DONE: P.B.END}}"
GATE_STATE = """{human_gate: {type: choice, prompt: "Is @ fine?", options: [Ship @, Hold @],
          answers: {Ship @: {signal: @_DONE}, Hold @: {signal: @_HELD}}},
          transitions: {@_DONE: P.@.END, @_HELD: P.@.END}}"""
CHILD_MANIFEST = """
strict_execution: %s
initial_state: EDIT
states:
  EDIT: {tools: [write_to_file], transitions: {EDITED: CHECK}}
  CHECK: {tools: [run_command], transitions: {CHECKED: DONE}}
  DONE:
"""
PARENT_MANIFEST = """
strict_execution: true
initial_state: PLAN
context_keys: [tasks]
states:
  PLAN: {tools: [view_file], transitions: {PLANNED: TASKS}}
  TASKS:
    for_each: {items: context.tasks, as: task}
    initial_substate: BUILD
    after: {1h: REPORT}
    substates:
      BUILD: {invoke: {skill: child}, on_done: TASKS.BUILT, on_error: REPORT}
      BUILT: {final: true}
    on_done: REPORT
  REPORT: {tools: [view_file], transitions: {REPORTED: DONE}}
  DONE:
"""
TIMER_MANIFEST = """
strict_execution: true
initial_state: EDIT
states:
  EDIT: {tools: [write_to_file], after: {1h: REVIEW}, transitions: {GO: DONE}}
  REVIEW: {tools: [view_file], human_gate: {type: approval}, transitions: {USER_APPROVED: DONE}}
  DONE:
"""
READ_ONLY_MANIFEST = """
initial_state: FIX
states:
  FIX:
    read_only_files: ["tests/**", "!tests/output"]
    transitions: {FIXED: TIDY}
  TIDY: {transitions: {GO: DONE}}
  DONE:
"""


@pytest.fixture
def start_agent(workspace, create_agent):
    def start(manifest, **options):
        workspace.write_skill(manifest)
        agent = create_agent(**options)
        agent.run_skillc("invoke", "demo")
        assert agent.status == 0, agent.output
        return agent

    return start


@pytest.fixture
def advance_clock(monkeypatch):
    def advance(seconds):
        get_time_ns = time.time_ns
        monkeypatch.setattr(time, "time_ns", lambda: get_time_ns() + seconds * 10**9)
        monkeypatch.setattr("skillrt.runs.job_index.JobIndex.get_time_ms", get_time_ms)

    def get_time_ms(jobs):
        return time.time_ns() // 10**6

    return advance


def list_allowed_tool_kinds(agent):
    verdicts = {
        "read": agent.check_tool("Read", file_path="a.py"),
        "write": agent.check_tool("Write", file_path="a.py"),
        "shell": agent.check_command("make"),
    }
    return [kind for kind, verdict in verdicts.items() if verdict == "silent"]


def emit_to_child(agent, signal):
    [child] = (child for child in agent.get_view()["children"] if "awaited_by" in child)
    assert agent.run_skillc("emit", "child", signal, "--job", child["run_id"]) == "silent"
    assert agent.status == 0, agent.output


def test_tools_are_those_of_all_unfinished_regions(start_agent):
    agent = start_agent(REGIONS_MANIFEST % (READING_STATE, WRITING_STATE))
    assert list_allowed_tool_kinds(agent) == ["read", "write"]
    assert "demo is in P.A.OPEN and P.B.OPEN" in agent.check_command("make").text
    agent.emit("demo", "B_DONE")
    assert list_allowed_tool_kinds(agent) == ["read"]


def test_conversations_that_drive_different_regions_both_stay_bound(start_agent, create_agent):
    first, second = (
        start_agent(REGIONS_MANIFEST % (READING_STATE, WRITING_STATE)),
        create_agent(session="two"),
    )
    second.emit("demo", "B_DONE")
    assert list_allowed_tool_kinds(first) == list_allowed_tool_kinds(second) == ["read"]


def test_gate_blocks_only_the_signals_of_its_region(start_agent):
    agent = start_agent(REGIONS_MANIFEST % (READING_STATE, GATE_STATE.replace("@", "B")))
    assert agent.check_command("skillc emit demo B_DONE") == "deny"
    assert agent.check_command("skillc emit demo A_DONE; skillc emit demo B_DONE") == "deny"
    agent.emit("demo", "A_DONE")
    agent.submit_prompt("Ship B")
    agent.emit("demo", "B_DONE")
    assert agent.get_view()["status"] == "completed"


@pytest.mark.parametrize("uses_tool", [False, True])
def test_answer_opens_only_its_own_gate(start_agent, uses_tool):
    agent = start_agent(
        REGIONS_MANIFEST % (GATE_STATE.replace("@", "A"), GATE_STATE.replace("@", "B"))
    )
    for region, other_region in (("B", "A"), ("A", None)):
        assert agent.check_command(f"skillc emit demo {region}_DONE") == "deny"
        if uses_tool:
            assert agent.answer_question(f"Ship {region}", f"Is {region} fine?") == "silent"
        else:
            assert agent.submit_prompt(f"Ship {region}") == "silent"
        assert (
            not other_region
            or agent.check_command(f"skillc emit demo {other_region}_DONE") == "deny"
        )
        agent.emit("demo", f"{region}_DONE")
    assert agent.get_view()["status"] == "completed"


def test_line_cannot_pass_a_gate_that_follows_on_done(start_agent):
    gate = "  ASK: {human_gate: {type: approval}, transitions: {USER_APPROVED: DONE}}\n"
    agent = start_agent(
        REGIONS_MANIFEST.replace("on_done: DONE", "on_done: ASK") % (READING_STATE, WRITING_STATE)
        + gate
    )
    agent.emit("demo", "A_DONE")
    assert (
        agent.check_command("skillc emit demo B_DONE && skillc emit demo USER_APPROVED") == "deny"
    )


def test_overdue_timer_fires_although_the_status_is_cached(workspace, start_agent, advance_clock):
    agent = start_agent(TIMER_MANIFEST)
    advance_clock(60)
    assert list_allowed_tool_kinds(agent) == ["write"]
    assert agent.check_tool("Write", file_path="a.py") == "silent"
    [binding_path] = workspace.path.glob(".skillc/hooks/*/*.run")
    signature = get_store_signature(str(workspace.path))
    assert signature and json.loads(binding_path.read_text())["stamp"] == signature
    advance_clock(3600)
    assert "demo is in REVIEW" in agent.check_tool("Write", file_path="a.py").text
    assert len(agent.list_events("TIMER_FIRED")) == 1


def test_overdue_timer_fires_before_an_unbound_signal_is_checked(
    start_agent, create_agent, advance_clock
):
    start_agent(TIMER_MANIFEST)
    advance_clock(3600)
    assert (
        "a human gate"
        in create_agent(session="two").check_command("skillc emit demo USER_APPROVED").text
    )


@pytest.mark.parametrize("is_child_strict", ["true", "false"])
def test_limits_are_those_of_each_child_and_then_of_the_parent(
    workspace, start_agent, is_child_strict
):
    workspace.write_skill(CHILD_MANIFEST % is_child_strict, name="child")
    agent = start_agent(PARENT_MANIFEST)
    agent.emit("demo", "PLANNED", tasks=["a", "b"])
    for _ in range(2):
        assert list_allowed_tool_kinds(agent) == ["write"]
        assert "child is in EDIT" in agent.read().text
        assert "demo waits for it" in agent.send_event("Stop").text
        assert agent.send_event("Stop") == "silent"
        assert agent.write("skills/demo/skill.yaml") == "deny"
        agent.write()
        assert "child is in EDIT" in agent.send_event("Stop").text
        emit_to_child(agent, "EDITED")
        assert list_allowed_tool_kinds(agent) == ["shell"]
        emit_to_child(agent, "CHECKED")
    assert list_allowed_tool_kinds(agent) == ["read"]
    assert "`skillc emit demo REPORTED`" in agent.send_event("Stop").text
    assert agent.send_event("Stop") == "silent"
    assert agent.list_events("AGENT_TURN_ENDED") == []


def test_child_that_is_abandoned_no_longer_applies(workspace, start_agent, advance_clock):
    workspace.write_skill(CHILD_MANIFEST % "true", name="child")
    agent = start_agent(PARENT_MANIFEST)
    agent.emit("demo", "PLANNED", tasks=["a"])
    emit_to_child(agent, "EDITED")
    advance_clock(3600)
    assert list_allowed_tool_kinds(agent) == ["read"]


def test_pausing_the_parent_lifts_the_limits_of_its_child(workspace, start_agent):
    workspace.write_skill(CHILD_MANIFEST % "true", name="child")
    agent = start_agent(PARENT_MANIFEST)
    agent.emit("demo", "PLANNED", tasks=["a"])
    agent.run_skillc("pause", "demo")
    assert list_allowed_tool_kinds(agent) == ["read", "write", "shell"]
    agent.run_skillc("resume", "demo")
    assert list_allowed_tool_kinds(agent) == ["write"]


def test_region_keeps_its_tools_while_another_waits_for_a_child(workspace, start_agent):
    workspace.write_skill(CHILD_MANIFEST % "true", name="child")
    invoking_state = "{invoke: {skill: child}, on_done: P.B.END, on_error: P.B.END}"
    assert list_allowed_tool_kinds(
        start_agent(REGIONS_MANIFEST % (READING_STATE, invoking_state))
    ) == ["read", "write"]


def test_read_only_files_cannot_be_changed_until_the_state_is_left(workspace, start_agent):
    workspace.write("tests/test_a.py", "assert False")
    agent = start_agent(READ_ONLY_MANIFEST)
    (workspace.path / "link").symlink_to("tests")
    assert "tests/test_a.py is read-only" in agent.write("tests/test_a.py").text
    paths = {
        "tests/new/conftest.py": "deny",
        "link/test_a.py": "deny",
        "src/a.py": "silent",
        "tests/output/log": "silent",
        "tests/__pycache__/a.pyc": "silent",
        "../tests/test_a.py": "silent",
    }
    assert {path: agent.write(path).kind for path in paths} == paths
    lines = {
        "rm -rf tests": "deny",
        "rm tests/*.py": "deny",
        "mv tests/test_a.py a.py": "deny",
        "cd tests && sed -i s/False/True/ test_a.py": "deny",
        "git checkout -- tests": "deny",
        "pytest tests; cp tests/test_a.py a.py; rm -rf build tests/__pycache__": "silent",
    }
    assert {line: agent.check_command(line).kind for line in lines} == lines
    agent.emit("demo", "FIXED")
    assert agent.write("tests/test_a.py") == "silent"


def test_read_only_file_that_already_differs_can_be_restored(workspace, start_agent):
    workspace.write("tests/test_a.py", "assert False")
    agent = start_agent(READ_ONLY_MANIFEST)
    workspace.write("tests/test_a.py", "assert True")
    workspace.write("tests/conftest.py", "")
    assert agent.write("tests/test_a.py") == "silent"
    assert agent.check_command("rm tests/conftest.py") == "silent"
    workspace.write("tests/test_a.py", "assert False")
    assert agent.write("tests/test_a.py") == "deny"
