"""The state of a run, and the one fold that computes it from the run's records."""

import json

from ..base.json_types import EMPTY, JsonObject, JsonValue
from ..base.serialization import encode_json
from ..base.structs import Struct
from ..engine.chart import BYPASS_STATE, CHILD_ENDED
from .records import Record
from .store import MAX_SEQ, Store


class RunMetadata(Struct):
    """Facts about a run that last until a record changes them. Instances are never mutated.

    `parent` names the invoking run. `children` holds child runs by key, and `unwritten` the
    failures of deliverables by projection index.
    """

    paused: bool = False
    archived: bool = False
    parent: JsonObject | None = None
    children: dict[str, JsonObject] = EMPTY
    unwritten: dict[str, JsonObject] = EMPTY


class StateMetadata(Struct):
    """Facts that last until the run, or one region, next moves. Instances are never mutated.

    `approval` is a judgment that waits for a person, and `decided` holds the verdicts that they
    have given on its earlier alternatives. `decision` is the answer at a human gate. `idle_turns`
    and `views` are `{count, seq}`. `blocked` says why each due runtime event is refused, and
    `child_error` why a child that succeeded led to `on_error`. In a region, `seq` is the record
    that last moved it.
    """

    approval: JsonObject | None = None
    decided: JsonObject = EMPTY
    decision: JsonObject | None = None
    bypassed_from: str | None = None
    idle_turns: JsonObject | None = None
    views: JsonObject | None = None
    blocked: dict[str, str] = EMPTY
    child_error: str | None = None
    seq: int = 0


NO_RUN_METADATA, NO_STATE_METADATA = RunMetadata(), StateMetadata()


def _amend(metadata: JsonValue, changes: JsonObject) -> JsonValue:
    """Return `metadata` with `changes` applied. An empty value restores the field's default."""
    if not changes:
        return metadata
    values = {**vars(metadata), **changes}
    return type(metadata)(**{name: value for name, value in values.items() if value})


class RunSnapshot:
    """The state of a run after `seq` records. `transition_seq` is the last of them that moved it.

    `state` is the active leaf or, if several are active, their nearest common ancestor; then
    `region_metadata` has an entry for each. During a bypass, `suspended` holds the `states` and
    `state_data` to resume with. The fold replaces attribute values and never mutates them.
    """

    __slots__ = (
        "behaviour",
        "context",
        "previous_state",
        "region_metadata",
        "run_metadata",
        "seq",
        "state",
        "state_data",
        "state_metadata",
        "suspended",
        "transition_seq",
    )

    def __init__(self, stored: JsonObject = EMPTY) -> None:
        self.seq: int = stored.get("seq", 0)
        self.transition_seq: int = stored.get("moved", 0)
        self.behaviour: str = stored.get("behaviour", "")
        self.state: str = stored.get("state", "")
        self.previous_state: str = stored.get("previous", "")
        self.context: JsonObject = stored.get("context", EMPTY)
        self.state_data: dict[str, JsonObject] = stored.get("state_data", EMPTY)
        self.suspended: JsonObject = stored.get("suspended", EMPTY)
        self.run_metadata: RunMetadata = _amend(NO_RUN_METADATA, stored.get("notes", EMPTY))
        self.state_metadata: StateMetadata = _amend(NO_STATE_METADATA, stored.get("here", EMPTY))
        self.region_metadata: dict[str, StateMetadata] = {
            path: _amend(NO_STATE_METADATA, values)
            for path, values in stored.get("regions", EMPTY).items()
        }

    def as_json(self) -> JsonObject:
        """Return the stored form, which the constructor takes."""
        optional = {
            "state_data": self.state_data,
            "suspended": self.suspended,
            "regions": {path: dict(vars(each)) for path, each in self.region_metadata.items()},
        }
        return {
            "behaviour": self.behaviour,
            "context": self.context,
            "here": dict(vars(self.state_metadata)),
            "moved": self.transition_seq,
            "notes": dict(vars(self.run_metadata)),
            "previous": self.previous_state,
            "seq": self.seq,
            "state": self.state,
            **{name: value for name, value in optional.items() if value},
        }

    @property
    def states(self) -> list[str]:
        """The paths of the active leaves, sorted."""
        return list(self.region_metadata) or [self.state]

    @property
    def previous_states(self) -> list[str]:
        """The leaves that were active before a bypass."""
        return list(self.suspended.get("states") or [self.previous_state])

    def get_leaf_metadata(self, path: str) -> StateMetadata:
        """Return the metadata of the active leaf `path`."""
        return self.region_metadata.get(path, self.state_metadata)

    def create_leaf_record(self, path: str, changes: JsonObject, *events: JsonObject) -> Record:
        """Return a record that logs `events` and changes the metadata of the active leaf `path`."""
        if self.region_metadata:
            return Record(events=events, region_metadata={path: changes})
        return Record(events=events, state_metadata=changes)

    def has_moved_since(self, seq: int, path: str) -> bool:
        """Whether a record after `seq` moved the region that holds the state `path`."""
        regions = self.region_metadata.items()
        seqs = [each.seq for leaf, each in regions if is_within(leaf, path)]
        return max(seqs, default=self.transition_seq) > seq

    def apply(self, record: Record) -> None:
        """Advance by `record`."""
        if record.behaviour != self.behaviour:
            self._move({"to": self.state, "states": list(self.region_metadata), "forced": True})
            self.behaviour = record.behaviour
        if record.trigger and record.trigger[1] == CHILD_ENDED and "to" in record.microsteps[0]:
            # The transition may leave its state active, which must not take it a second time.
            path = record.trigger[0]
            child = {**self.state_data[path]["child"], "is_consumed": True}
            self._merge_state_data({path: {"child": child}})
        for microstep in record.microsteps:
            self.apply_microstep(microstep)
        if record.run_metadata:
            self.run_metadata = _amend(self.run_metadata, record.run_metadata)
        if record.state_metadata:
            self.state_metadata = _amend(self.state_metadata, record.state_metadata)
        for path, changes in record.region_metadata.items():
            self._amend_leaf_metadata(path, changes)
        # Last, so that a record whose application was interrupted is read again.
        self.seq += 1

    def apply_microstep(self, microstep: JsonObject) -> None:
        """Advance by one trace entry of the record `seq + 1`."""
        if "to" not in microstep:
            if request := microstep.get("waiting"):
                approval = {**request, "request": self.seq + 1}
                self._amend_leaf_metadata(request["state"], {"approval": approval})
            return
        if "state_data" not in microstep or not _is_targetless(microstep):
            self._move(microstep)
        if "changes" in microstep:
            self.context = {**self.context, **microstep["changes"]}
        if "forced" in microstep:
            self.state_data = microstep.get("state_data", EMPTY)
        elif "state_data" in microstep:
            self._merge_state_data(microstep["state_data"])
        if "child" in microstep:
            self._add_child(microstep["child"])

    def _move(self, microstep: JsonObject) -> None:
        target = microstep["to"]
        if target != self.state or "forced" in microstep:
            is_bypass = target == BYPASS_STATE or microstep.get("signal") == BYPASS_STATE
            if is_bypass and (self.state_data or self.region_metadata):
                self.suspended = {"states": self.states, "state_data": self.state_data}
            else:
                self.suspended = EMPTY
            if target != self.state:
                self.previous_state, self.state = self.state, target
        self.transition_seq = self.seq + 1
        self.state_metadata = NO_STATE_METADATA
        if self.region_metadata or "states" in microstep:
            moved = StateMetadata(seq=self.transition_seq)
            self.region_metadata = {
                path: moved if _affects(microstep, path) else self.region_metadata.get(path, moved)
                for path in microstep.get("states", ())
            }

    def _amend_leaf_metadata(self, path: str, changes: JsonObject) -> None:
        amended = _amend(self.get_leaf_metadata(path), changes)
        if path in self.region_metadata:
            self.region_metadata = {**self.region_metadata, path: amended}
        else:
            self.state_metadata = amended

    def _merge_state_data(self, changes_by_path: JsonObject) -> None:
        state_data = dict(self.state_data)
        for path, changes in changes_by_path.items():
            if changes is None:
                state_data.pop(path, None)
                continue
            state_data[path] = {**state_data.get(path, EMPTY), **changes}
            if (child := changes.get("child")) and "path" in child and "is_consumed" not in child:
                identity = {name: value for name, value in child.items() if name != "input"}
                self._add_child({**identity, "awaited": True})
        self.state_data = state_data

    def _add_child(self, child: JsonObject) -> None:
        """The step itself lists its child, so a crash before the child's start loses nothing."""
        children = {**self.run_metadata.children, child.get("key") or child["child_run_id"]: child}
        self.run_metadata = _amend(self.run_metadata, {"children": children})


def is_within(path: str, ancestor_path: str) -> bool:
    """Whether the state `path` is the state `ancestor_path` or is inside it."""
    return f"{path}.".startswith(f"{ancestor_path}.")


def _is_targetless(microstep: JsonObject) -> bool:
    """Whether `microstep` only changes state data, as a timer whose guards are all false does."""
    attempts = microstep.get("tried")
    return bool(attempts and not attempts[-1]["target"])


def _affects(microstep: JsonObject, leaf_path: str) -> bool:
    """Whether `microstep` enters the leaf `leaf_path`, or takes a transition that it selected."""
    if "forced" in microstep or leaf_path in microstep.get("entered", ()):
        return True
    return any(
        is_within(leaf_path, attempt["owner"])
        for attempt in microstep.get("tried", ())
        if attempt["passed"] or ("via" in microstep and "judgment" in attempt)
    )


def encode_snapshot(snapshot: RunSnapshot, event_count: int) -> str:
    """Return the stored form of `snapshot`, which follows `event_count` events."""
    return encode_json({**snapshot.as_json(), "events": event_count})


def load_snapshot(
    store: Store, run_number: int, max_seq: int = MAX_SEQ
) -> tuple[RunSnapshot, int, int]:
    """Return the newest cached snapshot up to `max_seq`, its event count and its size in bytes."""
    text = store.load_snapshot(run_number, max_seq)
    if text is None:
        return RunSnapshot(), 0, 0
    stored = json.loads(text)
    return RunSnapshot(stored), stored["events"], len(text)
