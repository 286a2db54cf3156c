"""The records of a run's log. `docs/reference/storage.md` describes their stored form."""

from collections.abc import Iterator, Sequence

from ..base.json_types import EMPTY, JsonObject
from ..base.serialization import decode_json_prefix, encode_json
from ..base.structs import Struct
from .store import Store

PAGE_ROW_COUNT = 200
# The version of the rules that decide a step. Records of skillc 0.1, which has rules 1, omit it.
RULES_VERSION = 2
# The exceptions that using a record of the wrong shape raises.
MALFORMED_RECORD_ERRORS = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
# The stored name of each attribute of `Record`.
STORED_NAMES = {
    "time": "time",
    "behaviour": "behaviour",
    "rules_version": "rules",
    "is_start": "start",
    "source": "source",
    "trigger": "trigger",
    "payload": "payload",
    "key": "key",
    "overrides": "overrides",
    "effect_results": "answers",
    "code_state": "code_state",
    "diff_base": "diff_base",
    "microsteps": "hops",
    "events": "events",
    "run_metadata": "notes",
    "state_metadata": "here",
    "region_metadata": "regions",
}
ATTRIBUTE_NAMES = {stored: name for name, stored in STORED_NAMES.items()}


class Record(Struct):
    """One entry of the log.

    `source` is the sender of a signal, and `trigger` is `(state path, name)` if the runtime raised
    the event. `microsteps` are the engine's trace entries, and `events` those that no microstep
    implies. The metadata attributes hold changes, in which null removes a value. `code_state` is
    the commit and tree that the step's last gate saw, and `diff_base` the commit at the start.
    """

    time: int = 0
    behaviour: str = ""
    rules_version: int | None = None
    is_start: bool = False
    source: str | None = None
    trigger: Sequence[str] = ()
    payload: JsonObject | None = None
    key: str | None = None
    overrides: JsonObject = EMPTY
    effect_results: Sequence[JsonObject] = ()
    code_state: JsonObject | None = None
    diff_base: str | None = None
    microsteps: Sequence[JsonObject] = ()
    events: Sequence[JsonObject] = ()
    run_metadata: JsonObject = EMPTY
    state_metadata: JsonObject = EMPTY
    region_metadata: dict[str, JsonObject] = EMPTY

    @classmethod
    def decode(cls, text: str) -> Record:
        """Parse a stored record. Raise one of `MALFORMED_RECORD_ERRORS` if it is not one."""
        stored = decode_json_prefix(text)[0]
        record = cls(time=stored["time"], behaviour=stored["behaviour"])
        fields = vars(record)
        for key, value in stored.items():
            if key in ATTRIBUTE_NAMES:
                fields[ATTRIBUTE_NAMES[key]] = value
        return record

    def encode(self) -> str:
        """Return the stored form. Empty attributes are left out, except for an empty payload."""
        values = {stored: getattr(self, name) for name, stored in STORED_NAMES.items()}
        required = ("time",) if self.payload is None else ("time", "payload")
        return encode_json({k: value for k, value in values.items() if value or k in required})

    def list_displayed_microsteps(self) -> Sequence[JsonObject]:
        """Return `microsteps` as readers show them: a person's own answer counts as `approved`."""
        if self.source == "human_ingress":
            return [{**self.microsteps[0], "basis": "approved"}, *self.microsteps[1:]]
        return self.microsteps


def create_event(event_type: str, /, **payload: object) -> JsonObject:
    """Return an entry for `Record.events`."""
    return {"type": event_type, "payload": payload}


def create_unreadable_error(store: Store, seq: int) -> Exception:
    """Return the error for the record `seq`, which has the wrong shape."""
    return store.create_corruption_error(f"step {seq} of a run cannot be read")


def iter_rows(store: Store, run_number: int, after_seq: int = 0) -> Iterator[tuple[Record, int]]:
    """Yield each record after `after_seq` with its size in bytes, oldest first."""
    while True:
        rows = store.read_steps(run_number, after_seq, PAGE_ROW_COUNT)
        for seq, text in rows:
            after_seq += 1
            if seq != after_seq:
                raise store.create_corruption_error(f"step {after_seq} of a run is missing")
            try:
                record = Record.decode(text)
            except MALFORMED_RECORD_ERRORS:
                raise create_unreadable_error(store, seq) from None
            yield record, len(text)
        if len(rows) < PAGE_ROW_COUNT:
            return


def iter_records(store: Store, run_number: int, after_seq: int = 0) -> Iterator[Record]:
    """Yield each record after `after_seq`, oldest first."""
    return (record for record, _ in iter_rows(store, run_number, after_seq))


def read_record(store: Store, run_number: int, seq: int) -> Record:
    """Return the record `seq`, which must exist."""
    return Record.decode(store.read_steps(run_number, seq - 1, 1)[0][1])
