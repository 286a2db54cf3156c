"""The verifier, scenarios and walks on counters, loops, children, regions, timers and contracts."""

import re
import textwrap

import pytest
import yaml

from skillc.analysis.search import explorer, macrosteps
from skillc.analysis.skill_analysis import SkillAnalysis
from skillc.analysis.testing import run_tests
from skillc.analysis.testing.scenario_file import ScenarioError
from skillc.pipeline import compile_skill, require_skill
from support import ROOT
from workflow_manifests import DELIVERY, create_region, edit_manifest, to_sources

INCREMENT = {"n": "context.n + 1"}


def compile_diagnostics(manifest):
    return compile_skill(to_sources(manifest)).diagnostics


def list_diagnostic_codes(manifest):
    return sorted(diagnostic.code for diagnostic in compile_diagnostics(manifest))


def create_counter_manifest(retry, *invariants, **top_level):
    return {
        "initial_state": "A",
        "default_context": {"n": 0},
        "invariants": [{"always": expression} for expression in invariants],
        "states": {"A": {"transitions": {"RETRY": retry, "GO": "DONE"}}, "DONE": {}},
        **top_level,
    }


def create_parallel_manifest(regions, **keys):
    parallel = {"parallel": True, "on_done": "DONE", "after": {"2d": "FAILED"}, **keys}
    states = {"P": {**parallel, "substates": regions}, "DONE": {}, "FAILED": {}}
    return {"initial_state": "P", "states": states}


def run_scenarios(manifest, scenario=None):
    sources = to_sources(manifest, {"tests/a.yaml": textwrap.dedent(scenario)} if scenario else {})
    return run_tests(require_skill(sources), sources)


def test_delivery_workflow_is_clean_and_every_transition_is_walked():
    assert compile_diagnostics(DELIVERY) == []
    assert run_scenarios(DELIVERY).uncovered == []


def test_violated_counter_has_a_witness_that_a_real_run_replays(workspace):
    manifest = create_counter_manifest(
        {"target": "A", "guard": "context.n <= 3", "assign": INCREMENT}
    )
    [error] = compile_diagnostics({**manifest, "invariants": [{"always": "context.n <= 3"}]})
    assert error.code == "invariant-violated" and "context.n is 4" in error.message
    workspace.write_skill(yaml.safe_dump(manifest))
    replies = [workspace.emit(step.signal, step.payload) for step in error.witness.steps]
    assert len(replies) == 4 and replies[-1]["view"]["context"]["n"] == 4


@pytest.mark.parametrize(
    ("guard", "value", "expression", "expected"),
    [
        ("context.n < 3", "context.n + 1", "context.n <= 3", []),
        ("context.n < 300", "context.n + 1", "context.n <= 300", []),
        (None, "context.n + 1", "context.n >= 0", []),
        (None, "context.n + 1", "context.n <= 3", ["invariant-violated"]),
        (None, "context.n - 1", "context.n > -3", ["invariant-violated", "search-limit"]),
        (None, "context.n + 1", "context.n <= 1e9", ["invariant-unproved", "search-limit"]),
        (None, "context.n + 2", "context.n % 2 === 0", ["invariant-unproved", "search-limit"]),
        ("payload.n <= 3", "payload.n", "context.n <= 3", []),
        ("payload.n <= 4", "payload.n", "context.n <= 3", ["invariant-violated"]),
        ("context.n + payload.n <= 9", "context.n + payload.n", "context.n <= 9", []),
        (None, "context.n + payload.n", "context.n <= 9", ["invariant-violated"]),
        ("context.n < payload.most", "context.n + 1", "context.n <= 3", ["invariant-violated"]),
    ],
)
def test_always_is_proved_refuted_or_bounded(monkeypatch, guard, value, expression, expected):
    monkeypatch.setattr(explorer, "MIN_NODE_LIMIT", 400)
    retry = {"target": "A", "assign": {"n": value}} | ({"guard": guard} if guard else {})
    diagnostics = compile_diagnostics(create_counter_manifest(retry, expression))
    assert sorted(diagnostic.code for diagnostic in diagnostics) == expected
    assert all(
        "its bound" in diagnostic.message
        for diagnostic in diagnostics
        if "search-limit" in expected and not diagnostic.witness
    )


def test_always_is_refuted_by_a_key_that_a_sender_writes_or_that_has_no_value():
    [error] = compile_diagnostics(
        create_counter_manifest("A", "context.n <= 3", context_keys=["n"])
    )
    assert error.code == "invariant-violated" and "a sender can write context.n" in error.help
    retry = {"target": "A", "assign": {"n": "1"}}
    [error] = compile_diagnostics(
        create_counter_manifest(retry, "context.n <= 3", default_context={})
    )
    assert error.code == "invariant-violated" and error.witness.steps == []


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        ({"type": "integer", "maximum": 3}, []),
        ({"type": "integer", "maximum": 3.5}, []),
        ({"maximum": 3.5}, ["invariant-violated"]),
        ({"enum": [1, 2]}, []),
        ({"enum": [1, 4]}, ["invariant-violated"]),
    ],
)
def test_contract_bounds_an_assigned_value(constraints, expected):
    contract = {"fields": {"result": {"fields": {"n": constraints}}}}
    retry = {"target": "A", "payload_contract": contract, "assign": {"n": "payload.result.n"}}
    assert list_diagnostic_codes(create_counter_manifest(retry, "context.n <= 3")) == expected


def test_limit_that_is_never_reached_is_reported():
    alternatives = "states/FIX/transitions/TEST_RAN"
    [warning] = compile_diagnostics(
        edit_manifest(DELIVERY, {f"{alternatives}/2/assign": {"attempts": "1"}})
    )
    assert warning.code == "guard-never-true"
    assert "limit is never reached, because context.attempts is between 0 and 1" in warning.message
    reset = {
        "states/FIX/on_enter": [{"set_context": {"attempts": 0}}],
        f"{alternatives}/2/reenter": True,
    }
    assert list_diagnostic_codes(edit_manifest(DELIVERY, reset)) == ["guard-never-true"]


def test_counters_of_successive_stages_do_not_multiply():
    states = {
        f"S{i}": {
            "transitions": {
                "RETRY": {
                    "target": f"S{i}",
                    "guard": f"context.n{i} < 3",
                    "assign": {f"n{i}": f"context.n{i} + 1"},
                },
                "GO": f"S{i + 1}",
            }
        }
        for i in range(12)
    }
    defaults = {f"n{i}": 0 for i in range(12)}
    invariants = [{"always": f"context.{key} <= 3"} for key in defaults]
    manifest = {"initial_state": "S0", "default_context": defaults, "invariants": invariants}
    assert compile_diagnostics({**manifest, "states": {**states, "S12": {}}}) == []


def test_loop_may_be_empty_unless_a_guard_checks_its_list():
    order = {"invariants": [{"reach": "FIX", "only_after": ["TASKS.BUILD"]}]}
    planned = "states/PLAN/transitions/PLANNED"
    [error] = compile_diagnostics(edit_manifest(DELIVERY, {**order, planned: "TASKS"}))
    assert error.code == "invariant-violated"
    assert compile_diagnostics(edit_manifest(DELIVERY, order)) == []
    checked = {
        "target": "TASKS",
        "guard": "payload.tasks.length > 0",
        "assign": {"tasks": "payload.tasks"},
    }
    assert (
        compile_diagnostics(
            edit_manifest(DELIVERY, {**order, planned: checked, "context_keys": []})
        )
        == []
    )


def test_unbounded_counter_in_a_loop_without_signals_hits_the_search_limit(monkeypatch):
    monkeypatch.setattr(macrosteps, "MIN_WORK_LIMIT", 10_000)
    body = {"final": True, "on_enter": [{"assign": {"attempts": "context.attempts + 1"}}]}
    edits = {
        "states/TASKS/substates": {"BUILD": body},
        "invariants/0/always": "context.attempts % 2 < 2",
    }
    assert list_diagnostic_codes(edit_manifest(DELIVERY, edits)) == [
        "invariant-unproved",
        "search-limit",
    ]


def test_witness_scripts_children_and_timers():
    order = {"invariants": [{"reach": "ESCALATED", "only_after": ["FIX"]}]}
    [error] = compile_diagnostics(edit_manifest(DELIVERY, order))
    assert error.witness.as_json()[-1] == {
        "signal": "child_ended",
        "payload": {"outcome": "failure", "child": {}},
        "state": "TASKS.BUILD",
    }
    manifest = create_parallel_manifest({name: create_region("P", name) for name in "XY"})
    [error] = compile_diagnostics({**manifest, "invariants": [{"always_can_reach": "DONE"}]})
    assert error.witness.as_json() == [{"signal": "after 2d", "payload": {}, "state": "P"}]
    assert (
        compile_diagnostics({**manifest, "invariants": [{"always_can_reach": ["DONE", "FAILED"]}]})
        == []
    )


def test_timer_that_an_earlier_one_preempts_never_fires():
    states = {"A": {"after": {"1h": "DONE", "2h": "FAILED"}}, "DONE": {}, "FAILED": {}}
    assert list_diagnostic_codes({"initial_state": "A", "states": states}) == ["unreachable-state"]


def test_parallel_state_that_can_never_finish_is_reported():
    regions = {"X": create_region("P", "X"), "Y": create_region("P", "Y", guard="false")}
    [warning] = [
        diagnostic
        for diagnostic in compile_diagnostics(create_parallel_manifest(regions))
        if diagnostic.code == "parallel-never-finishes"
    ]
    assert "no run brings P.Y to a final state" in warning.message


def test_regions_that_wait_for_each_other_never_finish():
    regions = {
        name: create_region("P", name, guard=f"context.{other} === true", assign={name: "true"})
        for name, other in ("XY", "YX")
    }
    manifest = {**create_parallel_manifest(regions), "default_context": {"X": False, "Y": False}}
    assert "parallel-never-finishes" in list_diagnostic_codes(manifest)
    assert "parallel-never-finishes" not in list_diagnostic_codes(
        edit_manifest(manifest, {"default_context/X": True})
    )


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("'a'", "'b'", ["conflicting-writes"]),
        ("payload.n", "payload.n", ["conflicting-writes"]),
        ("context.n + 1", "0", ["conflicting-writes"]),
        ("context.n + payload.n", "context.n - payload.n", []),
        ("1", "1", []),
        ("context.n + 1", "context.n + 2", []),
    ],
)
def test_two_regions_conflict_if_their_order_decides_a_value(first, second, expected):
    regions = {
        "X": create_region("P", "X", assign={"n": first}),
        "Y": create_region("P", "Y", assign={"n": second}),
    }
    assert (
        list_diagnostic_codes({**create_parallel_manifest(regions), "default_context": {"n": 0}})
        == expected
    )


def test_last_region_can_move_on_from_its_final_state():
    regions = {name: create_region("P", name) for name in "XY"}
    for name in "XY":
        regions[name]["substates"]["OK"]["transitions"] = {f"{name}_UNDO": f"P.{name}.AGAIN"}
        regions[name]["substates"]["AGAIN"] = {"transitions": {f"{name}_GO": f"P.{name}.OK"}}
    assert compile_diagnostics(create_parallel_manifest(regions)) == []


def create_many_regions(region_count):
    """Each region has a counter with a limit, two final states, and an exit from the parallel."""
    regions, defaults, invariants = {}, {}, []
    for name in (f"R{index}" for index in range(region_count)):
        region = regions[name] = create_region("P", name)
        retry = {
            "target": f"P.{name}.OPEN",
            "guard": f"context.{name} < 2",
            "assign": {name: f"context.{name} + 1"},
        }
        region["substates"]["OPEN"]["transitions"] |= {
            f"{name}_RETRY": [retry, {"target": "FAILED"}],
            f"{name}_WAIVE": f"P.{name}.WAIVED",
        }
        region["substates"]["WAIVED"] = {"final": True}
        defaults[name] = 0
        invariants += [
            {"always": f"context.{name} <= 2"},
            {"reach": "DONE", "only_after": [f"P.{name}.OPEN"]},
        ]
    return {
        **create_parallel_manifest(regions),
        "default_context": defaults,
        "invariants": invariants,
    }


def test_search_grows_linearly_with_independent_regions():
    def count_edges(region_count):
        analysis = SkillAnalysis(require_skill(to_sources(create_many_regions(region_count))))
        assert not analysis.has_hit_limit
        return sum(1 for _ in analysis.graph.iter_edges())

    assert count_edges(30) <= 12 * count_edges(3)
    assert compile_diagnostics(create_many_regions(3)) == []
    assert run_scenarios(create_many_regions(3)).uncovered == []


def test_order_is_refuted_by_a_region_that_the_search_takes_later():
    regions = {name: create_region("P", name) for name in "XY"}
    regions["Y"]["substates"]["OPEN"]["transitions"]["SKIP"] = "DONE"
    for later in ("DONE", "P.Y.OK"):
        [error] = compile_diagnostics(
            {
                **create_parallel_manifest(regions),
                "invariants": [{"reach": later, "only_after": ["P.X.OK"]}],
            }
        )
        assert error.code == "invariant-violated" and len(error.witness.steps) == 1


def test_too_many_dependent_regions_hit_the_search_limit_and_prove_nothing(monkeypatch):
    monkeypatch.setattr(macrosteps, "MIN_WORK_LIMIT", 0)
    regions = {f"R{index}": create_region("P", f"R{index}") for index in range(12)}
    for name, region in regions.items():
        region["substates"]["OPEN"]["transitions"]["PING"] = f"P.{name}.OPEN"
    invariants = [{"reach": "DONE", "only_after": ["P.R0.OK"]}]
    assert list_diagnostic_codes(
        {**create_parallel_manifest(regions), "invariants": invariants}
    ) == [
        "invariant-unproved",
        "search-limit",
    ]


def test_walk_rewrites_the_step_that_supplied_a_copied_value():
    guarded = {"target": "DONE", "guard": "context.coverage > 80 && context.task.kind === 'docs'"}
    manifest = edit_manifest(
        DELIVERY,
        {
            "states/TASKS/substates/BUILD/on_done": "TASKS.CHECK",
            "states/TASKS/substates/CHECK": {"transitions": {"GO": "TASKS.BUILT", "SKIP": guarded}},
        },
    )
    assert run_scenarios(manifest).uncovered == []


def test_documented_workflow_scenario_passes():
    text = (ROOT / "docs/reference/scenarios.md").read_text()
    result = run_scenarios(DELIVERY, re.findall(r"```yaml\n(.*?)```", text, re.S)[2])
    assert (result.passed_count, result.failures, result.scenario_covered_count) == (1, [], 5)


PLANNED_FIELDS = "signal: PLANNED, payload: {tasks: [{test_file: a}]}"
BUILT_STEP = f"{{{PLANNED_FIELDS}, child: {{context: {{coverage: 1}}}}}}"
PASSED_FIELDS = "signal: TEST_RAN, payload: {exit_code: 0}"


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        (f"{{{PLANNED_FIELDS}, child: failure, expect: ESCALATED}}", None),
        (f"{{{PLANNED_FIELDS}, child: success, expect: ESCALATED}}", None),
        (
            f"{BUILT_STEP}, {{{PASSED_FIELDS}, changed_files: src/a.py, expect: REVIEWS.SECURITY}}",
            None,
        ),
        (
            f"{BUILT_STEP}, {{{PASSED_FIELDS}}}, {{advance: 47h, expect: REVIEWS}}, {{advance: 1h, expect: ESCALATED}}",
            None,
        ),
        ("{child: success}", "PLAN is not waiting for a child"),
        (
            f"{BUILT_STEP}, {{{PASSED_FIELDS}, changed_files: tests/a.py}}",
            "read-only files changed in FIX",
        ),
        ("{restored_files: a.py}", "no step has changed it"),
        ("{changed_files: [a, a/b]}", "a/b cannot be changed"),
        (
            f"{BUILT_STEP}, {{{PASSED_FIELDS}, expect: {{states: [REVIEWS.DESIGN.OPEN]}}}}",
            "but they are REVIEWS.DESIGN.OPEN, REV",
        ),
    ],
)
def test_scenario_scripts_children_time_and_files(steps, message):
    failures = run_scenarios(DELIVERY, f"steps: [{steps}]").failures
    assert [message in failure.message for failure in failures] == [True] * bool(message)


@pytest.mark.parametrize(
    ("step", "code"),
    [
        ("{advance: soon}", "invalid-value"),
        ("{advance: 2}", "wrong-type"),
        ("{child: passed}", "invalid-value"),
        ("{child: [[success]]}", "wrong-type"),
        ("{child: {state: NOWHERE}}", "unknown-state"),
        ("{changed_files: [../outside]}", "invalid-value"),
        ("{changed_files: [.skillc/runs.db]}", "invalid-value"),
        ("{changed_files: [{a: 1}]}", "wrong-type"),
        ("{signal: GO, region: PLAN}", "invalid-value"),
        ("{expect: {states: [OPEN]}}", "unknown-state"),
    ],
)
def test_invalid_workflow_step_is_reported(step, code):
    with pytest.raises(ScenarioError) as raised:
        run_scenarios(DELIVERY, f"steps: [{step}]")
    assert [diagnostic.code for diagnostic in raised.value.diagnostics] == [code]
