"""Compares the context's keys, defaults and entry and exit actions, by their effect on gates."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

from skillrt.base.json_types import JsonObject
from skillrt.expressions import js
from skillrt.expressions.guard import format_value

from ... import ir
from ...ir import ast
from ...ir.queries import Path, get_data_path, iter_read_paths
from ..logic.clauses import evaluate_outcome
from ..logic.formulas import Junction, Scope, encode_known
from ..logic.terms import infer_term_type
from ..messages import join_names
from ..queries import get_expression_criterion
from .access import ContextAccess, includes_key, list_read_paths
from .leaves import group_events
from .normalization import map_transitions
from .results import Change
from .signals import SignalComparer
from .simulation import Simulation, StatePair

# The value of a key that an action does not write: the key keeps whatever value it has.
UNWRITTEN: Any = object()
# A leaf, and the alternatives of one of its signals.
Reader = tuple[str, Sequence[ir.Transition]]


class ContextComparer:
    """Compares the versions of `signals`.

    The gates of the old version decide whether a key matters, since `Simulation` compares the
    gates of both versions on every context.
    """

    def __init__(self, signals: SignalComparer) -> None:
        self.signals = signals
        self.versions = signals.versions
        self.old, self.new = signals.old, signals.new

    def compare_contexts(self) -> Iterator[Change]:
        """Yield every change in who writes the context, and in what the skill writes to it."""
        yield from self._compare_writers()
        defaults = self.old.default_context, self.new.default_context
        yield from self._compare_values(None, "the default", *defaults, js.UNDEFINED)
        for path, state in self.new.states_by_path.items():
            for hook in ("on_enter", "on_exit") if path in self.old.states_by_path else ():
                old, new = (getattr(each, hook) for each in (self.old.states_by_path[path], state))
                writes = _merge_writes(old), _merge_writes(new)
                yield from self._compare_values(path, f"what {hook} writes", *writes, UNWRITTEN)
                yield from self._compare_queued_signals(path, hook, old, new)

    def _compare_writers(self) -> Iterator[Change]:
        old, new, access = self.old, self.new, self.versions.old_access
        for key in sorted({*old.fixed_context} ^ {*new.fixed_context}):
            is_added = key in new.fixed_context
            message = f"context.{key} is {'now' if is_added else 'no longer'} fixed"
            yield Change("fixed-context", None, message, breaking=is_added, weakened=not is_added)
        for key in sorted({*old.context_keys} ^ {*new.context_keys}):
            is_added, is_read = key in new.context_keys, access.is_read(key)
            verb = "now goes" if is_added else "no longer goes"
            message = f"a payload's {key} {verb} into the context"
            if is_read and not is_added:
                # A gate now reads an earlier value instead of the payload's or an observed one.
                yield Change("context-key", None, message, breaking=True).mark_undecided()
            else:
                is_constant = key in new.fixed_context and new.default_context.get(key) is not None
                weakened = is_read and not is_constant
                yield Change("context-key", None, message, weakened=weakened)
        new_access = ContextAccess(new)
        for key in sorted(access.protected_keys - new_access.protected_keys):
            is_constant = key in new.fixed_context and new.default_context.get(key) is not None
            if access.is_read(key) and new_access.is_read(key) and not is_constant:
                message = f"a sender can now write context.{key}"
                yield Change("protected-key", None, message, weakened=True)

    def _compare_queued_signals(
        self, path: str, hook: str, old: Sequence[ir.Action], new: Sequence[ir.Action]
    ) -> Iterator[Change]:
        before, after = ([a.emit_signal for a in side if a.emit_signal] for side in (old, new))
        if before == after:
            return
        handled = self.versions.handled_signals
        old_text, new_text = (join_names(side or ["nothing"], "then") for side in (before, after))
        message = f"{hook} emits {new_text}, and emitted {old_text}"
        if [s for s in before if s in handled] == [s for s in after if s in handled]:
            yield Change("action", path, message)
        else:
            yield Change("action", path, message, breaking=True).mark_undecided()

    def _compare_values(
        self,
        state: str | None,
        subject: str,
        old: Mapping[str, Any],
        new: Mapping[str, Any],
        absent: Any,
    ) -> Iterator[Change]:
        """Yield the changes from `old` to `new`, in which a missing key has the value `absent`."""
        for key in {**old, **new}:
            before, after = old.get(key, absent), new.get(key, absent)
            if js.is_same_json(before, after):
                continue
            texts = ["nothing" if v is UNWRITTEN else format_value(v) for v in (after, before)]
            message = f"{subject} for context.{key} is {texts[0]}, and was {texts[1]}"
            readers = [each for each, paths in self._readers if includes_key(paths, key)]
            readers = [each for each in readers if self._may_distinguish(each, key, before, after)]
            guard_changes = list(self._compare_guards(readers, key, before, after))
            is_reported = any(each.weakened for each in guard_changes)
            if is_reported or self._prove_value_change(readers, key, before, after):
                yield Change("context", state, message)
            else:
                message += ", and a gate can read it"
                yield Change("context", state, message, breaking=True).mark_undecided()
            yield from guard_changes

    @cached_property
    def _readers(self) -> list[tuple[Reader, set[Path]]]:
        """Each signal and boolean action of the old version, with the paths that it reads."""
        readers: dict[Hashable, Reader] = {}
        for leaf, state in self.old.states_by_path.items():
            if alternatives := _convert_action_to_guard(state):
                readers[leaf] = leaf, alternatives
            elif state.is_leaf:
                for event, each in group_events(self.old, leaf).items():
                    readers[leaf, event] = leaf, each
        return [(reader, _list_expression_paths(reader[1])) for reader in readers.values()]

    @cached_property
    def _opaque_paths(self) -> set[Path]:
        """The context paths that the old version reads other than through `_readers`."""

        def strip_transition(transition: ir.Transition) -> ir.Transition:
            judgment = None if get_expression_criterion(transition) else transition.judgment
            return transition._replace(guard=None, judgment=judgment)

        states = {}
        for path, state in self.old.states_by_path.items():
            action = None if _convert_action_to_guard(state) else state.runtime_action
            states[path] = map_transitions(state, strip_transition)._replace(runtime_action=action)
        return list_read_paths(self.old._replace(states_by_path=states))

    def _may_distinguish(self, reader: Reader, key: str, old: Any, new: Any) -> bool:
        """Return False if each clause of `reader` has one outcome for `old` and `new` in `key`."""
        if old is UNWRITTEN or new is UNWRITTEN or any(each.judgment for each in reader[1]):
            return True
        get_logic = self.versions.formulas.get_logic
        pending = [get_logic(t.guard, (t.signal, t.owner)) for t in reader[1] if t.guard]
        for part in pending:
            if isinstance(part, Junction):
                pending += part.parts
            elif part.context_keys is None or key in part.context_keys:
                if not (part.subject and part.test):
                    return True
                contexts = ({} if each is js.UNDEFINED else {key: each} for each in (old, new))
                if len({evaluate_outcome(part.test, {}, each, "") for each in contexts}) > 1:
                    return True
        return False

    def _compare_guards(
        self, readers: list[Reader], key: str, old: Any, new: Any
    ) -> Iterator[Change]:
        """Yield each of `readers` that is tighter or looser when `key` is `new` and not `old`."""
        for leaf, alternatives in {tuple(map(id, each[1])): each for each in readers}.values():
            if leaf in self.versions.common_leaves:
                before, old_scope = _bind_value(leaf, alternatives, key, old)
                after, new_scope = _bind_value(leaf, alternatives, key, new)
                effect = self.signals.compute_effect(before, after, old_scope, new_scope, self.old)
                first, subject = alternatives[0], f"through context.{key}, the guard"
                if change := self.signals.classify_effect(
                    effect, leaf, first.owner, first, subject
                ):
                    yield change

    def _prove_value_change(self, readers: list[Reader], key: str, old: Any, new: Any) -> bool:
        """Return whether changing `key` from `old` to `new` is proved to weaken no gate."""
        if includes_key(self._opaque_paths, key):
            return False
        simulation = Simulation(self.versions, self.versions.old)
        checks: dict[int, Callable[[], bool]] = {}
        for index, (leaf, alternatives) in enumerate(readers):
            before, old_scope = _bind_value(leaf, alternatives, key, old)
            after, new_scope = _bind_value(leaf, alternatives, key, new)
            pair, scopes = StatePair(leaf, leaf), (new_scope, old_scope)
            checks[index] = partial(simulation.check_match, pair, after, before, scopes)
        return not simulation.find_unproved(checks)


def _merge_writes(actions: Sequence[ir.Action]) -> JsonObject:
    return {key: value for action in actions for key, value in action.set_context.items()}


def _list_expression_paths(alternatives: Sequence[ir.Transition]) -> set[Path]:
    """Return the first two keys of each path that the expressions of `alternatives` read."""
    judgments = [each.judgment for each in alternatives if each.judgment]
    guards = [*(each.guard for each in alternatives), *(j.parsed_criterion for j in judgments)]
    paths = {path[:2] for guard in guards if guard for path in iter_read_paths(guard.tree)}
    has_precondition = any(each.precondition or each.required_context_paths for each in judgments)
    return paths | {("context",)} if has_precondition else paths


def _convert_action_to_guard(state: ir.State) -> list[ir.Transition]:
    """Return alternatives equivalent to the boolean expression action of `state`, if it has one."""
    action = state.runtime_action
    if not (action and action.expression and infer_term_type(action.expression.tree) == "boolean"):
        return []
    success, failure = (state.transitions[s][0] for s in (action.on_success, action.on_failure))
    return [success._replace(guard=action.expression), failure._replace(signal=success.signal)]


def _bind_value(
    leaf: str, alternatives: Sequence[ir.Transition], key: str, value: Any
) -> tuple[list[ir.Transition], Scope]:
    """Return `alternatives` and the scope of `leaf`, both with `context[key]` set to `value`.

    Numbers are inlined into the guards, so that the solver decides comparisons with them.
    """
    if value is UNWRITTEN:
        return list(alternatives), Scope(leaf)

    def inline_numbers(tree: ir.Expression) -> ir.Expression:
        path = get_data_path(tree) or ()
        if path[:2] == ("context", key) and js.is_number(number := js.find(value, *path[2:])):
            return ast.Literal(number)
        if isinstance(tree, ast.Arrow):
            return tree
        return tree.with_children(map(inline_numbers, tree.children))

    def bind_guard(guard: ir.Guard) -> ir.Guard:
        text = f"{guard.text} // {key} {encode_known(value)}"
        return guard._replace(text=text, tree=inline_numbers(guard.tree))

    bound = [each._replace(guard=each.guard and bind_guard(each.guard)) for each in alternatives]
    return bound, Scope(leaf, known=((key, encode_known(value)),))
