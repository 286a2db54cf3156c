"""What a transition does, besides changing state, that a later gate can detect."""

from collections.abc import Container

from ... import ir
from ...ir.queries import iter_read_paths
from ..search.checks import Route
from .access import ContextAccess
from .fields import get_unhandled_fields
from .signals import get_assignment_forms, get_guard_form, select_read_assignments


class SideEffects:
    """Lists effects as comparable values. `access` says which keys the old version reads."""

    def __init__(self, access: ContextAccess, handled_signals: Container[str | None]) -> None:
        self.old = access.skill
        self.access = access
        self.handled_signals = handled_signals

    def list_effects(
        self, skill: ir.Skill, leaf: str, transition: ir.Transition, target: str
    ) -> list[object]:
        """Return the side effects of `transition` from `leaf` to `target` that a gate can see."""
        action = skill.states_by_path[leaf].runtime_action
        recorded_key = action and action.record_as
        gate = skill.states_by_path[leaf].human_gate
        answers = (
            [a for a in gate.answers.values() if a.signal == transition.signal] if gate else []
        )
        effects = [
            self.access.read_paths and [repr(each.payload) for each in answers if each.payload],
            self.access.read_paths and transition.guardFunction,
            recorded_key and self.access.is_read(recorded_key) and recorded_key,
        ]
        own_effects = self.list_own_effects(transition)
        return [*filter(None, effects), *own_effects, *self.list_hook_effects(skill, leaf, target)]

    def list_own_effects(self, transition: ir.Transition) -> list[object]:
        effects = [
            select_read_assignments(self.access, transition.assign),
            transition.reenter and ("reenter", transition.owner),
            get_unhandled_fields(transition),
        ]
        return list(filter(None, effects))

    def _list_activities(self, state: ir.State) -> list[object]:
        """Return what entering `state` starts afresh: a loop, a child, timers, files or regions."""
        loop, child = state.for_each, state.invoke
        activities = [
            loop and (loop.item_name, get_guard_form(loop.items, "")),
            child and (child.skill, *map(get_assignment_forms, (child.input, child.output))),
            state.timers and sorted(state.timers.values()),
            state.read_only_files,
            state.parallel and ("regions", state.path),
        ]
        return list(filter(None, activities))

    def list_hook_effects(self, skill: ir.Skill, leaf: str, target: str) -> list[object]:
        """Return what exit and entry actions do from `leaf` to `target` that a gate can see.

        `ContextComparer` compares the two definitions of a state, so the old one stands for both.
        """
        effects: list[object] = []
        for path, hook in _list_hooks(skill, leaf, target):
            state = self.old.states_by_path.get(path) or skill.states_by_path[path]
            for action in getattr(state, hook):
                writes = {k: v for k, v in action.set_context.items() if self.access.is_read(k)}
                signal = action.emit_signal in self.handled_signals and action.emit_signal
                assignments = select_read_assignments(self.access, action.assign)
                effects += filter(None, [writes and repr(writes), assignments, signal])
                effects += get_unhandled_fields(action).items()
            effects += self._list_activities(state) if hook == "on_enter" else ()
        return effects

    def updates_counter(self, leaf: str, route: Route) -> bool:
        """Return whether `route`, from the old `leaf`, computes a key from its own value."""
        hooks = _list_hooks(self.old, leaf, route.target, route.transition.reenter)
        actions = (a for path, hook in hooks for a in getattr(self.old.states_by_path[path], hook))
        return any(
            ("context", key) in iter_read_paths(expression.tree)
            for node in (route.transition, *actions)
            for key, expression in node.assign.items()
        )


def _list_hooks(
    skill: ir.Skill, leaf: str, target: str, includes_shared: bool = False
) -> list[tuple[str, str]]:
    """Return `(path, hook)` for each state that is exited or entered from `leaf` to `target`."""
    exited, entered = ([s.path for s in skill.iter_ancestors(path)] for path in (leaf, target))
    unchanged = set() if includes_shared else set(exited).intersection(entered)
    exits = [(path, "on_exit") for path in exited if path not in unchanged]
    return exits + [(path, "on_enter") for path in reversed(entered) if path not in unchanged]
