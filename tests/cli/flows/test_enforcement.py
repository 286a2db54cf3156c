"""Which skills are due, `plan`, `apply` and `audit`."""

import os

import pytest

from skillc_cli.harnesses.hooks.events import NO_OPINION
from skillc_cli.harnesses.hooks.flow_stages import run_stage

LEDGER_MAPPING = "backend | ledger-rules | required | always"
LEDGER_TABLE = (
    "| Skill | Priority | Reason |\n|---|---|---|\n| /ledger-rules | required | Edits it |"
)
SECTION_FORMATS = {
    "commands": LEDGER_TABLE,
    "overview": """
        ## Required Skills
        | Skill | Work Type | Usage | Trigger |
        |-------|-----------|-------|---------|
        | ledger-rules | backend | Apply to all postings | always |

        ## Recommended Skills
        | Skill | Work Type | Usage | Trigger |
        |-------|-----------|-------|---------|

        ## Notes
        - Skills sourced from .teddy/FLOWS.md
    """,
    "paul": """
        <!-- Filled in from SPECIAL-FLOWS.md
        | /old | required | | ○ | -->
        ## Required Skills [only if configured]

        | Skill | Priority | When to Invoke | Loaded? |
        |-------|----------|----------------|---------|
        | /ledger-rules | required | Before posting | ✓ (this session) |
        | /a11y | optional | | ○ |
        | (none) | — | — | — |
        | Design review by hand | n/a | | — |
        | /seo | — | | ○ |

        **BLOCKING:** Required skills MUST be loaded before APPLY proceeds.

        ## Skill Invocation Checklist
        - [ ] /ledger-rules loaded
    """,
    "typed by hand": """
        **Required**

        USAGE   |  skill
        :------ | -----:
        Postings | **`Ledger-Rules`** (money)
    """,
}


def format_task(files, action="", role="dev"):
    return f'<task role="{role}">\n<name>Do it</name>\n<files>{files}</files>\n<action>{action}</action>\n</task>\n'


@pytest.mark.parametrize(
    ("plan", "expected_work_types"),
    [
        (format_task("tide/refund.py"), "backend"),
        (format_task("web/Map.tsx", "Fetch the berths from the API"), "frontend"),
        (
            format_task(
                "app/routes/refunds.tsx", "Add POST API endpoint that writes to the database"
            ),
            "backend frontend",
        ),
        (
            format_task("app/routes/refunds.tsx", "Show refunds and add an endpoint"),
            "backend frontend",
        ),
        (format_task("api/page.py", "Build the Streamlit UI"), "backend frontend"),
        (format_task("README.md", "Describe the API"), "content"),
        (format_task("tests/test_refund.py"), "testing"),
        (format_task("Dockerfile"), "devops"),
        (format_task("tide/login.py", "Add tests too"), "backend security testing"),
        (format_task("", "Add an endpoint"), "backend"),
        (format_task("src/format.ts"), "backend frontend"),
        (format_task("src/format.ts", role="frontend-dev"), "frontend"),
        (
            format_task("web/Map.tsx") + '<task type="checkpoint:decision">\nWhich?\n</task>',
            "frontend",
        ),
        (
            "---\nteam:\n  roles:\n  - {name: dev, domain: devops}\n---\n" + format_task("x.cfg"),
            "devops",
        ),
        ("---\nfiles_modified: [Dockerfile]\n---\n" + format_task("a.css"), "frontend devops"),
        ("## Objective\nx\n## Tasks\n" + format_task("a.css"), "frontend"),
        ("## Tasks\n### Task 1: Style\nEdit `a.css`.\n### Task 2\nEdit b.go", "backend frontend"),
        (format_task("a.css", "Check it with /content first"), "frontend content"),
        # If a task's domain is unknown, every skill is due.
        (format_task("notes.xyz", "Tidy up"), "backend frontend testing devops content security"),
        ("", "backend frontend testing devops content security"),
    ],
)
def test_skills_are_due_by_the_domains_of_the_tasks(project, plan, expected_work_types):
    work_types = "backend frontend testing devops content security other".split()
    project.write_flows_file(
        *(f"{work_type} | {work_type} | required | always" for work_type in work_types)
    )
    assert set(project.get_due_skills(project.write("PLAN.md", plan))) == {
        *expected_work_types.split(),
        "other",
    }


def test_triggers_and_overrides_determine_the_due_skills(project):
    project.write_flows_file(
        LEDGER_MAPPING,
        "backend | on-request | required | manual",
        "frontend | now | recommended | Phase specific",
        "backend | later | required | phase-specific",
        "backend | never | required | phase-specific",
        "testing | raised | optional | always",
        overrides=["04-billing | now, raised (required); /extra |", "05-map | later (required) |"],
    )
    assert project.get_due_skills() == {
        "ledger-rules": "required",
        "on-request": "recommended",
        "now": "recommended",
        "raised": "required",
        "extra": "required",
    }
    assert "never is phase-specific, but no override names it" in project.run_flows_text("plan")


@pytest.mark.parametrize(
    ("cell", "applies"),
    [
        *((cell, True) for cell in ("4", "04", "4 (Billing)", "Phase 4", "billing", "3, 4", "3-5")),
        *((cell, False) for cell in ("14", "40-billing", "4.1", "05-billing", "1-3", "5+")),
        *((cell, True) for cell in ("3+", "3 onwards", "1, 3 and later", "3, Billing", "all")),
        *((cell, False) for cell in ("Harbour map", "5 (onwards)", "4.1 to 6")),
    ],
)
def test_override_names_its_phase_in_any_form(project, cell, applies):
    project.write_flows_file(overrides=[f"{cell} | pci-scan (required) | Card data"])
    assert ("pci-scan" in project.get_due_skills()) == applies


@pytest.mark.parametrize("format_name", SECTION_FORMATS)
def test_apply_reads_each_section_format_and_write_extends_it(project, format_name):
    project.write_flows_file(LEDGER_MAPPING)
    project.add_skills_section(SECTION_FORMATS[format_name])
    before = project.read(project.PLAN)
    assert [skill["name"].lower() for skill in project.run_flows("apply")["skills"]] == [
        "ledger-rules"
    ]
    assert not project.run_flows("plan", "--write")["written"]

    project.write_flows_file(LEDGER_MAPPING, "testing | test-patterns | required | always")
    assert project.get_blocking_gaps() == {"test-patterns": "missing"}
    project.run_flows_text("plan", "--write")
    project.run_flows_text("apply")
    after = project.read(project.PLAN).splitlines()
    assert [line for line in after if "test-patterns" not in line] == before.splitlines()


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        (None, "missing"),
        ("No specialized flows configured.", "missing"),
        ("We will use ledger-rules throughout.", "missing"),
        (LEDGER_TABLE.replace("ledger-rules", "ledger-rules-2"), "missing"),
        (LEDGER_TABLE.replace("required", "n/a"), "missing"),
        (f"<!--\n{LEDGER_TABLE}\n-->", "missing"),
        (f"```\n{LEDGER_TABLE}\n```", "missing"),
        (LEDGER_TABLE.replace("required", "optional"), "demoted"),
        (SECTION_FORMATS["overview"].replace("## Required", "## Recommended"), "demoted"),
        *(
            (LEDGER_TABLE.replace("Edits it", placeholder), "no-usage")
            for placeholder in ("", "—", "TBD", "[Why]", "{x}")
        ),
        (SECTION_FORMATS["overview"].replace("Apply to all postings", ""), "no-usage"),
        ("| Skill |\n|---|\n| ledger-rules |", "no-usage"),
    ],
)
def test_apply_blocks_and_write_repairs(project, body, problem):
    project.write_flows_file(LEDGER_MAPPING)
    if body:
        project.add_skills_section(body)
    assert project.get_blocking_gaps() == {"ledger-rules": problem}
    project.run_flows_text("plan", "--write")
    assert "ledger-rules (required)" in project.run_flows_text("apply")
    assert "No specialized" not in project.read(project.PLAN)
    assert ("Edits it" in project.read(project.PLAN)) == ("Edits it" in (body or ""))


@pytest.mark.parametrize("quote", ["indented", "column 0", "fenced", "fenced outside", "comment"])
def test_quoted_skills_section_is_ignored(project, quote):
    project.write_flows_file(LEDGER_MAPPING)
    block = f"<skills>\n{LEDGER_TABLE}\n</skills>\n"
    inner = f"{format_task('a.py')}{block}"
    plan = {
        "indented": format_task("a.py", "\n    " + inner.replace("\n", "\n    ")),
        "column 0": format_task("a.py", f"Write:\n{block}"),
        "fenced": format_task("a.py", f"\n````md\n```\n{inner}````\n"),
        "fenced outside": f"{format_task('a.py')}~~~xml\n{block}~~~\n",
        "comment": f"{format_task('a.py')}<!--\n{block}-->\n",
    }[quote]
    project.write(project.PLAN, plan.encode())
    assert project.get_blocking_gaps() == {"ledger-rules": "missing"}
    project.run_flows_text("plan", "--write")
    project.run_flows_text("apply")
    assert block.splitlines()[3] in project.read(project.PLAN)


def test_unclosed_fence_in_a_task_does_not_hide_the_skills_section(project):
    project.write_flows_file(LEDGER_MAPPING)
    plan = (
        format_task("a.py", "\n  ```\n  x = 1\n")
        + f"<skills>\n{LEDGER_TABLE}\n</skills>\n```\ny\n```\n"
    )
    project.run_flows_text("apply", project.write("PLAN.md", plan.encode()))


def test_recommended_skills_warn_and_optional_ones_are_silent(project):
    project.write_flows_file(
        "backend | wise | recommended | always", "backend | nice | optional | always"
    )
    output = project.run_flows_text("apply")
    assert "warning: recommended skill wise" in output and "nice" not in output
    assert "Optional skills that are available: nice" in project.run_flows_text("plan")


def test_without_flows_only_the_plans_own_rows_are_checked(project):
    project.run_flows_text("apply")
    project.write(project.FLOWS, "")
    assert "FLOWS.md is empty" in project.run_flows_text("apply")
    project.add_skills_section(LEDGER_TABLE.replace("Edits it", ""))
    assert project.get_blocking_gaps() == {"ledger-rules": "no-usage"}


def test_write_adds_the_section_and_changes_nothing_else(project):
    project.write_flows_file(LEDGER_MAPPING)
    path = project.path / project.PLAN
    path.chmod(0o640)
    before, files = project.read(project.PLAN), set(project.path.rglob("*"))
    section = project.run_flows("plan")["section"]
    assert project.read(project.PLAN) == before
    project.run_flows_text("plan", "--write")
    assert project.read(project.PLAN) == before.replace(
        "<boundaries>", f"{section}\n\n<boundaries>"
    )
    assert "| ledger-rules | backend | Use in task 1 | always |" in section
    assert (set(project.path.rglob("*")), path.stat().st_mode & 0o777) == (files, 0o640)


def test_write_removes_stale_generated_rows_and_keeps_edited_rows(project):
    project.write_flows_file(LEDGER_MAPPING, "testing | test-patterns | required | always")
    project.run_flows_text("plan", "--write")
    project.write(
        project.PLAN, project.read(project.PLAN).replace("Use in task 2", "For edge cases")
    )
    project.write_flows_file()
    section = project.run_flows("plan", "--write")["section"]
    assert "ledger-rules" not in section and "For edge cases" in section


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        ("<skills>\n</skills>\n<skills>\n</skills>", "PLAN.md:3: a second <skills> section"),
        ("x\n<skills>\n", "PLAN.md:2: this <skills> is never closed"),
        ("<task>\n<skills>\n</skills>", "PLAN.md:1: this <task> is never closed"),
        ("é".encode("cp1252"), "not UTF-8"),
        ("<skills>".encode("utf-16-le"), "not UTF-8"),
        pytest.param(
            f"<skills>\n{LEDGER_TABLE}" + "\n| a |" * 1000 + "\n</skills>",
            "1,000 skills",
            id="many",
        ),
        pytest.param(b"x" * (8 * 2**20 + 1), "which is the limit", id="large"),
    ],
)
def test_plan_that_cannot_be_read_does_not_pass(project, plan, message):
    assert message in project.run_flows_text("apply", project.write("PLAN.md", plan), status=2)


def test_plan_is_checked_against_its_own_project_and_phase(project, tmp_path, monkeypatch):
    project.write_flows_file(overrides=["08 | eight |", "4 | four |"])
    path = project.write(".teddy/phases/08-x/08-01-PLAN.md", format_task("a.py"))
    monkeypatch.chdir(tmp_path)
    assert project.get_blocking_gaps(path) == {"eight": "missing"}
    assert project.get_blocking_gaps("08-01", "--workspace", project.path) == {"eight": "missing"}


def test_paul_projects_are_read_and_updated(project):
    project.convert_to_paul()
    project.write(
        project.FLOWS,
        """\
        # Specialized Flows

        **Project:** tidewatch
        **Last Updated:** 2026-05-04

        ---

        ## Project-Level Dependencies

        | Work Type | Skill/Command | Priority | When Required |
        |-----------|---------------|----------|---------------|
        | API endpoints | /ledger-rules | required | Before posting money |
        | React components | /frontend-design | required | Manual layout work |
        | Haggling | /bargain | optional | |
        | {{work_type}} | {{/skill-name}} | required | {{trigger_condition}} |

        - `required` - Gap documented if not invoked

        ---

        ## Phase Overrides

        | Phase | Additional Skills | Notes |
        |-------|-------------------|-------|
        | 4 (Billing) | /pci:scan | Card data |
        | [None yet] | - | - |

        ## Verification Checklist

        | Expected Skill | Invoked? | Gap? | Notes |
        |----------------|----------|------|-------|
        | /skill-name | ✓/○ | Yes/- | |
        """,
    )
    roadmap = project.read(".paul/ROADMAP.md") + "\n**Required Skills:** /audit (a, b), /a11y\n"
    project.write(".paul/ROADMAP.md", f"---\ndescription: x\n---\n{roadmap}")
    project.write(project.PLAN, "<context>\n</context>\n" + format_task("tide/refund.py"))
    assert set(project.get_blocking_gaps()) == {"ledger-rules", "pci:scan", "audit", "a11y"}
    section = project.run_flows("plan", "--write")["section"]
    assert "| /ledger-rules | required | Before posting money | ○ |" in section
    assert project.read(project.PLAN).startswith("<context>\n</context>\n\n<skills>")
    assert project.run_flows("apply")["warnings"] == []

    project.run_flows_text("add", "test-patterns", "--priority", "required")
    project.run_flows_text("reject", "/pci:scan", "--reason", "No cards")
    assert "| testing | /test-patterns | required | always |" in project.read(project.FLOWS)
    listed = project.run_flows("list")
    assert (listed["overrides"], listed["rejected"][0]["name"]) == ([], "pci:scan")
    assert not os.path.exists(".teddy")


def test_audit_compares_the_phase_with_the_plan_and_installed_skills(project):
    assert "no flows are configured" in project.run_flows_text("audit", status=2)
    project.write_flows_file(LEDGER_MAPPING, "testing | test-patterns | optional | always")
    project.add_skills_section(LEDGER_TABLE)
    assert "[PASS]" in project.run_flows_text("audit")
    project.write_flows_file(
        LEDGER_MAPPING,
        "frontend | react-components | required | always",
        "testing | test-patterns | optional | always",
        overrides=["4 | pci-scan (required) |", "5 | maps (required) |"],
    )
    audit = project.run_flows("audit")
    assert {row["name"]: row["status"] for row in audit["skills"]} == {
        "ledger-rules": "configured",
        "react-components": "MISSING",
        "pci-scan": "MISSING",
        "test-patterns": "not used",
    }
    assert audit["not_installed"] == ["pci-scan", "maps"]
    assert "Required: 1/3 configured" in project.run_flows_text("audit")
    os.remove(project.PLAN)
    assert "no plan yet" in project.run_flows_text("audit")


def test_only_the_apply_stage_blocks_a_hook(project):
    stages, directory = ("plan", "apply", "unify"), str(project.path)
    assert [run_stage(stage, directory) for stage in stages] == [NO_OPINION] * 3
    project.write_flows_file(LEDGER_MAPPING)
    verdicts = [run_stage(stage, directory, f"@{project.PLAN} quickly") for stage in stages]
    assert [bool(verdict.denial) for verdict in verdicts] == [False, True, False]
    assert all("ledger-rules" in verdict.denial + verdict.context for verdict in verdicts)
    project.write(project.FLOWS, b"\xff")
    assert [bool(run_stage(stage, directory).denial) for stage in stages] == [False, True, False]
