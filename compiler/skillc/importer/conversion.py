"""Converts one prose skill to the files of a skill with a manifest."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

from ..base import limits
from ..base.diagnostics import Diagnostic
from ..syntax.skill_file import (
    MAX_DESCRIPTION_LENGTH,
    TYPESCRIPT_LAUNCHER,
    format_frontmatter,
    shorten_description,
)
from .bundle import find_outside_paths, list_bundled_files
from .manifest import escape_template, format_manifest
from .model import (
    ENTRY_FILE,
    MANIFEST_FILE,
    Content,
    Passage,
    Source,
    Step,
    Suggestion,
    create_diagnostic,
    create_source_error,
)
from .naming import create_steps
from .outline import parse_outline
from .record import Record, compute_fingerprint
from .structure import find_steps
from .suggestions import iter_suggestions
from .titles import remove_markup

SINGLE_STEP_TITLE = "Follow the instructions"
SINGLE_STEP_PROMPT = "Follow the instructions in this skill's SKILL.md.\n"
MAX_STEP_COUNT = limits.STATES // 20
MIN_SIMILARITY = 0.5
# What a harness replaces in SKILL.md. `$1` is left out, because shell code has it too.
_PLACEHOLDER = re.compile(r"\$ARGUMENTS\b|\$\{CLAUDE_\w+\}")


@dataclass(frozen=True, slots=True)
class Options:
    """`gates` are pairs of a state, in upper case, and a command.

    `sibling_directories` are the absolute directories of skills that keep their directory's name.
    """

    output_directory: Path
    gates: Sequence[tuple[str, str]] = ()
    sibling_directories: frozenset[Path] = frozenset()


@dataclass(frozen=True, slots=True)
class Conversion:
    """`has_steps` is false if the whole source is one state."""

    steps: list[Step]
    has_steps: bool
    suggestions: list[Suggestion]
    files: dict[str, Content]
    record: Record


def convert_source(
    source: Source, options: Options, previous: Record | None, diagnostics: list[Diagnostic]
) -> Conversion:
    """Convert `source`. Steps that were in the `previous` import keep their states and gates."""
    file, directory = source.file, options.output_directory / source.name
    outline = parse_outline(file.lines, file.body_index)
    passages = find_steps(outline, file.lines)
    if len(passages) > MAX_STEP_COUNT:
        message = f"this file has {len(passages):,} steps; the limit is {MAX_STEP_COUNT:,}"
        raise create_source_error("limit", source.path, message)
    has_steps = bool(passages)
    passages = passages or [Passage(SINGLE_STEP_TITLE, file.body_index, len(file.lines))]
    prompts = [
        escape_template(join_lines(file.lines[passage.start : passage.end]))
        if has_steps
        else SINGLE_STEP_PROMPT
        for passage in passages
    ]
    bundled = list_bundled_files(source, options.output_directory, diagnostics)
    taken_names = {Path(name).stem.upper() for name in bundled if name.startswith("states/")}
    previous_states = _match_previous_states(passages, prompts, previous) if previous else {}
    # A new step must not inherit the edits to a removed one.
    taken_names |= (
        {name for state in previous.titles for name in state.split(".")} if previous else set()
    )
    steps = [
        replace(step, gate=_select_gate(step, options, previous))
        for step in create_steps(passages, previous_states, taken_names)
    ]
    description = file.description or _derive_description(source)
    relative_source = Path(os.path.relpath(source.path, directory))
    notes = _create_notes(source, options, relative_source.parent, diagnostics)
    notes += _create_placeholder_notes(prompts)
    has_launcher = bool(TYPESCRIPT_LAUNCHER.search("\n".join([description, *file.lines])))
    texts = {
        MANIFEST_FILE: format_manifest(
            source.name, shorten_description(description), steps, has_launcher
        ),
        ENTRY_FILE: _format_entry(source, description, passages * has_steps, notes),
        **{get_prompt_path(step.state): text for step, text in zip(steps, prompts, strict=True)},
    }
    record = Record(
        relative_source.as_posix(),
        file.lines[file.body_index :],
        {step.state: step.passage.title for step in steps},
        {step.state: step.gate for step in steps if step.gate},
        texts,
        {name: compute_fingerprint(each) for name, each in bundled.items() if name not in texts},
    )
    suggestions = list(iter_suggestions(steps, outline, file.lines, source.name))
    return Conversion(steps, has_steps, suggestions, bundled | texts, record)


def get_prompt_path(state: str) -> str:
    return f"states/{state.rpartition('.')[2].lower()}.md"


def format_start_line(name: str) -> str:
    """Return the line of an imported SKILL.md that starts a run of the skill `name`."""
    command = f"skillc invoke {shlex.quote(name)}"
    return f"Run `{command}` first, and follow its output until the run is finished."


def matches_state(step: Step, state: str) -> bool:
    """Whether leaving `step` leaves `state`, which is its path, its name or its phase."""
    phase = step.state.rpartition(".")[0]
    leaves_phase = bool(phase) and not step.next_state.startswith(f"{phase}.")
    return state in (step.state, step.name) or (state == phase and leaves_phase)


def join_lines(lines: Sequence[str]) -> str:
    """Return `lines` as text without leading or trailing empty lines."""
    text = "\n".join(lines).strip("\n")
    return f"{text}\n" if text else ""


def _select_gate(step: Step, options: Options, previous: Record | None) -> str | None:
    commands = [command for state, command in options.gates if matches_state(step, state)]
    if len(commands) > 1:
        return " && ".join(f"({command})" for command in commands)
    return commands[0] if commands else previous.gates.get(step.state) if previous else None


def _match_previous_states(
    passages: Sequence[Passage], prompts: Sequence[str], previous: Record
) -> dict[int, str]:
    """Pair each passage's index with the previous state that has its title or most of its text."""
    unmatched = dict(previous.titles)
    states: dict[int, str] = {}

    def compute_similarity(index: int, state: str) -> float:
        old_words = previous.texts.get(get_prompt_path(state), "").split()
        return SequenceMatcher(None, old_words, prompts[index].split()).ratio()

    for index, passage in enumerate(passages):
        same_title = [state for state, title in unmatched.items() if title == passage.title]
        if len(same_title) > 1:
            same_title.sort(key=lambda state: -compute_similarity(index, state))
        if same_title:
            states[index] = same_title[0]
            del unmatched[same_title[0]]
    pairs = [
        (compute_similarity(index, state), index, state)
        for index in range(len(passages))
        if index not in states
        for state in unmatched
    ]
    for similarity, index, state in sorted(pairs, reverse=True):
        if similarity > MIN_SIMILARITY and index not in states and state in unmatched:
            states[index] = state
            del unmatched[state]
    return states


def _derive_description(source: Source) -> str:
    """Return the body's first line of text, as harnesses do for a command without a description."""
    lines = (line.strip("# \t") for line in source.file.lines[source.file.body_index :])
    text = next((line for line in lines if line[:1].isalnum() or line[:2] == "**"), "")
    return shorten_description(remove_markup(text)) or source.name


def _create_notes(
    source: Source, options: Options, source_directory: Path, diagnostics: list[Diagnostic]
) -> list[str]:
    """Return the paragraphs that preserve what the imported skill could not otherwise keep."""
    notes = []
    if len(source.file.description) > MAX_DESCRIPTION_LENGTH:
        notes.append(source.file.description)
        message = (
            f"the description has more than {MAX_DESCRIPTION_LENGTH:,} characters, so the "
            "frontmatter gets its start and the body gets all of it"
        )
        diagnostics.append(create_diagnostic("warning", "long-description", source.path, message))
    if paths := find_outside_paths(source, options.sibling_directories):
        notes.append(f"Resolve paths that start with `../` from `{source_directory.as_posix()}/`.")
        message = f"{paths[0]} is outside the skill, so the agent is sent to the source for it"
        help = "keep the source where it is, or copy the file into the skill"
        diagnostics.append(create_diagnostic("warning", "outside-link", source.path, message, help))
    return notes


def _create_placeholder_notes(prompts: Sequence[str]) -> list[str]:
    """Return a paragraph for each placeholder in `prompts`, in which a harness puts its value."""
    return [
        f"In the steps, the variable {placeholder.strip('${}')} stands for: {placeholder}"
        for placeholder in dict.fromkeys(_PLACEHOLDER.findall("\n".join(prompts)))
    ]


def _format_entry(
    source: Source, description: str, passages: Sequence[Passage], notes: Sequence[str]
) -> str:
    """Return the SKILL.md: how to start the run, and every line that belongs to no passage."""
    file, start = source.file, format_start_line(source.name)
    parts = [f"{paragraph}\n" for paragraph in (start, *notes)]
    if passages:
        parts += [
            join_lines(file.lines[file.body_index : passages[0].start]),
            "(skillc shows each step when it is due. Paths in steps are as in this file.)\n",
            join_lines(file.lines[passages[-1].end :]),
        ]
    else:
        parts.append(join_lines(file.lines[file.body_index :]))
    frontmatter = format_frontmatter(source.name, description, file.other_entries)
    return "\n".join([frontmatter, *filter(None, parts)])
