"""Random guards and skills for the seeded tests. `SKILLC_TEST_ROUNDS` multiplies their seeds."""

import itertools
import os

SEED_MULTIPLIER = int(os.environ.get("SKILLC_TEST_ROUNDS", "1"))
ABSENT = object()
VALUES = [ABSENT, None, 0, 1, "a"]
UNUSUAL_VALUES = [
    *VALUES,
    2,
    -1,
    0.5,
    1.5,
    "",
    "1",
    " 1",
    "b",
    "ab",
    True,
    False,
    [],
    [1],
    ["a"],
    {},
]
UNUSUAL_VALUES += [
    [1, 2],
    {"length": 0.5},
    {"toString": 1},
    *({"n": value} for value in (None, 0, 1, "a")),
]
CLAUSES = ["{} === 1", "{} == 0", "{} != 0", "{} > 0", "{} === 'a'", "{} != null", "!{}", "{}"]
UNUSUAL_CLAUSES = [
    *CLAUSES,
    *("{} <= 1", "1 < {}", "{} !== 'a'", "{} == 'a'", "{} == true", "{} === undefined"),
    *("({} ?? 0) == 0", "typeof {} === 'string'", "Array.isArray({})", "Number.isInteger({})"),
    *("[1, 'a'].includes({})", "{}.length > 0", "{}?.length === 1", "{}.n === 1", "{}?.n != null"),
    *("{} + 1 > 2", "{} > payload.a", "payload.a === {}", "{}.trim().length > 1", "{} < 'b'"),
    *("{}.every(item => item > 0)", "({} ? 1 : 0) === 1", "Number({}) === 1", "{}[0] === 1"),
    *("{} === []", "[1] !== {}", "{} === NaN", "{} != NaN", "{} === 'ab'", "{}.length > 1"),
]
COMMAND_ARGUMENTS = ["{{context.j}}", "-k={{context.k}}", "{{#if context.j}}{{context.k}}{{/if}}"]


def create_random_guard(rng, fields, clauses, depth=2):
    if depth == 0 or rng.random() < 0.45:
        return rng.choice(clauses).format(rng.choice(fields))
    left, right = (create_random_guard(rng, fields, clauses, depth - 1) for _ in range(2))
    return rng.choice(["({} && {})", "({} && {})", "({} || {})", "!({} && {})"]).format(left, right)


def create_random_manifest(rng, command_probability=0.16):
    """Return a manifest with two context keys, each randomly declared, fixed or protected."""
    names = ["A", "B", "C", "P.X", "P.Y", "DONE"]
    fields = ["payload.exit_code", "context.j", "context.k"]

    def create_transition():
        transition = {"target": rng.choice([*names, "P"])}
        if rng.random() < 0.7:
            transition["guard"] = create_random_guard(rng, fields, CLAUSES, 1)
        if (roll := rng.random()) < 0.08:
            transition["judgment"] = {"type": "predicate", "criterion": "It is good"}
            transition["judgment"] |= {"fallback_target": rng.choice(names)} if roll < 0.04 else {}
        elif roll < 0.12:
            transition["observe"] = {"command": [rng.choice(["true", "false"])]}
        elif roll < command_probability:
            transition["observe"] = {"command": ["echo", rng.choice(COMMAND_ARGUMENTS)]}
        if rng.random() < 0.15:
            declared = {name: {"required": False} for name in "jk" if rng.random() < 0.4}
            transition["payload_contract"] = {
                "fields": {"exit_code": {"required": False}, **declared}
            }
        return transition

    def create_human_gate(signals):
        answers = {
            option: {
                "signal": rng.choice(signals),
                "payload": {"contextUpdates": {rng.choice("jk"): rng.choice([0, 1, "a"])}},
            }
            for option in ("one", "two")
        }
        return {"type": "choice", "options": list(answers), "answers": answers}

    def create_actions():
        write = {"set_context": {rng.choice("jk"): rng.choice([0, 1, "a", None])}}
        emit = {"emit_signal": rng.choice(["GO", "NO"])}
        return [
            action
            for action, probability in ((write, 0.3), (emit, 0.12))
            if rng.random() < probability
        ]

    def create_state(is_leaf=True):
        signals = rng.sample(["GO", "NO"], rng.choice([1, 2, 2]))
        return {
            "transitions": {
                signal: [create_transition() for _ in range(rng.choice([1, 1, 2]))]
                for signal in signals
            },
            "on_enter": create_actions(),
            "on_exit": create_actions() if rng.random() < 0.3 else [],
            **(
                {"human_gate": create_human_gate(signals)}
                if is_leaf and rng.random() < 0.15
                else {}
            ),
        }

    def create_action_state():
        action = {"kind": "path_exists", "path": "x", "on_success": "GO", "on_failure": "NO"}
        return {
            "runtime_action": action,
            "transitions": {signal: rng.choice(["A", "B", "P", "DONE"]) for signal in ("GO", "NO")},
            "on_exit": [{"set_context": {rng.choice("jk"): rng.choice([0, 1])}}],
        }

    third_state = create_action_state() if rng.random() < 0.25 else create_state()
    parent = {
        **create_state(is_leaf=False),
        "initial_substate": "X",
        "substates": {"X": create_state(), "Y": create_state()},
    }
    return {
        "initial_state": "A",
        "context_keys": [key for key in "jk" if rng.random() < 0.5],
        "fixed_context": [key for key in "jk" if rng.random() < 0.35],
        "default_context": {key: 0 for key in "jk" if rng.random() < 0.3},
        "states": {
            "A": create_state(),
            "B": create_state(),
            "C": third_state,
            "P": parent,
            "DONE": {},
        },
    }


def iter_objects(keys, values=VALUES):
    for combination in itertools.product(values, repeat=len(keys)):
        yield {
            key: value for key, value in zip(keys, combination, strict=True) if value is not ABSENT
        }
