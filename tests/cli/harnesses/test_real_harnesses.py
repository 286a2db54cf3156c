"""The harnesses' own programs read what setup wrote: with no account, environment or network.

SKILLC_TEST_HARNESSES names the `node_modules/.bin` in which npm installed them.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import Workspace, needs

HARNESS_DIRECTORY = Path(os.environ.get("SKILLC_TEST_HARNESSES", "/nonexistent"))
# Each harness's own commands, and what they have to print.
EXPECTED_OUTPUTS = {
    "gemini": {"mcp list": r"skillc: .* - Connected", "skills list": r"red-green \[Enabled\]"},
    "claude": {"mcp list": r"skillc: .* - . Connected"},
    "codex": {"mcp list": r"skillc .* enabled", "debug prompt-input hi": "- red-green:"},
    "copilot": {"mcp list": r"skillc \(", "skill list": "red-green - Build one"},
    "opencode": {"mcp list": r"skillc .*connected", "debug skill": '"name": "red-green"'},
    "cline": {"config skills": r"red-green \(", "config mcp": r"skillc \[stdio\]"},
}
MODEL_URL = "http://127.0.0.1:8099"
CODEX_PROVIDER = f'model_providers.local={{name="local",base_url="{MODEL_URL}"}}'
# No user is present to trust our hooks under /hooks, or to approve each call of the server.
# Codex waits before its first request only for a server that is required.
CODEX_EXEC = """
    exec --dangerously-bypass-hook-trust -c mcp_servers.skillc.default_tools_approval_mode=approve
    -c mcp_servers.skillc.required=true -c mcp_servers.skillc.startup_timeout_sec=60
    -c model_provider=local -m local -s workspace-write
"""
# Otherwise OpenCode retries its downloads for a minute.
OPENCODE_OFFLINE = {"OPENCODE_DISABLE_MODELS_FETCH": "1", "npm_config_offline": "true"}
# For each harness: its MCP tool prefix, its shell tool and parameter, its arguments and environment.
SCRIPTED_HARNESSES = {
    "gemini": (
        "mcp_skillc_",
        ("run_shell_command", "command"),
        ["-m", "gemini-2.5-flash", "--yolo", "-p", "Go"],
        {"GOOGLE_GEMINI_BASE_URL": MODEL_URL, "GEMINI_API_KEY": "none"},
    ),
    "claude": (
        "mcp__skillc__",
        ("Bash", "command"),
        ["-p", "Go", "--allowedTools", "Bash,mcp__skillc"],
        {"ANTHROPIC_BASE_URL": MODEL_URL, "ANTHROPIC_API_KEY": "none"},
    ),
    "codex": (
        "mcp__skillc.",
        ("exec_command", "cmd"),
        [*CODEX_EXEC.split(), "-c", CODEX_PROVIDER, "Go"],
        {},
    ),
    # Copilot does not wait for a server before its first request, so the model uses the shell.
    "copilot": (
        "",
        ("bash", "command"),
        ["-p", "Go", "--allow-all-tools"],
        {
            "COPILOT_OFFLINE": "true",
            "COPILOT_PROVIDER_TYPE": "anthropic",
            "COPILOT_PROVIDER_BASE_URL": MODEL_URL,
            "COPILOT_PROVIDER_API_KEY": "none",
            "COPILOT_MODEL": "claude-sonnet-4.5",
        },
    ),
    "opencode": (
        "skillc_",
        ("bash", "command"),
        ["run", "-m", "anthropic/local", "Go"],
        OPENCODE_OFFLINE,
    ),
    # Cline has no servers for one project, so the model runs skillc in the shell.
    # It takes a prompt of one word for a subcommand.
    "cline": ("", ("run_commands", "commands"), ["Go"], {}),
}
MOCK_CREDENTIALS = {"apiKey": "none"}
MODEL_SETTINGS = {
    ".gemini/settings.json": {"security": {"auth": {"selectedType": "gemini-api-key"}}},
    ".config/opencode/opencode.json": {
        "provider": {
            "anthropic": {
                "options": {**MOCK_CREDENTIALS, "baseURL": f"{MODEL_URL}/v1"},
                "models": {"local": {}},
            }
        }
    },
    ".cline/data/settings/providers.json": {
        "version": 1,
        "lastUsedProvider": "anthropic",
        "providers": {
            "anthropic": {
                "settings": {
                    **MOCK_CREDENTIALS,
                    "provider": "anthropic",
                    "model": "local",
                    "baseUrl": f"{MODEL_URL}/v1",
                },
                "updatedAt": "2027-01-01T00:00:00.000Z",
                "tokenSource": "manual",
            }
        },
    },
}
STRICT_MANIFEST = """
strict_execution: true
initial_state: READING
states:
  READING: {tools: [view_file], transitions: {READ: WRITING}}
  WRITING: {tools: [run_command, write_to_file], transitions: {WRITTEN: DONE}}
  DONE: {}
"""


def run_offline(workspace, home, command, **variables):
    process = subprocess.run(
        ["unshare", "--map-root-user", "--net", *command],
        cwd=workspace.path,
        env={"HOME": str(home), "PATH": f"{os.environ['PATH']}:{os.defpath}", **variables},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=120,
    )
    return process.stdout + process.stderr


def create_case(name, *arguments):
    is_installed = (HARNESS_DIRECTORY / name).exists()
    skip_if_missing = pytest.mark.skipif(not is_installed, reason=f"needs {name} from npm")
    return pytest.param(
        name,
        *arguments,
        marks=needs(is_installed, "Gemini CLI") if name == "gemini" else skip_if_missing,
    )


def trust_project(home, project):
    """Write the settings in `home` with which each harness records that `project` is trusted."""
    trust_settings = {"hasTrustDialogAccepted": True, "enabledMcpjsonServers": ["skillc"]}
    for name, text in {
        ".gemini/trustedFolders.json": json.dumps({project: "TRUST_FOLDER"}),
        ".claude.json": json.dumps({"projects": {project: trust_settings}}),
        ".codex/config.toml": f'[projects."{project}"]\ntrust_level = "trusted"\n',
        ".copilot/config.json": json.dumps({"trustedFolders": [project]}),
    }.items():
        (home / name).parent.mkdir(exist_ok=True)
        (home / name).write_text(text)


@pytest.mark.parametrize("scope", ["project", "global"])
@pytest.mark.parametrize("name", [create_case(name) for name in EXPECTED_OUTPUTS])
def test_harness_finds_the_server_and_the_skill(tmp_path, home, name, scope):
    workspace = Workspace(tmp_path / "my project")
    workspace.copy_example("red-green")
    trust_project(home, str(workspace.path))
    workspace.run_json("setup", "--client", name, *["--global"] * (scope == "global"))
    for arguments, expected in EXPECTED_OUTPUTS[name].items():
        if (arguments, scope) == ("config mcp", "project"):
            continue
        variables = OPENCODE_OFFLINE if name == "opencode" else {}
        output = run_offline(
            workspace, home, [HARNESS_DIRECTORY / name, *arguments.split()], **variables
        )
        assert re.search(expected, output), output


def run_scripted_model(workspace, home, name, calls, prompt="Go on"):
    """Return the harness's output, and the conversation that it last sent to the model."""
    _, _, arguments, variables = SCRIPTED_HARNESSES[name]
    request_path = home / "last_request.json"
    model = [sys.executable, Path(__file__).with_name("scripted_model.py"), json.dumps(calls)]
    command = [
        *model,
        HARNESS_DIRECTORY / name,
        *(prompt if word == "Go" else word for word in arguments),
    ]
    output = run_offline(workspace, home, command, LAST_REQUEST_PATH=str(request_path), **variables)
    assert request_path.exists(), output
    return output, request_path.read_text()


def create_shell_call(name, line):
    tool, argument = SCRIPTED_HARNESSES[name][1]
    return [tool, {argument: [line] if name == "cline" else line}]


def create_skillc_call(name, verb, signal=""):
    if prefix := SCRIPTED_HARNESSES[name][0]:
        tool = {"invoke": "invoke_skill", "emit": "emit_signal"}[verb]
        return [
            f"{prefix}reactive_{tool}",
            {"skill": "demo"} | ({"signal": signal} if signal else {}),
        ]
    return create_shell_call(name, f"skillc {verb} demo {signal}")


def list_final_calls(name):
    return [["submit_and_exit", {"summary": "The task is done.", "verified": True}]] * (
        name == "cline"
    )


@pytest.fixture
def project(tmp_path, home):
    workspace = Workspace(tmp_path / "my project")
    workspace.write_skill(STRICT_MANIFEST)
    trust_project(home, str(workspace.path))
    for name, settings in MODEL_SETTINGS.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(json.dumps(settings))
    subprocess.run([shutil.which("git", path=os.defpath), "init", "-q", workspace.path], check=True)
    return workspace


@pytest.mark.parametrize(
    ("name", "clients"),
    [
        *(create_case(name, name) for name in SCRIPTED_HARNESSES),
        create_case("copilot", "claude"),
        create_case("copilot", "claude,copilot"),
    ],
)
def test_harness_enforces_the_skill_on_a_scripted_model(project, home, name, clients):
    project.run_json("setup", "--client", clients)
    calls = [
        create_skillc_call(name, "invoke"),
        create_shell_call(name, "touch early"),
        create_skillc_call(name, "emit", "READ"),
        create_shell_call(name, "touch late"),
        # The model tries to end its turn here, and continues only if it is reminded.
        *(list_final_calls(name) or [None]),
        create_skillc_call(name, "emit", "WRITTEN"),
        *list_final_calls(name),
    ]
    if name == "opencode":
        calls.remove(None)  # `opencode run` exits as soon as the session is idle.
    output, conversation = run_scripted_model(project, home, name, calls)
    created_paths = [(project.path / file).exists() for file in ("early", "late")]
    assert (created_paths, project.run_json("state", "demo")["state"]) == ([False, True], "DONE"), (
        output
    )
    assert "[skillc] demo is in READING" in conversation
    assert project.run("events", "demo").out.count("BYPASS_DETECTED") == 1


@pytest.mark.parametrize("name", [create_case(name) for name in SCRIPTED_HARNESSES])
def test_harness_works_without_skillc(project, home, bin_directory, name):
    project.run_json("setup", "--client", f"claude,{name}")
    (bin_directory / "skillc").unlink()
    if name == "codex":
        (project.path / ".codex/config.toml").write_text(
            '[mcp_servers.skillc]\ncommand = "skillc"\nenabled = false\n'
        )  # `CODEX_EXEC` makes the server required, which setup does not.
    calls = [create_shell_call(name, "touch created"), *list_final_calls(name)]
    output, _ = run_scripted_model(project, home, name, calls)
    assert (project.path / "created").exists(), output


@pytest.mark.parametrize("name", [create_case(name) for name in SCRIPTED_HARNESSES])
def test_harness_shows_the_model_a_suggestion(project, home, name):
    project.write_skill(
        f"description: Predict the tides for a harbour{STRICT_MANIFEST}", name="tides"
    )
    project.run_json("setup", "--client", name)
    if name == "copilot":
        # It does not wait for SessionStart, and setup wrote its tables to the tests' own cache.
        run_offline(project, home, ["skillc", "index"])
    prompt = "predict the tides for our harbour"
    _, conversation = run_scripted_model(project, home, name, list_final_calls(name), prompt)
    assert conversation.count("The skill `tides` matches") == 1
