"""The solver against the compiled guards, on every combination of some values."""

import json
import random

import pytest

from compiler.analysis.random_skills import (
    SEED_MULTIPLIER,
    UNUSUAL_CLAUSES,
    UNUSUAL_VALUES,
    create_random_guard,
    iter_objects,
)
from random_guards import CONTEXT_KEYS, GuardGenerator
from skillc.analysis.logic.clauses import (
    ANY_COERCION,
    ERROR,
    FAIL,
    PASS,
    TERM_PATH,
    UNKNOWN,
    Clause,
    evaluate_outcome,
)
from skillc.analysis.logic.domains import create_field_domain, create_input, create_term_domain
from skillc.analysis.logic.edits import ValuationEditor
from skillc.analysis.logic.examples import ExampleFinder
from skillc.analysis.logic.formulas import (
    BEFORE,
    SENT,
    AllOf,
    FormulaBuilder,
    Scope,
    all_of,
    any_of,
)
from skillc.analysis.logic.solver import Solver, VariableSpace
from skillc.codegen.charts import create_chart
from support import compile_manifest


@pytest.mark.parametrize("seed", range(6 * SEED_MULTIPLIER))
def test_solver_allows_every_outcome_that_a_guard_can_have(seed):
    rng = random.Random(seed)
    guards = [
        create_random_guard(rng, ["payload.a", "context.b"], UNUSUAL_CLAUSES) for _ in range(20)
    ]
    alternatives = [{"target": "A", "guard": guard} for guard in guards]
    skill = compile_manifest(
        {"initial_state": "A", "states": {"A": {"transitions": {"GO": alternatives}}}}
    )
    inputs = [
        (payload, context)
        for payload in iter_objects(["a"], UNUSUAL_VALUES)
        for context in iter_objects(["b"], UNUSUAL_VALUES)
    ]
    formulas = FormulaBuilder()
    for source, compiled in zip(
        skill.iter_transitions(), create_chart(skill).states["A"].on["GO"], strict=True
    ):
        input_by_outcome = {
            evaluate_outcome(compiled.guard.test, *pair, "A"): pair for pair in inputs
        }
        for expected_outcomes in (PASS, FAIL, UNKNOWN, ERROR, FAIL | ERROR, FAIL | UNKNOWN | ERROR):
            formula = formulas.build_guard(source.guard, ("GO", "A"), Scope("A"), expected_outcomes)
            assert Solver().may_hold(formula) or not expected_outcomes & sum(input_by_outcome), (
                source.guard
            )
            for outcome, (payload, context) in input_by_outcome.items():
                valuation = {SENT: payload, BEFORE: context}
                assert evaluate_formula(formula, valuation) == bool(outcome & expected_outcomes), (
                    source.guard
                )


@pytest.mark.parametrize("value_test", ["=== 'ab'", "== 'a'", "=== ''", "!== 'ab'", "== 1"])
def test_solver_allows_the_length_of_every_matching_string(value_test):
    for length_test in ("=== 0", "=== 1", "=== 2", "> 1", "< 2"):
        guard = f"payload.a {value_test} && payload.a.length {length_test}"
        states = {"A": {"transitions": {"GO": {"target": "A", "guard": guard}}}}
        skill = compile_manifest({"initial_state": "A", "states": states})
        compiled = create_chart(skill).states["A"].on["GO"][0].guard.test
        payloads = iter_objects(["a"], [*UNUSUAL_VALUES, "ba"])
        can_pass = any(evaluate_outcome(compiled, payload, {}, "A") == PASS for payload in payloads)
        formula = FormulaBuilder().build_guard(
            next(skill.iter_transitions()).guard, ("GO", "A"), Scope(), PASS
        )
        assert Solver().may_hold(formula) == can_pass or (
            not can_pass and "===" not in value_test
        ), guard


def evaluate_formula(formula, valuation):
    if hasattr(formula, "holds"):
        return formula.holds(valuation)
    combine = all if isinstance(formula, AllOf) else any
    return combine(evaluate_formula(part, valuation) for part in formula.parts)


@pytest.mark.parametrize("seed", range(6 * SEED_MULTIPLIER))
def test_solver_allows_the_joint_outcomes_of_several_guards(seed):
    generator = GuardGenerator(random.Random(seed))
    texts = [generator.generate_expression(generator.random.randint(1, 2)).guard for _ in range(12)]
    alternatives = [{"target": "A", "guard": text} for text in texts]
    states = {"A": {"transitions": {"GO": alternatives}}}
    skill = compile_manifest({"initial_state": "A", "context_keys": CONTEXT_KEYS, "states": states})
    pairs = list(
        zip(skill.iter_transitions(), create_chart(skill).states["A"].on["GO"], strict=True)
    )
    formulas, solver = FormulaBuilder(), Solver()
    for _ in range(25):
        payload, context = generator.generate_case()
        parts = [
            formulas.build_guard(source.guard, ("GO", "A"), Scope("A"), outcome)
            for source, compiled in pairs
            for outcome in [evaluate_outcome(compiled.guard.test, payload, context, "A")]
        ]
        assert solver.may_hold(all_of(*parts)), (texts, payload, context)
    for part in parts:
        valuation = ExampleFinder(formulas, Solver(includes_faults=False)).find(
            part, {}, ValuationEditor((), may_rewrite=True)
        )
        assert valuation is None or evaluate_formula(
            part, json.loads(json.dumps(valuation, allow_nan=False))
        )


def parse_guards(texts):
    alternatives = [{"target": "A", "guard": text} for text in texts]
    states = {"A": {"transitions": {"GO": alternatives}}}
    skill = compile_manifest({"initial_state": "A", "states": states})
    return [transition.guard for transition in skill.iter_transitions()]


def test_large_domain_gives_each_value_the_outcome_of_its_own_probe():
    templates = [*UNUSUAL_CLAUSES, "Number({})", "{} == '1'", "{} >= -2.5", "{} > payload.z"]
    templates += ["Number.isInteger(Number({}))", "Number.isFinite({})", "{} > 1 && {} != 'ab'"]
    guards = parse_guards(template.replace("{}", "payload.b") for template in templates)
    literals = [
        *range(-19, 19),
        -2.5,
        0.5,
        1e300,
        "a",
        "ab",
        "1",
        " 1",
        "0",
        "1e1",
        "-x",
        True,
        None,
    ]
    field_domain, formulas = create_field_domain(literals, 3, ANY_COERCION), FormulaBuilder()
    clauses = [formulas.get_logic(guard, ("GO", "A")) for guard in guards]
    for clause in (logic for logic in clauses if isinstance(logic, Clause) and logic.probe):
        domain = field_domain if clause.subject else create_term_domain(clause, literals, True)
        for outcome in (PASS, FAIL, UNKNOWN, ERROR):

            def has_outcome(value, clause=clause, outcome=outcome):
                root = create_input(clause.subject or TERM_PATH, value)
                return evaluate_outcome(clause.probe, root, root, "") == outcome

            assert domain.select_by_outcome(clause, "", outcome) == domain.select(has_outcome)
    assert field_domain.estimate_probe_count(clauses[0]) < len(field_domain.values)


@pytest.mark.parametrize("seed", range(3 * SEED_MULTIPLIER))
def test_bounds_agree_with_the_search(seed):
    rng, builder, decisions = random.Random(seed), FormulaBuilder(), set()
    texts = [
        create_random_guard(rng, ["payload.a", "payload.b"], UNUSUAL_CLAUSES, 1) for _ in range(20)
    ]
    parts = [
        builder.build_guard(guard, ("GO", "A"), Scope(), outcomes)
        for guard in parse_guards(texts)
        for outcomes in (PASS, FAIL, UNKNOWN | ERROR)
    ]
    space = VariableSpace(Solver(), AllOf(*parts))
    for _ in range(200):
        formula = all_of(any_of(*rng.sample(parts, 2)), *rng.sample(parts, 2))
        decisions.add(decision := space.decide_by_bounds(formula))
        assert decision in (None, any(space.iter_branches(formula))), texts
    assert {True, False} <= decisions
