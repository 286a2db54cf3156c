"""Parsing the values in table cells: skill names, priorities and triggers."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from skillrt.base.errors import SkillError

from .markdown import normalize_label

if TYPE_CHECKING:
    from skillc.index.discovery import IndexedSkill

# Returns the full name of each installed skill, by its short name.
type InstalledNames = Callable[[], Mapping[str, str]]

MAX_SKILLS = 1000
PRIORITIES = ("required", "recommended", "optional")
TRIGGERS = ("always", "phase-specific", "manual")

# The accepted headers of each column.
SKILL = ("skill", "skill command", "skills", "command", "skill name", "name")
PRIORITY = ("priority",)
WORK_TYPE = ("work type", "worktype", "type", "category")
TRIGGER = ("trigger", "when required")

PLACEHOLDER_WORDS = {"", "none", "none yet", "n a", "na", "tbd", "todo", "skill name"}
BRACKETED = re.compile(r"[\[({<].*[\])}>]")
LINK = re.compile(r"\[([^\[\]]*+)\]\([^()]*+\)")
# Separators outside parentheses; a remark in them may hold commas.
LIST_ITEM = re.compile(r"(?:\([^()]*+\)|[^,;，、])++")
CONJUNCTION = re.compile(r"<br\s*+/?>|(?<=\S)\s(?:and|\+|&)\s|(?<=\S)\s(?=/\w)", re.IGNORECASE)


def is_placeholder(cell: str) -> bool:
    """Return whether `cell` is empty, dashes, or template text such as `[None yet]`."""
    text = LINK.sub(r"\1", cell).strip("`*_ ")
    return normalize_label(text) in PLACEHOLDER_WORDS or bool(BRACKETED.fullmatch(text))


def match_keyword(cell: str, known: tuple[str, ...]) -> str | None:
    """Return the member of `known` that `cell` starts with, or None."""
    text = normalize_label(cell) + " "
    return next((word for word in known if text.startswith(word.replace("-", " ") + " ")), None)


def get_priority_rank(priority: str | None) -> int:
    """Return a sort key for `priority`. A stronger priority has a lower rank."""
    return PRIORITIES.index(priority) if priority else len(PRIORITIES)


class Mention(NamedTuple):
    """A skill named in a cell. `source` is its full text, and `remark` the part after `name`."""

    name: str
    remark: str
    source: str

    @property
    def is_prose(self) -> bool:
        """Whether this is a phrase such as "if time allows": several words and no priority."""
        return " " in self.name and not match_keyword(self.remark, PRIORITIES)


def parse_mentions(cell: str) -> list[Mention]:
    """Return the skills in a cell such as `/ledger-rules (money), **pci-scan** (required)`."""
    mentions = []
    for item in split_items(LINK.sub(r"\1", cell)):
        text = item.replace("`", "").replace("*", "").strip()
        name = re.split(r"\(|\s[-–—]\s|:\s", text, maxsplit=1)[0]
        if name.startswith(("/", "$")):
            name = name.split()[0]
        if not is_placeholder(name) and not name.startswith(("{", "[", "~~")):
            name_only = name.strip().lstrip("/$").removesuffix(".md").replace("/", ":")
            mentions.append(Mention(name_only, text[len(name) :].strip("()-–—: "), item.strip()))
    return mentions


def split_items(cell: str) -> list[str]:
    """Split `cell` at commas and conjunctions that are outside parentheses."""
    pieces = re.split(r"(\([^()]*+\))", cell)
    pieces[::2] = [CONJUNCTION.sub(",", f".{piece}")[1:] for piece in pieces[::2]]
    return [item for item in LIST_ITEM.findall("".join(pieces)) if item.strip()]


def collect_skills[Item](skills: Iterable[Item], path: str) -> list[Item]:
    """Return `skills` as a list. Raise `SkillError` if the file `path` has too many."""
    collected = list(islice(skills, MAX_SKILLS + 1))
    if len(collected) > MAX_SKILLS:
        raise SkillError(f"{path} lists more than {MAX_SKILLS:,} skills, which is the limit")
    return collected


def fold_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def get_stem(name: str) -> str:
    """Return the part of `name` that all names of one skill share."""
    return fold_name(name).rpartition(":")[2]


class NameResolver:
    """Decides whether two names refer to the same skill.

    Teddy calls `commands/money/refund.md` "refund", and Claude Code calls it "money:refund". A
    short name therefore matches a long one, unless it is known to belong to another skill. `known`
    maps short names to full names. So does `installed`, which is called lazily because it scans
    directories.
    """

    def __init__(self, known: Mapping[str, str], installed: InstalledNames) -> None:
        self._known, self._installed = known, installed

    @cached_property
    def _full_names(self) -> dict[str, str]:
        full_names = {**self._installed(), **self._known}
        return {fold_name(name): fold_name(full) for name, full in full_names.items()}

    def is_same(self, first: str, second: str) -> bool:
        short, long = sorted((fold_name(first), fold_name(second)), key=len)
        if short == long or get_stem(short) != get_stem(long):
            return short == long
        if short in self._full_names:
            return self._full_names[short] == self._full_names.get(long, long)
        return long.endswith(f":{short}")


def group_by_stem[Item](
    items: Iterable[Item], get_name: Callable[[Item], str]
) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(get_stem(get_name(item)), []).append(item)
    return groups


def get_full_name(skill: IndexedSkill) -> str:
    """Return the name that identifies the installed `skill` unambiguously."""
    return skill["name"] if ":" in skill["name"] else skill["command"]
