"""An agent that begins in the main checkout and enters a git worktree."""

import json

import pytest

from runtime.runs.repository import GATED_MANIFEST, create_repository

EMIT_TOOL = "mcp__skillc__reactive_emit_signal"


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(tmp_path / "main"))
    return create_repository(tmp_path / "main")


@pytest.fixture(params=["../feature", ".claude/worktrees/feature"])
def linked_worktree(request, workspace):
    return workspace.add_worktree(request.param)


def enter_worktree(agent, checkout):
    agent.workspace, agent.fields["cwd"] = checkout, str(checkout.path)


@pytest.fixture
def agent(create_agent, linked_worktree):
    agent = create_agent()
    agent.run_skillc("invoke", "demo")
    enter_worktree(agent, linked_worktree)
    return agent


def test_limits_are_relative_to_the_agents_worktree(agent, workspace):
    assert agent.write("tests/a.py") == "silent"
    assert agent.write("src/a.py") == "deny"
    assert agent.write(workspace.path / "tests/a.py") == "deny"
    assert "skill may not be edited" in agent.write("skills/demo/skill.yaml").text
    assert "store may not be changed" in agent.write(workspace.path / ".skillc/runs.db").text
    binding_paths = list((workspace.path / ".skillc/hooks").rglob("*.run"))
    assert binding_paths and all(path.stat().st_mode & 0o077 == 0 for path in binding_paths)


def test_run_follows_the_agent(agent, workspace, linked_worktree):
    run_id = workspace.run_json("state", "demo")["run_id"]
    linked_worktree.write("test.sh", "exit 1\n")
    agent.emit("demo", "GO", status=1)
    assert agent.get_view()["run_id"] == run_id
    assert agent.check_command(f"skillc emit demo GO --workspace {workspace.path}") == "deny"
    assert agent.check_command(f"cd {workspace.path} && skillc emit demo GO") == "deny"


def test_limits_hold_after_the_worktree_is_removed(create_agent, workspace, linked_worktree):
    agent = create_agent()
    enter_worktree(agent, linked_worktree)
    agent.run_skillc("invoke", "demo")
    run_id = agent.get_view()["run_id"]
    enter_worktree(agent, workspace)
    workspace.run_git("worktree", "remove", linked_worktree.path)
    assert agent.write("src/a.py") == "deny"
    assert agent.write("tests/a.py") == "silent"
    agent.emit("demo", "TICK")
    assert agent.get_view()["run_id"] == run_id


def test_uncommitted_skill_still_limits_the_agent(create_agent, workspace, linked_worktree):
    workspace.write_skill(GATED_MANIFEST, name="draft")
    agent = create_agent()
    agent.run_skillc("invoke", "draft")
    enter_worktree(agent, linked_worktree)
    assert agent.write("src/a.py") == "deny"
    agent.emit("draft", "GO")


def test_mcp_call_has_to_name_the_agents_worktree(agent, workspace, linked_worktree):
    call = {"skill": "demo", "signal": "GO"}
    verdict = agent.check_tool(EMIT_TOOL, **call)
    assert verdict == "deny" and json.dumps(str(linked_worktree.path)) in verdict.text
    assert agent.check_tool(EMIT_TOOL, **call, workspace=str(workspace.path)) == "deny"
    assert agent.check_tool(EMIT_TOOL, **call, workspace=str(linked_worktree.path)) == "silent"
    enter_worktree(agent, workspace)
    assert agent.check_tool(EMIT_TOOL, **call) == "silent"
