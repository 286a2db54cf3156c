"""Summarizes a run's log: how often each state and arrow was used, and a timeline of steps."""

import json
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from skillrt.base.json_types import EMPTY, JsonObject
from skillrt.engine.chart import NEXT_ITEM
from skillrt.engine.failures import append_output
from skillrt.storage.events import list_entered_states, list_origin_leaves
from skillrt.storage.records import Record

from .. import ir
from .arrows import ArrowKey, truncate_text

MAX_VALUE_LENGTH = 1500
MAX_FIELDS = 30
# Maps the log's `basis` to the chart's name for it.
BASES = {"claimed": "claim", "observed": "observation", "judged": "judge", "approved": "person"}


class Field(NamedTuple):
    """`is_overridden` marks a claim that an observation contradicted."""

    name: str
    value: str
    is_overridden: bool = False


class Entry(NamedTuple):
    """One item of the timeline. `outcome` is start, accepted, refused, waiting or note.

    `origins` and `destinations` are leaves, without those of regions that the step did not affect.
    """

    step: int
    time: int
    outcome: str
    title: str
    evidence: dict[str, list[Field]]
    origins: Sequence[str] = ()
    destinations: Sequence[str] = ()
    arrows: Sequence[ArrowKey] = ()
    basis: str = ""
    source: str = ""
    reason: str = ""


class RunSummary:
    """Counts the `records` of a run of `skill`, and keeps the last `record_limit` of them."""

    def __init__(self, skill: ir.Skill, records: Iterable[Record], record_limit: int) -> None:
        self.visits: Counter[str] = Counter()
        self.refusals: Counter[str] = Counter()
        self.taken: Counter[ArrowKey] = Counter()
        self.bases: Counter[str] = Counter()
        self.active_leaves: Sequence[str] = ()
        self.step_count = self.refusal_count = self.start_time = self.end_time = 0
        # Each record, with the leaves that were active before it.
        self.recent_records: deque[tuple[Record, Sequence[str]]] = deque(maxlen=record_limit)
        self._triggers = {each.signal for each in skill.iter_transitions() if each.is_trigger}
        for record in records:
            self.step_count += 1
            self.start_time, self.end_time = self.start_time or record.time, record.time
            self.recent_records.append((record, self.active_leaves))
            for microstep in record.list_displayed_microsteps():
                self._count_microstep(microstep)

    def _count_microstep(self, microstep: JsonObject) -> None:
        if "to" not in microstep:
            is_refused = _get_outcome(microstep) == "refused"
            for path in list_origin_leaves(microstep, self.active_leaves):
                self.refusals[path] += is_refused
            self.refusal_count += is_refused
            return
        self.active_leaves = _list_leaves(microstep)
        self.visits.update(list_entered_states(microstep))
        if arrows := _list_arrow_keys(microstep):
            self.taken.update(arrows)
            self.bases[self._get_basis(microstep)] += 1

    def iter_entries(self) -> Iterator[Entry]:
        first_step = self.step_count - len(self.recent_records) + 1
        for step, (record, leaves) in enumerate(self.recent_records, first_step):
            for event in record.events:
                title = event["type"].replace("_", " ").capitalize()
                payload = {k: value for k, value in event["payload"].items() if value is not None}
                yield Entry(step, record.time, "note", title, {"": _format_fields(payload)})
            for index, microstep in enumerate(record.list_displayed_microsteps()):
                # A queued signal that no state takes is omitted.
                if "to" in microstep or "reason" in microstep:
                    sent = microstep.get("payload", EMPTY if index else record.payload or EMPTY)
                    yield self._create_entry(step, record, microstep, sent, leaves)
                    leaves = _list_leaves(microstep) if "to" in microstep else leaves

    def _get_basis(self, microstep: JsonObject) -> str:
        if microstep.get("signal") in (NEXT_ITEM, *self._triggers):
            return "runtime"
        basis: str = microstep.get("basis", "claimed")
        return BASES.get(basis, basis)

    def _create_entry(
        self,
        step: int,
        record: Record,
        microstep: JsonObject,
        sent: JsonObject,
        leaves: Sequence[str],
    ) -> Entry:
        outcome, source = _get_outcome(microstep), microstep.get("source") or record.source or ""
        origins, destinations = list_origin_leaves(microstep, leaves), _list_leaves(microstep)
        if destinations and set(destinations) != set(leaves):
            origins = [path for path in leaves if path not in destinations]
            destinations = [path for path in destinations if path not in leaves]
        elif destinations:
            destinations = origins
        return Entry(
            step,
            record.time,
            outcome,
            "Run started" if outcome == "start" else microstep.get("signal", "Moved"),
            _collect_evidence(microstep, sent),
            origins,
            destinations,
            _list_arrow_keys(microstep),
            self._get_basis(microstep) if outcome == "accepted" else "",
            "" if source == "runtime" else source,
            truncate_text(_format_reason(microstep), MAX_VALUE_LENGTH),
        )


def _get_outcome(microstep: JsonObject) -> str:
    if "to" in microstep:
        return "accepted" if microstep["from"] else "start"
    return "waiting" if "waiting" in microstep else "refused" if "reason" in microstep else "note"


def _list_leaves(microstep: JsonObject) -> list[str]:
    """Return the leaves that are active after `microstep`, or none if it was refused."""
    return microstep.get("states") or ([microstep["to"]] if "to" in microstep else [])


def _list_arrow_keys(microstep: JsonObject) -> list[ArrowKey]:
    """Return the keys of the arrows that `microstep` took, or of the last that it evaluated."""
    attempts = microstep.get("tried", [])
    passed = [attempt for attempt in attempts if attempt["passed"]]
    detoured = [attempt for attempt in attempts if "judgment" in attempt and not attempt["passed"]]
    signal, detour = microstep.get("signal", ""), microstep.get("via")
    return [
        (each["owner"], signal, each["index"], each["target"], None if each["passed"] else detour)
        for each in passed + (detoured[-1:] if detour else []) or attempts[-1:]
    ]


def _collect_evidence(microstep: JsonObject, sent: JsonObject) -> dict[str, list[Field]]:
    """Return the fields to show for `microstep`, by heading. `sent` is the sender's payload."""
    facts = microstep.get("facts", EMPTY)
    if action := microstep.get("action"):
        sent, facts = EMPTY, {**action["result"], "observation": action.get("observation")}
    verdicts = [each["judgment"] for each in microstep.get("tried", ()) if "judgment" in each]
    changes = microstep.get("changes", EMPTY).items()
    activities = [data for data in microstep.get("state_data", EMPTY).values() if data]
    children = [microstep.get("child", EMPTY), *(data.get("child", EMPTY) for data in activities)]
    counts = {
        label: sum(len(data[key]) for data in activities if key in data)
        for key, label in (("items", "loop items"), ("files", "read-only files"))
        if any(key in data for data in activities)
    }
    return {
        "sent": _format_fields(sent, facts),
        "observed": _format_fields(facts),
        "verdict": [field for verdict in verdicts for field in _format_fields(verdict)],
        "child run": [field for child in children for field in _format_fields(child)],
        "context": _format_fields(
            {k: value for k, value in changes if k not in sent or sent[k] != value}
        ),
        "recorded": _format_fields(counts),
    }


def _format_reason(microstep: JsonObject) -> str:
    if "via" in microstep:
        return f"Took the {microstep['via']} route."
    prefix = f"{microstep.get('signal')} in {microstep['from']}"
    reason: str = microstep.get("reason", "").removeprefix("refused ").removeprefix(prefix)
    if output := microstep.get("facts", EMPTY).get("output"):  # It has a field of its own.
        reason = reason.replace(append_output("", output), ".")
    return reason.lstrip(": ")


def _format_fields(data: JsonObject, facts: JsonObject | None = None) -> list[Field]:
    fields = []
    for name, value in list(data.items())[:MAX_FIELDS]:
        is_multiline = isinstance(value, str) and "\n" in value
        text = value.strip("\n") if is_multiline else json.dumps(value, ensure_ascii=False)
        if len(text) > MAX_VALUE_LENGTH:
            # A command's verdict is at the end of its output.
            half, omitted_count = MAX_VALUE_LENGTH // 2, len(text) - MAX_VALUE_LENGTH
            text = f"{text[:half]} … {omitted_count:,} more characters … {text[-half:]}"
        is_overridden = bool(facts and name in facts and facts[name] != value)
        fields.append(Field(truncate_text(name, 100), text, is_overridden))
    if len(data) > MAX_FIELDS:
        fields.append(Field("…", f"{len(data) - MAX_FIELDS:,} more fields"))
    return fields
