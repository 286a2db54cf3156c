"""The results of the flows operations. Field names are the keys of the JSON output."""

from dataclasses import dataclass
from typing import Literal

from skillrt.base.json_types import JsonObject
from skillrt.matching.records import Match

from .requirements import DueSkill, Gap


@dataclass(frozen=True)
class Suggestions:
    """`discovered` counts the installed skills. `changes` is set only in place of a dialogue."""

    suggestions: list[Match]
    rejected: list[str]
    discovered: int
    warnings: list[str]
    diagnostics: list[JsonObject]
    changes: list[str] | None = None


@dataclass(frozen=True)
class FlowsChange:
    """The `changes` that were saved to `file`. `name` is the skill, if there is only one."""

    file: str
    changes: list[str]
    warnings: list[str]
    name: str | None = None


@dataclass(frozen=True)
class MappingSummary:
    work_type: str
    name: str
    priority: str
    trigger: str


@dataclass(frozen=True)
class OverrideSummary:
    phase: str
    name: str
    priority: str | None
    notes: str


@dataclass(frozen=True)
class RejectionSummary:
    name: str
    reason: str


@dataclass(frozen=True)
class FlowsSummary:
    file: str
    mappings: list[MappingSummary]
    overrides: list[OverrideSummary]
    rejected: list[RejectionSummary]
    counts: dict[str, int]
    last_updated: str | None
    warnings: list[str]


@dataclass(frozen=True)
class AuditedSkill:
    name: str
    priority: str
    status: Literal["configured", "not used", "MISSING"]
    notes: str
    installed: bool


@dataclass(frozen=True)
class PhaseAudit:
    """`undecided` explains each required skill that may or may not be due."""

    plan: str | None
    phase: str | None
    passed: bool
    skills: list[AuditedSkill]
    not_installed: list[str]
    undecided: list[str]
    warnings: list[str]


@dataclass(frozen=True)
class TaskDomains:
    task: str
    domains: list[str]


@dataclass(frozen=True)
class PlanUpdate:
    """`section` is the up-to-date `<skills>` section, and `changed` whether the plan's differs."""

    plan: str
    phase: str | None
    skills: list[DueSkill]
    tasks: list[TaskDomains]
    section: str
    changed: bool
    written: bool
    warnings: list[str]


@dataclass(frozen=True)
class PlannedSkill:
    name: str
    priority: str
    usage: str


@dataclass(frozen=True)
class PlanCheck:
    """Work on `plan` is `blocked` if it has any gap in a required skill, listed in `missing`."""

    plan: str
    phase: str | None
    blocked: bool
    has_section: bool
    missing: list[Gap]
    skills: list[PlannedSkill]
    warnings: list[str]


@dataclass(frozen=True)
class UseEvidence:
    source: str
    where: str
    time: str


@dataclass(frozen=True)
class SkillUsage:
    name: str
    priority: str
    evidence: list[UseEvidence]


@dataclass(frozen=True)
class UsageAudit:
    """A skill without evidence is `unused` if the plan lists it, and `missing` if it should."""

    plan: str
    phase: str | None
    since: str | None
    used: list[SkillUsage]
    unused: list[SkillUsage]
    missing: list[SkillUsage]
    warnings: list[str]
