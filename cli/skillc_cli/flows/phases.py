"""Roadmap phases, and the table cells that refer to them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from .markdown import normalize_label
from .terms import fold_name, split_items

ALL_PHASES_WORDS = ("all", "all phases", "every phase")
NUMBER = r"\d{1,6}(?:\.\d{1,6})?"
PHASE = re.compile(rf"(?:phases?\s*+)?({NUMBER})(?!\d)(.*)", re.IGNORECASE)
RANGE = re.compile(rf"(?i)\s*+(?:[-–—]|\.\.|to|through)\s*+({NUMBER})\s*+(?:\([^()]*+\))?")
ONWARDS = re.compile(
    r"(?i)(?:(?<=\d)|(?<=\)))[\s(-]*+(?:\+(?!\s*+\w)|(?:and |or )?onwards?|(?:to )?end"
    r"|(?:and|or) (?:later|after|above|beyond|up))(?!\w)\)?"
)
# After a number, anything else might say which phases are meant: "3 until launch".
NAME_FOLLOWS = re.compile(r"(?!.*\b\d++\b)(?:$|[-_]\w|[.:]\s|\s*+\(|\s++[-–—]\s)")


class Phase(NamedTuple):
    """`number` has no leading zeros. Either part may be empty."""

    number: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Phase:
        """Parse `04-billing`, `4 (Billing)`, `Phase 4.1: Billing [INSERTED]` or `Billing`."""
        text = _strip_markup(text)
        if not (match := PHASE.match(text)) or match[2][:1].isalpha():
            return cls("", text)
        number = ".".join(str(int(part)) for part in match[1].split("."))
        return cls(number, match[2].strip("-–—:()*._ "))

    def __str__(self) -> str:
        """Return the name of the phase's directory."""
        major, dot, part = self.number.partition(".")
        number = f"{major:0>2}{dot}{part}" if major else ""
        return "-".join(filter(None, [number, *normalize_label(self.name).split()]))

    @property
    def order(self) -> list[int]:
        return [int(part) for part in self.number.split(".")]

    def is_same(self, other: Phase) -> bool:
        if self.number and other.number:
            return self.number == other.number
        own_label, other_label = (normalize_label(fold_name(each.name)) for each in (self, other))
        return bool(self.name) and own_label == other_label

    def matches_cell(self, cell: str, known_phases: Sequence[Phase]) -> bool | None:
        """Return whether a `cell` such as `04-billing`, `3, 4`, `3-5`, `3+` or `all` includes this.

        Return None if it is ambiguous, for example a name that none of `known_phases` has.
        """
        if normalize_label(cell) in ALL_PHASES_WORDS:
            return True
        known_phases = [self, *known_phases]
        name = Phase.parse(cell).name  # which may itself have a comma or an "and"
        is_single_name = name[:1].isalnum() and any(map(Phase("", name).is_same, known_phases))
        parts = [cell] if is_single_name else split_items(ONWARDS.sub("+", cell))
        results = {self._matches_item(_strip_markup(part), known_phases) for part in parts}
        if True in results:
            return True
        return False if results == {False} else None

    def _matches_item(self, item: str, known_phases: Sequence[Phase]) -> bool | None:
        first = Phase.parse(item)
        named = [each for each in known_phases if Phase("", first.name).is_same(each)]
        if not (first.number and (match := PHASE.match(item))):
            return any(map(self.is_same, named)) if named and any(self) else None
        if not self.number:
            return self.is_same(first) if named and self.name else None
        if item.endswith("+"):
            return first.order <= self.order
        if last := RANGE.fullmatch(match[2]):
            end = max(first.order, Phase.parse(last[1]).order)  # 04-02 is a plan of phase 4
            return first.order <= self.order <= end
        return self.is_same(first) if named or NAME_FOLLOWS.match(match[2]) else None


def is_single_phase(cell: str) -> bool:
    is_list = len(split_items(cell)) > 1 or re.search(r"\d[^\d.]+\d|\.\.", cell)
    return not (is_list or ONWARDS.search(cell) or normalize_label(cell) in ALL_PHASES_WORDS)


def _strip_markup(text: str) -> str:
    return text.replace("[INSERTED]", "").strip("`*\"' ")
