"""A line-based parser and editor for the headings and tables of hand-edited Markdown.

A CommonMark parser is unsuitable: it treats `<skills>` as raw HTML, and it drops the rows after a
stray blank line, which would disable a required skill.
"""

import os
import re
import stat
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from skillrt.base.errors import SkillError

from ..base.files import write_file

MAX_FILE_BYTES = 8 * 2**20
MAX_LINES = 200_000
BOM = "\ufeff"
LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
FENCE = re.compile(r"(`{3,}+(?!.*`)|~{3,}+)(.*)")
HEADING = re.compile(r"(#{1,6}+)(?:\s|(?<=##))(.*)")
SEPARATOR = re.compile(r"[|:\s]*+[-–—][-–—|:\s]*+")
COMMENT = re.compile(r"(?<!\\)<!(?=--).*?-->")
PIPE = re.compile(r"\\.|\|")

# The values of a row. Each key has the accepted headers of one column.
type Cells = dict[tuple[str, ...], str]


def read_text(path: str) -> str:
    with open(path, "rb") as file:
        content = file.read(MAX_FILE_BYTES + 1)
    if len(content) > MAX_FILE_BYTES:
        raise SkillError(f"{path} has more than {MAX_FILE_BYTES:,} bytes, which is the limit")
    try:
        if b"\0" not in content:
            return content.decode()
    except UnicodeDecodeError:
        pass
    raise SkillError(f"{path} is not UTF-8 text", "save it as UTF-8")


def normalize_label(text: str) -> str:
    """Return `text` in lower case, without emphasis, punctuation or padding."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def escape_cell(text: str) -> str:
    """Return `text` as one line that cannot end a cell or comment, or open a tag or link."""
    printable = "".join(char if char.isprintable() else " " for char in text)
    return re.sub(r"[\\|<]|(?<=\])\(|(?<=--)>", r"\\\g<0>", " ".join(printable.split()))


def find_cell_spans(line: str) -> list[tuple[int, int]]:
    """Return the start and end offsets of each cell in `line`. Outer pipes are optional."""
    pipes = [match.start() for match in PIPE.finditer(line) if match[0] == "|"]
    spans = list(zip([0, *(offset + 1 for offset in pipes)], [*pipes, len(line)], strict=True))
    for end in (0, -1):
        if len(spans) > 1 and not blank_comments(line[slice(*spans[end])]).strip():
            del spans[end]
    return spans


def parse_cells(line: str) -> list[str]:
    if "\\" not in line:
        cells = line.strip().removeprefix("|").removesuffix("|").split("|")
        return [cell.strip() for cell in cells]
    cells = [line[start:end].strip() for start, end in find_cell_spans(line)]
    return [re.sub(r"\\([\\|<>(])", r"\1", cell) for cell in cells]


def format_row(cells: Sequence[str]) -> str:
    return "| " + " | ".join(map(escape_cell, cells)) + " |"


def format_table_header(columns: Sequence[str]) -> list[str]:
    separator = "|" + "|".join("-" * (len(column) + 2) for column in columns) + "|"
    return [format_row(columns), separator]


def blank_comments(line: str) -> str:
    """Replace the complete comments in `line` with spaces, which preserves offsets."""
    end = line.rfind("-->") + 3
    return COMMENT.sub(lambda match: " " * len(match[0]), line[:end]) + line[end:]


class Heading(NamedTuple):
    line: int
    level: int
    text: str


class Row(NamedTuple):
    line: int
    cells: list[str]


class Table:
    """`parent_headings` has the labels of the enclosing headings, outermost first."""

    def __init__(self, line: int, header: str, parent_headings: Sequence[str]) -> None:
        self.line = self.last_line = line
        self.columns = [normalize_label(cell) for cell in parse_cells(header)]
        self.parent_headings = parent_headings
        self.rows: list[Row] = []

    def find_column(self, names: Sequence[str]) -> int | None:
        """Return the index of the first of the columns `names` that exists, or None."""
        return next((self.columns.index(name) for name in names if name in self.columns), None)

    def has_columns(self, *columns: Sequence[str]) -> bool:
        """Return whether the table has each of `columns`, under one of its accepted headers."""
        return all(self.find_column(names) is not None for names in columns)

    def get_cell(self, row: Row, names: Sequence[str]) -> str:
        index = self.find_column(names)
        return row.cells[index] if index is not None and index < len(row.cells) else ""


class Document:
    """A Markdown file. In `visible_lines`, front matter, code and comments are blank."""

    def __init__(self, text: str, path: str) -> None:
        self.path = path
        self.text = text
        self.bom = BOM if text.startswith(BOM) else ""
        self.lines: list[str] = LINE.findall(text, len(self.bom))
        if len(self.lines) > MAX_LINES:
            raise SkillError(f"{path} has more than {MAX_LINES:,} lines, which is the limit")
        self.stripped_lines = [line.rstrip("\r\n") for line in self.lines]
        pair_count = text.count("\r\n")
        counts = {end: text.count(end) - pair_count for end in "\n\r"} | {"\r\n": pair_count}
        self.newline = max(("\n", "\r\n", "\r"), key=counts.__getitem__)
        self.visible_lines = [
            blank_comments(line) if "<!--" in line else line for line in self.stripped_lines
        ]
        self.front_matter = self._hide_front_matter()
        self._hide_blocks()

    @classmethod
    def read(cls, path: str) -> Document:
        return cls(read_text(path), path)

    def save(self) -> None:
        content = self.text.encode()
        if len(content) > MAX_FILE_BYTES:
            raise SkillError(f"{self.path} would pass the limit of {MAX_FILE_BYTES:,} bytes")
        if os.path.exists(self.path) and not os.stat(self.path).st_mode & stat.S_IWUSR:
            raise SkillError(f"{self.path} is read-only")
        write_file(self.path, content)

    @property
    def is_empty(self) -> bool:
        return not any(map(str.strip, self.stripped_lines))

    def format_location(self, line: int) -> str:
        return f"{self.path}:{line + 1}"

    def _hide_front_matter(self) -> str:
        lines = self.stripped_lines
        delimiters = [number for number, line in enumerate(lines) if line.rstrip() == "---"]
        if len(delimiters) < 2 or any(map(str.strip, lines[: delimiters[0]])):
            return ""
        first, last = delimiters[:2]
        # A file may also open with a horizontal rule, and have another further down.
        if any(line.startswith(("|", "<")) for line in lines[first + 1 : last]):
            return ""
        self.visible_lines[: last + 1] = [""] * (last + 1)
        return "\n".join(lines[first + 1 : last])

    def _hide_blocks(self) -> None:
        """Blank code blocks and comments. An unclosed one is text, and hides nothing."""
        stripped = [line.strip() for line in self.visible_lines]
        closers: dict[str, list[int]] = defaultdict(list)
        for number, text in enumerate(stripped):
            if "-->" in text:
                closers["-->"].append(number)
            elif (fence := FENCE.match(text)) and not fence[2]:
                for length in range(3, min(len(text), 9) + 1):
                    closers[text[:length]].append(number)
            elif self.visible_lines[number].startswith("</"):
                closers["</"].append(number)

        def find_closer(delimiter: str, number: int) -> int:
            """Return the first line after `number` that closes `delimiter`, or the line count."""
            offset = bisect_right(closers[delimiter], number)
            return closers[delimiter][offset] if offset < len(closers[delimiter]) else len(stripped)

        hidden_until = -1
        for number, text in enumerate(stripped):
            fence = FENCE.match(text)
            if number <= hidden_until or not (fence or text.startswith("<!--")):
                continue
            end = find_closer(fence[1][:9] if fence else "-->", number)
            # An indented block ends with its enclosing element.
            is_indented = self.visible_lines[number][0].isspace()
            if end < (find_closer("</", number) if is_indented else len(stripped)):
                self.visible_lines[number : end + 1] = [""] * (end + 1 - number)
                hidden_until = end

    @cached_property
    def headings(self) -> list[Heading]:
        result = []
        lines = ["", *(line.strip() for line in self.visible_lines), ""]
        for number, text in enumerate(lines[1:-1]):
            if not text:
                continue
            before, after = lines[number], lines[number + 2]
            if text[0] == "#" and (heading := HEADING.match(text)):
                result.append(Heading(number, len(heading[1]), heading[2].strip("# \t")))
            elif after[:3] in ("===", "---") and not (before or after.strip("=-") or "|" in text):
                result.append(Heading(number, 1 if after[0] == "=" else 2, text))
        return result

    def iter_sections(self) -> Iterator[tuple[Heading, int]]:
        """Yield each heading with the exclusive end line of its section."""
        ends = [len(self.lines)] * 7
        sections = []
        for heading in reversed(self.headings):
            sections.append((heading, ends[heading.level]))
            ends[heading.level :] = [heading.line] * (7 - heading.level)
        return reversed(sections)

    def iter_outline(
        self, start: int = 0, end: int | None = None
    ) -> Iterator[tuple[int, list[str]]]:
        """Yield the number of each content line with the labels of its enclosing headings."""
        headings = {heading.line: heading for heading in self.headings}
        stack: list[Heading] = []
        parent_headings: list[str] = []
        for number in range(start, len(self.lines) if end is None else end):
            if heading := headings.get(number):
                stack = [*(outer for outer in stack if outer.level < heading.level), heading]
                parent_headings = [normalize_label(each.text[:200]) for each in stack]
            elif self.visible_lines[number].strip():
                yield number, parent_headings

    def find_tables(self, start: int = 0, end: int | None = None) -> list[Table]:
        """Return the tables in a line range. A blank line or a remark does not end a table."""
        tables: list[Table] = []
        table, section = None, None
        caption: list[str] = []
        for number, parent_headings in self.iter_outline(start, end):
            if parent_headings is not section:
                table, section, caption = None, parent_headings, []
            text = self.visible_lines[number].strip()
            if "|" not in text:
                is_bold = text.startswith("**") and text.endswith(("**", "**:"))
                if is_bold or (text.endswith(":") and text.count(" ") < 3):
                    caption = [normalize_label(text[:200])]
                continue
            if SEPARATOR.fullmatch(text):
                if table and table.last_line == number - 1:
                    table.last_line = number
                continue
            after = "".join(self.visible_lines[number + 1 : number + 2])
            is_header = "|" in after and "-" in after and SEPARATOR.fullmatch(after)
            if table and is_header and table.last_line == number - 1:
                is_header = None  # a rule between rows, or a row of dashes
            if is_header or (table is None and text[0] == "|"):
                tables.append(table := Table(number, text, [*parent_headings, *caption]))
            elif table and (text[0] == "|" or table.last_line == number - 1):
                table.rows.append(Row(number, parse_cells(text)))
                table.last_line = number
        return tables

    def get_field(self, name: str, start: int = 0, end: int | None = None) -> str:
        """Return the value that `find_field` finds, or ""."""
        field = self.find_field(name, start, end)
        return field[1] if field else ""

    def find_field(
        self, name: str, start: int = 0, end: int | None = None
    ) -> tuple[int, str] | None:
        """Return the line number and value of the first `name: value`, ignoring markup."""
        pattern = re.compile(rf"[-*_\s]*+{name}[*_\s]*+[:：][*_]*+(.*)", re.IGNORECASE)
        for number in range(start, len(self.lines) if end is None else end):
            if match := pattern.match(self.visible_lines[number]):
                return number, match[1].strip()
        return None


class Edit:
    """Changes to a document, addressed by its original line numbers."""

    def __init__(self, document: Document) -> None:
        self.document = document
        self.replaced: dict[int, str | None] = {}
        self.inserted: dict[int, list[str]] = defaultdict(list)

    def insert(self, before: int, lines: Sequence[str]) -> None:
        self.inserted[before] += lines

    def insert_block(self, before: int, lines: Sequence[str]) -> None:
        """Insert `lines` before line `before`, with a blank line on each side."""
        old_lines = self.document.stripped_lines
        previous_line = (self.inserted[before] or old_lines[max(before - 1, 0) : before] or [""])[
            -1
        ]
        next_line = "".join(old_lines[before : before + 1])
        prefix, suffix = ([""] if line.strip() else [] for line in (previous_line, next_line))
        self.insert(before, [*prefix, *lines, *suffix])

    def replace(self, line: int, text: str | None) -> None:
        """Replace line number `line` with `text`, or with None delete it."""
        self.replaced[line] = text

    def append_row(self, table: Table, values: Cells, after: str = "") -> None:
        """Append a row of `values`. Other columns are blank."""
        values_by_index = {table.find_column(names): value for names, value in values.items()}
        cells = [values_by_index.get(index, "") for index in range(len(table.columns))]
        self.insert(table.last_line + 1, [format_row(cells) + after])

    def set_cell(self, table: Table, row: Row, names: Sequence[str], value: str) -> None:
        index = table.find_column(names)
        if index is None or table.get_cell(row, names) == value:
            return
        line = self.replaced.get(row.line) or self.document.stripped_lines[row.line]
        if (missing_count := index + 1 - len(find_cell_spans(blank_comments(line)))) > 0:
            line = line.rstrip() + " |" * (missing_count + 1)
            line = line[: find_cell_spans(blank_comments(line))[index][1] + 1]
        start, end = find_cell_spans(blank_comments(line))[index]
        padded = f" {escape_cell(value)} ".ljust(end - start)
        self.replace(row.line, line[:start] + padded + line[end:])

    def apply(self) -> Document:
        document = self.document
        pieces: list[str] = []
        for number, line in enumerate([*document.lines, ""]):
            if added := self.inserted.get(number):
                if pieces and not pieces[-1].endswith(("\n", "\r")):
                    pieces[-1] += document.newline
                pieces += [text + document.newline for text in added]
            if number not in self.replaced:
                pieces.append(line)
            elif (text := self.replaced[number]) is not None:
                pieces.append(text + line[len(document.stripped_lines[number]) :])
        return Document(document.bom + "".join(pieces), document.path)
