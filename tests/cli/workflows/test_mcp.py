"""Loops, children, counters, regions and timers, driven through the SDK's client."""

import re

import pytest
from mcp.types import ElicitResult

from cli.mcp.client import connect
from cli.workflows.manifests import CONTRACT_MANIFEST, GATES_MANIFEST, LOOP_MANIFEST


def parse_next_run(view):
    """Return the arguments of the call that `view` tells the agent to make."""
    match = re.search(r'reactive_state with skill "(.+?)" and job_id "(.+?)"', view["next"])
    return {"skill": match[1], "job_id": match[2]}


def send_signal(agent, run, signal, **payload):
    receipt = agent.call("emit_signal", **run, signal=signal, payload=payload)
    assert receipt["transitioned"], receipt
    return receipt["view"]


@pytest.mark.parametrize("child_directory", ["skills/tdd", "skills/deliver/children/tdd"])
def test_agent_finishes_by_following_the_replies(workspace, child_directory):
    if child_directory != "skills/tdd":
        # The name `tdd` alone finds another skill.
        manifest = workspace.path / "skills/deliver/skill.yaml"
        manifest.write_text(manifest.read_text().replace("skill: tdd", "skill: children/tdd"))
        source = (workspace.path / "skills/tdd/skill.yaml").read_text()
        workspace.write(f"{child_directory}/skill.yaml", source)
        workspace.write_skill(
            "initial_state: A\nstates: {A: {transitions: {GO: DONE}}, DONE: }", name="tdd"
        )
    tasks = [{"test_file": "tests/test_cart.py"}, {"test_file": "tests/test_tax.py"}]
    parent = {"skill": "deliver"}
    with connect(workspace) as agent:
        assert agent.call("invoke_skill", **parent)["prompt"] == "List the tasks."
        view = send_signal(agent, parent, "PLANNED", tasks=tasks)
        for number, task in enumerate(tasks, 1):
            assert view["progress"] == [f"task {number} of 2"] and "notices" not in view
            child = parse_next_run(view)
            assert agent.call("state", **child)["prompt"] == f"Make {task['test_file']} pass."
            view = send_signal(agent, child, "PASSED", coverage=90)
            view = agent.call("state", **parse_next_run(view))
        assert (view["state"], view["progress"]) == ("FIX", ["attempt 1"])
        assert send_signal(agent, parent, "TEST_RAN", exit_code=1)["progress"] == ["attempt 2"]

        view = send_signal(agent, parent, "TEST_RAN", exit_code=0)
        assert view["states"] == ["REVIEWS.DESIGN.OPEN", "REVIEWS.SECURITY.OPEN"]
        assert sorted(line.split()[0] for line in view["signals"]) == [
            "DESIGN_PASSED",
            "SECURITY_PASSED",
        ]
        assert view["progress"][0].startswith("REVIEWS times out after 2d")
        view = send_signal(agent, parent, "DESIGN_PASSED")
        assert view["states"] == ["REVIEWS.DESIGN.PASSED", "REVIEWS.SECURITY.OPEN"]
        assert view["signals"] == ["SECURITY_PASSED"]
        view = send_signal(agent, parent, "SECURITY_PASSED")
    assert (view["state"], view["status"]) == ("DONE", "completed") and "states" not in view


def test_overdue_timer_fires_before_a_view(workspace, start_overdue_review):
    start_overdue_review()
    with connect(workspace) as agent:
        view = agent.call("state", skill="deliver")
    assert view["state"] == "ESCALATED"
    assert view["notices"] == ['The timer "after 2d" of REVIEWS has fired.']


def test_loops_next_item_repeats_the_prompt(workspace):
    workspace.write_skill(
        LOOP_MANIFEST.replace("on_done: DONE", "on_done: REPORT")
        + "  REPORT: {transitions: {GO: DONE}}\n"
    )
    run = {"skill": "demo"}
    with connect(workspace) as agent:
        agent.call("invoke_skill", **run)
        assert send_signal(agent, run, "NOTED") == {"state": "FILES.READ"}
        assert send_signal(agent, run, "READ_IT") == {
            "state": "FILES.READ",
            "prompt": "Read the next file.",
            "progress": ["file 2 of 2"],
            "context": {"file": "b", "file_index": 1},
        }
        assert send_signal(agent, run, "READ_IT")["progress"] == []


def test_signals_line_shows_the_contract(workspace):
    workspace.write_skill(CONTRACT_MANIFEST)
    with connect(workspace) as agent:
        (line,) = agent.call("invoke_skill", skill="demo")["signals"]
    assert line == (
        'REVIEWED {risk:"low"|"high",score:integer 1..5,is_final:true,note:string,files:[{path:string}]}; '
        "risk: The highest risk that remains; note (optional); files[].path: It's relative"
    )


@pytest.mark.parametrize("can_elicit", [False, True])
def test_gates_of_regions_are_asked_one_at_a_time(workspace, can_elicit):
    workspace.write_skill(GATES_MANIFEST)
    messages = []

    async def approve(context, question):
        messages.append(question.message)
        return ElicitResult(action="accept", content={"choice": "Approve"})

    with connect(workspace, elicitation_callback=approve if can_elicit else None) as agent:
        view = agent.call("invoke_skill", skill="demo")
        for region, prompt in [("LEGAL", "Is it legal?"), ("BUDGET", "Can we pay?")]:
            assert view["human_gate"]["prompt"] == prompt and "respond_human" in view["next"]
            view = agent.call("respond_human", skill="demo", choice="Approve")["view"]
            assert f"SIGN_OFF.{region}.SIGNED" in view["states"]
            assert not can_elicit or prompt in messages[-1]
        assert "next" not in view
        assert send_signal(agent, {"skill": "demo"}, "WRITTEN")["state"] == "DONE"
