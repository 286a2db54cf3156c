"""Children, loops, timers, regions and human gates in attested runs."""

import copy
from contextlib import contextmanager

import pytest

from skillc_cli.operations.target import Target

DAY_MS = 86_400_000
PARENT_MANIFEST = """
initial_state: PLAN
context_keys: [tasks]
states:
  PLAN:
    transitions:
      PLANNED: TASKS
      SPAWNED: {target: REVIEWS, invoke: skills/demo}
  TASKS:
    for_each: {items: context.tasks, as: task}
    initial_substate: BUILD
    substates:
      BUILD:
        invoke: {skill: demo, output: {child_limit: child.limit}}
        on_done: TASKS.BUILT
        on_error: FAILED
        transitions: {SKIPPED: TASKS.BUILT}
      BUILT: {final: true}
    on_done: COOLING
  COOLING:
    read_only_files: ["src/**"]
    after: {1d: REVIEWS}
  REVIEWS:
    parallel: true
    after: {2d: FAILED}
    substates:
      PERSON:
        initial_substate: OPEN
        substates:
          OPEN:
            human_gate: {type: approval, in_person: true}
            transitions: {USER_APPROVED: REVIEWS.PERSON.PASSED}
          PASSED: {final: true}
      SCORE:
        initial_substate: OPEN
        substates:
          OPEN:
            transitions:
              SCORED: {target: REVIEWS.SCORE.PASSED, judgment: {type: predicate, criterion: payload.score > 3}}
          PASSED: {final: true}
    on_done: DONE
  DONE:
  FAILED:
"""


def open_jobs(project, skill):
    return Target(skill, workspace=str(project.path))


def finish_child(project, parent_run):
    with open_jobs(project, "demo") as jobs:
        child = jobs.load(jobs.find(parent_run.view().children[-1]["run_id"]))
        assert child.emit("PLANNED", {"count": 1}) and child.emit("TESTED")


def finish_reviews(parent_run):
    assert parent_run.emit("SCORED", {"score": 4}) and parent_run.answer("Approve", by="Reviewer")


@contextmanager
def start_parent(project):
    project.write_skill(PARENT_MANIFEST, name="parent")
    project.commit({"src/cart.txt": "good"})
    with open_jobs(project, "parent") as jobs:
        yield jobs.start({"tasks": ["first task", "second task"]})


@pytest.fixture
def parent_run(project):
    with start_parent(project) as run:
        yield run


def expire_timer_and_finish_reviews(parent_run):
    now = parent_run.jobs.clock() + 1.5 * DAY_MS / 1000
    parent_run.jobs.clock = lambda: now
    finish_reviews(parent_run)


def attest_whole_workflow(project):
    with start_parent(project) as parent_run:
        assert parent_run.emit("PLANNED")
        finish_child(project, parent_run)
        finish_child(project, parent_run)
        expire_timer_and_finish_reviews(parent_run)
        assert parent_run.view().notices == []
    assert project.attest(skill="parent")["warnings"] == []


@pytest.fixture
def attested_workflow(reuse_project):
    return reuse_project(attest_whole_workflow)


def test_whole_workflow_is_verified_in_a_clone(attested_workflow, tmp_path):
    clone = attested_workflow.clone(tmp_path / "clone")
    result = clone.verify("--base", "HEAD~", "--require", "USER_APPROVED=approved", skill="parent")
    assert (result["reasons"], result["rerun"]) == ([], ["sh check.sh"])
    assert result["steps"] == {"claimed": 3, "observed": 2, "judged": 1, "approved": 1}
    markdown = clone.run("verify", "run.json", "--skill", "parent").out
    assert "| `demo` | `BUILD` | `TESTED` | `DONE` | observed |" in markdown


def fire_timer_early(predicate, steps):
    steps[4]["time"] = steps[3]["time"] + DAY_MS - 1


def answer_after_the_deadline(predicate, steps):
    steps[-1]["time"] += 3 * DAY_MS


def reuse_the_first_child(predicate, steps):
    steps[2]["results"] = copy.deepcopy(steps[1]["results"])


def claim_a_child_outcome(predicate, steps):
    steps[1]["results"][0]["value"]["outcome"] = "success"
    del predicate["runs"][1]


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (fire_timer_early, '"after 1d" was not due'),
        (answer_after_the_deadline, 'the timer "after 2d" of REVIEWS was due'),
        (reuse_the_first_child, "is used for two children"),
        (claim_a_child_outcome, "has no run in the file"),
        (lambda predicate, _: predicate["runs"][2]["steps"].pop(), "unfinished child: demo"),
        (lambda _, steps: steps[0]["payload"]["tasks"].append("third"), "edited step"),
        (lambda _, steps: steps[-1].pop("answers"), "the user has not answered"),
        (lambda _, steps: steps[-1]["answers"][0].update(by=None), "only an answer in person"),
        (lambda _, steps: steps[-1]["answers"][0].update(choice="Reject"), "contradicts"),
    ],
)
def test_edited_workflow_is_rejected(attested_workflow, edit, expected):
    attested_workflow.edit_attestation(edit)
    assert expected in " ".join(attested_workflow.verify(skill="parent")["reasons"])


def test_child_that_is_not_awaited_must_finish(project, parent_run):
    assert parent_run.emit("SPAWNED")
    finish_reviews(parent_run)
    project.attest(skill="parent")
    assert project.list_failure_causes(skill="parent") == ["unfinished child"]
    project.write("src/cart.txt", "good, after the parent's last gate")
    finish_child(project, parent_run)
    project.attest(skill="parent")
    assert project.list_failure_causes(skill="parent") == []


@pytest.mark.parametrize("skipped_index", [0, 1])
def test_abandoned_child_is_unfinished(project, parent_run, skipped_index):
    assert parent_run.emit("PLANNED")
    for index in range(2):
        parent_run.emit("SKIPPED") if index == skipped_index else finish_child(project, parent_run)
    expire_timer_and_finish_reviews(parent_run)
    project.attest(skill="parent")
    assert project.list_failure_causes(skill="parent") == ["unfinished child"]


def test_weakened_child_is_reported(attested_workflow):
    attested_workflow.replace_text("skills/demo/skill.yaml", "count > 0", "count > -1")
    attested_workflow.commit()
    [reason, _] = attested_workflow.verify("--base", "HEAD~", skill="parent")["reasons"]
    assert reason.startswith("weakened skill: the commit's demo")
