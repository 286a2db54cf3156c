"""Random guards, each with a version for Node that implements the missing-facts rule."""

import copy
import json
from typing import NamedTuple

VALUES = [
    *(None, True, False, 0, 1, -1, 2, 80, 0.5, -2.5, 1e21, 1e-7, 123456789.125, 2**53 + 1, -0.0),
    *("", " ", "0", "1", "-1", "80", "1.5", " 1 ", "0x10", "1e3", "abc", "a,b", "ABC", "Infinity"),
    *("é", "😀", "a😀b", "\ufeffx\u00a0", "\uffff", "1_0", "٣", "12px", "1\n", "length"),
    *([], [0], [1, 2, 3], ["a", "b"], [None], [[]], [[1], "x"], [{"a": 1}, {"a": 0}], ["1", 1]),
    *({}, {"a": 1}, {"a": {"b": 0}, "b": "x"}, {"b": 1, "2": 2, "1": 1}, {"length": 2}),
    {"toString": 1},
]
LITERALS = """0 1 2 -1 80 0.5 1e21 0x10 9007199254740992 "" "0" "1" "a" 'abc' "," "\\u00e9" "😀" true
false null undefined NaN Infinity [] [1,2] ["a","b"]""".split()
NUMBERS = ["0", "1", "2", "-1", "80", "0.5", "9007199254740992"]
STRINGS = ['""', '"0"', '"abc"']
COMPARISONS = ["==", "!=", "===", "!==", "<", "<=", ">", ">="]
FUNCTIONS = """Boolean Number String Array.isArray Number.isInteger Number.isFinite Number.isNaN
Number.isSafeInteger parseInt parseFloat isNaN isFinite Math.abs Math.floor Math.ceil Math.round
Math.trunc Math.sign Math.sqrt Object.keys Object.values Object.entries""".split()
METHODS = {
    0: "trim trimStart trimEnd toLowerCase toUpperCase join slice".split(),
    1: "includes startsWith endsWith indexOf split at charAt slice substring concat join".split(),
    2: "slice substring concat".split(),
}
QUICKJS_PATTERNS = [
    "/^[a-z]+$/i.test(%s)",
    "new Set([%s, 1]).size",
    "JSON.stringify(%s)",
    "(() => { const result = %s; return result })()",
    "({value: %s}).value",
    "[...[%s]].length",
    "`<${%s}>`.length",
    "new (class { compute() { return %s } })().compute()",
    "(() => { outer: for (;;) { const result = %s; if (result) break outer; return result } })()",
    "({compute() { return [%s] }}).compute()[0]",
]
# The missing-facts rule, independent of the compiler: the generator inserts each check.
ORACLE = """
class Unknown {}
const unknown = () => { throw new Unknown(); };
const numeric = value => typeof value === "number" ? !Number.isNaN(value)
  : typeof value === "string" && /^-?\\d+(\\.\\d+)?$/.test(value);
const read = (root, keys) => {
  const value = keys.reduce((value, key) => value?.[key], root);
  return value === undefined || typeof value === "function" ? unknown() : value;
};
const number = (value, strict) =>
  numeric(value) && !(strict && typeof value === "string") ? value : unknown();
const nonNull = value => value ?? unknown();
const operate = (operator, a, b) =>
  (typeof a === "number" || typeof b === "number") && !(numeric(a) && numeric(b))
    ? unknown() : operator(a, b);
const shortCircuit = (decisive, left, right) => {
  let first;
  try { first = left(); } catch (error) {
    if (!(error instanceof Unknown)) throw error;
    let second;
    try { second = right(); } catch { throw error; }
    if (Boolean(second) === decisive) return second;
    throw error;
  }
  return Boolean(first) === decisive ? first : right();
};
output = input.guards.map(source => {
  const guard = eval(`(payload, event, context) => { "use strict"; return ${source}; }`);
  return input.cases.map(([fields, context]) => {
    const payload = {signal: "GO", ...fields};
    try { return Boolean(guard(payload, {payload}, context)); }
    catch (error) { return error instanceof Unknown ? "unknown" : "throws"; }
  });
});
"""


CONTEXT_KEYS = ["a", "b"]


class GuardPair(NamedTuple):
    guard: str
    oracle: str


def combine_pairs(pattern, *parts):
    return GuardPair(
        pattern % tuple(part.guard for part in parts),
        pattern % tuple(part.oracle for part in parts),
    )


def create_identical_pair(text):
    return GuardPair(text, text)


def apply_operator(operator, left, right):
    guard = f"({left.guard} {operator} {right.guard})"
    if operator[0] in "=!":
        return GuardPair(guard, f"({left.oracle} {operator} {right.oracle})")
    return GuardPair(guard, f"operate((a, b) => a {operator} b, {left.oracle}, {right.oracle})")


class GuardGenerator:
    def __init__(self, random, uses_quickjs=False):
        self.random = random
        self.uses_quickjs = uses_quickjs

    def generate_case(self):
        return [
            {
                key: copy.deepcopy(self.random.choice(VALUES))
                for key in "abc"
                if self.random.random() < 0.85
            }
            for _ in range(2)
        ]

    def generate_path(self, root, usage="operand"):
        """`root` is "context", or a value that the sender supplies."""
        keys = [self.random.choice("abc")]
        keys += self.random.choices(
            ["a", "b", "length", "0"], k=self.random.choice([0, 0, 0, 1, 2])
        )
        steps = [self.random.choice([".", "?."]) + key for key in keys]
        steps = [step.replace("?.0", "?.[0]").replace(".0", "[0]") for step in steps]
        text = root + "".join(steps)
        if root == "context" and keys[0] not in CONTEXT_KEYS:
            return create_identical_pair(text)
        if usage == "tested":
            # Only the objects before the first `?.` must exist.
            optional_indexes = (i for i, step in enumerate(steps) if step[0] == "?")
            count = next(optional_indexes, len(steps)) - 1
            if count <= 0:
                return create_identical_pair(text)
            owner = f"nonNull(read({root}, {json.dumps(keys[:count])}))"
            return GuardPair(text, owner + "".join(steps[count:]))
        value = f"read({root}, {json.dumps(keys)})"
        return GuardPair(text, f"nonNull({value})" if usage == "receiver" else value)

    def generate_literal_comparison(self):
        choose = self.random.choice
        path = self.generate_path(choose(["payload", "event.payload"]))
        operator, literal = choose(COMPARISONS), choose(NUMBERS + STRINGS)
        if literal in NUMBERS:
            path = GuardPair(path.guard, f"number({path.oracle}, {json.dumps(len(operator) == 3)})")
        elif operator[0] == "!":
            path = GuardPair(path.guard, f"nonNull({path.oracle})")
        operands = [path, create_identical_pair(literal)]
        self.random.shuffle(operands)
        return apply_operator(operator, *operands)

    def generate_expression(self, depth, names=(), usage="condition"):
        """`usage` is "condition", "operand", "receiver" or "tested": what is done with the value."""
        choose = self.random.choice

        def generate_operand(usage="operand"):
            return self.generate_expression(depth - 1, names, usage)

        def wrap_in_array(pair):  # hides the operand's syntax, so that only its value matters
            return combine_pairs("[%s][0]", pair)

        if depth <= 0:
            roots = ["payload", "context", *(["item"] * 2 if "item" in names else [])]
            paths = [self.generate_path(choose(roots), usage) for _ in range(3)]
            return choose([*paths, *map(create_identical_pair, [f"({choose(LITERALS)})", *names])])
        is_tested = usage == "tested"
        match self.random.randrange(18 if self.uses_quickjs else 15):
            case 0 | 1:
                return self.generate_literal_comparison()
            case 2 | 3:
                operator = choose(["&&", "||"])
                has_default = operator == "||" and usage != "condition"
                left, right = (
                    generate_operand("tested" if is_tested or has_default else "condition"),
                    generate_operand(usage),
                )
                oracle = f"shortCircuit({json.dumps(operator == '||')}, () => {left.oracle}, () => {right.oracle})"
                return GuardPair(f"({left.guard} {operator} {right.guard})", oracle)
            case 4:
                return apply_operator(
                    choose([*COMPARISONS, "+"]),
                    wrap_in_array(generate_operand()),
                    wrap_in_array(generate_operand()),
                )
            case 5:
                return apply_operator(
                    choose(["-", "*", "/", "%", "<", ">="]),
                    generate_operand(),
                    wrap_in_array(generate_operand()),
                )
            case 6:
                operand = generate_operand("condition")
                # The conditional keeps two negations from forming `!!`.
                return choose(
                    [
                        combine_pairs("(!%s ? true : false)", operand),
                        combine_pairs(choose(["(-%s)", "(+%s)"]), generate_operand()),
                    ]
                )
            case 7:
                return combine_pairs(
                    "(%s ? %s : %s)",
                    generate_operand("condition"),
                    generate_operand(usage),
                    generate_operand(usage),
                )
            case 8:
                function = choose(FUNCTIONS)
                is_test = function in ("Boolean", "Array.isArray")
                return combine_pairs(
                    f"{function}(%s)", generate_operand("tested" if is_test else "operand")
                )
            case 9:
                count = self.random.randrange(3)
                name = choose([name for name in METHODS[count] if name != "at" or not is_tested])
                access = "." if is_tested else choose([".", "?."])
                receiver = (
                    wrap_in_array(generate_operand())
                    if is_tested
                    else generate_operand("receiver" if access == "." else "operand")
                )
                if name == "at":  # checked like an index only on the sender's own list
                    receiver = combine_pairs("[%s][0].concat()", generate_operand())
                method = f"%s{access}{name}({', '.join(['%s'] * count)})"
                return combine_pairs(method, receiver, *(generate_operand() for _ in range(count)))
            case 10:
                method = choose(["every", "some", "filter", "map", "find", "findIndex"])
                items = choose(["payload.a", "payload.b", "context.a"])
                receiver = GuardPair(items, f"nonNull(read({items[:-2]}, ['{items[-1]}']))")
                parameters = choose([("item",), ("item", "i")])
                body_usage = "operand" if method == "map" else "condition"
                body = self.generate_expression(depth - 1, (*names, *parameters), body_usage)
                return combine_pairs(
                    f"%s.{method}(({', '.join(parameters)}) => %s)", receiver, body
                )
            case 11:
                binary_patterns = ["Math.max(%s, %s)", "Math.min(%s, %s)", "Object.hasOwn(%s, %s)"]
                pattern = choose([*binary_patterns, "[%s][0].reduce((a, b) => [a, b], %s)"])
                return combine_pairs(pattern, generate_operand(), generate_operand())
            case 12:
                body_usage = "condition" if usage == "condition" else "operand"
                body = self.generate_expression(depth - 1, (*names, "y"), body_usage)
                return combine_pairs("(y => %s)(%s)", body, generate_operand())
            case 13:
                presence_tests = [
                    "(%s == null)",
                    "(null != %s)",
                    "(%s === undefined)",
                    "(typeof %s)",
                ]
                return combine_pairs(
                    choose([*presence_tests, "(!!%s ? true : false)"]), generate_operand("tested")
                )
            case 14:
                key = generate_operand()
                computed = GuardPair(f"payload[{key.guard}]", f"read(payload, [{key.oracle}])")
                return choose(
                    [
                        wrap_in_array(computed),
                        combine_pairs(
                            "(%s ?? %s)", generate_operand("tested"), generate_operand(usage)
                        ),
                    ]
                )
        return combine_pairs(choose(QUICKJS_PATTERNS), generate_operand())
