"""Which context keys the gates of a skill read, and which of those a sender can write."""

from functools import cached_property

from ... import ir
from ...ir.queries import Path
from ...semantics.protection import (
    WHOLE_CONTEXT,
    find_protected_keys,
    find_written_keys,
    iter_checked_paths,
)


def list_read_paths(skill: ir.Skill) -> set[Path]:
    """Return the context paths that gates of `skill` read. Scripts and children read all."""
    is_unbounded = any(each.guardFunction or each.invoke for each in skill.iter_transitions())
    return {WHOLE_CONTEXT} if is_unbounded else set(iter_checked_paths(skill))


def includes_key(paths: set[Path], key: str) -> bool:
    return WHOLE_CONTEXT in paths or ("context", key) in paths


def get_writable_keys(transition: ir.Transition) -> frozenset[str] | None:
    """Return the keys that the contract of `transition` lets a sender write; None for all."""
    contract = transition.payload_contract
    if transition.is_trigger:
        return frozenset()
    if contract is None or "contextUpdates" in contract.fields:
        return None
    return frozenset(contract.fields)


class ContextAccess:
    """The context reads and writes of `skill`."""

    def __init__(self, skill: ir.Skill) -> None:
        self.skill = skill
        self.read_paths = list_read_paths(skill)
        self.protected_keys = frozenset(find_protected_keys(skill))

    def is_read(self, key: str) -> bool:
        return includes_key(self.read_paths, key)

    def adds_writes(self, old_keys: frozenset[str] | None, new_keys: frozenset[str] | None) -> bool:
        """Return whether `new_keys` has an unprotected key that a gate reads and `old_keys` lacks.

        None stands for all keys.
        """
        if old_keys is None:
            return False
        if new_keys is None and WHOLE_CONTEXT in self.read_paths:
            return True
        keys = {path[1] for path in self.read_paths} if new_keys is None else new_keys
        return any(map(self.is_read, keys - old_keys - self.protected_keys))

    def adds_writes_of(self, transition: ir.Transition) -> bool:
        """Return whether a new `transition` lets a sender write a key that no other one may."""
        return not transition.is_trigger and self.adds_writes(
            self.always_writable_keys, get_writable_keys(transition)
        )

    @cached_property
    def always_writable_keys(self) -> frozenset[str] | None:
        """The keys that every transition lets a sender write; None for all."""
        limits = [
            get_writable_keys(each) for each in self.skill.iter_transitions() if not each.is_trigger
        ]
        key_sets = [keys for keys in limits if keys is not None]
        return frozenset.intersection(*key_sets) if key_sets else None

    @cached_property
    def mutated_keys(self) -> set[str]:
        """The keys that the skill itself can change during a run, such as counters."""
        keys = set(self.skill.default_context) if self.skill.scripts else set()
        keys |= find_written_keys(self.skill)
        for state in self.skill.states_by_path.values():
            keys.update(key for a in (*state.on_enter, *state.on_exit) for key in a.set_context)
            if state.runtime_action and state.runtime_action.record_as:
                keys.add(state.runtime_action.record_as)
        return keys.difference(self.skill.fixed_context)
