"""Deliverables: files that a skill's templates make from a run's log."""

import json
import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import islice

from ..base.clock import format_timestamp
from ..base.errors import SkillError
from ..base.json_types import JsonObject
from ..engine.chart import Chart, Projection
from ..expressions.js import JsError
from ..storage.job_names import to_directory_name
from ..storage.records import Record, create_event, iter_records, read_record
from ..storage.snapshots import RunSnapshot
from ..storage.store import StoreCorruptionError
from ..templates.render import HtmlWriter, JsonWriter, render
from .base_run import BaseRun
from .deliverable_files import DeliverableFile, read_regular_file
from .events import read_events

# How many of a deliverable's latest versions are rendered to recognise a file that has no marker.
RECOGNISED_VERSION_COUNT = 4


class Deliverable:
    """A rendered projection. `path` is relative to the workspace; `text` is empty on `error`."""

    def __init__(self, chart: Chart, projection: Projection, variables: JsonObject) -> None:
        self.index = chart.projections.index(projection)
        self.template = projection.source
        self.path = self.text = ""
        self.error: str | None = None
        try:
            self.path = _render_path(projection, variables)
            self.text = _render_body(projection, self.path, variables)
        except (JsError, SkillError, RecursionError) as error:
            self.error = str(error)

    @property
    def content(self) -> bytes:
        # Half a surrogate pair has no UTF-8 form, and this spelling of it is valid in JSON.
        return self.text.encode(errors="backslashreplace")

    def get_job_path(self, job: str) -> str:
        """Return the path of the copy that belongs to the job labelled `job`."""
        directory, name = os.path.split(self.path)
        return os.path.join(directory, "jobs", to_directory_name(job), name)


def _render_path(projection: Projection, variables: JsonObject) -> str:
    """In a path, `jobId` is the job's directory name, since a job's name may hold any text."""
    return render(projection.output, {**variables, "jobId": to_directory_name(variables["jobId"])})


def _render_body(projection: Projection, path: str, variables: JsonObject) -> str:
    parts = path.replace("\\", "/").split("/")
    if os.path.isabs(path) or ".." in parts:
        raise SkillError("a deliverable's path cannot be absolute or hold `..`")
    if parts[-1] in ("", ".") or any(char < " " or "\ud800" <= char <= "\udfff" for char in path):
        raise SkillError("that is not a file's name")
    if not path.lower().endswith(".json"):
        return render(projection.template, variables, HtmlWriter())
    text = render(projection.template, variables, JsonWriter())
    try:
        json.loads(text, parse_constant=int)  # `int` refuses NaN and Infinity
    except ValueError as error:
        raise SkillError(f"the result is not valid JSON: {error}") from None
    return text


def create_template_variables(
    chart: Chart,
    state: str,
    context: JsonObject,
    *,
    job: str = "job",
    time: int = 0,
    events: Sequence[JsonObject] = (),
    transitions: Sequence[JsonObject] = (),
) -> JsonObject:
    """Return the variables of a projection. `time` is that of the step, in milliseconds."""
    return {
        **context,
        "skillName": chart.name,
        "skillDir": os.path.abspath(chart.script_directory),
        "currentState": state,
        "current_state": state,
        "jobId": job,
        "context": context,
        "events": events,
        "transitions": transitions,
        "lastUpdated": format_timestamp(time),
        "timestamp": format_timestamp(time),
    }


def list_accepted_signals(microsteps: Iterable[JsonObject]) -> list[str]:
    """Return the signals of a trace that trigger deliverables."""
    return [
        microstep["signal"]
        for microstep in microsteps
        if "to" in microstep and "tried" in microstep
    ]


def is_due(projection: Projection, signals: Collection[str]) -> bool:
    triggers = projection.trigger_on or ["*"]
    return bool(signals) and not {"*", "STATE_TRANSITION", *signals}.isdisjoint(triggers)


def _render_at(
    run: BaseRun, projections: Sequence[Projection], seq: int, state: str, context: JsonObject
) -> list[Deliverable]:
    """Render `projections` as of the record `seq`. History is read only if a template uses it."""
    history = {name for projection in projections for name in projection.history}
    variables = create_template_variables(
        run.chart,
        state,
        context,
        job=run.job.label,
        time=read_record(run.store, run.job.number, seq).time,
        events=_list_events(run, seq) if "events" in history else (),
        transitions=_list_transitions(run, seq) if "transitions" in history else (),
    )
    return [Deliverable(run.chart, projection, variables) for projection in projections]


def _list_events(run: BaseRun, seq: int) -> list[JsonObject]:
    events = [event for event in read_events(run.store, run.job) if event["step"] <= seq]
    # A transition is complete only once its deliverables are written.
    return events[:-1] if events[-1]["type"] == "TRANSITION_COMPLETED" else events


def _list_transitions(run: BaseRun, max_seq: int) -> list[JsonObject]:
    return [
        {
            "from": microstep["from"],
            "to": microstep["to"],
            "signal": microstep["signal"],
            "timestamp": format_timestamp(record.time),
        }
        for record in islice(iter_records(run.store, run.job.number), max_seq)
        for microstep in record.microsteps
        if "to" in microstep and "signal" in microstep
    ]


def _iter_triggers(run: BaseRun) -> Iterator[tuple[Projection, str, tuple[int, str, JsonObject]]]:
    """Yield (projection, output path, (seq, state, context)) for each trigger in the run's log."""
    chart = run.chart
    snapshot = RunSnapshot()
    for record in iter_records(run.store, run.job.number) if chart.projections else ():
        snapshot.apply(record)
        signals = () if record.is_start else list_accepted_signals(record.microsteps)
        if due := [each for each in chart.projections if is_due(each, signals)]:
            step = snapshot.seq, snapshot.state, snapshot.context
            variables = create_template_variables(
                chart, *step[1:], job=run.job.label, time=record.time
            )
            for projection in due:
                yield projection, _render_output_path(projection, variables), step


def list_deliverables(run: BaseRun) -> list[Deliverable]:
    """Render every deliverable of `run` as of the last step that triggered it, without writing."""
    latest = {(projection, path): step for projection, path, step in _iter_triggers(run)}
    in_order = sorted(latest.items(), key=lambda item: item[1][0])
    return [
        deliverable
        for (each, _), step in in_order
        for deliverable in _render_at(run, [each], *step)
    ]


def _render_output_path(projection: Projection, variables: JsonObject) -> str:
    try:
        return _render_path(projection, variables)
    except JsError:
        return ""


def write_deliverables(run: BaseRun, restore_edited: bool = False) -> list[str]:
    """Write all of a run's deliverables again from its log, and return their paths.

    With `restore_edited`, a deliverable that was edited is backed up and replaced.
    """
    return _write_all(run, list_deliverables(run), is_retry=True, restore_edited=restore_edited)


def write_due_deliverables(run: BaseRun, signals: Collection[str] = ()) -> list[str]:
    """Write what the signals trigger, and whatever could not be written earlier."""
    snapshot = run.snapshot
    while True:
        unwritten = snapshot.run_metadata.unwritten
        indexed = enumerate(run.chart.projections)
        due = [each for index, each in indexed if is_due(each, signals) or str(index) in unwritten]
        if not due:
            return []
        seq = snapshot.transition_seq
        rendered = _render_at(run, due, seq, snapshot.state, snapshot.context)
        written = _write_all(run, rendered, is_retry=not signals)
        # A later step's files may have been written first, and then overwritten by these.
        if snapshot.transition_seq == seq:
            return written


def _write_all(
    run: BaseRun, deliverables: Sequence[Deliverable], is_retry: bool, restore_edited: bool = False
) -> list[str]:
    """Write `deliverables` and return their paths. With `is_retry`, log only new failures."""
    is_active = run.jobs.get_active_id() == run.job.id
    written: list[str] = []
    failed: JsonObject = {}
    for each in deliverables:
        paths = [each.get_job_path(run.job.label), *([each.path] if is_active else [])]
        if error := each.error or _write_copies(run, each, paths, restore_edited):
            failure = {"template": each.template, "output": each.path, "error": error}
            failed[str(each.index)] = failure
        else:
            written.append(paths[-1])
            failed.pop(str(each.index), None)

    def create_record() -> Record | None:
        before = run.snapshot.run_metadata.unwritten
        attempted = {str(each.index) for each in deliverables}
        unwritten = {**{key: old for key, old in before.items() if key not in attempted}, **failed}
        events = [
            create_event("PROJECTION_FAILED", **failure)
            for key, failure in failed.items()
            if not is_retry or before.get(key) != failure
        ]
        if not events and unwritten == before:
            return None
        return Record(events=events, run_metadata={"unwritten": unwritten or None})

    run.append_record(create_record)
    return written


def _write_copies(
    run: BaseRun, deliverable: Deliverable, paths: Sequence[str], restore_edited: bool
) -> str | None:
    """Write `deliverable` to each of `paths` that may be replaced. Return any error."""
    error = None
    try:
        files = [DeliverableFile(run.workspace, path) for path in paths]
        # The copies are evidence for each other, so all are examined before any is written.
        for file in files:
            if not file.is_replaceable() and _is_generated(run, deliverable, file):
                file.mark_generated(file.content or b"")
        replaceable = [file.is_replaceable() for file in files]
        for file, is_replaceable in zip(files, replaceable, strict=True):
            if is_replaceable:
                file.write(deliverable.content)
            elif not file.was_generated():
                error = f"skillc did not write {file.relative_path}; move or delete that file"
            elif restore_edited:
                file.save_backup()
                file.write(deliverable.content)
            else:
                error = (
                    f"{file.relative_path} was edited after skillc wrote it; "
                    f"move that file, or run {run.format_command('replay')}"
                )
    except StoreCorruptionError:
        raise
    except SkillError as failure:
        return failure.message
    except OSError as failure:
        return failure.strerror
    return error


def _is_generated(run: BaseRun, deliverable: Deliverable, file: DeliverableFile) -> bool:
    """Recognise a file that skillc wrote but that has no marker, as in a fresh clone.

    It is identical in the shared path and a job's path, or it is what the run's log renders to.
    """
    if file.has_content(deliverable.content):
        return True
    shared_path = os.path.join(run.workspace, deliverable.path)
    copies = [shared_path]
    if file.path == os.path.realpath(shared_path):
        jobs_directory = os.path.join(os.path.dirname(shared_path), "jobs")
        jobs = os.listdir(jobs_directory) if os.path.isdir(jobs_directory) else []
        copies = [os.path.join(jobs_directory, job, os.path.basename(shared_path)) for job in jobs]
    if any(file.has_content(read_regular_file(path)) for path in copies):
        return True
    triggers = [each for each in _iter_triggers(run) if each[1] == deliverable.path]
    return any(
        not version.error and file.has_content(version.content)
        for projection, _, step in triggers[-RECOGNISED_VERSION_COUNT:]
        for version in _render_at(run, [projection], *step)
    )
