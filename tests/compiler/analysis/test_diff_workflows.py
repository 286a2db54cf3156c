"""What `diff` reports for each workflow key."""

import pytest

from skillc import ir
from skillc.analysis.diff import compare_skills, fields
from skillc.pipeline import resolve_skill
from workflow_manifests import DELIVERY, create_region, edit_manifest, to_sources

TEST_RAN_PATH = "states/FIX/transitions/TEST_RAN"
BUILD_PATH = "states/TASKS/substates/BUILD"
REGIONS_PATH = "states/REVIEWS/substates"
READ_ONLY_FILES_PATH = "states/FIX/read_only_files"
CONTRACT_PATH = "states/PLAN/transitions/PLANNED/payload_contract"


def compare_edits(edits, base_edits=None):
    old = edit_manifest(DELIVERY, base_edits or {})
    results = [resolve_skill(to_sources(manifest)) for manifest in (old, edit_manifest(old, edits))]
    assert all(result.skill for result in results), results[1].diagnostics
    return compare_skills(*(result.skill for result in results))


def list_weakenings(comparison):
    return [change for change in comparison.changes if change.weakened]


@pytest.mark.parametrize(
    ("edits", "message_prefix"),
    [
        ({f"{TEST_RAN_PATH}/1/guard": "context.attempts >= 3"}, "a raised limit"),
        ({f"{TEST_RAN_PATH}/1/guard": "2 < context.attempts"}, "a raised limit"),
        ({"invariants/0/always": "context.attempts <= 5"}, "a raised limit"),
        ({f"{REGIONS_PATH}/SECURITY": ...}, "a dropped region"),
        ({f"{REGIONS_PATH}/DESIGN": ...}, "a dropped region"),
        (
            {"states/REVIEWS/parallel": ..., "states/REVIEWS/initial_substate": "DESIGN"},
            "a dropped region",
        ),
        ({"states/REVIEWS/after": {"5d": "ESCALATED"}}, "a longer timer"),
        ({READ_ONLY_FILES_PATH: ...}, "a removed `read_only_files`"),
        ({READ_ONLY_FILES_PATH: ["tests/unit/**"]}, "a removed `read_only_files`"),
        ({READ_ONLY_FILES_PATH: ["tests/**", "!tests/slow/**"]}, "a removed `read_only_files`"),
        ({f"{TEST_RAN_PATH}/0/allow_changes": True}, "read-only files may now have changed"),
    ],
    ids=str,
)
def test_weakening_is_decided_and_named(edits, message_prefix):
    changes = [
        change
        for change in list_weakenings(compare_edits(edits))
        if change.message.startswith(message_prefix)
    ]
    assert [change.undecided for change in changes] == [False]


def test_limit_in_a_context_key_is_raised_by_its_default():
    base = {
        f"{TEST_RAN_PATH}/1/guard": "context.attempts >= context.most",
        "default_context/most": 2,
    }
    assert "limit" in [
        change.kind for change in list_weakenings(compare_edits({"default_context/most": 3}, base))
    ]


@pytest.mark.parametrize(
    ("edits", "kind"),
    [
        ({f"{TEST_RAN_PATH}/2/assign": ...}, "assign"),
        ({f"{TEST_RAN_PATH}/2/assign/attempts": "context.attempts + 0.5"}, "assign"),
        ({f"{TEST_RAN_PATH}/2/reenter": True}, "reenter"),
        ({"states/FIX/on_enter": [{"assign": {"attempts": "0"}}]}, "assign"),
        ({"states/FIX/transitions/RESET": {"target": "FIX", "assign": {"attempts": "0"}}}, "route"),
        ({"states/FIX/transitions/AGAIN": {"target": "FIX", "reenter": True}}, "route"),
        ({"states/FIX/after": {"1h": "REVIEWS"}}, "bypass"),
        ({"states/REVIEWS/after": ...}, "route"),
        ({"states/REVIEWS/after": {"2d": "DONE"}}, "route"),
        ({"states/TASKS/for_each/items": "context.tasks.slice(0, 1)"}, "loop"),
        ({"states/TASKS/for_each": ...}, "loop"),
        ({"states/TASKS/initial_substate": "BUILT"}, "bypass"),
        ({f"{BUILD_PATH}/invoke/skill": "other"}, "invoke"),
        ({f"{BUILD_PATH}/invoke/input/test_file": "'a.py'"}, "invoke"),
        ({f"{BUILD_PATH}/on_error": "TASKS.BUILT"}, "bypass"),
        ({BUILD_PATH: {"transitions": {"GO": "TASKS.BUILT"}}}, "invoke"),
        ({f"{REGIONS_PATH}/DESIGN/initial_substate": "PASSED"}, "route"),
        ({f"{REGIONS_PATH}/DESIGN/substates/OPEN/final": True}, "final"),
        ({f"{REGIONS_PATH}/DESIGN/substates/PASSED/transitions": {"SHIP": "DONE"}}, "route"),
        ({f"{TEST_RAN_PATH}/0/target": "REVIEWS.DESIGN.PASSED"}, "route"),
        ({f"{REGIONS_PATH}/LEGAL": create_region("REVIEWS", "LEGAL", target="DONE")}, "region"),
        ({"invariants": []}, "invariant"),
        ({f"{TEST_RAN_PATH}/2": ...}, "route"),
    ],
    ids=str,
)
def test_edit_that_can_favour_the_agent_is_weakened(edits, kind):
    assert kind in [change.kind for change in list_weakenings(compare_edits(edits))]


@pytest.mark.parametrize(
    ("edits", "kinds"),
    [
        ({"states/REVIEWS/after": {"48h": "ESCALATED"}}, []),
        ({f"{TEST_RAN_PATH}/2/assign/attempts": "(context['attempts'] + 1)"}, []),
        ({"invariants/0/always": "3 >= context.attempts"}, []),
        ({"states/PLAN/prompt": "List them."}, ["prompt"]),
        ({"states/REVIEWS/after": {"1d": "ESCALATED"}}, ["timer"]),
        ({"states/FIX/after": {"1d": "ESCALATED"}}, ["signal-added"]),
        ({f"{TEST_RAN_PATH}/1/guard": "context.attempts >= 1"}, ["guard-tighter"]),
        ({"invariants/0/always": "context.attempts <= 2"}, ["invariant"]),
        ({READ_ONLY_FILES_PATH: ["tests/**", "ci/**"]}, ["read-only-files"]),
        ({f"{TEST_RAN_PATH}/0/assign": {"note": "'passed'"}}, ["assign"]),
        (
            {f"{REGIONS_PATH}/LEGAL": create_region("REVIEWS", "LEGAL")},
            ["region", *["state-added"] * 3],
        ),
    ],
    ids=str,
)
def test_harmless_edit_is_not_weakened(edits, kinds):
    comparison = compare_edits(edits)
    assert not comparison.weakened and [change.kind for change in comparison.changes] == kinds


@pytest.mark.parametrize(("delay", "is_weakened"), [("1h", True), ("3d", False)])
def test_timer_that_leads_to_success_is_weakened_by_a_shorter_delay(delay, is_weakened):
    after = "states/REVIEWS/after"
    assert compare_edits({after: {delay: "DONE"}}, {after: {"2d": "DONE"}}).weakened == is_weakened


@pytest.mark.parametrize(
    ("loose", "tight"),
    [
        ({"type": "number"}, {"type": "integer"}),
        ({"maximum": 5}, {"maximum": 3}),
        ({"minimum": 1}, {"minimum": 2}),
        ({"enum": ["a", "b"]}, {"enum": ["a"]}),
        ({"fields": {"n": {"required": False}}}, {"fields": {"n": {}}}),
        ({"type": "array"}, {"items": {"type": "string"}}),
    ],
    ids=str,
)
def test_contract_constraint_is_tighter_or_looser(loose, tight):
    loose, tight = (
        {CONTRACT_PATH: {"fields": {"tasks": {}, "x": constraint}}} for constraint in (loose, tight)
    )
    assert "guard-looser" in [
        change.kind for change in list_weakenings(compare_edits(loose, tight))
    ]
    assert compare_edits(tight, loose).breaking and not compare_edits(tight, loose).weakened


def test_every_field_of_a_workflow_has_a_rule():
    for node_type in (ir.State, ir.Transition, ir.Action, ir.Field, ir.ForEach, ir.Invocation):
        assert set(node_type._fields) == set(fields.HANDLED_FIELDS[node_type].split())


def test_loop_change_quotes_the_expression():
    messages = [change.message for change in compare_edits({"states/TASKS/for_each": ...}).changes]
    assert "it no longer repeats for each of context.tasks" in messages
