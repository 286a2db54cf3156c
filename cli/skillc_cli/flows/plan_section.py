"""Updating a plan's `<skills>` section while preserving what users wrote in it."""

import os
import re

from skillrt.matching.categories import CATEGORIES

from .markdown import COMMENT, Cells, Edit, Table, escape_cell, format_table_header, normalize_label
from .plan import EXCLUSION, SKILLS_TAG, USAGE, ListedSkill, Plan, get_heading_priority
from .requirements import GENERATED_USAGE, IN_PHASE, DueSkill, PlanRequirements
from .terms import (
    PRIORITIES,
    PRIORITY,
    SKILL,
    TRIGGER,
    WORK_TYPE,
    get_priority_rank,
    is_placeholder,
    parse_mentions,
)

COLUMNS = ("Skill", "Work Type", "Usage", "Trigger")
PAUL_COLUMNS = ("Skill", "Priority", "When to Invoke", "Loaded?")
PAUL_TITLE = "Required Skills (from SPECIAL-FLOWS.md)"
LOADED, NOT_LOADED = ("loaded",), "○"
AVAILABLE, NOTHING_DUE = "- Optional skills that are available: ", "- No skill is due in this plan"
# The usage for a skill whose priority the user raised. It marks the row as not generated.
RAISED_USAGE = "Use wherever it applies"
SAYS_NONE = re.compile(r"(?i)\W*+(no (\w++ )?(flows|skills)\b[^.]*+\.?|none)\W*+")


def update_plan(requirements: PlanRequirements) -> Plan:
    """Return `requirements.plan` with its section updated. The plan is reparsed after each pass."""
    assert requirements.plan
    plan = requirements.plan
    for step in (_ensure_section, _remove_stale_lines, _add_tables, _fill_rows, _add_notes):
        edit = Edit(plan.document)
        step(edit, plan, requirements)
        if edit.replaced or edit.inserted:
            plan = Plan(edit.apply())
    return plan


def get_section_text(plan: Plan) -> str:
    first, last = _get_section_bounds(plan)
    return "\n".join(plan.document.stripped_lines[first : last + 1])


def _get_section_bounds(plan: Plan) -> tuple[int, int]:
    assert plan.section
    return plan.section


def _ensure_section(edit: Edit, plan: Plan, requirements: PlanRequirements) -> None:
    """Create the section if it is missing, and put each of its tags on its own line."""
    if plan.section:
        for number in set(plan.section):
            line = plan.document.stripped_lines[number]
            if not SKILLS_TAG.fullmatch(plan.document.visible_lines[number].strip()):
                *pieces, last = filter(str.strip, SKILLS_TAG.sub("\0\\g<0>\0", line).split("\0"))
                edit.insert(number, pieces)
                edit.replace(number, last)
        return
    project = requirements.project
    source = "/".join(os.path.basename(path) for path in (project.directory, project.flows_path))
    notes = [
        "## Notes",
        f"- Skills come from {source}; `skillc flows plan --write` brings them up to date",
        "- A required skill that is missing here, or has no usage, blocks APPLY",
    ]
    edit.insert_block(
        _find_insertion_line(plan, project.is_paul), ["<skills>", "", *notes, "", "</skills>"]
    )


def _find_insertion_line(plan: Plan, is_paul: bool) -> int:
    """Return the line for a new section: after PAUL's context, or before Teddy's boundaries."""
    # Each anchor is a line's text, and the offset from it.
    anchors = [("</context>", 1)] if is_paul else []
    anchors += [("<boundaries>", 0), ("</tasks>", 1), ("## boundaries", 0)]
    for anchor, offset in anchors:
        for number, text in plan.iter_lines_outside_tasks():
            if text.rstrip().lower() == anchor:
                return number + offset
    return plan.task_spans[-1][1] + 1 if plan.task_spans else len(plan.document.lines)


def _pair_with_rows(
    plan: Plan, requirements: PlanRequirements
) -> list[tuple[DueSkill, ListedSkill | None]]:
    """Return each due skill that is not optional, with its row in `plan`."""
    skills = (due for due in requirements.skills if due.priority != "optional")
    return [(due, plan.find_listing(due.name, requirements.flows.names)) for due in skills]


def _remove_stale_lines(edit: Edit, plan: Plan, requirements: PlanRequirements) -> None:
    """Remove generated rows that are no longer due, and the notes that `_add_notes` writes."""
    pairs = _pair_with_rows(plan, requirements)
    current_lines = {
        listed.row.line for due, listed in pairs if listed and listed.priority == due.priority
    }
    for listed in plan.listed:
        if listed.row.line not in current_lines and _is_generated_row(listed, requirements, plan):
            edit.replace(listed.row.line, None)
    for number in range(*_get_section_bounds(plan)):
        line = plan.document.visible_lines[number]
        is_outdated = pairs and "|" not in line and SAYS_NONE.fullmatch(line)
        if is_outdated or line.startswith((AVAILABLE, NOTHING_DUE)):
            edit.replace(number, None)


def _is_generated_row(listed: ListedSkill, requirements: PlanRequirements, plan: Plan) -> bool:
    """Return whether every cell of `listed`'s row has a value that skillc could have written."""
    mapped = requirements.flows.find_mappings(listed.name)
    triggers = {"phase-specific"} if listed.usage == IN_PHASE else {"always"}
    if listed.usage != IN_PHASE and listed.priority != "required":
        triggers = {each.trigger for each in mapped} - {"phase-specific"} or {"always", "manual"}
    generated_values = {
        SKILL: {listed.name, f"/{listed.name}"},
        PRIORITY: {"required", "recommended"},
        WORK_TYPE: {*CATEGORIES, *(each.work_type for each in mapped)},
        TRIGGER: triggers,
        USAGE: {listed.usage},
        LOADED: {NOT_LOADED},
    }
    table, row = listed.table, listed.row
    values_by_index = {
        table.find_column(names): values for names, values in generated_values.items()
    }
    return (
        bool(GENERATED_USAGE.fullmatch(listed.usage))
        and all(
            not cell or cell in values_by_index.get(index, ())
            for index, cell in enumerate(row.cells)
        )
        and not COMMENT.search(plan.document.stripped_lines[row.line])
    )


def _has_own_row(listed: ListedSkill) -> bool:
    """Return whether `listed` is the only skill in its row."""
    return len(parse_mentions(listed.table.get_cell(listed.row, SKILL))) == 1


def _find_table(plan: Plan, priority: str) -> Table | None:
    usable = [table for table in plan.tables if table.has_columns(USAGE)]
    headed = (table for table in usable if get_heading_priority(table) == priority)
    shared = (table for table in usable if table.has_columns(PRIORITY))
    return next(headed, None) or next(shared, None)


def _add_tables(edit: Edit, plan: Plan, requirements: PlanRequirements) -> None:
    """Add a table for each priority that needs a row and has no table."""
    pairs, is_paul = _pair_with_rows(plan, requirements), requirements.project.is_paul
    priorities = {due.priority for due, listed in pairs if _needs_row(listed, due)}
    missing = [each for each in PRIORITIES if each in priorities and not _find_table(plan, each)]
    headings, last = _list_usable_headings(plan)
    table = format_table_header(PAUL_COLUMNS if is_paul else COLUMNS)
    for priority in missing[:1] if is_paul else missing:  # PAUL has one table for all priorities.
        title = PAUL_TITLE if is_paul else f"{priority.title()} Skills"
        label = normalize_label(title)
        own_lines = [line for text, line in headings if text == label]
        if own_lines and not any(label in each.parent_headings for each in plan.tables):
            edit.insert_block(own_lines[0] + 1, table)
        else:
            later = (line for text, line in headings if priority == "required" or text == "notes")
            edit.insert_block(next(later, last), [f"## {title}", *table])


def _list_usable_headings(plan: Plan) -> tuple[list[tuple[str, int]], int]:
    """Return the label and line of the section's headings, and the line before which to append.

    A table below a heading such as "Skipped" would not count, so none may be inserted there.
    """
    first, last = _get_section_bounds(plan)
    headings, excluded_until = [], 0
    for heading, end in plan.document.iter_sections():
        if max(first + 1, excluded_until) <= heading.line < last:
            headings.append((label := normalize_label(heading.text), heading.line))
            if EXCLUSION.search(label):
                excluded_until = end
                last = heading.line if heading.level == 1 else last
    return headings, last


def _needs_row(listed: ListedSkill | None, due: DueSkill) -> bool:
    """Return whether `due` needs a new row, because `listed` cannot be corrected in place."""
    if listed is None:
        return True
    is_demoted = get_priority_rank(listed.priority) > get_priority_rank(due.priority)
    if listed.usage and not is_demoted:
        return False
    columns = (USAGE, PRIORITY) if is_demoted else (USAGE,)
    return not (_has_own_row(listed) and listed.table.has_columns(*columns))


def _fill_rows(edit: Edit, plan: Plan, requirements: PlanRequirements) -> None:
    """Correct the row of each due skill in place, or else move or add it."""
    for due, listed in _pair_with_rows(plan, requirements):
        usage = _choose_usage(due, listed) if listed else due.usage
        if listed and not _needs_row(listed, due):
            if not _has_custom_usage(listed) and _has_own_row(listed):
                edit.set_cell(listed.table, listed.row, USAGE, usage)
            if get_priority_rank(listed.priority) > get_priority_rank(due.priority):
                edit.set_cell(listed.table, listed.row, PRIORITY, due.priority)
            continue
        target = _find_table(plan, due.priority)
        assert target
        slash = "/" if target.has_columns(PRIORITY) and " " not in due.name else ""
        values: Cells = {SKILL: slash + due.name, PRIORITY: due.priority, WORK_TYPE: due.work_type}
        values |= {TRIGGER: due.trigger, USAGE: usage, LOADED: NOT_LOADED}
        if listed and _has_own_row(listed):
            _move_row(edit, listed, target, values)
        else:
            edit.append_row(target, values)


def _has_custom_usage(listed: ListedSkill) -> bool:
    return bool(listed.usage) and not GENERATED_USAGE.fullmatch(listed.usage)


def _choose_usage(due: DueSkill, listed: ListedSkill) -> str:
    """Return the usage for `listed`'s row. Nothing that the user wrote there is lost."""
    if _has_custom_usage(listed):
        return listed.usage
    is_raised = get_priority_rank(listed.priority) < get_priority_rank(due.priority)
    usage = RAISED_USAGE if is_raised else due.usage
    note = listed.table.get_cell(listed.row, USAGE)  # such as "TODO: ask about refunds"
    keeps_note = _has_own_row(listed) and not is_placeholder(note) and note != listed.usage
    return f"{usage} (was: {note})" if keeps_note else usage


def _move_row(edit: Edit, listed: ListedSkill, target: Table, values: Cells) -> None:
    """Move `listed`'s row to `target`. A cell that has no column there is added to the usage."""
    table, row = listed.table, listed.row
    names_by_index = {table.find_column(names): names for names in values}
    for index, cell in enumerate(row.cells):
        header = table.columns[index] if index < len(table.columns) else ""
        names = names_by_index.get(index, (header,))
        if not cell or names in (PRIORITY, USAGE) or cell in (listed.usage, values.get(names)):
            continue
        if target.find_column(names) not in (None, target.find_column(USAGE)):
            values[names] = cell
        else:
            values[USAGE] += f" ({header.capitalize()}: {cell})" if header else f" ({cell})"
    comments = COMMENT.findall(edit.document.stripped_lines[row.line])
    edit.replace(row.line, None)
    edit.append_row(target, values, "".join(f" {comment}" for comment in comments))


def _add_notes(edit: Edit, plan: Plan, requirements: PlanRequirements) -> None:
    names, lines = requirements.flows.names, plan.document.stripped_lines
    notes = [] if plan.listed else [NOTHING_DUE]
    if optional := [
        due.name for due in requirements.skills if not plan.find_listing(due.name, names)
    ]:
        notes.append(AVAILABLE + escape_cell(", ".join(optional)))
    if not notes:
        return
    first, last = _get_section_bounds(plan)
    end = max(number for number in range(first, last) if lines[number].strip())
    if "|" not in lines[end]:
        edit.insert(end + 1, notes)
    else:  # Directly under a table, a line would be shown as one more row.
        edit.insert(min(end + 2, last), ["", *notes] if end + 1 == last else notes)
