"""Views, tool definitions, tool calls and human gates, which machines and runs must agree on."""

import json

import jsonschema
import pytest

from skillc.codegen.charts import create_chart
from skillc.pipeline import require_skill
from skillc.sources import open_sources
from skillrt import SkillError
from skillrt.engine.configuration import create_snapshot, resolve_configuration
from skillrt.hosting.tools import TOOL_NAME, create_tool_definitions
from skillrt.machine.views import MachineRun
from support import CORPUS, Workspace, needs_corpus

MANIFEST = """
    initial_state: PLAN
    context_keys: [tasks, limit, score, note]
    default_context: {attempts: 0, limit: 3, score: 0}
    fixed_context: [limit]
    states:
      PLAN:
        prompt: Plan at most {{context.limit}} tasks.
        tools: [read]
        transitions:
          PLANNED:
            target: TASKS
            description: Submit the plan.
            payload_contract:
              fields:
                tasks:
                  description: The tasks in order
                  items: {fields: {risk: {enum: [low, high]}, days: {type: integer, minimum: 1, required: false}}}
          SCORED: {target: ASK, guard: "payload.size <= context.limit && context.score > 7 && !!payload.extra"}
          TESTED:
            target: ASK
            observe: {command: [check]}
            payload_contract: {fields: {exit_code: {const: 0}, summary: {type: string}}}
          retry now!: {target: PLAN, assign: {attempts: context.attempts + 1}}
          retry_now_: SPLIT
          CHOOSE: CHOICE
      TASKS:
        for_each: {items: context.tasks, as: task}
        after: {1h: FAILED}
        initial_substate: BUILD
        substates:
          BUILD: {prompt: "Build a {{context.task.risk}} risk task.", transitions: {BUILT: TASKS.END}}
          END: {final: true}
        on_done: ASK
      SPLIT:
        parallel: true
        substates:
          LEFT:
            initial_substate: OPEN
            substates:
              OPEN: {prompt: Left., transitions: {LEFT_DONE: SPLIT.LEFT.END}}
              END: {final: true, on_enter: [{emit_signal: SYNCED}]}
          RIGHT:
            initial_substate: OPEN
            substates:
              OPEN: {prompt: Right., transitions: {SYNCED: SPLIT.RIGHT.END}}
              END: {final: true}
        on_done: ASK
      ASK:
        human_gate: {type: approval, in_person: true}
        transitions: {USER_APPROVED: DONE, USER_REJECTED: PLAN}
      CHOICE:
        human_gate: {type: choice, options: [Ship, Rework]}
        transitions: {SHIP: DONE, REWORK: CHOICE}
      DONE:
      FAILED:
"""


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("tools"))
    return workspace.build_package(workspace.write_skill(MANIFEST))


@pytest.fixture(params=["machine", "run"])
def workflow(request, package, workspace):
    if request.param == "machine":
        yield package.Machine()
        return
    with package.open_run(workspace.path, store=package.MemoryStore()) as run:
        run.answer_gate = run.answer
        yield run


def get_tools(workflow):
    return {tool["name"]: tool for tool in workflow.get_tool_definitions()}


def test_machine_and_run_give_the_same_views_and_tools(package, workspace):
    machine = package.Machine(clock=lambda: 1000.0)
    calls = [
        ("retry_now__2", {}),
        ("PLANNED", {"tasks": [{"risk": "low"}, {"risk": "high"}]}),
        ("BUILT", {}),
        ("BUILT", {}),
        "Reject",
        ("retry_now_", {}),
        ("LEFT_DONE", {}),
        "Approve",
    ]
    with package.open_run(workspace.path, clock=lambda: 1000.0) as run:
        for call in calls:
            if isinstance(call, str):
                assert machine.answer_gate(call, by="owner") and run.answer(call, by="owner")
            else:
                assert machine.call_tool(*call) and run.call_tool(*call)
            identity = {"run_id": "", "job": "", "seq": 0}
            assert machine.get_view().as_json() == run.get_view().as_json() | identity
            assert machine.get_tool_definitions() == run.get_tool_definitions()
    assert machine.get_view().status == "completed"


def test_schema_has_the_authors_descriptions_and_constraints(workflow):
    item = {
        "type": "object",
        "properties": {
            "risk": {"type": "string", "enum": ["low", "high"]},
            "days": {"type": "integer", "minimum": 1},
        },
        "required": ["risk"],
        "additionalProperties": False,
    }
    tasks = {"type": "array", "items": item, "description": "The tasks in order"}
    assert get_tools(workflow)["PLANNED"] == {
        "name": "PLANNED",
        "description": "Submit the plan.",
        "input_schema": {
            "type": "object",
            "properties": {"tasks": tasks},
            "required": ["tasks"],
            "additionalProperties": False,
        },
    }


def test_schema_omits_observed_fixed_and_protected_fields(workflow):
    tools = get_tools(workflow)
    scored_schema = tools["SCORED"]["input_schema"]
    assert list(tools["TESTED"]["input_schema"]["properties"]) == ["summary"]
    assert scored_schema["properties"].keys() == {"size", "extra", "score", "tasks", "note"}
    assert (scored_schema["required"], scored_schema["properties"]["size"]) == (
        ["size"],
        {"type": "number"},
    )


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("MISSING", {}, "no such tool"),
        ("CHOOSE", {"contextUpdates": {"score": 9}}, "no argument contextUpdates"),
        ("PLANNED", {"tasks": [{"risk": "low", "owner": 1}]}, "no argument tasks.0.owner"),
        ("PLANNED", {"tasks": [{"risk": "none"}]}, 'one of "low", "high"'),
        ("PLANNED", [], "must be an object"),
    ],
)
def test_call_outside_the_definitions_is_refused_and_published(workflow, name, arguments, expected):
    steps = []
    workflow.subscribe(steps.append)
    step = workflow.call_tool(name, arguments)
    assert expected in step.reason and steps == [step] and workflow.active_state == "PLAN"


def test_signal_that_another_region_emits_is_not_offered(workflow):
    workflow.call_tool("retry_now_")
    assert list(get_tools(workflow)) == ["LEFT_DONE"]


def test_only_a_person_passes_a_human_gate(workflow):
    workflow.call_tool("SCORED", {"size": 1, "score": 8, "extra": True})
    assert (workflow.get_view().status, get_tools(workflow)) == ("waiting", {})
    assert not workflow.call_tool("USER_APPROVED")
    assert workflow.answer_gate("Approve").waiting
    assert workflow.answer_gate("maybe", by="owner").waiting
    assert workflow.answer_gate("Approve", by="owner").state == "DONE"
    with pytest.raises(SkillError, match="nothing to answer"):
        workflow.answer_gate("Approve", by="owner")


def test_answer_without_a_signal_opens_only_its_own_tool_until_the_gate_moves(workflow):
    workflow.call_tool("CHOOSE")
    assert workflow.answer_gate("Rework", by="owner") is None
    assert list(get_tools(workflow)) == ["REWORK"] and not workflow.call_tool("SHIP")
    assert workflow.call_tool("REWORK") and get_tools(workflow) == {}


def test_snapshot_keeps_an_answer_a_loop_regions_and_a_timer(package):
    def restore_snapshot(machine, **options):
        return package.Machine.from_snapshot(
            json.loads(json.dumps(machine.get_snapshot())), **options
        )

    gate_machine, loop_machine, parallel_machine = (
        package.Machine(clock=lambda: 0.0) for _ in range(3)
    )
    gate_machine.send("CHOOSE")
    gate_machine.answer_gate("Ship", by="owner")
    assert list(get_tools(restore_snapshot(gate_machine))) == ["SHIP"]
    loop_machine.send("PLANNED", {"tasks": [{"risk": "low"}, {"risk": "high"}]})
    loop_machine.send("BUILT")
    assert (
        restore_snapshot(loop_machine, clock=lambda: 3599.0).get_view().prompt
        == "Build a high risk task."
    )
    assert restore_snapshot(loop_machine, clock=lambda: 3600.0).active_state == "FAILED"
    parallel_machine.send("retry_now_")
    assert restore_snapshot(parallel_machine).send("LEFT_DONE").state == "ASK"
    with pytest.raises(SkillError, match="decisions"):
        package.Machine.from_snapshot(gate_machine.get_snapshot() | {"decisions": {"CHOICE": {}}})


@needs_corpus
def test_every_state_of_the_published_skills_has_valid_definitions(workspace):
    definition_count = 0
    for name in CORPUS:
        chart = create_chart(require_skill(open_sources(str(workspace.copy_published_skill(name)))))
        for path in chart.states:
            snapshot = create_snapshot(resolve_configuration(chart, [path]), chart.default_context)
            for tool in create_tool_definitions(MachineRun(snapshot, {}, 0)).values():
                jsonschema.Draft202012Validator.check_schema(tool["input_schema"])
                assert TOOL_NAME.fullmatch(tool["name"]) and tool["description"]
                definition_count += 1
    assert definition_count > len(CORPUS)
