"""A strict skill applies from the moment that it is loaded, before it has a run."""

import json

import pytest

MANIFEST = """
initial_state: READ
strict_execution: %s
states:
  READ: {tools: [view_file, "write_to_file(docs/*)"], transitions: {GO: EDIT}}
  EDIT: {tools: [write_to_file], transitions: {GO: DONE}}
  DONE:
"""


def load_skill(agent, name="demo"):
    if agent.harness == "codex":
        return agent.submit_prompt(f"${name} fix it")
    if agent.harness == "gemini":
        return agent.use_tool("activate_skill", name=name)
    return agent.use_tool("Skill", skill=name)


def test_initial_state_applies_until_a_run_replaces_it(workspace, any_agent):
    workspace.write_skill(MANIFEST % "true")
    assert load_skill(any_agent) == "silent"
    assert any_agent.read() == "silent"
    assert any_agent.stop() == "silent"
    verdict = any_agent.write()
    assert verdict == "deny" and "`skillc invoke demo`" in verdict.text
    assert any_agent.run_skillc("invoke", "demo") == "silent"
    any_agent.emit("demo", "GO")
    load_skill(any_agent)
    assert any_agent.write() == "silent"
    any_agent.emit("demo", "GO")
    assert (any_agent.write().kind, any_agent.stop().kind) == ("silent", "silent")


def test_permitted_change_without_a_run_causes_a_reminder(workspace, create_agent):
    workspace.write_skill(MANIFEST % "true")
    agent = create_agent()
    agent.submit_prompt("/demo fix it")
    assert agent.write("docs/plan.md") == "silent"
    verdict = agent.stop()
    assert verdict == "block" and "`skillc invoke demo`" in verdict.text
    assert agent.stop() == "silent"
    assert create_agent(session="two").write() == "silent"


@pytest.mark.parametrize(("is_strict", "name"), [("false", "demo"), ("true", "other")])
def test_other_skills_set_no_limit(workspace, create_agent, is_strict, name):
    workspace.write_skill(MANIFEST % is_strict)
    agent = create_agent()
    load_skill(agent, name)
    assert (agent.write().kind, agent.stop().kind) == ("silent", "silent")


def test_skill_that_can_no_longer_start_sets_no_limit(workspace, create_agent):
    workspace.write_skill(MANIFEST % "true")
    agent = create_agent()
    load_skill(agent)
    workspace.write("skills/demo/skill.yaml", "states: [")
    assert agent.write() == "silent"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sed -n 1,200p .agents/skills/demo/SKILL.md", "deny"),
        ("cd .agents/skills && cat demo/SKILL.md", "deny"),
        ("cat ./skills/demo/SKILL.md", "silent"),
        ("cat .agents/skills/demo/SKILL.md .agents/skills/other/SKILL.md", "silent"),
    ],
)
def test_codex_loads_a_skill_by_reading_it(workspace, create_agent, line, expected):
    workspace.write_skill(MANIFEST % "true")
    (workspace.path / ".agents/skills").mkdir(parents=True)
    agent = create_agent("codex")
    agent.run_shell(line)
    assert agent.write() == expected


def test_cursor_loads_a_skill_by_reading_it(workspace):
    def send_event(name, tool, path):
        fields = {"conversation_id": "one", "tool_name": tool, "tool_input": {"file_path": path}}
        event = json.dumps({"hook_event_name": name, **fields})
        return workspace.run("hook", "cursor", input=event)

    workspace.write_skill(MANIFEST % "true")
    send_event("postToolUse", "Read", ".cursor/skills/demo/SKILL.md")
    assert send_event("preToolUse", "Write", "a.py").json["permission"] == "deny"
