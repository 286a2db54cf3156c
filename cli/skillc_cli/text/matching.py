"""The results of `index` and `match` as plain text."""

from collections.abc import Iterator

from ..base.terminal import format_count, truncate_text
from ..operations.matching import IndexResult, MatchResult
from .diagnostics import format_diagnostic

MAX_LISTED_SKILLS, MAX_LISTED_NOTES, MAX_DESCRIPTION_LENGTH = 40, 10, 70
NO_SKILLS = "No skills were found. Name their directory: skillc index DIRECTORY"


def format_index_result(result: IndexResult, match_options: str) -> Iterator[str]:
    """`match_options` are the options with which `skillc match` finds this index."""
    skills = result.skills[:MAX_LISTED_SKILLS]
    width = max((len(skill["name"]) for skill in skills), default=0)
    for skill in skills:
        description = truncate_text(skill["description"], MAX_DESCRIPTION_LENGTH)
        yield f"{skill['name']:{width}}  {skill['category']:8}  {description}".rstrip()
    if len(result.skills) > len(skills):
        yield f"... and {len(result.skills) - len(skills):,} more; --json lists them"
    notes = [each for each in result.diagnostics if each["severity"] == "note"]
    warnings = [each for each in result.diagnostics if each["severity"] != "note"]
    yield from map(format_diagnostic, [*warnings, *notes[:MAX_LISTED_NOTES]])
    if len(notes) > MAX_LISTED_NOTES:
        yield f"... and {len(notes) - MAX_LISTED_NOTES:,} more notes; --json lists them"
    if not skills:
        yield NO_SKILLS
        return
    skill_count = format_count(len(result.skills), "skill")
    yield f"Indexed {skill_count} ({result.files_read:,} new or changed). Next:"
    yield f"  skillc match{match_options} 'what you want to do'"


def format_match_result(result: MatchResult, with_ids: bool) -> Iterator[str]:
    if not result.skill_count:
        yield NO_SKILLS
        return
    indent = "  " * with_ids
    for query_id, matches in result.matches:
        if with_ids:
            yield f"{query_id}:"
        width = max((len(match["name"]) for match in matches), default=0)
        for match in matches:
            line = "{name:{width}}  {confidence:6}  {category:8}  {reason}"
            yield indent + line.format(**match, width=width)
        if not matches:
            yield indent + "No skill matches this task."
