"""Checks that a skill's SKILL.md starts a run and meets the Agent Skills specification."""

from collections.abc import Iterator

from ...base.diagnostics import Diagnostic, Span, create_warning
from ...ir import Skill
from ...syntax.skill_file import (
    MAX_NAME_LENGTH,
    RUN_COMMAND,
    find_description_problem,
    find_frontmatter_problem,
    normalize_skill_name,
)


def check_entry_file(skill: Skill) -> Iterator[Diagnostic]:
    """Yield warnings, since `codegen.entry` repairs the installed file, except for its name."""
    valid_name = normalize_skill_name(skill.name)
    if valid_name and valid_name != skill.name:
        message = (
            f"harnesses may ignore this skill: a name is up to {MAX_NAME_LENGTH} lower-case "
            "letters and digits, with single hyphens between words"
        )
        yield create_warning("entry-format", skill.spans["name"], message, f"write {valid_name}")
    if skill.entry is None:
        if problem := find_description_problem(" ".join(skill.description.split())):
            message = f"this skill breaks the Agent Skills specification: {problem}"
            yield create_warning("entry-format", skill.spans["description"], message, "shorten it")
        return
    span = Span(skill.entry, 0, 0)
    if problem := find_frontmatter_problem(skill.entry.text, skill.name):
        message = f"this file breaks the Agent Skills specification: {problem}"
        yield create_warning("entry-format", span, message)
    if not RUN_COMMAND.search(skill.entry.text):
        message = "an agent that follows this file never starts a run"
        help = f"tell it to run `skillc invoke {skill.name}`, or use `skillc import`"
        yield create_warning("entry-starts-no-run", span, message, help)
