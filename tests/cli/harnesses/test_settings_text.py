"""Edits keep every byte of a settings file outside skillc's entries."""

import json
import random
import textwrap
import tomllib
from pathlib import Path

import pytest

from skillc_cli.harnesses.jsonc import JsonDocument
from skillc_cli.harnesses.settings import (
    list_new_containers,
    read_settings,
    remove_empty_containers,
    set_hooks,
    set_server,
)

JSON_PATH, TOML_PATH = Path("settings.json"), Path("config.toml")
LAUNCHER = ['/my tools/"é"/skillc']
SERVER_ENTRY = {"command": LAUNCHER[0], "args": ["mcp"]}


def set_server_and_hooks(text, launcher=LAUNCHER):
    return set_hooks(set_server(text, JSON_PATH, "gemini", launcher), "gemini", launcher)


@pytest.mark.parametrize(
    "text",
    [
        "{}\n",
        '{"mcpServers": {}, "hooks": {"AfterTool": []}}',
        '{"a":1}',
        '{\n    "a": 1.50,\n    "b": "\\u00e9 // not a comment, ]"\n}\n',
        '\ufeff{\r\n\t"a": [1,],\r\n}\r\n',
        '// Top\n{\n  "a": 1 // about a\n  /* "b": 2, */\n} // End',
        "{ // Nothing yet\n}",
        '{"mcpServers": {"db": {"command": "db"} /* mine */}, "hooks": {"BeforeTool": [{}]}}',
    ],
)
def test_removing_restores_the_text(text):
    installed = set_server_and_hooks(text)
    assert JsonDocument(installed).data["mcpServers"]["skillc"] == SERVER_ENTRY
    assert set_server_and_hooks(installed) == installed
    assert installed.count("\r\n") in (0, installed.count("\n"))
    assert (
        remove_empty_containers(
            set_server_and_hooks(installed, None), list_new_containers(text, installed)
        )
        == text
    )


def test_random_layouts_keep_their_data_and_comments():
    rng = random.Random(1)

    def serialize(value):
        def choose_whitespace():
            return rng.choice(["", " ", "\n  ", ' /*,"}*/ ', " // c,]\n"])

        if isinstance(value, dict):
            brackets, parts = (
                "{}",
                [
                    f'"{key}"{choose_whitespace()}:{choose_whitespace()}{serialize(member)}'
                    for key, member in value.items()
                ],
            )
        elif isinstance(value, list):
            brackets, parts = "[]", [serialize(item) for item in value]
        else:
            return json.dumps(value)
        inner = ",".join(choose_whitespace() + part + choose_whitespace() for part in parts)
        return (
            brackets[0]
            + inner
            + rng.choice(["", "," * bool(parts)])
            + choose_whitespace()
            + brackets[1]
        )

    for _ in range(300):
        items = [("x", [1, "//"]), ("ours", 0), ("y", {})]
        data = {"list": [1, 2], "servers": dict(rng.sample(items, 3))}
        document = JsonDocument(text := serialize(data))
        assert document.data == data
        document.append(["list"], 3)
        document.set(["servers", "new"], [4])
        document.remove(["list", 0])
        document.set(["servers", "ours"], 5)
        assert document.text.count("// c,]\n") == text.count("// c,]\n")
        assert document.text.count('/*,"}*/') == text.count('/*,"}*/')
        document.remove(["servers", "ours"])
        expected = {"list": [2, 3], "servers": {"x": [1, "//"], "y": {}, "new": [4]}}
        assert JsonDocument(document.text).data == expected


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 1',
        "[]",
        "{,}",
        '{"a": 1} /* open',
        pytest.param("{" + "/* " * 100_000, id="unclosed comments"),
        pytest.param("{" + '\\"' * 100_000, id="unclosed strings"),
        '{"mcpServers": []}',
        '{"hooks": {"BeforeTool": {}}}',
        '{"hooks": {}, "hooks": {}}',
        '{"mcpServers": {"skillc": {"command": "uvx", "args": ["skillc", "mcp"]}}}',
    ],
)
def test_malformed_or_foreign_settings_are_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        set_server_and_hooks(text)


def test_new_path_replaces_the_old_and_keeps_what_the_user_added():
    data = json.loads(set_server_and_hooks("", ["/old/skillc"]))
    data["mcpServers"]["skillc"].update(env={"A": "1"}, args=["mcp", "--store", "postgresql://"])
    data["hooks"]["BeforeTool"][0]["hooks"].append({"command": "echo skillc hook gemini"})
    text = set_server_and_hooks(json.dumps(data))
    server = json.loads(text)["mcpServers"]["skillc"]
    assert server == {**data["mcpServers"]["skillc"], "command": LAUNCHER[0]}
    assert "/old/" not in text
    foreign_settings = {
        "hooks": {"BeforeTool": [{"hooks": [{"command": "echo skillc hook gemini"}]}]}
    }
    assert (
        json.loads(
            remove_empty_containers(set_server_and_hooks(text, None), list_new_containers("", text))
        )
        == foreign_settings
    )


@pytest.mark.parametrize(
    "text",
    [
        "",
        'model = "x" # mine\n',
        'mcp_servers = {db = {command = "db"}}\n',
        'mcp_servers.db.command = "db"\n# About tui\n[tui]\n',
        "[mcp_servers]\n",
        '[tui]\nmodel = "x"',
        "a = 1\r\n# no final newline",
        '\ufeff# Top\r\n[mcp_servers.db]\r\ncommand = "db"\r\n# End\r\n',
    ],
)
def test_toml_is_restored(text):
    installed = set_server(
        set_server(text, TOML_PATH, "codex", ["/old/skillc"]), TOML_PATH, "codex", LAUNCHER
    )
    assert (
        SERVER_ENTRY.items()
        <= tomllib.loads(installed.lstrip("\ufeff"))["mcp_servers"]["skillc"].items()
    )
    assert set_server(installed, TOML_PATH, "codex", None) == text


def test_toml_after_the_server_table_is_preserved():
    after = '\n# About tui\n[tui]\ntheme = "dark"\n'
    text = (
        set_server("", TOML_PATH, "codex", LAUNCHER) + '[mcp_servers.skillc.env]\nA = "1"\n' + after
    )
    assert set_server(text, TOML_PATH, "codex", None) == after


@pytest.mark.parametrize("text", ["model = ", "mcp_servers = 1"])
def test_toml_that_cannot_be_edited_is_refused(text):
    with pytest.raises(ValueError, match=r"\w"):
        set_server(text, TOML_PATH, "codex", LAUNCHER)


def test_multi_line_toml_array_is_updated():
    text = textwrap.dedent("""\
        [mcp_servers.skillc]
        command = "/old/python" # Mine
        args = [
          "-P", "-m", "skillc_cli",
          "mcp",
          "--store", "postgresql://",
        ]
        required = true
        # About tui
        [tui]
        """)
    updated = set_server(text, TOML_PATH, "codex", LAUNCHER)
    expected = {**SERVER_ENTRY, "args": ["mcp", "--store", "postgresql://"], "required": True}
    assert tomllib.loads(updated) == {"mcp_servers": {"skillc": expected}, "tui": {}}
    assert "# Mine" in updated
    assert set_server(text, TOML_PATH, "codex", None) == "# About tui\n[tui]\n"


def test_removal_never_edits_a_toml_string_that_looks_like_the_header():
    text = set_server("notes = '''\n[mcp_servers.skillc]\n'''\n", TOML_PATH, "codex", LAUNCHER)
    with pytest.raises(ValueError, match="cannot be removed safely"):
        set_server(text, TOML_PATH, "codex", None)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.json", b"```json\n{}\n```", "not valid JSON: .* line 1"),
        ("a.toml", b"```toml\n```", "not valid TOML: .* line 1"),
        ("a.json", "{}".encode("utf-16"), "not UTF-8"),
    ],
)
def test_unreadable_settings_name_the_cause(tmp_path, name, content, expected):
    (path := tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=expected):
        set_server(read_settings(path), path, "codex", LAUNCHER)


def test_comment_before_the_first_key_does_not_widen_the_indentation():
    document = JsonDocument('{\n  /* note */ "a": 1\n}')
    document.set(["b"], {"c": 2})
    assert '\n  "b": {\n    "c": 2\n  }' in document.text
