"""Plans the import of many sources: for each, the report and the files to write."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from skillrt.base.errors import SkillError

from ..base.diagnostics import Diagnostic, ParseError, format_suggestion
from ..base.parallel import map_in_parallel
from ..index.directories import find_harness_directory
from .bundle import clear_ignore_cache
from .conversion import Options, convert_source, format_start_line, matches_state
from .discovery import find_sources
from .manifest import split_command
from .model import Content, Source, Step, Suggestion, create_diagnostic, create_source_error
from .record import RECORD_FILE, format_record, read_record

MIN_PARALLEL_SOURCES = 64


@dataclass(frozen=True, slots=True)
class SkillPlan:
    """`changes` has the new content of each file in `directory`, or None to delete the file."""

    name: str
    source: Path
    directory: Path
    is_new: bool
    has_steps: bool
    steps: list[Step]
    suggestions: list[Suggestion]
    changes: dict[str, Content | None]


@dataclass(frozen=True, slots=True)
class ImportPlan:
    skills: list[SkillPlan]
    diagnostics: list[Diagnostic]


def plan_import(
    paths: Sequence[str], output_directory: Path, gates: Sequence[tuple[str, str]] = ()
) -> ImportPlan:
    """Plan the import of the skills in `paths`. `gates` are pairs of a state and a command.

    A source that cannot be imported gets an error, and does not affect the others.
    """
    for _, command in gates:
        split_command(command)
    clear_ignore_cache()
    plan = ImportPlan([], [])
    sources = find_sources(paths, plan.diagnostics)
    if not sources and not plan.diagnostics:
        message = f"found no SKILL.md or command file in {', '.join(paths)}"
        raise SkillError(message, "to update an imported skill, name its source")
    directories = (Path(os.path.abspath(source.path.parent)) for source in sources)
    siblings = frozenset(
        directory
        for directory, source in zip(directories, sources, strict=True)
        if directory.name == source.name and not source.is_command
    )
    options = Options(output_directory, [(state.upper(), each) for state, each in gates], siblings)
    for part in map_in_parallel(partial(_plan_source, options), sources, MIN_PARALLEL_SOURCES):
        plan.skills.extend(part.skills)
        plan.diagnostics.extend(part.diagnostics)
    if plan.skills:
        _check_gate_states(options, [step for skill in plan.skills for step in skill.steps])
    return plan


def _check_gate_states(options: Options, steps: Sequence[Step]) -> None:
    for state, _ in options.gates:
        if not any(matches_state(step, state) for step in steps):
            states = list(dict.fromkeys(step.state for step in steps))
            help = format_suggestion(state, states, f"the steps are {', '.join(states[:30])}")
            raise SkillError(f"--gate names the state {state}, which no step has", help)


def _plan_source(options: Options, source: Source) -> ImportPlan:
    plan = ImportPlan([], [])
    try:
        plan.skills.append(_plan_skill(source, options, plan.diagnostics))
    except ParseError as error:
        plan.diagnostics.append(error.diagnostic)
    except (OSError, SkillError) as error:
        message = f"cannot import this: {error}"
        plan.diagnostics.append(create_diagnostic("error", "unreadable-file", source.path, message))
    return plan


def _plan_skill(source: Source, options: Options, diagnostics: list[Diagnostic]) -> SkillPlan:
    if format_start_line(source.name) in source.file.lines:
        message = "this file was written by an import, so it does not have the steps' text"
        raise create_source_error("skipped-file", source.path, message, "name the original source")
    directory = options.output_directory / source.name
    previous = read_record(directory)
    if previous:
        # Merging needs the whole compiler, which a first import does not have to load.
        from .enforcement import select_unapplied, update_gate
        from .update import is_same_skill, plan_update, read_merged_states

    is_source = previous and directory.resolve() == source.path.parent.resolve()
    if os.path.lexists(directory) and (
        not previous or is_source or not is_same_skill(source, directory, previous)
    ):
        message = f"{directory} exists and was not imported from this source, so it is unchanged"
        help = "choose another directory with --out"
        raise create_source_error("destination-exists", source.path, message, help)
    conversion = convert_source(source, options, previous, diagnostics)
    if harness_directory := find_harness_directory(str(source.path)):
        message = f"agents still load this prose from {harness_directory}, and it starts no run"
        help = "move the source out of that directory, and then run `skillc setup`"
        diagnostics.append(
            create_diagnostic("warning", "installed-source", source.path, message, help)
        )
    changes: dict[str, Content | None] = dict(conversion.files)
    steps, suggestions = conversion.steps, conversion.suggestions
    if previous:
        changes = plan_update(directory, previous, conversion, diagnostics)
        states = read_merged_states(directory, changes)
        steps = [update_gate(states, step) for step in steps]
        suggestions = select_unapplied(states, steps, suggestions)
    if conversion.record != previous:
        # The record is last, so that an interrupted update is merged again.
        changes[RECORD_FILE] = format_record(conversion.record)
    return SkillPlan(
        source.name,
        source.path,
        directory,
        previous is None,
        conversion.has_steps,
        steps,
        suggestions,
        changes,
    )
