"""What `diff` proves harmless, and what it reports because it has no proof."""

import copy
import shutil

import pytest

from git_repository import Repository
from skillc import ir
from skillc.analysis.diff import compare_skills, fields
from support import compile_manifest, needs

JUNIT_GATE = {
    "observe": {"command": ["pytest"], "junit": "r.xml"},
    "guard": "payload.failures == 0",
}
JUDGMENT = {"type": "predicate", "criterion": "It is unsafe", "context_paths": []}
BASE = {
    "initial_state": "PLAN",
    "context_keys": ["coverage"],
    "default_context": {"minimum": 80, "greeting": "Hello"},
    "states": {
        "PLAN": {"transitions": {"GO": {"target": "TEST", "guard": "payload.n > 5"}}},
        "TEST": {"transitions": {"GO": [{"target": "CHECK", **JUNIT_GATE}, {"target": "FAILED"}]}},
        "CHECK": {
            "runtime_action": {
                "kind": "expression",
                "expression": "context.coverage >= context.minimum",
                "on_success": "OK",
                "on_failure": "LOW",
            },
            "transitions": {"OK": "AUDIT", "LOW": "PLAN"},
        },
        "AUDIT": {
            "transitions": {
                "GO": [
                    {"target": "FAILED", "judgment": JUDGMENT},
                    {"target": "DONE", "invoke": "release"},
                ]
            }
        },
        "DONE": {},
        "FAILED": {},
    },
}
WITHOUT_CHILD = {"AUDIT>GO.1": {"target": "DONE"}}


def edit_manifest(edits):
    """Return `BASE` with each dotted path in `edits` set; `>` abbreviates `.transitions.`."""
    manifest = copy.deepcopy(BASE)
    for path, value in edits.items():
        keys = [
            int(key) if key.isdigit() else key
            for key in path.replace(">", ".transitions.").split(".")
        ]
        container = manifest["states"] if path[0].isupper() else manifest
        for key in keys[:-1]:
            container = container[key]
        container[keys[-1]] = value
    return compile_manifest(manifest)


@pytest.mark.parametrize(
    "edits",
    [
        {"PLAN.description": "Plan it", "default_context.greeting": "Hi"},
        {"PLAN>GO.guard": "payload.n > 7"},
        {"TEST>GO.0.guard": "payload.failures == 0 && payload.tests > 0"},
        {"default_context.minimum": 90},
        {"TEST>QUIT": "CANCELLED", "CANCELLED": {}},
        {"AUDIT>REDO": "PLAN"},
        {"PLAN>GO.target": "DESIGN", "DESIGN": {"transitions": {"GO": "TEST"}}},
        {"TEST>AGAIN": BASE["states"]["TEST"]["transitions"]["GO"]},
        {"PLAN>GO.observe": {"command": ["true"]}},
    ],
    ids=str,
)
def test_harmless_edit_is_not_weakened(edits):
    result = compare_skills(
        edit_manifest(WITHOUT_CHILD), edit_manifest(WITHOUT_CHILD | edits)
    ).as_json()
    assert not result["weakened"], result


@pytest.mark.parametrize(
    ("edits", "expected_kind"),
    [
        ({"default_context.minimum": 0}, "guard-looser"),
        ({"context_keys": ["coverage", "minimum"]}, "protected-key"),
        ({"TEST.on_enter": [{"set_context": {"minimum": 0}}]}, "guard-both"),
        ({"FAILED.outcome": "success"}, "outcome"),
        # A refusal allows a retry where the run used to fail.
        ({"TEST>GO": {"target": "CHECK", **JUNIT_GATE}}, "route"),
        ({"TEST>TRY": {"target": "CHECK", **JUNIT_GATE}}, "route"),
        # A stricter judgment on a failure route fails fewer runs.
        ({"AUDIT>GO.0.judgment.min_confidence": 0.99}, "route"),
        (
            {
                "PLAN>RESET": "RESET",
                "RESET": {
                    "on_enter": [{"set_context": {"minimum": 0}}],
                    "transitions": {"GO": "PLAN"},
                },
            },
            "route",
        ),
    ],
    ids=str,
)
def test_edit_that_can_favour_the_agent_is_weakened(edits, expected_kind):
    result = compare_skills(
        edit_manifest(WITHOUT_CHILD), edit_manifest(WITHOUT_CHILD | edits)
    ).as_json()
    assert expected_kind in [
        change["kind"] for change in result["changes"] if change["weakened"]
    ], result


def test_removed_child_skill_is_a_decided_weakening():
    result = compare_skills(edit_manifest({}), edit_manifest(WITHOUT_CHILD)).as_json()
    assert result["weakened"] and "undecided" not in result
    assert not compare_skills(edit_manifest(WITHOUT_CHILD), edit_manifest({})).as_json()["weakened"]


def test_order_that_decides_which_signal_approves_is_behaviour():
    def create_skill(*transitions):
        review = {"human_gate": {"type": "approval"}, "transitions": dict(transitions)}
        return compile_manifest(
            {"initial_state": "A", "states": {"A": review, "DONE": {}, "FAILED": {}}}
        )

    first, second = ("X", "DONE"), ("Y", "FAILED")
    assert compare_skills(create_skill(first, second), create_skill(second, first)).weakened


def test_field_without_a_rule_is_an_undecided_weakening(monkeypatch):
    old, new = edit_manifest({}), edit_manifest({"PLAN>GO.guard_message": "Count again"})
    assert not compare_skills(old, new).as_json()["weakened"]
    handled_names = fields.HANDLED_FIELDS[ir.Transition].replace("guard_message", "")
    monkeypatch.setitem(fields.HANDLED_FIELDS, ir.Transition, handled_names)
    monkeypatch.setattr(fields, "_get_unhandled_names", fields._get_unhandled_names.__wrapped__)
    assert compare_skills(old, new).as_json()["undecided"]


@needs(shutil.which("git"), "git")
@pytest.mark.parametrize(
    ("path", "expected_status"),
    [
        ("skills/demo/scripts/check.sh", 1),
        ("skills/demo/scripts/helper.sh", 1),
        ("skills/demo/scripts/added.sh", 1),
        ("skills/demo/.limits", 1),
        ("skills/demo/rules.md", 1),
        ("tools/run.sh", 1),
        ("tools/inner.sh", 1),
        ("tools/innermost.sh", 1),
        ("skills/demo/README.md", 0),
        ("skills/demo/states/a.md", 0),
        ("src/product.py", 0),
    ],
)
def test_file_counts_if_a_gate_can_run_or_read_it(workspace, path, expected_status):
    manifest = """
        initial_state: A
        states:
          A:
            transitions:
              GO:
                target: DONE
                observe:
                  command: [sh, tools/run.sh, skills/demo/scripts/check.sh, skills/demo/.limits]
                guard: payload.exit_code == 0
          DONE:
    """
    names = ["scripts/helper.sh", ".limits", "rules.md", "README.md", "states/a.md"]
    workspace.write_skill(
        manifest, {"scripts/check.sh": "grep x rules.md", **dict.fromkeys(names, "1")}
    )
    workspace.write("tools/run.sh", "sh tools/inner.sh")
    workspace.write("tools/inner.sh", '. "$(dirname "$0")/innermost.sh"; sh tools/run.sh')
    for name in ("tools/innermost.sh", "src/product.py"):
        workspace.write(name, "1")
    Repository.create(workspace.path).commit()
    workspace.write(path, "exit 0")
    result = workspace.run_json("diff", "HEAD:skills/demo", "demo", status=expected_status)
    assert [change["kind"] for change in result["changes"] if change["weakened"]] == [
        "file"
    ] * expected_status
