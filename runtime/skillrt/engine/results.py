"""What processing a signal returns."""

from collections.abc import Sequence
from functools import cached_property
from types import SimpleNamespace

from ..base.json_types import EMPTY, JsonObject
from ..expressions.js import clone
from .configuration import Snapshot
from .failures import FailureCode
from .microstep import Microstep
from .trace import format_microstep, format_reason


class Step:
    """What one signal did, together with the events that it queued.

    `snapshot` is the machine's state after the step. `replayed` is true if an earlier signal with
    the same idempotency key did it. `waiting` is the request that a person has to decide.
    """

    accepted = True
    replayed = False
    snapshot: Snapshot
    _trace: Sequence[JsonObject] | None = None

    def list_microsteps(self) -> list[Microstep]:
        """Return the microsteps in order. A step that was read from the log has none."""
        return []

    @property
    def trace(self) -> Sequence[JsonObject]:
        """The log's entry for each microstep. Treat it as read-only."""
        if self._trace is None:
            self._trace = [format_microstep(microstep) for microstep in self.list_microsteps()]
        return self._trace

    @property
    def signal(self) -> str:
        return str(self.trace[0].get("signal", ""))

    @property
    def state(self) -> str:
        return self.snapshot.configuration.path

    @property
    def states(self) -> list[str]:
        return self.snapshot.configuration.leaf_paths

    @property
    def previous_state(self) -> str:
        return str(self.trace[0]["from"])

    @property
    def reason(self) -> str | None:
        """Why the signal was refused, or None if it was accepted."""
        return None if self.accepted else self.trace[0].get("reason")

    @property
    def code(self) -> FailureCode | None:
        """The kind of refusal, or None if the signal was accepted."""
        code = None if self.accepted else self.trace[0].get("code")
        return FailureCode(code) if code else None

    @cached_property
    def waiting(self) -> JsonObject | None:
        for entry in reversed(self.trace):
            if "to" in entry or "waiting" in entry:
                request: JsonObject | None = entry.get("waiting")
                return request
        return None

    @property
    def changes(self) -> JsonObject:
        """A copy of the context keys that the step wrote."""
        changes: JsonObject = {}
        for entry in self.trace:
            changes |= clone(entry.get("changes", EMPTY))
        return changes

    def to_json(self) -> JsonObject:
        """Return the step as JSON data, under the names of its attributes."""
        names = "signal accepted previous_state state states changes reason waiting replayed"
        data = {name: clone(getattr(self, name)) for name in names.split()}
        return {**data, "code": self.code and self.code.value}

    def __reduce__(self) -> tuple[object, ...]:
        """A copy has the step's data, but not its chart, whose functions cannot be pickled."""
        snapshot = SimpleNamespace(
            configuration=SimpleNamespace(path=self.state, leaf_paths=self.states),
            context=self.snapshot.context,
            state_data=self.snapshot.state_data,
        )
        attributes = {"replayed": self.replayed, "waiting": self.waiting}
        return RecordedStep, (snapshot, self.trace), attributes

    def __bool__(self) -> bool:
        return self.accepted

    def __repr__(self) -> str:
        return f"Step(accepted={self.accepted}, state={self.state!r}, reason={self.reason!r})"


class Accepted(Step, Microstep):
    """An accepted signal. Its last microstep serves as the result, which saves an allocation."""

    @property
    def snapshot(self) -> Snapshot:  # type: ignore[override]
        return self

    def list_microsteps(self) -> list[Microstep]:
        if self.previous is None:
            return [self]
        microsteps: list[Microstep] = [self]
        while previous := microsteps[-1].previous:
            microsteps.append(previous)
        return microsteps[::-1]


class Rejected(Step):
    """A signal whose own `microstep` was refused. `snapshot` is unchanged."""

    accepted = False

    def __init__(self, snapshot: Snapshot, microstep: Microstep) -> None:
        self.snapshot = snapshot
        self.microstep = microstep

    def list_microsteps(self) -> list[Microstep]:
        return [self.microstep]


class RecordedStep(Step):
    """A step that is described by its `trace` alone."""

    def __init__(self, snapshot: Snapshot, trace: Sequence[JsonObject]) -> None:
        self.snapshot = snapshot
        self._trace = trace
        self.accepted = "to" in trace[0]


def create_refusal(
    snapshot: Snapshot, signal: str, code: FailureCode, explanation: str, **details: object
) -> Step:
    """Return a refusal of `signal` that no transition's check caused. `details` join its trace."""
    path = snapshot.configuration.path
    reason = format_reason(signal, path, explanation)
    entry = {"signal": signal, "from": path, "code": code, "reason": reason}
    return RecordedStep(snapshot, [{**entry, **details}])
