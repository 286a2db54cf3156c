"""A simulated harness, which sends the same events as the real one in the same order."""

import json
import os
import shlex
from contextlib import chdir, redirect_stderr, redirect_stdout
from io import StringIO

import pytest

from skillc_cli import dispatch
from skillc_cli.harnesses.hooks.policy import handle_event

GEMINI_EVENTS = {
    "PreToolUse": "BeforeTool",
    "PostToolUse": "AfterTool",
    "UserPromptSubmit": "BeforeAgent",
    "Stop": "AfterAgent",
}


class Verdict:
    """`kind` is "silent", "deny", "ask", "block", "context" or "warning"."""

    def __init__(self, output):
        self.output = output = output or {}
        specific_output = output.get("hookSpecificOutput", {})
        messages = {
            specific_output.get("permissionDecision"): specific_output.get(
                "permissionDecisionReason"
            ),
            output.get("decision"): output.get("reason", output.get("systemMessage")),
            "context": specific_output.get("additionalContext"),
            "warning": output.get("systemMessage"),
        }
        candidates = ((kind, text) for kind, text in messages.items() if kind and text)
        self.kind, self.text = next(candidates, ("silent", ""))
        assert bool(output) == (self.kind != "silent"), output

    def __eq__(self, kind):
        return self.kind == kind

    def __repr__(self):
        return f"{self.kind}: {self.text}"


class Agent:
    """With `uses_subprocess`, every hook and command runs as a process of the installed program."""

    def __init__(self, workspace, harness="claude", session="one", uses_subprocess=False, **fields):
        self.workspace, self.harness, self.uses_subprocess = workspace, harness, uses_subprocess
        self.fields = {"session_id": session, "cwd": str(workspace.path), **fields}
        self.confirmation_kind = "deny" if harness == "codex" else "ask"

    def create_subagent(self, name="a1"):
        """Return the subagent `name`. In Gemini, its events are identical to its parent's."""
        fields = {} if self.harness == "gemini" else {"agent_id": name, "agent_type": "general"}
        return Agent(
            self.workspace,
            self.harness,
            uses_subprocess=self.uses_subprocess,
            **{**self.fields, **fields},
        )

    def send_event(self, name, **fields):
        name = GEMINI_EVENTS.get(name, name) if self.harness == "gemini" else name
        event = json.dumps({**self.fields, "hook_event_name": name, **fields})
        if not self.uses_subprocess:
            with chdir(self.workspace.path):
                return Verdict(handle_event(self.harness, event.encode()))
        result = self.workspace.run("hook", self.harness, input=event)
        assert (result.status, result.err) == (0, ""), result
        return Verdict(result.json if result.out else None)

    def check_tool(self, tool, **arguments):
        return self.send_event("PreToolUse", tool_name=tool, tool_input=arguments)

    def use_tool(self, tool, response=None, **arguments):
        verdict = self.check_tool(tool, **arguments)
        if verdict == "deny":
            return verdict
        response = response() if callable(response) else response or {}
        post_verdict = self.send_event(
            "PostToolUse", tool_name=tool, tool_input=arguments, tool_response=response
        )
        return post_verdict if verdict == "silent" else verdict

    @property
    def shell_tool(self):
        return "run_shell_command" if self.harness == "gemini" else "Bash"

    def check_command(self, line):
        return self.check_tool(self.shell_tool, command=line)

    def run_shell(self, line, output=""):
        return self.use_tool(self.shell_tool, self._format_output(output), command=line)

    def _format_output(self, text):
        output_by_harness = {
            "claude": {"stdout": text},
            "gemini": {"llmContent": f"Output: {text}"},
        }
        return output_by_harness.get(self.harness, text)

    def read(self, path="src/cart.py"):
        if self.harness == "codex":
            return self.run_shell(f"sed -n 1,80p {path}")
        return self.use_tool("Read" if self.harness == "claude" else "read_file", file_path=path)

    def write(self, path="src/cart.py"):
        if self.harness == "codex":
            patch = f"*** Begin Patch\n*** Update File: {path}\n@@\n+x\n*** End Patch"
            return self.use_tool("apply_patch", command=patch)
        tool = "Edit" if self.harness == "claude" else "write_file"
        return self.use_tool(tool, file_path=os.path.join(self.workspace.path, path))

    def run_in_terminal(self, *arguments):
        """Run skillc without hooks, and return its exit status and output."""
        if self.uses_subprocess:
            result = self.workspace.run(*arguments)
            return result.status, result.out + result.err
        output = StringIO()
        with chdir(self.workspace.path), redirect_stdout(output), redirect_stderr(output):
            return dispatch.run(arguments), output.getvalue()

    def run_skillc(self, *arguments):
        """Run skillc as a shell tool call, which the user confirms. Sets `status` and `output`."""
        line = shlex.join(["skillc", *arguments])
        verdict = self.check_command(line)
        if verdict == "deny":
            return verdict
        self.status, self.output = self.run_in_terminal(*arguments)
        call = {"tool_name": self.shell_tool, "tool_input": {"command": line}}
        if self.status and self.harness == "claude":
            error = f"Exit code {self.status}\n{self.output}"
            assert self.send_event("PostToolUseFailure", **call, error=error) == "silent"
        else:
            result = self._format_output(self.output)
            assert self.send_event("PostToolUse", **call, tool_response=result) == "silent"
        return verdict

    def emit(self, skill, signal, status=0, **payload):
        assert self.run_skillc("emit", skill, signal, "--payload", json.dumps(payload)) == "silent"
        assert self.status == status, self.output

    def submit_prompt(self, text, **fields):
        return self.send_event("UserPromptSubmit", prompt=text, **fields)

    def answer_question(self, answer, text="Next?", labels=()):
        """Ask `text` with the question tool. An `answer` of None dismisses the question."""
        questions = [
            {"id": "next", "question": text, "options": [{"label": label} for label in labels]}
        ]
        if self.harness == "gemini":
            answers_json = json.dumps({"answers": {"0": answer}})
            dismissal_text = "User dismissed ask_user dialog without answering."
            return self.use_tool(
                "ask_user",
                {"llmContent": answers_json if answer else dismissal_text},
                questions=questions,
            )
        if self.harness == "codex":
            answers = {"next": {"answers": [answer]}} if answer else {}
            return self.use_tool(
                "request_user_input", json.dumps({"answers": answers}), questions=questions
            )
        answers = {text: answer} if answer else {}
        return self.use_tool("AskUserQuestion", {"answers": answers}, questions=questions)

    def stop(self):
        """End the turn. If that is blocked, the agent makes one more edit and ends it again."""
        verdict = self.send_event("Stop", stop_hook_active=False)
        if verdict.kind in ("block", "deny"):
            if self.harness == "gemini":
                assert self.submit_prompt(verdict.text) == "silent"
            self.write()
            # Gemini loses the flag once the continued turn has called a tool.
            assert self.send_event("Stop", stop_hook_active=self.harness != "gemini") == "silent"
            verdict.kind = "block"
        return verdict

    def compact(self):
        if self.harness != "gemini":
            return self.send_event("SessionStart", source="compact")
        assert self.send_event("PreCompress", trigger="manual") == "silent"
        return self.submit_prompt("Go on.")

    def get_view(self, skill="demo"):
        return json.loads(self.run_in_terminal("state", skill, "--json")[1])

    def list_events(self, kind, skill="demo"):
        events = json.loads(self.run_in_terminal("events", skill, "--json")[1])["events"]
        return [event["payload"] for event in events if event["type"] == kind]


@pytest.fixture
def create_agent(workspace):
    return lambda *arguments, **fields: Agent(workspace, *arguments, **fields)


@pytest.fixture(params=["claude", "gemini", "codex"])
def any_agent(request, create_agent):
    return create_agent(request.param)


DEMO_MANIFEST = """
initial_state: WORK
strict_execution: %s
states:
  WORK:
    tools: %s
    transitions:
      DONE: {target: READ, guard: payload.ok === true}
  READ:
    tools: [view_file]
    transitions: {SEEN: REVIEW, BACK: WORK}
  REVIEW:
    tools: [view_file, write_to_file]
    human_gate:
      type: choice
      options: [Ship it, Rework]
      answers:
        Ship it: {signal: USER_APPROVED}
        Rework: {signal: USER_REJECTED}
    transitions: {USER_APPROVED: SHIPPED, USER_REJECTED: WORK}
  SHIPPED:
    tools: [view_file]
"""


@pytest.fixture
def start_bound_agent(workspace, create_agent):
    """Return a function that starts the demo skill, whose first state allows `tools`."""

    def start(*tools, harness="claude", strict=True, **options):
        workspace.write_skill(DEMO_MANIFEST % (json.dumps(strict), json.dumps(tools or None)))
        agent = create_agent(harness, **options)
        assert agent.run_skillc("invoke", "demo") == "silent"
        assert agent.status == 0, agent.output
        return agent

    return start
