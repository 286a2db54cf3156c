"""Seeded fuzzing of the Markdown readers and editors. SKILLC_TEST_FUZZ sets the number of rounds."""

import os
import random
from contextlib import suppress

import pytest

from skillc_cli.flows.amendments import Accept, AddToPhase, Amendment, Reject
from skillc_cli.flows.flows_file import FlowsFile
from skillc_cli.flows.markdown import Document, format_row, parse_cells
from skillc_cli.flows.phases import Phase
from skillc_cli.flows.plan import Plan
from skillc_cli.flows.plan_section import update_plan
from skillc_cli.flows.profile import read_profile
from skillc_cli.flows.project import Project
from skillc_cli.flows.requirements import PlanRequirements
from skillc_cli.flows.terms import PRIORITIES
from skillrt.base.errors import SkillError

SEEDS = range(int(os.environ.get("SKILLC_TEST_FUZZ", "300")))
FRAGMENTS = [
    *"| || \\ \\| ``` ~~~ <!-- --> --- # ## ** ( ) [ ] { } , / : - — é 漢 ² ٣ 04 4.1 04-02".split(),
    *"<skills> </skills> <task> </task> <tasks> </tasks> <action> required optional n/a".split(),
    *("\n", "\n\n", "\r", "\r\n", " ", "\t", "\u00a0", "\u2028", "\x0c", "\ufeff", "\x1b"),
    *("\n|---|---|\n", "\n| Skill | Priority | Reason |\n", "\n| /ledger-rules, a | optional |\n"),
    *("\n## Required Skills\n", "\n## Project Mappings\n", "\n### Phase 4: x\n", "\nPhase: "),
    *("\n<skills>none</skills>\n", "\n| Skill |\n|-|\n| ledger-rules |\n", "ledger-rules"),
]


def mutate_lines(text, rng):
    for _ in range(rng.randint(1, 6)):
        lines = text.splitlines(keepends=True) or [""]
        index, other_index = rng.randrange(len(lines)), rng.randrange(len(lines))
        offset = rng.choice([0, rng.randint(0, len(lines[index])), len(lines[index])])
        head, tail = lines[index][:offset], lines[index][offset:]
        fragment = rng.choice(FRAGMENTS)
        lines[index] = rng.choice(
            [
                "",
                head,
                tail,
                lines[other_index] + lines[index],
                head + fragment,
                *[head + fragment + tail] * 3,
            ]
        )
        text = "".join(lines)
    return text


def is_subsequence(before, after):
    remaining = iter(after)
    return all(line in remaining for line in before if line)


@pytest.fixture
def configured_project(project):
    project.run_flows_text("add", "ledger-rules", "--priority", "required")
    project.run_flows_text("add", "test-patterns")
    project.run_flows_text("add", "fastapi-routes", "--priority", "optional")
    project.run_flows_text("add", "pci-scan", "--priority", "required", "--phase", "4")
    project.run_flows_text("reject", "helm-lint", "--reason", "No cluster")
    return project


def test_any_text_round_trips_through_a_table_cell():
    for seed in SEEDS:
        rng = random.Random(seed)
        text = "".join(rng.choices(FRAGMENTS, k=6))
        table = Document(
            f"| A | B |\n|-|-|\n{format_row([text, 'x'])}\n| y | --> |", ""
        ).find_tables()[0]
        expected_cell = " ".join(
            "".join(character if character.isprintable() else " " for character in text).split()
        )
        assert [row.cells for row in table.rows] == [[expected_cell, "x"], ["y", "-->"]], seed
        assert parse_cells(format_row([text])) == [expected_cell]


def test_written_plan_lists_every_due_skill_and_keeps_other_lines(configured_project):
    project = Project(".")
    flows, original = project.read_flows(), configured_project.read(configured_project.PLAN)
    configured_project.run_flows_text("plan", "--write")
    complete_plan = configured_project.read(configured_project.PLAN)
    section = complete_plan[complete_plan.index("<skills>") : complete_plan.index("<boundaries>")]
    written_count = 0
    for seed in SEEDS:
        rng = random.Random(seed)
        plan_with_mutated_section = complete_plan.replace(section, mutate_lines(section, rng))
        text = rng.choice(
            [
                mutate_lines(original, rng),
                mutate_lines(complete_plan, rng),
                plan_with_mutated_section,
            ]
        )
        try:
            before = Plan(Document(text, configured_project.PLAN))
            after = PlanRequirements(
                project, flows, update_plan(PlanRequirements(project, flows, before))
            )
        except SkillError:
            continue
        written_count += 1
        due_names = {skill.name for skill in after.skills if skill.priority != "optional"}
        assert [gap for gap in after.iter_gaps() if gap.name in due_names] == [], seed
        assert update_plan(after).document.text == after.plan.document.text, seed
        start_index, end_index = before.section or (0, -1)
        lines_outside_section = (
            before.document.stripped_lines[:start_index]
            + before.document.stripped_lines[end_index + 1 :]
        )
        assert is_subsequence(lines_outside_section, after.plan.document.stripped_lines), seed
    assert written_count > len(SEEDS) / 2


def test_amendment_takes_effect_and_keeps_other_lines(configured_project):
    text, amended_count = configured_project.read(configured_project.FLOWS), 0
    for seed in SEEDS:
        rng = random.Random(seed)
        configured_project.write(configured_project.FLOWS, mutate_lines(text, rng).encode())
        name = rng.choice(["ledger-rules", "pci-scan", "helm-lint", "new"])
        priority, reason = rng.choice(PRIORITIES), "why " + rng.choice(FRAGMENTS)
        accept = Accept(name, "devops", priority, "manual", "LOW", reason)
        to_phase = AddToPhase(name, Phase("4", "Billing"), priority, reason)
        decision = rng.choice([accept, Reject(name, "", reason), to_phase])
        try:
            amendment = Amendment(Project("."))
            amendment.apply(decision)
            flows = FlowsFile(amendment.finish())
        except SkillError:
            continue
        amended_count += 1
        assert flows.errors == [], seed
        if decision is accept:
            assert priority in [mapping.priority for mapping in flows.find_mappings(name)], seed
        elif decision is to_phase:
            assert priority in [override.priority for override in flows.find_overrides(name)], seed
        else:
            assert not flows.find_mappings(name) + flows.find_overrides(name), seed
        assert bool(flows.find_rejections(name)) == isinstance(decision, Reject), seed
        changed_texts = (name, "Last Updated", "Skills")
        unrelated_lines = [
            line
            for line in amendment.before.stripped_lines
            if not any(changed_text in line for changed_text in changed_texts)
        ]
        assert is_subsequence(unrelated_lines, flows.document.stripped_lines), seed
    assert amended_count > len(SEEDS) / 2


def test_project_files_are_read_or_refused_with_a_message(project):
    names = [f".teddy/{name}.md" for name in ("PROJECT", "ROADMAP", "STATE")]
    texts, resolved_count = {name: project.read(name) for name in names}, 0
    for seed in SEEDS:
        rng = random.Random(seed)
        for name, text in texts.items():
            project.write(name, mutate_lines(text, rng).encode())
        with suppress(SkillError):
            loaded_project = Project(".")
            assert all(text.strip() for part in read_profile(loaded_project)[0] for text in part), (
                seed
            )
            resolved_count += loaded_project.resolve_plan_path(None) == project.PLAN
    assert resolved_count > len(SEEDS) / 2


def test_files_from_windows_give_the_same_results(configured_project):
    def collect_results():
        return [
            configured_project.run_flows(action) for action in ("suggest", "list", "audit", "plan")
        ]

    expected = collect_results()
    for path in (configured_project.path / ".teddy").rglob("*.md"):
        path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n"))
    assert collect_results() == expected
    configured_project.run_flows_text("plan", "--write")
    text = configured_project.read(configured_project.PLAN)
    assert text.startswith("\ufeff---") and text.count("\n") == text.count("\r\n")
