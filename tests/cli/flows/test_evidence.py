"""`unify`, and the example skill that observes all three stages."""

import datetime
import json
import os
import re
import time

import pytest

from skillc_cli.flows.journal import record_use

OLD_TIMESTAMP = "2020-01-01T00:00:00Z"


def create_message(kind, *content, **fields):
    body = content[0] if isinstance(content[0], str) else list(content)
    return {"type": kind, "message": {"content": body}, **fields}


def create_tool_call(name="money:ledger-rules", tool="Skill", key="skill", **fields):
    return create_message(
        "assistant", {"type": "tool_use", "id": "t7", "name": tool, "input": {key: name}}, **fields
    )


def create_tool_result(text, **fields):
    return create_message(
        "user", {"type": "tool_result", "tool_use_id": "t7", "content": text, **fields}
    )


TYPED_COMMAND = "<command-message>x</command-message>\n<command-name>/ledger-rules</command-name>"


@pytest.fixture
def planned_project(project):
    project.run_flows_text("add", "ledger-rules", "--priority", "required")
    project.run_flows_text("plan", "--write")
    os.utime(project.PLAN, (time.time() - 60,) * 2)
    return project


def write_transcript(path, *entries):
    """Write `entries` as JSON lines, followed by a truncated line, and return `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries) + '{"Skill": "cut sh')
    return path


def get_claude_transcript_path(home, directory, name="s.jsonl"):
    return home / ".claude/projects" / re.sub(r"[^A-Za-z0-9]", "-", str(directory)) / name


def list_evidence_sources(project, *arguments):
    return [
        skill["evidence"][0]["source"] for skill in project.run_flows("unify", *arguments)["used"]
    ]


@pytest.mark.parametrize(
    ("entries", "is_evidence"),
    [
        ([create_tool_call(), create_tool_result("Launching skill")], True),
        ([create_tool_call("/ledger-rules 41", "SlashCommand", "command")], True),
        ([create_message("user", TYPED_COMMAND)], True),
        ([create_message("user", {"type": "text", "text": TYPED_COMMAND})], True),
        (
            [
                create_message(
                    "user", "Base directory for this skill: /s/ledger-rules\n", isMeta=True
                )
            ],
            True,
        ),
        ([create_tool_call(), create_tool_result("No such skill", is_error=True)], False),
        ([create_tool_call(timestamp=OLD_TIMESTAMP)], False),
        ([create_tool_call("other:ledger-rules")], False),
        ([create_tool_call("ledger-rules-2")], False),
        ([create_tool_call(tool="Read")], False),
        (
            [create_message("assistant", "I used /ledger-rules. Launching skill: ledger-rules")],
            False,
        ),
        ([create_message("assistant", TYPED_COMMAND)], False),
        ([create_message("user", f"What does {TYPED_COMMAND} mean?")], False),
        ([create_tool_result(TYPED_COMMAND)], False),
        (
            [
                {"message": 5, "x": "Skill"},
                create_tool_call(7),
                create_tool_call(tool=["Skill"]),
                ["Skill"],
            ],
            False,
        ),
    ],
)
def test_only_a_successful_call_in_a_transcript_is_evidence(
    planned_project, home, entries, is_evidence
):
    write_transcript(get_claude_transcript_path(home, planned_project.path), *entries)
    assert list_evidence_sources(planned_project) == ["transcript"] * is_evidence


def test_subagents_and_worktrees_count_but_other_projects_do_not(planned_project, home):
    sibling = f"{planned_project.path}-old"
    write_transcript(get_claude_transcript_path(home, sibling), create_tool_call(cwd=sibling))
    write_transcript(
        get_claude_transcript_path(home, planned_project.path),
        create_tool_call(cwd=str(planned_project.path).replace("/tidew", "-tidew")),
    )
    assert list_evidence_sources(planned_project) == []
    worktree = planned_project.path / ".claude/worktrees/a"
    write_transcript(
        get_claude_transcript_path(home, worktree), create_tool_call(cwd=str(worktree))
    )
    write_transcript(
        get_claude_transcript_path(home, planned_project.path, "s/subagents/agent-1.jsonl"),
        create_tool_call(),
    )
    assert len(planned_project.run_flows("unify")["used"][0]["evidence"]) == 2


@pytest.mark.parametrize("status", ["success", "cancelled"])
@pytest.mark.parametrize("name", ["session-1.jsonl", "session-1.json"])
def test_gemini_call_is_evidence_only_if_it_succeeded(planned_project, home, status, name):
    tool = {"id": "1", "name": "activate_skill", "args": {"name": "ledger-rules"}, "status": status}
    message = {"type": "gemini", "content": "", "toolCalls": [tool]}
    path = write_transcript(
        home / ".gemini/tmp/tidewatch/chats" / name, {"sessionId": "1"}, message
    )
    if name.endswith(".json"):
        path.write_text(json.dumps({"messages": [message]}, indent=2))
    (home / ".gemini/tmp/tidewatch/.project_root").write_text(str(planned_project.path))
    assert list_evidence_sources(planned_project) == ["transcript"] * (status == "success")


@pytest.mark.parametrize("is_same_project", [True, False])
def test_codex_call_is_evidence_only_in_the_same_project(planned_project, home, is_same_project):
    text = {"type": "input_text", "text": "<skill>\n<name>ledger-rules</name>\n</skill>"}
    write_transcript(
        home / ".codex/sessions/2026/05/04/rollout-1.jsonl",
        {
            "type": "session_meta",
            "payload": {"cwd": str(planned_project.path) if is_same_project else "/other"},
        },
        {"type": "response_item", "payload": {"role": "user", "content": [text]}},
    )
    assert list_evidence_sources(planned_project) == ["transcript"] * is_same_project


@pytest.mark.parametrize(
    ("line", "is_evidence"),
    [
        ("Launching skill: ledger-rules", True),
        ("\ufeff[api-dev] /ledger-rules tide/ledger.py 41\r\n", True),
        ("> /ledger-rules check the refunds", True),
        ("⏺ Skill(ledger-rules)", True),
        ("$ skillc invoke skills/ledger-rules", True),
        (f"{datetime.datetime.now():%Y}-12-31 23:59:59 /ledger-rules", True),
        (json.dumps(create_tool_call()), True),
        (f"{OLD_TIMESTAMP} /ledger-rules", False),
        ("We should use ledger-rules, or /ledger-rules", False),
        ("Skill(ledger-rules)\n  ⎿ Successfully loaded skill\nError: 2 tests failed", True),
        ("> /ledger-rules notes.md", True),
        ("Skill(ledger-rules)\n  ⎿ Error: Unknown skill: ledger-rules", False),
        ("> /ledger-rules\n\nUnknown slash command: ledger-rules", False),
        ("Skill(ledger-rules) failed", False),
        ("> /ledger-rules was skipped", False),
        ("> /ledger-rules (skipped)", False),
        ("/ledger-rules was not used", False),
        ("| /ledger-rules | required | ○ | Yes |", False),
        ("/ledger-rules/notes.txt", False),
    ],
)
def test_log_line_is_evidence_only_of_a_successful_call(planned_project, line, is_evidence):
    assert (
        list_evidence_sources(
            planned_project, "--log", planned_project.write("work.log", line.encode())
        )
        == ["log"] * is_evidence
    )


def test_old_log_counts_only_with_since(planned_project):
    log = planned_project.write("work.log", "/ledger-rules")
    os.utime(log, (time.time() - 3600,) * 2)
    assert "older than the plan" in planned_project.run_flows_text("unify", "--log", log)
    assert list_evidence_sources(planned_project, "--log", log, "--since", OLD_TIMESTAMP) == ["log"]


def test_used_unused_and_missing_never_block(planned_project):
    planned_project.run_flows_text("add", "test-patterns")
    planned_project.run_flows_text("plan", "--write")
    planned_project.run_flows_text("add", "fastapi-routes", "--priority", "required")
    planned_project.run_flows_text("add", "spare", "--priority", "optional")
    record_use(str(planned_project.path / ".claude"), "/money:ledger-rules 41", "typed")
    report = planned_project.run_flows("unify")
    names = [[skill["name"] for skill in report[key]] for key in ("used", "unused", "missing")]
    assert names == [["ledger-rules"], ["test-patterns"], ["fastapi-routes"]]
    assert report["warnings"] == ["required skill fastapi-routes has no evidence of use"]


def test_checking_a_plans_boxes_keeps_its_evidence_and_rewriting_it_does_not(planned_project):
    def edit(old, new):
        planned_project.write(
            planned_project.PLAN, planned_project.read(planned_project.PLAN).replace(old, new)
        )
        os.utime(planned_project.PLAN, (time.time() + 60,) * 2)

    planned_project.run_flows_text("apply")
    record_use(".", "ledger-rules", "typed")
    edit("Use in task 1", "Done ✓")
    assert list_evidence_sources(planned_project) == ["hook"]
    edit("Reverse the entry", "Void the charge")
    assert list_evidence_sources(planned_project) == []


def test_truncated_journal_is_read_and_a_newer_one_is_not(planned_project):
    planned_project.write(".skillc/flows.jsonl", '{"format": 1, "ti')
    record_use(".", "ledger-rules", "typed")
    assert list_evidence_sources(planned_project) == ["hook"]
    planned_project.write(".skillc/flows.jsonl", '{"format": 2}')
    planned_project.run_flows_text("apply")
    assert "a newer skillc" in planned_project.run_flows_text("unify")
    assert planned_project.read(".skillc/flows.jsonl") == '{"format": 2}'


def test_example_skill_runs_end_to_end(project):
    def emit(signal, status=0):
        return project.emit(signal, {"exit_code": 0}, skill="plan-apply-unify", status=status)

    project.copy_example("plan-apply-unify")
    project.copy_example("red-green")
    project.run_flows_text("add", "red-green", "--work-type", "testing", "--priority", "required")
    project.run_flows_text("add", "ledger-rules", "--priority", "required")
    project.run_json("invoke", "red-green")  # before the plan, so no evidence
    plan = project.read(project.PLAN)
    os.remove(project.PLAN)
    assert "has no plan 02" in emit("PLANNED", status=1)["reason"]
    project.write(project.PLAN, plan)
    assert emit("PLANNED")["view"]["state"] == "REVIEW"
    assert "required skill ledger-rules" in emit("REVIEWED", status=1)["reason"]
    project.run_flows_text("plan", "--write")
    assert "red-green (required): Use in task 2" in emit("REVIEWED")["view"]["prompt"]
    assert "0 used, 2 unused" in emit("APPLIED")["view"]["prompt"]
    emit("WORK_REMAINS")
    project.emit("TEST_RAN", {"exit_code": 1}, skill="red-green")
    audit = emit("APPLIED")["view"]["prompt"]
    assert re.search(r"red-green +\| required \| used +\| run: job", audit)
    assert "required skill ledger-rules has no evidence of use" in audit
    assert emit("UNIFIED")["view"]["status"] == "completed"
