"""The basis of a transition, which is its kind of evidence, and requirements on bases."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from skillrt.base.json_types import JsonObject
from skillrt.engine.chart import Chart
from skillrt.engine.microstep import Microstep
from skillrt.expressions.guard import Clause, Guard, MissingFact, Not
from skillrt.expressions.js import JsError

from .policy import Requirement

BASES = ("claimed", "observed", "judged", "approved")
# The basis of a transition that no sender asked for and no gate decided, such as `on_done`.
ENFORCED = "enforced"


@dataclass(frozen=True)
class ReplayedTransition:
    """A transition from the leaves `origins` to the leaves `targets`, as the skill takes it.

    `exited` are the states that it leaves. `bases` holds all of its bases, and `basis`
    is the one that is counted. `claims` are the sender's fields that its guard read beside facts.
    """

    skill: str
    signal: str
    origins: tuple[str, ...]
    targets: tuple[str, ...]
    exited: tuple[str, ...]
    basis: str
    bases: frozenset[str]
    claims: tuple[str, ...]


def describe_transitions(trace: Sequence[JsonObject], step: JsonObject) -> list[JsonObject]:
    """Return the `transitions` of the attested `step`, from the engine's `trace` of it."""
    transitions = []
    for index, entry in enumerate(trace):
        if "to" in entry and "signal" in entry:
            is_sent = index == 0 and step["kind"] == "signal"
            is_answered = is_sent and any(answer["by"] for answer in step.get("answers", ()))
            basis = entry.get("basis") or ("claimed" if is_sent else ENFORCED)
            transition = {
                "signal": entry["signal"],
                "from": entry["from"],
                "to": list(entry.get("states") or [entry["to"]]),
                "basis": "approved" if is_answered else basis,
            }
            transitions.append(transition)
    return transitions


def classify_transition(
    microstep: Microstep, entry: JsonObject, logged_basis: str
) -> ReplayedTransition:
    """Return the accepted `microstep`, whose trace is `entry`, with its provable bases.

    The log says `observed` wherever a guard reads a fact. Here that holds only if the facts were
    necessary for the guard to pass.
    """
    plan = microstep.node.plan
    taken = [candidate.transition for candidate in plan.taken]
    claims, is_observed = set[str](), bool(microstep.observations or microstep.action_result)
    for transition in taken:
        if transition.guard and microstep.observations:
            fields = transition.guard.get_payload_fields() - microstep.facts.keys()
            # With a JSON report, a guard sees no field of the sender.
            if fields and not (transition.observe or {}).get("json"):
                claims |= fields
                is_observed &= _depends_on_facts(transition.guard, True, microstep)
    bases = {logged_basis, entry.get("basis", logged_basis)}
    if is_observed and (microstep.action_result or all(each.observe for each in taken)):
        bases.add("observed")
    elif not is_observed:
        bases.discard("observed")
    if "approved" in bases:
        bases.add("judged")  # A person's decision meets a requirement for a judge's.
    return ReplayedTransition(
        skill=plan.origin.chart.name,
        signal=entry["signal"],
        origins=tuple(plan.origin.leaf_paths),
        targets=tuple(plan.target.leaf_paths),
        exited=tuple(state.path for state in plan.origin.states if state not in plan.target.states),
        basis=logged_basis if logged_basis in bases else "claimed",
        bases=frozenset(bases or ["claimed"]),
        claims=tuple(sorted(claims)),
    )


def _depends_on_facts(guard: Guard, expected: bool, microstep: Microstep) -> bool:
    """Whether `guard` gives `expected` through a clause that reads facts and no claim."""
    if isinstance(guard, Not):
        return _depends_on_facts(guard.parts[0], not expected, microstep)
    leaf = microstep.node.origin.leaves[0].path
    context = microstep.initial_context | microstep.carried
    try:
        if bool(guard.test(microstep.payload, context, leaf)) != expected:
            return False
    except MissingFact, JsError:
        return False
    if isinstance(guard, Clause):
        fields = guard.get_payload_fields()
        return bool(fields) and fields <= microstep.facts.keys()
    return any(_depends_on_facts(part, expected, microstep) for part in guard.parts)


def check_requirements(
    requirements: Sequence[Requirement],
    transitions: Sequence[ReplayedTransition],
    charts: Collection[Chart],
) -> Iterator[str]:
    """Yield a reason for each of `requirements` that `transitions`, of `charts`, do not meet."""
    states = [state for chart in charts for state in chart.states.values()]
    names = {name for state in states for name in (state.path, *state.on)}
    for name, bases in requirements:
        required = f"required basis: {name} must be {' or '.join(bases)}"
        selected = [each for each in transitions if name in (each.signal, *each.exited)]
        if name not in names:
            yield f"{required}, but no skill of this run has such a state or signal"
        elif not selected:
            yield f"{required}, but the run has no such step"
        for each in dict.fromkeys(each for each in selected if each.bases.isdisjoint(bases)):
            reason = f"{required}, but {each.signal} in {', '.join(each.origins)} was {each.basis}"
            claims = ", ".join(each.claims)
            yield f"{reason} (its guard took {claims} from the sender)" if claims else reason
