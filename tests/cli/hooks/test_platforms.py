"""Paths as they are written on Windows and macOS."""

import pytest

from skillc_cli.harnesses.hooks.shell import split_commands


def test_double_quotes_keep_a_backslash_that_escapes_nothing():
    (command,) = split_commands(r'rm "C:\src\a.py" "\$x\"\\" a\ b', "/")
    assert command.words == ["rm", r"C:\src\a.py", '$x"\\', "a b"]


@pytest.mark.parametrize(
    ("line", "kind"),
    [
        (r"pytest tests\ 2>$null > tests\log.txt", "silent"),
        (r"pytest > src\log.txt", "deny"),
        (r"pytest tests\; make", "deny"),
    ],
)
def test_backslash_separates_directories_in_powershell(start_bound_agent, line, kind):
    agent = start_bound_agent("run_command(pytest *)", "write_to_file(tests/*)")
    assert agent.check_tool("PowerShell", command=line) == kind


def test_protected_paths_ignore_case(start_bound_agent):
    agent = start_bound_agent("write_to_file")
    paths = [".SkillC/runs.db", "Skills/DEMO/skill.yaml", ".Claude/Settings.json", "Src/a.py"]
    assert [agent.write(path).kind for path in paths] == ["deny", "deny", "ask", "silent"]
