"""The results of `setup`, `sync` and `doctor`."""

from dataclasses import dataclass
from enum import StrEnum, auto
from pathlib import Path

from skillrt.base.json_types import JsonObject


class Status(StrEnum):
    # What a change did.
    REGISTERED = auto()
    WRITTEN = auto()
    CHOSEN = auto()
    LINKED = auto()
    COPIED = auto()
    UPDATED = auto()
    REMOVED = auto()
    UNCHANGED = auto()
    CONFLICT = auto()
    FAILED = auto()
    # What a health check found.
    OK = auto()
    SKIPPED = auto()
    STALE = auto()
    CHANGED = auto()
    DEAD = auto()


PROBLEM_STATUSES = {Status.CONFLICT, Status.FAILED, Status.STALE, Status.CHANGED, Status.DEAD}


@dataclass(frozen=True)
class Outcome:
    status: Status
    reason: str = ""

    def as_json(self) -> JsonObject:
        return {"status": self.status} | ({"reason": self.reason} if self.reason else {})


@dataclass(frozen=True)
class SettingsResult:
    """The outcome for one `component` (server, hooks, import, launcher or judge) at `path`."""

    component: str
    path: Path
    harnesses: list[str]
    outcome: Outcome

    def as_json(self) -> JsonObject:
        fields = {"what": self.component, "harnesses": self.harnesses, "path": str(self.path)}
        return {**fields, **self.outcome.as_json()}


@dataclass(frozen=True)
class SkillResult:
    """The outcome for the link or copy `path` of the skill in the directory `source`."""

    path: Path
    source: Path
    harnesses: list[str]
    outcome: Outcome

    def as_json(self) -> JsonObject:
        paths = {"source": str(self.source), "path": str(self.path)}
        fields = {"skill": self.path.name, **paths, "harnesses": self.harnesses}
        return {**fields, **self.outcome.as_json()}


@dataclass(frozen=True)
class InstallReport:
    """Everything that a command did or found. A field is None if the command does not report it."""

    skills: list[SkillResult]
    settings: list[SettingsResult] | None = None
    diagnostics: list[JsonObject] | None = None
    notes: list[str] | None = None
    judges_on_offer: list[str] | None = None
    dry_run: bool | None = None
    healthy: bool | None = None

    @property
    def results(self) -> list[SettingsResult | SkillResult]:
        return [*(self.settings or ()), *self.skills]

    @property
    def has_problems(self) -> bool:
        has_bad_status = any(result.outcome.status in PROBLEM_STATUSES for result in self.results)
        return has_bad_status or bool(self.diagnostics) or self.healthy is False
