import json
import shutil

import pytest

from support import EXAMPLES


@pytest.fixture
def agent(workspace, create_agent):
    """Return an agent in a project whose current plan lacks a required skill."""
    shutil.copytree(EXAMPLES / "tidewatch", workspace.path, dirs_exist_ok=True)
    agent = create_agent()
    assert agent.run_in_terminal("flows", "add", "ledger-rules", "--priority", "required")[0] == 0
    return agent


def type_command(agent, name, arguments=""):
    """Send the events of a slash command: its expansion, then the prompt unless it is blocked."""
    prompt = f"/{name} {arguments}"
    verdict = agent.send_event("UserPromptExpansion", command_name=name, command_args=arguments)
    if verdict != "block":
        assert agent.submit_prompt(prompt) == "silent"
    return verdict


def list_used_skills(agent):
    report = json.loads(agent.run_in_terminal("flows", "unify", "--json")[1])
    return [skill["name"] for skill in report["used"]]


def test_apply_blocks_until_the_plan_has_the_skill(agent, create_agent):
    plan_verdict = type_command(agent, "teddy:plan")
    assert plan_verdict == "context"
    assert "ledger-rules (required" in plan_verdict.text
    apply_verdict = type_command(agent, "teddy:apply", "04-02")
    assert apply_verdict == "block"
    assert "ledger-rules" in apply_verdict.text
    assert agent.submit_prompt("/teddy:apply") == "block"
    assert agent.use_tool("Skill", skill="teddy:apply") == "deny"
    assert create_agent("gemini").use_tool("activate_skill", name="teddy:apply") == "deny"
    assert create_agent("codex").submit_prompt("$teddy:apply") == "block"
    agent.run_in_terminal("flows", "plan", "--write")
    assert type_command(agent, "teddy:apply") == "context"
    assert "ledger-rules" in type_command(agent, "teddy:unify").text
    assert create_agent("gemini").use_tool("activate_skill", name="teddy:unify") == "context"


@pytest.mark.parametrize("source", ["typed", "tool", "subagent"])
def test_use_is_evidence_but_a_mention_or_a_failure_is_not(agent, source):
    agent.run_in_terminal("flows", "plan", "--write")
    type_command(agent, "teddy:apply")
    name = "money:ledger-rules"
    agent.submit_prompt(f"Should we use /{name}?")
    agent.send_event(
        "PostToolUseFailure", tool_name="Skill", tool_input={"skill": name}, error="no"
    )
    assert list_used_skills(agent) == []
    if source == "typed":
        assert type_command(agent, name) == "silent"
    else:
        assert (agent.create_subagent() if source == "subagent" else agent).use_tool(
            "Skill", skill=name
        ) == "silent"
    assert list_used_skills(agent) == ["ledger-rules"]


def test_outside_a_project_nothing_is_printed_or_recorded(workspace, create_agent):
    agent = create_agent()
    assert type_command(agent, "teddy:apply") == "silent"
    assert agent.use_tool("Skill", skill="refund") == "silent"
    assert not (workspace.path / ".skillc").exists()
