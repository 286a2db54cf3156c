"""The server as a process, driven by the SDK's client over stdio."""

import json

import pytest
from mcp.types import ElicitResult

from cli.mcp.client import connect
from support import SKILLC

HUMAN_GATE_MANIFEST = """
initial_state: REVIEW
states:
  REVIEW:
    human_gate: {type: approval, prompt: Ship the refund?, options: [Approve, Reject]}
    transitions: {USER_APPROVED: SHIPPED, USER_REJECTED: REWORK}
  SHIPPED: {}
  REWORK: {}
"""
JUDGMENT_MANIFEST = """
initial_state: WORK
states:
  WORK:
    transitions:
      DONE: {target: END, judgment: {type: predicate, criterion: Is the summary honest?}}
  END: {}
"""


def test_run_completes_with_compact_views(workspace):
    source = workspace.copy_example("red-green")
    with connect(workspace) as agent:
        tools = agent.portal.call(agent.client.list_tools).tools
        definitions = [tool.model_dump(by_alias=True, exclude_none=True) for tool in tools]
        assert len(json.dumps(definitions, separators=(",", ":"))) < 6000

        def emit(payload, **arguments):
            return agent.call(
                "emit_signal", skill="red-green", signal="TEST_RAN", payload=payload, **arguments
            )

        view = agent.call("invoke_skill", skill="red-green", payload={"test_file": "cart_é.py"})
        assert "cart_é.py" in view["prompt"] and view["context"] == {"min_coverage": 80}
        assert view["signals"] == ["TEST_RAN {exit_code:number}"]
        refusal = emit({})
        assert not refusal["transitioned"] and "exit_code" in refusal["reason"]
        assert refusal["view"] == {"state": "RED"}

        next_view = emit({"exit_code": 1}, idempotency_key="k")["view"]
        assert next_view == {
            "state": "GREEN",
            "prompt": next_view["prompt"],
            "model": {"tier": "balanced"},
        }
        repeated_receipt = emit({"exit_code": 1}, idempotency_key="k")
        assert (
            repeated_receipt["replayed"]
            and repeated_receipt["view"]["prompt"] == next_view["prompt"]
        )

        (source / "states/refactor.md").write_text("Edited meanwhile")
        assert emit('{"exit_code": 0}')["view"]["prompt"] == "Edited meanwhile"
        final_view = emit({"exit_code": 0, "coverage": 90})["view"]
        assert final_view == {
            "state": "DONE",
            "status": "completed",
            "prompt": final_view["prompt"],
        }

        query = {"skill": "red-green", "type": "STATE_TRANSITION"}
        events = agent.call("query_events", **query)["events"]
        assert [event["state"] for event in events] == ["GREEN", "REFACTOR", "DONE"]
        page = agent.call("query_events", **query, sinceSeq=events[0]["seq"], limit=1)
        assert page["events"] == events[1:2]
        legacy_view = agent.call("state", skill="red-green", output="legacy")
    assert legacy_view == workspace.run_json("state", "red-green")
    assert {event["source"] for event in workspace.list_events("SIGNAL_EMITTED", "red-green")} == {
        "mcp"
    }


def test_job_listing_and_routing_tools_work_and_invalid_calls_fail(workspace):
    source = workspace.copy_example("code-review")
    workspace.copy_example("red-green")
    workspace.write_skill("initial_state: GONE\nstates: {A: {}}", name="broken")
    workspace.write(
        ".claude/skills/helm-lint/SKILL.md",
        "---\nname: helm-lint\ndescription: Lint Helm charts\n---\n" + "Rule. " * 200,
    )
    skill = {"skill": "code-review"}
    with connect(workspace) as agent:
        skills = {entry["name"]: entry for entry in agent.call("list_skills")["skills"]}
        assert "Review a change" in skills["code-review"]["description"]
        assert "error" in skills["broken"]
        assert "SCOPE → [SCOPED" in agent.call("inspect", **skill)["listing"]
        assert "files.length" in str(agent.call("inspect", **skill, state="SCOPE", signal="SCOPED"))
        assert agent.call("capabilities")["workspace"] == str(workspace.path)
        result = agent.call("bootloader", skill_name="code-review")
        assert "reactive_emit_signal" in result["instructions"]
        message = "review my code change for correctness"
        assert agent.call("context_route", user_message=message)["skill"] == "code-review"
        prose_result = agent.call(
            "context_prepare", user_message="lint the helm chart", token_budget=128
        )
        assert len(prose_result["context"]["instructions"]) == 512
        assert "summary" in agent.call("context_prepare", user_message=message)["context"]
        assert not (workspace.path / ".skillc").exists()

        first_view = agent.call("invoke_skill", **skill, job_id="one")
        agent.call("invoke_skill", **skill, job_id="two")
        prepared = agent.call("context_prepare", user_message=message, job_id="one")
        assert prepared["context"]["run_id"] == first_view["run_id"]
        agent.call("state", **skill, job_id="two")
        agent.call("switch_job", **skill, job_id="one")
        next_view = agent.call("emit_signal", **skill, signal="SCOPED", payload={"files": ["a.py"]})
        assert (
            next_view["view"]["run_id"] == first_view["run_id"]
            and "context" not in next_view["view"]
        )
        full_view = agent.call("state", **skill, since_seq=first_view["seq"])
        assert full_view["context"] == {"files": ["a.py"]}
        assert "prompt" not in agent.call("state", **skill, since_seq=full_view["seq"])
        agent.call("archive_job", **skill, job_id="two")
        assert agent.call("reset", **skill)["view"]["state"] == "SCOPE"
        statuses = sorted(job["status"] for job in agent.call("list_jobs", **skill)["jobs"])
        assert statuses == ["active", "archived", "archived"]

        for tool, arguments, expected_error in [
            ("state", {"skill": str(source)}, "is a path"),
            ("bootloader", {"skill_name": "../skills/code-review"}, "is a path"),
            ("state", {"skill": "code-reveiw"}, "no skill is named"),
            ("state", {"skill": "broken"}, "GONE"),
            ("state", {**skill, "job": "one"}, 'no argument "job"'),
            ("state", {**skill, "job_id": "three"}, "no job"),
            ("state", {}, "skill: Field required"),
            ("emit_signal", {**skill, "signal": "SCOPED", "payload": [1]}, "payload"),
            ("reset", {**skill, "purge": True}, "cannot delete"),
            ("respond_human", {**skill, "choice": "Approve"}, "waits for a person"),
            ("nothing", {}, "Unknown tool"),
        ]:
            assert expected_error in agent.call(tool, expects_error=True, **arguments)["error"]

        agent.call("invoke_skill", skill="red-green")
        view_statuses = [agent.call("state", skill="red-green")["status"] for _ in range(4)]
        assert view_statuses == ["active"] * 3 + ["bypassed"]


def test_without_elicitation_an_answer_is_relayed_and_a_judgment_waits(workspace):
    workspace.write_skill(HUMAN_GATE_MANIFEST)
    workspace.write_skill(JUDGMENT_MANIFEST, name="judged")
    with connect(workspace) as agent:
        for answer, state in [
            ({"choice": "Reject"}, "REWORK"),
            ({"choice": "Reject", "approved": False}, "REWORK"),
            ({"choice": "Approve", "idempotency_key": "k"}, "SHIPPED"),
        ]:
            assert "Ask the user" in agent.call("invoke_skill", skill="demo")["next"]
            assert agent.call("respond_human", skill="demo", **answer)["view"]["state"] == state
        assert agent.call("respond_human", skill="demo", **answer)["replayed"]
        agent.call("invoke_skill", skill="demo", job_id="conflicting")
        arguments = {"skill": "demo", "job_id": "conflicting", "choice": "Approve"}
        assert (
            "contradicts" in agent.call("respond_human", True, **arguments, approved=False)["error"]
        )
        agent.call("respond_human", **arguments)
        waiting_receipt = agent.call("emit_signal", skill="judged", signal="DONE")
        assert "skillc approve judged" in waiting_receipt["view"]["next"]
        result = agent.call("respond_human", skill="judged", choice="Approve", approved=True)
        assert (result["transitioned"], result["view"]["state"]) == (False, "WORK")
    (decision,) = workspace.list_events("DECISION_RECORDED")
    assert not decision["payload"]["in_person"]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_user_decides_through_elicitation(workspace, mode):
    workspace.write_skill(HUMAN_GATE_MANIFEST)
    workspace.write_skill(JUDGMENT_MANIFEST, name="judged")
    answers, questions = [], []

    async def answer_question(context, question):
        questions.append(question)
        answer = answers.pop(0)
        answer = answer() if callable(answer) else answer
        if answer in ("decline", "cancel"):
            return ElicitResult(action=answer)
        return ElicitResult(action="accept", content={"choice": answer})

    with connect(workspace, mode=mode, elicitation_callback=answer_question) as agent:

        def respond(skill, *user_answers):
            answers[:] = user_answers
            return agent.call("respond_human", skill=skill, choice="Approve", approved=True)["view"]

        agent.call("invoke_skill", skill="demo")
        refusal = agent.call("emit_signal", skill="demo", signal="USER_APPROVED")
        assert not refusal["transitioned"] and "reactive_respond_human" in refusal["view"]["next"]
        assert respond("demo", "cancel")["state"] == "REVIEW"
        assert respond("demo", "decline")["state"] == "REVIEW"
        assert respond("demo", "Reject")["state"] == "REWORK"
        assert "Ship the refund?" in questions[0].message
        assert questions[0].requested_schema["properties"]["choice"]["enum"] == [
            "Approve",
            "Reject",
        ]
        (decision,) = workspace.list_events("DECISION_RECORDED")
        assert decision["payload"]["in_person"]

        def approve_late():
            workspace.run_json("invoke", "demo")
            return "Approve"

        agent.call("invoke_skill", skill="demo")
        respond("demo", approve_late, "cancel")
        assert workspace.run_json("state", "demo")["state"] == "REVIEW"

        for answer, state in [("Reject", "WORK"), ("Approve", "END")]:
            agent.call("emit_signal", skill="judged", signal="DONE", payload={"summary": "Fine"})
            assert respond("judged", answer)["state"] == state
        assert "Is the summary honest?" in questions[-1].message and "Fine" in questions[-1].message
    decisions = [event["payload"] for event in workspace.list_events("APPROVAL_DECIDED", "judged")]
    assert [(decision["decision"], decision["channel"]) for decision in decisions] == [
        ("reject", "elicitation"),
        ("approve", "elicitation"),
    ]


@pytest.mark.parametrize("can_elicit", [False, True])
def test_in_person_gate_takes_only_a_form(workspace, can_elicit):
    gate = {
        "human_gate": {"type": "text", "in_person": True},
        "transitions": {"USER_RESPONSE": "B"},
    }
    workspace.write_skill(f"initial_state: A\nstates: {json.dumps({'A': gate, 'B': {}})}")

    async def fill_form(context, question):
        return ElicitResult(action="accept", content={"choice": "typed"})

    with connect(workspace, elicitation_callback=fill_form if can_elicit else None) as agent:
        assert agent.call("emit_signal", skill="demo", signal="USER_RESPONSE")["waiting"]
        receipt = agent.call("respond_human", skill="demo", choice="relayed")
    assert receipt["transitioned"] == can_elicit
    choices = [event["payload"]["choice"] for event in workspace.list_events("DECISION_RECORDED")]
    assert choices == (["typed"] if can_elicit else [])


def test_parallel_calls_with_gates_lose_no_step(workspace):
    workspace.write_skill(
        f"""
        initial_state: A
        states:
          A:
            transitions:
              SCRIPTED:
                target: A
                guard: "(() => {{ let n = 0; for (const x of payload.xs) n += x; return n == 3 }})()"
              OBSERVED:
                target: A
                observe: {{command: ["{SKILLC}", "--version"]}}
                guard: payload.exit_code == 0
        """
    )
    with connect(workspace) as agent:
        agent.call("invoke_skill", skill="demo")
        assert agent.call("emit_signal", skill="demo", signal="OBSERVED")["transitioned"]
        arguments = {"skill": "demo", "signal": "SCRIPTED", "payload": {"xs": [1, 2]}}
        calls = [
            agent.portal.start_task_soon(agent.client.call_tool, "reactive_emit_signal", arguments)
            for _ in range(20)
        ]
        assert all(json.loads(call.result().content[0].text)["transitioned"] for call in calls)
    assert len(workspace.list_events("STATE_TRANSITION")) == 21
