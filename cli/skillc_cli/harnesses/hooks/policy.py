"""The entry point of the policy, which has one handler for each kind of event."""

from skillrt.base.json_types import JsonObject

from . import turns
from .adapters import select_adapter
from .after_tool import handle_after_tool
from .before_tool import handle_before_tool
from .conversation import Conversation
from .events import EventKind
from .protocol import parse_fields
from .skill_use import handle_command_event
from .suggestions import handle_session_start

HANDLERS = {
    EventKind.BEFORE_TOOL: handle_before_tool,
    EventKind.AFTER_TOOL: handle_after_tool,
    EventKind.PROMPT: turns.handle_prompt,
    EventKind.TYPED_COMMAND: handle_command_event,
    EventKind.STOP: turns.handle_stop,
    EventKind.SESSION_START: handle_session_start,
    EventKind.CONTEXT_RESET: turns.handle_context_reset,
    EventKind.CONTEXT_COMPRESSION: turns.handle_context_compression,
}


def handle_event(harness: str, content: bytes) -> JsonObject:
    """Return the output for the event `content` from `harness`. It is empty to print nothing."""
    fields = parse_fields(content)
    adapter = select_adapter(harness, fields)
    if adapter is None or (event := adapter.create_event(fields)) is None:
        return {}
    return adapter.format_verdict(event, HANDLERS[event.kind](Conversation(adapter, event)))
