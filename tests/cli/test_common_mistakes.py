"""The help that commands give after the mistakes that new users make."""

import pytest


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("invoke prose/plan", "run `skillc import prose/plan`"),
        ("invoke prose/plan/SKILL.md", "run `skillc import prose/plan/SKILL.md`"),
        ("check prose", "run `skillc import prose`"),
        ("invoke review", "run `skillc import skills/review`"),
        ("test skills", "name one of its skills: skills/red-green"),
        ("run red-green", 'did you mean "invoke"?'),
        ("status red-green", 'did you mean "state"?'),
        ("check --stirct", 'did you mean "--strict"?'),
        ("inspect red-green two words", "quote a value that has spaces"),
        ("verify run.json", "skillc verify FILE --skill NAME"),
    ],
)
def test_error_says_what_to_run_instead(workspace, arguments, expected):
    workspace.copy_example("red-green")
    workspace.write("prose/plan/SKILL.md", "Plan.\n")
    workspace.write("skills/review/SKILL.md", "Review.\n")
    result = workspace.run(*arguments.split())
    assert result.status == 2 and expected in result.err, result


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["state", "red-green", "--job", "c"], ["cart"]),
        (["state", "red-green", "--job=c"], ["--job=cart"]),
        (["init", "--template", "=", "t"], ["tdd"]),
        (["setup", "--client", "cl"], ["claude", "cline"]),
        (["verify", "run.json", "--skill", "red"], ["red-green"]),
    ],
)
def test_option_values_are_completed(workspace, arguments, expected):
    workspace.copy_example("red-green")
    if "state" in arguments:
        workspace.run_json("invoke", "red-green", "--job", "cart")
    assert workspace.run("completion", "bash", "--", *arguments).out.split() == expected


def test_statistics_quote_a_refusal_without_the_heading_of_its_output(workspace):
    gate = "observe: {command: [sh, -c, 'echo broken; exit 1']}, guard: payload.exit_code == 0"
    workspace.write_skill(
        f"initial_state: A\nstates: {{A: {{transitions: {{GO: {{target: B, {gate}}}}}}}, B: {{}}}}"
    )
    assert "The output ended with" in workspace.emit("GO", status=1)["reason"]
    assert workspace.run("stats").out.rstrip().endswith("when that holds.")
