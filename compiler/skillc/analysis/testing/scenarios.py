"""Runs an author's scenario as a durable run in a temporary workspace."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.engine.chart import Chart
from skillrt.engine.results import Step
from skillrt.expressions import js
from skillrt.expressions.guard import format_value
from skillrt.runs.jobs import Jobs
from skillrt.storage.backends import open_store
from skillrt.storage.records import iter_records

from ...sources import normalize_relative_path
from ..messages import join_names
from ..queries import is_within
from .results import FailedTest
from .scenario_file import ANSWER_KEYS, Scenario, ScenarioStep
from .scripted_runs import ScriptedFiles, ScriptedRun

REPLY_NAMES = {"wait": "a wait for a person", "refuse": "a refusal", "accept": "it to be accepted"}


class ScenarioResult(NamedTuple):
    """`trace` has the log entry of every microstep that the scenario's run took."""

    failure: FailedTest | None
    trace: list[JsonObject]


def run_scenario(chart: Chart, scenario: Scenario) -> ScenarioResult:
    """Run the steps of `scenario` on `chart`, up to the first that fails."""
    span, message, run, elapsed_ms = scenario.span, None, None, 0
    with TemporaryDirectory() as workspace, closing(open_store(workspace, None)) as store:
        # Half a millisecond keeps the conversion from seconds from rounding down.
        jobs = Jobs(chart, store, workspace, ScriptedRun, clock=lambda: (elapsed_ms + 0.5) / 1000)
        files = ScriptedFiles(workspace)
        try:
            run = jobs.start(scenario.context)
            assert isinstance(run, ScriptedRun)
            for step in scenario.steps:
                span, run.answers = step.span, js.clone(step.answers)
                files.restore_files(step.restored_files)
                files.change_files(step.changed_files)
                elapsed_ms += step.advance_ms
                if message := next(_iter_mismatches(run, step, _perform_step(run, step)), None):
                    break
        except SkillError as error:
            message = "; ".join(filter(None, [error.message, error.help]))
        records = iter_records(store, run.job.number) if run else ()
        trace = [entry for record in records for entry in record.microsteps]
    failure = FailedTest(scenario.name, span.file.name, span.line, message) if message else None
    return ScenarioResult(failure, trace)


def _perform_step(run: ScriptedRun, step: ScenarioStep) -> Step | None:
    """Fire due timers, send the signal or choice of `step`, and end its children, in that order."""
    run.advance()
    reply = None
    if step.choice is not None:
        reply = run.answer(step.choice, by="a scenario", state=step.region)
    elif step.signal is not None:
        reply = run.emit(step.signal, step.payload)
    for end in step.children:
        if reply is None or reply.accepted:
            reply = run.end_child(end)
    return reply


def _iter_mismatches(run: ScriptedRun, step: ScenarioStep, reply: Step | None) -> Iterator[str]:
    """Yield each way in which `run`, after `reply`, differs from what `step` expects."""
    expected, leaves = step.expected, run.active_states
    location = join_names(leaves, "and")
    yield from _check_reply(expected, reply, location)
    if "state" in expected and not any(is_within(leaf, expected["state"]) for leaf in leaves):
        yield f"expected the run to be in {expected['state']}, but it is in {location}"
    if "states" in expected and sorted(expected["states"]) != leaves:
        names = ", ".join(expected["states"])
        yield f"expected the active states to be {names}, but they are {', '.join(leaves)}"
    for kind, unused in run.answers.items():
        if unused:
            yield f'nothing asked for the "{ANSWER_KEYS[kind]}" {format_value(unused[0])}'
    for deliverable in run.snapshot.run_metadata.unwritten.values():
        yield f"{deliverable['template']} cannot be written: {deliverable['error']}"
    for key, value in expected.get("context", {}).items():
        if not js.is_same_json(actual := run.snapshot.context.get(key), value):
            yield f"expected context.{key} to be {format_value(value)}, got {format_value(actual)}"
    if "prompt" in expected and not _contains_words(run.view().prompt, expected["prompt"]):
        text = format_value(expected["prompt"])
        yield f"expected the prompt of {run.active_state} to contain {text}"
    for path, text in expected.get("deliverables", {}).items():
        relative_path = normalize_relative_path(path)
        if relative_path is None or not (file := Path(run.workspace, relative_path)).is_file():
            yield f"expected the deliverable {path}, but it was not written"
        elif not _contains_words(file.read_text(encoding="utf-8"), text):
            yield f"expected {path} to contain {format_value(text)}"


def _check_reply(expected: JsonObject, reply: Step | None, location: str) -> Iterator[str]:
    refusal = expected.get("refused", False)
    expected_kind = (
        "wait" if expected.get("waiting") else "accept" if refusal is False else "refuse"
    )
    reason = reply.reason if reply is not None else None
    kind = "wait" if reply is not None and reply.waiting else "refuse" if reason else "accept"
    if kind != expected_kind:
        actual = reason or f"it was accepted, and led to {location}"
        yield f"expected {REPLY_NAMES[expected_kind]}, but {actual}"
    elif isinstance(refusal, str) and not _contains_words(reason or "", refusal):
        yield f"expected the refusal to say {format_value(refusal)}, but it says: {reason}"


def _contains_words(text: str, part: str) -> bool:
    """Whether `text` contains `part`, apart from differences in whitespace."""
    return " ".join(part.split()) in " ".join(text.split())
