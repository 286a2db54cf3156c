"""The hook protocol that Claude Code introduced, which the other harnesses vary."""

import json
import os
from collections.abc import Iterator, Mapping

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject

from .events import MESSAGE_PREFIX, Answer, EventKind, HookEvent, Verdict, sanitize_path
from .tool_names import TOOL_KINDS, ToolKind

# Long enough to compile a large skill. A harness allows the action if its hook times out.
TIMEOUT_SECONDS = 60
# The prefixes of the prompts that harnesses write themselves.
GENERATED_PROMPT_PREFIXES = (
    "<task-notification",
    "<teammate-message",
    "<system-reminder",
    "<subagent_notification",
    "<hook_prompt",
    "Stop hook feedback:",
    "System: ",
    "<system_notification",
)
# The prefixes of what Claude Code's clients report in place of an answer.
NON_ANSWER_PREFIXES = ("[no preference]", "[user dismissed", "[user did not answer")
PATH_ARGUMENTS = (
    *"file_path filePath notebook_path absolute_path dir_path path".split(),
    *"paths files file_paths".split(),
)
PATCH_HEADERS = ("*** Add File:", "*** Update File:", "*** Delete File:", "*** Move to:")
# Some harnesses block the action if a hook fails, as it does when skillc is not installed. This
# syntax is valid in both POSIX shells and PowerShell.
IGNORE_FAILURE_SUFFIX = "; exit 0"


class Adapter:
    """Translates one harness's events to `HookEvent`, and a `Verdict` to its output."""

    name: str
    # The events to register, by the harness's names.
    event_kinds: Mapping[str, str] = {
        "PreToolUse": EventKind.BEFORE_TOOL,
        "PostToolUse": EventKind.AFTER_TOOL,
        "UserPromptSubmit": EventKind.PROMPT,
        "Stop": EventKind.STOP,
        "SessionStart": EventKind.SESSION_START,
    }
    shell_tool = "Bash"
    # The characters that start a typed command in a prompt.
    command_prefixes: tuple[str, ...] = ("/",)
    # Whether the model has no other tool than the shell to read files.
    reads_with_shell = False
    # Whether the model loads a skill by reading its SKILL.md, for lack of a skill tool.
    loads_skills_by_reading = False
    uses_bash_on_windows = False
    accepts_context_before_tool = True
    # Whether a hook can have the harness ask the user to allow a call.
    can_ask_user = True
    # Whether a tool call is denied in the same format as a prompt or a stop.
    has_top_level_denial = False
    # Whether settings list an event's handlers without groups, beside `"version": 1`.
    has_flat_settings = False
    command_suffix = IGNORE_FAILURE_SUFFIX
    # What joins a server's name to its tool's, if the harness gives MCP tools no prefix.
    mcp_separator = ""
    # Where in the home directory the model keeps plans and memories, with ordinary tools.
    note_directories: tuple[str, ...] = ()

    def create_event(self, fields: JsonObject) -> HookEvent | None:
        """Return the event in `fields`, or None if the policy does not act on it."""
        name = get_text(fields, "hook_event_name").strip()
        kind = self.event_kinds.get(name)
        if kind is None or self.is_ignored(kind, fields):
            return None
        if kind == EventKind.SESSION_START and fields.get("source") in ("compact", "resume"):
            kind = EventKind.CONTEXT_RESET
        session_id, agent_id = get_text(fields, "session_id"), get_text(fields, "agent_id")
        cwd = os.path.abspath(sanitize_path(get_text(fields, "cwd")))
        event = HookEvent(kind=kind, name=name, session_id=session_id, agent_id=agent_id, cwd=cwd)
        self.read_details(event, fields)
        return event

    def is_ignored(self, kind: str, fields: JsonObject) -> bool:
        """Return whether `fields` show that the event does not have the meaning of `kind`."""
        # An agent that stops with such tasks is only waiting for work that it delegated.
        tasks = (fields.get("background_tasks") or ()) if kind == EventKind.STOP else ()
        return any(task.get("type") in ("subagent", "workflow") for task in tasks)

    def read_details(self, event: HookEvent, fields: JsonObject) -> None:
        """Set the fields of `event` that describe its tool call, prompt or stop."""
        event.tool_name = self.normalize_tool_name(get_text(fields, "tool_name"))
        event.tool_input = _parse_tool_input(fields.get("tool_input"))
        event.tool_output = output = fields.get("tool_response", fields.get("error"))
        event.has_failed = isinstance(output, dict) and bool(output.get("error"))
        event.prompt = get_text(fields, "prompt").strip()
        is_generated = event.prompt.startswith(GENERATED_PROMPT_PREFIXES)
        event.is_from_user = get_text(fields, "source") in ("", "user", "sdk") and not is_generated
        event.is_continuation = bool(fields.get("stop_hook_active"))

    def normalize_tool_name(self, tool_name: str) -> str:
        """Return `tool_name`, with the prefix `mcp_` if it is an MCP tool."""
        is_mcp = self.mcp_separator and self.mcp_separator in tool_name
        return f"mcp__{tool_name}" if is_mcp and tool_name not in TOOL_KINDS else tool_name

    def classify_tool(self, tool_name: str) -> str:
        """Return the `ToolKind` of `tool_name`."""
        return TOOL_KINDS.get(tool_name, ToolKind.OTHER)

    def is_powershell(self, tool_name: str) -> bool:
        """Return whether the shell tool `tool_name` runs PowerShell and not a POSIX shell."""
        is_default_shell = os.name == "nt" and not self.uses_bash_on_windows
        return is_default_shell or tool_name.lower() == "powershell"

    def list_paths(self, event: HookEvent) -> list[str]:
        """Return the paths, as written, that a file tool reads, searches or writes."""
        patch = event.get_argument("command", "input", "patch", "patchText")
        lines = map(str.strip, patch.splitlines())
        paths = (line.partition(":")[2].strip() for line in lines if line.startswith(PATCH_HEADERS))
        return [*_list_path_arguments(event.tool_input), *filter(None, paths)]

    def get_project_directory(self) -> str | None:
        """Return the directory where the harness was started, if it reports one."""
        return os.environ.get(f"{self.name.upper()}_PROJECT_DIR")

    def iter_answers(self, event: HookEvent) -> Iterator[Answer]:
        """Yield the replies in a question tool's output. A dismissal or a timeout has none."""
        output = event.tool_output
        if isinstance(output, dict):
            output = output.get("llmContent", output)
        if isinstance(output, str):
            try:
                output = json.loads(output)
            except ValueError:
                return
        if event.has_failed or not isinstance(output, dict) or "afkTimeoutMs" in output:
            return
        questions = list_objects(event.tool_input.get("questions"))
        # Claude Code keys an answer by the question's text, Codex by its id, Gemini by its index.
        questions_by_key = {
            str(key): question
            for index, question in enumerate(questions)
            for key in (index, question.get("id"), question.get("question"))
        }
        annotations = output.get("annotations") or {}
        replies = [(question, output.get("response")) for question in questions or [{}]]
        for key, answer in (output.get("answers") or {}).items():
            if not (annotations.get(key) or {}).get("unanswered"):
                texts = answer.get("answers", ()) if isinstance(answer, dict) else [answer]
                replies += [(questions_by_key.get(key, {"question": key}), text) for text in texts]
        for question, text in replies:
            is_text = isinstance(text, str) and text.strip()
            if is_text and not str(text).lower().startswith(NON_ANSWER_PREFIXES):
                yield create_answer(question, str(text))

    def format_verdict(self, event: HookEvent, verdict: Verdict) -> JsonObject:
        """Return what the hook prints for `verdict`. An empty object means to print nothing."""
        output: JsonObject = {}
        if verdict.denial:
            output = self.format_denial(event, MESSAGE_PREFIX + verdict.denial)
        elif verdict.confirmation:
            output = self.format_confirmation(event, MESSAGE_PREFIX + verdict.confirmation)
        elif verdict.context:
            output = _wrap_output(event, additionalContext=MESSAGE_PREFIX + verdict.context)
        if verdict.warning:
            output["systemMessage"] = MESSAGE_PREFIX + verdict.warning
        return output

    def format_denial(self, event: HookEvent, reason: str) -> JsonObject:
        if event.kind == EventKind.BEFORE_TOOL and not self.has_top_level_denial:
            return _wrap_output(event, permissionDecision="deny", permissionDecisionReason=reason)
        return {"decision": "block", "reason": reason}

    def format_confirmation(self, event: HookEvent, reason: str) -> JsonObject:
        if not self.can_ask_user:
            reason += " Ask the user to do it in their own terminal."
            return self.format_denial(event, reason)
        return _wrap_output(event, permissionDecision="ask", permissionDecisionReason=reason)

    def create_handler(self, command: str) -> JsonObject:
        return {"type": "command", "command": command, "timeout": TIMEOUT_SECONDS}

    def format_command(self, command: str, event_name: str) -> str:
        """Return the shell line that runs `command` for the event `event_name`."""
        # A failure at the start of a session blocks nothing, so the harness can report it there.
        return command if event_name == "SessionStart" else command + self.command_suffix

    def create_settings(self, command: str) -> dict[str, list[JsonObject]]:
        """Return the "hooks" settings that run `command`. They match every tool."""
        settings: dict[str, list[JsonObject]] = {}
        for name in self.event_kinds:
            handler = self.create_handler(self.format_command(command, name))
            settings[name] = [handler if self.has_flat_settings else {"hooks": [handler]}]
        return settings

    def create_probe_event(self, cwd: str) -> JsonObject:
        """Return an event that changes nothing and that a working hook responds to."""
        names = (name for name, kind in self.event_kinds.items() if kind == EventKind.BEFORE_TOOL)
        return {
            "hook_event_name": next(names),
            "session_id": "skillc-doctor",
            "cwd": cwd,
            "tool_name": self.shell_tool,
            "tool_input": {"command": "skillc reset any-skill"},
        }


def parse_fields(content: bytes) -> JsonObject:
    """Return the fields of the event `content`. Raise `SkillError` if it is not an event."""
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise SkillError(f"the event on standard input is not valid JSON: {error}") from None
    if not (isinstance(fields, dict) and get_text(fields, "hook_event_name").strip()):
        raise SkillError('the event must be a JSON object with a "hook_event_name"')
    return fields


def create_answer(question: JsonObject, text: str) -> Answer:
    wording = f"{question.get('header', '')} {question.get('question', '')}"
    options = [str(option.get("label")) for option in list_objects(question.get("options"))]
    return Answer(question=wording, options=options, text=text)


def get_text(fields: JsonObject, name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def list_objects(items: object) -> list[JsonObject]:
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def _parse_tool_input(value: object) -> JsonObject:
    """Return a tool's arguments. A value that is not an object becomes the argument `input`."""
    if isinstance(value, str) and value.startswith("{"):
        try:
            value = json.loads(value)
        except ValueError:
            return {"input": value}
    return value if isinstance(value, dict) else {"input": value}


def _list_path_arguments(value: object) -> list[str]:
    if isinstance(value, dict):
        value = [value.get(name) for name in PATH_ARGUMENTS]
    if isinstance(value, list):
        return [path for item in value for path in _list_path_arguments(item)]
    return [value] if value and isinstance(value, str) else []


def _wrap_output(event: HookEvent, **fields: str) -> JsonObject:
    return {"hookSpecificOutput": {"hookEventName": event.name, **fields}}
