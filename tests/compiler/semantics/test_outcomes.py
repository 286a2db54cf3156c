import json

import pytest

from skillc.pipeline import compile_skill
from skillc.sources import Sources
from support import compile_chart


def create_manifest(final_states, **initial_state_keys):
    transitions = {f"TO_{name}": name for name in final_states}
    states = {"A": {"transitions": transitions, **initial_state_keys}, **final_states}
    return {"name": "demo", "initial_state": "A", "states": states}


def get_diagnostic_codes(manifest):
    sources = Sources("demo", {"skill.yaml": json.dumps(manifest)})
    return [diagnostic.code for diagnostic in compile_skill(sources).diagnostics]


@pytest.mark.parametrize(
    ("final_states", "expected"),
    [
        ({"NO_ERRORS": {}}, ["success"]),
        ({"UNBLOCKED": {}, "FAILED": {}}, ["success", "failure"]),
        ({"DONE": {}, "DENIED": {}}, ["success", "undecided"]),
        ({"done": {}, "Rejected": {}}, ["success", "failure"]),
        ({"NO_ERRORS": {}, "HAS_ERRORS": {}}, ["undecided", "undecided"]),
        ({"NO_ERRORS": {}, "HAS_ERRORS": {"outcome": "failure"}}, ["success", "failure"]),
        ({"SHIPPED": {"outcome": "success"}, "PARKED": {}}, ["success", "undecided"]),
        (
            {"REJECTED": {"outcome": "success"}, "DONE": {"outcome": "failure"}},
            ["success", "failure"],
        ),
    ],
)
def test_outcome_is_explicit_or_inferred_from_name_or_by_elimination(final_states, expected):
    manifest = create_manifest(final_states)
    states = compile_chart(manifest).states
    assert [states[name].outcome for name in final_states] == expected
    assert states["A"].outcome is None
    assert get_diagnostic_codes(manifest) == ["undecided-outcome"] * expected.count("undecided")


@pytest.mark.parametrize("bypass_target", ["STOPPED", "HALT", "STOPPED.HALT"])
def test_bypass_target_is_a_failure_however_it_is_named(bypass_target):
    final_states = {
        "SHIPPED": {},
        "STOPPED": {"initial_substate": "HALT", "substates": {"HALT": {}}},
    }
    states = compile_chart(create_manifest(final_states, bypass_target=bypass_target)).states
    assert (states["STOPPED.HALT"].outcome, states["SHIPPED"].outcome) == ("failure", "success")


@pytest.mark.parametrize(
    "manifest",
    [
        create_manifest({"DONE": {"outcome": "sucess"}}),
        create_manifest({"DONE": {"outcome": "undecided"}}),
        create_manifest({"DONE": {}}, outcome="failure"),
    ],
)
def test_invalid_or_misplaced_outcome_is_an_error(manifest):
    assert get_diagnostic_codes(manifest) == ["invalid-value"]
