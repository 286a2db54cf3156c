"""Reading PLAN.md. It resembles XML but is not well formed, so elements are found by line."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import yaml

from skillrt.base.errors import SkillError

from .markdown import Document, Row, Table, normalize_label
from .phases import Phase
from .project import PLAN_ID
from .terms import (
    PRIORITIES,
    PRIORITY,
    SKILL,
    NameResolver,
    collect_skills,
    get_priority_rank,
    get_stem,
    group_by_stem,
    is_placeholder,
    match_keyword,
    parse_mentions,
)

MAX_FRONT_MATTER = 100_000
USAGE = ("usage", "reason", "when to invoke", "when required", "when", "instructions", "notes")
TASK_TAG = re.compile(r"<task(?:\s[^<>]*+)?(?:>|$)", re.IGNORECASE)
TASK_HEADING = re.compile(r"\W*+task\s*+\d", re.IGNORECASE)
EXCLUSION = re.compile(
    r"\b(?:(?:not|no longer|non|never) (?:be |to )?(?:requir|recommend|need|necess|use|appl|relev"
    r"|due|invok|load|includ|in (?:scope|use|this))\w*|un(?:used|needed|necessary)|skipp(?:ed|ing)"
    r"|(?<!not )skip(?=$| (?:it|this|here|for)\b)|excluded|deferred|postponed|omitted|waived"
    r"|dropped|removed|rejected|ignored|disabled|inactive|out of scope|n a)\b"
)
# A heading of these words alone says no more than `<skills>` does.
NEUTRAL_HEADING_WORDS = frozenset(
    "skill skills flows for in of this the these plan phase active use used to needed mandatory"
    " must specialized".split()
)
PLACEHOLDER_USAGE = re.compile(
    r"\W*+(?:TODO|(?i:tb[acd]|fixme|xxx+|placeholder|fill (?:\w++ )?in|to be (?:\w+ed|done|written)"
    r"|to-?do(?=\s*+[^\w\s]| fill| later)))\b"
)
EXCLUSION_SUFFIX = re.compile(
    r"$| (?:here|it|this|for|in|to|until|by|as|because|since|no|not|we)\b"
)
SKILLS_TAG = re.compile(r"<(/?)skills(?:\s[^<>]*+)?>", re.IGNORECASE)


class Task(NamedTuple):
    """`number` is empty for work that the plan describes outside any task."""

    number: str
    text: str
    files: list[str]
    role: str = ""


class ListedSkill(NamedTuple):
    """A skill in the plan's section. One that does not apply (`n/a`) has no priority."""

    name: str
    priority: str | None
    usage: str
    table: Table
    row: Row


class Plan:
    """A parsed plan. `section` is the first and last line of its `<skills>` element.

    `excluded_tables` are the tables under headings such as "Skipped", whose skills do not count.
    Malformed elements raise `SkillError` if `strict`, and are otherwise added to `errors`.
    """

    def __init__(self, document: Document, strict: bool = True) -> None:
        self.document = document
        self.strict = strict
        self.errors: list[str] = []
        self.task_spans = list(self._find_tasks())
        self.section = self._find_section()
        self.tables: list[Table] = []
        self.excluded_tables: list[Table] = []
        if self.section:
            for table in document.find_tables(self.section[0] + 1, self.section[1] + 1):
                if table.has_columns(SKILL):
                    (self.excluded_tables if _is_excluded(table) else self.tables).append(table)
        listed = (each for table in self.tables for each in _iter_listed_skills(table))
        self.listed = collect_skills(listed, document.path)
        self._listed_by_stem = group_by_stem(self.listed, lambda each: each.name)

    def find_listing(self, name: str, names: NameResolver) -> ListedSkill | None:
        """Return the row of the skill `name`; of several, the strongest."""
        candidates = self._listed_by_stem.get(get_stem(name), ())
        rows = (each for each in candidates if names.is_same(each.name, name))
        return min(
            rows, key=lambda row: (get_priority_rank(row.priority), not row.usage), default=None
        )

    def _add_error(self, line: int, message: str, help: str) -> None:
        self.errors.append(f"{self.document.format_location(line)}: {message}")
        if self.strict:
            raise SkillError(self.errors[-1], help)

    def _find_tasks(self) -> Iterator[tuple[int, int]]:
        """Yield the first and last line of each `<task>`, skipping those nested in another."""
        start, indent, nested_count = None, 0, 0
        for number, line in enumerate(self.document.visible_lines):
            if "<" not in line:
                continue
            text, depth = line.strip().lower(), len(line) - len(line.lstrip())
            is_opening = TASK_TAG.match(text.removeprefix("<tasks>").lstrip())
            if (
                start is not None
                and depth <= indent
                and (is_opening or text.startswith("</tasks>"))
            ):
                yield start, number - 1  # Its closing tag is missing.
                start = None
            if is_opening and start is None:
                start, indent, nested_count = number, depth, 0
            elif is_opening:
                nested_count += 1
            starts_with_closing = text.startswith("</task>")
            if start is not None and (
                starts_with_closing or text.endswith(("</task>", "</task></tasks>"))
            ):
                if nested_count and not (starts_with_closing and depth <= indent):
                    nested_count -= 1
                else:
                    yield start, number
                    start = None
        if start is not None:
            self._add_error(start, "this <task> is never closed", "add </task>")

    def iter_lines_outside_tasks(self) -> Iterator[tuple[int, str]]:
        inside = {line for first, last in self.task_spans for line in range(first, last + 1)}
        return (each for each in enumerate(self.document.visible_lines) if each[0] not in inside)

    def _find_section(self) -> tuple[int, int] | None:
        section, start, is_alone = None, None, False
        for number, line in self.iter_lines_outside_tasks():
            if (tag := SKILLS_TAG.match(line)) and not tag[1] and "<task" not in line:
                if start is not None and is_alone:
                    break
                # With text after it, the tag may only begin a sentence.
                start, is_alone = number, not line[tag.end() :].strip()
            text = line.strip().lower()
            if start is not None and (text.startswith("</skills>") or text.endswith("</skills>")):
                if section:
                    self._add_error(
                        start,
                        f"a second <skills> section; the first is on line {section[0] + 1}",
                        "keep one, and indent or fence any that is only quoted",
                    )
                section, start = section or (start, number), None
        if start is not None and is_alone:
            self._add_error(start, "this <skills> is never closed", "add </skills>")
        return section

    @cached_property
    def front_matter(self) -> dict[str, Any]:
        """The front matter, empty if invalid. Scalars are strings, so `08` stays as written."""
        try:
            data = yaml.load(self.document.front_matter[:MAX_FRONT_MATTER], yaml.BaseLoader)
        except yaml.YAMLError, RecursionError, ValueError, OverflowError:
            return {}
        return data if isinstance(data, dict) else {}

    @property
    def phase(self) -> Phase | None:
        """The phase named by the front matter, else the directory, else the file name."""
        directory, name = os.path.split(os.path.abspath(self.document.path))
        written = re.search(r"(?im)^phase[ \t]*+:([^#\n]*+)", self.document.front_matter)
        is_in_phases = os.path.basename(os.path.dirname(directory)).lower() == "phases"
        plan_id = PLAN_ID.match(name)
        texts = (
            written and written[1].strip(),
            is_in_phases and os.path.basename(directory),
            plan_id and plan_id[1],
        )
        phases = [Phase.parse(text) for text in texts if text and not is_placeholder(text)]
        return max(phases, key=lambda phase: bool(phase.number), default=None)

    @cached_property
    def tasks(self) -> list[Task]:
        """The plan's tasks, without checkpoints, which a person performs."""
        lines = self.document.stripped_lines
        blocks = ["\n".join(lines[first : last + 1]) for first, last in self.task_spans]
        tasks = [
            self._parse_task(index, block)
            for index, block in enumerate(blocks, 1)
            if not _read_attribute(block, "type").startswith("checkpoint")
        ]
        if not blocks:
            sections = enumerate(self._iter_task_sections(), 1)
            tasks = [_parse_prose_task(str(index), text) for index, text in sections]
        tasks = tasks or [_parse_prose_task("", self._get_body_text())]
        covered = {file for task in tasks for file in task.files}
        modified = _list_strings(self.front_matter.get("files_modified"))
        other_files = [file for file in modified if file not in covered]
        return [*tasks, Task("", "", other_files)] if other_files else tasks

    def _get_body_text(self) -> str:
        """Return the text outside the tasks and the `<skills>` section, without `@` references."""
        first, last = self.section or (0, -1)
        lines = (
            line for number, line in self.iter_lines_outside_tasks() if not first <= number <= last
        )
        return "\n".join(line for line in lines if line.strip() and not line.startswith("@"))

    def _parse_task(self, index: int, block: str) -> Task:
        name, role = _read_element(block, "name"), _read_attribute(block, "role")
        numbered = re.match(r"(?i)task\s*+(\d++(?:\.\d++)?)", name)
        text = f"{name}\n{_read_element(block, 'action')}" if "<action" in block else block
        files = re.findall(r"[^\s,;`\"'()]{2,}", _read_element(block, "files"))
        domain = " ".join([role, *self._domains.get(role, ()), _read_attribute(block, "domain")])
        return Task(numbered[1] if numbered else str(index), text, files, domain.strip())

    @cached_property
    def _domains(self) -> dict[str, list[str]]:
        team = self.front_matter.get("team")
        roles = team.get("roles") if isinstance(team, dict) else None
        return {
            role["name"]: _list_strings(role.get("domain"))
            for role in (roles if isinstance(roles, list) else ())
            if isinstance(role, dict) and isinstance(role.get("name"), str)
        }

    def _iter_task_sections(self) -> Iterator[str]:
        """Yield the text of each `### Task 1` section, or else of the `## Tasks` section."""
        document, sections = self.document, list(self.document.iter_sections())
        numbered = [each for each in sections if TASK_HEADING.match(each[0].text)]
        unnumbered = (each for each in sections if normalize_label(each[0].text) == "tasks")
        for heading, end in numbered or unnumbered:
            numbers = range(heading.line, end)
            tag_lines = (each for each in numbers if document.visible_lines[each].startswith("<"))
            yield "\n".join(document.stripped_lines[heading.line : next(tag_lines, end)]).strip()


def get_heading_priority(table: Table) -> str | None:
    words = (word for heading in reversed(table.parent_headings) for word in heading.split())
    return next((word for word in words if word in PRIORITIES), None)


def _is_excluded(table: Table) -> bool:
    """Return whether `table` is under an excluding heading, or an unknown one with no priority."""
    if any(map(EXCLUSION.search, table.parent_headings)):
        return True
    is_neutral = NEUTRAL_HEADING_WORDS.issuperset(" ".join(table.parent_headings).split())
    return not (is_neutral or get_heading_priority(table) or table.has_columns(PRIORITY))


def _is_usage(text: str) -> bool:
    # "Deferred payments go through it" is usage, and "Deferred to phase 5" is not.
    words = normalize_label(text)
    exclusion = EXCLUSION.match(words)
    is_exclusion = exclusion and (
        " " in exclusion[0] or EXCLUSION_SUFFIX.match(words, exclusion.end())
    )
    return not (is_placeholder(text) or PLACEHOLDER_USAGE.match(text) or is_exclusion)


def _iter_listed_skills(table: Table) -> Iterator[ListedSkill]:
    """Yield the skills in `table`. The priority is the column's, the heading's or "required"."""
    for row in table.rows:
        written = table.get_cell(row, PRIORITY)
        priority = match_keyword(written or get_heading_priority(table) or "required", PRIORITIES)
        usage = next(filter(_is_usage, (table.get_cell(row, (column,)) for column in USAGE)), "")
        for mention in parse_mentions(table.get_cell(row, SKILL)):
            yield ListedSkill(mention.name, priority, usage, table, row)


def _parse_prose_task(number: str, text: str) -> Task:
    words = (word.rstrip(".") for word in re.findall(r"[\w./\\-]++", text))
    return Task(number, text, [word for word in words if re.search(r"\w\.[a-z]{1,6}$", word)])


def _read_attribute(block: str, name: str) -> str:
    tag = block[max(block.lower().find("<task "), 0) :].partition(">")[0]
    match = re.search(rf"""(?i)\b{name}\s*+=\s*+["'“]?([^"'”>]*+)""", tag)
    return match[1].strip() if match else ""


def _read_element(block: str, name: str) -> str:
    inside = block.partition(f"<{name}>")[2]
    partition = inside.rpartition if name == "action" else inside.partition
    return (partition(f"</{name}>")[0] or inside).strip()


def _list_strings(value: Any) -> list[str]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, str) and item]
