"""End-to-end conversations with work, chat, subagents and compaction, in each harness."""

from support import needs_corpus


def run_chat_turns(agent):
    for question in ("What does this do?", "Why?", "And the history?", "Thanks."):
        assert agent.submit_prompt(question) == "silent"
        assert agent.read() == "silent"
        assert agent.stop() == "silent"


def run_idle_turn(agent):
    """Run a turn that edits a file and sends no signal, and return the verdict on its end."""
    assert agent.submit_prompt("Keep going.") == "silent"
    assert agent.write() == "silent"
    return agent.stop()


def exercise_red_phase(agent, other_agent, skill, state):
    """Exercise every kind of event in a state that allows reading, writing and commands."""
    assert agent.use_tool("WebFetch", url="https://example.org") == "deny"
    assert other_agent.use_tool("WebFetch", url="https://example.org") == "silent"
    assert agent.write(f"skills/{skill}/skill.yaml") == "deny"
    run_chat_turns(agent)
    for name in "abcd":
        subagent = agent.create_subagent(name)
        assert subagent.write() == "silent"
        assert subagent.use_tool("WebSearch", query="carts") == "deny"
        assert subagent.send_event("SubagentStop") == "silent"
    assert agent.stop() == "block"
    compaction_verdict = agent.compact()
    assert compaction_verdict == "context"
    assert agent.get_view(skill)["prompt"].strip() in compaction_verdict.text
    assert other_agent.compact() == "silent"
    assert run_idle_turn(agent) == "block"
    run_chat_turns(agent)
    assert agent.get_view(skill)["state"] == state
    assert run_idle_turn(agent) == "warning"
    assert agent.get_view(skill)["status"] == "bypassed"
    assert f"skillc resume {skill}" in agent.submit_prompt("What happened?").text
    assert agent.run_skillc("resume", skill) == agent.confirmation_kind
    if agent.harness == "codex":
        agent.run_in_terminal("resume", skill)
    assert agent.get_view(skill)["state"] == state
    assert run_idle_turn(agent) == "block"
    agent.emit(skill, "TEST_RAN", exit_code=1)
    assert agent.stop() == "silent"


def assert_completed_run_sets_no_limits(agent, skill):
    assert agent.get_view(skill)["status"] == "completed"
    assert agent.use_tool("WebFetch", url="https://example.org") == "silent"
    for _ in range(4):
        assert run_idle_turn(agent) == "silent"
    assert agent.compact() == "silent"


def test_red_green_is_enforced_until_it_completes(workspace, any_agent, create_agent):
    agent, skill = any_agent, workspace.copy_example("red-green").name
    assert run_idle_turn(agent) == "silent"
    assert not (workspace.path / ".skillc").exists()
    agent.run_skillc("invoke", skill)
    exercise_red_phase(agent, create_agent(agent.harness, "two"), skill, "RED")
    agent.emit(skill, "TEST_RAN", exit_code=0)
    agent.emit(skill, "TEST_RAN", exit_code=0, coverage=90)
    assert_completed_run_sets_no_limits(agent, skill)


def test_non_strict_code_review_only_logs_violations_in_subprocess_hooks(workspace, create_agent):
    agent, skill = create_agent(uses_subprocess=True), workspace.copy_example("code-review").name
    agent.run_skillc("invoke", skill)
    assert agent.run_shell("git diff --name-only") == "silent"
    assert agent.write() == "silent"
    assert [event["tool"] for event in agent.list_events("BYPASS_DETECTED", skill)] == ["Edit"]
    assert agent.stop() == "silent"
    agent.emit(skill, "SCOPED", files=["cart.py"])
    assert "REVIEW.CORRECTNESS" in agent.compact().text
    assert agent.run_skillc("pause", skill) == "ask"
    assert agent.compact() == "silent"


@needs_corpus
def test_tdd_flow_is_enforced_and_needs_a_users_approval(workspace, any_agent, create_agent):
    agent, skill = any_agent, workspace.copy_published_skill("tdd-flow").name
    agent.run_skillc("invoke", skill)
    assert agent.use_tool("WebFetch", url="https://example.org") == "silent"
    agent.emit(skill, "RUNTIME_READY")
    exercise_red_phase(agent, create_agent(agent.harness, "two"), skill, "RED_SPEC")
    assert agent.write("src/new.py") == "silent"
    agent.emit(skill, "TEST_RAN", exit_code=0)
    agent.emit(skill, "TEST_RAN", status=3, exit_code=0)
    for _ in range(4):
        assert run_idle_turn(agent) == "silent"
    assert agent.check_command(f"skillc approve {skill}") == "deny"
    with workspace.build_package(workspace.path / "skills" / skill).open_run(workspace.path) as run:
        assert run.approve("a reviewer").accepted
    assert_completed_run_sets_no_limits(agent, skill)


@needs_corpus
def test_tdd_refactor_denies_edits_during_its_final_checks(workspace, any_agent, create_agent):
    agent, skill = any_agent, workspace.copy_published_skill("tdd-refactor").name
    agent.run_skillc("state", skill)
    agent.emit(skill, "RUNTIME_READY")
    exercise_red_phase(agent, create_agent(agent.harness, "two"), skill, "RED_SPEC")
    agent.emit(skill, "TEST_RAN", exit_code=0)
    assert agent.write() == "silent"
    agent.emit(skill, "CLEANING_DONE")
    agent.emit(skill, "AUDIT_PASSED")
    denial = agent.write()
    assert denial == "deny"
    assert "run_command, view_file" in denial.text
    assert "ALL_CHECKS_PASSED" in denial.text
    agent.emit(skill, "ALL_CHECKS_PASSED", exit_code=0)
    assert_completed_run_sets_no_limits(agent, skill)


@needs_corpus
def test_pr_triage_waits_for_the_users_answer(workspace, any_agent):
    agent, skill = any_agent, workspace.copy_published_skill("pr-triage").name
    agent.run_skillc("invoke", skill)
    agent.emit(skill, "INTAKE_READY", repository="r", pull_requests=[1], triage_policy={})
    assert agent.create_subagent().run_shell("gh pr view 1") == "silent"
    agent.emit(skill, "COLLECTION_COMPLETE", collected_items=[1])
    assert agent.run_shell("gh pr edit 1 --add-label bug") == "silent"
    assert [event["denied"] for event in agent.list_events("BYPASS_DETECTED", skill)] == [False]
    for _ in range(4):
        assert run_idle_turn(agent) == "silent"
    assert "CLASSIFY" in agent.compact().text
    agent.emit(skill, "CLASSIFICATION_COMPLETE", classifications=[1])
    agent.emit(skill, "ASSESSMENT_COMPLETE", assessments=[1])
    agent.emit(skill, "ROUTING_COMPLETE", routing_plan=[1])
    approval_command = f"""skillc emit {skill} USER_APPROVED '{{"approved": true}}'"""
    assert agent.check_command(approval_command) == "deny"
    agent.answer_question(None)
    assert agent.stop() == "silent"
    assert agent.check_command(approval_command) == "deny"
    agent.submit_prompt("approve triage")
    assert [decision["choice"] for decision in agent.list_events("DECISION_RECORDED", skill)] == [
        "Approve triage"
    ]
    agent.emit(skill, "USER_APPROVED", approved=True)
    assert_completed_run_sets_no_limits(agent, skill)
