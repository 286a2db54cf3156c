"""Folds the logs of a skill's runs into counts for each of its versions."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from skillc.base.progress import track_progress
from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.storage.events import list_origin_leaves
from skillrt.storage.records import MALFORMED_RECORD_ERRORS, Record, create_unreadable_error
from skillrt.storage.scanning import iter_logs
from skillrt.storage.snapshots import RunSnapshot
from skillrt.storage.store import Job, StoreCorruptionError

from ..catalog import OPEN_OUTCOMES, Catalog

type Paths = tuple[str, ...]
# When a state was entered, and the counts of the version that the run had then.
type Visit = tuple[int, Counts]


@dataclass(slots=True)
class Counts:
    """What happened under one version of a skill.

    Steps, refusals and tool calls are keyed by the leaves that they apply to. In parallel regions
    those can be several, and the skill's total still counts each once.
    """

    # A job that used this version, and the last time at which a run started on it or moved to it.
    job: Job
    adoption_time: int = 0
    outcomes: Counter[str] = field(default_factory=Counter)
    # By state, in milliseconds: the visits that ended, and the age of those of open runs.
    durations: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    open_ages: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    visits: defaultdict[str, int] = field(default_factory=lambda: defaultdict(int))
    # By leaves and basis.
    steps: defaultdict[tuple[Paths, str], int] = field(default_factory=lambda: defaultdict(int))
    # By leaves, signal and failure code. `reasons` holds the time and text of the latest of each.
    refusals: Counter[tuple[Paths, str, str | None]] = field(default_factory=Counter)
    reasons: dict[tuple[Paths, str, str | None], tuple[int, str]] = field(default_factory=dict)
    # By leaves, tool, and whether the call was denied.
    tool_violations: Counter[tuple[Paths, str, bool]] = field(default_factory=Counter)


@dataclass(slots=True)
class SkillCounts:
    """`versions` is by behaviour hash. `errors` says why each unreadable run is so, by run id."""

    versions: dict[str, Counts] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)


def count_runs(
    catalog: Catalog, jobs: Sequence[Job], now: int
) -> dict[tuple[str, str], SkillCounts]:
    """Return the counts of `jobs` by skill name and skill key. `now` ends the open visits."""
    skills: defaultdict[tuple[str, str], SkillCounts] = defaultdict(SkillCounts)
    for job, records in track_progress(iter_logs(catalog.store, jobs), len(jobs)):
        skill, snapshot = skills[job.skill, job.skill_key], RunSnapshot()
        try:
            visits = _count_records(job, records, snapshot, skill.versions)
        except StoreCorruptionError as error:
            skill.errors[job.id] = error.message
            continue
        except MALFORMED_RECORD_ERRORS:
            skill.errors[job.id] = str(create_unreadable_error(catalog.store, snapshot.seq + 1))
            continue
        try:
            outcome = catalog.get_outcome(job, snapshot)
        except SkillError as error:
            skill.errors[job.id] = error.message
            continue
        counts = skill.versions[snapshot.behaviour]
        counts.outcomes[outcome] += 1
        if outcome in OPEN_OUTCOMES:
            for path, (entry_time, _) in visits.items():
                counts.open_ages[path].append(max(now - entry_time, 0))
    return skills


def _count_records(
    job: Job, records: Iterable[Record], snapshot: RunSnapshot, versions: dict[str, Counts]
) -> dict[str, Visit]:
    """Count `records` and apply them to `snapshot`. Return the active states' visits."""
    visits: dict[str, Visit] = {}
    leaves: Paths = ()
    behaviour, counts = None, Counts(job)
    for record in records:
        # An upgrade's step leaves a state of the previous version.
        time, origin_counts = record.time, counts
        if record.behaviour != behaviour:
            behaviour = record.behaviour
            counts = versions.get(behaviour) or versions.setdefault(behaviour, Counts(job))
            counts.adoption_time = max(counts.adoption_time, time)
        for event in record.events:
            if event["type"] == "BYPASS_DETECTED" and "tool" in (payload := event["payload"]):
                counts.tool_violations[leaves, payload["tool"], payload["denied"]] += 1
        for microstep in record.list_displayed_microsteps():
            origins = leaves if len(leaves) < 2 else tuple(list_origin_leaves(microstep, leaves))
            if "to" not in microstep:
                _count_refusal(counts, microstep, origins, time)
                continue
            if leaves:
                origin_counts.steps[origins, microstep.get("basis", "claimed")] += 1
            new_leaves = tuple(microstep["states"]) if "states" in microstep else (microstep["to"],)
            reentered = tuple(microstep["entered"]) if "entered" in microstep else ()
            exited, entered = _diff_configurations(leaves, new_leaves, reentered)
            for path in exited:
                entry_time, entry_counts = visits.pop(path)
                # The clocks of machines that share a store may disagree.
                entry_counts.durations[path].append(time - entry_time if time > entry_time else 0)
            for path in entered:
                counts.visits[path] += 1
                visits[path] = time, counts
            leaves, origin_counts = new_leaves, counts
        snapshot.apply(record)
    return visits


def _count_refusal(counts: Counts, microstep: JsonObject, origins: Paths, time: int) -> None:
    """A request for a person is no refusal, and neither is a queued signal that no state takes."""
    if "reason" in microstep and "waiting" not in microstep:
        key = origins, microstep["signal"], microstep.get("code")
        counts.refusals[key] += 1
        if key not in counts.reasons or time >= counts.reasons[key][0]:
            counts.reasons[key] = time, microstep["reason"]


@lru_cache(maxsize=50_000)
def _diff_configurations(
    old_leaves: Paths, new_leaves: Paths, reentered: Paths
) -> tuple[Paths, Paths]:
    """Return the states that a move exits and those that it enters, including `reentered` ones."""
    old, new = _collect_active_states(old_leaves), _collect_active_states(new_leaves)
    kept = (old & new).difference(reentered)
    return tuple(old - kept), tuple(new - kept)


def _collect_active_states(leaves: Paths) -> set[str]:
    split_paths = (leaf.split(".") for leaf in leaves)
    return {".".join(names[: end + 1]) for names in split_paths for end in range(len(names))}
