"""Hooks deny an edit for which the project policy requires a run."""

import json

import pytest

MANIFEST = "initial_state: WORK\nstates: {WORK: {transitions: {FINISHED: DONE}}, DONE: }"


def write_policy(workspace, skill="demo"):
    workspace.write_skill(MANIFEST)
    workspace.write_skill(MANIFEST, name="other")
    workspace.write("src/cart.py", "")
    rule = {"paths": ["src/**", "!src/*.md"], "skill": skill}
    workspace.write("skillc.policy.json", json.dumps({"rules": [rule]}))


@pytest.mark.parametrize("harness", ["claude", "codex", "gemini"])
@pytest.mark.parametrize("skill", ["demo", "skills/demo"])
def test_edit_needs_an_open_run_of_the_skill(create_agent, workspace, harness, skill):
    write_policy(workspace, skill)
    agent = create_agent(harness=harness)
    verdict = agent.write("src/cart.py")
    assert verdict == "deny" and "skillc invoke" in verdict.text and "src/cart.py" in verdict.text
    assert agent.write("src/notes.md") == agent.read("src/cart.py").kind == "silent"
    agent.run_skillc("invoke", "other")
    assert agent.write("src/cart.py") == "deny"
    agent.run_skillc("invoke", "demo")
    assert agent.write("src/cart.py") == "silent"
    agent.emit("demo", "FINISHED")
    assert agent.write("src/cart.py") == "deny"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("echo x > src/new/a.py", "deny"),
        ("cd src && sed -i s/a/b/ cart.py", "deny"),
        ("rm -r src", "deny"),
        ("echo x > link/cart.py", "deny"),
        ("rm -r src/__pycache__ skills/other; cp src/cart.py copy.py", "silent"),
        ("git add src && git commit -m x", "silent"),
        ("rm skillc.policy.json", "ask"),
    ],
)
def test_shell_edit_is_checked(create_agent, workspace, line, expected):
    write_policy(workspace)
    (workspace.path / "link").symlink_to("src")
    assert create_agent().check_command(line) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("{", "line 1"),
        ('{"rule": []}', 'only key is "rules"'),
        ('{"rules": [{"path": ["src"], "skill": "demo"}]}', 'the key "path"'),
        ('{"rules": [{"paths": "src", "skill": "demo"}]}', "must be a list"),
        ('{"rules": [{"paths": ["../src"], "skill": "demo"}]}', "leads out"),
        ('{"rules": [], "rules": []}', "is given twice"),
    ],
)
def test_invalid_policy_asks_the_user_to_confirm(create_agent, workspace, text, expected):
    workspace.write("skillc.policy.json", text)
    verdict = create_agent().write("src/cart.py")
    assert verdict == "ask" and expected in verdict.text


@pytest.mark.parametrize("names", [("caf\u00e9", "cafe\u0301"), ("cafe\u0301", "caf\u00e9")])
def test_pattern_selects_a_name_with_accents_in_either_form(create_agent, workspace, names):
    rule = {"paths": [f"{names[0]}/**"], "skill": "demo"}
    workspace.write("skillc.policy.json", json.dumps({"rules": [rule]}))
    assert create_agent().write(f"{names[1]}/menu.py") == "deny"
