"""reactive-skill-creator, driven as an agent would, with the real check and test."""

CREATOR = "reactive-skill-creator"
DESIGN_PAYLOADS = {
    "IDENTITY_AGREED": {"skill_name": "fix-bug", "objective": "Fix a bug.", "inputs": ["issue"]},
    "PHASES_AGREED": {
        "phases": [{"name": name, "purpose": "a <step>"} for name in ("FIX", "VERIFY", "COMPLETE")]
    },
    "SIGNALS_AGREED": {
        "moves": [
            {"from": "FIX", "signal": "FIXED", "to": "VERIFY"},
            {"from": "VERIFY", "signal": "TEST_RAN", "to": "COMPLETE", "requires": "tests pass"},
        ]
    },
    "FAILURES_AGREED": {"rollbacks": [{"from": "VERIFY", "signal": "TEST_RAN", "to": "FIX"}]},
    "DELIVERABLES_AGREED": {"deliverables": [{"output": ".docs/fix.md", "content": "the issue"}]},
}
MANIFEST = """
    name: fix-bug
    description: Fix a bug.
    initial_state: FIX
    context_keys: [issue]
    states:
      FIX:
        transitions: {FIXED: VERIFY}
      VERIFY:
        transitions:
          TEST_RAN:
            - {target: COMPLETE, guard: payload.exit_code == 0}
            - FIX
      COMPLETE:
    deliverable_projections:
      - {template: templates/fix.md.hbs, output: .docs/fix.md}
"""
FILES = {
    "states/fix.md": "Fix {{context.issue}}.",
    "states/verify.md": "Run the tests.",
    "templates/fix.md.hbs": "{{context.issue}}",
}


def test_creator_passes_check_and_its_scenarios(workspace):
    assert workspace.run_json("check", CREATOR, "--strict") == {"diagnostics": []}
    report = workspace.run_json("test", CREATOR)
    assert report["transitions"]["covered"] == report["transitions"]["total"]


def test_creator_finishes_only_when_the_agreed_skill_passes_check_and_test(workspace):
    def send_signal(signal, payload=None):
        return workspace.emit(signal, payload, skill=CREATOR)["view"]

    def get_refusal_reason(signal):
        return workspace.emit(signal, {"exit_code": 0}, skill=CREATOR, status=1)["reason"]

    def write_scenario(state):
        steps = f"steps: [{{signal: FIXED, expect: {state}}}]"
        workspace.write("skills/fix-bug/tests/scenarios.yaml", steps)

    for signal, payload in DESIGN_PAYLOADS.items():
        view = send_signal(signal, payload)
    assert view["status"] == "waiting"
    design = (workspace.path / ".docs" / CREATOR / "design.md").read_text(encoding="utf-8")
    assert "- FIX: a <step>" in design and "VERIFY → [TEST_RAN] → COMPLETE, if tests pass" in design
    assert (
        "skillc init fix-bug" in workspace.run_json("answer", CREATOR, "Build it")["view"]["prompt"]
    )
    workspace.run_json("init", "fix-bug")
    assert (
        '"{{context.test_file}}"'
        in send_signal("SCAFFOLDED", {"folder": "skills/fix-bug"})["prompt"]
    )

    reason = get_refusal_reason("WRITTEN")
    for missing_part in (
        "context key issue",
        "state FIX",
        "FIX → [FIXED] → VERIFY",
        "deliverable .docs",
    ):
        assert missing_part in reason
    workspace.write_skill(MANIFEST, name="fix-bug")
    assert "missing-file" in get_refusal_reason("WRITTEN")
    workspace.write_skill(MANIFEST, FILES, name="fix-bug")
    write_scenario("COMPLETE")
    assert send_signal("WRITTEN")["state"] == "BUILD.TEST"
    assert "1 failed" in get_refusal_reason("TESTED")

    # An edit after the check, which the tests do not notice.
    write_scenario("VERIFY")
    workspace.write_skill(MANIFEST + "    stray: 1\n", name="fix-bug")
    assert send_signal("TESTED")["state"] == "BUILD.WRITE"
    workspace.write_skill(MANIFEST, name="fix-bug")
    send_signal("WRITTEN")
    assert send_signal("TESTED")["status"] == "completed"


def test_workflow_example_in_the_creators_prompt_implements_a_design(workspace):
    def create_transitions(*rows):
        return [dict(zip(("from", "signal", "to", "requires"), row, strict=False)) for row in rows]

    names = ("TASKS", "BUILD", "BUILT", "FIX", "REVIEWS", "DONE", "FAILED")
    design = {
        "IDENTITY_AGREED": {"skill_name": "demo", "objective": "Deliver.", "inputs": ["tasks"]},
        "PHASES_AGREED": {"phases": [{"name": name, "purpose": "a step"} for name in names]},
        "SIGNALS_AGREED": {
            "moves": create_transitions(
                ("BUILD", "on_done", "BUILT"),
                ("TASKS", "on_done", "FIX", "every task is built"),
                ("REVIEWS", "on_done", "DONE"),
            )
        },
        "FAILURES_AGREED": {
            "rollbacks": create_transitions(
                ("BUILD", "on_error", "FAILED"), ("REVIEWS", "after 2d", "FAILED")
            )
        },
        "DELIVERABLES_AGREED": {"deliverables": []},
    }
    for signal, payload in design.items():
        workspace.emit(signal, payload, skill=CREATOR)
    workspace.run_json("answer", CREATOR, "Build it")
    view = workspace.emit("SCAFFOLDED", {"folder": "skills/demo"}, skill=CREATOR)["view"]
    (example,) = [block for block in view["prompt"].split("```yaml\n") if "for_each" in block]
    manifest = (
        "description: Deliver.\ninitial_state: TASKS\ncontext_keys: [tasks]\n"
        f"{example.partition('```')[0]}  DONE:\n  FAILED:\n"
    )
    files = {"tests/scenarios.yaml": "steps: []"}
    workspace.write_skill(manifest.replace("{2d:", "{9d:"), files)
    assert "[after 2d]" in workspace.emit("WRITTEN", skill=CREATOR, status=1)["reason"]
    workspace.write_skill(manifest, files)
    assert workspace.emit("WRITTEN", skill=CREATOR)["view"]["state"] == "BUILD.TEST"
