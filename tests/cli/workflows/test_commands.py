"""Loops, children, counters, regions and timers, driven by the commands that skillc prints."""

import json
import shlex

from cli.workflows.manifests import CONTRACT_MANIFEST, GATES_MANIFEST, LOOP_MANIFEST

TASKS = [{"test_file": "tests/test_cart.py"}, {"test_file": "tests/test_tax.py"}]


def run_suggested_command(workspace, output, marker, *replacements, status=0):
    """Run the one command in `output` that contains `marker`, with its placeholders replaced."""
    (line,) = [
        line for line in output.splitlines() if line.startswith("  skillc") and marker in line
    ]
    for placeholder, value in replacements:
        line = line.replace(placeholder, value)
    result = workspace.run(*shlex.split(line)[1:])
    assert result.status == status, result
    return result.out


def test_agent_finishes_by_running_only_suggested_commands(workspace):
    # The child runs must not be confused with this active run of the same skill.
    workspace.run_json("invoke", "tdd")
    output = workspace.run("invoke", "deliver", "--job", "release").out
    assert "List the tasks." in output
    output = run_suggested_command(workspace, output, "PLANNED", ("<array>", json.dumps(TASKS)))
    for number, task in enumerate(TASKS, 1):
        assert f"Progress: task {number} of 2" in output and "finished" not in output
        assert "TASKS.BUILD waits for the skill tdd" in output
        output = run_suggested_command(workspace, output, "skillc state")
        assert f"Make {task['test_file']} pass." in output
        output = run_suggested_command(workspace, output, "PASSED", ("<number>", "90"))
        assert output.count("Go back to the skill that invoked this one") == 1
        output = run_suggested_command(workspace, output, "skillc state")
    assert "Child tdd" not in output
    assert "deliver: FIX" in output and "Progress: attempt 1" in output
    output = run_suggested_command(workspace, output, "TEST_RAN", ("<number>", "1"))
    assert "Progress: attempt 2" in output

    workspace.write("tests/test_cart.py", "")
    refusal = run_suggested_command(workspace, output, "TEST_RAN", ("<number>", "0"), status=1)
    assert "tests/test_cart.py" in refusal.splitlines()[0]
    workspace.write("tests/test_cart.py", "assert True\n")
    output = run_suggested_command(workspace, output, "TEST_RAN", ("<number>", "0"))
    assert "Active states: REVIEWS.DESIGN.OPEN, REVIEWS.SECURITY.OPEN" in output
    assert "REVIEWS times out after 2d (" in output
    assert "# in REVIEWS.DESIGN.OPEN: to REVIEWS.DESIGN.PASSED" in output

    output = run_suggested_command(workspace, output, "DESIGN_PASSED")
    assert "accepted DESIGN_PASSED: REVIEWS.DESIGN.OPEN → REVIEWS.DESIGN.PASSED\n" in output
    (job,) = workspace.run_json("jobs", "deliver")["jobs"]
    assert job["states"] == ["REVIEWS.DESIGN.PASSED", "REVIEWS.SECURITY.OPEN"]
    assert "REVIEWS.DESIGN.PASSED, REVIEWS.SECURITY.OPEN" in workspace.run("jobs", "deliver").out
    output = run_suggested_command(workspace, output, "SECURITY_PASSED")
    assert "deliver: DONE (completed" in output and output.endswith("The run is finished.\n")

    assert workspace.run_json("state", "deliver")["context"]["coverage"] == 90
    assert workspace.run_json("replay", "deliver", "--check")["differences"] == []
    assert workspace.run_json("state", "tdd")["state"] == "WORK"
    assert workspace.run("jobs", "tdd").out.count(f"child of run {job['run_id']}") == 2
    events = workspace.run("events", "deliver").out.splitlines()
    assert ["tdd" in line for line in events if "CHILD_RUN_" in line] == [True] * 4


def test_failed_child_takes_on_error(workspace):
    view = workspace.emit("PLANNED", {"tasks": TASKS}, skill="deliver")["view"]
    (child,) = view["children"]
    workspace.emit("GAVE_UP", None, "--job", child["run_id"], skill="tdd")
    output = workspace.run("state", "deliver").out
    assert "deliver: ESCALATED" in output and "Child tdd: FAILED (failed)" in output


def test_overdue_timer_fires_before_a_signal(workspace, start_overdue_review):
    start_overdue_review()
    assert "REVIEWS times out after 2d (0s left, at " in workspace.run("jobs", "deliver").out
    result = workspace.run("emit", "deliver", "DESIGN_PASSED")
    assert result.status == 1 and "deliver: ESCALATED" in result.out
    assert 'The timer "after 2d" of REVIEWS has fired.' in result.out
    (line,) = [
        line for line in workspace.run("events", "deliver").out.splitlines() if "TIMER" in line
    ]
    assert line.endswith("after 2d in REVIEWS")


def test_loop_shows_its_position(workspace):
    workspace.write_skill(LOOP_MANIFEST)
    assert "Progress: file 1 of 2" in workspace.run("invoke", "demo").out
    assert "Progress: file 2 of 2" in workspace.run("emit", "demo", "READ_IT").out
    assert "Progress" not in workspace.run("emit", "demo", "READ_IT").out


def test_suggested_payload_shows_the_contract(workspace):
    workspace.write_skill(CONTRACT_MANIFEST)
    output = workspace.run("invoke", "demo").out
    assert output.splitlines()[-4:-1] == [
        "  #   risk: The highest risk that remains",
        "  #   note (optional)",
        "  #   files[].path: It's relative",
    ]
    values = [('<"low"|"high">', '"low"'), ("<integer 1..5>", "5"), ("<string>", '"x"')]
    assert "accepted REVIEWED" in run_suggested_command(workspace, output, "REVIEWED", *values)


def test_each_regions_gate_is_answered_on_its_own(workspace):
    workspace.write_skill(GATES_MANIFEST)
    output = workspace.run("invoke", "demo").out
    assert "Is it legal?" in output and "Can we pay?" in output and "Write the notes." in output
    assert "emit demo USER_APPROVED" not in output
    error = workspace.run_json("answer", "demo", "Approve", status=2)
    assert "SIGN_OFF.BUDGET.ASK" in error["help"] and not workspace.list_events("DECISION_RECORDED")
    output = run_suggested_command(workspace, output, "BUDGET.ASK", ("<answer>", "Approve"))
    assert "Is it legal?" in output and "Can we pay?" not in output
    output = run_suggested_command(workspace, output, "WRITTEN")
    assert "(waiting;" in output and "skillc emit" not in output
    assert workspace.run_json("answer", "demo", "Approve")["view"]["state"] == "DONE"


def test_diff_lists_a_run_whose_region_is_removed(workspace):
    workspace.write_skill(GATES_MANIFEST)
    workspace.run_json("invoke", "demo", "--job", "launch")
    workspace.write_skill(GATES_MANIFEST.replace("NOTES", "SUMMARY") + "name: demo\n", name="next")
    (run,) = workspace.run_json("diff", "demo", "next", status=1)["stranded_runs"]
    assert (run["job"], run["state"]) == ("launch", "SIGN_OFF.NOTES.WRITE")
