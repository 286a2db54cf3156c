"""The harness-independent values that the policy reads and returns."""

from skillrt.base.json_types import EMPTY, JsonObject
from skillrt.base.structs import Struct

# Starts every message from a hook, so that one is recognised if a harness resends it as a prompt.
MESSAGE_PREFIX = "[skillc] "


class EventKind:
    """When an event occurs. These are strings because an `Enum` is slow to create."""

    BEFORE_TOOL = "before_tool"
    AFTER_TOOL = "after_tool"
    PROMPT = "prompt"
    TYPED_COMMAND = "typed_command"
    STOP = "stop"
    SESSION_START = "session_start"
    # The model has lost its context, and the hook can add to the new one.
    CONTEXT_RESET = "context_reset"
    # The model is about to lose its context, and the hook must wait for the next prompt.
    CONTEXT_COMPRESSION = "context_compression"


class HookEvent(Struct):
    """One event of a harness. `name` is the harness's own name for it.

    The adapter's `read_details` sets the fields from `tool_name` on, where they apply.
    """

    kind: str
    name: str
    session_id: str
    agent_id: str  # empty outside subagents
    cwd: str
    tool_name: str = ""
    tool_input: JsonObject = EMPTY
    tool_output: object = None
    has_failed: bool = False
    prompt: str = ""
    is_from_user: bool = False  # whether a person wrote `prompt`
    is_continuation: bool = False  # whether a stop hook has already extended this turn

    def get_argument(self, *names: str) -> str:
        """Return the first of the tool's arguments `names` that is a non-empty string, or ""."""
        values = (self.tool_input.get(name) for name in names)
        return next((value for value in values if value and isinstance(value, str)), "")


class Verdict(Struct):
    """The policy's response to an event. Each field is a message, or empty.

    `denial` denies the tool call, drops the prompt or extends the turn, depending on the event.
    `confirmation` asks the user to allow the tool call. `context` is shown to the model, and
    `warning` to the user.
    """

    denial: str = ""
    confirmation: str = ""
    context: str = ""
    warning: str = ""


NO_OPINION = Verdict()


class Answer(Struct):
    """The user's reply `text` to a `question` that the agent asked with the choices `options`."""

    question: str
    options: list[str]
    text: str


def sanitize_path(path: str) -> str:
    """Return `path` with `?` for each character that the operating system's calls would reject."""
    return path.replace("\0", "?").encode(errors="replace").decode()
