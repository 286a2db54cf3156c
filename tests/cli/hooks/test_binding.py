import json
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from skillc_cli.harnesses.hooks.adapters import load_adapter
from skillc_cli.harnesses.hooks.store_signature import get_store_signature
from skillrt.base.paths import get_data_path

IMPORT_PROBE = """
import sys
before = set(sys.modules)
from skillc_cli.dispatch import run
status = run(sys.argv[1:])
print(*set(sys.modules) - before, file=sys.stderr)
sys.exit(status)
"""


def wait_for_store_signature(workspace):
    """Wait until the store's mtime is a clock tick old, before which hooks do not cache it."""
    deadline = time.monotonic() + 10
    while get_store_signature(str(workspace.path)) is None:
        assert time.monotonic() < deadline


def test_listing_a_run_does_not_bind_and_an_accepted_signal_unbinds_others(
    start_bound_agent, create_agent
):
    first, second = start_bound_agent("view_file"), create_agent(session="../two")
    second.run_shell("cat notes.txt", first.output)
    second.run_skillc("events", "demo")
    second.run_skillc("jobs", "demo", "--json")
    assert (first.write().kind, second.write().kind) == ("deny", "silent")
    second.emit("demo", "DONE", status=1)
    second.run_skillc("invoke", "demo", "--job", first.get_view()["run_id"])
    assert (first.write().kind, second.write().kind) == ("deny", "deny")
    second.emit("demo", "DONE", ok=True)
    assert (first.write().kind, second.write().kind) == ("silent", "deny")


@pytest.mark.parametrize("job", [[], ["--job", "tmp"]])
def test_new_job_keeps_the_limits_of_the_first_until_it_is_paused(start_bound_agent, job):
    agent = start_bound_agent("write_to_file")
    agent.emit("demo", "DONE", ok=True)
    first_job = agent.get_view()["job"]
    subagent = agent.create_subagent()
    subagent.run_skillc("invoke", "demo", "--job", "side")
    agent.run_skillc("invoke", "demo", *job)
    assert subagent.write() == "deny"
    assert f"`skillc pause demo --job {first_job}`" in agent.write().text
    assert agent.run_skillc("pause", "demo", "--job", first_job) == "ask"
    assert agent.write() == "silent"


def test_reading_another_job_binds_it_temporarily(start_bound_agent):
    agent = start_bound_agent("write_to_file")
    agent.emit("demo", "DONE", ok=True)
    job = ["--job", agent.get_view()["job"]]
    agent.run_in_terminal("invoke", "demo", "--job", "old")
    agent.run_skillc("state", "demo", "--job", "old")
    assert agent.write() == "deny"
    agent.run_skillc("state", "demo", *job)
    assert agent.read() == "silent"


def test_new_job_replaces_one_that_is_not_strict(start_bound_agent):
    agent = start_bound_agent("view_file", strict=False)
    agent.run_skillc("invoke", "demo")
    assert agent.compact().text.count("demo: WORK") == 1


def test_mcp_results_and_discarded_output_bind(start_bound_agent, create_agent):
    view = start_bound_agent("view_file").get_view()
    mcp_agent, silent_agent, failing_agent = (create_agent(session=name) for name in "abc")
    result = [{"type": "text", "text": json.dumps(view, separators=(",", ":"))}]
    mcp_agent.use_tool("mcp__skillc__reactive_state", result, skill="demo")
    assert mcp_agent.write() == "deny"
    silent_agent.run_shell("skillc emit demo DONE >/dev/null")
    assert silent_agent.write() == "deny"
    failing_agent.run_shell("skillc emit demo DONE '{'", "error: the payload is not valid JSON")
    assert failing_agent.write() == "silent"
    delta = [{"type": "text", "text": '{"transitioned":true,"view":{"prompt":"error: none"}}'}]
    failing_agent.use_tool("mcp__skillc__reactive_emit_signal", delta, skill="demo", signal="DONE")
    assert failing_agent.write() == "deny"


def test_limits_follow_a_run_that_another_client_advances(workspace, start_bound_agent):
    agent = start_bound_agent("write_to_file")
    wait_for_store_signature(workspace)
    assert agent.write() == "silent"
    package = workspace.build_package(workspace.path / "skills/demo")
    with package.open_run(workspace.path) as run:
        run.emit("DONE", {"ok": True})
        assert agent.write() == "deny"
        run.emit("BACK")
        assert agent.write() == "silent"
    workspace.emit("DONE", {"ok": True})
    wait_for_store_signature(workspace)
    assert agent.write() == "deny"
    workspace.run_json("reset", "demo")
    assert agent.write() == "silent"


def test_leaving_the_directory_does_not_lift_the_limits(
    workspace, start_bound_agent, home, monkeypatch
):
    agent = start_bound_agent("view_file")
    agent.fields["cwd"] = str(workspace.write("vendor/lib/.git", "gitdir: x").parent)
    assert f"--workspace {workspace.path}" in agent.write().text
    agent.fields["cwd"] = str(home)
    assert agent.write() == "deny"
    shutil.rmtree(get_data_path("conversations"))
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(workspace.path))
    assert agent.write() == "deny"


def test_run_in_another_workspace_binds(start_bound_agent, create_agent, home):
    start_bound_agent("view_file")
    agent = create_agent(session="two")
    agent.run_skillc("invoke", "demo", "--workspace", str(home), "--job", "far")
    assert f"--job far --workspace {home}" in agent.write().text


def test_subagents_are_limited_by_their_own_jobs(start_bound_agent):
    agent = start_bound_agent("write_to_file")
    subagent = agent.create_subagent()
    subagent.run_skillc("invoke", "demo", "--job", "side")
    subagent.run_skillc("emit", "demo", "DONE", '{"ok": true}', "--job", "side")
    assert (agent.write().kind, subagent.write().kind) == ("silent", "deny")


def test_starting_another_skill_does_not_lift_the_limits(workspace, start_bound_agent):
    agent = start_bound_agent("view_file")
    agent.run_skillc("invoke", workspace.copy_example("red-green").name)
    assert "demo is in WORK" in agent.write().text


def test_childs_limits_replace_its_parents_until_it_ends(workspace, create_agent):
    header = "initial_state: A\nstrict_execution: true\nstates:\n"
    child = "  A: {tools: [write_to_file], transitions: {GO: B}}\n  B: {}"
    workspace.write_skill(header + child, name="child")
    workspace.write_skill(
        f"{header}  A: {{transitions: {{GO: {{target: B, invoke: skills/child}}}}}}\n"
        "  B: {tools: [view_file], transitions: {GO: C}}\n  C: {}"
    )
    agent = create_agent()
    agent.emit("demo", "GO")
    assert agent.write() == "deny"
    job = ["--job", agent.get_view()["children"][0]["run_id"]]
    agent.run_skillc("state", "skills/child", *job)
    assert (agent.write().kind, agent.read().kind) == ("silent", "deny")
    agent.run_skillc("emit", "child", "GO", *job)
    assert (agent.write().kind, agent.read().kind) == ("deny", "silent")


def test_missing_skill_sets_no_limits_until_it_is_restored(workspace, start_bound_agent):
    agent = start_bound_agent("view_file")
    moved_path = (workspace.path / "skills").rename(workspace.path / "away")
    assert agent.write() == "silent"
    moved_path.rename(workspace.path / "skills")
    assert agent.write() == "deny"


def test_broken_skill_keeps_its_limits(workspace, start_bound_agent):
    agent = start_bound_agent("view_file")
    workspace.write("skills/demo/skill.yaml", "states: [")
    assert (agent.read().kind, agent.write().kind) == ("silent", "deny")
    agent.run_skillc("pause", "demo")
    assert agent.write() == "silent"


@pytest.mark.parametrize(("content", "cause"), [("{", "damaged"), ('{"format": 9}', "newer")])
def test_unreadable_binding_needs_confirmation_and_is_not_changed(
    workspace, start_bound_agent, content, cause
):
    agent = start_bound_agent("view_file")
    [binding_path] = workspace.path.glob(".skillc/hooks/*/*.run")
    binding_path.write_text(content)
    verdict = agent.check_tool("Write", file_path="a")
    assert verdict == "ask"
    assert cause in verdict.text
    assert binding_path.read_text() == content
    shutil.rmtree(workspace.path / ".skillc")
    assert agent.write() == "silent"


def test_concurrent_hooks_count_one_turn(start_bound_agent):
    agent = start_bound_agent()
    agent.uses_subprocess = True
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda _: agent.write() == "silent", range(4)))
        stops = pool.map(lambda _: agent.send_event("Stop").kind, range(4))
    assert sorted(stops) == ["block", "silent", "silent", "silent"]
    assert len(agent.list_events("AGENT_TURN_ENDED")) == 1


def test_long_view_is_replaced_by_its_command(workspace, create_agent):
    manifest = "initial_state: A\nstates: {A: {prompt_template: a.md, transitions: {GO: B}}, B: {}}"
    workspace.write_skill(manifest, {"a.md": "word " * 3000})
    agent = create_agent()
    agent.run_skillc("invoke", "demo")
    assert agent.compact().text.endswith("Read its instructions with `skillc state demo`.")


def test_geminis_automatic_compression_event_is_ignored(start_bound_agent):
    agent = start_bound_agent(harness="gemini")
    agent.send_event("PreCompress", trigger="auto")
    assert agent.submit_prompt("Go on.") == "silent"


@pytest.mark.parametrize("name", ["PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop"])
def test_common_path_is_silent_and_imports_no_slow_module(workspace, start_bound_agent, name):
    agent = start_bound_agent("run_command(git *)")
    wait_for_store_signature(workspace)
    agent.check_command("git status")
    event = {**agent.fields, "hook_event_name": name, "prompt": "Hello", "tool_name": "Bash"}
    command = [sys.executable, "-c", IMPORT_PROBE, "hook", "claude"]
    text = json.dumps({**event, "tool_input": {"command": "git status"}})
    result = workspace.execute(command, input=text)
    loaded_modules = set(result.err.split())
    assert (result.status, result.out) == (0, "")
    assert "skillc_cli.harnesses.hooks.conversation" in loaded_modules
    slow_modules = (
        "sqlite3 skillrt.engine skillc.pipeline dataclasses argparse typing hashlib pathlib"
    )
    assert loaded_modules.isdisjoint(slow_modules.split())


@pytest.mark.parametrize("text", ["", "[]", "{", '{"hook_event_name": 7}'])
def test_bad_event_warns_without_blocking(workspace, text):
    result = workspace.run("hook", "claude", input=text)
    assert (result.status, list(result.json)) == (1, ["systemMessage"])
    assert result.err.startswith("skillc hook: the event")


@pytest.mark.parametrize("harness", ["claude", "gemini", "codex"])
def test_probe_is_answered_and_changes_nothing(workspace, harness):
    event = load_adapter(harness).create_probe_event(str(workspace.path))
    assert event["hook_event_name"] in load_adapter(harness).create_settings("skillc hook")
    assert "skillc reset" in workspace.run("hook", harness, input="\ufeff" + json.dumps(event)).out
    assert not (workspace.path / ".skillc").exists()


def test_creator_can_invoke_the_skill_that_it_is_writing(create_agent):
    agent, creator = create_agent(), "reactive-skill-creator"
    agent.emit(creator, "IDENTITY_AGREED", skill_name="fx", objective="Fix.", inputs=[])
    agent.emit(creator, "PHASES_AGREED", phases=[{"name": name, "purpose": "p"} for name in "AB"])
    agent.emit(creator, "SIGNALS_AGREED", moves=[{"from": "A", "signal": "GO", "to": "B"}])
    agent.emit(creator, "FAILURES_AGREED", rollbacks=[])
    agent.emit(creator, "DELIVERABLES_AGREED", deliverables=[])
    agent.submit_prompt("Build it")
    agent.emit(creator, "USER_APPROVED")
    agent.run_skillc("init", "fx")
    with (agent.workspace.path / "skills/fx/skill.yaml").open("a") as manifest:
        manifest.write("strict_execution: true\n")
    assert agent.check_command("skillc test skills/fx 2>&1 | tail -20") == "silent"
    agent.emit(creator, "SCAFFOLDED", folder="skills/fx")
    agent.run_skillc("invoke", "fx")
    assert agent.check_command("mkdir -p skills/fx/templates") == "silent"
    assert agent.write("skills/fx/skill.yaml") == "silent"
    agent.emit(creator, "CANCEL")
    agent.run_skillc("invoke", "fx")
    assert agent.write("skills/fx/skill.yaml") == "deny"


def test_binding_written_by_version_0_1_still_applies(workspace, start_bound_agent):
    agent = start_bound_agent()
    agent.emit("demo", "DONE", ok=True)
    agent.emit("demo", "SEEN")
    wait_for_store_signature(workspace)
    agent.read()
    [path] = workspace.path.glob(".skillc/hooks/*/*.run")
    binding = json.loads(path.read_text())
    keys = """seq state status paused strict tools signals has_gates run_id skill job parent builds
        named workspace folder files remote store_given stamp agent driven hold format""".split()
    position = {"moved": binding["position"]["moved"], "held": [], "paused": False}
    old_binding = {key: binding[key] for key in keys}
    path.write_text(
        json.dumps({**old_binding, "position": position, "gate": binding["gates"]["REVIEW"]})
    )
    assert agent.submit_prompt("Ship it") == "silent"
    assert agent.check_command("make") == "deny"
    agent.emit("demo", "USER_APPROVED")
