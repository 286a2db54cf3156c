"""`check --format`: SARIF and GitHub's workflow commands."""

import json

from jsonschema import Draft7Validator

from support import NODE_MODULES, needs

SARIF_SCHEMA = NODE_MODULES / "@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json"
MANIFEST = r"""
name: demo
initial_state: A
colour: red
states:
  A: {transitions: {😀: DOEN, B: "[a](b) 100%\r\n::error::x"}}
  DONE:
"""


@needs(SARIF_SCHEMA.is_file(), "npm install in tests/node")
def test_sarif_log_is_valid_with_and_without_results(workspace):
    validator = Draft7Validator(json.loads(SARIF_SCHEMA.read_bytes()))
    for directory, status in (
        (workspace.write_skill(MANIFEST), 1),
        (workspace.copy_example("red-green"), 0),
    ):
        result = workspace.run("check", directory, "--format", "sarif")
        validator.validate(result.json)
        assert result.status == status == bool(result.json["runs"][0]["results"])


def test_sarif_result_has_a_relative_uri_a_region_and_a_fix(workspace):
    directory = workspace.write_skill(MANIFEST, name="a b#é")
    (run,) = workspace.run("check", directory, "--format", "sarif").json["runs"]
    warning, typo, link = run["results"]
    assert (warning["level"], typo["level"], typo["ruleId"]) == (
        "warning",
        "error",
        "unknown-state",
    )
    region = {"startLine": 5, "startColumn": 24, "endLine": 5, "endColumn": 28}
    artifact = {"uri": "skills/a%20b%23%C3%A9/skill.yaml"}
    assert typo["locations"] == [
        {"physicalLocation": {"artifactLocation": artifact, "region": region}}
    ]
    replacements = typo["fixes"][0]["artifactChanges"][0]["replacements"]
    assert replacements == [{"deletedRegion": region, "insertedContent": {"text": "DONE"}}]
    assert r"\[a\](b)" in link["message"]["text"]


def test_github_annotations_escape_paths_and_messages(workspace):
    directory = workspace.write_skill(MANIFEST, name="a,b::c\n")
    result = workspace.run("check", directory, "--format", "github")
    warning, typo, injection = result.out.splitlines()
    assert result.status == 1
    assert warning.startswith("::warning ")
    assert typo == (
        "::error file=skills/a%2Cb%3A%3Ac%0A/skill.yaml,line=5,col=24,endColumn=28,title=unknown-state"
        '::no state is named "DOEN"%0Ahelp: did you mean "DONE"?'
    )
    assert "100%25%0D%0A::error::x" in injection


def test_unknown_format_is_refused(workspace):
    result = workspace.run("check", "--format", "xml")
    assert (result.status, "text, sarif, github" in result.err) == (2, True)
