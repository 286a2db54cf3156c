import json

import pytest

from drawn_skills import GATED_FILES, create_gated_manifest, needs_graphviz
from support import SHARED, needs_corpus


@pytest.fixture
def gated_workspace(workspace):
    workspace.write_skill("", GATED_FILES)
    workspace.write("skills/demo/skill.yaml", json.dumps(create_gated_manifest()))
    return workspace


@needs_corpus
def test_published_skill_listing_matches_the_authoring_brief(workspace):
    brief = (SHARED / "reference/brief-authoring.txt").read_text(encoding="utf-8")
    expected = brief[brief.index("skill: tdd-flow\ninitial") :].partition("\n\n")[0]
    workspace.copy_published_skill("tdd-flow")
    assert workspace.run("inspect", "skills/tdd-flow").out == expected + "\n"


def test_listing_has_a_line_for_each_alternative_and_starts_no_run(gated_workspace):
    assert gated_workspace.run("inspect", "demo").out.splitlines()[:8] == [
        "skill: demo",
        "initial: WORK",
        "states:",
        "  WORK → [GIVE_UP] → FAILED",
        "  WORK.CODE → [SAID (guard: payload.lines > 0)] → WORK.TEST",
        "  WORK.CODE → [AGAIN] → WORK.CODE",
        "  WORK.TEST → [RAN (guard: payload.exit_code == 0)] → REVIEW",
        "  WORK.TEST → [RAN (guard: payload.stuck)] → WORK.CODE",
    ]
    assert not (gated_workspace.path / ".skillc").exists()


def test_details_list_the_basis_and_required_fields_of_each_transition(gated_workspace):
    transitions = gated_workspace.run_json("inspect", "demo", "--details")["transitions"]
    assert [
        (transition["signal"], transition["rests_on"], transition["needs"])
        for transition in transitions
    ] == [
        ("GIVE_UP", ["claim"], {}),
        ("SAID", ["claim"], {"lines": "number"}),
        ("AGAIN", ["claim"], {}),
        ("RAN", ["observation"], {}),
        ("RAN", ["observation", "claim"], {"stuck": "any"}),
        ("JUDGED", ["judge"], {}),
        ("COUNTED", ["claim"], {"n": "number"}),
        ("SCRIPTED", ["script", "claim"], {}),
        ("CLEAN", ["observation"], {}),
        ("DIRTY", ["observation"], {}),
        ("SHIP", ["person"], {}),
        ("SKIP", ["claim"], {}),
    ]
    assert (transitions[5]["fallback"], transitions[5]["escalate"]) == ("WORK", "ASK")


def test_details_list_all_code_and_the_size_of_prompts(gated_workspace):
    text = gated_workspace.run("inspect", "demo", "--details").out
    assert text[text.index("code it can run:") :].splitlines() == [
        "code it can run:",
        "  command   make lint  (in LINT)",
        "  command   pytest -q 'two words'  (in WORK.TEST on RAN)",
        "  script    guards/ok.py  (in REVIEW on SCRIPTED)",
        "  skill     skills/other  (in ASK on SKIP)",
        "  loadable  guards/shared.py",
        "prompts: 13 bytes in all, at most 13 at a time",
        "       13  WORK.CODE  (states/code.md)",
    ]
    assert "  REVIEW → [JUDGED] → LINT\n    rests on:  judge\n    judged by: Is it tidy?\n" in text


def test_single_transition_includes_its_script_alternatives_and_owner(gated_workspace):
    def inspect_transition(state, signal):
        return gated_workspace.run_json("inspect", "demo", "--state", state, "--signal", signal)

    assert inspect_transition("REVIEW", "SCRIPTED")["guard_source"] == GATED_FILES["guards/ok.py"]
    details = inspect_transition("TEST", "RAN")
    assert (details["state"], details["guard"]) == ("WORK.TEST", "payload.exit_code == 0")
    assert [alternative["target"] for alternative in details["alternatives"]] == ["WORK.CODE"]
    assert inspect_transition("WORK.CODE", "GIVE_UP")["state"] == "WORK"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--state REVEIW --signal JUDGED", 'did you mean "REVIEW"'),
        ("--state ASK --signal RAN", "it takes SHIP, SKIP"),
        ("--signal RAN", "go together"),
        ("--svg --mermaid", "cannot be used together"),
        ("--out x.txt", "--out writes a picture"),
    ],
)
def test_invalid_options_are_reported(gated_workspace, arguments, message):
    result = gated_workspace.run("inspect", "demo", *arguments.split())
    assert result.status == 2 and message in result.err


def test_skill_argument_defaults_to_the_only_skill(gated_workspace):
    assert gated_workspace.run("inspect").out.startswith("skill: demo\n")
    gated_workspace.copy_example("red-green")
    result = gated_workspace.run("inspect")
    assert result.status == 2 and "name one: demo, red-green" in result.err


@needs_graphviz
def test_built_package_gives_the_same_picture_as_its_source(workspace):
    workspace.copy_example("code-review")
    workspace.run_json("build", "code-review")
    workspace.run_json("inspect", "generated/code_review", "--svg", "--out", "new/chart.svg")
    svg_text = (workspace.path / "new/chart.svg").read_text(encoding="utf-8")
    assert svg_text.startswith("<svg ")
    assert svg_text == workspace.run("inspect", "code-review", "--svg").out


def test_without_graphviz_only_mermaid_is_drawn(gated_workspace):
    environment = {
        "PYTHONPATH": str(gated_workspace.write("hide/pygraphviz.py", "raise ImportError").parent)
    }
    result = gated_workspace.run("inspect", "demo", "--html", env=environment)
    assert result.status == 2 and "draw extra" in result.err
    assert gated_workspace.run_json("inspect", "demo", "--mermaid", env=environment)[
        "mermaid"
    ].startswith("stateDiag")
