"""Replays attested runs against given skills, with no store.

Only the inputs come from the file: signals, payloads, answers, times and effect results. States,
contexts, bases, and each child's input and outcome are computed.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from skillrt.base.errors import SkillError
from skillrt.base.json_types import EMPTY, JsonObject
from skillrt.effects.outputs import iter_output_patterns
from skillrt.engine.chart import BYPASS_STATE, CHILD_ENDED, START_ACTIVITIES, Chart
from skillrt.engine.configuration import resolve_configuration
from skillrt.engine.effect_requests import EffectRequest
from skillrt.engine.process import (
    find_due_timer,
    find_unstarted_state,
    process_event,
    start_machine,
)
from skillrt.engine.results import Step
from skillrt.runs.base_run import BaseRun
from skillrt.runs.evidence import GATE_EFFECT_KINDS
from skillrt.runs.forced_moves import create_forced_microstep
from skillrt.runs.gate_choices import get_gate_signals
from skillrt.runs.human_gates import check_gate_signal, create_decision
from skillrt.storage.records import Record
from skillrt.storage.snapshots import RunSnapshot

from .bases import ReplayedTransition, classify_transition, describe_transitions

# A run reads the clock once to fire timers, and again to decide the signal.
TIMER_TOLERANCE_MS = 1000

# Returns the skill that a request invokes as the run with this id, or None if it has no statechart.
type ChildLoader = Callable[[EffectRequest, str | None], Chart | None]
# Returns the result to use for a step's request, given the recorded one.
type ResultHook = Callable[[ReplayedStep, EffectRequest, JsonObject], JsonObject]


@dataclass(eq=False)
class ReplayedStep:
    """The attested step `source`, with the `requests` that the skill made to decide it."""

    source: JsonObject
    requests: list[EffectRequest] = field(default_factory=list)
    trace: Sequence[JsonObject] = ()
    transitions: list[ReplayedTransition] = field(default_factory=list)

    @property
    def is_gate(self) -> bool:
        has_effect = any(request.kind in GATE_EFFECT_KINDS for request in self.requests)
        return has_effect or any("judged" in each.bases for each in self.transitions)

    def list_command_requests(self) -> list[EffectRequest]:
        """Return the requests that run a command."""
        return [
            request
            for request in self.requests
            if request.kind == "observation"
            or (request.kind == "action" and "command" in (request.state.runtime_action or EMPTY))
        ]


class ReplayedRun(BaseRun):
    """The attested run `source` on `chart`. It has no store, so it only supports reading."""

    def __init__(self, source: JsonObject, chart: Chart) -> None:
        self.source = source
        self._chart = self.latest = chart
        self.snapshot = RunSnapshot()
        self._chart_behaviour = self.snapshot.behaviour
        self.is_complete = False

    def format_command(self, verb: str) -> str:
        return f"`skillc {verb}`"

    @property
    def outcome(self) -> str | None:
        """As `Configuration.outcome`, but None if the run is bypassed or was not replayed whole."""
        is_finished = self.is_complete and self.status == "completed"
        return self.configuration.outcome if is_finished else None


class _StepMismatchError(Exception):
    """The skill does not take a step as the file describes it."""


class Replay:
    """The replay of the first of `runs` on `chart`, and of the others as its descendants.

    `reasons` says why the runs are not valid or did not succeed. In `steps`, a child's steps follow
    the one that invoked it.
    """

    def __init__(
        self,
        runs: Sequence[JsonObject],
        chart: Chart,
        load_child: ChildLoader,
        replace_result: ResultHook | None = None,
    ) -> None:
        self.reasons: list[str] = []
        self.steps: list[ReplayedStep] = []
        self.runs: list[ReplayedRun] = []
        self._load_child, self._replace_result = load_child, replace_result
        self._unclaimed_sources = {run["run_id"]: run for run in runs[1:]}
        self._children: dict[str, ReplayedRun] = {}
        self._callers: list[str] = []
        start_context = runs[0]["steps"][0].get("payload", EMPTY)
        self.overrides = sorted(chart.find_overrides(start_context))
        root = self._replay_run(runs[0], chart, start_context)
        if root.is_complete and root.outcome != "success":
            self.reasons.append(f"no successful end: the run {_describe_end(root)}")
        if not self.reasons and len(self.runs) < len(runs):
            self.reasons.append("edited file: it holds a run that no step invokes")

    @property
    def is_complete(self) -> bool:
        """Whether every step of every run was replayed."""
        return all(run.is_complete for run in self.runs)

    def list_output_patterns(self) -> list[str]:
        """Return the patterns of the runs' reports and deliverables."""
        patterns = (iter_output_patterns(run.chart, run.snapshot.context) for run in self.runs)
        return sorted(set().union(*patterns))

    def list_rerun_steps(self) -> list[ReplayedStep]:
        """Return the last step that ran a command: by order, and by time if that is another.

        Editing a time therefore cannot exempt a gate from being rerun.
        """
        steps = [step for step in reversed(self.steps) if step.list_command_requests()]
        newest = max(steps, key=lambda step: step.source["time"], default=None)
        return list(dict.fromkeys([steps[0], newest])) if newest else []

    def _replay_run(self, source: JsonObject, chart: Chart, context: JsonObject) -> ReplayedRun:
        run = ReplayedRun(source, chart)
        self.runs.append(run)
        if source["skill"] != chart.name:
            self.reasons.append(f"another skill: the run is of {source['skill']}, not {chart.name}")
            return run
        steps = source["steps"]
        upgrades = (index for index, step in enumerate(steps) if step["kind"] == "upgrade")
        # Another version's steps must be accepted too, but may have had other names and bases.
        first_exact = (
            max(upgrades, default=0) if source["version"] == chart.behaviour else len(steps)
        )
        # By invoking state or transition: why its latest child is not acceptable, or "".
        child_problems: dict[object, str] = {}
        self._callers.append(chart.name)
        try:
            for index, step in enumerate(steps):
                if (step["kind"] == "start") != (index == 0):
                    raise _StepMismatchError("only the first step starts a run")
                if step["kind"] in ("start", "signal", "trigger"):
                    replayed = self._replay_event(run, step, context, child_problems)
                    if index >= first_exact:
                        _require_same_transitions(step, replayed.trace)
                else:
                    _replay_intervention(run, step)
            run.is_complete = True
        except (_StepMismatchError, SkillError) as error:
            cause = "edited step" if index >= first_exact else "step of another version"
            name = step.get("signal") or step.get("trigger", [step["kind"]])[-1]
            self.reasons.append(f"{cause}: step {index + 1} ({name}) of {chart.name}: {error}")
        self._callers.pop()
        self.reasons += filter(None, child_problems.values())
        return run

    def _replay_event(
        self, run: ReplayedRun, step: JsonObject, context: JsonObject, problems: dict[object, str]
    ) -> ReplayedStep:
        replayed = ReplayedStep(step)
        is_activity_start = step.get("trigger", [""])[-1] == START_ACTIVITIES and run.snapshot.seq
        if is_activity_start and not find_unstarted_state(run.get_machine_snapshot()):
            return replayed  # The states were entered normally, not placed by an upgrade.
        decide = self._prepare_event(run, step, context)
        recorded, results = list(step.get("results", ())), list[JsonObject]()
        invocations: list[tuple[EffectRequest, Chart, str]] = []
        while not isinstance(outcome := decide(results), Step):
            replayed.requests.append(outcome)
            result = _pop_result(recorded, outcome)
            if outcome.kind == "child" and "error" not in result:
                result = self._name_child(outcome, result, invocations)
            elif self._replace_result:
                result = self._replace_result(replayed, outcome, result)
            results.append(result)
        if not outcome.accepted:
            raise _StepMismatchError(outcome.reason or "the skill refuses it")
        replayed.trace = outcome.trace
        moves = zip(outcome.list_microsteps(), outcome.trace, strict=True)
        accepted = [move for move in moves if "to" in move[1] and "signal" in move[1]]
        logged = describe_transitions(outcome.trace, step)
        replayed.transitions = [
            classify_transition(*move, each["basis"])
            for move, each in zip(accepted, logged, strict=True)
        ]
        self.steps.append(replayed)
        trigger = step["trigger"] if step["kind"] == "trigger" else ()
        run.snapshot.apply(Record(trigger=trigger, microsteps=outcome.trace))
        for request, chart, run_id in invocations:
            # A retry replaces the earlier child, but a loop's next item does not.
            loops = (state.for_each for state in request.state.iter_ancestors() if state.for_each)
            indexes = [request.context.get(loop.index_name) for loop in loops]
            key = (request.transition or request.state, *indexes)
            problems[key] = self._replay_child(run, request, chart, run_id)
        return replayed

    def _prepare_event(
        self, run: ReplayedRun, step: JsonObject, context: JsonObject
    ) -> Callable[[list[JsonObject]], Step | EffectRequest]:
        """Check the run's own rules for `step`, and return the function that decides it."""
        now = step["time"]
        if step["kind"] == "start":
            return lambda results: start_machine(run.chart, context, results, now)
        if run.snapshot.run_metadata.paused:
            raise _StepMismatchError("the run was paused")
        if step["kind"] not in step:
            raise _StepMismatchError(f"it names no {step['kind']}")
        machine = run.get_machine_snapshot()
        if step["kind"] == "trigger":
            event = step["trigger"][0], step["trigger"][1]
            fields = self._create_trigger_payload(run, *event, now)
            return lambda results: process_event(machine, event, fields, results, now)
        if state := find_unstarted_state(machine):
            raise _StepMismatchError(f"{state.path} had not started")
        # A timer may become due while a gate runs.
        timer = None if step.get("results") else find_due_timer(machine, now - TIMER_TOLERANCE_MS)
        fired = process_event(machine, timer, EMPTY, (), now) if timer else None
        if timer and isinstance(fired, Step) and fired.accepted:
            raise _StepMismatchError(f'the timer "{timer[1]}" of {timer[0]} was due before it')
        _require_answers(run, step)
        payload = step.get("payload", EMPTY)
        return lambda results: process_event(machine, step["signal"], payload, results, now)

    def _create_trigger_payload(
        self, run: ReplayedRun, path: str, name: str, now: int
    ) -> JsonObject:
        data = run.snapshot.state_data.get(path, EMPTY)
        if name == CHILD_ENDED and "child" in data and "is_consumed" not in data["child"]:
            child = self._children.get(data["child"]["key"])
            outcome = "success" if child and child.outcome == "success" else "failure"
            return {"outcome": outcome, "child": child.snapshot.context if child else {}}
        unstarted = find_unstarted_state(run.get_machine_snapshot())
        is_starting = name == START_ACTIVITIES and unstarted and unstarted.path == path
        if not is_starting and data.get("timers", EMPTY).get(name, now + 1) > now:
            raise _StepMismatchError(f'"{name}" was not due in {path}')
        return EMPTY

    def _name_child(
        self,
        request: EffectRequest,
        recorded: JsonObject,
        invocations: list[tuple[EffectRequest, Chart, str]],
    ) -> JsonObject:
        """Return the result of `request`. Only the child's run id is taken from `recorded`."""
        run_id = recorded.get("child_run_id")
        chart = self._load_child(request, run_id if isinstance(run_id, str) else None)
        if chart is None:
            return {"child_run_id": None, "key": ""}
        if chart.name in self._callers:
            raise _StepMismatchError(f"{chart.name} invokes itself")
        if str(run_id) in self._children:
            raise _StepMismatchError(f"the run {run_id} is used for two children")
        invocations.append((request, chart, str(run_id)))
        return {"child_skill_id": chart.name, "child_run_id": str(run_id), "key": str(run_id)}

    def _replay_child(
        self, parent: ReplayedRun, request: EffectRequest, chart: Chart, run_id: str
    ) -> str:
        """Replay the child that `request` invokes. Return why it is not acceptable, or ""."""
        subject = f"{chart.name}, which {parent.chart.name} invokes in {request.state.path},"
        source = self._unclaimed_sources.pop(run_id, None)
        if source is None:
            return f"unfinished child: {subject} has no run in the file"
        context = request.payload
        if request.transition:
            context = chart.filter_inherited_context(
                parent.snapshot.context, parent.chart.locked_keys
            )
        child = self._children[run_id] = self._replay_run(source, chart, context)
        # A state's `on_error` handles a failure, but nothing waits for a transition's child.
        is_handled = child.outcome == "success" or (child.outcome and not request.transition)
        if is_handled or not child.is_complete:
            return ""
        cause = "failed child" if child.outcome else "unfinished child"
        return f"{cause}: {subject} {_describe_end(child)}"


def _describe_end(run: ReplayedRun) -> str:
    states = ", ".join(run.snapshot.states)
    if run.outcome == "undecided":
        return f"ended in {states}, which has no `outcome`"
    return f"ended in {states}, a failure" if run.outcome else f"is {run.status} in {states}"


def _pop_result(recorded: list[JsonObject], request: EffectRequest) -> JsonObject:
    for index, result in enumerate(recorded):
        if result["kind"] in (request.kind, "error"):
            value: JsonObject = recorded.pop(index)["value"]
            return value
    raise _StepMismatchError(f"the skill needs a result ({request.kind}) that the file lacks")


def _require_same_transitions(step: JsonObject, trace: Sequence[JsonObject]) -> None:
    def format_transitions(transitions: Sequence[JsonObject]) -> str:
        texts = (f"{t['from']} to {', '.join(t['to'])} ({t['basis']})" for t in transitions)
        return ", then ".join(texts) or "no transition"

    recorded, expected = step.get("transitions", []), describe_transitions(trace, step)
    if recorded != expected:
        raise _StepMismatchError(
            f"the file says {format_transitions(recorded)}, "
            f"but the skill gives {format_transitions(expected)}"
        )


def _require_answers(run: ReplayedRun, step: JsonObject) -> None:
    """Interpret the `answers` of `step` as the skill does, and check its signal against them."""
    gates = {leaf.path: leaf for leaf in run.list_open_gates()}
    decisions: dict[str, JsonObject | None] = dict.fromkeys(gates)
    for answer in step.get("answers", ()):
        leaf = gates.get(answer["state"])
        if not (leaf and leaf.human_gate and step["signal"] in get_gate_signals(leaf)):
            raise _StepMismatchError(f"{answer['state']} asks no question about this signal")
        if leaf.human_gate.get("in_person") and not answer["by"]:
            raise _StepMismatchError(f"{leaf.path} accepts only an answer in person")
        decisions[leaf.path] = create_decision(
            run, leaf, answer["choice"], answer["by"], approved=answer["approved"]
        )
    for path, decision in decisions.items():
        run.snapshot.apply(run.snapshot.create_leaf_record(path, {"decision": decision}))
    refusal = check_gate_signal(run, step["signal"], step.get("payload", EMPTY))
    if refusal is not None:
        raise _StepMismatchError(refusal.reason)


def _replay_intervention(run: ReplayedRun, step: JsonObject) -> None:
    """Apply a pause, resumption, bypass or upgrade. None of them may skip a state."""
    snapshot, kind, states = run.snapshot, step["kind"], step.get("states", [])
    record = Record(
        run_metadata={"paused": kind == "pause"} if kind in ("pause", "resume") else EMPTY
    )
    if kind == "bypass":
        if not run.chart.strict or run.status != "active":
            raise _StepMismatchError("only an active run of a strict skill can be bypassed")
        targets = (leaf.bypass_target for leaf in run.configuration.leaves)
        options = [resolve_configuration(run.chart, [target]) for target in targets]
        target = next((each for each in options if each.leaf_paths == states), options[0])
        move = create_forced_microstep(BYPASS_STATE, snapshot.state, target, snapshot.state_data)
        record = Record(microsteps=[move], state_metadata={"bypassed_from": snapshot.state})
    elif kind == "resume" and run.status == "bypassed":
        origin = snapshot.state_metadata.bypassed_from or snapshot.previous_state
        target = resolve_configuration(run.chart, snapshot.suspended.get("states", [origin]))
        state_data = snapshot.suspended.get("state_data", EMPTY)
        record.microsteps = [
            create_forced_microstep("RUN_RESUMED", snapshot.state, target, state_data)
        ]
    snapshot.apply(record)
    if states != snapshot.states:
        raise _StepMismatchError(
            f"it leaves the run in {', '.join(states)}, "
            f"but the skill's own steps lead to {', '.join(snapshot.states)}"
        )
