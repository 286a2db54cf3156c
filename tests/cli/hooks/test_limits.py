import json

import pytest

PYTEST_ONLY_VERDICTS = {
    "pytest": "silent",
    "pytest -q 'tests/a b.py' -k 'x or (y; z)' 2>&1": "silent",
    "cd skills && pytest -q >/dev/null; pytest -x": "silent",
    "pytest \\\n  -q # && rm x": "silent",
    "bash -lc 'pytest -q'": "silent",
    "pytest -q; skillc emit demo DONE": "silent",
    "pytest-evil": "deny",
    "pytest && rm -rf src": "deny",
    "pytest || true": "silent",
    "pytest || make": "deny",
    "pytest -q 2>&1 | tail -n 20": "silent",
    "pytest | grep -c skills | sort | uniq | wc -l": "silent",
    'set -euo pipefail; out=$(pytest); echo "status $?"': "silent",
    "pytest -n $((1 + (2 * 3)))": "silent",
    "pytest -k \"$(cat <<'EOF'\nit's (a) or b\nEOF\n)\"": "silent",
    "pytest $(($(rm x) + 1))": "deny",
    "pytest $((rm x); (pytest))": "deny",
    "((rm x); pytest)": "deny",
    "PATH=.; pytest": "deny",
    "pytest | cat skills/demo/skill.yaml": "deny",
    "pytest | cat < skills/demo/skill.yaml": "deny",
    "pytest | grep -r secret": "deny",
    "pytest | uniq - out": "deny",
    "pytest | sort -o out": "deny",
    "pytest | tee out": "deny",
    "pytest; echo x > out": "deny",
    "echo hello": "deny",
    "pytest; rm x": "deny",
    "pytest\nrm x": "deny",
    "pytest & rm x": "deny",
    "pytest | sh": "deny",
    "pytest $(rm x)": "deny",
    'pytest "$(rm x)"': "deny",
    "pytest `rm x`": "deny",
    "pytest <(rm x)": "deny",
    "pytest $'\\'' ; rm x #'": "deny",
    "pytest a#b; rm x": "deny",
    "pytest > src/cart.py": "deny",
    "pytest &>out": "deny",
    "pytest >&out": "deny",
    "pytest <<EOF\n$(rm x)\nEOF": "deny",
    "pytest <<'EOF'\n$(rm x)\nEOF": "silent",
    "pytest <<'EOF'\nEOF\nrm x": "deny",
    "pytest ${x:- #}; rm x": "deny",
    "pytest \r#; rm x": "deny",
    'pytest "${HOME}/t"': "silent",
    "PATH=. pytest": "deny",
    "(rm x)": "deny",
    "for f in a b; do rm $f; done": "deny",
    "sh -c 'pytest; rm x'": "deny",
    "ls": "deny",
    "timeout 60 pytest; CI=1 NO_COLOR=true pytest; export CI=1; pytest": "silent",
    "pytest | rg FAIL | awk -F: '{print $1}' | column -t": "silent",
    "[ -d tests ] && for i in $(seq 3); do pytest || break; done": "silent",
    "pytest > /tmp/run.log; pytest 2>&1 | tee /tmp/run.log": "silent",
    "timeout 60 make": "deny",
    "CI=1 make; pytest": "deny",
    "NODE_OPTIONS=--inspect pytest": "deny",
    "export PATH=.; pytest": "deny",
    "export; pytest": "deny",
    "pytest | awk '{system(\"make\")}'": "deny",
    "pytest | awk '{print > \"out\"}'": "deny",
    "pytest | awk -f script": "deny",
    "pytest > ~/.profile": "deny",
    "pytest | tee /etc/motd": "deny",
    "pytest > $UNKNOWN": "deny",
    "pytest; [[ -n $(make) && a > b ]]": "deny",
    "[[ a ]] && make; pytest": "deny",
}
SKILLC_COMMAND_VERDICTS = {
    "skillc state demo --json | jq .state | head -1": "silent",
    """skillc emit demo DONE --payload '{"note": "a; b | $(c) > d"}' 2>&1""": "silent",
    """echo '{"ok": true}' | skillc emit demo DONE --payload -""": "silent",
    'skillc emit demo DONE --payload - <<\'EOF\'\n{"a": "it\'s; fine"}\nEOF': "silent",
    'skillc emit demo DONE --payload "$(cat <<\'EOF\'\n{"a": ")"}\nEOF\n)"': "silent",
    ".venv/bin/skillc events demo": "silent",
    "uv run skillc jobs demo": "silent",
    "reactive-skills-axi capabilities --json": "silent",
    "skillc reset --help": "silent",
    "skillc state demo; rm x": "deny",
    "skillc state demo; cat secret": "deny",
    "skillc state demo > src/cart.py": "deny",
    "skillc state $(rm x)": "deny",
    "./skillc state demo": "deny",
    "PYTHONPATH=. skillc state demo": "deny",
    "rm x # skillc state demo": "deny",
    "skillc init other": "deny",
    "skillc flows add ledger": "ask",
    "skillc approve demo": "deny",
    "skillc hook claude": "deny",
}
PROTECTED_PATH_VERDICTS = {
    "echo x >> skills/demo/skill.yaml": "deny",
    "cd skills/demo && sed -i s/a/b/ skill.yaml": "deny",
    "(cd skills/demo && ls); echo x > skill.yaml": "silent",
    "x=$(cd skills/demo; pwd); rm skill.yaml": "silent",
    "pushd skills/demo; popd; rm skill.yaml": "silent",
    "cd skills && (cd demo && rm skill.yaml)": "deny",
    "cd skills/demo; (cd ..); rm skill.yaml": "deny",
    "rm -rf skills": "deny",
    "rm skills/*/skill.yaml": "deny",
    "cp other.yaml skills/demo/skill.yaml": "deny",
    "git checkout HEAD~ -- skills/demo": "deny",
    "rm -rf .skillc": "deny",
    "git clean -fdx": "deny",
    "git clean -fd; sed s/a/b/ skills/demo/skill.yaml": "silent",
    "sqlite3 .skillc/runs.db 'delete from steps'": "deny",
    "echo {} > .claude/settings.local.json": "ask",
    "skillc setup --remove": "ask",
    "rm -rf .claude": "ask",
    "find .claude -name '*.json' -delete": "ask",
    "for name in other demo; do rm skills/$name/skill.yaml; done": "deny",
    "git -C skills/demo checkout HEAD~ -- skill.yaml": "deny",
    "mv .gemini x": "ask",
    "git rm -r .codex/": "ask",
    "cp ../settings.json .claude/": "ask",
    "mv notes.md .claude/; rm -rf .claude/commands": "silent",
    "rm -rf .claude .skillc": "deny",
    "X=1 timeout 5 rm .skillc/runs.db": "deny",
    "sed -i -e s/a/b/ .skillc/runs.db": "deny",
    "find .skillc -name '*.db' -delete": "deny",
    "cp -r ../demo skills/": "deny",
    "git clean -fdx -e .env .": "deny",
    "git clean -fdx -e .skillc; git clean -fdx src; git rm -r --cached .skillc": "silent",
    "ruff check --exclude .skillc .; pytest --ignore .skillc": "silent",
    "rsync -a --exclude .skillc . ../b; rsync -a . ../b --exclude .skillc": "silent",
    'zip -r a.zip . -x ".skillc/*"; cp .skillc/runs.db backup.db': "silent",
    'sed -i "s/.skillc/x/" README.md; perl -pi -e s/.skillc/x/ README.md': "silent",
    "find . -path ./.skillc -prune -o -name '*.pyc' -exec rm {} +": "silent",
    "bash .skillc/skills/demo/scripts/x.sh": "silent",
    "cat skills/demo/skill.yaml; ls .skillc": "silent",
    "python skills/demo/scripts/scan.py": "silent",
    "cp skills/demo/skill.yaml copy.yaml": "silent",
    "mv build/x . && git add . && git commit -m 'Ignore .skillc'": "silent",
    "echo x > skills/demo-two/skill.yaml": "silent",
}
SHELL_EDIT_VERDICTS = {
    "uv pip install requests; pipx install ruff; timeout 60 npm install jest": "silent",
    "sudo docker rm web; command -v patch": "silent",
    "if [[ -n $x && 3 > 2 ]]; then make; fi": "silent",
    "mkdir ../new && cd ../new && touch a.py": "silent",
    'directory=$(mktemp -d); cd "$directory" && touch a.py; rm -rf "$directory"': "silent",
    "cp -t .. a.py; perl -Mstrict -ne print a.py; wget -q -O - localhost": "silent",
    'log=../make.log; make > $log; make > "$UNKNOWN/make.log"': "silent",
    "find docs -name '*.bak' -delete; grep -rl a docs | xargs sed -i s/a/b/": "silent",
    "find . -name '*.py' -exec grep -l a {} +; find . -exec cp {} .. ';'": "silent",
    "git clean -n; git reset --soft HEAD~; git branch | xargs git checkout": "silent",
    "file=a.py; echo x > $file": "deny",
    'for file in docs/a.md *.py; do sed -i s/a/b/ "${file}"; done': "deny",
    'echo x > "$(pwd)/a.py"': "deny",
    "echo x > 'routes/$id.tsx'": "deny",
    'cd "$(git rev-parse --show-toplevel)" && touch a.py': "deny",
    "find . -name '*.py' -delete": "deny",
    "find -name '*.py' -exec sed -i s/a/b/ {} +": "deny",
    "grep -rl a . | xargs sed -i s/a/b/": "deny",
    "xargs rm < list": "deny",
    "git reset --hard": "deny",
    "git clean -fd": "deny",
    "cp -t . ../b.py": "deny",
    "sort -o a.py a.py": "deny",
    "curl -sSLo a.py localhost": "deny",
    "sudo -u me rm a.py": "deny",
    "uv run sed -i s/a/b/ a.py": "deny",
    "bash -ec 'rm a.py'": "deny",
    "apply_patch <<'EOF'\n*** Begin Patch\n*** Delete File: a.py\n*** End Patch\nEOF": "deny",
    "echo x > a.py": "deny",
    "cat >> src/a.py <<'EOF'\nx\nEOF": "deny",
    "sed -i s/a/b/ a.py": "deny",
    "perl -pi -e s/a/b/ a.py": "deny",
    "make | tee a.py": "deny",
    "cp ../b.py a.py": "deny",
    "mv a.py ../b.py": "deny",
    "rm -f a.py": "deny",
    "touch a.py": "deny",
    "git restore a.py": "deny",
    "patch -p1 < ../fix.diff": "deny",
    "git apply ../fix.diff": "deny",
    "bash -c 'echo x > a.py'": "deny",
    "echo x > docs/notes.md": "silent",
    "make > ../make.log 2>&1; echo done >&2; make >/dev/null": "silent",
    'make > "$(mktemp)"': "silent",
    "cp a.py ../b.py; sed s/a/b/ a.py; git checkout main; git apply --check ../fix.diff": "silent",
    "find . -name '*.md' -newer a.py | xargs wc; echo $((2 > 1))": "silent",
}


@pytest.mark.parametrize(
    ("tools", "expected_verdicts"),
    [
        (["run_command(pytest *)"], PYTEST_ONLY_VERDICTS),
        (["write_to_file(docs/*)"], SKILLC_COMMAND_VERDICTS),
        ([], PROTECTED_PATH_VERDICTS),
        (["run_command", "write_to_file(docs/*)"], SHELL_EDIT_VERDICTS),
    ],
    ids=["pattern", "skillc-commands", "protected", "without-edit-tool"],
)
def test_shell_commands_get_the_expected_verdicts(
    workspace, start_bound_agent, tools, expected_verdicts
):
    (workspace.path / ".claude").mkdir()
    workspace.write("a.py", "")
    workspace.write("docs/a.md", "")
    agent = start_bound_agent(*tools)
    assert {line: agent.check_command(line).kind for line in expected_verdicts} == expected_verdicts


@pytest.mark.parametrize(
    ("tool", "allowed", "denied"),
    [
        ("view_file", "Read Grep Glob read_many_files list_directory", "Write Bash WebFetch"),
        ("grep_search", "Grep Glob", "Read"),
        ("replace_file_content", "Write Edit NotebookEdit write_file replace", "Read"),
        ("Bash", "Bash Monitor run_shell_command", "Edit mcp__db__run_command"),
        ("search_web", "WebSearch google_web_search", "WebFetch"),
        ("create_issue", "mcp__github__create_issue mcp_github_create_issue", "mcp__github__merge"),
        ("mcp__github__*", "mcp__github__merge mcp_github_merge", "mcp__db__drop"),
        ("other", "AskUserQuestion Agent Skill TodoWrite ToolSearch invoke_agent", "CronCreate"),
        (
            "view_file",
            "mcp__skillc__reactive_state mcp_skillc_reactive_state",
            "mcp__ui__reactive_x",
        ),
    ],
)
def test_tools_are_matched_by_kind(start_bound_agent, tool, allowed, denied):
    agent = start_bound_agent(tool)
    expected = dict.fromkeys(allowed.split(), "silent") | dict.fromkeys(denied.split(), "deny")
    arguments = {"file_path": "a.py", "command": "make"}
    assert {name: agent.check_tool(name, **arguments).kind for name in expected} == expected


def test_denial_lists_allowed_tools_and_next_commands(start_bound_agent):
    agent = start_bound_agent("view_file")
    assert agent.write().text == (
        "[skillc] demo is in WORK, where this use of Edit is not allowed. Allowed: view_file. "
        "When this state's work is done, move on by `skillc emit demo DONE`. "
        "If the user wants other work first, run `skillc pause demo`."
    )
    assert [(event["tool"], event["denied"]) for event in agent.list_events("BYPASS_DETECTED")] == [
        ("Edit", True)
    ]
    assert agent.get_view()["state"] == "WORK"


def test_without_strict_execution_only_the_store_is_protected(start_bound_agent):
    agent = start_bound_agent("view_file", strict=False)
    assert agent.write() == "silent"
    assert agent.write("skills/demo/skill.yaml") == "silent"
    assert agent.write(".skillc/runs.db") == "deny"
    assert [event["denied"] for event in agent.list_events("BYPASS_DETECTED")] == [
        False,
        False,
        True,
    ]
    assert "it went ahead" in agent.list_events("BYPASS_DETECTED")[0]["reason"]


def test_file_patterns_follow_the_real_path(start_bound_agent):
    agent = start_bound_agent("write_to_file(tests/*)", "run_command(pytest:*)")
    assert agent.write("tests/unit/test_a.py") == "silent"
    assert agent.write("tests/../src/a.py") == "deny"
    assert agent.check_command("pytest -q > tests/log") == "silent"
    assert agent.check_command("pytest -q > log") == "deny"


def test_skill_is_protected_through_a_link(workspace, start_bound_agent):
    agent = start_bound_agent()
    (workspace.path / "link").symlink_to("skills/demo")
    assert agent.write("link/skill.yaml") == "deny"


def test_skill_at_the_workspace_root_protects_only_its_own_files(workspace, create_agent):
    states = {"A": {"prompt_template": "a.md", "transitions": {"GO": "B"}}, "B": {}}
    manifest = {"name": "root", "initial_state": "A", "strict_execution": True, "states": states}
    workspace.write("skill.yaml", json.dumps(manifest))
    workspace.write("a.md", "Work.")
    agent = create_agent()
    agent.run_skillc("invoke", ".")
    assert [agent.write(name).kind for name in ("src/a.py", "a.md")] == ["silent", "deny"]


def test_harness_plan_and_memory_files_are_always_writable(start_bound_agent, home):
    agent = start_bound_agent("view_file")
    assert agent.write(home / ".claude/plans/today.md") == "silent"
    assert agent.write(home / ".claude/projects/p/memory/MEMORY.md") == "silent"
    assert agent.write(home / ".claude/plans/../../notes.md") == "deny"
    assert agent.stop() == "silent"


def test_codex_reads_through_its_shell(start_bound_agent):
    agent = start_bound_agent("view_file", harness="codex")
    assert agent.check_command("rg -n cart src | head -20 && sed -n '1,80p' a.py") == "silent"
    assert agent.check_tool("collaborationspawn_agent") == "silent"
    for line in ("sed -i s/a/b/ a.py", "sed 'w b.py' a.py", "find . -delete", "cat a > b", "make"):
        assert agent.check_command(line) == "deny", line


def test_users_decisions_need_confirmation_even_without_a_run(any_agent):
    for line in (
        "skillc pause demo",
        "skillc resume demo",
        "cd x && timeout 5 skillc reset demo",
        "skillc jobs upgrade demo",
        "skillc jobs --force upgrade demo",
        "skillc flows --phase plan add ledger",
        "skillc jobs demo archive",
        "sh -c 'skillc flows --json add ledger'",
        "skillc flows reject ledger --reason no",
    ):
        assert any_agent.check_command(line) == any_agent.confirmation_kind, line
    assert (
        any_agent.check_tool("mcp__skillc__reactive_reset", skill="demo")
        == any_agent.confirmation_kind
    )
    for line in ("skillc flows list", "skillc jobs demo", "echo skillc reset demo"):
        assert any_agent.check_command(line) == "silent", line


@pytest.mark.parametrize("flag", ["--override", "--over"])
def test_override_needs_confirmation(any_agent, flag):
    assert (
        any_agent.check_command(f"skillc invoke demo {flag} --payload '{{}}'")
        == any_agent.confirmation_kind
    )
    assert any_agent.check_command("skillc invoke demo --output legacy") == "silent"


def test_empty_tool_list_allows_none(workspace, create_agent):
    states = "states: {A: {tools: [], transitions: {GO: DONE}}, DONE: {}}"
    workspace.write_skill(f"initial_state: A\nstrict_execution: true\n{states}")
    agent = create_agent()
    agent.run_skillc("invoke", "demo")
    verdict = agent.write()
    assert verdict == "deny" and "Allowed: none." in verdict.text


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("make lint && rm -rf build", "make lint && rm -rf build"),
        ("cat > .env <<EOF\nvalue\nEOF", "cat > .env <<EOF"),
        ("API_TOKEN=abc make --password 'd e' x", "API_TOKEN=*** make --password *** x"),
        (
            "curl -u me:abc -H 'Authorization: Bearer abc'",
            "curl -u *** -H 'Authorization: Bearer ***'",
        ),
        ("psql postgresql://me:abc@db/app", "psql postgresql://me:***@db/app"),
        ("deploy from-the-environment", "deploy ***"),
    ],
)
def test_denial_logs_the_command_without_secrets(start_bound_agent, monkeypatch, line, expected):
    monkeypatch.setenv("DEPLOY_TOKEN", "from-the-environment")
    agent = start_bound_agent("run_command(pytest *)")
    assert agent.check_command(line) == "deny"
    assert [event["command"] for event in agent.list_events("BYPASS_DETECTED")] == [expected]


def test_denied_edit_logs_the_path(start_bound_agent):
    agent = start_bound_agent("view_file")
    agent.write("src/cart.py")
    assert [event["paths"] for event in agent.list_events("BYPASS_DETECTED")] == [["src/cart.py"]]
    agent.check_command("make lint")
    output = agent.run_in_terminal("events", "demo")[1]
    assert "is not allowed: src/cart.py" in output and "is not allowed: make lint" in output


@pytest.mark.parametrize(
    "name",
    ["a\0b", "\ud800", "\udcff", "a\nb", "~\0", "x" * 5000, "é 漢 [*]", "a/" * 3000 + "b"],
    ids=["nul", "surrogate", "byte", "newline", "tilde", "long", "unicode", "deep"],
)
def test_any_path_gets_a_verdict(start_bound_agent, name):
    agent = start_bound_agent("run_command", "write_to_file(docs/*)")
    assert agent.check_tool("Write", file_path=f"src/{name}") == "deny"
    assert agent.check_tool("Write", file_path=f"docs/{name}") == "silent"
    assert agent.run_shell(f"cd '{name}'; touch '{name}'") == "deny"
    assert agent.run_shell(f"skillc emit '{name}' GO --workspace '{name}'") == "silent"
    agent.fields["cwd"] += f"/{name}"
    assert agent.check_tool("Write", file_path="a") == "deny"
