"""Reading a project's description of itself into the profile that matching uses."""

import json
import os
import re
import tomllib
from collections.abc import Callable, Iterator
from typing import Any

from skillrt.base.errors import SkillError
from skillrt.matching.project import Project as Profile

from .markdown import Document, Row, Table, normalize_label, read_text
from .phases import Phase
from .project import Project, format_path, list_directory
from .terms import is_placeholder

EXCLUDING = re.compile(
    r"\b(out of scope|not in scope|non goals?|fora d[eo] escopo|fuera del? alcance"
    r"|hors (du )?p[ée]rim[èe]tre|nicht im umfang)\b|スコープ外|対象外|范围外|不在范围"
)
STACK = re.compile(r"\b(stack|technolog\w+|tecnolog\w+)\b|技術スタック|技术栈")
TECHNOLOGY = ("technology", "technologies", "tecnologia", "tecnología", "technologie")
# Bookkeeping, whose words ("Version", "Status", "Plans") say nothing about the work.
IGNORED_HEADINGS = {"current state", "success metrics", "links"}
# Third parties' technologies and obsolete decisions are not what the project uses.
THIRD_PARTY = (
    r"target (?:users?|audience)|audience|personas?|competitors?|alternatives?(?: considered)?"
)
OBSOLETE = (
    r"supersed\w+|superced\w+|rejected|reverted|reversed|replaced|abandoned|withdrawn|obsolete"
    r"|deprecated|cancell?ed|dropped|deferred|proposed|inactive|no longer"
)
OBSOLETE_HEADING = re.compile(
    rf"(?:\d+ )?(?:{THIRD_PARTY}|(?:{OBSOLETE})(?: decisions| ideas| options)?)"
)
# As a status: "Superseded by 7", "(rejected)", but not "Rejected payments are retried".
OBSOLETE_MARK = re.compile(
    rf"(?i)(?:^|[(\[,;:.–—]|\s-)[^\w(\[,;:.–—]*+(?:{OBSOLETE})(?:\s*+(?:$|[^\w\s])|\s(?:by|in|on|\d))"
)
STRIKETHROUGH = re.compile(r"~~[^~]++~~|<(del|s|strike)>[^<]*+</\1>")
IGNORED_COLUMNS = {"date", "status", "completed", "plans", "plan", "phase", "layer", "rationale"}
IGNORED_COLUMNS |= {"reason", "why", "alternatives", "alternatives considered", "replaces"}
IGNORED_LINE = re.compile(
    rf"(?i)\W*+(({THIRD_PARTY}"
    r"|depends on|plans|status|completed|research|required skills|last updated|phases"
    r"|roadmap \w+ed|created)\**+:|(project|roadmap)\.md)"
)
LIST_MARKER = re.compile(r"^(?:[-*+>]\s++|\d++[.)]\s++)*+(?:\[[ xX]\]\s*+)?(?:\d\d-\d\d:\s*+)?")
LEADING_LABEL = re.compile(r"^\*\*[^*:]{1,30}(?::\*\*|\*\*:)\s*+|^(?:Goal|Scope):\s*+")
NPM_KINDS = ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies")


def read_profile(project: Project) -> tuple[Profile, list[str]]:
    """Return `project`'s profile, and a warning for each unreadable dependency file."""
    parts: dict[str, list[str]] = {"stack": [], "goals": [], "phases": [], "out_of_scope": []}
    for name, default in (("PROJECT.md", "goals"), ("ROADMAP.md", "phases")):
        for part, text in _iter_profile_texts(project.read_document(name), default):
            parts[part].append(text)
    stack = project.read_document(os.path.join("codebase", "STACK.md"))
    stack_texts = _iter_profile_texts(stack, "stack")
    parts["stack"] += [text for part, text in stack_texts if part == "stack"]
    dependencies, warnings = [], []
    for path, reader in _iter_dependency_files(project.root):
        try:
            dependencies += list(reader(read_text(path).removeprefix("\ufeff")))
        except (ValueError, RecursionError, OSError, SkillError) as error:
            warnings.append(f"the dependencies in {format_path(path)} were left out: {error}")
    distinct = {name: list(dict.fromkeys(texts)) for name, texts in parts.items()}
    return Profile(dependencies=list(dict.fromkeys(dependencies)), **distinct), warnings


def _iter_profile_texts(document: Document, default: str) -> Iterator[tuple[str, str]]:
    """Yield each relevant text in `document` with the profile field that it belongs to."""
    tables = document.find_tables()
    rows = {row.line: (table, row) for table in tables for row in table.rows}
    header_lines = {table.line for table in tables}
    ignored_headings = set(IGNORED_HEADINGS)
    for heading in document.headings:
        label = normalize_label(heading.text[:200])
        if _is_obsolete(heading.text):
            ignored_headings.update([label] if heading.level > 1 else ())
        elif label.startswith("phase ") and (name := Phase.parse(heading.text).name):
            yield default, name
    for number, line, headings, is_excluded in _iter_scoped_lines(document):
        is_obsolete = number not in rows and OBSOLETE_MARK.search(line)
        if is_excluded:
            part = "out_of_scope"
        elif is_obsolete or IGNORED_LINE.match(line) or ignored_headings.intersection(headings):
            continue
        else:
            part = "stack" if any(map(STACK.search, headings[1:] or headings)) else default
        text = LEADING_LABEL.sub("", LIST_MARKER.sub("", line))
        if number in rows:
            yield from _iter_row_texts(*rows[number], part)
        elif not (number in header_lines or line.startswith("|") or is_placeholder(text)):
            # "GUI — the CLI comes first" rules out the GUI, not the CLI.
            yield part, re.split(r"\s[-–—]\s|\s\(", text)[0] if is_excluded else text


def _iter_scoped_lines(document: Document) -> Iterator[tuple[int, str, list[str], bool]]:
    """Yield each content line's number, text and headings, and whether it is out of scope."""
    excluded_section = None
    for number, headings in document.iter_outline():
        line = STRIKETHROUGH.sub("", document.visible_lines[number]).strip()
        is_excluding = EXCLUDING.match(normalize_label(LIST_MARKER.sub("", line)[:200]))
        if line.startswith(("**", "Out", "out")) and (LEADING_LABEL.match(line) or ":" in line):
            # A label such as `**Out of scope:**` applies until the next label or heading.
            excluded_section = headings if is_excluding else None
        is_in_section = excluded_section is headings or any(map(EXCLUDING.search, headings))
        yield number, line, headings, bool(is_excluding or is_in_section)


def _is_obsolete(heading: str) -> bool:
    is_marked = "~~" in heading or OBSOLETE_MARK.search(heading)
    return bool(is_marked or OBSOLETE_HEADING.fullmatch(normalize_label(heading)))


def _iter_row_texts(table: Table, row: Row, part: str) -> Iterator[tuple[str, str]]:
    """Yield the texts in `row`. Only the technology column counts as stack; notes are goals."""
    cells = [STRIKETHROUGH.sub("", cell).strip() for cell in row.cells]
    if part != "out_of_scope" and (
        (row.cells[0] and not cells[0])
        or any(map(_marks_row_obsolete, table.columns, cells, strict=False))
    ):
        return
    technology = table.find_column(TECHNOLOGY)
    if technology is None and part == "stack":
        technology = int(len(table.columns) > 1 and "version" not in table.columns[1])
    for index, (column, cell) in enumerate(zip(table.columns, cells, strict=False)):
        if column in IGNORED_COLUMNS or is_placeholder(cell):
            continue
        if part == "out_of_scope":
            yield part, cell
            return  # the other cells give the reason
        if technology is None:
            yield part, cell
        elif index >= technology:
            yield "stack" if index == technology else "goals", cell


def _marks_row_obsolete(column: str, cell: str) -> bool:
    """Return whether `cell` makes its row obsolete. "MySQL (rejected)" in a note does not."""
    is_own = column in ("status", "decision", *TECHNOLOGY)
    return bool(OBSOLETE_MARK.search(cell) if is_own else OBSOLETE_MARK.match(cell))


def _iter_dependency_files(root: str) -> Iterator[tuple[str, Callable[[str], Iterator[str]]]]:
    """Yield each dependency file and its parser, in `root`, its children and its packages."""
    readers = {
        "pyproject.toml": _parse_pyproject,
        "package.json": _parse_package_json,
        "requirements.txt": _parse_requirements,
    }
    parents = [root, *(os.path.join(root, name) for name in ("apps", "packages", "services"))]
    ignored = ("node_modules", "vendor", "examples", "example", "third_party", "docs")
    directories = [
        os.path.join(parent, name)
        for parent in parents
        for name in list_directory(parent)
        if name[0] != "." and name not in ignored
    ]
    for directory in (root, *directories):
        for name, reader in readers.items():
            if os.path.isfile(path := os.path.join(directory, name)):
                yield path, reader


def _select_items(data: Any, *keys: str) -> list[Any]:
    """Return the items or keys at the path `keys` in `data`. The key `*` matches every key."""
    if not keys:
        return list(data) if isinstance(data, list | dict) else []
    if not isinstance(data, dict):
        return []
    values = data.values() if keys[0] == "*" else [data.get(keys[0])]
    return [item for value in values for item in _select_items(value, *keys[1:])]


def _parse_requirements(text: str) -> Iterator[str]:
    yield "python"
    yield from re.findall(r"(?m)^[ \t]*+([A-Za-z0-9][\w.-]*+)(?![:+/])", text)


def _parse_pyproject(text: str) -> Iterator[str]:
    data = tomllib.loads(text)
    key_paths = (
        "project dependencies",
        "project optional-dependencies *",
        "dependency-groups *",
        "tool poetry dependencies",
        "tool poetry dev-dependencies",
        "tool poetry group * dependencies",
        "tool uv dev-dependencies",
        "tool pdm dev-dependencies *",
    )
    requirements = (item for path in key_paths for item in _select_items(data, *path.split()))
    return _parse_requirements("\n".join(item for item in requirements if isinstance(item, str)))


def _parse_package_json(text: str) -> Iterator[str]:
    data = json.loads(text)
    yield "node.js"
    for kind in NPM_KINDS:
        yield from (name for name in _select_items(data, kind) if isinstance(name, str))
