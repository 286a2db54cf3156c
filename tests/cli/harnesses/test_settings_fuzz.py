"""A mutated settings file is refused with `ValueError`, or edited without losing a setting."""

import re
import tomllib
from pathlib import Path

import pytest

from fuzzing import mutate_text, run_fuzzer
from skillc_cli.harnesses.jsonc import JsonDocument
from skillc_cli.harnesses.settings import set_hooks, set_server

JSON_TEXT = """// Settings
{
  "theme": "dark, /* or */ \\"light\\"", /* mine */
  "mcpServers": {"db": {"command": "db", "args": [1, 2,]}, "skillc": {"command": "/old/skillc", "args": ["mcp"]}},
  "hooks": {
    "BeforeTool": [{"matcher": "x", "hooks": [{"command": "lint"}, {"command": "/old/skillc hook gemini"}]}], // a
  },
}
"""
TOML_TEXT = """model = "a" # mine
notes = '''
[text]
'''

[mcp_servers.skillc]
command = "/old/skillc"
args = [
  "mcp", # why
]

[mcp_servers.skillc.env]
A = "1"

# About db
[mcp_servers.db]
env = {B = "2"}
"""
FRAGMENTS = [*"// /* */ null true 1e999 [] {} [[ ]] ''' \\u12 \\ud800 \ufeff".split(), "\r\n", "\r"]
LAUNCHER = ['/my tools/"é"/skillc']


def edit_json(text, launcher):
    return set_hooks(set_server(text, Path("a.json"), "gemini", launcher), "gemini", launcher)


def edit_toml(text, launcher):
    return set_server(text, Path("a.toml"), "codex", launcher)


def list_foreign_values(value, key_path=()):
    """Return `(key path, repr)` of each scalar outside skillc's server entry and hook handlers."""
    if isinstance(value, list):
        return [entry for item in value for entry in list_foreign_values(item, key_path)]
    if not isinstance(value, dict):
        return [(key_path, repr(value))]
    handlers = value["hooks"] if isinstance(value.get("hooks"), list) else [value]
    if (
        key_path[:1] == ("hooks",)
        and key_path[1:]
        and len(handlers) == 1
        and re.search("skillc.*gemini", repr(handlers))
    ):
        return []
    members = [(key, member) for key, member in value.items() if key != "skillc"]
    return [
        entry for key, member in members for entry in list_foreign_values(member, (*key_path, key))
    ]


FORMATS = {
    "json": (JSON_TEXT, edit_json, lambda text: JsonDocument(text).data),
    "toml": (TOML_TEXT, edit_toml, lambda text: tomllib.loads(text.removeprefix("\ufeff"))),
}


@pytest.mark.parametrize("format_name", FORMATS)
def test_mutated_settings_are_refused_or_preserved(format_name):
    sample, edit, parse = FORMATS[format_name]

    def check_edits(text):
        try:
            before = list_foreign_values(parse(text))
        except ValueError:
            before = None
        try:
            installed, removed = edit(text, LAUNCHER), edit(text, None)
        except ValueError:
            return False
        assert edit(installed, LAUNCHER) == installed
        if before is not None:
            for edited in (installed, removed):
                assert set(before) <= set(list_foreign_values(parse(edited)))
        return True

    run_fuzzer(
        f"{format_name} settings", lambda rng: mutate_text(rng, sample, FRAGMENTS), check_edits
    )
