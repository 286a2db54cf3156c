"""Loading a skill to inspect it, and describing its transitions."""

import os
from pathlib import Path

from skillc import ir
from skillc.base.diagnostics import CompileError, format_suggestion
from skillc.pipeline import resolve_skill
from skillc.semantics.details import describe_transition
from skillc.sources import Sources, open_sources
from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject

from .locate import locate_skill
from .revisions import open_revision_sources
from .skill_paths import is_skill, list_skills_in
from .wheels import is_wheel_reference, open_wheel_sources


def resolve_unverified_skill(sources: Sources) -> ir.Skill:
    """Return the skill of `sources` without verifying its invariants. Raise on other errors."""
    result = resolve_skill(sources)
    if result.skill is None:
        raise CompileError(result.diagnostics)
    return result.skill


def load_skill(directory: str) -> ir.Skill:
    return resolve_unverified_skill(open_sources(directory))


def open_skills(reference: str, workspace: str) -> Sources | list[Sources]:
    """Open the skill that `reference` names, or a list if it is a directory or wheel of several.

    `reference` is a skill's name, a directory, a wheel or `REV:PATH`.
    """
    if is_wheel_reference(reference):
        skills = open_wheel_sources(reference)
        return skills if len(skills) > 1 else skills[0]
    if not is_skill(reference) and (directories := list_skills_in(reference)):
        return list(map(open_sources, directories))
    try:
        return open_sources(locate_skill(reference, workspace))
    except SkillError as error:
        if ":" in reference and not os.path.exists(reference):  # It is not `PLUGIN:SKILL`.
            return open_revision_sources(reference)
        git_help = "for a version in git, write REV:PATH, such as HEAD:skills/NAME"
        help = f"{error.help} (or, {git_help})" if error.help else git_help
        raise SkillError(error.message, help) from None


def open_skill(reference: str, workspace: str) -> Sources:
    """As `open_skills`, for a `reference` that has to name one skill."""
    skills = open_skills(reference, workspace)
    if not isinstance(skills, list):
        return skills
    if len(skills) > 1:
        labels = ", ".join(each.label for each in skills)
        raise SkillError(f"{reference} holds {len(skills)} skills", f"name one: {labels}")
    return skills[0]


def read_instructions(reference: str, workspace: str) -> str:
    """Return the `SKILL.md` of the skill `reference`. Given by its path, it needs no manifest."""
    path = Path(reference, "SKILL.md")
    if not path.is_file():
        sources = open_skill(reference, workspace)
        if not sources.directory and (text := sources.read_content(path.name)):
            return text.removeprefix("\ufeff")
        path = Path(sources.label, path.name)
    if not path.is_file():
        raise SkillError(f"{reference} has no SKILL.md")
    return path.read_text("utf-8-sig", errors="replace")


def _resolve_state_path(skill: ir.Skill, state: str) -> str:
    """Return the path of `state`, which is a path or an unambiguous name."""
    if state in skill.states_by_path:
        return state
    paths = [path for path, each in skill.states_by_path.items() if each.name == state]
    if len(paths) > 1:
        raise SkillError(f'several states are named "{state}"', "write one of " + ", ".join(paths))
    if not paths:
        help = format_suggestion(state, skill.states_by_path, "`skillc inspect` lists them")
        raise SkillError(f'no state is named "{state}"', help)
    return paths[0]


def describe_signal(skill: ir.Skill, state: str, signal: str) -> JsonObject:
    """Return the first transition for `signal` in `state`, with the others as `alternatives`."""
    owners = list(skill.iter_ancestors(_resolve_state_path(skill, state)))
    descriptions = [
        describe_transition(skill, transition)
        | ir.to_data(transition)
        | ({"guard_source": skill.sources[path]} if (path := transition.guardFunction) else {})
        for owner in owners
        for transition in owner.transitions.get(signal, ())
    ]
    if not descriptions:
        signals = dict.fromkeys(name for owner in owners for name in owner.transitions)
        help = format_suggestion(signal, signals, f"it takes {', '.join(signals) or 'no signals'}")
        raise SkillError(f'{state} does not take "{signal}"', help)
    return {**descriptions[0], "alternatives": descriptions[1:]}
