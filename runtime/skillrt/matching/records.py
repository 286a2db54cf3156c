"""The types of matching's records. Import them under `TYPE_CHECKING`: `typing` is slow to load."""

from typing import TypedDict


class SkillRecord(TypedDict):
    """A skill's entry in the tables. `title` is the metadata's name, if it differs from `name`."""

    name: str
    title: str
    description: str
    when_to_use: str
    category: str
    source: str
    kind: str


class Match(TypedDict):
    """A ranked skill. `confidence` is HIGH, MEDIUM or LOW, and determines `priority`."""

    name: str
    score: float
    confidence: str
    reason: str
    priority: str
    category: str
    description: str
    source: str
    kind: str
