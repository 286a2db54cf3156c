"""Generates SKILL.md, through which an agent's harness finds a skill."""

import shlex

from ..ir import Skill
from ..syntax.skill_file import (
    RUN_COMMAND,
    find_frontmatter_problem,
    format_frontmatter,
    parse_skill_file,
)
from .handlebars import replace_launcher
from .modules import render_template


def render_entry_file(skill: Skill) -> str:
    """Return the SKILL.md to install, which has valid frontmatter and leads the agent to a run.

    It is the author's file, if there is one, with whichever of those two it lacks.
    """
    text = skill.entry.text if skill.entry else ""
    text = text if skill.keep_launchers else replace_launcher(text)
    starts_run = RUN_COMMAND.search(text)
    if starts_run and not find_frontmatter_problem(text, skill.name):
        return text
    file = parse_skill_file(text)
    description = file.description or " ".join(skill.description.split()) or skill.name
    keys = " ".join(", ".join(skill.context_keys[:8]).split())
    parts = [
        format_frontmatter(skill.name, description, file.other_entries),
        ""
        if starts_run
        else render_template(
            "SKILL.md", argument=shlex.quote(skill.name), keys=keys and f" ({keys})"
        ),
        "\n".join(file.lines[file.body_index :]).lstrip("\n"),
    ]
    return "\n".join(filter(None, parts))
