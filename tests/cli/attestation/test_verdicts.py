"""The verdicts of `verify` on valid, weakened and edited attestations."""

import json

import pytest

from skillc_cli.operations.target import Target
from skillrt.runs.supervision import count_view

MANIFEST_PATH = "skills/demo/skill.yaml"
OBSERVE_KEY = "observe: {command: [sh, check.sh]}"


def write_gate_skill(project, transition, extra=""):
    project.write_skill(
        f"initial_state: A\n{extra}\nstates:\n  A:\n    transitions:\n"
        f"      GO: {{target: DONE, {transition}}}\n  DONE:\n"
    )


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (lambda _, steps: steps[1]["payload"].update(count=0), "edited step"),
        (lambda _, steps: steps[1]["transitions"][0].update(basis="approved"), "edited step"),
        (
            lambda _, steps: steps[2]["results"][0]["value"]["facts"].update(exit_code=1),
            "edited step",
        ),
        (lambda _, steps: steps[2].pop("results"), "edited step"),
        (lambda _, steps: steps[2].pop("signal"), "edited step"),
        (lambda _, steps: steps.pop(0), "edited step"),
        (lambda _, steps: steps.pop(), "no successful end"),
        (lambda _, steps: steps[2].pop("code_state"), "no code state"),
        (lambda _, steps: steps[2]["code_state"].update(tree="0" * 40), "edited file"),
        (lambda _, steps: steps[2].update(time="later"), "edited file"),
        (lambda _, steps: steps[0].update(payload={"limit": 9}), "override"),
        (lambda _, steps: steps[2].update(kind="upgrade", states=["DONE"]), "edited step"),
        (lambda _, steps: steps[2].update(kind="resume", states=["DONE"]), "edited step"),
        (lambda _, steps: steps[2].update(kind="bypass", states=["DONE"]), "edited step"),
        (lambda predicate, _: predicate["entries"].pop("check.sh"), "edited file"),
        (lambda predicate, _: predicate["runs"].append(predicate["runs"][0]), "edited file"),
        (lambda predicate, _: predicate["runs"][0].update(skill="other"), "another skill"),
        (lambda predicate, _: predicate["runs"][0].update(version="0"), "weakened skill, possibly"),
    ],
)
def test_edited_file_is_rejected(attested_project, edit, expected):
    attested_project.edit_attestation(edit)
    assert attested_project.list_failure_causes()[0] == expected


def test_forged_result_fails_the_rerun(project):
    project.emit("PLANNED", {"count": 1})
    package = project.build_package(project.path / "skills/demo")
    with package.open_run(workspace=project.path) as run:
        assert run.emit("TESTED", answer=lambda request: {"facts": {"exit_code": 0}})
    project.attest()
    project.edit_attestation(
        lambda _, steps: steps[2]["results"][0]["value"].update(command=["true"])
    )
    assert project.verify("--no-rerun")["verified"]
    [reason] = project.verify()["reasons"]
    assert reason.startswith("rerun failed: the last gate (sh check.sh)")
    assert "checking the cart" in reason


@pytest.mark.parametrize(
    ("command", "value", "expected"),
    [
        ('[grep, -q, bad, "{{context.text}}"]', "src/cart.txt", []),
        ('[sh, -c, "grep -q bad {{context.text}}"]', "src/cart.txt", []),
        ('[sh, -c, "grep -q bad {{context.text}}"]', "src/cart.txt; true", ["rerun refused"]),
        ('[sh, -c, "{{context.text}}"]', "true", ["rerun refused"]),
    ],
)
def test_file_supplies_arguments_but_no_code(project, command, value, expected):
    write_gate_skill(project, f"observe: {{command: {command}}}", "context_keys: [text]")
    project.run_json("invoke", "demo", "--payload", json.dumps({"text": value}))
    project.emit("GO")
    project.attest()
    assert project.list_failure_causes() == expected


def test_weakened_skill_is_reported_relative_to_the_base(project):
    project.replace_text(MANIFEST_PATH, "payload.count > 0", "payload.count >= 0")
    project.finish_run()
    project.attest()
    assert project.verify()["verified"]
    [reason] = project.verify("--base", "main")["reasons"]
    assert reason.startswith("weakened skill") and "PLAN" in reason
    assert project.list_failure_causes(skill="main:skills/demo") == ["weakened skill"]
    assert project.list_failure_causes("--base", "main", skill="./skills/demo") == [
        "weakened skill"
    ]


def test_upgrade_to_a_stricter_skill_and_a_pause_are_noted(project):
    project.emit("PLANNED", {"count": 2})
    project.run_json("pause", "demo")
    project.run_json("resume", "demo")
    project.replace_text(MANIFEST_PATH, "payload.count > 0", "payload.count > 1")
    project.run_json("jobs", "upgrade", "demo")
    project.write("src/cart.txt", "good")
    project.emit("TESTED")
    project.attest()
    result = project.verify("--base", "main")
    assert result["reasons"] == []
    assert all(
        word in " ".join(result["notes"]) for word in ("no weaker", "paused 1", "upgraded 1")
    )


def test_override_needs_permission(project):
    project.run_json("invoke", "demo", "--override", "--payload", '{"limit": 1}')
    project.emit("PLANNED", {"count": 1})
    project.emit("TESTED")
    assert project.attest()["warnings"][0].startswith("override")
    assert project.list_failure_causes() == ["override"]
    assert project.verify("--allow-override", "limit")["verified"]


def test_failed_run_without_a_gate_is_not_verified(project):
    project.emit("PLANNED", {"count": 1})
    project.emit("GAVE_UP")
    project.attest()
    assert project.list_failure_causes() == ["no successful end", "no gate"]


def test_required_basis_applies_to_states_and_signals(attested_project):
    assert attested_project.verify(
        "--require", "BUILD=observed", "--require", "TESTED=judged,observed"
    )["verified"]
    for requirement in ("PLAN=observed", "TESTED=approved", "GAVE_UP=observed", "TYPO=observed"):
        assert attested_project.list_failure_causes("--require", requirement) == ["required basis"]


@pytest.mark.parametrize(
    ("guard", "cart_text", "basis"),
    [
        ("payload.exit_code == 0 && payload.ok", "good", "observed"),
        ("payload.exit_code == 0 || payload.ok", "good", "observed"),
        ("payload.exit_code == 0 || payload.ok", "bad", "claimed"),
        ("!(payload.exit_code != 0 && !payload.ok)", "bad", "claimed"),
    ],
)
def test_step_is_observed_only_if_facts_decided_it(project, guard, cart_text, basis):
    write_gate_skill(project, f'{OBSERVE_KEY}, guard: "{guard}"')
    project.write("src/cart.txt", cart_text)
    project.emit("GO", {"ok": True})
    project.attest()
    result = project.verify("--require", "GO=observed")
    assert (result["steps"][basis], result["verified"]) == (1, basis == "observed")
    assert "also read ok, which the sender claimed" in result["notes"][0]


def test_file_holds_no_output_or_secret_even_where_guards_read_them(project):
    project.write_skill(
        r"""
        initial_state: A
        context_keys: [password, output]
        states:
          A:
            transitions:
              GO:
                target: DONE
                observe: {command: [sh, check.sh], json: report.json}
                guard: /\d+ passed/.test(payload.output) && payload.suites.every(s => s.log.length > 5)
              CHECK: {target: A, guard: payload.again == context.password && payload.mode == 'fast'}
          DONE:
        """
    )
    report = json.dumps({"suites": [{"log": "zebra", "id": 90210}], "quagga": 1}).replace(
        "zebra", "zebrazebra"
    )
    project.write("check.sh", f"echo okapi 12 passed $API_TOKEN; echo '{report}' > report.json")
    project.run_json("invoke", "demo", "--payload", '{"password": "hunter2hunter2"}')
    project.emit("CHECK", {"again": "hunter2hunter2", "mode": "fast", "note": "giraffe"})
    project.run_json("emit", "demo", "GO", env={"API_TOKEN": "wildebeest"})
    assert project.attest()["warnings"] == []
    text = json.dumps(json.loads((project.path / "run.json").read_text())["predicate"]["runs"])
    for private_value in (
        "okapi",
        "zebr",
        "quagga",
        ": 90210",
        "hunter",
        "giraffe",
        "wildebeest",
        str(project.path),
    ):
        assert private_value not in text
    assert project.verify()["reasons"] == []


def test_guard_script_is_rerun_with_the_values_that_it_names(project):
    write_gate_skill(project, f"{OBSERVE_KEY}, guardFunction: guard.py", "context_keys: [word]")
    script = "def guard(call):\n    return call['context']['word'] in call['event']['payload']['output']\n"
    project.write("skills/demo/guard.py", script)
    project.write("src/cart.txt", "good")
    project.run_json("invoke", "demo", "--payload", '{"word": "the cart"}')
    project.emit("GO")
    project.attest()
    assert project.verify()["reasons"] == []
    project.edit_attestation(lambda _, steps: steps[0]["payload"].update(word="other"))
    assert project.list_failure_causes() == ["rerun failed"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_saved_on_windows_is_verified(attested_project, encoding):
    text = (attested_project.path / "run.json").read_text().replace("\n", "\r\n")
    attested_project.commit({"run.json": text.encode(encoding)})
    assert attested_project.verify()["verified"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("attest demo", "--out is missing"),
        ("attest demo --out check.sh", "exists and is not an attestation"),
        ("verify check.sh --skill demo", "not valid JSON"),
        ("verify run.json", "either FILE and --skill"),
        ("verify run.json --skill demo --commit=--all", "git has no commit"),
        ("verify run.json --skill other --base main", "main has no skill other"),
        ("verify run.json --skill demo --require BUILD", "STATE=BASIS"),
        ("verify --range main", "is not a range"),
        ("verify --range main..", "has skillc.policy.json"),
    ],
)
def test_invalid_input_is_reported(attested_project, arguments, expected):
    result = attested_project.run(*arguments.split())
    assert result.status == 2 and expected in result.err, result


def test_skill_in_the_working_tree_does_not_shadow_that_of_the_base(project):
    (project.path / ".claude").mkdir()
    project.run_git("mv", "skills", ".claude/skills")
    base = project.commit()
    write_gate_skill(project, 'observe: {command: ["true"]}')
    project.emit("GO")
    project.attest()
    assert project.list_failure_causes() == []
    assert project.list_failure_causes("--base", base)[0] == "weakened skill, possibly"


def test_bypassed_run_is_verified_only_after_it_resumes_and_finishes(project):
    write_gate_skill(project, 'observe: {command: ["true"]}', "strict_execution: true")
    with Target("demo", workspace=str(project.path)) as jobs:
        run = jobs.start()
        while run.status == "active":
            count_view(run)
    project.attest()
    assert project.list_failure_causes()[0] == "no successful end"
    project.run_json("resume", "demo")
    project.emit("GO")
    project.attest()
    result = project.verify()
    assert (result["reasons"], result["notes"]) == ([], ["The run of demo was bypassed 1 time."])


def test_runtime_action_is_rerun(project):
    project.write_skill(
        """
        initial_state: START
        states:
          START:
            transitions: {GO: A}
          A:
            runtime_action:
              {kind: command, command: sh, args: [check.sh], timeout_ms: 9000, on_success: OK, on_failure: "NO"}
            transitions: {OK: DONE, "NO": FAILED}
          DONE:
          FAILED:
        """
    )
    project.commit({".gitignore": "src/\n", "check.sh": "test -f src/ignored.txt"})
    project.write("src/ignored.txt", "")
    project.emit("GO")
    project.attest()
    assert project.list_failure_causes() == ["rerun failed"]
    assert (
        project.verify("--setup", "mkdir -p src; touch src/ignored.txt")["steps"]["observed"] == 1
    )


def test_skill_with_errors_is_reported_as_json(attested_project):
    attested_project.replace_text(MANIFEST_PATH, "target: BUILD", "target: BUILT")
    result = attested_project.run_json("verify", "run.json", "--skill", "demo", status=2)
    assert "unknown-state" in [diagnostic["code"] for diagnostic in result["diagnostics"]]
