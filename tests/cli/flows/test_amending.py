"""`add`, `reject` and `list`, on manually edited files."""

import datetime
import subprocess

import pytest

from support import SKILLC

EDITED_FLOWS = """\
# Flows: tidewatch

Configured: 2026-05-04
Last Updated: 2026-05-06 (by the café team)
Skills: 1 required, 0 recommended, 0 optional

Our own words.\x20\x20

## Discovered Skills
| Skill | Description | Category | Source |
|---|---|---|---|
| test-patterns | Reworded by hand | other | test-patterns.md |

## Project Mappings
| Skill          | Owner | PRIORITY     | Work Type | Trigger |
|:---------------|-------|--------------|-----------|---------|
| `ledger-rules` | a \\| b | **Required** | backend   | always  | <!-- keep -->
| {skill_name}   |       | {priority}   |           |         |

## Phase Overrides
| Phase | Additional Skills | Notes |
|---|---|---|
| 04-billing | pci-scan (required), a11y (optional) | Card data |

## Ideas
| Skill | Priority | Work Type |
|---|---|---|
| someday | required | other |

## Amendment History
| Date | Change | Reason |
|---|---|---|
| 2026-05-06 | Added pci-scan | Audit finding |"""
TRANSFORMS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
}


def list_mappings(project):
    return {
        mapping.pop("name"): list(mapping.values())
        for mapping in project.run_flows("list")["mappings"]
    }


def test_add_creates_the_flows_file(project):
    assert "no flows are configured" in project.run_flows_text("list", status=2)
    project.run_flows_text(
        "add", "ledger-rules", "--work-type", "backend", "--priority", "Required"
    )
    text, today = project.read(project.FLOWS), datetime.date.today()
    assert [line[3:] for line in text.splitlines() if line.startswith("## ")] == [
        "Discovered Skills",
        "Project Mappings",
        "Rejected Suggestions",
        "Phase Overrides",
        "Verification Checklist",
        "Amendment History",
    ]
    assert text.startswith(f"# Flows: tidewatch\n\nConfigured: {today}\nLast Updated: {today}\n")
    assert "Skills: 1 required, 0 recommended, 0 optional" in text
    assert "| backend | money/ledger-rules.md |" in text
    assert f"| {today} | Added ledger-rules (backend, required, always) |" in text


@pytest.mark.parametrize("form", TRANSFORMS)
def test_add_keeps_every_other_byte(project, form):
    project.write(project.FLOWS, TRANSFORMS[form](EDITED_FLOWS).encode())
    project.run_flows_text("add", "test-patterns", "--reason", "Asked for")
    today = str(datetime.date.today())
    expected = EDITED_FLOWS.replace("2026-05-06 (by", f"{today} (by").replace(
        "0 recomm", "1 recomm"
    )
    row = "| test-patterns |  | recommended | testing | always |"
    expected = expected.replace("\n\n## Phase", f"\n{row}\n\n## Phase")
    expected += f"\n| {today} | Added test-patterns (testing, recommended, always) | Asked for |\n"
    assert project.read(project.FLOWS) == TRANSFORMS[form](expected)
    assert project.run_flows("add", "test-patterns")["changes"] == []
    assert project.read(project.FLOWS) == TRANSFORMS[form](expected)


def test_add_changes_only_the_cells_that_differ(project):
    project.write(project.FLOWS, EDITED_FLOWS)
    project.run_flows_text("add", "ledger-rules", "--trigger", "manual")
    row = "| `ledger-rules` | a \\| b | **Required** | backend   | manual  | <!-- keep -->"
    assert row in project.read(project.FLOWS)
    assert list_mappings(project) == {"ledger-rules": ["backend", "required", "manual"]}


@pytest.mark.parametrize(
    "argument",
    [
        "/ledger-rules",
        "LEDGER-RULES",
        "money:ledger-rules",
        ".claude/commands/money/ledger-rules.md",
    ],
)
def test_add_takes_a_name_a_command_or_a_path(project, argument):
    assert project.run_flows("add", argument)["warnings"] == []
    assert list(list_mappings(project)) == ["ledger-rules"]


def test_unknown_skill_causes_a_warning_and_is_accepted(project):
    assert 'did you mean "ledger-rules"' in project.run_flows_text("add", "ledger-rule")
    assert list_mappings(project) == {"ledger-rule": ["other", "recommended", "always"]}


def test_reject_removes_a_skill_and_add_restores_it(project):
    project.write(project.FLOWS, EDITED_FLOWS)
    for name in ("ledger-rules", "pci-scan"):
        project.run_flows_text("reject", name, "--reason", "Too slow")
    assert "| 04-billing | a11y (optional) " in project.read(project.FLOWS)
    assert project.get_due_skills() == {"a11y": "optional"}
    project.run_flows_text("add", "ledger-rules")
    assert project.run_flows("list")["rejected"] == [{"name": "pci-scan", "reason": "Too slow"}]
    history = project.read(project.FLOWS).partition("## Amendment History")[2]
    assert all(text in history for text in ("a \\| b", "Reconsidered ledger-rules", "Card data"))


def test_add_for_a_phase_keeps_the_mapping(project):
    project.run_flows_text("add", "react-components", "--priority", "optional")
    project.run_flows_text(
        "add", "react-components", "--phase", "billing", "--priority", "recommended"
    )
    project.run_flows_text("add", "react-components", "--phase", "4", "--priority", "required")
    assert list_mappings(project) == {"react-components": ["frontend", "optional", "always"]}
    assert len(project.run_flows("list")["overrides"]) == 1
    assert project.get_due_skills() == {"react-components": "required"}


def test_user_text_is_escaped_in_table_cells(project):
    reason = "a | b \\| c\n| x | evil | required | always |\n<!-- \x1b[31m"
    project.write(".claude/commands/odd.md", "---\ndescription: '<!-- | [a](b)'\n---\n")
    project.run_flows_text("reject", "odd", "--reason", reason)
    project.run_flows_text("add", "ledger-rules", "--reason", "a -->")
    listing = project.run_flows("list")
    assert listing["rejected"][0]["reason"] == " ".join(reason.replace("\x1b", " ").split())
    assert list(list_mappings(project)) == ["ledger-rules"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["frobnicate"], "it has suggest, add, reject, list, audit, plan, apply, unify"),
        (["add"], "needs a skill's name"),
        (["add", "x", "--priority", "must"], "one of required, recommended, optional"),
        (["add", "x", "--work-type", ""], "one of design"),
        (["add", "a, b"], "cannot be the name"),
        (["add", "{x}"], "cannot be the name"),
        (["add", "x", "--phase", "Nowhere"], "no phase named"),
        (["reject", "x"], "needs a reason"),
        (["apply", "--write"], "takes no --write"),
        (["apply", "absent.md"], "absent.md: No such file"),
        (["unify", "--since", "noon"], "--since cannot be"),
    ],
)
def test_bad_usage_writes_nothing(project, arguments, message):
    assert message in project.run_flows_text(*arguments, status=2)
    assert not (project.path / project.FLOWS).exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("**Required**", "requried", ':17: ledger-rules has the priority "requried"'),
        ("PRIORITY", "Urgency", "needs the columns Skill and Priority"),
        (
            "## Phase Ov",
            "### Tests\n| x | | required | testing |\n## Phase Ov",
            "needs the columns",
        ),
        ("Our own words.", "<<<<<<< HEAD", "merge conflict"),
        ("| 04-billing |", "| |", "names no phase"),
        (EDITED_FLOWS, "ledger-rules: required", "has no"),
    ],
    ids=range(6),
)
def test_malformed_flows_file_fails_commands_and_is_not_changed(project, old, new, message):
    text = EDITED_FLOWS.replace(old, new)
    project.write(project.FLOWS, text)
    for arguments in (["apply"], ["add", "x"], ["plan", "--write"]):
        assert message in project.run_flows_text(*arguments, status=2)
    assert message in project.run_flows_text("unify")
    assert project.read(project.FLOWS) == text


@pytest.mark.parametrize(
    "transform",
    [
        lambda text: text.replace("\n| `ledger", "\n\nA remark.\n\n| `ledger"),
        lambda text: text.replace("\n|", "\n  |").replace(" ", "\u00a0", 3),
        lambda text: text.replace(
            "|:---------------|-------|--------------|-----------|---------|\n", ""
        ),
        lambda text: text.replace("## Project Mappings", "## Mapeamentos").replace("someday", "—"),
        lambda text: text.replace("## Project Mappings", "\nPROJECT MAPPINGS\n---"),
        lambda text: text.replace("## Project Mappings", "").replace("someday", "—"),
        lambda text: text.replace("Our own words.", "```\n<!--"),
        lambda text: text.replace("`ledger-rules`", "[ledger-rules](x.md)"),
    ],
)
def test_required_skill_is_found_however_its_table_was_typed(project, transform):
    project.write(project.FLOWS, transform(EDITED_FLOWS).encode())
    assert set(project.get_blocking_gaps()) == {"ledger-rules", "pci-scan"}


def test_write_preserves_a_symlink(project):
    shared = project.write("shared.md", EDITED_FLOWS)
    (project.path / project.FLOWS).symlink_to(shared)
    project.run_flows_text("add", "test-patterns")
    assert "Added test-patterns" in shared.read_text()


def test_concurrent_writers_lose_nothing(project):
    names = [f"skill-{number}" for number in range(6)]
    writers = [
        subprocess.Popen([SKILLC, "flows", "add", name], stdout=subprocess.DEVNULL)
        for name in names
    ]
    assert [writer.wait() for writer in writers] == [0] * 6
    assert sorted(list_mappings(project)) == names


def test_non_ascii_text_is_preserved_in_an_ascii_locale(project):
    ascii_locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    project.write(project.FLOWS, EDITED_FLOWS)
    project.run_json("flows", "add", "révision", "--reason", "déjà vu", env=ascii_locale)
    assert "| Added révision (other, recommended, always) | déjà vu |" in project.read(
        project.FLOWS
    )
