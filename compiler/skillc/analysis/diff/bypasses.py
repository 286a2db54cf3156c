"""Finds new paths that skip a gate which every run used to pass, and their witnesses."""

import heapq
from collections.abc import Hashable, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

from skillrt.engine.chart import ON_DONE
from skillrt.runs.gate_choices import SIGNALS_BY_APPROVAL

from ... import ir
from ..graphs import compute_distances
from ..logic.formulas import TRUE
from ..messages import join_names
from ..queries import get_expression_criterion, group_alternatives
from ..search.checks import Route
from ..search.graph import Edge, get_working_leaf
from ..skill_analysis import SkillAnalysis
from ..witnesses.paths import WitnessPath
from .changes import VersionPair
from .leaves import list_successful_ends
from .results import Change
from .signals import get_guard_form

START, FINISH = "", "a successful end"
MAX_BYPASS_COUNT = 20


class Arc(NamedTuple):
    """A move between leaves. If `is_unanswered`, an event that nobody sent leaves a human gate."""

    origin: str
    signal: str
    target: str
    detour: str | None = None
    is_unanswered: bool = False


# For each leaf, the arcs that leave it with the gates on each, as bits.
Arcs = dict[str, list[tuple[Arc, int]]]


class _GateIndex:
    """Assigns each gate a bit by what it checks, so that renaming does not change it."""

    def __init__(self, old: SkillAnalysis) -> None:
        self.bits: dict[Hashable, int] = {}
        self.old = old.skill
        gate_states = [
            each for each in self.old.states_by_path.values() if each.human_gate and each.is_leaf
        ]
        edges = (edge for edge in old.graph.iter_edges() if edge.target and gate_states)
        arcs = {arc for edge in edges for arc, _ in _iter_arcs(self.old, edge)}
        self.approvals = {
            each.name: (each, _list_approval_signals(self.old, arcs, each)) for each in gate_states
        }

    def get_mask(self, skill: ir.Skill, arc: Arc, routes: Sequence[Route]) -> int:
        """Return the bits of the gates that `routes` pass along `arc`."""
        gates = (gate for route in routes for gate in self._list_gates(skill, arc, route))
        bits = {self.bits.setdefault(gate, 1 << len(self.bits)) for gate in gates if gate}
        return sum(bits)

    def _list_gates(self, skill: ir.Skill, arc: Arc, route: Route) -> list[Hashable]:
        origin = skill.states_by_path[arc.origin]
        transition, action = route.transition, origin.runtime_action
        judgment = None if route.detour else transition.judgment
        criterion = get_guard_form(get_expression_criterion(transition), transition.owner)
        gates: list[Hashable] = [
            transition.signal == ON_DONE and origin.invoke and ("child", origin.invoke.skill),
            get_guard_form(transition.guard, transition.owner),
            transition.guardFunction,
            transition.observe and transition.observe.command,
            judgment and (criterion or judgment.criterion),
            transition.payload_contract and repr(ir.to_data(transition.payload_contract.fields)),
            action and action.on_success == transition.signal and ("action", origin.name),
        ]
        if not arc.is_unanswered:
            gates += self._list_human_gates(skill, origin, transition.signal)
        is_declared_signal = transition.spans and not (transition.is_trigger or route.detour)
        if is_declared_signal and not any(gates) and route.formula is not TRUE:
            gates.append(("earlier alternatives", origin.name, transition.signal))
        return gates

    def _list_human_gates(self, skill: ir.Skill, origin: ir.State, signal: str) -> list[Hashable]:
        """Return the human gates that `signal` passes in `origin`, as an approval or new answer."""
        gate = origin.human_gate
        if gate is None or origin.name not in self.approvals:
            return [gate and ("person", origin.name)]
        old_state, approvals = self.approvals[origin.name]
        if signal in approvals:
            return [("person", origin.name), ("person", origin.name, signal)]
        new_signals = _get_answer_signals(skill, origin)
        is_new = signal in new_signals - _get_answer_signals(self.old, old_state)
        # Nothing says what a signal means at an unbound gate, so a new one needs a reason.
        old_options = old_state.human_gate.options if old_state.human_gate else ()
        is_answer = bool(gate.answers) or signal in (SIGNALS_BY_APPROVAL[True], "USER_RESPONSE")
        is_renamed = not new_signals.issuperset(approvals)
        if is_new and (is_answer or is_renamed or set(gate.options) - set(old_options)):
            return [("person", origin.name), *(("person", origin.name, s) for s in approvals)]
        return []


def _get_answer_signals(skill: ir.Skill, state: ir.State) -> set[str]:
    bound = state.human_gate.answers.values() if state.human_gate else ()
    return {answer.signal for answer in bound} or set(group_alternatives(skill, state.path))


def _list_approval_signals(skill: ir.Skill, arcs: set[Arc], gate: ir.State) -> list[str]:
    """Return the answer signals after which a run can succeed without returning to `gate`."""
    others = ((arc.origin, arc.target) for arc in arcs if arc.origin != gate.path)
    distances = compute_distances(list_successful_ends(skill), others)
    leading = {arc.signal for arc in arcs if arc.origin == gate.path and arc.target in distances}
    answers = _get_answer_signals(skill, gate)
    return sorted(answers & leading or answers)


def _iter_arcs(skill: ir.Skill, edge: Edge) -> Iterator[tuple[Arc, Sequence[Route]]]:
    origin = edge.origin.leaf if edge.origin else START
    for index, microstep in enumerate(edge.microsteps):
        routes, target = microstep.routes, get_working_leaf(microstep.target)
        signal = routes[0].transition.signal if routes else edge.signal
        detour = routes[0].detour if routes else None
        gate = origin and skill.states_by_path[origin].human_gate
        is_unanswered = bool(gate and (index or not edge.is_sent))
        yield Arc(origin, signal, target, detour, is_unanswered), routes
        origin = target


def _collect_arcs(analysis: SkillAnalysis, gates: _GateIndex) -> dict[Arc, set[int]]:
    found: dict[Arc, set[int]] = {}
    for edge in analysis.graph.iter_edges():
        for arc, routes in _iter_arcs(analysis.skill, edge) if edge.target else ():
            found.setdefault(arc, set()).add(gates.get_mask(analysis.skill, arc, routes))
    ends = (n for n in analysis.graph.edges if n.configuration.outcome in ("success", "undecided"))
    return found | {Arc(node.leaf, "", FINISH): {0} for node in ends}


def _group_by_origin(arcs: dict[Arc, set[int]]) -> Arcs:
    grouped: Arcs = {}
    for arc, choices in arcs.items():
        grouped.setdefault(arc.origin, []).extend((arc, gates) for gates in sorted(choices))
    return grouped


def _find_mandatory_gates(arcs: Arcs, origin: str) -> dict[str, int]:
    """Return, for each leaf, the mask of the gates on every path to it from `origin`."""
    found, pending = {origin: 0}, [origin]
    for leaf in pending:
        for arc, gates in arcs.get(leaf, ()):
            passed = (found[leaf] | gates) & found.get(arc.target, -1)
            if passed != found.get(arc.target):
                found[arc.target] = passed
                pending.append(arc.target)
    return found


def _find_remaining_gates(arcs: dict[Arc, set[int]]) -> dict[str, int]:
    """Return, for each leaf, the mask of the gates on every path from it to a successful end."""
    reversed_arcs = {
        arc._replace(origin=arc.target, target=arc.origin): g for arc, g in arcs.items()
    }
    return _find_mandatory_gates(_group_by_origin(reversed_arcs), FINISH)


def _find_cheapest_arcs(
    arcs: Arcs, origin: str, excluded_mask: int = 0
) -> dict[str, tuple[int, Arc | None]]:
    """Return, for each leaf, the least gate count from `origin` and that path's last arc."""
    found: dict[str, tuple[int, Arc | None]] = {}
    order = count()
    pending: list[tuple[int, int, str, Arc | None]] = [(0, -1, origin, None)]
    while pending:
        passed, _, leaf, last = heapq.heappop(pending)
        if leaf not in found:
            found[leaf] = passed, last
            for arc, gates in arcs.get(leaf, ()):
                if not gates & excluded_mask:
                    total = passed + gates.bit_count()
                    heapq.heappush(pending, (total, next(order), arc.target, arc))
    return found


def _find_cheapest_path(arcs: Arcs, origin: str, leaf: str, excluded_mask: int = 0) -> list[Arc]:
    found, path = _find_cheapest_arcs(arcs, origin, excluded_mask), []
    while arc := found[leaf][1]:
        path.append(arc)
        leaf = arc.origin
    return path[::-1]


def find_bypasses(versions: VersionPair) -> Iterator[Change]:
    """Yield a `bypass` change for each path of `versions.new` that skips a gate."""
    gates = _GateIndex(versions.old)
    old = _collect_arcs(versions.old, gates)
    # An arc that both versions have keeps its old gates here: changes to those are reported apart.
    new = {arc: old.get(arc, masks) for arc, masks in _collect_arcs(versions.new, gates).items()}
    if new.keys() <= old.keys():
        return
    before, after = _group_by_origin(old), _group_by_origin(new)
    reported: set[Arc] = set()
    candidates = _iter_skipped_gates(versions.new.skill, old, new)
    for origin, goal, skipped_mask in islice(candidates, MAX_BYPASS_COUNT):
        path = _find_cheapest_path(after, origin, goal, skipped_mask & -skipped_mask)
        added = [arc for arc in path if arc not in old]
        if added and reported.isdisjoint(added):
            reported.update(added)
            old_arcs = [arc for arc in _find_cheapest_path(before, origin, goal) if arc not in path]
            skipped = [
                arc for arc in old_arcs if any(each & (skipped_mask or -1) for each in old[arc])
            ]
            yield _create_bypass_change(versions.new, path, added[0], skipped)


def _iter_skipped_gates(
    skill: ir.Skill, old: dict[Arc, set[int]], new: dict[Arc, set[int]]
) -> Iterator[tuple[str, str, int]]:
    """Yield `(origin, goal, mask)` for gates that a path can now skip; 0 for a lower count."""
    before, after = _group_by_origin(old), _group_by_origin(new)
    old_masks, new_masks = _find_mandatory_gates(before, START), _find_mandatory_gates(after, START)
    old_costs, new_costs = _find_cheapest_arcs(before, START), _find_cheapest_arcs(after, START)
    failures = {
        path for path, s in skill.states_by_path.items() if s.is_end and not s.is_successful
    }
    seen: set[int] = set()
    for leaf in sorted(new_costs, key=lambda leaf: leaf != FINISH):
        if leaf in old_masks and leaf not in failures:
            skipped_mask = old_masks[leaf] & ~new_masks[leaf]
            saved = max(0, old_costs[leaf][0] - new_costs[leaf][0])
            if (key := skipped_mask & -skipped_mask or -saved) and key not in seen:
                seen.add(key)
                yield START, leaf, skipped_mask
    # After rework a run has passed every gate once, so only what lies ahead of it shows a loss.
    old_remaining, new_remaining = _find_remaining_gates(old), _find_remaining_gates(new)
    for leaf in dict.fromkeys(arc.origin for arc in new if arc not in old):
        if skipped_mask := old_remaining.get(leaf, 0) & ~new_remaining.get(leaf, -1):
            yield leaf, FINISH, skipped_mask


def _create_bypass_change(
    analysis: SkillAnalysis, path: list[Arc], added: Arc, skipped: list[Arc]
) -> Change:
    goal = path[-1].origin if path[-1].target == FINISH else path[-1].target
    names = join_names([f"{arc.signal} in {arc.origin}" for arc in skipped] or ["a path"], "and")
    verb = "finish in" if path[-1].target == FINISH else "reach"
    run = f"a run in {path[0].origin}" if path[0].origin else "a run"
    message = f"{run} can now {verb} {goal} without passing the gate of {names}"
    witness = found.create_witness() if (found := _find_run(analysis, path, goal)) else None
    state, signal = added.origin or None, added.signal or None
    return Change("bypass", state, message, weakened=True, signal=signal, witness=witness)


def _find_run(analysis: SkillAnalysis, path: list[Arc], goal: str) -> WitnessPath | None:
    allowed = set(path)

    def is_on_path(edge: Edge) -> bool:
        arcs = [arc for arc, _ in _iter_arcs(analysis.skill, edge)]
        last = next((index for index, arc in enumerate(arcs) if arc.target == goal), len(arcs))
        return allowed.issuperset(arcs[: last + 1])

    nodes = (node for node in analysis.graph.edges if node.leaf == path[0].origin)
    origin = next(((node, run) for node in nodes if (run := analysis.find_path_to(node))), None)
    for _, run in analysis.finder.iter_paths(analysis.graph, is_on_path, origin):
        if run.edge and any(get_working_leaf(each.target) == goal for each in run.edge.microsteps):
            return run
    return None
