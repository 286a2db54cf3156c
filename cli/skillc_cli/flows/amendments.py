"""Editing the flows file by row and cell, preserving every other byte."""

import datetime
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from skillrt.base.errors import SkillError

from .flows_file import (
    ADDITIONAL,
    DISCOVERED,
    HISTORY,
    MAPPINGS,
    NOTES,
    OVERRIDES,
    PHASE_COLUMN,
    REASON_REJECTED,
    REJECTED,
    TABLE_KINDS,
    FlowsFile,
    Mapping,
    TableKind,
)
from .markdown import (
    Cells,
    Document,
    Edit,
    Table,
    escape_cell,
    format_row,
    format_table_header,
    normalize_label,
    parse_cells,
)
from .phases import Phase, is_single_phase
from .project import Project
from .terms import PRIORITIES, PRIORITY, SKILL, TRIGGER, WORK_TYPE, fold_name, parse_mentions

if TYPE_CHECKING:
    from skillc.index.discovery import IndexedSkill

CHECKLIST = (
    "## Verification Checklist",
    "",
    "- [ ] PLAN: the skills that are due are in the plan (`skillc flows plan --write`)",
    "- [ ] APPLY: no required skill is missing (`skillc flows apply`)",
    "- [ ] UNIFY: their use is audited (`skillc flows unify`)",
)
PAUL_MAPPINGS = MAPPINGS._replace(
    heading="Project-Level Dependencies",
    columns=("Work Type", "Skill/Command", "Priority", "When Required", "Notes"),
)
DATE, CONFIDENCE, CONFIRMED = ("date",), ("confidence",), ("confirmed",)
# The values in the file's header. Each also matches the placeholder of Teddy's template.
DATE_PATTERN = r"\d{4}-\d\d-\d\d|\{+\w+\}+"
COUNT_PATTERN = rf"(?:(?<!\d)\d+|\{{N\}})( +({'|'.join(PRIORITIES)}))"

type Replacement = Callable[[re.Match[str]], str]


class Accept(NamedTuple):
    name: str
    work_type: str
    priority: str
    trigger: str
    confidence: str
    reason: str


class Reject(NamedTuple):
    name: str
    suggested: str
    reason: str


class AddToPhase(NamedTuple):
    name: str
    phase: Phase
    priority: str
    reason: str


type Decision = Accept | Reject | AddToPhase


def is_valid_skill_name(name: str) -> bool:
    """Return whether `name` is unchanged when written to a table cell and parsed again."""
    cell = parse_cells(format_row([name]))[0]
    return [mention.name for mention in parse_mentions(cell)] == [name]


def _format_section(kind: TableKind, is_paul: bool) -> list[str]:
    kind = PAUL_MAPPINGS if is_paul and kind is MAPPINGS else kind
    return [f"## {kind.heading}", "", *format_table_header(kind.columns)]


def _format_new_file(project: Project, today: str) -> list[str]:
    name = escape_cell(project.name)
    if project.is_paul:
        header = ["# Specialized Flows", "", f"**Project:** {name}", f"**Created:** {today}"]
        header.append(f"**Last Updated:** {today}")
    else:
        header = [f"# Flows: {name}", "", f"Configured: {today}", f"Last Updated: {today}"]
        header.append("Skills: 0 required, 0 recommended, 0 optional")
    for kind in (MAPPINGS, OVERRIDES, HISTORY) if project.is_paul else TABLE_KINDS:
        if kind is HISTORY:
            header += ["", *CHECKLIST]
        header += ["", *_format_section(kind, project.is_paul)]
    return header


class Amendment:
    """A pending edit of the flows file. `changes` are the rows to add to its history."""

    def __init__(self, project: Project) -> None:
        self.project = project
        self.today = datetime.date.today().isoformat()
        self.flows = project.read_flows()
        self.flows.require_valid()
        self.before = self.flows.document
        self.changes: list[tuple[str, str]] = []
        if self.before.is_empty:
            text = self.before.newline.join([*_format_new_file(project, self.today), ""])
            template = Document(self.before.bom + text, self.before.path)
            self.flows = FlowsFile(template, self.flows.installed)

    def apply(self, decision: Decision) -> None:
        if not is_valid_skill_name(decision.name):
            raise SkillError(
                f'"{decision.name}" cannot be the name of a skill',
                "a name has no commas or brackets, and is not a placeholder such as skill-name",
            )
        if isinstance(decision, Accept):
            self._accept(decision)
        elif isinstance(decision, Reject):
            self._reject(decision)
        else:
            self._add_to_phase(decision)

    def _begin_edit(self, kind: TableKind) -> tuple[Edit, Table]:
        """Return a new edit and the table of `kind`, which is created if it is missing."""
        if not self.flows.tables[kind]:
            self._insert_table(kind)
        if not self.flows.tables[kind]:
            raise SkillError(
                f"{self.before.path} has no place for the table of {kind.heading}",
                f'add one under "## {kind.heading}"; the file was left as it is',
            )
        return Edit(self.flows.document), self.flows.tables[kind][0]

    def _insert_table(self, kind: TableKind) -> None:
        """Insert it under its own heading, else with one before a later section or at the end."""
        document, section = self.flows.document, _format_section(kind, self.project.is_paul)
        positions = (
            (end, section[2:]) if each is kind else (heading.line, section)
            for each in TABLE_KINDS[TABLE_KINDS.index(kind) :]
            for heading, end in document.iter_sections()
            if heading.level > 1 and each.matches(normalize_label(heading.text))
        )
        edit = Edit(document)
        edit.insert_block(*next(positions, (len(document.lines), section)))
        self._commit(edit)

    def _commit(self, edit: Edit, change: str | None = None, reason: str = "") -> None:
        if edit.inserted or edit.replaced:
            self.flows = FlowsFile(edit.apply(), self.flows.installed)
            self.changes += [(change, reason)] if change else []

    def _format_name(self, name: str) -> str:
        return f"/{name}" if self.project.is_paul and " " not in name else name

    def _remove_skill(self, edit: Edit, kind: TableKind, name: str) -> list[str]:
        """Remove the skill `name` from the tables of `kind`, and describe the affected rows."""
        column, removed = ADDITIONAL if kind is OVERRIDES else SKILL, []
        is_same = self.flows.names.is_same
        for table in self.flows.tables[kind]:
            for row in table.rows:
                mentions = parse_mentions(table.get_cell(row, column))
                kept = [each.source for each in mentions if not is_same(each.name, name)]
                if len(kept) == len(mentions):
                    continue
                removed.append(f"{kind.heading}: {', '.join(filter(None, row.cells))}")
                if kept:
                    edit.set_cell(table, row, column, ", ".join(kept))
                else:
                    edit.replace(row.line, None)
        return removed

    def _remove_rejection(self, name: str, reason: str) -> None:
        edit = Edit(self.flows.document)
        removed = self._remove_skill(edit, REJECTED, name)
        self._commit(edit, f"Reconsidered {name} (was in {'; '.join(removed)})", reason)

    def _accept(self, decision: Accept) -> None:
        name, work_type, priority, trigger, confidence, reason = decision
        self._remove_rejection(name, reason)
        edit, table = self._begin_edit(MAPPINGS)
        values = {WORK_TYPE: work_type, PRIORITY: priority, TRIGGER: trigger}
        old = self.flows.find_mapping(name, work_type)
        if old and len(parse_mentions(old.table.get_cell(old.row, SKILL))) == 1:
            differences = self._update_mapping(edit, old, values)
            self._commit(edit, f"Changed {name} from {', '.join(differences)}", reason)
            return
        if old:  # It shares its row, whose other skills keep their values.
            self._remove_skill(edit, MAPPINGS, name)
        row = {SKILL: self._format_name(name), CONFIDENCE: confidence, CONFIRMED: self.today}
        edit.append_row(table, row | values)
        self._commit(edit, f"Added {name} ({', '.join(values.values())})", reason)

    def _update_mapping(self, edit: Edit, old: Mapping, values: Cells) -> list[str]:
        """Set the cells of `old` to `values`, and describe each that differs."""
        table, row, differences = old.table, old.row, []
        old_values = {WORK_TYPE: old.work_type, PRIORITY: old.priority, TRIGGER: old.trigger}
        for column, value in values.items():
            if normalize_label(old_values[column]) == normalize_label(value):
                continue
            if not table.has_columns(column):
                location = self.flows.document.format_location(table.line)
                raise SkillError(f"{location}: this table has no {column[0].title()} column")
            edit.set_cell(table, row, column, value)
            differences.append(f"{table.get_cell(row, column) or old_values[column]} to {value}")
        if differences:
            edit.set_cell(table, row, CONFIRMED, self.today)
        return differences

    def _reject(self, decision: Reject) -> None:
        name = decision.name
        edit, table = self._begin_edit(REJECTED)
        removed = self._remove_skill(edit, MAPPINGS, name) + self._remove_skill(
            edit, OVERRIDES, name
        )
        if old := next(iter(self.flows.find_rejections(name)), None):
            edit.set_cell(old.table, old.row, REASON_REJECTED, " ".join(decision.reason.split()))
            if old.row.line in edit.replaced:
                removed.append(f"{REJECTED.heading}: {old.reason}")
        else:
            values = {("reason suggested",): decision.suggested, REASON_REJECTED: decision.reason}
            edit.append_row(table, {SKILL: self._format_name(name), **values, DATE: self.today})
        previous = f" (was in {'; '.join(removed)})" if removed else ""
        self._commit(edit, f"Rejected {name}{previous}", decision.reason)

    def _add_to_phase(self, decision: AddToPhase) -> None:
        name, phase = decision.name, decision.phase
        self._remove_rejection(name, decision.reason)
        edit, table = self._begin_edit(OVERRIDES)
        item = f"{self._format_name(name)} ({decision.priority})"
        overrides = self.flows.find_overrides(name)
        existing = [old for old in overrides if phase.matches_cell(old.phase, self.project.phases)]
        if any(old.priority == decision.priority for old in existing):
            return
        # A row for several phases is left alone: the others keep their priority.
        if old := next((each for each in existing if is_single_phase(each.phase)), None):
            cell = old.table.get_cell(old.row, ADDITIONAL)
            items = [item if each == old.mention else each.source for each in parse_mentions(cell)]
            edit.set_cell(old.table, old.row, ADDITIONAL, ", ".join(items))
        else:
            edit.append_row(table, {PHASE_COLUMN: str(phase), ADDITIONAL: item, NOTES: ""})
        self._commit(edit, f"Added {name} ({decision.priority}) to phase {phase}", decision.reason)

    def add_discovered_skills(self, skills: Sequence[IndexedSkill]) -> None:
        """Add rows for new `skills`. Existing rows stay, as other machines have other skills."""
        known = {fold_name(name) for name in self.flows.discovered}
        new = [
            skill
            for skill in skills
            if fold_name(skill["name"]) not in known and is_valid_skill_name(skill["name"])
        ]
        if self.project.is_paul or not new:
            return
        edit, table = self._begin_edit(DISCOVERED)
        for skill in new:
            cells = {SKILL: skill["name"], ("description",): skill["description"]}
            cells |= {("category",): skill["category"], ("source",): skill["source"]}
            edit.append_row(table, cells)
        subject = new[0]["name"] if len(new) == 1 else f"{len(new)} skills"
        self._commit(edit, f"Listed {subject} as discovered", "Scan")

    def finish(self) -> Document:
        """Return the edited document, with its history and header updated if it changed."""
        if not self.changes:
            return self.before
        edit, table = self._begin_edit(HISTORY)
        for change, reason in self.changes:
            edit.append_row(table, {DATE: self.today, ("change",): change, ("reason",): reason})
        document = self.flows.document
        header_end = next((each.line for each in document.headings if each.level > 1), 0)

        def update_field(name: str, pattern: str, replace: Replacement, count: int = 0) -> None:
            if field := document.find_field(name, 0, header_end):
                line = document.stripped_lines[field[0]]
                edit.replace(field[0], re.sub(pattern, replace, line, count=count))

        counts = self.flows.count_priorities()
        update_field("Last Updated", DATE_PATTERN, lambda _: self.today, count=1)
        update_field("Skills", COUNT_PATTERN, lambda match: f"{counts[match[2]]}{match[1]}")
        return edit.apply()
