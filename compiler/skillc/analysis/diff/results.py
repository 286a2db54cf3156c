"""The result of comparing two versions of a skill."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace

from skillrt.base.json_types import JsonObject

from ...base.witness import Witness


@dataclass(frozen=True)
class Example:
    """A `payload`, and the `context` values other than the defaults, that show a change."""

    payload: JsonObject
    context: JsonObject

    def as_json(self) -> JsonObject:
        return {"payload": self.payload} | ({"context": self.context} if self.context else {})


@dataclass(frozen=True)
class Change:
    """One difference in `state`, or in the whole skill if that is None.

    `examples` is by direction ("tighter" or "looser"). `old` and `new` are the guards' texts.
    `diff` holds the lines of a unified diff of a prompt or a description.
    """

    kind: str
    state: str | None
    message: str
    breaking: bool = False
    weakened: bool = False
    undecided: bool = False
    signal: str | None = None
    example: Example | None = None
    examples: Mapping[str, Example] | None = None
    witness: Witness | None = None
    old: Sequence[str] | None = None
    new: Sequence[str] | None = None
    diff: Sequence[str] | None = None

    def mark_undecided(self) -> Change:
        """Return this change as a weakening that is reported because no rule proves otherwise."""
        return replace(self, message=f"{self.message} (undecided)", weakened=True, undecided=True)

    def as_json(self) -> JsonObject:
        examples = {name: each.as_json() for name, each in (self.examples or {}).items()}
        optional = {
            "signal": self.signal,
            "example": self.example and self.example.as_json(),
            "examples": examples or None,
            "witness": self.witness and self.witness.as_json(),
            "undecided": self.undecided or None,
            "old": self.old,
            "new": self.new,
            "diff": self.diff,
        }
        return {
            "kind": self.kind,
            "state": self.state,
            **{name: value for name, value in optional.items() if value is not None},
            "message": self.message,
            "breaking": self.breaking,
            "weakened": self.weakened,
        }


@dataclass(frozen=True)
class StrandedRun:
    """A live run whose active `state` the new version lacks."""

    job: str
    run_id: str
    state: str


@dataclass(frozen=True)
class Comparison:
    """The `changes` between two versions. `stranded_runs` is None if no store was read."""

    changes: Sequence[Change]
    stranded_runs: Sequence[StrandedRun] | None = None

    @property
    def breaking(self) -> bool:
        return any(change.breaking for change in self.changes)

    @property
    def weakened(self) -> bool:
        return any(change.weakened for change in self.changes)

    @property
    def undecided(self) -> bool:
        """Whether there are weakenings, and all of them are undecided."""
        return self.weakened and all(each.undecided for each in self.changes if each.weakened)

    def as_json(self) -> JsonObject:
        data: JsonObject = {"breaking": self.breaking, "weakened": self.weakened}
        if self.undecided:
            data["undecided"] = True
        data["changes"] = [change.as_json() for change in self.changes]
        if self.stranded_runs is not None:
            data["stranded_runs"] = [asdict(run) for run in self.stranded_runs]
        return data
