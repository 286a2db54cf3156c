"""Runs an attested run's last command again, because a file's results can be forged."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence

from skillrt.base.json_types import EMPTY, JsonObject, JsonValue
from skillrt.effects import EffectError, Gates
from skillrt.effects.observation import render_command
from skillrt.engine.effect_requests import EffectRequest
from skillrt.expressions import js
from skillrt.expressions.guard import Clause, Guard

from .replay import ChildLoader, Replay, ReplayedStep

RERUN_KINDS = ("observation", "action", "script")
# After one of these options, as in `sh -c` and `node -e`, an argument is source code.
CODE_OPTION = re.compile(r"-[a-z]*[ce]|--eval|--command")
INERT_TEXT = re.compile(r"[\w./:-]+")
SKILL_DIRECTORY = re.compile("SKILL_DIR|skillDir")
TEMPLATE_TAG = re.compile(r"\{\{.*?\}\}+")


def _render_command(request: EffectRequest, context: JsonObject) -> list[str]:
    """Return the command of `request` for `context`, or [] if it cannot be rendered."""
    if not (request.transition and request.transition.observe):
        action = request.state.runtime_action or EMPTY
        return [action["command"], *action["args"]]
    try:
        return render_command(request.transition.observe, context, "SKILL_DIR")
    except EffectError:
        return []


def list_commands(replay: Replay) -> list[str]:
    """Return the command lines that `rerun_last_gate` runs."""
    requests = (each for step in replay.list_rerun_steps() for each in step.list_command_requests())
    return [shlex.join(_render_command(request, request.context)) for request in requests]


def runs_skill_code(replay: Replay) -> bool:
    """Return whether the rerun has a guard script, or a command that names a skill's directory."""
    requests = (request for step in replay.list_rerun_steps() for request in step.requests)
    has_script = any(request.kind == "script" for request in requests)
    return has_script or any(map(SKILL_DIRECTORY.search, list_commands(replay)))


def describe_rerun_inputs(replay: Replay) -> tuple[list[str], list[str]]:
    """Return the rerun's commands, and the recorded values that its checks compare facts with."""
    values = []
    for step in replay.list_rerun_steps():
        for request in step.list_command_requests():
            roots = {"payload": step.source.get("payload", EMPTY), "context": request.context}
            paths = sorted(set(_iter_read_paths(request, roots)))
            values += [json.dumps([path, js.find(roots, *path)], default=str) for path in paths]
    return list_commands(replay), values


def _iter_read_paths(request: EffectRequest, roots: JsonObject) -> Iterator[tuple[str, ...]]:
    signal, chart = request.transition and request.transition.signal, request.configuration.chart
    for transition in request.configuration.get_candidate_transitions():
        if transition.signal == signal and transition.guard:
            yield from _iter_guard_paths(transition.guard)
        if transition.signal == signal and transition.script:
            # What a script reads is not known, so each key that its source names is assumed.
            words = set(re.findall(r"\w+", chart.read_sources().get(transition.script, "")))
            yield from ((root, key) for root in roots for key in words.intersection(roots[root]))


def _iter_guard_paths(guard: Guard) -> Iterator[tuple[str, ...]]:
    yield from guard.reads if isinstance(guard, Clause) else ()
    for part in guard.parts:
        yield from _iter_guard_paths(part)


def _find_supplied_code(request: EffectRequest) -> str | None:
    """Return an argument of the command through which the file could choose what is executed."""
    if not (request.transition and request.transition.observe):
        return None
    sources, command = (
        request.transition.observe["shown"],
        _render_command(request, request.context),
    )
    constant_command = _render_command(request, _select_constant_context(request))
    for index, (source, argument) in enumerate(zip(sources, command, strict=False)):
        is_code = index == 0 or CODE_OPTION.fullmatch(command[index - 1])
        if not is_code or "{{" not in source or constant_command[index : index + 1] == [argument]:
            continue
        literal_text = INERT_TEXT.sub("", TEMPLATE_TAG.sub("", source))
        is_program = index == 0 or source.lstrip().startswith("{{")
        if "context" in source and (is_program or INERT_TEXT.sub("", argument) != literal_text):
            return str(source)
    return None


def _select_constant_context(request: EffectRequest) -> JsonObject:
    """Return the request's context with the skill's defaults, and "" for each other text."""
    defaults = request.configuration.chart.default_context
    blanked = {
        key: "" if isinstance(value, str) else None for key, value in request.context.items()
    }
    return {**blanked, **defaults}


def _get_exit_code(result: JsonObject) -> JsonValue:
    return js.find(result, "facts", "exit_code")


def rerun_last_gate(
    replay: Replay, runs: Sequence[JsonObject], load_child: ChildLoader, workspace: str
) -> list[str]:
    """Replay `runs` again with the last command gate performed in `workspace`. Return the reasons
    why they no longer succeed. `replay` is their replay with the recorded results.
    """
    steps = replay.list_rerun_steps()
    for request in (request for step in steps for request in step.list_command_requests()):
        if source := _find_supplied_code(request):
            return [
                f"rerun refused: the last gate's argument {source} would execute text from the "
                "file. Put the command in the skill, or pass --no-rerun"
            ]
    reasons = []

    def perform_effect(
        step: ReplayedStep, request: EffectRequest, recorded: JsonObject
    ) -> JsonObject:
        if request.kind not in RERUN_KINDS or not any(step.source is each.source for each in steps):
            return recorded
        result = Gates(request.configuration.chart, workspace)(request)
        # A judge, whose verdict is not asked for again, may be all that reads the status.
        actual, expected = _get_exit_code(result), _get_exit_code(recorded)
        if isinstance(actual, int) and (actual == 0) != (expected == 0):
            reasons.append(f"it exits with {actual}, but the file says {js.to_string(expected)}")
        return result

    rerun = Replay(runs, replay.runs[0].chart, load_child, perform_effect)
    details = [reason.partition(": ")[2] for reason in rerun.reasons[:1]]
    if not (causes := ". ".join([*reasons, *details])):
        return []
    commands = "; ".join(list_commands(replay))
    return [f"rerun failed: the last gate ({commands}) does not pass on the commit: {causes}"]
