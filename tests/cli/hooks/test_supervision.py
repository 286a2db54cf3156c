from contextlib import chdir

from skillc_cli.harnesses.supervision import count_view
from skillc_cli.operations import runs
from skillc_cli.operations.target import Target

CUSTOM_LIMITS_MANIFEST = """
initial_state: WORK
strict_execution: true
states:
  WORK:
    max_idle_turns: 1
    max_view_refetches: 0
    bypass_target: HALT
    transitions: {DONE: END, GIVE_UP: BYPASS_DETECTED}
  HALT: {}
  BYPASS_DETECTED: {}
  END: {}
"""


def run_idle_turn(agent):
    agent.write()
    return agent.stop().kind


def deliver_views(workspace, view_count):
    with chdir(workspace.path):
        target = Target("demo", source="mcp")
        return [count_view(target, runs.get_view(target)).status for _ in range(view_count)]


def test_bypass_keeps_the_limits_until_resumed(start_bound_agent):
    agent = start_bound_agent("write_to_file")
    assert [run_idle_turn(agent) for _ in range(4)] == ["block", "block", "warning", "silent"]
    [event] = agent.list_events("BYPASS_DETECTED")
    assert (event["turns"], event["max_idle_turns"], event["state"]) == (3, 2, "WORK")
    assert "skillc resume demo" in agent.read().text
    agent.run_skillc("resume", "demo")
    assert agent.list_events("RUN_RESUMED") == [{"state": "WORK"}]
    assert [run_idle_turn(agent) for _ in range(3)] == ["block", "block", "warning"]


def test_manifest_sets_the_count_and_the_target(workspace, create_agent):
    workspace.write_skill(CUSTOM_LIMITS_MANIFEST)
    agent = create_agent()
    agent.run_skillc("invoke", "demo")
    assert [run_idle_turn(agent) for _ in range(2)] == ["block", "warning"]
    assert agent.get_view()["state"] == "HALT"


def test_refused_signal_resets_the_count(start_bound_agent):
    agent = start_bound_agent()
    for _ in range(3):
        assert [run_idle_turn(agent) for _ in range(2)] == ["block", "block"]
        agent.write()
        agent.emit("demo", "DONE", status=1, ok=False)
        assert "its last signal was refused" in agent.send_event("Stop").text


def test_only_turns_that_change_something_count_as_idle(start_bound_agent):
    agent = start_bound_agent()
    agent.run_shell("git status && git log -3 | head; ls; gh pr view 1")
    agent.use_tool("mcp__github__get_issue")
    agent.send_event(
        "PostToolUseFailure", tool_name="Edit", tool_input={"file_path": "a"}, error="no"
    )
    assert agent.stop() == "silent"
    agent.run_shell("git log > notes.txt")
    background_tasks = [{"id": "1", "type": "subagent", "status": "running"}]
    assert agent.send_event("Stop", background_tasks=background_tasks) == "silent"
    assert agent.stop() == "block"
    agent.use_tool("mcp__github__create_issue")
    assert agent.stop() == "block"


def test_pause_lifts_the_limits_and_refuses_signals(start_bound_agent):
    agent = start_bound_agent("view_file")
    agent.run_skillc("pause", "demo", "--reason", "a hotfix")
    assert "skillc resume demo" in agent.output
    assert "(paused; run " in agent.output
    agent.run_in_terminal("pause", "demo")
    assert agent.list_events("RUN_PAUSED") == [{"reason": "a hotfix"}]
    assert [run_idle_turn(agent) for _ in range(4)] == ["silent"] * 4
    agent.emit("demo", "DONE", status=1, ok=True)
    agent.run_in_terminal("resume", "demo")
    assert agent.write() == "deny"


def test_pause_and_resume_need_a_run_that_they_apply_to(workspace):
    workspace.write_skill(CUSTOM_LIMITS_MANIFEST)
    assert "has no run" in workspace.run_json("pause", "demo", status=2)["error"]
    assert not (workspace.path / ".skillc").exists()
    workspace.run_json("invoke", "demo")
    assert "neither paused nor" in workspace.run_json("resume", "demo", status=2)["error"]
    workspace.emit("GIVE_UP")
    assert workspace.run_json("resume", "demo")["state"] == "WORK"


def test_without_hooks_the_fifth_view_is_a_bypass(workspace, start_bound_agent):
    agent = start_bound_agent()
    assert deliver_views(workspace, 6) == ["active"] * 6
    agent.run_in_terminal("reset", "demo")
    assert deliver_views(workspace, 4) == ["active"] * 4
    assert [event["refetches"] for event in agent.list_events("STATE_VIEW_REFETCHED")] == [1, 2]
    agent.run_in_terminal("emit", "demo", "UNKNOWN")
    assert deliver_views(workspace, 5) == ["active"] * 4 + ["bypassed"]


def test_views_are_counted_as_the_manifest_says_and_only_when_strict(workspace):
    workspace.write_skill(CUSTOM_LIMITS_MANIFEST.replace("true", "false"))
    assert deliver_views(workspace, 3) == ["active"] * 3
    workspace.write_skill(CUSTOM_LIMITS_MANIFEST)
    workspace.run_json("reset", "demo")
    assert deliver_views(workspace, 2) == ["active", "bypassed"]


def test_bypassed_run_is_not_reported_as_finished(start_bound_agent):
    agent = start_bound_agent()
    for _ in range(3):
        agent.submit_prompt("Go on.")
        agent.write()
        agent.stop()
    agent.emit("demo", "DONE", status=1)
    assert "skillc resume demo" in agent.output and "finished" not in agent.output
