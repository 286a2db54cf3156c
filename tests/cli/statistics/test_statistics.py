import shutil
from collections import Counter

import pytest

from runtime.runs.repository import Checkout
from runtime.runs.test_release_compatibility import (  # noqa: F401
    load_expected_runs,
    release_workspace,
    source_workspace,
    store_kind,
)
from skillrt.runs.supervision import log_tool_violation
from skillrt.storage import scanning

MANIFEST = """
version: 1.0.0
initial_state: WRITE
states:
  WRITE:
    transitions:
      WROTE: {target: TEST, guard: payload.lines > 0}
      GAVE_UP: FAILED
  TEST:
    transitions:
      TESTED: {target: DONE, observe: {command: ["true"]}}
      BACK: WRITE
  DONE:
  FAILED:
"""


def get_statistics(workspace, *arguments):
    """Return the only skill's statistics, and its states by path."""
    [skill] = workspace.run_json("stats", *arguments)["skills"]
    return skill, {state["state"]: state for state in skill["states"]}


def drop_zeros(counts):
    return {name: count for name, count in counts.items() if count}


def test_outcomes_times_refusals_and_tools_are_counted(any_workspace, clock):
    any_workspace.write_skill(MANIFEST)
    for job, seconds, signals in (
        ("a", 10, ["WROTE", "TESTED"]),
        ("b", 30, ["WROTE", "BACK", "GAVE_UP"]),
        ("c", 500, ["WROTE"]),
        ("paused", 0, []),
        ("archived", 0, []),
    ):
        with any_workspace.open_run(job, clock=clock) as run:
            run.emit("WROTE", {"lines": 0})
            for signal in signals:
                clock.seconds += seconds
                assert run.emit(signal, {"lines": 1}).accepted
    with any_workspace.open_run("c", clock=clock) as run:
        run.emit("UNKNOWN")
        for tool, is_denied in (("Bash", True), ("Edit", True), ("Edit", True), ("Read", False)):
            log_tool_violation(run, tool, "not allowed", is_denied)
    any_workspace.run_json("pause", "demo", "--job", "paused")
    for job in ("archived", "a"):
        any_workspace.run_json("jobs", "archive", "demo", job)

    skill, states = get_statistics(any_workspace)
    assert (skill["skill"], skill["runs"], skill["completed"]) == ("demo", 5, 2)
    assert drop_zeros(skill["outcomes"]) == dict.fromkeys(
        ["success", "failure", "active", "paused", "archived"], 1
    )
    assert (drop_zeros(skill["steps"]), skill["claimed_share"]) == (
        {"claimed": 5, "observed": 1},
        5 / 6,
    )
    names = "visits", "refusals", "open_runs", "median_seconds", "p90_seconds", "claimed_share"
    assert {path: [state[name] for name in names] for path, state in states.items()} == {
        "WRITE": [6, 5, 1, 30, 500, 1],
        "TEST": [3, 1, 1, 20, 30, 0.5],
        "DONE": [1, 0, 0, None, None, None],
        "FAILED": [1, 0, 0, None, None, None],
    }
    [refusal] = states["WRITE"]["common_refusals"]
    assert (refusal["signal"], refusal["code"], refusal["count"]) == ("WROTE", "guard-failed", 5)
    assert states["TEST"]["denied_tools"] == [
        {"tool": "Edit", "count": 2},
        {"tool": "Bash", "count": 1},
    ]
    assert states["TEST"]["tolerated_tools"] == [{"tool": "Read", "count": 1}]
    lines = [" ".join(line.split()) for line in any_workspace.run("stats").out.splitlines()]
    assert "WRITE 6 30.0 s 8.3 min 1 5 0 100%" in lines and "2 TEST Edit denied" in lines


def test_loops_regions_and_runtime_transitions_are_counted(workflow_workspace):
    workspace = workflow_workspace
    workspace.emit("PLANNED", {"tasks": [{"test_file": "a"}, {"test_file": "b"}]}, skill="deliver")
    for _ in range(2):
        child = workspace.run_json("jobs", "tdd")["jobs"][0]
        workspace.emit("PASSED", {"coverage": 90}, "--job", child["run_id"], skill="tdd")
    workspace.emit("TEST_RAN", {"exit_code": 0}, skill="deliver")
    workspace.emit("UNKNOWN", skill="deliver", status=1)
    workspace.emit("DESIGN_PASSED", skill="deliver")

    skill, states = get_statistics(workspace, "deliver")
    assert [states[path]["visits"] for path in ("TASKS", "TASKS.BUILD", "TASKS.BUILT")] == [1, 2, 2]
    security, design = states["REVIEWS.SECURITY.OPEN"], states["REVIEWS.DESIGN.OPEN"]
    assert (security["visits"], security["open_runs"], security["median_seconds"]) == (1, 1, None)
    assert (drop_zeros(security["steps"]), drop_zeros(design["steps"])) == ({}, {"claimed": 1})
    assert (skill["refusals"], security["refusals"], design["refusals"]) == (1, 1, 1)
    assert drop_zeros(states["TASKS.BUILD"]["steps"]) == {"enforced": 2}
    assert states["TASKS.BUILD"]["claimed_share"] is None

    workspace.emit("SECURITY_PASSED", skill="deliver")
    transitions = [
        event["payload"] for event in workspace.list_events("STATE_TRANSITION", "deliver")
    ]
    assert {
        (transition["signal"], transition["basis"])
        for transition in transitions
        if transition["signal"].islower()
    } == {("next_item", "enforced"), ("on_done", "enforced")}
    skills = workspace.run_json("stats")["skills"]
    assert [
        (skill["skill"], skill["completed"], skill["steps"]["claimed"]) for skill in skills
    ] == [
        ("deliver", 1, 4),
        ("tdd", 2, 2),
    ]


def test_timer_is_enforced_and_only_reentry_is_a_new_visit(sqlite_workspace, clock):
    sqlite_workspace.write_skill("""
        initial_state: WAIT
        states:
          WAIT:
            after: {1h: FAILED}
            transitions: {STAY: WAIT, AGAIN: {target: WAIT, reenter: true}, END: DONE}
          DONE:
          FAILED:
    """)
    with sqlite_workspace.open_run(clock=clock) as run:
        for signal in ("STAY", "AGAIN"):
            clock.seconds += 10
            run.emit(signal)
    # The timer is overdue, and `stats` only reads.
    wait_state = get_statistics(sqlite_workspace)[1]["WAIT"]
    assert (wait_state["visits"], wait_state["median_seconds"], wait_state["open_runs"]) == (
        2,
        20,
        1,
    )
    sqlite_workspace.run_json("state", "demo")
    assert drop_zeros(get_statistics(sqlite_workspace)[0]["steps"]) == {"claimed": 2, "enforced": 1}


def test_two_versions_are_compared(any_workspace, clock):
    any_workspace.write_skill(MANIFEST)
    for job in ("old", "upgraded"):
        with any_workspace.open_run(job, clock=clock) as run:
            run.emit("WROTE", {"lines": 0})
            run.emit("WROTE", {"lines": 1})
    assert "fewer than two versions" in any_workspace.get_error("stats", "demo", "--compare")
    any_workspace.write_skill(
        MANIFEST.replace("1.0.0", "1.1.0").replace("TEST:", "CHECK:").replace("TEST,", "CHECK,")
    )
    any_workspace.run_json("jobs", "upgrade", "demo", "upgraded", "--map", "TEST=CHECK")
    any_workspace.emit("TESTED", {}, "--job", "upgraded")

    old, new = any_workspace.run_json("stats", "demo", "--compare")["comparison"].values()
    assert [
        (
            version["versions"][0]["label"],
            version["runs"],
            version["completed"],
            version["refusals"],
        )
        for version in (old, new)
    ] == [("1.0.0", 1, 0, 2), ("1.1.0", 1, 1, 0)]
    old_hash = old["versions"][0]["version"][:8]
    arguments = "--compare", "--version", "1.1.0", "--version", old_hash
    assert any_workspace.run_json("stats", "demo", *arguments)["comparison"]["new"]["refusals"] == 2
    assert get_statistics(any_workspace, "demo", "--version", "1.0.0")[0]["runs"] == 1
    lines = any_workspace.run("stats", "demo", "--compare").out.splitlines()
    remarks = {line.split()[0]: line.split()[-1] for line in lines}
    assert (remarks["CHECK"], remarks["TEST"]) == ("added", "removed")
    assert "no version '2.0'" in any_workspace.get_error("stats", "demo", "--version", "2.0")
    assert "two different" in any_workspace.get_error(
        "stats", "demo", "--compare", "--version", "1.1.0"
    )


def test_runs_of_the_release_agree_with_their_events(release_workspace, store_kind):  # noqa: F811
    runs = load_expected_runs(store_kind)
    shutil.rmtree(release_workspace.path / "skills")
    skills = release_workspace.run_json("stats")["skills"]
    assert {skill["skill"]: skill["runs"] for skill in skills} == Counter(
        run["skill"] for run in runs
    )
    for skill in skills:
        own_runs = [run for run in runs if run["skill"] == skill["skill"]]
        events = [event for run in own_runs for event in run["events"]]
        bases = Counter(
            event["payload"]["basis"] for event in events if event["type"] == "STATE_TRANSITION"
        )
        assert drop_zeros(skill["steps"]) == bases
        assert skill["completed"] == sum(run["view"]["status"] == "completed" for run in own_runs)
        assert skill["errors"] == {}
    states_by_run_id = {
        job["run_id"]: job["state"] for job in release_workspace.run_json("jobs")["jobs"]
    }
    assert states_by_run_id == {run["view"]["run_id"]: run["view"]["state"] for run in runs}


def test_runs_of_every_worktree_are_included(sqlite_workspace, tmp_path_factory):
    main_checkout = Checkout.create(sqlite_workspace.path)
    main_checkout.commit()
    linked = main_checkout.add_worktree(tmp_path_factory.mktemp("trees") / "feature")
    for checkout in (sqlite_workspace, linked):
        checkout.run_json("invoke", "demo")
    for checkout in (sqlite_workspace, linked):
        assert get_statistics(checkout, "skills/demo")[0]["runs"] == 2
        assert [job.get("worktree") for job in checkout.run_json("jobs")["jobs"]] == [
            "feature",
            None,
        ]


def test_skills_of_one_name_are_reported_separately(sqlite_workspace):
    sqlite_workspace.write("other/demo/skill.yaml", f"name: demo{MANIFEST}")
    for path in ("skills/demo", "other/demo", "other/demo"):
        sqlite_workspace.run_json("invoke", path)
    skills = sqlite_workspace.run_json("stats", "demo")["skills"]
    assert {skill["path"]: skill["runs"] for skill in skills} == {"skills/demo": 1, "other/demo": 2}
    assert get_statistics(sqlite_workspace, "other/demo")[0]["runs"] == 2


@pytest.mark.parametrize(
    "corrupting_statement", ["UPDATE skillc_steps SET record = '{}'", "DELETE FROM skillc_steps"]
)
def test_damaged_run_is_reported_and_the_others_are_counted(
    any_workspace, corrupting_statement, monkeypatch
):
    monkeypatch.setattr(scanning, "ROWS_PER_QUERY", 3)
    monkeypatch.setattr(scanning, "RUNS_PER_QUERY", 2)
    for job in "abc":
        with any_workspace.open_run(job) as run:
            for _ in range(4):
                run.emit("TICK")
    with any_workspace.open_store() as store:
        store.query(f"{corrupting_statement} WHERE id >> 32 = 2")
    skill, _ = get_statistics(any_workspace)
    assert (drop_zeros(skill["outcomes"]), skill["steps"]["claimed"]) == (
        {"active": 2, "unreadable": 1},
        8,
    )
    jobs = any_workspace.run_json("jobs")["jobs"]
    assert [job["run_id"] for job in jobs if job["outcome"] == "unreadable"] == list(
        skill["errors"]
    )


def test_workspace_without_runs_gets_no_store(sqlite_workspace):
    assert sqlite_workspace.run_json("stats") == {"skills": []}
    assert sqlite_workspace.run_json("jobs") == {"jobs": []}
    skill, states = get_statistics(sqlite_workspace, "demo")
    assert (skill["runs"], states["WORK"]["visits"]) == (0, 0)
    assert 'no skill is named "dem"' in sqlite_workspace.get_error("stats", "dem")
    assert not (sqlite_workspace.path / ".skillc").exists()


def test_tool_name_is_escaped_in_the_table(sqlite_workspace):
    with sqlite_workspace.open_run() as run:
        log_tool_violation(run, "a\nb\x1b[2J", "not allowed", True)
    assert r"a b\x1b[2J  denied" in sqlite_workspace.run("stats").out
