"""The report of an import as plain text."""

import textwrap
from collections.abc import Iterator, Sequence

from skillrt.base.json_types import JsonObject

from ..base.terminal import format_count


def format_import_report(skills: Sequence[JsonObject], with_yaml: bool) -> Iterator[str]:
    """Yield the report's lines for `skills`, which are in their JSON form."""
    for skill in skills:
        yield from _format_skill(skill, with_yaml)
    if not with_yaml and any(skill["suggestions"] for skill in skills):
        yield "For each suggestion's YAML, import one skill at a time, or add --json."


def _format_skill(skill: JsonObject, with_yaml: bool) -> Iterator[str]:
    steps = skill["steps"]
    structure = (
        format_count(len(steps), "step")
        if skill["has_steps"]
        else "no sequence of steps was found, so the skill is one state"
    )
    yield f"{skill['status'].capitalize()} {skill['path']}: {structure}."
    width = max(len(step["state"]) for step in steps)
    for step in steps:
        basis = f"checked by `{step['gate']}`" if step["gate"] else "rests on the agent's word"
        yield f"  {step['state']:{width}}  {basis}"
    for suggestion in skill["suggestions"]:
        yield "{0}:{line}: suggestion[{kind}]: {message}".format(skill["source"], **suggestion)
        if with_yaml:
            yield f"  In skill.yaml, replace {suggestion['state']} using:"
            yield textwrap.indent(suggestion["yaml"].rstrip(), "    ")
