import pytest

from skillrt.engine.effect_requests import validate_effect_result


@pytest.mark.parametrize(
    ("kind", "result", "expected"),
    [
        ("script", {"passed": "false"}, 'passed must be true or false, got "false"'),
        ("script", {"passed": 1}, "passed must be"),
        ("script", {}, "passed must be"),
        ("script", True, "must be an object, got bool"),
        ("script", None, "must be an object"),
        ("script", {"passed": True, "changes": [1]}, "changes must be an object"),
        ("script", {"passed": True, "error": "crashed", "band": "accept"}, "crashed"),
        ("script", {"error": 5}, "error must be"),
        ("observation", {"facts": [1]}, "facts must be an object"),
        ("observation", {"facts": {"exit_code": False}}, "exit_code must be an integer"),
        ("observation", {"facts": {"exit_code": "0"}}, "exit_code must be an integer"),
        ("verdict", {"band": "ACCEPT"}, "band must be accept or reject"),
        ("verdict", {"band": "accept", "passed": "false"}, "passed must be"),
        ("verdict", {"band": "accept", "passed": False}, "but passed is false"),
        ("verdict", {"band": "accept", "error": "offline"}, "offline"),
        ("action", {"result": {"outcome": True}}, "outcome must be success or failure"),
        ("action", {"result": "success"}, "result must be an object"),
        ("child", {"child_skill_id": 7}, "child_skill_id must be a string"),
    ],
)
def test_malformed_result_becomes_an_error(kind, result, expected):
    validated = validate_effect_result(kind, result)
    assert list(validated) == ["error"] and expected in validated["error"]
    assert validate_effect_result(kind, validated) == validated


@pytest.mark.parametrize(
    ("kind", "result"),
    [
        ("script", {"passed": False, "reason": "empty", "changes": {}}),
        ("observation", {"facts": {"exit_code": 0, "passed": 3}, "command": ["true"]}),
        ("verdict", {"band": "failed", "passed": False, "error": "timed out"}),
        ("verdict", {"band": "person"}),
        ("child", {"child_skill_id": "notes", "child_run_id": None}),
        ("action", {"result": {"outcome": "failure", "error": "no such file"}}),
    ],
)
def test_well_formed_result_is_unchanged(kind, result):
    assert validate_effect_result(kind, result) == result


def test_null_optional_field_is_dropped():
    assert validate_effect_result("script", {"passed": True, "changes": None}) == {"passed": True}
