"""Plain Python gives the result of its fallback, which `test_guards.py` compares with Node."""

import json
import random

import pytest

from skillc.codegen.guards import GuardFunctions
from skillc.pipeline import require_skill
from skillc.sources import Sources
from skillrt.expressions import guard, js, js_library

NUMBERS = [0, 1, 2, -1, 0.1, 0.2, 0.3, -0.0, 7, 2**53 - 1, 2**53 + 1, 1e308, 1e-300]
STRINGS = ["", " ", "a", "ab", " a\ufeff", "\x1c", "A", "7", "😀"]
MISTYPED = [None, True, False, "7", "a", 1, [], ["a"], {}, {"length": 1}, float("nan")]
ITEM_FIELDS = {"n": {"type": "number"}, "m": {"type": "number"}, "s": {"type": "string"}}
ITEM_FIELDS |= {"b": {"type": "boolean"}}
CONTRACT = {"fields": {**ITEM_FIELDS, "items": {"items": {"fields": ITEM_FIELDS}}}}


def generate_number(rng, object_name, depth):
    leaves = [
        f"{object_name}.n",
        f"{object_name}.m",
        f"{object_name}.s.length",
        "context.limit",
        "0",
        "0.3",
        "-1",
    ]
    if depth == 0 or rng.random() < 0.5:
        return rng.choice(leaves)
    if rng.random() < 0.6:
        left, right = (generate_number(rng, object_name, depth - 1) for _ in range(2))
        return f"({left} {rng.choice('+-*/')} {right})"
    if rng.random() < 0.5:
        return f"payload.items.reduce((sum, x) => sum + {generate_number(rng, 'x', depth - 1)}, 0)"
    return f"payload.items.filter(x => {generate_condition(rng, 'x', depth - 1)}).length"


def generate_condition(rng, object_name, depth):
    if depth and rng.random() < 0.6:
        left, right = (generate_condition(rng, object_name, depth - 1) for _ in range(2))
        body = generate_condition(rng, "x", depth - 1)
        return rng.choice(
            [
                f"({left} && {right})",
                f"({left} || !({right}))",
                f"payload.items.every(x => {body})",
                f"payload.items.some(x => {body})",
                f"payload.items.some((x, i) => i > 0 && {body})",
                f"payload.items.findIndex(x => {body}) === 1",
                f"payload.items.concat([{object_name}]).every(x => {body})",
            ]
        )
    operator = rng.choice(["<", "<=", ">", ">=", "==", "!=", "===", "!=="])
    left, right = (generate_number(rng, object_name, depth) for _ in range(2))
    return rng.choice(
        [
            *[f"{left} {operator} {right}"] * 8,
            f"{object_name}.s {operator} 'a'",
            f"{object_name}.s.trim().length > 0",
            f"{object_name}.s.toLowerCase().startsWith('a')",
            f"{object_name}.s.includes('a')",
            f"['a', '7'].includes({object_name}.s)",
            f"typeof {object_name}.s === 'string'",
            f"typeof {object_name}.n !== 'number'",
            f"Number.isInteger({object_name}.n)",
            f"{object_name}.n != null",
            f"{object_name}.m === true",
            f"{object_name}.m !== null",
            f"{object_name}.b {operator} {rng.choice(['true', 'false', 'payload.b', 'context.limit'])}",
            f"{object_name}.s {operator} {rng.choice(['payload.s', 'payload.n', 'context.limit'])}",
            f"'7' {operator} {object_name}.{rng.choice('snb')}",
            f"{object_name}.s",
            f"{object_name}.n",
        ]
    )


def generate_item(rng, fault_rate):
    item = {"n": rng.choice(NUMBERS), "m": rng.choice(NUMBERS[:8]), "s": rng.choice(STRINGS)}
    item["b"] = rng.random() < 0.5
    return {
        key: rng.choice(MISTYPED) if rng.random() < fault_rate else value
        for key, value in item.items()
        if rng.random() >= fault_rate
    }


def translate_guards(guards, contract=None):
    options = {"payload_contract": contract} if contract else {}
    alternatives = [{"target": "A", "guard": text, **options} for text in guards]
    manifest = {
        "name": "plain",
        "initial_state": "A",
        "default_context": {"limit": 2},
        "states": {"A": {"transitions": {"GO": alternatives}}},
    }
    functions = GuardFunctions()
    for transition in require_skill(
        Sources("", {"skill.yaml": json.dumps(manifest)})
    ).iter_transitions():
        functions.add_guard(transition)
    return list(functions.functions.values())


def compile_body(body):
    names = {**vars(guard), "js": js, "lib": js_library, "facts": guard}
    return eval(f"lambda payload, context: {body}", names)


@pytest.mark.parametrize(("contract", "fault_rate"), [(None, 0.15), (CONTRACT, 0)])
def test_plain_code_agrees_with_its_fallback_unless_it_raises(contract, fault_rate):
    rng = random.Random(0)
    functions = translate_guards(
        [generate_condition(rng, "payload", 2) for _ in range(300)], contract
    )
    results = []
    for function in (function for function in functions if function.fallback):
        plain, fallback = compile_body(function.body), compile_body(function.fallback)
        for _ in range(30):
            items = [generate_item(rng, fault_rate) for _ in range(rng.randrange(4))]
            arguments = generate_item(rng, fault_rate) | {"items": items}, {"limit": 2}
            try:
                results.append(plain(*arguments))
            except Exception:
                continue
            assert results[-1] is fallback(*arguments), (function.body, arguments)
    assert min(results.count(True), results.count(False)) > 2000


@pytest.mark.parametrize(
    ("text", "contract", "expected"),
    [
        ("payload.n > 0", None, 'require_number(payload, "n") > 0'),
        ("payload.n > 0", CONTRACT, 'payload["n"] > 0'),
        ("payload.b == true", CONTRACT, 'payload["b"] is True'),
        ("payload.v != 'a'", {"fields": {"v": {"const": "b"}}}, 'payload["v"] != "a"'),
        ("payload.s === context.name", CONTRACT, 'payload["s"] == context["name"]'),
        ("payload.s == context.name", CONTRACT, 'payload["s"] == as_string(context["name"])'),
        ("payload.n >= context.limit", CONTRACT, 'payload["n"] >= as_double(context["limit"])'),
        (
            "payload.items.every(x => x.n > 0 && x.s != 'bad')",
            CONTRACT,
            'all(x["n"] > 0 and x["s"] != "bad" for x in payload["items"])',
        ),
        (
            "payload.items.some(x => x.n > 0 || x.s === 'bad')",
            None,
            'any(as_number(x["n"]) > 0 or x["s"] == "bad" for x in as_array(payload["items"]))',
        ),
    ],
)
def test_clause_becomes_plain_python(text, contract, expected):
    (function,) = translate_guards([text], contract)
    assert function.body == expected
