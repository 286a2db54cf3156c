import os

import pytest

from skillc.index import discover
from skillc.index.metadata import read_metadata

BODY = "zanzibar"
SKILL_TEMPLATE = f"---\nname: {{0}}\ndescription: {{1}}\n---\n{BODY}\n"


def discover_descriptions(workspace, *directories):
    discovery = discover(
        str(workspace.path), [str(workspace.path / directory) for directory in directories]
    )
    return {skill["name"]: skill["description"] for skill in discovery.skills}, discovery


def list_diagnostic_codes(discovery):
    return sorted(
        (diagnostic["code"], os.path.basename(diagnostic["file"]))
        for diagnostic in discovery.diagnostics
    )


@pytest.mark.parametrize(
    ("frontmatter", "description"),
    [
        ("argument-hint: [invoice] [reason]\ndescription: Refund it", "Refund it"),
        ("description: Refunds: full or partial", "Refunds: full or partial"),
        ("description: Fix issue #12 in C#", "Fix issue #12 in C#"),
        ("description: [beta] Refund it", "[beta] Refund it"),
        ("description: `refund` an order", "`refund` an order"),
        ("description: *Fast* refunds", "*Fast* refunds"),
        ("description: no", "no"),
        ("description: 1:30", "1:30"),
        ("description: >-\n  Refund\n\n  it\nmodel: fast", "Refund it"),
        ("description: | # why\n  name: one\n  # two", "name: one # two"),
        ("description:\n  Refund\n  it", "Refund it"),
        ("description:\n- Refund\n- it", "Refund it"),
        ("description: Refund\nan order\nmodel: fast", "Refund an order"),
        ("description: Refund it\n# a comment\nmodel: fast", "Refund it"),
        ("name: x\n\n# a comment\n\ndescription: Refund it", "Refund it"),
        ('description: "Say \\"hi\\"\\n\\u00e9 \\ud83d\\ude00" # why', 'Say "hi" é 😀'),
        ('description: "Say "hi" first"', 'Say "hi" first'),
        ('description: "Refund" or "void"', '"Refund" or "void"'),
        ('description: "Match \\d+"', "Match \\d+"),
        ("description: 'It''s on'", "It's on"),
        ("description: 'It's on'", "It's on"),
        ('description: "Refund\n  it: now"', "Refund it: now"),
        ("Description :\tRefund it  ", "Refund it"),
        ("  name: x\n  description: Refund it", "Refund it"),
        ("metadata:\n  description: inner\ndescription: outer", "outer"),
        ("allowed-tools: Bash(git add:*), 'Read\ndescription: Refund it", "Refund it"),
        ("description:", ""),
        ("description: Refund it\n", "Refund it"),
        ("description: Refund\nan order", "Refund an order"),
        ('description: "Refund\nStripe orders"', "Refund Stripe orders"),
        ("description: |\n  Refund\n\n  it\ntools:\n- Read\n", "Refund it"),
    ],
)
@pytest.mark.parametrize("file_format", ["plain", "windows"])
def test_irregular_frontmatter_gives_the_intended_description(
    tmp_path, frontmatter, description, file_format
):
    text = f"---\n{frontmatter}\n---\n{BODY}\n"
    path = tmp_path / "refund.md"
    path.write_bytes(
        (text if file_format == "plain" else "\ufeff" + text.replace("\n", "\r\n")).encode()
    )
    fields, problems = read_metadata(str(path))
    assert (fields["description"], problems) == (description, [])


@pytest.mark.parametrize(
    "text",
    [
        f"# Refund\n\n{BODY}",
        f"{BODY}\n---\ndescription: {BODY}\n---\n",
        f"---\ndescription: Refund\n{BODY} here",
        f"---\ndescription: Refund\n\n# Title\n\n{BODY}\n\n---\n",
        f"---\nname: x\n\n```\ndescription: {BODY}\n---\n```",
        f"<purpose>\nRefund\n\n<process>\n{BODY}\n</process>\n<purpose>x</purpose>",
        f"<purpose>\n{BODY}",
        f"---\ndescription: Deploy the app\nRun deploy.sh with {BODY}\n\n---\nmore",
        f"---\ndescription: Deploy the app\nRun deploy.sh with {BODY}\n---\nmore",
        f"---\ndescription: Deploy\n- run {BODY}\n\n---\nmore",
        f"---\ndescription: Deploy\n\n    {BODY}\n\n---\nmore",
        f"---\nname: x\n\nDescription: {BODY}\n\n---\nmore",
        f"---\nname: x\n\nWrite it so.\ndescription: {BODY}\n\n---\nmore",
        f"---\nname: x\n---\n<template>\n<purpose>\n{BODY}\n</purpose>\n</template>",
        f'Fill <example kind="a">\n<example>\n</example>\n  <purpose>{BODY}</purpose>\n</example>',
        f"<template>\n<when-to-use>{BODY}</when-to-use>",
        f"<!--\n<purpose>{BODY}</purpose>\n-->",
        f"````\n```\n<purpose>{BODY}</purpose>\n```\n````",
        f"Write this:\n\n<purpose>{BODY}</purpose>",
        f"```\n<purpose>{BODY}</purpose>\n```",
        "text\n" * 40 + f"<purpose>{BODY}</purpose>",
    ],
)
def test_body_is_never_stored(workspace, cache_directory, text):
    workspace.write("in/refund.md", text.encode())
    workspace.write("in/broken.toml", f'prompt = """\ndescription = "{BODY}"\n')
    descriptions, discovery = discover_descriptions(workspace, "in")
    assert list(descriptions) == ["broken", "refund"]
    assert BODY not in repr((discovery.skills, discovery.diagnostics, discovery.encode()))
    cache_files = [path.read_bytes() for path in (cache_directory / "skillc" / "index").iterdir()]
    assert cache_files and not any(BODY.encode() in content for content in cache_files)


def test_every_kind_is_found_in_the_harness_directories(workspace, home):
    blocks = (
        "# Ledger <month>\n<role>\nClerk\n</role>\n"
        "<purpose>\nCheck ledgers\n</purpose>\n\n<when-to-use>\n- Closing a month\n</when-to-use>"
    )
    workspace.write(home / ".claude/commands/money/ledger.md", blocks)
    workspace.write(home / ".claude/commands/bare.md", BODY)
    workspace.write(home / ".gemini/commands/git/sign.toml", 'description = "Sign"\nprompt = "x"')
    workspace.write(
        home / ".config/devin/skills/notes/SKILL.md", SKILL_TEMPLATE.format("other", "Notes")
    )
    workspace.write(".github/skills/lint/SKILL.md", SKILL_TEMPLATE.format("lint", "Lint"))
    workspace.write(".github/skills/lint/references/more.md", SKILL_TEMPLATE.format("more", "More"))
    workspace.write_skill("states: {A: {description: inner}}\ndescription: Loop # comment")
    workspace.write("skills/demo/states/a.md", BODY)
    descriptions, discovery = discover_descriptions(workspace)
    assert descriptions == {
        "bare": "",
        "demo": "Loop",
        "git:sign": "Sign",
        "ledger": "Check ledgers",
        "lint": "Lint",
        "notes": "Notes",
    }
    ledger = discovery.skills[3]
    assert (ledger["source"], ledger["command"]) == ("money/ledger.md", "money:ledger")
    assert ledger["when_to_use"].startswith("Closing a month")
    assert list_diagnostic_codes(discovery) == [("no-description", "bare.md")]


def test_ancestor_directories_and_claude_config_dir_are_searched(workspace, monkeypatch):
    workspace.write("web/.claude/skills/near/SKILL.md", SKILL_TEMPLATE.format("near", "Near"))
    workspace.write("config/commands/moved.md", SKILL_TEMPLATE.format("moved", "Moved"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(workspace.path / "config"))
    monkeypatch.chdir(workspace.write("web/src/x", "").parent)
    assert list(discover_descriptions(workspace)[0]) == ["moved", "near"]


@pytest.mark.parametrize(
    ("harness", "variable"),
    [
        ("claude", "CLAUDE_CONFIG_DIR"),
        ("gemini", "GEMINI_CLI_HOME"),
        ("copilot", "COPILOT_HOME"),
        ("cline", "CLINE_DIR"),
        ("devin", "XDG_CONFIG_HOME"),
    ],
)
def test_synced_skills_in_an_overridden_directory_are_found(workspace, tmp_path, harness, variable):
    workspace.copy_example("red-green")
    environment = {variable: str(tmp_path / "moved")}
    (row,) = workspace.run_json("sync", "--client", harness, env=environment)["skills"]
    assert row["path"].startswith(environment[variable])
    workspace.write(f"{row['path']}-too/SKILL.md", SKILL_TEMPLATE.format("beside", "Beside"))
    skills = workspace.run_json("index", env=environment)["skills"]
    assert [skill["name"] for skill in skills] == ["red-green", "red-green-too"]


def test_clashes_are_qualified_or_reported(workspace, home):
    workspace.write(home / ".claude/commands/money/refund.md", SKILL_TEMPLATE.format("x", "Money"))
    workspace.write(home / ".claude/commands/shop/refund.md", SKILL_TEMPLATE.format("x", "Shop"))
    workspace.write(".claude/commands/refund.md", SKILL_TEMPLATE.format("x", "Top"))
    workspace.write(home / ".claude/skills/lint/SKILL.md", SKILL_TEMPLATE.format("lint", "User"))
    workspace.write(".claude/skills/lint/SKILL.md", SKILL_TEMPLATE.format("lint", "Project"))
    descriptions, discovery = discover_descriptions(workspace)
    assert descriptions == {
        "lint": "User",
        "money:refund": "Money",
        "refund": "Top",
        "shop:refund": "Shop",
    }
    assert list_diagnostic_codes(discovery) == [("shadowed-skill", "SKILL.md")]


def test_links_are_followed_and_loops_end(workspace):
    link_target = workspace.write(
        "elsewhere/lint/SKILL.md", SKILL_TEMPLATE.format("lint", "Lint")
    ).parent
    root = workspace.write("in/a/one.md", SKILL_TEMPLATE.format("one", "One")).parent.parent
    for name, target in {
        "lint": link_target,
        "a/up": root,
        "self": "self",
        "gone.md": "no",
    }.items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe.md")
    descriptions, discovery = discover_descriptions(workspace, "in", "elsewhere")
    assert list(descriptions) == ["lint", "one"]
    assert [name for _, name in list_diagnostic_codes(discovery)] == [
        "up",
        "gone.md",
        "pipe.md",
        "self",
    ]


def test_every_unusable_file_is_reported(workspace):
    workspace.write("in/notes.txt", "x")
    workspace.write("in/pyproject.toml", "[project]")
    workspace.write("in/wide.md", "---\ndescription: x\n---".encode("utf-16"))
    workspace.write("in/latin.md", "---\ndescription: café\n---".encode("latin-1"))
    workspace.write("in/bad.toml", 'description = "Kept"\nprompt = """')
    workspace.write("in/bad/skill.yaml", "name: bad-one\nstates: [\ndescription: Also kept")
    workspace.write("in/deep/skill.yaml", "a: " + "[" * 50_000)
    descriptions, discovery = discover_descriptions(workspace, "in")
    assert (descriptions["bad"], descriptions["bad-one"], descriptions["wide"]) == (
        "Kept",
        "Also kept",
        "",
    )
    reported_paths = {
        os.path.relpath(diagnostic["file"], workspace.path) for diagnostic in discovery.diagnostics
    }
    files = {str(path.relative_to(workspace.path)) for path in workspace.path.glob("in/**/*.*")}
    assert reported_paths == files


def test_only_changed_files_are_read_again(workspace):
    paths = [workspace.write(f"in/{name}.md", SKILL_TEMPLATE.format(name, "Old")) for name in "abc"]
    first = discover_descriptions(workspace, "in")[1]
    content = first.encode()
    second = discover_descriptions(workspace, "in")[1]
    assert (first.files_read, second.files_read, second.encode()) == (3, 0, content)
    paths[0].write_text(SKILL_TEMPLATE.format("a", "Newer"))
    descriptions, discovery = discover_descriptions(workspace, "in")
    assert (descriptions["a"], discovery.files_read, b"Newer" in discovery.encode()) == (
        "Newer",
        1,
        True,
    )
    paths[1].unlink()
    assert discover_descriptions(workspace, "in")[1].tables().count == 2


@pytest.mark.parametrize(
    "description", ["Ship it. Rule: tests first", '"Ship" tests first', "[Beta] tests first"]
)
def test_manifests_broken_description_is_reported_and_read_whole(workspace, description):
    workspace.write("in/ship/skill.yaml", f"name: ship\ndescription: {description}\nstates: {{}}\n")
    _, discovery = discover_descriptions(workspace, "in")
    assert "broken-metadata" in repr(discovery.diagnostics) and description in repr(
        discovery.skills
    )
