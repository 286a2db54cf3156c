"""Aligned columns of plain text."""

from collections.abc import Collection, Sequence
from unicodedata import combining, east_asian_width

from ..base.terminal import escape_control_characters


def measure_width(text: str) -> int:
    """Return the number of terminal columns that `text` occupies."""
    if text.isascii():
        return len(text)
    return sum(1 + (east_asian_width(char) in "WF") for char in text if not combining(char))


def format_table(rows: Sequence[Sequence[str]], right_aligned: Collection[int] = ()) -> list[str]:
    """Return one line for each of `rows`. `right_aligned` holds the indexes of numeric columns."""
    rows = [[escape_control_characters(" ".join(cell.split())) for cell in row] for row in rows]
    widths = [max(map(measure_width, column)) for column in zip(*rows, strict=True)]

    def pad_cell(index: int, cell: str) -> str:
        padding = " " * (widths[index] - measure_width(cell))
        return padding + cell if index in right_aligned else cell + padding

    return ["  ".join(pad_cell(*item) for item in enumerate(row)).rstrip() for row in rows]
