"""Events in the formats of Copilot CLI, OpenCode, Cline, Cursor and Devin CLI."""

import json
from contextlib import redirect_stdout
from io import StringIO

import pytest

from skillc_cli import dispatch
from skillc_cli.harnesses.hooks.policy import handle_event

MANIFEST = """
strict_execution: true
initial_state: WORKING
states:
  WORKING:
    tools: [view_file(src/*), write_to_file(tests/*), run_command(pytest *), create_issue]
    transitions: {WORKED: REVIEW}
  REVIEW:
    human_gate: {type: choice, prompt: "Ship the release?", options: [Ship it, Rework]}
    transitions: {USER_APPROVED: DONE}
  DONE: {}
"""
CURSOR_EVENTS = {
    "PreToolUse": "preToolUse",
    "PostToolUse": "postToolUse",
    "UserPromptSubmit": "beforeSubmitPrompt",
    "Stop": "stop",
}
SHELL_TOOLS = {
    "copilot": "Bash",
    "opencode": "bash",
    "cline": "run_commands",
    "cursor": "Shell",
    "devin": "exec",
}
PATCH = "*** Begin Patch\n*** Add File: {}\n+x\n*** End Patch"


def run_skillc(*arguments):
    with redirect_stdout(StringIO()) as output:
        assert dispatch.run(list(arguments)) == 0
    return output.getvalue()


class Session:
    """A conversation in `harness` that is bound to a run. It calls the hook of `hook_name`."""

    def __init__(self, workspace, monkeypatch, harness, hook_name=None):
        self.workspace, self.harness, self.hook_name = workspace, harness, hook_name or harness
        workspace.write_skill(MANIFEST)
        monkeypatch.chdir(workspace.path)
        monkeypatch.setenv(f"{harness.upper()}_PROJECT_DIR", str(workspace.path))
        view = run_skillc("invoke", "demo")
        self.report_result(SHELL_TOOLS[harness], {"command": "skillc invoke demo"}, view)

    def send_event(self, name, **fields):
        path = str(self.workspace.path)
        common_fields = {
            "copilot": {"session_id": "s", "cwd": path, "timestamp": "2027-01-01T00:00:00Z"},
            "cursor": {"conversation_id": "s", "workspace_roots": [path], "cursor_version": "3"},
            "devin": {"session_id": "s"},
        }.get(self.harness, {"session_id": "s", "cwd": path})
        name = CURSOR_EVENTS[name] if self.harness == "cursor" else name
        event = {"hook_event_name": name, **common_fields, **fields}
        return handle_event(self.hook_name, json.dumps(event).encode())

    def report_result(self, tool, arguments, output):
        result = {
            "copilot": {"tool_result": {"result_type": "success", "text_result_for_llm": output}},
            "cursor": {"tool_output": output},
            "devin": {"tool_response": {"success": True, "output": output, "error": None}},
        }.get(self.harness, {"tool_response": output})
        return self.send_event("PostToolUse", tool_name=tool, tool_input=arguments, **result)

    def is_denied(self, tool, arguments):
        output = self.send_event("PreToolUse", tool_name=tool, tool_input=arguments)
        key, value = {
            "copilot": ("permissionDecision", "deny"),
            "cursor": ("permission", "deny"),
        }.get(self.harness, ("decision", "block"))
        assert not output or output[key] == value
        return bool(output)

    def is_command_denied(self, line):
        return self.is_denied(SHELL_TOOLS[self.harness], {"command": line})


# For each harness: (tool, arguments, is_denied).
CALLS = {
    "copilot": [
        ("skill", {"skill": "other"}, False),
        ("read_bash", {"shellId": "0"}, False),
        ("Write", {"path": "tests/a.py"}, False),
        ("Write", {"path": "src/a.py"}, True),
        ("Edit", PATCH.format("tests/a.py"), False),
        ("Edit", PATCH.format("src/a.py"), True),
        ("Grep", {"paths": ["src/a", "docs"]}, True),
        ("skillc-reactive_state", {"skill": "demo"}, False),
        ("github-mcp-server-create_issue", {}, False),
        ("github-mcp-server-delete_file", {}, True),
    ],
    "opencode": [
        ("edit", {"filePath": "tests/a.py"}, False),
        ("edit", {"filePath": "src/a.py"}, True),
        ("apply_patch", {"patchText": PATCH.format("tests/a.py")}, False),
        ("todowrite", {}, False),
        ("skillc_reactive_state", {"skill": "demo"}, False),
        ("github_create_issue", {}, False),
        ("webfetch", {"url": "https://example.org"}, True),
    ],
    "cline": [
        ("read_files", {"files": [{"path": "src/a.py"}]}, False),
        ("read_files", {"files": [{"path": "src/a.py"}, {"path": "b.py"}]}, True),
        ("run_commands", {"commands": ["pytest a # first", "pytest b"]}, False),
        ("run_commands", {"commands": ["pytest a # first", "make"]}, True),
        ("run_commands", {"commands": [{"command": "pytest", "args": ["a;b"]}]}, False),
        ("run_commands", ["make"], True),
        ("run_commands", "make", True),
        ("editor", {"path": "src/a.py"}, True),
        ("skillc__reactive_state", {"skill": "demo"}, False),
    ],
    "cursor": [
        ("Write", {"file_path": "tests/a.py"}, False),
        ("Delete", {"file_path": "src/a.py"}, True),
        ("MCP:reactive_state", '{"skill": "demo"}', False),
        ("MCP:skillc:reactive_state", {"skill": "demo"}, False),
        ("MCP:create_issue", {}, False),
        ("MCP:github:delete_file", {}, True),
    ],
    "devin": [
        ("edit", {"file_path": "tests/a.py"}, False),
        ("edit", {"file_path": "src/a.py"}, True),
        ("get_output", {}, False),
        ("mcp__skillc__reactive_state", {"skill": "demo"}, False),
    ],
}


@pytest.mark.parametrize(
    ("harness", "hook_name"),
    [
        *((name, name) for name in CALLS),
        *((name, "claude") for name in ("copilot", "cursor", "devin")),
    ],
)
def test_limits_reminders_and_gates_apply(workspace, monkeypatch, harness, hook_name):
    session = Session(workspace, monkeypatch, harness, hook_name)
    assert [(*call[:2], session.is_denied(*call[:2])) for call in CALLS[harness]] == CALLS[harness]
    assert not session.is_command_denied("pytest -q")
    assert session.is_command_denied("make")
    if harness != "copilot":
        assert session.is_command_denied("skillc reset demo")

    session.report_result(SHELL_TOOLS[harness], {"command": "pytest"}, "1 passed")
    reminder = session.send_event("Stop")["followup_message" if harness == "cursor" else "reason"]
    assert "WORKED" in reminder

    run_skillc("emit", "demo", "WORKED")
    assert session.is_command_denied("skillc answer demo 'Ship it'")
    session.send_event("UserPromptSubmit", prompt="Ship it")
    assert not session.is_command_denied("skillc answer demo 'Ship it'")


@pytest.mark.parametrize("harness", ["copilot", "cursor", "devin"])
@pytest.mark.parametrize("scope", [[], ["--global"]])
def test_claude_hook_is_silent_beside_the_callers_own_hook(workspace, monkeypatch, harness, scope):
    session = Session(workspace, monkeypatch, harness, "claude")
    run_skillc("setup", "--client", harness, *scope)
    assert not session.is_command_denied("make")
    session.hook_name = harness
    assert session.is_command_denied("make")


CHOICES = {"question": "Now what?", "choices": ["Ship it", "Rework"]}
FORM = {"message": "Now what?", "requestedSchema": {"properties": {"step": {"enum": ["Ship it"]}}}}
QUESTIONS = {"questions": [{"question": "Ship the release?", "options": [{"label": "Ship it"}]}]}


@pytest.mark.parametrize(
    ("harness", "tool", "arguments", "output", "opens_gate"),
    [
        ("copilot", "AskUserQuestion", CHOICES, "User selected: Ship it", True),
        ("copilot", "AskUserQuestion", FORM, "User responded: Ship it", True),
        ("copilot", "AskUserQuestion", FORM, "User responded: step=Ship it", True),
        ("copilot", "AskUserQuestion", CHOICES, "User skipped question", False),
        ("copilot", "AskUserQuestion", {"question": "Use tabs?"}, "User responded: yes", False),
        ("opencode", "question", QUESTIONS, {"metadata": {"answers": [["Ship it"]]}}, True),
        ("opencode", "question", QUESTIONS, {"metadata": {"answers": [[]]}}, False),
        ("cline", "ask_question", CHOICES, {"output": "Ship it"}, False),
    ],
)
def test_only_a_users_answer_opens_the_gate(
    workspace, monkeypatch, harness, tool, arguments, output, opens_gate
):
    session = Session(workspace, monkeypatch, harness)
    run_skillc("emit", "demo", "WORKED")
    session.report_result(tool, arguments, output)
    assert session.is_command_denied("skillc answer demo 'Ship it'") != opens_gate
