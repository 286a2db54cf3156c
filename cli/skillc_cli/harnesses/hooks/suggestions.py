"""Naming the skill that fits a prompt, at most once in a conversation."""

import os
import re

from skillc.base.cache import get_entry_path
from skillc.index.suggestions import find_suggestion
from skillrt.base.paths import find_workspace, make_private_directory

from ...base.terminal import quote
from .conversation import LOADED_SKILL_SUFFIX, Conversation
from .events import NO_OPINION, Verdict

TYPE_CHECKING = False
if TYPE_CHECKING:
    from skillrt.matching.records import Match

MAX_NAME_LENGTH = 100
# The frontmatter with which an author reserves a skill for the user to start.
MANUAL_SKILL_PATTERN = rb"""(?i)[\r\n]["']?disable.model.invocation\W+(?:true|yes|on)\b"""


def handle_session_start(conversation: Conversation) -> Verdict:
    """Index the skills now, so that no prompt has to wait for a scan."""
    from ...operations.matching import refresh_suggestions

    refresh_suggestions(find_workspace(conversation.project_directory))
    return NO_OPINION


def suggest_skill(conversation: Conversation) -> str:
    """Return a line that names the skill for the event's prompt and how to start it, or ""."""
    # A note would create `.skillc` in a project that may never start a run.
    marker_path = get_entry_path("suggested", conversation.directory)
    if os.path.exists(marker_path) or conversation.list_notes(LOADED_SKILL_SUFFIX):
        return ""
    workspace = find_workspace(conversation.project_directory)
    match = find_suggestion(workspace, conversation.event.prompt)
    try:
        if not (match and _is_plain_text(match) and not _is_manual(match)):
            return ""
        make_private_directory(os.path.dirname(marker_path))
        open(marker_path, "x").close()
    except OSError:
        return ""  # Another hook made the suggestion, or it could not be limited to one.
    return f"The skill `{match['name']}` matches this prompt. If it fits, {_describe_start(match)}."


def _is_plain_text(match: Match) -> bool:
    """Whether the skill's name and path are sure to stay inside their code spans, on one line."""
    text = match["name"] + match["source"]
    return text.isprintable() and "`" not in text and len(match["name"]) <= MAX_NAME_LENGTH


def _is_manual(match: Match) -> bool:
    path = match["source"]
    if match["kind"] == "reactive":
        path = os.path.join(os.path.dirname(path), "SKILL.md")
        if not os.path.isfile(path):
            return False
    with open(path, "rb") as file:
        content = file.read(65_536)
    return b"invocation" in content and bool(re.search(MANUAL_SKILL_PATTERN, content))


def _describe_start(match: Match) -> str:
    name, path = match["name"], match["source"]
    if match["kind"] != "reactive":
        return f"load it with your skill tool, or read `{path}` and follow it"
    is_reference = name[0].isalnum() and quote(name) == name and "/" not in name
    return f"start it with `skillc invoke {name if is_reference else quote(os.path.dirname(path))}`"
