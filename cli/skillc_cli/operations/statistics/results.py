"""The results of `skillc stats`. `docs/how-to/statistics.md` defines each figure."""

from dataclasses import dataclass

BASES = ("claimed", "observed", "judged", "approved", "enforced")


@dataclass(frozen=True)
class RefusalCount:
    """`reason` is that of the latest refusal. Records of version 0.1 have no `code`."""

    signal: str
    code: str | None
    count: int
    reason: str


@dataclass(frozen=True)
class ToolCount:
    tool: str
    count: int


@dataclass(frozen=True)
class StateStatistics:
    """Times are of the visits that ended, and None if there is none. `steps` is by basis."""

    state: str
    visits: int
    refusals: int
    open_runs: int
    median_seconds: float | None
    p90_seconds: float | None
    total_seconds: float
    longest_open_seconds: float | None
    steps: dict[str, int]
    claimed_share: float | None
    denials: int
    common_refusals: list[RefusalCount]
    denied_tools: list[ToolCount]
    tolerated_tools: list[ToolCount]


@dataclass(frozen=True)
class Version:
    """`version` is the hash of the behaviour, and `label` the manifest's own `version`."""

    version: str
    label: str | None
    runs: int
    last_adopted: str


@dataclass(frozen=True)
class SkillStatistics:
    """The figures of the `versions` of one skill, oldest first. `path` tells namesakes apart."""

    skill: str
    path: str | None
    runs: int
    completed: int
    open_runs: int
    outcomes: dict[str, int]
    steps: dict[str, int]
    claimed_share: float | None
    refusals: int
    denials: int
    versions: list[Version]
    states: list[StateStatistics]
    errors: dict[str, str]


@dataclass(frozen=True)
class Comparison:
    old: SkillStatistics
    new: SkillStatistics


@dataclass(frozen=True)
class Statistics:
    skills: list[SkillStatistics]
    comparison: Comparison | None = None
