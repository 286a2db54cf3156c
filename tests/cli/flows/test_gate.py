"""Plans that `apply` must block, and text that `plan --write` must preserve."""

import pytest

LEDGER_MAPPING = "backend | ledger-rules | required | always"
REVIEW_MAPPING = "backend | review | required | always"
LEDGER_TABLE = "| Skill | Reason |\n|-|-|\n| ledger-rules | Posts refunds |"
PRIORITY_TABLE = "| Skill | Priority | Reason |\n|-|-|-|\n| /{} | {} | {} |"


@pytest.fixture
def name_clash_project(project):
    project.write(".claude/commands/review.md", "---\ndescription: Review the API\n---\n")
    project.write(".claude/commands/ui/review.md", "---\ndescription: Review the UI\n---\n")
    project.write_flows_file(REVIEW_MAPPING)
    return project


def list_mappings(project):
    return {
        mapping["name"]: mapping["work_type"] for mapping in project.run_flows("list")["mappings"]
    }


@pytest.mark.parametrize(
    ("required_name", "listed_name"), [("review", "ui:review"), ("ui:review", "review")]
)
def test_skill_does_not_match_another_of_the_same_short_name(
    name_clash_project, required_name, listed_name
):
    name_clash_project.write_flows_file(REVIEW_MAPPING.replace("review", required_name))
    name_clash_project.add_skills_section(
        PRIORITY_TABLE.format(listed_name, "required", "Look it over")
    )
    assert name_clash_project.get_blocking_gaps() == {required_name: "missing"}
    name_clash_project.run_flows_text("plan", "--write")
    assert len(name_clash_project.run_flows("apply")["skills"]) == 2


def test_add_and_reject_ignore_another_skill_of_the_same_short_name(name_clash_project):
    name_clash_project.run_flows_text("add", "ui:review", "--work-type", "frontend")
    assert list_mappings(name_clash_project) == {"review": "backend", "ui:review": "frontend"}
    name_clash_project.write_flows_file(REVIEW_MAPPING)
    name_clash_project.run_flows_text("reject", "ui:review", "--reason", "No UI")
    assert list_mappings(name_clash_project) == {"review": "backend"}


def test_source_column_resolves_a_short_name(project):
    project.write(".claude/commands/ui/review.md", "---\ndescription: Review the UI\n---\n")
    project.run_flows_text("add", "review", "--work-type", "frontend")
    project.write(".claude/commands/api/review.md", "---\ndescription: Review the API\n---\n")
    project.run_flows_text("add", "api:review", "--work-type", "backend")
    assert list_mappings(project) == {"review": "frontend", "api:review": "backend"}


def test_prefix_that_names_the_same_skill_is_ignored(project):
    project.write_flows_file(LEDGER_MAPPING)
    project.add_skills_section(
        PRIORITY_TABLE.format("money:ledger-rules", "required", "Posts refunds")
    )
    project.run_flows_text("apply")


@pytest.mark.parametrize(
    "cell", ["Biling", "Bill", "3 until launch", "after 3", "3/4", "3, Biling", "03-a to 05-b"]
)
def test_unrecognized_phase_of_a_required_skill_is_an_error(project, cell):
    project.write_flows_file(overrides=[f"{cell} | pci-scan (required) |"])
    message = f'FLOWS.md:12: pci-scan is for the phase "{cell}"'
    assert message in project.run_flows_text("apply", status=2)
    assert message in project.run_flows_text("unify")
    assert not project.run_flows("audit")["passed"]
    project.write_flows_file(overrides=[f"{cell} | pci-scan (recommended) |"])
    assert message in project.run_flows_text("apply")


def test_plan_without_a_phase_does_not_skip_overrides(project):
    project.write(".teddy/STATE.md", "")
    plan = project.write("PLAN.md", "Tidy up")
    project.write_flows_file(overrides=["4 | pci-scan |"])
    assert "add `phase:`" in project.run_flows_text("apply", plan, status=2)
    project.write_flows_file(overrides=["all | pci-scan |"])
    assert project.get_blocking_gaps(plan) == {"pci-scan": "missing"}


def test_setting_a_priority_for_one_phase_keeps_an_open_range(project):
    project.write_flows_file(overrides=["3+ | pci-scan (required) |"])
    project.run_flows_text("add", "pci-scan", "--phase", "4", "--priority", "optional")
    assert "| 3+ | pci-scan (required) |" in project.read(project.FLOWS)


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("pci-scan (recommended), if time allows", '"if time allows" is no known skill'),
        ("pci-scan optional", '"pci-scan optional" is no known skill'),
        ("pci-scan (not required)", 'pci-scan has the priority "not required"'),
        ("pci-scan (optinal)", 'pci-scan has the priority "optinal"'),
        ("/pci-scan if time allows", 'pci-scan has the priority "if time allows"'),
    ],
)
def test_free_text_in_an_override_is_an_error(project, cell, message):
    project.write_flows_file(overrides=[f"4 | {cell} |"])
    assert f"FLOWS.md:12: {message}" in project.run_flows_text("apply", status=2)


def test_override_may_have_a_note_a_spaced_name_or_strikethrough(project):
    project.write_flows_file(
        overrides=["4 | /pci-scan (card data), Hand check (optional), ~~old~~ |"]
    )
    assert project.get_due_skills() == {"pci-scan": "required", "Hand check": "optional"}


@pytest.mark.parametrize(
    "body",
    [
        *(f"## {title}\n{LEDGER_TABLE}" for title in ("Skills Not Required", "Skipped", "Someday")),
        f"## Required Skills\nNone\n### Deferred\n{LEDGER_TABLE}",
        f"## Required Skills\nNone\n\nNot needed:\n\n{LEDGER_TABLE}",
        "## Skipped\n" + PRIORITY_TABLE.format("ledger-rules", "required", "Posts refunds"),
    ],
)
def test_skill_that_is_excluded_is_missing(project, body):
    project.write_flows_file(LEDGER_MAPPING)
    project.add_skills_section(body)
    assert "ledger-rules is not listed as required" in project.run_flows_text("apply", status=1)
    section = project.run_flows("plan", "--write")["section"]
    assert "Posts refunds" in section and section.count("## Required") == 1
    assert project.run_flows("apply")["skills"][0]["usage"] == "Use in task 1"


@pytest.mark.parametrize("priority", ["not required", "skip"])
def test_unknown_priority_is_not_required(project, priority):
    project.write_flows_file(LEDGER_MAPPING)
    project.add_skills_section(PRIORITY_TABLE.format("ledger-rules", priority, "Posts refunds"))
    assert project.get_blocking_gaps() == {"ledger-rules": "missing"}


@pytest.mark.parametrize(
    "usage",
    ["TODO: fill in", "todo - ask", "TBD later", "To be decided", "Skipped here", "N/A: no"],
)
def test_placeholder_usage_blocks_and_is_preserved_by_write(project, usage):
    project.write_flows_file(LEDGER_MAPPING)
    project.add_skills_section(PRIORITY_TABLE.format("ledger-rules", "required", usage))
    assert project.get_blocking_gaps() == {"ledger-rules": "no-usage"}
    project.run_flows_text("plan", "--write")
    assert project.run_flows("apply")["skills"][0]["usage"] == f"Use in task 1 (was: {usage})"


@pytest.mark.parametrize("usage", ["Todo list totals", "Deferred payments go through it"])
def test_usage_may_begin_like_a_placeholder(project, usage):
    project.write_flows_file(LEDGER_MAPPING)
    project.add_skills_section(
        "## Skills for this plan\n" + LEDGER_TABLE.replace("Posts refunds", usage)
    )
    project.run_flows_text("apply")


@pytest.mark.parametrize(
    ("columns", "row"),
    [
        ("", "| ledger-rules | backend | Mine (Owner: Bob) | on merge | <!-- why -->"),
        (" Owner |", "| ledger-rules | backend | Mine | on merge | Bob | <!-- why -->"),
    ],
)
def test_moved_row_keeps_all_its_cells(project, columns, row):
    project.write_flows_file(LEDGER_MAPPING)
    header = "| Skill | Work Type | Usage | Trigger |"
    project.add_skills_section(
        f"## Required Skills\n{header}{columns}\n|-|-|\n\n## Recommended Skills\n{header} Owner |\n|-|-|\n"
        "| ledger-rules | backend | Mine | on merge | Bob | <!-- why -->"
    )
    assert f"{row}\n\n## Recommended" in project.run_flows("plan", "--write")["section"]
    project.run_flows_text("apply")


@pytest.mark.parametrize(
    "edited_cells",
    ["always (Bob: before merge) |", "manual |", "always | Bob |", "always | <!-- x -->"],
)
def test_generated_row_that_was_edited_stays(project, edited_cells):
    project.write_flows_file(LEDGER_MAPPING)
    project.run_flows_text("plan", "--write")
    project.write(project.PLAN, project.read(project.PLAN).replace("always |", edited_cells))
    project.write_flows_file()
    assert edited_cells in project.run_flows("plan", "--write")["section"]


@pytest.mark.parametrize(
    ("plan", "warning", "missing"),
    [
        ("<skills>\n</skills>\n<skills>\n</skills>", "a second <skills> section", 1),
        ("<skills>\n", "never closed", 1),
        (b"\xff", "not UTF-8", 0),
    ],
)
def test_unify_does_not_block_on_a_malformed_plan(project, plan, warning, missing):
    project.write_flows_file(LEDGER_MAPPING)
    path = project.write("PLAN.md", plan)
    assert warning in project.run_flows_text("unify", path)
    assert len(project.run_flows("unify", path)["missing"]) == missing


@pytest.mark.parametrize("headings", ["## Skipped\n### Required Skills", "# Not needed\n## Notes"])
def test_write_adds_no_table_below_an_excluding_heading(project, headings):
    project.write_flows_file(
        "other | ledger-rules | required | always", "other | a11y | recommended | always"
    )
    project.add_skills_section(headings)
    project.run_flows("plan", "--write")
    assert [skill["name"] for skill in project.run_flows("apply")["skills"]] == [
        "ledger-rules",
        "a11y",
    ]
