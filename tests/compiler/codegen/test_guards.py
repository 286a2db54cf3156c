import os
import random

import pytest

from random_guards import CONTEXT_KEYS, ORACLE, GuardGenerator, combine_pairs
from skillrt.expressions.guard import MissingFact
from skillrt.expressions.js import JsError
from support import CORPUS, compile_chart, needs_corpus, needs_node, run_node, send_signal

SEEDS = range(int(os.environ.get("SKILLC_TEST_SEEDS", "3")))


def compile_guards(guards):
    alternatives = [{"target": "A", "guard": guard} for guard in guards]
    states = {"A": {"transitions": {"GO": alternatives}}}
    chart = compile_chart({"initial_state": "A", "context_keys": CONTEXT_KEYS, "states": states})
    return [transition.guard for transition in chart.states["A"].on["GO"]]


def evaluate_guard(guard, payload, context=None):
    try:
        return bool(guard.test(payload, context or {}, "A"))
    except MissingFact:
        return "unknown"
    except JsError:
        return "throws"


def compare_with_node(pairs, cases):
    guards = compile_guards([pair.guard for pair in pairs])
    expected = run_node(ORACLE, {"guards": [pair.oracle for pair in pairs], "cases": cases})
    for pair, guard, results in zip(pairs, guards, expected, strict=True):
        for case, result in zip(cases, results, strict=True):
            assert evaluate_guard(guard, *case) == result, (pair.guard, case)
    return guards, {result for results in expected for result in results}


@needs_node
@pytest.mark.parametrize("seed", SEEDS)
def test_compiled_guards_agree_with_node(seed):
    generator = GuardGenerator(random.Random(seed))
    pairs = [generator.generate_expression(generator.random.randint(1, 3)) for _ in range(300)]
    # Conversion to a boolean hides most wrong values, so the length of their text is compared too.
    values = [
        generator.generate_expression(generator.random.randint(1, 3), usage="operand")
        for _ in range(300)
    ]
    pairs += [
        combine_pairs(f"String(%s).length %% 3 == {i % 3}", pair) for i, pair in enumerate(values)
    ]
    guards, distinct_results = compare_with_node(
        pairs, [generator.generate_case() for _ in range(40)]
    )
    assert all(guard.native for guard in guards)
    assert distinct_results == {True, False, "unknown", "throws"}


@needs_node
@pytest.mark.parametrize("seed", SEEDS)
def test_guards_on_quickjs_agree_with_node(seed):
    generator = GuardGenerator(random.Random(seed), uses_quickjs=True)
    pairs = [generator.generate_expression(3) for _ in range(80)]
    guards, _ = compare_with_node(pairs, [generator.generate_case() for _ in range(10)])
    assert sum(not guard.native for guard in guards) > 10


@pytest.mark.parametrize(
    "payload", [{}, *({"exit_code": value} for value in (None, False, "", [], "x"))]
)
def test_missing_number_is_unknown_in_a_comparison_and_its_negation(payload):
    guards = compile_guards(
        ["payload.exit_code == 0", "payload.exit_code != 0", "!(payload.exit_code > 0)"]
    )
    assert [evaluate_guard(guard, payload) for guard in guards] == ["unknown"] * 3


@pytest.mark.parametrize(
    ("guard", "payload", "expected"),
    [
        ("payload.n == 0", {"n": "0"}, True),
        ("payload.n === 0", {"n": "0"}, "unknown"),
        ("payload.n == 0", {"n": float("nan")}, "unknown"),
        ("(payload.n ?? 0) == 0", {}, True),
        ("payload.n > 0 || payload.ok === true", {"ok": True}, True),
        ("payload.n > 0 && payload.ok === true", {"ok": False}, False),
        ("payload.n > 0 && payload.ok === true", {"ok": True}, "unknown"),
        ("payload.n > 0 ? true : true", {}, "unknown"),
        ("payload.s != 'bad'", {"s": None}, "unknown"),
        ("payload.s == 'good'", {}, "unknown"),
        ("payload.ok != true", {}, "unknown"),
        ("payload.a.b > 0", {}, "unknown"),
        ("payload.a.trim() === ''", {"a": 1}, "throws"),
        ("payload.x === payload.y", {"x": None, "y": None}, True),
        ("payload.x == null && typeof payload.y === 'undefined' && !!!payload.z", {}, True),
        (
            "payload.x?.y === undefined && !Array.isArray(payload.l) && !Boolean(context.a)",
            {},
            True,
        ),
        ("!('x' in payload) && !Object.hasOwn(payload, 'x')", {}, True),
        ("(payload.n || 0) < 1 && (payload.l || []).length === 0", {}, True),
        ("payload.l.map(x => x.n || 0)[0] === 0", {"l": [{}]}, True),
        ("!context.c", {}, True),
        ("[1,,2].length === 3 && [1,2,].length === 2", {}, True),
        ("Boolean(!payload.x)", {}, "unknown"),
        ("/x/.test('x') && new Set()", {}, True),
        ("'n' + payload.n === 'n1'", {"n": 1}, True),
        ("payload.x < payload.y", {"x": "a", "y": "b"}, True),
        ("payload.x * 2 > payload.y", {"x": "2", "y": "3.5"}, True),
        ("!payload.l.find(x => x.bad)", {"l": [{"bad": False}]}, True),
        ("payload.l.find(x => x.bad)?.kind.trim() !== 'x'", {"l": []}, True),
        ("payload.s.split('/')[1] !== 'x'", {"s": "a"}, True),
        ("new Set(payload.l).size === 1", {"l": [1, 1]}, True),
        ("payload.l.every(({ok = true}) => ok)", {"l": [{}]}, True),
        ("`${payload.x ?? `${'}'}`}${{k: `!`}.k}` === '}!'", {}, True),
        ("Date.now() - new Date(payload.t) > 0", {"t": "2001-01-01"}, True),
        (
            "(() => { const seen = {}; for (const x of payload.l) "
            "{ if (seen[x.id]) return false; seen[x.id] = x } return true })()",
            {"l": [{"id": 1}, {"id": 2}]},
            True,
        ),
        ("[{}].every(payload => payload.n != 0)", {}, True),
        ("/x/.test(payload.s) && payload.n != 0", {"s": "x"}, "unknown"),
        ("(() => { if (payload.n != 0) { return true } return false })()", {}, "unknown"),
        (
            "(function () { let t = 0; for (const x of payload.l) t += x; return t == 3 })()",
            {"l": [1, 2]},
            True,
        ),
        (
            "payload.signal === 'GO' && event.type === 'SIGNAL_EMITTED' && state === event.state",
            {},
            True,
        ),
        ("Object.keys(payload).length === 2", {"a": 1}, True),
        ("`${payload.a}!` === 'x!'", {"a": "x"}, True),
        ("'a' in payload && payload.hasOwnProperty('a')", {"a": None}, True),
        ("payload.in === 1 && payload.new === 2", {"in": 1, "new": 2}, True),
        ("payload.a / 2 / payload.b === 1 /* halves */", {"a": 4, "b": 2}, True),
        ("typeof require === 'undefined' && typeof std === 'undefined'", {}, True),
        ("payload.l.every(({ok}) => ok)", {"l": [{"ok": 1}]}, True),
        ("new (class { ok = true })().ok", {}, True),
    ],
)
def test_guard_evaluates_to_expected_result(guard, payload, expected):
    assert evaluate_guard(compile_guards([guard])[0], payload) == expected


@pytest.mark.parametrize("wrapper", ["%s", "/x/ ? %s : 0"], ids=["python", "quickjs"])
@pytest.mark.parametrize(
    ("guard", "payload", "field"),
    [
        ("payload.passed === payload.total", {}, "payload.passed"),
        ("!payload.failed", {}, "payload.failed"),
        ("!(payload.failed || payload.crashed)", {"crashed": False}, "payload.failed"),
        ("!(payload.rows > context.c)", {}, "payload.rows"),
        ("!(payload.rows > context.c)", {"rows": None}, "payload.rows"),
        ("payload.rows + 1 != 0", {"rows": []}, "payload.rows"),
        ("!(Number(payload.rows) > 1)", {"rows": "many"}, "payload.rows"),
        ("payload.x !== null", {}, "payload.x"),
        ("!payload.x?.y.z", {"x": None}, "payload.x.y.z"),
        ("payload.x.y == null", {}, "payload.x"),
        ("!payload.l?.some(x => x)", {}, "payload.l"),
        ("!payload.l.some(f => f.severity === 'high')", {"l": [{}]}, "payload.l[].severity"),
        ("!payload.l.some(f => f?.bad)", {"l": ["text"]}, "payload.l[].bad"),
        ("!payload.l.filter(f => f.ok)[0].bad", {"l": [{"ok": 1}]}, "payload.l[].bad"),
        ("!Object.values(payload.m).some(v => v.bad)", {"m": {"k": {}}}, "payload.m[].bad"),
        ("payload.l.reduce((sum, x) => sum + x.n, 0) < 9", {"l": [{"n": None}]}, "payload.l[].n"),
        ("payload.l.at(-1) !== 'failed'", {"l": []}, "payload.l.at(-1)"),
        ("['x'].every(key => !payload[key])", {}, "payload.x"),
        ("(p => !p.failed)(event.payload)", {}, "payload.failed"),
        ("!context.a", {}, "context.a"),
        ("`${payload.x}` !== 'bad'", {}, "payload.x"),
        ("String.raw`${`${payload.x}`}` !== 'bad'", {}, "payload.x"),
        ("payload.l.every(({bad}) => !bad)", {"l": [{}]}, "payload.l[].bad"),
        (
            "Object.entries(payload.m).every(([, v]) => !v.bad)",
            {"m": {"k": {}}},
            "payload.m[][].bad",
        ),
        ("new (class { static #n = 1; get ok() { return !payload.x } })().ok", {}, "payload.x"),
        ("({ok() { return !payload.x }}).ok()", {}, "payload.x"),
        (
            "(() => { l: for (const x of payload.l) if (x.bad) break l; return 1 })()",
            {"l": [{}]},
            "payload.l[].bad",
        ),
        ("(() => { try { return payload.x } catch { return true } })()", {}, "payload.x"),
        ("(() => { const {x} = payload; return !x })()", {}, "payload.x"),
        (
            "(() => { let t = 0; for (const n of payload.l) t += n; return t < 1 })()",
            {"l": [None]},
            "payload.l[]",
        ),
        ("payload.n ** 2 < 1", {"n": None}, "payload.n"),
    ],
)
def test_unknown_guard_names_the_field(guard, payload, field, wrapper):
    with pytest.raises(MissingFact) as raised:
        compile_guards([wrapper % guard])[0].test(payload, {"c": 5}, "A")
    assert raised.value.field == field


def test_refusal_quotes_only_visible_context_values():
    (guard,) = compile_guards(["payload.n < context.c"])
    arguments = {"n": 9}, {"c": 7}, "A"
    assert "context.c is 7" in guard.explain(True, *arguments)
    assert guard.explain(True, *arguments, ["a"]) == "payload.n < context.c, payload.n is 9"
    with pytest.raises(MissingFact) as raised:
        guard.test({"n": 9}, {"c": "secret"}, "A")
    assert raised.value.describe(["c"]) == 'context.c must be a number, got "secret"'
    assert raised.value.describe(["a"]) == "context.c must be a number"


@pytest.mark.parametrize(
    ("guard", "reason"),
    [
        ("(() => { while (true) {} })()", "ran for more than"),
        ("/^(a+)+$/.test('a'.repeat(50) + 'b')", "ran for more than"),
        ("(() => { const a = []; for (;;) a.push('x'.repeat(1e6) + a.length) })()", "memory"),
        ("(f => f(f))(f => f(f))", "stack"),
    ],
)
def test_guard_that_exceeds_a_resource_limit_refuses_the_signal(guard, reason):
    states = {"A": {"transitions": {"GO": {"target": "B", "guard": guard}}}, "B": {}}
    chart = compile_chart({"initial_state": "A", "states": states})
    step = send_signal(chart, chart.states["A"], {}, "GO", {})
    assert not step.accepted
    assert reason in step.reason.partition("which failed")[2]


@needs_corpus
@pytest.mark.parametrize("name", CORPUS)
def test_every_published_guard_compiles_to_python(name, workspace):
    directory = workspace.copy_published_skill(name)
    files = {
        str(path.relative_to(directory)): path.read_text()
        for path in directory.rglob("*")
        if path.is_file()
    }
    chart = compile_chart(files.pop("skill.yaml"), files)
    transitions = [
        transition
        for state in chart.states.values()
        for alternatives in state.on.values()
        for transition in alternatives
    ]
    guards = [transition.guard for transition in transitions] + [
        (transition.judgment or {}).get("expression") for transition in transitions
    ]
    assert transitions
    assert all(guard.native for guard in guards if guard)
