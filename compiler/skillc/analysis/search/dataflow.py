"""Which context keys each state reads and writes, and which of them a run may still read.

The search forgets a key that no later step reads, so counters of different stages do not multiply.
"""

from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from operator import or_
from typing import NamedTuple

from skillrt.engine.chart import ON_DONE, Chart, State
from skillrt.engine.configuration import Configuration, find_common_ancestor, find_leaves
from skillrt.engine.context_writes import ANSWER_KEYS

from ... import ir
from ...ir.queries import Path, iter_read_paths
from ...syntax.template import iter_root_paths
from ..queries import iter_expressions
from .values import get_index_key, get_items_key

type Keys = frozenset[str]


class Access(NamedTuple):
    """One action, which `reads` some keys and then is certain to overwrite `writes`."""

    reads: Keys
    writes: Keys


class Transfer(NamedTuple):
    """A move from a state to `target` on `signal`. It performs `accesses` and enters `states`."""

    signal: str
    target: State
    accesses: list[Access]
    states: list[State]


class Dataflow:
    """`tracked_keys` are the variables whose values the search keeps between signals.

    They are the protected keys that something reads, and the variables of loops.
    """

    def __init__(self, skill: ir.Skill, chart: Chart) -> None:
        self.skill = skill
        self.chart = chart
        states = skill.states_by_path.values()
        actions = (action for state in states for action in (*state.on_enter, *state.on_exit))
        self._all_keys = chart.protected_keys.union(
            skill.fixed_context, *(action.set_context for action in actions)
        )
        invariants = (each.always for each in skill.invariants if each.always)
        self._invariant_keys = [self.get_read_keys([each]) for each in invariants]
        self.reads = {state.path: self._find_reads(state) for state in states}
        self.read_keys = frozenset(skill.fixed_context).union(
            *self.reads.values(), *self._invariant_keys
        )
        self.loop_keys: set[str] = set()
        for state in states:
            if state.for_each:
                self.loop_keys.add(get_items_key(state.path))
                if state.for_each.index_name in self.read_keys:
                    self.loop_keys.add(get_index_key(state.path))
        self.tracked_keys = chart.protected_keys & self.read_keys | self.loop_keys

    def get_read_keys(self, expressions: Iterable[ir.Guard]) -> Keys:
        return self._get_keys(p for each in expressions for p in iter_read_paths(each.tree))

    def _get_keys(self, paths: Iterable[Path]) -> Keys:
        heads = {path[1:2] for path in paths if path[:1] == ("context",)}
        keys = frozenset(head[0] for head in heads if head)
        return keys | self._all_keys if () in heads else keys

    def _find_reads(self, state: ir.State) -> Keys:
        """Return every key that `state` reads on entry, while it is active, or on exit."""
        expressions = (expression for _, expression in iter_expressions(state))
        return self.get_read_keys(expressions) | self._find_gate_reads(state)

    def _find_gate_reads(self, state: ir.State) -> Keys:
        """Return the keys that commands and preconditions of `state` read."""
        paths: list[Path] = []
        for transition in state.iter_transitions():
            for argument in transition.observe.arguments if transition.observe else ():
                paths += (path for path, _ in iter_root_paths(argument))
            if judgment := transition.judgment:
                non_empty = judgment.precondition and judgment.precondition.non_empty
                names = [*(judgment.required_context_paths or ())]
                names += non_empty.context_paths if non_empty else ()
                paths += (("context", *name.split(".")) for name in names)
        return self._get_keys(paths)

    def find_writes(self, state: ir.State) -> Keys:
        """Return every key that `state` may write, other than with a sender's own values."""
        if any(transition.guardFunction for transition in state.iter_transitions()):
            return self._all_keys
        keys = {key for key, _ in state.iter_assignments()}
        keys.update(*(action.set_context for action in (*state.on_enter, *state.on_exit)))
        if loop := state.for_each:
            keys |= {loop.item_name, loop.index_name}
        if state.runtime_action and state.runtime_action.record_as:
            keys.add(state.runtime_action.record_as)
        for answer in state.human_gate.answers.values() if state.human_gate else ():
            keys.update(answer.payload, answer.payload.get("contextUpdates", ()))
        return frozenset(keys).union(ANSWER_KEYS if state.human_gate else ())

    def find_related_keys(self, writes: Keys) -> Keys:
        """Return the keys that an `always` invariant reads together with one of `writes`."""
        return frozenset().union(*(keys for keys in self._invariant_keys if keys & writes))

    def _create_access(self, assignments: ir.Assignments, literals: Iterable[str] = ()) -> Access:
        writes = frozenset([*assignments, *literals])
        reads = self.get_read_keys(assignments.values()) | self.find_related_keys(writes) - writes
        return Access(reads, writes)

    def _iter_entry_accesses(self, state: ir.State) -> Iterator[Access]:
        for action in state.on_enter:
            yield self._create_access({}, action.set_context)
            yield self._create_access(action.assign)
        expressions = [*(state.invoke.input.values() if state.invoke else ())]
        expressions += [state.for_each.items] if state.for_each else []
        yield Access(self.get_read_keys(expressions), frozenset())

    def _create_transfer(
        self, signal: str, source: State, target: State, first: list[Access], reenter: bool = False
    ) -> Transfer:
        """Return the move from `source` to `target`, which begins with the accesses `first`."""
        domain = find_common_ancestor(source, target)
        restarted = domain if reenter and domain in (source, target) else None
        leaves = find_leaves(self.chart, [target])
        states = {each for leaf in leaves for each in leaf.iter_ancestors()}
        entered = [each for each in states if each is restarted or each.is_descendant_of(domain)]
        entered.sort(key=lambda state: state.document_order)
        accesses = list(first)
        for state in entered:
            # A state that was already active is not entered, so its writes are not certain.
            may_be_active = domain and not reenter and (domain is source or domain.parallel)
            for access in self._iter_entry_accesses(self.skill.states_by_path[state.path]):
                accesses.append(Access(access.reads, frozenset()) if may_be_active else access)
        return Transfer(signal, target, accesses, entered)

    @cached_property
    def transfers(self) -> dict[State, list[Transfer]]:
        """The moves that each state can make, with its loop's iteration and its bypass."""
        transfers: dict[State, list[Transfer]] = {}
        for path, source in self.chart.states.items():
            state, moves = self.skill.states_by_path[path], transfers.setdefault(source, [])
            for each in state.iter_transitions():
                first = [self._create_access(each.assign)]
                for _, name in each.iter_targets():
                    target = self.chart.states[name]
                    moves.append(
                        self._create_transfer(each.signal, source, target, first, each.reenter)
                    )
            if (loop := state.for_each) and source.initial:
                # An iteration follows the completion of the loop's substates.
                move = self._create_transfer(ON_DONE, source, source, [], reenter=True)
                # The loop state itself is not entered again.
                accesses = move.accesses[len(list(self._iter_entry_accesses(state))) :]
                advance = self._create_access({}, [loop.item_name, loop.index_name])
                moves.append(Transfer(ON_DONE, source, [advance, *accesses], move.states[1:]))
            if self.chart.strict and state.is_leaf and not state.is_end:
                bypass = self._create_transfer(
                    "", source, self.chart.states[source.bypass_target], []
                )
                moves.append(bypass._replace(accesses=[]))
        return transfers

    def _find_active_reads(self, state: ir.State) -> Keys:
        """Return the keys that `state` may read while it is active, or when it is exited."""
        entry = {id(each) for action in state.on_enter for each in action.assign.values()}
        expressions = (each for _, each in iter_expressions(state) if id(each) not in entry)
        exit_state = state._replace(on_enter=())
        keys = self.get_read_keys(expressions) | self._find_gate_reads(state)
        return keys | self.find_related_keys(self.find_writes(exit_state))

    @cached_property
    def live_keys(self) -> dict[State, Keys]:
        """The tracked keys that a run may read before it overwrites them, by active state."""
        always_live = frozenset(self.skill.fixed_context).union(
            *(keys for keys in self._invariant_keys if not keys <= self.chart.protected_keys)
        )
        live: dict[State, Keys] = {}
        for path, state in self.skill.states_by_path.items():
            keys = self._find_active_reads(state) | {get_items_key(path), get_index_key(path)}
            live[self.chart.states[path]] = self.tracked_keys & (keys | always_live)
        sources: dict[State, set[State]] = {state: set() for state in live}
        for source, moves in self.transfers.items() if self.tracked_keys else ():
            for entered in (each for move in moves for each in move.states):
                sources[entered].add(source)
        pending = dict.fromkeys(live if self.tracked_keys else ())
        while pending:
            source = pending.popitem()[0]
            keys = live[source].union(*(self._apply(move, live) for move in self.transfers[source]))
            if keys != live[source]:
                live[source] = keys
                pending.update(dict.fromkeys(sources[source]))
        return live

    def _apply(self, transfer: Transfer, live: dict[State, Keys]) -> Keys:
        keys = frozenset[str]().union(*(live[state] for state in transfer.states)) - self.loop_keys
        for access in reversed(transfer.accesses):
            keys = keys - access.writes | access.reads
        return keys & self.tracked_keys

    def find_keys_live_before(self, transfer: Transfer) -> Keys:
        return self._apply(transfer, self.live_keys)

    def find_live_keys(self, configuration: Configuration) -> Keys:
        return reduce(or_, map(self.live_keys.__getitem__, configuration.states))
