import base64

import pytest

from skillrt.effects import Gates

TOKEN = "q7Zr/K2m+Xw9Tb4Lp0Vd8Hs3Ny6Jc1Fg"


def create_gate(script, guard="payload.exit_code == 0", **reports):
    observe = {"command": ["sh", "-c", script], **reports}
    return {"target": "B", "guard": guard, "observe": observe}


def get_output(open_demo_run, script):
    return open_demo_run({"GO": create_gate(script)}).emit("GO").trace[0]["facts"]["output"]


def test_secret_reaches_no_refusal_log_deliverable_or_page(workspace, open_demo_run, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", TOKEN)
    script = "import os\ndef guard(call): raise ValueError(os.environ['DEPLOY_TOKEN'])"
    transitions = {
        "PRINT": create_gate("echo $DEPLOY_TOKEN; exit 1"),
        "SCRIPT": {"target": "B", "guardFunction": "g.py"},
        "REPORT": create_gate(
            'echo "{\\"note\\": {\\"$DEPLOY_TOKEN\\": \\"$DEPLOY_TOKEN\\"}, '
            '\\"text\\": \\"$DEPLOY_TOKEN\\"}" > r',
            json="r",
        ),
    }
    open_demo_run(
        transitions,
        {"g.py": script, "t.hbs": "{{context.text}}"},
        context_keys=["note", "text"],
        deliverable_projections=[{"template": "t.hbs", "output": "out.md"}],
    )
    texts = [workspace.run("emit", "demo", signal).out for signal in transitions]
    texts += [workspace.run("events", "demo", option).out for option in ("--html", "--jsonl")]
    texts.append((workspace.path / "out.md").read_text())
    assert all("***" in text for text in (*texts[:2], *texts[3:]))
    texts += [path.read_text("latin-1") for path in workspace.path.rglob("runs.db*")]
    assert not any(TOKEN[:8] in text for text in texts)
    assert workspace.run("replay", "demo").status == 0


@pytest.mark.parametrize(
    ("name", "value", "command_output", "expected"),
    [
        ("OPENAI_API_KEY", TOKEN, f"a {TOKEN} b", "a *** b"),
        ("npm_config__authToken", TOKEN, TOKEN, "***"),
        ("DB_PASSWORD", "hunter2", "hunter2", "***"),
        ("DATABASE_URL", "mysql://app:s3cr%40t1@db/x", "app s3cr@t1", "app ***"),
        ("ANYTHING", "ghp_" + "a1B2" * 9, "ghp_" + "a1B2" * 9, "***"),
        ("MY_SECRET", TOKEN, f"{TOKEN[:12]}...{TOKEN[-13:]}", "***...***"),
        ("MY_SECRET", TOKEN[:30], base64.b64encode(TOKEN[:30].encode()).decode(), "***"),
        ("SIGNING_KEY", f"first line\n{TOKEN}\nlast", TOKEN, "***"),
        ("TOKENIZERS_PARALLELISM", "disabled", "disabled", "disabled"),
        ("GIT_AUTHOR_NAME", "builder", "builder", "builder"),
        ("TOKEN_FILE", "secrets.txt", "secrets.txt", "secrets.txt"),
    ],
)
def test_only_secret_environment_values_are_masked(
    open_demo_run, monkeypatch, name, value, command_output, expected
):
    monkeypatch.setenv(name, value)
    assert get_output(open_demo_run, f"printf %s '{command_output}'") == expected


@pytest.mark.parametrize("retained_length", [1, 5, len(TOKEN) - 1])
def test_secret_truncated_by_the_output_limit_is_masked(
    open_demo_run, monkeypatch, retained_length
):
    monkeypatch.setenv("DEPLOY_TOKEN", TOKEN)
    output = get_output(
        open_demo_run, f'printf %5000s%s%{2048 - retained_length}s "" $DEPLOY_TOKEN ""'
    )
    assert output.strip() == "***"


@pytest.mark.parametrize("padding", [0, 2040])
def test_token_from_a_file_is_masked(workspace, open_demo_run, padding):
    workspace.write(".env", "API_TOKEN=ghp_" + "a1B2" * 9)
    output = get_output(open_demo_run, f'. ./.env; printf "%s%{padding}s" $API_TOKEN ""')
    assert output.strip() == "***"
    assert get_output(open_demo_run, "printf sk-learn-pipeline-tests") == "sk-learn-pipeline-tests"


def test_token_in_a_report_is_masked(workspace, open_demo_run):
    workspace.write("next", '{"note": "one\\nghp_%s"}' % ("a1B2" * 9))
    step = open_demo_run({"GO": create_gate("cp next r", json="r")}).emit("GO")
    assert step.trace[0]["facts"]["note"] == "one\n***"


def test_machine_in_memory_masks_secrets(workspace, open_demo_run, monkeypatch):
    monkeypatch.setenv("DEPLOY_TOKEN", TOKEN)
    script = (
        "import os\ndef guard(c): return {'passed': False, 'reason': os.getenv('DEPLOY_TOKEN')}"
    )
    open_demo_run({"GO": {"target": "B", "guardFunction": "g.py"}}, {"g.py": script})
    machine_class = workspace.build_package(workspace.path / "skills/demo").Machine
    machine = machine_class(answer=Gates(machine_class.table, workspace.path))
    assert "to pass: ***" in machine.send("GO").reason
