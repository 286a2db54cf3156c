"""A durable run whose gates, children, clock and read-only files a scenario controls."""

from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.engine.chart import CHILD_ENDED, Transition
from skillrt.engine.checks import list_observed_fields
from skillrt.engine.effect_requests import EffectRequest
from skillrt.engine.process import process_event, run_with_effects
from skillrt.engine.results import Step
from skillrt.expressions.guard import format_value
from skillrt.runs.run import Run
from skillrt.storage.records import RULES_VERSION, Record

from ...ir import EMPTY
from ..messages import join_names
from ..search.observations import FACT_TYPES_HELP, find_argument_error, is_valid_fact
from ..witnesses.stub_effects import create_stub_result
from .scenario_file import ANSWER_KEYS, ChildEnd

# The runtime actions that read nothing but the context.
PURE_ACTIONS = ("expression", "json_schema")


class ScriptedRun(Run):
    """Runs no command, judge or child. `answers` holds the next results for each kind of effect."""

    answers: Mapping[str, list[Any]] = EMPTY

    def handle_effect(self, request: EffectRequest) -> JsonObject:
        kind, answers = request.kind, self.answers.get(request.kind)
        if kind == "observation" and request.transition:
            error = find_argument_error(request.transition, request.context)
            if error and answers:
                raise SkillError(error)
            if error:
                return {"error": error}
            if answers:
                facts = _complete_facts(request.transition, answers.pop(0))
                return create_stub_result(request, facts)
        if answers or kind == "child":
            return create_stub_result(request, answers and answers.pop(0))
        action = request.state.runtime_action if kind == "action" else None
        if kind in ("observation", "verdict") or (action and action["kind"] not in PURE_ACTIONS):
            raise SkillError(
                f'{request.state.path} asks for one more {kind}: give it as "{ANSWER_KEYS[kind]}"'
            )
        return super().handle_effect(request)

    def end_child(self, end: ChildEnd) -> Step:
        """Log that the child of `end.state`, or of the only state that awaits one, has ended."""
        snapshot = self.get_machine_snapshot()
        waiting = [state.path for state in snapshot.configuration.states if state.invoke]
        paths = [path for path in waiting if end.state in (None, path)]
        if not paths:
            raise SkillError(f"{end.state or self.snapshot.state} is not waiting for a child")
        if len(paths) > 1:
            raise SkillError(f'{join_names(paths, "and")} wait for children: name one as "state"')
        event, payload = (paths[0], CHILD_ENDED), {"outcome": end.outcome, "child": end.context}
        process = partial(process_event, snapshot, event, payload, now=self.jobs.get_time_ms())
        step, effect_results = run_with_effects(process, self.handle_effect)
        record = Record(
            rules_version=RULES_VERSION,
            source="runtime",
            trigger=event,
            payload=payload,
            effect_results=effect_results,
            microsteps=step.trace,
        )
        self.append_record(lambda: record)
        self.write_due_deliverables(step)
        return step


def _complete_facts(transition: Transition, given: JsonObject) -> JsonObject:
    """Return `given` as a real command would report it, so that no claim can replace a fact."""
    names = sorted(list_observed_fields((transition.observe or EMPTY).get("junit")))
    facts = {"output": "", **given}
    if missing := [name for name in names if name not in facts]:
        raise SkillError(
            f'"observed" lacks {join_names(missing, "and")}, which the command always gives'
        )
    for name in names:
        if not is_valid_fact(name, facts[name]):
            message = f'"observed" cannot have {format_value(facts[name])} for {name}'
            raise SkillError(message, FACT_TYPES_HELP)
    return facts


class ScriptedFiles:
    """Edits files in the temporary `workspace`, where the real comparison then finds them."""

    def __init__(self, workspace: str) -> None:
        self.workspace = Path(workspace)
        # The earlier contents of each changed file; None if it did not exist.
        self.histories: dict[str, list[bytes | None]] = {}

    def change_files(self, paths: Iterable[str]) -> None:
        for path in paths:
            file = self.workspace / path
            try:
                content = file.read_bytes() if file.exists() else None
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes((content or b"") + b"changed\n")
            except (OSError, ValueError) as error:
                reason = getattr(error, "strerror", error)
                raise SkillError(f"{path} cannot be changed: {reason}") from None
            self.histories.setdefault(path, []).append(content)

    def restore_files(self, paths: Iterable[str]) -> None:
        """Undo the last change to each of `paths`."""
        for path in paths:
            if not self.histories.get(path):
                raise SkillError(f"{path} cannot be restored, because no step has changed it")
            if (content := self.histories[path].pop()) is None:
                (self.workspace / path).unlink()
            else:
                (self.workspace / path).write_bytes(content)
