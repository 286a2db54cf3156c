"""The cached tables from which the prompt hook suggests a skill, without scanning any directory.

In these tables a skill's `source` is the absolute path of its metadata file.
"""

import os

from skillrt.base.errors import SkillError
from skillrt.base.file_signatures import get_file_signature
from skillrt.base.paths import write_private_file

from ..base.cache import get_entry_path, read_cache, write_cache

TYPE_CHECKING = False
if TYPE_CHECKING:
    from skillrt.matching.records import Match

    from .discovery import Discovery

# The subject of a long prompt comes early, and the rest is often pasted text.
MAX_PROMPT_CHARACTERS = 1000


def _get_tables_path(workspace: str) -> str:
    return get_entry_path("suggestion-tables", os.path.realpath(workspace))


def write_suggestion_tables(workspace: str, discovery: Discovery) -> None:
    """Store the skills of `discovery` as those of `workspace`, unless they are unchanged."""
    path = _get_tables_path(workspace)
    if not discovery.files_read and read_cache("suggestions", path) == discovery.fingerprint:
        return
    from .encoding import encode_tables

    records = [{**skill, "source": skill["path"]} for skill in discovery.skills]
    try:
        write_private_file(path, encode_tables(records, discovery.analyses))
    except OSError:
        return  # Without a cache, nothing is suggested.
    write_cache("suggestions", path, {path: get_file_signature(path)}, discovery.fingerprint)


def find_suggestion(workspace: str, prompt: str) -> Match | None:
    """Return the best match for `prompt` if it is HIGH, and its file is as it was indexed."""
    path = _get_tables_path(workspace)
    if not (tables_signature := get_file_signature(path)):
        return None
    from skillrt.matching.tables import open_tables
    from skillrt.matching.task import match_task

    try:
        matches = match_task(open_tables(path), prompt[:MAX_PROMPT_CHARACTERS], top=1)
    except SkillError, OSError:
        return None  # The next scan replaces corrupt tables.
    for match in matches:
        signature = get_file_signature(match["source"])
        # The second field of a signature is the time of the last change.
        if match["confidence"] == "HIGH" and signature and signature[1] <= tables_signature[1]:
            return match
    return None
