"""The workflow keys, from the manifest to the chart. tests/cases/workflow-faults has the errors."""

import os
import zipfile

import pytest

from skillc.lowering.behaviour_hash import hash_behaviour
from skillc.pipeline import resolve_skill
from skillc.sources import Sources
from skillrt.engine.failures import FailureCode
from skillrt.engine.process import process_event, start_machine
from support import ROOT, compile_chart, compile_manifest

HEADER = "name: demo\ninitial_state: A\n"
GUIDE_MANIFEST = (ROOT / "docs/how-to/loops.md").read_text().split("```")[1].removeprefix("yaml\n")
LOOP_MANIFEST = """
context_keys: [tasks]
states:
  A: {transitions: {GO: LOOP}}
  LOOP:
    for_each: {items: context.tasks, as: task}
    initial_substate: WORK
    substates:
      WORK: {transitions: {WORKED: {target: NEXT, %s}}}
      NEXT: {final: true}
    on_done: DONE
  DONE:
"""
INVOKING_MANIFEST = """
states:
  A:
    invoke: {skill: tdd, input: {n: 1}, output: {result: %s}}
    on_done: {target: DONE, guard: child.score > 1}
    on_error: FAILED
    after: {60s: FAILED}
  DONE:
  FAILED:
"""
CHECK_SCRIPT = '#!/bin/sh\ntest "$1" = "$(cat "$(dirname "$0")/../data/expected.txt")"\n'
SCRIPT_FILES = {"scripts/check.sh": CHECK_SCRIPT, "data/expected.txt": "a", "notes.md": "Notes."}
SCRIPT_COMMAND = 'observe: {command: ["{{skillDir}}/scripts/check.sh", "{{context.task}}"]}'


def resolve_text(manifest):
    return resolve_skill(Sources("demo", {"skill.yaml": HEADER + manifest}))


def list_diagnostic_codes(manifest):
    return [diagnostic.code for diagnostic in resolve_text(manifest).diagnostics]


def test_guide_example_runs_to_its_end(workspace):
    workspace.write_skill(GUIDE_MANIFEST, name="deliver")
    assert workspace.run_json("check")["diagnostics"] == []
    view = workspace.emit("PLANNED", {"tasks": ["a", "b"]}, skill="deliver")["view"]
    assert view["prompt"] == "Make a pass."
    attempts = []
    for exit_code in (1, 1, 0, 1, 0):
        view = workspace.emit("TEST_RAN", {"exit_code": exit_code}, skill="deliver")["view"]
        attempts.append(view["context"]["attempts"])
    assert attempts == [1, 2, 0, 1, 1]
    assert view["states"] == ["REVIEWS.DESIGN.OPEN", "REVIEWS.SECURITY.OPEN"]
    workspace.emit("DESIGN_PASSED", skill="deliver")
    assert workspace.emit("SECURITY_PASSED", skill="deliver")["view"]["state"] == "DONE"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("payload.n + 1", 2),
        ("\"'text'\"", "text"),
        ("0", 0),
        ("-1.5", -1.5),
        ("false", False),
        ("null", None),
        ("[]", []),
        ("{}", {}),
        ("[payload.n, {double: payload.n * 2}]", [1, {"double": 2}]),
        ('"[...[payload.n], 3]"', [1, 3]),
    ],
)
def test_assign_accepts_every_yaml_value_as_an_expression(source, expected):
    transition = f"{{target: A, assign: {{value: {source}}}}}"
    chart = compile_chart(HEADER + f"states: {{A: {{transitions: {{GO: {transition}}}}}}}")
    assert process_event(start_machine(chart, {}), "GO", {"n": 1}).context == {"value": expected}


@pytest.mark.parametrize("wrapper", ["%s", "({a: [%s]})"], ids=["alone", "nested"])
@pytest.mark.parametrize(
    "source", ["undefined", "NaN", "x => x", "new Set()", "new Date(0)", "1n", "[1,,2].map(x => x)"]
)
def test_assigning_a_value_that_is_not_json_refuses_the_signal(source, wrapper):
    transition = {"target": "A", "assign": {"value": wrapper % source}}
    chart = compile_chart(
        {"initial_state": "A", "states": {"A": {"transitions": {"GO": transition}}}}
    )
    assert process_event(start_machine(chart, {}), "GO", {}).code == FailureCode.INVALID_ASSIGNMENT


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("child.score", 2),
        ("child", {"score": 2}),
        ('"({child}).child.score"', 2),
        ('"[5].map(child => child + 1)"', [6]),
        ('"`${child.score} child`"', "2 child"),
    ],
)
def test_output_and_on_done_read_the_childs_context(source, expected):
    result = {"child_run_id": "1", "outcome": "success", "context": {"score": 2}}
    step = start_machine(compile_chart(HEADER + INVOKING_MANIFEST % source), {}, [result])
    assert (step.configuration.path, step.context) == ("DONE", {"result": expected})


def test_missing_field_of_a_supplied_item_is_unknown():
    chart = compile_chart(HEADER + LOOP_MANIFEST % "guard: context.task.kind != 'risky'")
    in_loop = process_event(start_machine(chart, {}), "GO", {"tasks": [{}]})
    assert process_event(in_loop, "WORKED", {}).code == FailureCode.MISSING_FACT


@pytest.mark.parametrize(
    ("items", "expected"),
    [
        ("[1, 2]", []),
        ("5", ["invalid-value"]),
        ("null", ["invalid-value"]),
        ("context.tasks.length", ["invalid-value"]),
        ('""', ["guard-syntax"]),
        ("[lint]", ["unknown-name"]),
    ],
)
def test_items_expression_that_cannot_be_a_list_is_an_error(items, expected):
    assert (
        list_diagnostic_codes(
            (LOOP_MANIFEST % "").replace("items: context.tasks", f"items: {items}")
        )
        == expected
    )


def test_loop_item_in_a_command_is_protected_but_not_fixed():
    command = 'observe: {command: [echo, "{{context.task}}", "{{context.other}}"]}'
    chart = compile_chart(HEADER + LOOP_MANIFEST % command)
    assert (chart.fixed_context, chart.protected_keys) == (["other"], {"task", "task_index"})


def test_signal_lists_the_fields_that_assignments_and_entered_states_read():
    contract = "{fields: {report: {fields: {level: {enum: [low, high]}, count: {type: integer}}}}}"
    keys = f"assign: {{total: context.total + payload.cost}}, payload_contract: {contract}"
    chart = compile_chart(HEADER + "default_context: {total: 0}" + LOOP_MANIFEST % keys)
    assert chart.states["A"].on["GO"][0].fields == {"tasks": "array"}
    assert chart.states["LOOP.WORK"].on["WORKED"][0].fields == {
        "cost": "number",
        "report.level": "string",
        "report.count": "number",
    }


def test_context_scope_can_show_a_written_key():
    skill = compile_manifest(
        HEADER + (LOOP_MANIFEST % "").replace("  LOOP:\n", "  LOOP:\n    context_scope: task\n")
    )
    assert skill.states_by_path["LOOP.WORK"].visible_keys == ("task",)


@pytest.mark.parametrize(
    ("leaf", "expected"),
    [
        ("B: {final: true}", (True, None)),
        ("B: {}", (True, None)),
        ("FAILED: {final: true}", (True, None)),
        ("FAILED: {}", (False, "failure")),
        ("B: {final: true, outcome: failure}", (False, "failure")),
        ("B: {final: false}", (False, None)),
        ("B: {after: {1h: DONE}}", (False, None)),
    ],
)
def test_leaf_under_on_done_completes_unless_it_fails_or_waits(leaf, expected):
    name = leaf.partition(":")[0]
    keys = f"initial_substate: {name}, substates: {{{leaf}}}, on_done: DONE, after: {{1d: DONE}}"
    state = compile_manifest(HEADER + f"states: {{A: {{{keys}}}, DONE: }}").states_by_path[
        f"A.{name}"
    ]
    assert (state.completes, state.outcome) == expected


@pytest.mark.parametrize(
    ("duration", "delay_ms"), [("45s", 45_000), ("1.5h", 5_400_000), ("3650d", 315_360_000_000)]
)
def test_duration_is_converted_to_milliseconds(duration, delay_ms):
    chart = compile_chart(HEADER + f"states: {{A: {{after: {{{duration}: B}}}}, B: }}")
    assert chart.states["A"].timers == {f"after {duration}": delay_ms}


@pytest.mark.parametrize(
    "duration", ["5", "0s", "-1s", "2w", "1M", "100ms", "1h30m", "3651d", "٣s"]
)
def test_invalid_duration_is_an_error(duration):
    assert list_diagnostic_codes(f"states: {{A: {{after: {{{duration}: B}}}}, B: }}") == [
        "invalid-duration"
    ]


@pytest.mark.parametrize(("region_count", "expected"), [(100, []), (101, ["limit"])])
def test_more_than_100_regions_is_an_error(region_count, expected):
    regions = ", ".join(f"R{index}: " for index in range(region_count))
    assert (
        list_diagnostic_codes(f"states: {{A: {{parallel: true, substates: {{{regions}}}}}}}")
        == expected
    )


def test_guarded_cycle_of_runtime_transitions_is_allowed():
    manifest = """
default_context: {n: 0}
states:
  A:
    initial_substate: READY
    substates: {READY: {final: true}}
    on_done: [{target: A, reenter: true, guard: context.n < 3, assign: {n: context.n + 1}}, DONE]
  DONE:
"""
    assert start_machine(compile_chart(HEADER + manifest), {}).context == {"n": 3}
    assert list_diagnostic_codes(manifest.replace("guard: context.n < 3, ", "")) == ["runtime-loop"]


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        ("attempts + 1", "attempts+1", False),
        ("List the tasks.", "Plan.", False),
        ("attempts + 1", "attempts + 2", True),
        ("{attempts: 0}}]", "{attempts: 1}}]", True),
        ("2d", "3d", True),
        ("items: context.tasks", "items: context.tasks.slice(1)", True),
        ("as: task", "as: item", True),
        ("tests/**", "test/**", True),
        ("on_done: DONE", "on_done: ESCALATED", True),
        ("{target: FIX,", "{target: FIX, reenter: true,", True),
        ("{target: FIXED,", "{target: FIXED, allow_changes: true,", True),
    ],
)
def test_behaviour_hash_follows_the_workflow_keys(old, new, is_changed):
    assert old in GUIDE_MANIFEST
    before, after = (
        resolve_skill(Sources("demo", {"skill.yaml": text})).skill
        for text in (GUIDE_MANIFEST, GUIDE_MANIFEST.replace(old, new))
    )
    assert (hash_behaviour(before) != hash_behaviour(after)) == is_changed


@pytest.mark.parametrize(
    ("path", "is_changed"),
    [("scripts/check.sh", True), ("data/expected.txt", True), ("notes.md", False)],
)
def test_files_under_the_skill_directory_count_as_behaviour(path, is_changed):
    manifest = HEADER + LOOP_MANIFEST % SCRIPT_COMMAND
    before, after = (
        compile_manifest(manifest, SCRIPT_FILES | edit) for edit in ({}, {path: "edited"})
    )
    assert (hash_behaviour(before) != hash_behaviour(after)) == is_changed


def test_package_and_wheel_include_the_skill_directory(workspace):
    source = workspace.write_skill(HEADER + LOOP_MANIFEST % SCRIPT_COMMAND, SCRIPT_FILES)
    wheel = workspace.run_json("build", "--wheel", "dist")["packages"][0]["wheel"]
    os.rename(source, workspace.path / "moved")
    workspace.emit("GO", {"tasks": ["a", "b"]}, skill="generated/demo")
    assert workspace.emit("WORKED", skill="generated/demo")["view"]["context"]["task"] == "b"
    workspace.emit("WORKED", skill="generated/demo", status=1)
    with zipfile.ZipFile(workspace.path / wheel) as archive:
        assert archive.getinfo("demo/scripts/scripts/check.sh").external_attr >> 16 == 0o100755
        assert archive.read("demo/scripts/notes.md") == b"Notes."


def test_partial_model_is_returned_with_errors():
    result = resolve_text(
        "states: {A: {tools: 3, transitions: {GO: {target: NOWHERE, guard: 1 +}}}}"
    )
    assert result.skill is None
    assert [diagnostic.code for diagnostic in result.diagnostics] == [
        "wrong-type",
        "unknown-state",
        "guard-syntax",
    ]
    (transition,) = result.partial_skill.iter_transitions()
    assert (transition.target, transition.spans["target"].line) == ("NOWHERE", 3)


def test_inspect_shows_loops_regions_assignments_and_inline_prompts(workspace):
    workspace.write_skill(GUIDE_MANIFEST, name="deliver")
    listing = workspace.run("inspect", "deliver").out
    activities = listing.partition("activities:\n")[2].splitlines()
    assert activities == [
        "  TASKS: for each task in context.tasks",
        "  TASKS.FIX: on enter attempts = 0",
        "  TASKS.FIX: read-only tests/**",
        "  REVIEWS: parallel 2 regions",
    ]
    assert "REVIEWS → [after 2d] → ESCALATED" in listing
    details = workspace.run("inspect", "deliver", "--details").out
    assert "assigns:   attempts = context.attempts + 1" in details
    assert "PLAN  (skill.yaml:9)" in details
