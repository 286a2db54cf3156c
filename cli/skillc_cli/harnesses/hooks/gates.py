"""Denying the signals of a human gate until the user has answered."""

from collections.abc import Iterable, Sequence
from contextlib import suppress

from skillrt.base.errors import SkillError
from skillrt.base.paths import get_store_url
from skillrt.engine.chart import Chart, State
from skillrt.engine.configuration import resolve_configuration

from ...base.terminal import quote
from ...operations.target import Target
from .bindings import Binding
from .invocations import SIGNAL_VERBS, SkillcInvocation
from .messages import describe_question
from .run_access import create_target, get_bound_store_url

UNEXPANDED_NAMES = (
    "Write out the names of the skill and the job, so that a human gate can be checked."
)


def get_block_reason(invocations: list[SkillcInvocation], bindings: list[Binding]) -> str | None:
    """Return why the signals in `invocations` may not be sent yet. Their runs need not be bound."""
    # For each run: the leaves that may be active after the line's earlier commands, and those of
    # them that these commands may have entered.
    leaves_by_run: dict[tuple[str, str | None], tuple[set[State], set[State]]] = {}
    # A run can keep a gate that its skill no longer has.
    gated_skills = {binding.skill for binding in bindings if binding.run.has_gates}
    for invocation in invocations:
        if invocation.verb not in (*SIGNAL_VERBS, "invoke"):
            continue
        try:
            target = create_target(invocation)
        except SkillError, OSError:
            if "$" in invocation.skill and gated_skills:
                return UNEXPANDED_NAMES
            continue  # The command will fail in the same way.
        chart, key = target.chart, (target.chart.name, target.job)
        if invocation.verb == "invoke":
            if not target.job:
                initial_leaves = _resolve_leaves(chart, chart.initial)
                leaves_by_run[key] = set(initial_leaves), set(initial_leaves)
        elif chart.name in gated_skills or any(state.human_gate for state in chart.states.values()):
            leaves, entered = leaves_by_run.get(key, (set(), set()))
            if invocation.is_in_loop or any(leaf.human_gate for leaf in entered):
                return f"These signals could pass a human gate of {chart.name}. Send them singly."
            if not leaves:
                if reason := _check_open_gates(target, invocation, bindings, leaves):
                    return reason
                # Of the later signals, any could be one that an open gate blocks.
                entered = {leaf for leaf in leaves if leaf.human_gate}
            reached = _find_reachable_leaves(chart, leaves, _get_known_signal(invocation))
            leaves_by_run[key] = leaves | reached, entered | reached
    return None


def _check_open_gates(
    target: Target, invocation: SkillcInvocation, bindings: list[Binding], leaves: set[State]
) -> str | None:
    """Return why `target`'s run may not take the signal now. Add its active leaves to `leaves`."""
    chart = target.chart
    command = f"skillc state {chart.name}" + (f" --job {quote(target.job)}" if target.job else "")
    read_hint = f"Read the run with `{command}` before you send it a signal."
    if "$" in (target.job or ""):
        return UNEXPANDED_NAMES
    urls = [get_bound_store_url(binding) for binding in bindings if binding.skill == chart.name]
    # The command is not yet allowed, so the hook connects to no server that only it names.
    if target.store not in (None, get_store_url(), *urls):
        return read_hint
    target.store = target.store or next(iter(urls), None)
    run_id, active, answered = _read_leaves(target)
    leaves.update(active)
    signal = _get_known_signal(invocation)
    handling_leaves = [
        leaf for leaf in active if any(signal in each.on for each in leaf.iter_ancestors())
    ]
    # A signal that only other regions take does not concern a gate.
    for leaf in handling_leaves or active:
        # The run itself refuses a signal that contradicts an answer.
        if leaf.human_gate and leaf.path not in answered:
            is_bound = any(binding.run_id == run_id for binding in bindings)
            sentences = [
                f"{chart.name} is in {leaf.path}, a human gate, and the user has not answered.",
                *([] if is_bound else [read_hint]),  # Only a bound conversation records answers.
                describe_question(chart.name, leaf.human_gate),
            ]
            return " ".join(sentences)
    return None


def _read_leaves(target: Target) -> tuple[str | None, Sequence[State], list[str]]:
    """Return the id of `target`'s run, its active leaves, and the paths of the answered ones."""
    if target.has_store:
        with target as jobs:
            job = None
            with suppress(SkillError):  # The line starts this job, or fails.
                job = jobs.find(target.job)
            if job:
                run = jobs.load(job)
                run.advance()
                get_metadata = run.snapshot.get_leaf_metadata
                answered = [path for path in run.snapshot.states if get_metadata(path).decision]
                return job.id, run.configuration.leaves, answered
    return None, _resolve_leaves(target.chart, target.chart.initial), []


def _get_known_signal(invocation: SkillcInvocation) -> str | None:
    is_unknown = invocation.verb == "answer" or "$" in invocation.argument
    return None if is_unknown else invocation.argument


def _resolve_leaves(chart: Chart, path: str) -> list[State]:
    """Return the leaves that entering the state `path` activates inside it."""
    leaves = resolve_configuration(chart, [path]).leaves
    return [leaf for leaf in leaves if chart.states[path] in leaf.iter_ancestors()]


def _find_reachable_leaves(chart: Chart, leaves: Iterable[State], signal: str | None) -> set[State]:
    """Return the leaves that `signal`, or with None any signal, may enter from `leaves`.

    This over-approximates the transitions that the runtime then takes by itself.
    """
    reached: set[State] = set()
    pending = [path for leaf in leaves for path in _list_targets(leaf, signal)]
    while pending:
        path = pending.pop()
        # A run on an earlier version may name a state that `chart` no longer has.
        for leaf in set(_resolve_leaves(chart, path) if path in chart.states else ()) - reached:
            reached.add(leaf)
            ancestors = list(leaf.iter_ancestors())
            actions = (action for state in ancestors for action in state.on_enter)
            if leaf.runtime_action or any("emit_signal" in action for action in actions):
                pending += _list_targets(leaf, None)
            if leaf.completes or any(state.for_each or state.invoke for state in ancestors):
                for state in ancestors:
                    pending += (each.target for rule in state.triggers.values() for each in rule)
                    pending += [state.initial] if state.for_each and state.initial else []
    return reached


def _list_targets(leaf: State, signal: str | None) -> list[str]:
    targets = []
    for state in leaf.iter_ancestors():
        for name, alternatives in state.on.items():
            for transition in alternatives if signal in (None, name) else ():
                judgment = transition.judgment or {}
                escalation_target = (judgment.get("escalate") or {}).get("target")
                targets += [transition.target, judgment.get("fallback_target"), escalation_target]
    return [target for target in targets if target]
