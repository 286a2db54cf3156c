"""What an agent is shown: the prompts of the active states, and the signals that it can send.

Modules that only some runs need are imported on first use, to start faster.
"""

import os
from collections.abc import Sequence

from ..base.errors import SkillError
from ..base.json_types import EMPTY, JsonObject
from ..base.paths import get_config_path, read_config
from ..engine.chart import Chart, State, Transition
from ..engine.configuration import Configuration
from ..expressions.js import JsError, clone
from ..storage.snapshots import is_within
from ..templates.render import render
from .base_run import BaseRun, list_unfinished_leaves, merge_limits

REQUIRED_FIELDS = (
    "skill run_id job state states seq status prompt context tools model signals".split()
)
# These are in a view's JSON only if they have a value.
OPTIONAL_FIELDS = (
    "no_tools human_gate approval decision human_gates approvals paused archived progress "
    "notices children parent"
).split()


class View:
    """The state of `run`, as `docs/reference/mcp.md` describes it.

    `human_gate`, `decision` and `approval` are those of the first region that has one. While
    several regions are active, `human_gates` and `approvals` list those of all.
    """

    __slots__ = ("_context", *{*REQUIRED_FIELDS, *OPTIONAL_FIELDS} - {"context"})

    def __init__(self, run: BaseRun) -> None:
        chart, configuration, snapshot = run.chart, run.configuration, run.snapshot
        leaves, metadata = list_unfinished_leaves(configuration.leaves), snapshot.run_metadata
        self.skill = chart.name
        self.run_id = run.job.id
        self.job = run.job.name
        self.state = snapshot.state
        self.states = snapshot.states
        self.seq = snapshot.transition_seq
        self.status = run.status
        self.prompt = render_prompts(configuration, snapshot.context, run.latest)
        self._context = dict(select_visible_context(leaves, snapshot.context))
        tools = run.allowed_tools
        self.tools = tools or []
        self.no_tools = tools == []
        self.model = resolve_model(leaves)
        self.paused, self.archived = metadata.paused, metadata.archived
        self.notices = [*run.notices, *run.step_notices, *snapshot.state_metadata.blocked.values()]
        if chart is not run.latest:
            until = "" if self.archived else f", until {run.format_command('jobs upgrade')}"
            self.notices.append(
                f"The skill has changed. This run keeps the version it began with{until}."
            )
        self._add_questions(run)
        self._add_progress(run)
        self._add_unwritten_deliverables(run)
        self._add_related_runs(run)
        if self.status == "completed" and run.job.number and not self.archived:
            from .code_notices import describe_changes_since_gates

            self.notices += describe_changes_since_gates(run)

    def _add_questions(self, run: BaseRun) -> None:
        """Set what waits for a person, and the signals that their answers leave open."""
        snapshot, is_parallel = run.snapshot, len(self.states) > 1
        gates = [
            (leaf, snapshot.get_leaf_metadata(leaf.path).decision) for leaf in run.list_open_gates()
        ]
        requests = run.list_approval_requests()
        self.human_gate: JsonObject | None = clone(gates[0][0].human_gate) if gates else None
        self.decision = gates[0][1] if gates else None
        self.approval = requests[0] if requests else None
        self.approvals = requests if is_parallel else []
        self.human_gates = [
            {**clone(leaf.human_gate), "state": leaf.path, "decision": decision}
            for leaf, decision in gates
            if is_parallel
        ]
        self.signals = [
            describe_transition(transition, run.chart, snapshot.context)
            | ({"state": transition.owner} if is_parallel else EMPTY)
            for transition in run.configuration.get_candidate_transitions()
            if not any(
                is_within(leaf.path, transition.owner)
                and excludes_signal(decision, transition.signal)
                for leaf, decision in gates
                if decision
            )
        ]

    def _add_progress(self, run: BaseRun) -> None:
        self.progress: list[JsonObject] = []
        # A counter is a protected key.
        if run.snapshot.state_data or run.chart.protected_keys:
            from .progress import iter_progress

            self.progress += iter_progress(run.get_machine_snapshot(), run.jobs.get_time_ms())

    def _add_unwritten_deliverables(self, run: BaseRun) -> None:
        if run.snapshot.run_metadata.unwritten and not self.archived:
            from .projections import write_due_deliverables

            self.notices += [f"{path} is written now." for path in write_due_deliverables(run)]
            self.notices += [
                f"{failure['output'] or failure['template']} could not be written: "
                f"{failure['error']}. It will be tried again."
                for failure in run.snapshot.run_metadata.unwritten.values()
            ]

    def _add_related_runs(self, run: BaseRun) -> None:
        self.children: list[JsonObject] = []
        self.parent: JsonObject | None = None
        metadata = run.snapshot.run_metadata
        if not (metadata.children or metadata.parent):
            return
        from .children import describe_children, describe_parent, notify_parent

        self.children, notices = describe_children(run)
        self.notices += notices
        if metadata.parent:
            notify_parent(run)
            self.parent, notices = describe_parent(run, metadata.parent)
            self.notices += notices

    def __repr__(self) -> str:
        return f"View(skill={self.skill!r}, state={self.state!r}, status={self.status!r})"

    @property
    def context(self) -> JsonObject:
        """A copy of the visible context, so that changing it cannot change the run."""
        copy: JsonObject = clone(self._context)
        return copy

    def as_json(self) -> JsonObject:
        required = {
            name: self._context if name == "context" else getattr(self, name)
            for name in REQUIRED_FIELDS
        }
        return required | {
            name: value for name in OPTIONAL_FIELDS if (value := getattr(self, name))
        }


def excludes_signal(decision: JsonObject, signal: str) -> bool:
    """Whether the answer `decision` at a human gate rules out `signal`."""
    return decision.get("signal", signal) != signal or signal in decision.get("barred", ())


def select_visible_context(leaves: Sequence[State], context: JsonObject) -> JsonObject:
    """Return the part of `context` that is in the scope of any of `leaves`."""
    scope = merge_limits([leaf.scope for leaf in leaves])
    return context if scope is None else {key: context[key] for key in scope if key in context}


def render_prompts(configuration: Configuration, context: JsonObject, latest: Chart) -> str:
    """Return the prompt of the active leaf, or that of each region under a heading.

    The text comes from `latest`: new prompts apply even to a run that keeps an older behaviour.
    """
    paths_by_prompt: dict[str, list[str]] = {}
    for leaf in configuration.leaves:
        current = latest.states.get(leaf.path, leaf)
        current = leaf if current.children else current
        if len(configuration.leaves) > 1 and (leaf.completes or leaf.outcome):
            # An inherited prompt would ask for work that this region has finished.
            is_inherited = current.parent and current.prompt is current.parent.prompt
            if is_inherited or current.prompt is None:
                paths_by_prompt.setdefault("Finished.", []).append(leaf.path)
                continue
        prompt = render_prompt(latest, current, select_visible_context([leaf], context))
        paths_by_prompt.setdefault(prompt, []).append(leaf.path)
    if len(configuration.leaves) == 1:
        return prompt
    sections = (f"## {', '.join(paths)}\n{text.strip()}" for text, paths in paths_by_prompt.items())
    return "\n\n".join(sections)


def render_prompt(chart: Chart, leaf: State, context: JsonObject) -> str:
    """Return the prompt of `leaf`, or a sentence that says why it has none."""
    if leaf.prompt is None:
        return f"The run is in state {leaf.path}."
    variables = {
        "context": select_visible_context([leaf], context),
        "state": leaf.path,
        "activeStatePath": leaf.path.split("."),
        "manifest": chart.manifest,
        "skillDir": os.path.abspath(chart.script_directory),
    }
    try:
        return render(leaf.prompt, variables)
    except JsError as error:
        return f"The prompt of {leaf.path} cannot be shown with this context: {error}"


def resolve_model(leaves: Sequence[State]) -> JsonObject | None:
    """Return the first `model` of `leaves`, with the name that the user configured for its tier."""
    model = next((leaf.model for leaf in leaves if leaf.model is not None), None)
    if model is None:
        return None
    models = read_config().get("models", EMPTY)
    if not isinstance(models, dict):
        raise SkillError(f'"models" in {get_config_path()} must map tiers to model names')
    name = models.get(model["tier"])
    return {**model, "name": name} if name else dict(model)


def describe_transition(transition: Transition, chart: Chart, context: JsonObject) -> JsonObject:
    """Return the entry of `transition` in a view's `signals`."""
    details = {
        "contract": transition.contract and clone(transition.contract["fields"]),
        "observe": transition.observe and transition.observe["shown"],
        "script": transition.script,
        "judgment": transition.judgment and transition.judgment["criterion"],
        "invoke": transition.invoke,
    }
    return {
        "signal": transition.signal,
        "target": transition.target,
        "guard": transition.guard_text,
        "fields": _list_requested_fields(transition, chart, context),
        **{name: value for name, value in details.items() if value},
    }


def _list_requested_fields(
    transition: Transition, chart: Chart, context: JsonObject
) -> dict[str, str]:
    """Return the payload fields of `transition`, without context keys that it cannot change."""
    declared = transition.contract["fields"] if transition.contract else None
    used = {*(declared or ()), *(transition.guard.get_payload_fields() if transition.guard else ())}

    def is_requested(key: str) -> bool:
        is_writable = declared is None and not chart.is_locked(key, context)
        return is_writable or key in used or key not in chart.context_keys

    fields = transition.fields.items()
    return {name: kind for name, kind in fields if is_requested(name.partition(".")[0])}
