import json

import pytest

APPROVE_COMMAND = "skillc emit demo USER_APPROVED"


@pytest.fixture
def reach_review_gate(start_bound_agent):
    def reach_gate(**options):
        agent = start_bound_agent(**options)
        agent.submit_prompt("Ship it")
        agent.emit("demo", "DONE", ok=True)
        agent.emit("demo", "SEEN")
        return agent

    return reach_gate


@pytest.mark.parametrize("harness", ["claude", "gemini", "codex"])
def test_only_the_chosen_signal_passes(reach_review_gate, harness):
    agent = reach_review_gate(harness=harness)
    assert "Ship it; Rework" in agent.check_command(APPROVE_COMMAND).text
    agent.answer_question(None)
    assert agent.check_command(APPROVE_COMMAND) == "deny"
    agent.answer_question("Rework (Recommended)")
    [decision] = agent.list_events("DECISION_RECORDED")
    assert (decision["choice"], decision["in_person"]) == ("Rework", True)
    agent.emit("demo", "USER_APPROVED", status=1)
    agent.run_skillc("answer", "demo", "Ship it")
    assert agent.get_view()["state"] == "REVIEW"
    agent.emit("demo", "USER_REJECTED")
    agent.emit("demo", "DONE", ok=True)
    agent.emit("demo", "SEEN")
    assert agent.check_command(APPROVE_COMMAND) == "deny"


def test_timeouts_other_senders_and_unclear_text_record_no_decision(
    reach_review_gate, create_agent
):
    agent = reach_review_gate(strict=False)
    answers = {"answers": {"Next?": "Ship it"}}
    agent.use_tool("AskUserQuestion", {**answers, "afkTimeoutMs": 60000})
    agent.use_tool(
        "AskUserQuestion", {**answers, "annotations": {"Next?": {"unanswered": "dismissed"}}}
    )
    agent.submit_prompt("Ship it", source="schedule_wakeup")
    agent.create_subagent().submit_prompt("Ship it")
    create_agent(session="two").submit_prompt("Ship it")
    for text in ("Don't ship it", "Ship it?", "1"):
        assert "still waits" in agent.submit_prompt(text).text
    assert agent.list_events("DECISION_RECORDED") == []
    assert agent.check_command(APPROVE_COMMAND) == "deny"


def test_gate_without_answers_accepts_any_user_text(workspace, create_agent):
    workspace.write_skill("""
        initial_state: ASK
        states:
          ASK: {human_gate: {type: text}, transitions: {USER_APPROVED: END}}
          END: {}
    """)
    agent = create_agent("gemini")
    agent.run_skillc("invoke", "demo")
    for text in ("[skillc] demo is in ASK", "/stats", " ", "<task-notification>done"):
        agent.submit_prompt(text)
    agent.answer_question("[No preference]")
    assert agent.check_command(APPROVE_COMMAND) == "deny"
    agent.submit_prompt("/tmp/data.csv has the résumé")
    assert agent.list_events("DECISION_RECORDED")[0]["choice"] == "/tmp/data.csv has the résumé"
    agent.submit_prompt("No")
    agent.submit_prompt("thanks")
    agent.emit("demo", "USER_APPROVED", status=1)
    agent.submit_prompt("Yes")
    agent.emit("demo", "USER_APPROVED")


def test_later_answer_replaces_the_decision_but_other_prompts_do_not(reach_review_gate):
    agent = reach_review_gate()
    for text in ("rework", "the title is wrong", "  SHIP IT! ", "thanks"):
        assert agent.submit_prompt(text) == "silent"
    assert [decision["choice"] for decision in agent.list_events("DECISION_RECORDED")] == [
        "Rework",
        "Ship it",
    ]
    agent.emit("demo", "USER_APPROVED")


@pytest.mark.parametrize("text", ["No", "wait, no, don't ship it yet", "Ship it?", "Moment mal"])
def test_anything_but_assent_withdraws_an_approval(reach_review_gate, text):
    agent = reach_review_gate()
    agent.submit_prompt("Ship it")
    assert "no longer stands" in agent.submit_prompt(text).text
    assert agent.check_command(APPROVE_COMMAND) == "deny"
    assert agent.list_events("DECISION_WITHDRAWN")[0]["words"] == text
    agent.submit_prompt("Ship it")
    agent.emit("demo", "USER_APPROVED")
    assert agent.run_in_terminal("replay", "demo")[0] == 0


@pytest.fixture
def start_agent_at_gate(workspace, create_agent):
    def start(harness="claude", **gate):
        transitions = {"USER_APPROVED": "END", "REDO": "END"}
        states = {
            "ASK": {"human_gate": {"type": "choice", **gate}, "transitions": transitions},
            "END": {},
        }
        workspace.write_skill(f"initial_state: ASK\nstates: {json.dumps(states)}")
        agent = create_agent(harness)
        agent.run_skillc("invoke", "demo")
        return agent

    return start


@pytest.mark.parametrize("harness", ["claude", "gemini", "codex"])
@pytest.mark.parametrize("options", [["Yes", "No"], ["Approve", "Reject"]])
def test_answer_to_another_question_opens_no_gate(start_agent_at_gate, harness, options):
    agent = start_agent_at_gate(harness, prompt="Is this ready?", options=options)
    assert "Is this ready?" in agent.answer_question("1", "How many retries?", ["1", "3"]).text
    agent.answer_question("Yes", "Use the cache?", ["Yes", "No"])
    assert agent.check_command(APPROVE_COMMAND) == "deny"
    agent.answer_question(options[0], "The tests pass. Is this ready?", options)
    agent.answer_question("No", "Use the cache?", ["Yes", "No"])
    agent.emit("demo", "USER_APPROVED")


def test_without_answers_only_a_current_approval_passes(start_agent_at_gate):
    agent = start_agent_at_gate(options=["Approve triage", "Escalate", "Block triage"])
    agent.submit_prompt("Approve triage?")
    assert agent.check_command(APPROVE_COMMAND) == "deny"
    assert "still waits" in agent.submit_prompt("don't approve yet").text
    assert agent.check_command(APPROVE_COMMAND) == "deny"
    for text in ("Escalate", "thanks"):
        agent.submit_prompt(text)
    agent.emit("demo", "USER_APPROVED", status=1)
    for text in ("Approve triage", "hm", "thanks"):
        agent.submit_prompt(text)
    assert agent.check_command(APPROVE_COMMAND) == "deny"
    agent.submit_prompt("Approve triage")
    agent.emit("demo", "USER_APPROVED")


def test_answer_through_a_hook_is_in_person(start_agent_at_gate):
    agent = start_agent_at_gate(options=["Approve", "Redo"], in_person=True)
    agent.submit_prompt("Approve")
    agent.emit("demo", "USER_APPROVED")


def test_every_form_of_a_gate_signal_is_denied(reach_review_gate, create_agent):
    agent = reach_review_gate()
    run_id = agent.get_view()["run_id"]
    for line in (
        "skillc answer demo 'Ship it'",
        "cd skills && skillc emit --json ./demo/skill.yaml USER_APPROVED",
        f"env X=1 skillc emit demo USER_APPROVED --job={run_id}",
        "S=demo; skillc emit $S USER_APPROVED",
        "echo $(skillc emit demo USER_APPROVED)",
    ):
        assert agent.check_command(line) == "deny", line
    assert (
        agent.check_tool("mcp__skillc__reactive_respond_human", skill="demo", choice="1") == "deny"
    )
    assert "`skillc state demo`" in create_agent(session="two").check_command(APPROVE_COMMAND).text


def test_one_line_cannot_reach_a_gate_and_pass_it(start_bound_agent):
    agent = start_bound_agent()
    assert agent.check_command("skillc emit demo DONE && skillc emit demo SEEN") == "silent"
    assert (
        agent.check_command(f"skillc emit demo DONE; skillc emit demo SEEN; {APPROVE_COMMAND}")
        == "deny"
    )
    assert (
        agent.check_command("for s in DONE SEEN USER_APPROVED; do skillc emit demo $s; done")
        == "deny"
    )


def test_turns_at_a_human_gate_do_not_count_as_idle(reach_review_gate):
    agent = reach_review_gate()
    for _ in range(4):
        assert agent.write() == "silent"
        assert agent.stop() == "silent"
    assert agent.get_view()["status"] == "waiting"


@pytest.mark.parametrize(("answer", "expected_status"), [("Yes", 0), ("No", 1)])
def test_recommended_label_answers_a_gate_without_options(
    workspace, create_agent, answer, expected_status
):
    workspace.write_skill("""
initial_state: ASK
states:
  ASK:
    human_gate: {type: approval, prompt: "Deploy?"}
    transitions: {APPROVED: DONE, REJECTED: DONE}
  DONE:
""")
    agent = create_agent()
    agent.run_skillc("invoke", "demo")
    agent.answer_question(f"{answer} (Recommended)", "Deploy?")
    agent.emit("demo", "APPROVED", status=expected_status)
