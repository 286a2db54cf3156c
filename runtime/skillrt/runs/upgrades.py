"""Moves a run to the current version of its skill."""

from collections.abc import Iterator, Mapping

from ..base.errors import SkillError
from ..base.json_types import EMPTY, JsonObject
from ..engine.chart import START_ACTIVITIES, Chart, State
from ..engine.configuration import Configuration, create_snapshot, resolve_configuration
from ..engine.process import find_unstarted_state, process_event
from ..engine.results import Step
from ..expressions.js import is_same_json
from ..storage.records import Record, create_event, read_record
from ..storage.snapshots import is_within
from .base_run import BaseRun
from .forced_moves import create_forced_microstep
from .versions import save_version

MAX_LISTED_STATES = 20
# Placeholders for the effects that starting an activity requests, in a dry run.
PLACEHOLDER_RESULTS: JsonObject = {"fingerprint": {"files": {}}, "child": {}}


def map_state_path(path: str, renamed: Mapping[str, str]) -> str:
    """Return the path of a state in another version. Renaming a parent renames its substates."""
    old = max((each for each in renamed if is_within(path, each)), key=len, default=None)
    return path if old is None else renamed[old] + path[len(old) :]


def plan_upgrade(run: BaseRun, renamed: Mapping[str, str]) -> JsonObject | None:
    """Return the trace entry of the upgrade, or None if `run` is current. Raise if it cannot move.

    `renamed` maps the paths of old states to those of new ones.
    """
    chart, snapshot = run.latest, run.snapshot
    if not run.is_outdated:
        return None
    run.require_live()
    if snapshot.state_metadata.bypassed_from:
        resume_command = run.format_command("resume")
        raise SkillError(f"job {run.job.name} is bypassed", f"first run {resume_command}")
    try:
        old_chart = run.chart
    except SkillError:
        old_chart = None
    target = _map_configuration(run, renamed)
    state_data = {}
    for path, data in snapshot.state_data.items():
        if state := chart.states.get(map_state_path(path, renamed)):
            state_data[state.path] = _convert_state_data(
                data, old_chart.states[path] if old_chart else None, state
            )
    microstep = create_forced_microstep("RUN_UPGRADED", snapshot.state, target, state_data)
    microstep["changes"] = dict(_iter_context_changes(run, old_chart))
    _require_startable(run, target, microstep)
    return microstep


def _map_configuration(run: BaseRun, renamed: Mapping[str, str]) -> Configuration:
    chart, name = run.latest, run.job.name
    listed = ", ".join(list(chart.states)[:MAX_LISTED_STATES])
    if unknown := [path for path in renamed.values() if path not in chart.states]:
        raise SkillError(f"{chart.name} has no state {unknown[0]}", f"its states: {listed}")
    new_paths = {path: map_state_path(path, renamed) for path in run.snapshot.states}
    for old_path, new_path in new_paths.items():
        if new_path not in chart.states:
            raise SkillError(
                f"job {name} is in {old_path}, which {chart.name} no longer has",
                f"say where it goes with --map {old_path}=STATE. The states now: {listed}",
            )
    target = resolve_configuration(chart, new_paths.values())
    if any(chart.states[path] not in target.states for path in new_paths.values()):
        raise SkillError(
            f"job {name} would be in {' and '.join(new_paths.values())}, "
            f"which cannot be active together in {chart.name}",
            "say where each goes with --map OLD=NEW",
        )
    return target


def _convert_state_data(data: JsonObject, old: State | None, new: State) -> JsonObject:
    """Return the part of a state's `data` that still applies. The rest starts again."""
    keys = new.data_keys | ({"patterns"} if new.read_only_files else set())
    data = {key: value for key, value in data.items() if key in keys}
    if old and list(old.read_only_files) != list(new.read_only_files):
        data.pop("files", None)
    if old and old.invoke and new.invoke and old.invoke.skill != new.invoke.skill:
        data.pop("child", None)
    if old and "timers" in data and old.timers != new.timers:
        deadlines = data.pop("timers")
        if deadlines:
            # Changed timers still count from the state's entry. One that has fired stays spent.
            entry_time = next(deadline - old.timers[each] for each, deadline in deadlines.items())
            data["timers"] = {
                trigger: entry_time + delay
                for trigger, delay in new.timers.items()
                if trigger in deadlines or trigger not in old.timers
            }
    return data


def _iter_context_changes(run: BaseRun, old_chart: Chart | None) -> Iterator[tuple[str, object]]:
    """Yield the new defaults. They replace what a sender wrote to a key that is now locked."""
    chart, context = run.latest, run.snapshot.context
    yield from (item for item in chart.default_context.items() if item[0] not in context)
    if old_chart:
        actions = (each for s in old_chart.states.values() for each in (*s.on_enter, *s.on_exit))
        declared = {*old_chart.default_context, *old_chart.context_keys, *old_chart.locked_keys}
        declared.update(old_chart.fixed_context, *(each.get("set_context", ()) for each in actions))
    else:
        # The first record shows the defaults of a version that cannot be compiled.
        start = read_record(run.store, run.job.number, 1)
        declared = (
            start.microsteps[0].get("changes", EMPTY).keys() - (start.payload or EMPTY).keys()
        )
    for key in sorted(chart.locked_keys.intersection(context) - declared):
        if not is_same_json(context[key], default := chart.default_context.get(key)):
            yield key, default


def _require_startable(run: BaseRun, target: Configuration, microstep: JsonObject) -> None:
    """Raise if an activity that `target` has gained cannot start, as a loop without a list."""
    context = {**run.snapshot.context, **microstep["changes"]}
    snapshot = create_snapshot(target, context, microstep.get("state_data", EMPTY))
    results: list[JsonObject] = []
    while state := find_unstarted_state(snapshot):
        step = process_event(snapshot, (state.path, START_ACTIVITIES), EMPTY, results)
        if not isinstance(step, Step):
            if step.kind not in PLACEHOLDER_RESULTS:
                return
            results.append(PLACEHOLDER_RESULTS[step.kind])
        elif step.accepted:
            snapshot, results = step.snapshot, []
        else:
            raise SkillError(
                f"job {run.job.name} cannot move to the new version: {step.reason}",
                "move it to an earlier state with --map OLD=NEW",
            )


def upgrade_run(
    run: BaseRun, renamed: Mapping[str, str], findings: JsonObject | None = None
) -> bool:
    """Log the upgrade, with the diff's `findings`. Return False if `run` is already current."""
    chart, snapshot = run.latest, run.snapshot

    def create_record() -> Record | None:
        microstep = plan_upgrade(run, renamed)
        if microstep is None:
            return None
        payload = {"from": microstep["from"], "to": microstep["to"]}
        payload |= {"from_version": snapshot.behaviour, "to_version": chart.behaviour}
        has_moved = (
            microstep["changes"]
            or microstep.get("states", [microstep["to"]]) != snapshot.states
            or microstep.get("state_data", EMPTY) != snapshot.state_data
        )
        return Record(
            behaviour=chart.behaviour,
            events=[create_event("RUN_UPGRADED", **payload, **(findings or EMPTY))],
            microsteps=[microstep] if has_moved else [],
        )

    run.log.catch_up()
    if plan_upgrade(run, renamed) is None:
        return False
    save_version(run.store, chart, chart.read_sources())
    is_upgraded = run.append_record(create_record)
    run.advance()
    return is_upgraded
