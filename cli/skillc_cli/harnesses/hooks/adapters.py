"""What differs in each harness's protocol. To add a harness, add a subclass here."""

import os
from collections.abc import Iterator, Mapping

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject

from ...base.terminal import quote
from ..catalog import HARNESSES
from .events import MESSAGE_PREFIX, Answer, EventKind, HookEvent, Verdict, sanitize_path
from .protocol import TIMEOUT_SECONDS, Adapter, create_answer, get_text, list_objects
from .tool_names import ToolKind

# Codex joins a namespace to a tool's name without a separator.
CODEX_SUBAGENT_NAMESPACES = ("multi_agent_v1", "collaboration")
# The prefixes of Copilot's results that hold a reply. Any other result is a dismissal.
COPILOT_ANSWER_PREFIXES = ("User selected:", "User responded:")


class ClaudeAdapter(Adapter):
    name = "claude"
    uses_bash_on_windows = True
    note_directories = (".claude/plans", ".claude/projects")
    event_kinds: Mapping[str, str] = {
        **Adapter.event_kinds,
        "PostToolUseFailure": EventKind.AFTER_TOOL,
        "UserPromptExpansion": EventKind.TYPED_COMMAND,
    }

    def read_details(self, event: HookEvent, fields: JsonObject) -> None:
        super().read_details(event, fields)
        event.has_failed |= event.name == "PostToolUseFailure"
        if event.kind == EventKind.TYPED_COMMAND:
            event.prompt = f"{get_text(fields, 'command_name')} {get_text(fields, 'command_args')}"


class GeminiAdapter(Adapter):
    name = "gemini"
    event_kinds: Mapping[str, str] = {
        "BeforeTool": EventKind.BEFORE_TOOL,
        "AfterTool": EventKind.AFTER_TOOL,
        "BeforeAgent": EventKind.PROMPT,
        "AfterAgent": EventKind.STOP,
        "SessionStart": EventKind.SESSION_START,
        "PreCompress": EventKind.CONTEXT_COMPRESSION,
    }
    shell_tool = "run_shell_command"
    note_directories = (".gemini/tmp",)
    accepts_context_before_tool = False

    def is_ignored(self, kind: str, fields: JsonObject) -> bool:
        if kind == EventKind.CONTEXT_COMPRESSION:
            # Gemini reports "auto" before every request, whether or not it then compresses.
            return fields.get("trigger") != "manual"
        return super().is_ignored(kind, fields)

    def format_denial(self, event: HookEvent, reason: str) -> JsonObject:
        return {"decision": "deny", "reason": reason}

    def format_confirmation(self, event: HookEvent, reason: str) -> JsonObject:
        return {"decision": "ask", "systemMessage": reason}

    def create_handler(self, command: str) -> JsonObject:
        timeout_ms = TIMEOUT_SECONDS * 1000
        return {**super().create_handler(command), "timeout": timeout_ms, "name": "skillc"}


class CodexAdapter(Adapter):
    name = "codex"
    command_prefixes = ("/", "$")
    reads_with_shell = True
    loads_skills_by_reading = True
    # Codex treats the decision "ask" as a hook failure, and runs the tool.
    can_ask_user = False
    # Codex only warns about a missing program, and may run a hook with cmd.exe, which has no `;`.
    command_suffix = ""

    def classify_tool(self, tool_name: str) -> str:
        if tool_name.startswith(CODEX_SUBAGENT_NAMESPACES):
            return ToolKind.BOOKKEEPING
        return super().classify_tool(tool_name)


class CopilotAdapter(Adapter):
    """Copilot CLI sends Claude Code's format to hooks that have its event names."""

    name = "copilot"
    event_kinds: Mapping[str, str] = {
        **Adapter.event_kinds,
        "PostToolUseFailure": EventKind.AFTER_TOOL,
    }
    has_flat_settings = True
    mcp_separator = "-"
    note_directories = (".copilot/session-state",)

    def read_details(self, event: HookEvent, fields: JsonObject) -> None:
        super().read_details(event, fields)
        event.has_failed = event.name == "PostToolUseFailure"
        if isinstance(result := fields.get("tool_result"), dict):
            event.tool_output = get_text(result, "text_result_for_llm")
            event.has_failed |= result.get("result_type") != "success"

    def iter_answers(self, event: HookEvent) -> Iterator[Answer]:
        output = event.tool_output
        if event.has_failed or not (
            isinstance(output, str) and output.startswith(COPILOT_ANSWER_PREFIXES)
        ):
            return
        options = event.tool_input.get("choices") or []
        question = event.get_argument("question", "message")
        text = output.partition(":")[2].strip()
        # A form's reply may start with the name of its field.
        for name in (event.tool_input.get("requestedSchema") or {}).get("properties", ()):
            text = text.removeprefix(f"{name}=")
        if text:
            yield Answer(question=question, options=list(map(str, options)), text=text)

    def format_verdict(self, event: HookEvent, verdict: Verdict) -> JsonObject:
        output = super().format_verdict(event, verdict)
        return {**output, **output.get("hookSpecificOutput", {})}


class OpenCodeAdapter(Adapter):
    """The events come from the plugin `javascript/opencode.js`."""

    name = "opencode"
    shell_tool = "bash"
    accepts_context_before_tool = False
    can_ask_user = False
    has_top_level_denial = True
    mcp_separator = "_"

    def iter_answers(self, event: HookEvent) -> Iterator[Answer]:
        output = event.tool_output if isinstance(event.tool_output, dict) else {}
        questions = list_objects(event.tool_input.get("questions"))
        replies = (output.get("metadata") or {}).get("answers") or ()
        for question, texts in zip(questions, replies, strict=False):
            yield from (create_answer(question, text) for text in texts if text.strip())


class ClineAdapter(Adapter):
    """The events come from the plugin `javascript/cline.js`."""

    name = "cline"
    shell_tool = "run_commands"
    accepts_context_before_tool = False
    can_ask_user = False
    has_top_level_denial = True
    mcp_separator = "__"

    def read_details(self, event: HookEvent, fields: JsonObject) -> None:
        super().read_details(event, fields)
        if event.tool_name == self.shell_tool:
            lines = _list_shell_lines(event.tool_input)
            # Each command has a shell of its own, so a `cd` does not affect the next one.
            subshells = lines if len(lines) == 1 else [f"(\n{line}\n)" for line in lines]
            event.tool_input = {"command": "\n".join(subshells)}

    def iter_answers(self, event: HookEvent) -> Iterator[Answer]:
        """Yield nothing: without a terminal, Cline itself answers with the first option."""
        return iter(())


def _list_shell_lines(value: object) -> list[str]:
    """Return the command lines in `value`, in any of the forms that `run_commands` accepts."""
    if isinstance(value, list):
        return [line for item in value for line in _list_shell_lines(item)]
    if not isinstance(value, dict):
        return [value] if isinstance(value, str) else []
    if value.get("args") and "commands" not in value:
        return [" ".join(quote(str(word)) for word in (value.get("command"), *value["args"]))]
    return _list_shell_lines([value.get(key) for key in ("commands", "command", "cmd", "input")])


class CursorAdapter(Adapter):
    name = "cursor"
    event_kinds: Mapping[str, str] = {
        "preToolUse": EventKind.BEFORE_TOOL,
        "postToolUse": EventKind.AFTER_TOOL,
        "beforeSubmitPrompt": EventKind.PROMPT,
        "stop": EventKind.STOP,
        "sessionStart": EventKind.SESSION_START,
    }
    shell_tool = "Shell"
    loads_skills_by_reading = True
    accepts_context_before_tool = False
    can_ask_user = False
    has_flat_settings = True

    def is_ignored(self, kind: str, fields: JsonObject) -> bool:
        return kind == EventKind.STOP and fields.get("status") in ("aborted", "error")

    def read_details(self, event: HookEvent, fields: JsonObject) -> None:
        super().read_details(event, fields)
        event.session_id = get_text(fields, "conversation_id") or event.session_id
        if roots := fields.get("workspace_roots"):
            path = os.path.join(roots[0], get_text(fields, "cwd"))
            event.cwd = os.path.abspath(sanitize_path(path))
        event.tool_output = fields.get("tool_output")
        event.is_continuation = bool(fields.get("loop_count"))

    def normalize_tool_name(self, tool_name: str) -> str:
        if not tool_name.startswith("MCP:"):
            return tool_name
        # The server's name is optional, and skillc's own tools are recognised without one.
        name = tool_name.removeprefix("MCP:").replace(":", "__")
        return name if name.startswith("reactive_") else f"mcp__{name}"

    def format_verdict(self, event: HookEvent, verdict: Verdict) -> JsonObject:
        if verdict.context and not (verdict.denial or verdict.confirmation):
            return {"additional_context": MESSAGE_PREFIX + verdict.context}
        return super().format_verdict(event, verdict)

    def format_denial(self, event: HookEvent, reason: str) -> JsonObject:
        if event.kind == EventKind.STOP:
            return {"followup_message": reason}
        if event.kind == EventKind.PROMPT:
            return {"continue": False, "user_message": reason}
        return {"permission": "deny", "user_message": reason, "agent_message": reason}


class DevinAdapter(Adapter):
    name = "devin"
    shell_tool = "exec"
    accepts_context_before_tool = False
    can_ask_user = False
    has_top_level_denial = True

    def read_details(self, event: HookEvent, fields: JsonObject) -> None:
        super().read_details(event, fields)
        if not get_text(fields, "cwd"):
            event.cwd = os.path.abspath(self.get_project_directory() or event.cwd)


ADAPTERS = {adapter.name: adapter for adapter in Adapter.__subclasses__()}


def load_adapter(harness: str) -> Adapter:
    if harness not in ADAPTERS:
        raise SkillError(f'no harness is named "{harness}"', "use " + ", ".join(ADAPTERS))
    return ADAPTERS[harness]()


def select_adapter(harness: str, fields: JsonObject) -> Adapter | None:
    """Return the adapter of the harness that sent `fields` to the hook of `harness`.

    Copilot CLI, Cursor and Devin CLI also run Claude Code's hooks. Return None if such a caller
    has a hook of its own, so that no event is handled twice.
    """
    adapter = load_adapter(_identify_caller(fields) if harness == "claude" else harness)
    return None if adapter.name != harness and _has_own_hook(adapter) else adapter


def _identify_caller(fields: JsonObject) -> str:
    # A variable is not enough, because Claude Code inherits it when another harness starts it.
    if "cursor_version" in fields:
        return "cursor"
    if "COPILOT_PROJECT_DIR" in os.environ and "timestamp" in fields:
        return "copilot"
    if "DEVIN_PROJECT_DIR" in os.environ and "transcript_path" not in fields:
        return "devin"
    return "claude"


def _has_own_hook(adapter: Adapter) -> bool:
    [harness] = (each for each in HARNESSES if each.name == adapter.name)
    project_file = os.path.join(adapter.get_project_directory() or "", harness.hooks[0])
    for path in (project_file, harness.resolve_user_path(harness.hooks[1])):
        try:
            with open(path, "rb") as file:
                if f" hook {harness.name}".encode() in file.read():
                    return True
        except OSError:
            continue
    return False
