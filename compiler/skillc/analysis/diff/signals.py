"""Compares what each signal does in each state: which payloads pass, and where they lead."""

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

from ... import ir
from ...base.witness import Witness
from ...semantics.infer import list_required_fields
from ..graphs import compute_distances
from ..logic.clauses import reads_event
from ..logic.formulas import Formula, Scope, any_of
from ..logic.terms import get_canonical_form
from ..messages import join_names
from ..queries import get_transition_key
from ..search.checks import Route
from .access import ContextAccess
from .changes import VersionPair
from .gates import iter_gate_differences, strip_unshared_gates
from .leaves import Alternatives, iter_arcs, iter_event_pairs, list_successful_ends
from .results import Change, Example


def get_guard_form(guard: ir.Guard | None, owner: str) -> Hashable:
    """Return the canonical form of `guard`, with `owner` if it reads its state or signal."""
    return guard and (get_canonical_form(guard.tree, guard.text), reads_event(guard.tree) and owner)


def get_assignment_forms(assignments: ir.Assignments) -> dict[str, Hashable]:
    return {key: get_canonical_form(each.tree, each.text) for key, each in assignments.items()}


def select_read_assignments(
    access: ContextAccess, assignments: ir.Assignments
) -> dict[str, Hashable]:
    """Return the form of each of `assignments` whose key a gate reads."""
    return get_assignment_forms({k: each for k, each in assignments.items() if access.is_read(k)})


def compare_assignments(
    access: ContextAccess, state: str, label: str, old: ir.Assignments, new: ir.Assignments
) -> Iterator[Change]:
    """Yield each key whose expression under `label` differs. One that is read is undecided."""
    before, after = get_assignment_forms(old), get_assignment_forms(new)
    for key in {**before, **after}:
        if before.get(key) != after.get(key):
            old_text, new_text = (
                each[key].text if key in each else "nothing" for each in (old, new)
            )
            message = f"{label} writes {new_text} to context.{key}, and wrote {old_text}"
            change = Change("assign", state, message, breaking=key in after)
            yield change.mark_undecided() if access.is_read(key) else change


def get_fingerprint(skill: ir.Skill, alternatives: Alternatives) -> list[object]:
    """Return a value that is equal for `alternatives` with the same checks and targets."""
    return [
        (
            get_guard_form(each.guard, each.owner),
            [skill.states_by_path[target].initial_leaf for _, target in each.iter_targets()],
            ir.to_data([each.payload_contract, each.observe, each.judgment, each.invoke]),
            (each.guardFunction, each.reenter, each.allow_changes),
            get_assignment_forms(each.assign),
        )
        for each in alternatives
    ]


@dataclass
class Effect:
    """The formulas for the payloads that the two versions treat differently.

    `diverts` is whether `looser` includes payloads that had another target.
    """

    tighter: list[Formula] = field(default_factory=list)
    looser: list[Formula] = field(default_factory=list)
    diverts: bool = False
    retargeted: list[tuple[str | None, str, Formula]] = field(default_factory=list)
    pairs: list[tuple[Route, Route]] = field(default_factory=list)


class SignalComparer:
    """Describes how the signals of `versions` differ, with examples."""

    def __init__(self, versions: VersionPair) -> None:
        self.versions = versions
        self.old, self.new = versions.old.skill, versions.new.skill
        self.has_differences = False

    def compare_signals(self) -> Iterator[Change]:
        """Yield the changes to each signal; those of a parent state once, at the parent."""
        visited: set[Hashable] = set()
        for leaf in self.versions.common_leaves:
            for old, new in iter_event_pairs(self.old, self.new, leaf):
                if (key := tuple(map(id, (*old, *new)))) not in visited:
                    visited.add(key)
                    if get_fingerprint(self.old, old) != get_fingerprint(self.new, new):
                        self.has_differences = True
                        yield from self._compare_signal(leaf, old, new)

    def _compare_signal(self, leaf: str, old: Alternatives, new: Alternatives) -> Iterator[Change]:
        versions, first = self.versions, (old or new)[0]
        signal, scope = first.signal, versions.create_scope(leaf)
        state = max((each[0].owner for each in (old, new) if each), key=len)
        targets = join_names((each.target for each in old or new), "or")
        if not old:
            yield Change("signal-added", state, f"new; it leads to {targets}", signal=signal)
            return
        if not new:
            formula = any_of(*(r.formula for r in versions.interpret(self.old, old, scope).routes))
            change = Change("signal-removed", state, f"gone; it led to {targets}", signal=signal)
            witness = versions.find_witness(leaf, first, formula)
            yield replace(change, breaking=versions.solver.may_hold(formula), witness=witness)
            return
        stripped = strip_unshared_gates(old, new), strip_unshared_gates(new, old)
        effect = self.compute_effect(*stripped, scope, scope, self.new)
        for change in self._compare_gates(state, old, new, effect.pairs):
            yield replace(change, state=state, signal=signal)
        for old_target, target, formula in effect.retargeted:
            change = Change("alternative-added", state, f"what was refused can lead to {target}")
            if old_target:
                change = Change(
                    "target", state, f"leads to {target} where it led to {old_target}", True
                )
            example, witness = self._find_evidence(leaf, first, formula)
            yield replace(change, signal=signal, example=example, witness=witness)
        forms = [[get_guard_form(each.guard, each.owner) for each in side] for side in (old, new)]
        contracts = [ir.to_data([each.payload_contract for each in side]) for side in (old, new)]
        has_same_guards = forms[0] == forms[1]
        subject = (
            "the contract" if has_same_guards and contracts[0] != contracts[1] else "the guard"
        )
        if result := self.classify_effect(effect, leaf, state, first, subject):
            texts = ([each.guard.source for each in side if each.guard] for side in (old, new))
            yield result if has_same_guards else replace(result, old=next(texts), new=next(texts))
            if notes := self._describe_payload_changes(old, new):
                message = "it " + join_names(notes, "and")
                yield Change("payload-type", state, message, result.breaking, signal=signal)

    def _compare_gates(
        self, state: str, old: Alternatives, new: Alternatives, pairs: list[tuple[Route, Route]]
    ) -> Iterator[Change]:
        """Yield the changes to gates and assignments between the routes that one payload takes."""
        old_sources, new_sources = ({get_transition_key(t): t for t in each} for each in (old, new))
        for old_route, new_route in pairs:
            before = old_sources[get_transition_key(old_route.transition)]
            after = new_sources[get_transition_key(new_route.transition)]
            # Other pairs are different alternatives, whose gates need not correspond.
            if old_route.target == new_route.target or len(old) == len(new) == 1:
                yield from iter_gate_differences(before, after)
                if before.alternative_index == after.alternative_index:
                    access = self.versions.old_access
                    yield from compare_assignments(
                        access, state, "assign", before.assign, after.assign
                    )

    def compute_effect(
        self,
        old: Alternatives,
        new: Alternatives,
        old_scope: Scope,
        new_scope: Scope,
        new_skill: ir.Skill,
    ) -> Effect:
        """Return how alternatives `new` differ from `old`. `new_skill` resolves their targets."""
        sides = []
        for skill, alternatives, scope in ((self.old, old, old_scope), (new_skill, new, new_scope)):
            outcomes = self.versions.interpret(skill, alternatives, scope, [*old, *new])
            # Fallbacks and escalations count as refusals here; `Simulation` compares them.
            detours = (route.formula for route in outcomes.routes if route.detour)
            routes = [(route, route.formula) for route in outcomes.routes if not route.detour]
            sides.append([*routes, (None, any_of(outcomes.refused, *detours))])
        old_targets, new_targets = ({route.target for route, _ in side if route} for side in sides)
        effect = Effect()
        overlaps = self.versions.iter_overlaps(*sides)
        for before, after, formula in sorted(overlaps, key=lambda each: bool(each[0] and each[1])):
            if after is None:
                effect.tighter.append(formula)
            elif before is None:
                if after.target in old_targets or old_targets.isdisjoint(new_targets):
                    effect.looser.append(formula)
                else:
                    effect.retargeted.append((None, after.target, formula))
            else:
                effect.pairs.append((before, after))
                if before.target == after.target:
                    continue
                if after.target not in old_targets:
                    effect.retargeted.append((before.target, after.target, formula))
                elif self._is_nearer_to_success(before, after):
                    effect.looser.append(formula)
                    effect.diverts = True
                else:
                    effect.tighter.append(formula)
        return effect

    def _is_nearer_to_success(self, old: Route, new: Route) -> bool:
        """Whether the route `new` is nearer to success than `old`, or as near and guarded."""
        before, after = (self._distances.get(each.target, math.inf) for each in (old, new))
        return after < before or (after == before and new.transition.guard is not None)

    @cached_property
    def _distances(self) -> dict[str, int]:
        return compute_distances(
            list_successful_ends(self.old), iter_arcs(self.old, has_detours=False)
        )

    def _find_evidence(
        self, leaf: str, first: ir.Transition, formula: Formula
    ) -> tuple[Example | None, Witness | None]:
        example = self.versions.find_example(formula)
        return example, self.versions.find_witness(leaf, first, formula) if example else None

    def classify_effect(
        self, effect: Effect, leaf: str, state: str, first: ir.Transition, subject: str
    ) -> Change | None:
        """Return the `guard-*` change for `effect`, or None if it is neither tighter nor looser.

        A direction that has no example and is not refuted is undecided.
        """
        evidence = {
            name: self._find_evidence(leaf, first, any_of(*formulas))
            for name, formulas in (("looser", effect.looser), ("tighter", effect.tighter))
            if formulas
        }
        if not evidence:
            return None
        examples = {name: each for name, (each, _) in reversed(evidence.items()) if each}
        undecided = [name for name in reversed(evidence) if name not in examples]
        claims = ["is " + "both " * (len(examples) > 1) + " and ".join(examples)] * bool(examples)
        claims += ["may be " + " or ".join(undecided) + " (undecided)"] * bool(undecided)
        return Change(
            "guard-both" if len(evidence) > 1 else f"guard-{next(iter(evidence))}",
            state,
            f"{subject} {', and '.join(claims)}",
            breaking=bool(effect.tighter) or effect.diverts,
            weakened=bool(effect.looser),
            signal=first.signal,
            examples=examples or None,
            undecided="looser" in undecided,
            witness=next((witness for _, witness in evidence.values() if witness), None),
        )

    def _describe_payload_changes(self, old: Alternatives, new: Alternatives) -> list[str]:
        before, after = (
            dict(item for each in side for item in list_required_fields(skill, each).items())
            for skill, side in ((self.old, old), (self.new, new))
        )
        retyped = [name for name in after if before.get(name, after[name]) != after[name]]
        return [
            *(f"reads {name} ({after[name]})" for name in after if name not in before),
            *(f"no longer reads {name}" for name in before if name not in after),
            *(f"takes {name} as {after[name]}, not {before[name]}" for name in retyped),
        ]
