"""The result of `skillc test`."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from skillrt.base.json_types import JsonObject

from ...base.witness import Witness


@dataclass(frozen=True)
class FailedTest:
    """A scenario that failed, or a template that could not be rendered after `witness`."""

    name: str
    file: str
    line: int
    message: str
    witness: Witness | None = None

    def as_json(self) -> JsonObject:
        data = {"name": self.name, "file": self.file, "line": self.line, "message": self.message}
        return {**data, "witness": self.witness.as_json()} if self.witness else data


@dataclass(frozen=True)
class UncoveredTransition:
    state: str
    signal: str
    target: str
    file: str
    line: int
    reason: str


@dataclass(frozen=True)
class SkillTestReport:
    """`passed_count` counts scenarios. `scenario_covered_count` counts their transitions."""

    skill: str
    passed_count: int
    failures: Sequence[FailedTest]
    walk_count: int
    transition_count: int
    scenario_covered_count: int
    uncovered: Sequence[UncoveredTransition]

    @property
    def covered_count(self) -> int:
        return self.transition_count - len(self.uncovered)

    def as_json(self) -> JsonObject:
        return {
            "skill": self.skill,
            "passed": self.passed_count,
            "failed": len(self.failures),
            "failures": [failure.as_json() for failure in self.failures],
            "walks": self.walk_count,
            "transitions": {"covered": self.covered_count, "total": self.transition_count},
            "covered_by_scenarios": self.scenario_covered_count,
            "uncovered": [asdict(transition) for transition in self.uncovered],
        }
