"""The current plan, and the project profile that matching uses."""

import json

import pytest

from skillc_cli.flows.profile import read_profile
from skillc_cli.flows.project import Project

PLANS = ["02-setup/02-01", "04-billing/04-01", "04.1-hotfix/04.1-01", "05-harbour-map/05-01"]


@pytest.mark.parametrize(
    ("state", "plan"),
    [
        ("Phase: 2 of 3 — Setup\nPlan: 04-01 — Charges", "04-01"),
        ("**Phase:** 2 of 3\n- **Plan:** `04.1-01`", "04.1-01"),
        ("Phase: 2 of 3 (Billing)\nPlan: 1 of 2 in current phase", "04-01"),
        ("Phase: 2 of 3 - billing\nPlan: 2 of 2 in current phase", "04-02"),
        ("Phase: 1 of ? — Billing\nPlan: Not started", "04-02"),
        ("Phase: 3 of 3 (Harbour map) — Planning\nPlan: [None]", "05-01"),
        ("Phase: 1 of 1 — Hotfix", "04.1-01"),
        ("Phase: 2 of 5\nPlan: 1 of 1 in current phase", "02-01"),
        ("Phase: 2 of 3\n## Session\nResume file: .teddy/phases/04-billing/04-01-PLAN.md", "04-01"),
        ("Phase: 2 of 3\n## Session\nResume file: .teddy\\phases\\05-harbour-map\\x.md", "05-01"),
        ("Phase: 3 of 3 (Harbour map)\nResume file: phases/04-billing/04-01-SUMMARY.md", "05-01"),
    ],
)
def test_current_plan_comes_from_the_state(project, state, plan):
    for name in PLANS:
        project.write(f".teddy/phases/{name}-PLAN.md", "")
    project.write(".teddy/phases/04-billing/04-01-SUMMARY.md", "")
    project.write(".teddy/STATE.md", f"---\nphase: 9\n---\n## Current Position\n{state}\n")
    assert project.run_flows("apply")["plan"].endswith(f"/{plan}-PLAN.md")


@pytest.mark.parametrize(
    ("state", "message"),
    [("Plan: 04-07", "has no plan 07 of phase 04-billing"), ("Status: Blocked", "names no phase")],
)
def test_missing_plan_is_not_replaced_by_another(project, state, message):
    project.write(".teddy/STATE.md", state)
    assert message in project.run_flows_text("apply", status=2)


def test_roadmap_has_one_table_per_milestone_and_details_in_any_order(project):
    project.write(
        ".teddy/ROADMAP.md",
        """\
        ## Milestones
        ### v2
        | Phase | Name | Status |
        |---|---|---|
        | 10 | Maps | Not started |
        ### v1
        | Phase | Name | Status |
        |---|---|---|
        | 04 | Billing | ✅ Complete |
        ## Phase Details
        ### Phase 4.1: Hotfix [INSERTED]
        **Objetivo:** Corrigir o Redis
        """,
    )
    loaded_project = Project(".")
    phases = [(str(entry.phase), entry.is_complete) for entry in loaded_project.roadmap]
    assert phases == [("04-billing", True), ("04.1-hotfix", False), ("10-maps", False)]
    assert "Corrigir o Redis" in read_profile(loaded_project)[0].phases


def test_profile_separates_stack_from_out_of_scope_items(project):
    project.write(
        "pyproject.toml",
        """\ufeff[project]
        dependencies = ["psycopg[binary]>=3", "Celery ; python_version > '3'"]
        optional-dependencies = {dev = ["pytest"]}
        [dependency-groups]
        lint = ["ruff", {include-group = "dev"}]
        [tool.poetry.group.docs.dependencies]
        mkdocs = "*"
        """,
    )
    project.write("web/package.json", json.dumps({"devDependencies": {"@nestjs/core": "1"}}))
    project.write("node_modules/package.json", json.dumps({"dependencies": {"vue": "1"}}))
    project.write("package.json", "{broken")
    roadmap = project.read(".teddy/ROADMAP.md")
    project.write(
        ".teddy/ROADMAP.md", roadmap + "\n**Out of scope:**\n- Stripe\n\n**Goal:** Ship\n"
    )
    profile, warnings = read_profile(Project("."))
    assert profile.stack == ["FastAPI", "PostgreSQL", "React"]
    assert profile.out_of_scope == ["Kubernetes", "Stripe"]
    assert "Every endpoint has tests" in profile.goals and "Ship" in profile.phases
    expected = "python psycopg Celery pytest ruff mkdocs node.js @nestjs/core"
    assert profile.dependencies == expected.split()
    assert len(warnings) == 1 and "package.json" in warnings[0]


def test_suggest_ranks_for_the_project_and_omits_decided_skills(project):
    def list_suggestions():
        return {
            suggestion["name"]: suggestion
            for suggestion in project.run_flows("suggest")["suggestions"]
        }

    suggestions = list_suggestions()
    assert set(suggestions) == {
        "fastapi-routes",
        "react-components",
        "ledger-rules",
        "test-patterns",
    }
    top_match = suggestions["fastapi-routes"]
    assert (top_match["confidence"], top_match["priority"]) == ("HIGH", "required")
    assert "FastAPI" in top_match["reason"]
    assert not (project.path / project.FLOWS).exists()

    project.run_flows_text("add", "ledger-rules")
    project.run_flows_text("reject", "fastapi-routes", "--reason", "We have our own rules")
    assert set(list_suggestions()) == {"react-components", "test-patterns"}
    assert "1 rejected earlier" in project.run_flows_text("suggest")
    assert "Debits equal credits" not in project.read(project.FLOWS)


@pytest.mark.parametrize(
    ("text", "is_in_profile"),
    [
        ("## Constraints\n- Must use Terraform", True),
        ("## Goals\n- Rejected plans are shown by Terraform", True),
        ("## Key Decisions\n| Decision | Status |\n|-|-|\n| ~~Pulumi~~ Terraform | Active |", True),
        ("## Key Decisions\n| Decision | Status |\n|-|-|\n| ~~Use Terraform~~ | |", False),
        (
            "## Key Decisions\n| Decision | Status |\n|-|-|\n| Use Terraform | Superseded by 7 |",
            False,
        ),
        ("## Key Decisions\n| Decision | Status |\n|-|-|\n| Use Terraform (reverted) | |", False),
        ("## Key Decisions\n- ~~Use Terraform~~", False),
        ("## Key Decisions\n- Use Terraform — superseded by scripts", False),
        ("## Key Decisions\n### Superseded\n- Use Terraform", False),
        ("## Target Users\nPeople who run Terraform", False),
        ("**Target users:** People who run Terraform", False),
    ],
)
def test_obsolete_and_third_party_technologies_are_not_in_the_profile(project, text, is_in_profile):
    project.write(".teddy/PROJECT.md", f"# Tidewatch\n{text}\n")
    assert ("Terraform" in repr(read_profile(Project("."))[0])) == is_in_profile
