"""Scenarios and generated walks, as `skillc test` runs them."""

import json
import re
import shutil
import textwrap

import pytest

from skillc.analysis.testing import run_tests
from skillc.analysis.testing.scenario_file import ScenarioError
from skillc.pipeline import require_skill
from skillc.sources import Sources, open_sources
from support import CORPUS, EXAMPLES, ROOT, needs, needs_corpus

MANIFEST = """
name: demo
initial_state: BUILD
context_keys: [note]
states:
  BUILD:
    transitions:
      TEST_RAN: {target: REVIEW, guard: payload.exit_code == 0, observe: {command: [no-such-tool]}}
  REVIEW:
    transitions:
      REVIEWED:
        target: ASK
        judgment: {type: predicate, criterion: The change is sound, fallback_target: REWORK}
  REWORK:
    human_gate: {type: approval, answers: {Ship it: {signal: SHIP}, Again: {signal: AGAIN}}}
    transitions: {SHIP: DONE, AGAIN: BUILD}
  ASK: {}
  DONE: {}
deliverable_projections: [{template: report.hbs, output: .docs/report.md}]
"""
FILES = {"skill.yaml": MANIFEST, "report.hbs": "{{#if (eq currentState 'DONE')}}Shipped{{/if}}"}
OBSERVED_STEP = "{signal: TEST_RAN, observed: {exit_code: 0}}"


def get_report(sources):
    return run_tests(require_skill(sources), sources).as_json()


def run_scenario_text(scenario=None, **files):
    scenario_files = {"tests/a.yaml": textwrap.dedent(scenario)} if scenario else {}
    return get_report(Sources("demo", {**FILES, **files, **scenario_files}))


def walk_guard(guard):
    transitions = {"GO": {"target": "DONE", "guard": guard}}
    manifest = {
        "name": "demo",
        "initial_state": "A",
        "states": {"A": {"transitions": transitions}, "DONE": {}},
    }
    return get_report(Sources("demo", {"skill.yaml": json.dumps(manifest)}))


def test_documented_gate_scenario_passes():
    scenario = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs/reference/scenarios.md").read_text(), re.S
    )[1]
    report = run_scenario_text(scenario)
    assert (report["passed"], report["failures"]) == (1, [])
    assert (report["transitions"], report["covered_by_scenarios"]) == (
        {"covered": 4, "total": 4},
        2,
    )


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ("{signal: TEST_RAN}", 'asks for one more observation: give it as "observed"'),
        ("{signal: TEST_RAN, observed: {exit_code: 1}}", "to be accepted, but refused TEST_RAN"),
        ("{signal: TEST_RAN, observed: {}, payload: {exit_code: 0}}", '"observed" lacks exit_code'),
        ("{signal: TEST_RAN, observed: {exit_code: '0'}}", 'cannot have "0" for exit_code'),
        ("{signal: NOPE, expect: {refused: because}}", 'expected the refusal to say "because"'),
        (
            OBSERVED_STEP[:-1] + ", expect: {refused: true}}",
            "expected a refusal, but it was accepted",
        ),
        (
            OBSERVED_STEP[:-1] + ", expect: DONE}",
            "expected the run to be in DONE, but it is in REVIEW",
        ),
        (OBSERVED_STEP[:-1] + ", verdict: accept}", 'nothing asked for the "verdict" "accept"'),
        (OBSERVED_STEP + ", {signal: REVIEWED, verdict: person}", "waits for a person"),
        (OBSERVED_STEP + ", {expect: {deliverables: {.docs/report.md: Shipped}}}", "to contain"),
        ("{expect: {deliverables: {.docs/report.md: ''}}}", "it was not written"),
        ("{expect: {context: {note: x}}}", 'expected context.note to be "x", got null'),
        ("{expect: {prompt: Hello}}", "expected the prompt of BUILD to contain"),
        ("{choice: Ship it}", "is not a human gate"),
    ],
)
def test_scenario_fails_with_its_reason_and_line(steps, message):
    report = run_scenario_text(f"name: one\nsteps: [{steps}]")
    [failure] = report["failures"]
    assert (report["passed"], report["failed"], failure["name"], failure["line"]) == (
        0,
        1,
        "one",
        2,
    )
    assert message in failure["message"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("tool]", "tool], junit: r.xml", "lacks errors, failures, passed, skipped and tests"),
        ("tool]", "tool, '{{context.note}}']", "has no value"),
        ("exit_code == 0", "output === 'ok'", "to be accepted, but refused"),
    ],
)
def test_scripted_observation_is_one_that_a_command_could_make(old, new, message):
    scenario = f"steps: [{OBSERVED_STEP[:-1]}, payload: {{output: ok}}}}]"
    [failure] = run_scenario_text(scenario, **{"skill.yaml": MANIFEST.replace(old, new)})[
        "failures"
    ]
    assert message in failure["message"]


def test_every_error_in_a_scenario_file_is_reported():
    scenario = """
        steps:
          - {signal: GO, state: DONE}
          - {signal: GO, verdict: acept, expect: DNOE}
          - {payload: [1]}
    """
    with pytest.raises(ScenarioError) as raised:
        run_scenario_text(scenario)
    assert [diagnostic.code for diagnostic in raised.value.diagnostics] == [
        *("unknown-key", "invalid-value", "unknown-state", "wrong-type", "missing-key")
    ]


@needs(shutil.which("node"), "Node")
def test_guard_script_runs_unless_the_step_answers_for_it(workspace):
    scenario = """
        steps:
          - {signal: GO, expect: {refused: true}}
          - {signal: GO, script: true, expect: DONE}
    """
    manifest = """
        initial_state: A
        states: {A: {transitions: {GO: {target: DONE, guardFunction: no.cjs}}}, DONE: {}}
    """
    workspace.write_skill(
        manifest, {"no.cjs": "module.exports = () => false", "tests/a.yaml": scenario}
    )
    assert workspace.run_json("test", "demo")["passed"] == 1


@pytest.mark.parametrize(
    "guard",
    [
        "payload.a > payload.b && payload.b > payload.c && payload.c > 10",
        "payload.passed + payload.failed === payload.total && payload.failed > 2",
        "payload.covered / payload.lines >= 0.8 && payload.lines > 100",
        "payload.n % 7 === 3 && payload.n > 0",
        "payload.url.startsWith('https://') && payload.url.endsWith('.git')",
        "payload.tags.includes('a') && payload.tags.includes('b') && !payload.tags.includes('c')",
        "payload.items.length >= 3 && payload.items.every(item => item.id && item.n > 2)",
        "payload.items.filter(item => item.level === 'high').length >= 2",
        "payload.items.some(item => item.ok) && payload.items.some(item => !item.ok)",
        "Object.keys(payload.answers).length === 2 && payload.text.split(' ').length > 3",
        "payload.answer.trim().toLowerCase() === 'yes' && payload.why.length > 20",
        "context.plan?.steps?.[1]?.done === true",
        "/^x+$/.test(payload.name)",
    ],
)
def test_walk_finds_a_payload(guard):
    assert walk_guard(guard)["transitions"] == {"covered": 1, "total": 1}


def test_walk_meets_contracts_and_preconditions():
    manifest = """
        name: demo
        initial_state: A
        states:
          A:
            transitions:
              GO:
                target: DONE
                payload_contract: {fields: {shape: {const: {a: 1}}, list: {type: array}}}
                judgment:
                  type: predicate
                  criterion: It is good
                  required_context_paths: [plan.title]
                  precondition:
                    non_empty: {payload_paths: [summary]}
                    payload_schema: {size.lines: {type: number}}
          DONE:
    """
    report = get_report(Sources("demo", {"skill.yaml": textwrap.dedent(manifest)}))
    assert report["transitions"] == {"covered": 1, "total": 1}


def test_uncovered_transitions_are_listed_with_a_reason():
    assert (
        walk_guard("payload.n > 2 && payload.n < 1")["uncovered"][0]["reason"]
        == "no run can take it"
    )
    assert "no payload" in walk_guard("/^v\\d{9}$/.test(payload.tag)")["uncovered"][0]["reason"]


@pytest.mark.parametrize("template", ['{"a": 1,}', "[{{#each transitions}}1,{{/each}}]"])
def test_walk_fails_on_a_deliverable_that_cannot_be_written(template):
    manifest = MANIFEST.replace("report.md", "report.json")
    [failure] = run_scenario_text(**{"skill.yaml": manifest, "report.hbs": template})["failures"]
    assert "not valid JSON" in failure["message"] and failure["witness"][0]["signal"] == "TEST_RAN"


def test_scenario_fails_on_a_deliverable_that_cannot_be_written():
    files = {"skill.yaml": MANIFEST.replace("report.md", "report.json"), "report.hbs": "{"}
    failure = run_scenario_text(f"name: one\nsteps: [{OBSERVED_STEP}]", **files)["failures"][0]
    assert failure["name"] == "one" and "not valid JSON" in failure["message"]


def test_walk_fails_on_a_prompt_that_cannot_be_shown():
    manifest = MANIFEST + "default_context: {note: {toString: 1}}"
    [failure] = run_scenario_text(**{"skill.yaml": manifest, "states/ask.md": "{{context.note}}"})[
        "failures"
    ]
    assert failure["file"] == "demo/states/ask.md"


def test_command_fails_on_a_failing_scenario_and_writes_no_file(workspace):
    directory = workspace.copy_example("code-review")
    before = sorted(workspace.path.rglob("*"))
    assert workspace.run("test", "code-review").status == 0
    assert sorted(workspace.path.rglob("*")) == before
    (directory / "tests/bad.yaml").write_bytes(b"\xef\xbb\xbfsteps:\r\n  - signal: READ\r\n")
    result = workspace.run("test", "code-review")
    assert result.status == 1 and "tests/bad.yaml:2: failed: bad" in result.out


@pytest.mark.parametrize("name", ["red-green", "code-review"])
def test_examples_pass_and_are_covered(name):
    report = get_report(open_sources(str(EXAMPLES / name)))
    assert report["passed"] and not report["failed"] and not report["uncovered"]


@needs_corpus
@pytest.mark.parametrize("name", CORPUS)
def test_walks_cover_every_transition_of_a_published_skill(workspace, name):
    report = get_report(open_sources(str(workspace.copy_published_skill(name))))
    assert (report["failures"], report["uncovered"]) == ([], [])


def test_without_a_name_the_only_skill_is_tested(workspace):
    workspace.copy_example("red-green")
    assert workspace.run_json("test") == workspace.run_json("test", "red-green")
    workspace.copy_example("code-review")
    assert workspace.run_json("test", status=2)["help"] == "name one: code-review, red-green"
