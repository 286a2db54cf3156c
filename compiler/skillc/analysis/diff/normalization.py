"""Normalizes paths and timers, so that a new name for the same thing is no change."""

from collections.abc import Callable
from pathlib import PurePosixPath

from ... import ir


def normalize_paths(skill: ir.Skill, old: ir.Skill) -> ir.Skill:
    """Return `skill` with normalized paths, and its scripts and timers named as in `old`."""
    used = dict.fromkeys(each.guardFunction for each in old.iter_transitions())
    old_paths = {_get_script_identity(old, path): path for path in used if path}
    scripts = {
        path: old_paths.get(_get_script_identity(skill, path), path)
        for path in {each.guardFunction for each in skill.iter_transitions()}
        if path and path not in used
    }

    def normalize_transition(original: ir.Transition) -> ir.Transition:
        observe, script = original.observe, original.guardFunction
        observe = observe and observe._replace(
            cwd=_normalize_directory(observe.cwd),
            junit=_normalize_path(observe.junit),
            json=_normalize_path(observe.json),
        )
        script = script and scripts.get(script, script)
        return original._replace(observe=observe, guardFunction=script)

    def normalize_state(state: ir.State) -> ir.State:
        if action := state.runtime_action:
            cwd, path = _normalize_directory(action.cwd), _normalize_path(action.path)
            state = state._replace(runtime_action=action._replace(cwd=cwd, path=path))
        state = map_transitions(state, normalize_transition)
        return _rename_timers(state, old.states_by_path.get(state.path, state))

    states = {path: normalize_state(each) for path, each in skill.states_by_path.items()}
    return skill._replace(states_by_path=states)


def map_transitions(state: ir.State, edit: Callable[[ir.Transition], ir.Transition]) -> ir.State:
    """Return `state` with `edit` applied to each transition, for signals and for triggers."""
    transitions, triggers = (
        {name: tuple(map(edit, alternatives)) for name, alternatives in group.items()}
        for group in (state.transitions, state.triggers)
    )
    return state._replace(transitions=transitions, triggers=triggers)


def _rename_timers(state: ir.State, old: ir.State) -> ir.State:
    """Return `state` with each timer whose delay has changed under its name in `old`."""
    unmatched = [name for name in old.timers if name not in state.timers]
    added = [name for name in state.timers if name not in old.timers]
    for name in added:
        targets = [each.target for each in state.triggers[name]]
        matches = [each for each in unmatched if [t.target for t in old.triggers[each]] == targets]
        if match := next(iter(matches or (unmatched if len(added) == 1 else ())), None):
            unmatched.remove(match)
            timers, triggers = dict(state.timers), dict(state.triggers)
            timers[match] = timers.pop(name)
            triggers[match] = tuple(each._replace(signal=match) for each in triggers.pop(name))
            state = state._replace(timers=timers, triggers=triggers)
    return state


def _normalize_path(path: str | None) -> str | None:
    """Return `path` without `.` segments. `..` stays, since it may follow a symbolic link."""
    return path and str(PurePosixPath(path))


def _normalize_directory(path: str | None) -> str | None:
    return None if _normalize_path(path) == "." else _normalize_path(path)


def _get_script_identity(skill: ir.Skill, path: str) -> tuple[object, ...]:
    """Return the hash of the script `path`, its directory and its suffix."""
    file = PurePosixPath(path)
    return skill.scripts.get(path, path), file.parent, file.suffix
