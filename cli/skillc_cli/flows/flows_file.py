"""Reading a flows file: Teddy's FLOWS.md, or PAUL's SPECIAL-FLOWS.md."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import NamedTuple

from skillrt.base.errors import SkillError

from .markdown import Document, Row, Table, normalize_label
from .terms import (
    PRIORITIES,
    PRIORITY,
    SKILL,
    TRIGGER,
    TRIGGERS,
    WORK_TYPE,
    InstalledNames,
    Mention,
    NameResolver,
    collect_skills,
    get_priority_rank,
    get_stem,
    group_by_stem,
    is_placeholder,
    match_keyword,
    parse_mentions,
)

PHASE_COLUMN = ("phase", "phases")
ADDITIONAL = ("additional skills", "additional skill", *SKILL)
REASON_REJECTED = ("reason rejected", "reason")
NOTES = ("notes", "note")
# A remark that matches is about the priority, so the default priority must not be used.
PRIORITY_QUALIFIER = re.compile(
    r"requ[ie]r|reco+m+e|opti[on]|\b(not?|never|if|unless|maybe|nice|skip\w*)\b"
)


class TableKind(NamedTuple):
    """One of the file's tables. `identifying_headers` recognise it without its heading."""

    heading: str
    heading_words: tuple[str, ...]
    columns: tuple[str, ...]
    identifying_headers: tuple[str, ...]
    required_columns: tuple[tuple[str, ...], ...] = (SKILL,)

    def matches(self, heading: str) -> bool:
        return any(word in heading for word in self.heading_words)


DISCOVERED = TableKind(
    "Discovered Skills",
    ("discovered",),
    ("Skill", "Description", "Category", "Source"),
    ("source",),
)
MAPPINGS = TableKind(
    "Project Mappings",
    ("mapping", "level dependencies"),
    ("Work Type", "Skill", "Priority", "Trigger", "Confidence", "Confirmed"),
    PRIORITY,
    (SKILL, PRIORITY),
)
REJECTED = TableKind(
    "Rejected Suggestions",
    ("rejected",),
    ("Skill", "Reason Suggested", "Reason Rejected", "Date"),
    ("reason rejected",),
)
OVERRIDES = TableKind(
    "Phase Overrides",
    ("override",),
    ("Phase", "Additional Skills", "Notes"),
    ("additional skills",),
    (PHASE_COLUMN, ADDITIONAL),
)
HISTORY = TableKind(
    "Amendment History", ("amendment",), ("Date", "Change", "Reason"), ("change",), ()
)
TABLE_KINDS = (DISCOVERED, MAPPINGS, REJECTED, OVERRIDES, HISTORY)


class Mapping(NamedTuple):
    """`when` is a trigger that was written as free text."""

    name: str
    work_type: str
    priority: str
    trigger: str
    when: str
    table: Table
    row: Row


class Override(NamedTuple):
    phase: str
    mention: Mention
    priority: str | None
    notes: str
    table: Table
    row: Row


class Rejection(NamedTuple):
    name: str
    reason: str
    table: Table
    row: Row


class FlowsFile:
    """The parsed flows file. No plan can be checked against it while it has `errors`."""

    def __init__(self, document: Document, installed: InstalledNames = dict) -> None:
        self.document = document
        self.installed = installed
        self.errors: list[str] = []
        self.warnings: list[str] = []
        labels = (normalize_label(heading.text[:200]) for heading in document.headings)
        self.kinds_with_heading = {kind for each in labels for kind in _match_table_kinds(each)}
        self.tables = self._classify_tables()
        self.mappings = collect_skills(self._read_mappings(), document.path)
        self._by_stem = group_by_stem(self.mappings, lambda mapping: mapping.name)
        self.overrides = collect_skills(self._read_overrides(), document.path)
        self.rejections = [
            Rejection(mention.name, table.get_cell(row, REASON_REJECTED), table, row)
            for table, row, mention in self._iter_mentions(REJECTED)
        ]
        self._check_unparsed_text()

    def _classify_tables(self) -> dict[TableKind, list[Table]]:
        """Assign each table a kind by its heading or, if no heading has a kind, by its columns."""
        by_kind: dict[TableKind, list[Table]] = {kind: [] for kind in TABLE_KINDS}
        incomplete, unheaded = [], []
        for table in self.document.find_tables():
            kind = _get_heading_kind(table)
            if kind is None:
                unheaded.append(table)
            elif table.has_columns(*kind.required_columns):
                by_kind[kind].append(table)
            elif kind in (MAPPINGS, OVERRIDES):
                incomplete.append((kind, table))
        for kind, table in incomplete:
            if not by_kind[kind] or _lists_skills(table):
                columns = " and ".join(names[0].title() for names in kind.required_columns)
                self._add_error(
                    table.line, f"a table of {kind.heading} needs the columns {columns}"
                )
        for kind in set(TABLE_KINDS) - self.kinds_with_heading:
            by_kind[kind] += [
                table
                for table in unheaded
                if table.has_columns(kind.identifying_headers, *kind.required_columns)
                and not (kind is MAPPINGS and table.has_columns(PHASE_COLUMN))
            ]
        return by_kind

    def _add_error(self, line: int, message: str) -> None:
        self.errors.append(f"{self.document.format_location(line)}: {message}")

    def _add_warning(self, line: int, message: str) -> None:
        self.warnings.append(f"{self.document.format_location(line)}: {message}")

    def _iter_mentions(
        self, kind: TableKind, column: tuple[str, ...] = SKILL
    ) -> Iterator[tuple[Table, Row, Mention]]:
        for table in self.tables[kind]:
            for row in table.rows:
                cell = table.get_cell(row, column)
                if normalize_label(cell) not in column:  # Otherwise the header is repeated.
                    yield from ((table, row, mention) for mention in parse_mentions(cell))

    def _read_mappings(self) -> Iterator[Mapping]:
        for table, row, mention in self._iter_mentions(MAPPINGS):
            text, when = table.get_cell(row, PRIORITY), table.get_cell(row, TRIGGER)
            # Alone in its cell, a name may have any words: PAUL's can be prose.
            if mention.is_prose and parse_mentions(table.get_cell(row, SKILL))[0] != mention:
                self._check_name(mention, row)
            if not (priority := match_keyword(text, PRIORITIES)):
                self._add_priority_error(row, mention, text)
                continue
            is_free_text = not table.has_columns(("trigger",))
            trigger = match_keyword(when, TRIGGERS)
            if is_free_text and trigger and normalize_label(when) != normalize_label(trigger):
                trigger = None  # "Manual data entry"
            when = "" if trigger or is_placeholder(when) else when
            if when and not is_free_text:
                problem = f'the trigger "{when}" is none of {", ".join(TRIGGERS)}'
                self._add_warning(row.line, f"{problem}, and counts as always")
            work_type = table.get_cell(row, WORK_TYPE).strip("`* ")
            work_type = "other" if is_placeholder(work_type) else work_type
            yield Mapping(mention.name, work_type, priority, trigger or "always", when, table, row)

    def _read_overrides(self) -> Iterator[Override]:
        for table, row, mention in self._iter_mentions(OVERRIDES, ADDITIONAL):
            phase, notes = table.get_cell(row, PHASE_COLUMN), table.get_cell(row, NOTES)
            if is_placeholder(phase):
                self._add_error(row.line, f"the override of {mention.name} names no phase")
                continue
            if mention.is_prose and get_stem(mention.name) not in self._by_stem:
                self._check_name(mention, row)
            priority = self._read_override_priority(row, mention, table.get_cell(row, PRIORITY))
            notes = "" if is_placeholder(notes) else notes
            yield Override(phase, mention, priority, notes, table, row)

    def _check_name(self, mention: Mention, row: Row) -> None:
        name = mention.name
        if name not in self.discovered and name not in self.installed():
            hint = f'move a remark to the notes, or write "{name} (required)" in an override'
            self._add_error(row.line, f'"{name}" is no known skill; {hint}')

    def _read_override_priority(self, row: Row, mention: Mention, cell: str) -> str | None:
        """Return the priority in `mention`'s remark, or else in its row's priority `cell`."""
        for text in (mention.remark, cell):
            if priority := match_keyword(text, PRIORITIES):
                return priority
            if PRIORITY_QUALIFIER.search(normalize_label(text)):
                self._add_priority_error(row, mention, text)
        return None

    def _add_priority_error(self, row: Row, mention: Mention, text: str) -> None:
        known = ", ".join(PRIORITIES)
        self._add_error(row.line, f'{mention.name} has the priority "{text}", not one of {known}')

    def _check_unparsed_text(self) -> None:
        """Report text that looks like a dependency but was not parsed as one."""
        document, tables = self.document, list(chain(*self.tables.values()))
        row_lines = {row.line for table in tables for row in table.rows}
        for number, headings in document.iter_outline():
            text = document.visible_lines[number].strip()
            if text.startswith(("<<<<<<< ", ">>>>>>> ")):
                self._add_error(number, "a merge conflict is not resolved")
            is_item = text.startswith(("- ", "* ")) and number not in row_lines
            if not (is_item and headings and MAPPINGS in _match_table_kinds(headings[-1])):
                continue
            # PAUL's legend, under this heading, begins its items with the priority.
            if " required" in normalize_label(text) and not match_keyword(text, PRIORITIES):
                self._add_warning(number, "only the table's rows count, not this item")
        if not (document.is_empty or self.kinds_with_heading or tables):
            self._add_error(0, f'it has no "## {MAPPINGS.heading}" section')

    @cached_property
    def discovered(self) -> dict[str, str]:
        """The source path of each discovered skill, by name."""
        return {
            mention.name: table.get_cell(row, ("source",)).strip("` ")
            for table, row, mention in self._iter_mentions(DISCOVERED)
        }

    @cached_property
    def names(self) -> NameResolver:
        """The resolver for this file. The Source column maps a short name to its command."""
        names = [
            *self.list_skill_names(),
            *(each.name for each in self.rejections),
            *self.discovered,
        ]
        # In a file that has both `review` and `ui:review`, they are two skills.
        qualified_stems = {get_stem(name) for name in names if ":" in name}
        distinct = {name: name for name in names if get_stem(name) in qualified_stems}
        known = {}
        for name, source in self.discovered.items():
            path = source.replace("\\", "/").rpartition("commands/")[2]
            full = path.removesuffix(".md").replace("/", ":")
            if path.endswith(".md") and get_stem(full) == get_stem(name):
                known[name] = full
        return NameResolver(known, lambda: {**distinct, **self.installed()})

    def list_skill_names(self) -> list[str]:
        """Return the name of every skill in a mapping or an override."""
        overridden = (each.mention.name for each in self.overrides)
        return list(dict.fromkeys([*(each.name for each in self.mappings), *overridden]))

    def find_mappings(self, name: str) -> list[Mapping]:
        candidates = self._by_stem.get(get_stem(name), ())
        return [each for each in candidates if self.names.is_same(each.name, name)]

    def find_mapping(self, name: str, work_type: str | None) -> Mapping | None:
        """Return the mapping of the skill `name` for `work_type`, or else its first one."""
        mappings, label = self.find_mappings(name), normalize_label(work_type or "")
        return max(
            mappings, key=lambda each: normalize_label(each.work_type) == label, default=None
        )

    def find_overrides(self, name: str) -> list[Override]:
        return [each for each in self.overrides if self.names.is_same(each.mention.name, name)]

    def find_rejections(self, name: str) -> list[Rejection]:
        return [each for each in self.rejections if self.names.is_same(each.name, name)]

    def get_phase_priority(self, name: str, given: str | None) -> str:
        """Return `given`, else the priority of a phase-specific mapping, else "required"."""
        priorities = [
            each.priority for each in self.find_mappings(name) if each.trigger == "phase-specific"
        ]
        return given or min(priorities, key=get_priority_rank, default="required")

    def count_priorities(self) -> dict[str, int]:
        """Return the number of mapped skills with each priority."""
        return {
            priority: len({each.name for each in self.mappings if each.priority == priority})
            for priority in PRIORITIES
        }

    def list_warnings(self) -> list[str]:
        """Return the file's errors, warnings and inconsistencies."""
        never_due = [
            f"{each.name} is phase-specific, but no override names it, so it is never due"
            for each in self.mappings
            if each.trigger == "phase-specific" and not self.find_overrides(each.name)
        ]
        conflicts = [
            f"{each.name} is both mapped and rejected; the mapping counts"
            for each in self.rejections
            if self.find_mappings(each.name)
        ]
        return [*self.errors, *self.warnings, *never_due, *conflicts]

    def require_valid(self, *other_errors: str) -> None:
        if errors := [*self.errors, *other_errors]:
            raise SkillError("\n".join(errors[:20]), "correct the file; it was left as it is")


def _match_table_kinds(heading: str) -> list[TableKind]:
    if heading.startswith("flows "):  # the title, with the project's name
        return []
    return [kind for kind in TABLE_KINDS if kind.matches(heading)]


def _get_heading_kind(table: Table) -> TableKind | None:
    """Return the kind that the innermost of `table`'s headings names, if it can be of that kind."""
    kinds = [kind for heading in table.parent_headings for kind in _match_table_kinds(heading)]
    if not kinds or (
        table.has_columns(PRIORITY, TRIGGER) and kinds[-1] not in (MAPPINGS, OVERRIDES)
    ):
        return None  # A table of mappings may have lost its own heading.
    return kinds[-1]


def _lists_skills(table: Table) -> bool:
    """Return whether `table` has a skill column or lacks its header, unlike a legend."""
    heading_words = {word for column in table.columns for word in column.split()}
    return table.has_columns(SKILL) or not heading_words.isdisjoint(PRIORITIES)
