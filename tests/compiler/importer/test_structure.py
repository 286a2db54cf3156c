"""Detection of the workflow steps in a Markdown document."""

import textwrap

import pytest

from skillc.importer.outline import parse_outline
from skillc.importer.structure import find_steps


def find_passages(text):
    lines = textwrap.dedent(text).split("\n")
    return find_steps(parse_outline(lines, 0), lines)


WORKFLOWS = {
    "step headings": "## Step 1: Plan\n## Step 2 — Build",
    "phases from zero": "### **Phase 0: Plan**\n### 🔧 Phase 1. **Build**",
    "no-break spaces": "##\xa0Step\xa01: Plan\n##\xa0Step\xa02: Build",
    "uneven levels": "## Step 1: Plan\n### Step 2: Build",
    "another language": "## Schritt 1: Plan\n## Schritt 2: Build",
    "numbered actions": "# Title\n## 1. Plan\n## 2. Build",
    "numbered headings in a workflow": "## Process\n### 1) Plan\n### 2) Build",
    "list in a workflow": "## Workflow\n1. **Plan**: think.\n   1. Nested\n2. Build. Then rest.",
    "list without a heading": "1. Plan\n2. Build",
    "interrupted list": "## Steps\n1. Plan\n\n```\ncode\n```\n\n2. Build",
    "bold labels": "## How to work\n\n**Step 1: Plan**\n\n**Step 2:** Build",
    "bold numbers": "## Procedure\n\n**1. Plan:**\n\n**2. Build**",
    "process element": "<process>\n1. Plan\n2. Build\n</process>",
    "step elements": '<step name="Plan">\nText\n</step>\n<step name="Build">\nText\n</step>',
    "steps beat principles": "## Principles\n### 1. Check\n### 2. Test\n## Step 1: Plan\n## Step 2: Build",
    "heading in a fence": "## Step 1: Plan\n````\n```\n## Step 2: No\n```\n````\n## Step 2: Build",
    "heading in a comment": "## Step 1: Plan\n<!--\n\n## Step 2: No\n-->\n## Step 2: Build",
    "lettered variants": "## Step 1: Plan\n### 1a. Alone\n### 1b. Together\n## Step 2: Build",
}
NOT_WORKFLOWS = {
    "empty": "",
    "principles": "## Principles\n1. Write less\n2. Test more",
    "rules of a process": "## Process rules\n1. Write less\n2. Test more",
    "numbered topics": "## 1. Colours\n## 2. Typography",
    "example": "# Title\n## Example\n### Step 1: Plan\n### Step 2: Build",
    "example element": "<example>\n## Step 1: Plan\n## Step 2: Build\n</example>",
    "fence": "```\n## Step 1: Plan\n## Step 2: Build\n```",
    "quotation": "> ## Step 1: Plan\n> ## Step 2: Build",
    "alternatives": "## Linux\n### Step 1: A\n### Step 2: B\n## Mac\n### Step 1: C\n### Step 2: D",
    "procedure of a topic": "## Caches\n### Steps\n1. Plan\n2. Build",
    "one step": "## Step 1: Plan",
}


@pytest.mark.parametrize("text", WORKFLOWS.values(), ids=WORKFLOWS)
def test_workflow_is_found(text):
    assert [passage.title for passage in find_passages(text)] == ["Plan", "Build"]


@pytest.mark.parametrize("text", NOT_WORKFLOWS.values(), ids=NOT_WORKFLOWS)
def test_other_sequence_is_not_a_workflow(text):
    assert find_passages(text) == []


def test_last_step_ends_at_the_next_section():
    passages = find_passages("Intro\n## Step 1: A\n## Aside\n## Step 2: B\n### Detail\n## Rules")
    assert [(passage.start, passage.end) for passage in passages] == [(1, 3), (3, 5)]


def test_last_item_keeps_the_block_that_it_introduces():
    passages = find_passages("## Steps\n1. Plan\n2. Run this:\n\n```\nmake\n```\n## Rules")
    assert passages[-1].end == 7


def test_steps_inside_a_phase_are_sub_steps():
    text = "## Phase 1: A\nIntro\n### Step 1: B\n### Step 2: C\n## Phase 2: D\n### Step 1: E"
    assert [(passage.phase, passage.title, passage.start) for passage in find_passages(text)] == [
        ("A", "B", 0),
        ("A", "C", 3),
        (None, "D", 4),
    ]
