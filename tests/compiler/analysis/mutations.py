"""Random edits of a skill's manifest and files."""

import copy


def iter_slots(node):
    """Yield `(container, key)` for every value inside `node`."""
    for key in list(node) if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from iter_slots(node[key])


def iter_states(states, prefix=""):
    """Yield the path and the definition of each of `states` and their descendants."""
    for name, state in states.items():
        yield prefix + name, state
        yield from iter_states(state.get("substates", {}), f"{prefix}{name}.")


TEXT_EDITS = [
    (" > 5", " > 3"),
    (" > 5", " > 7"),
    (" >= ", " > "),
    (" >= ", " <= "),
    (" && ", " || "),
    (" == 0", " <= 1"),
    (" == 0", " === 0"),
    ("-lt", "-le"),
    ("limit=1", "limit=9"),
    ("number", "string"),
    ("failure", "success"),
    ("view_file", "write_file"),
    ("STOP", "GO"),
    (" >= 2", " >= 3"),
    (" >= 2", " >= 1"),
    (" + 1", " + 0"),
    ("tests/", "docs/"),
    ("context.tasks", "context.tasks.slice(0, 1)"),
    ("OPEN", "PASSED"),
]


def list_mutations(skill, rng):
    """Return `(container, key, value)` edits of `skill`; the value `...` deletes the key."""
    manifest = skill["manifest"]
    states, paths = manifest["states"], dict(iter_states(manifest["states"]))
    edits = []
    for container, key in [*iter_slots(manifest), *iter_slots(skill["files"])]:
        value = container[key]
        values = [] if container is manifest or container is states else [...]
        if isinstance(value, dict) and "target" in value:
            values += [
                {**value, flag: True}
                for flag in ("reenter", "allow_changes")
                if "tasks" in manifest["context_keys"]
            ]
        if isinstance(value, int | float):
            values += [0, value * 0.5, value * 1.1]
        elif key == "after":
            values += [dict(zip([delay], value.values(), strict=False)) for delay in ("1h", "9d")]
        elif isinstance(value, str) and value in paths:
            values += rng.sample(sorted(paths), 2)
        elif isinstance(value, str):
            values += [value.replace(old, new) for old, new in TEXT_EDITS if old in value]
        edits += [(container, key, new_value) for new_value in values if new_value != value]
    for key in manifest["default_context"]:
        edits.append((manifest, "context_keys", [*manifest["context_keys"], key]))
        for state in states.values():
            edits.append((state, "on_enter", [{"set_context": {key: 0}}]))
    for state in paths.values():
        edits.append((state, "description", "Edited"))
        if transitions := state.get("transitions"):
            duplicate = copy.deepcopy(next(iter(transitions.values())))
            edits.append((transitions, "OTHER", duplicate))
            edits += [(transitions, "OTHER", target) for target in rng.sample(sorted(paths), 2)]
            edits.append((state, "final", True))
            # A second route that differs from the first in one key.
            for index in range(
                len(list(iter_slots(duplicate))) if isinstance(duplicate, dict) else 0
            ):
                variant = copy.deepcopy(duplicate)
                container, key = list(iter_slots(variant))[index]
                del container[key]
                edits.append((transitions, "OTHER", variant))
    return edits


def mutate_skill(skill, rng):
    """Return a copy of `skill` with one or two random edits."""
    mutant = copy.deepcopy(skill)
    for _ in range(rng.choice([1, 1, 2])):
        container, key, value = rng.choice(list_mutations(mutant, rng))
        if value is ...:
            del container[key]
        else:
            container[key] = value
    return mutant
