"""Importing prose skills"""

import json
import re
import shutil
import statistics
from collections.abc import Iterator, Sequence
from typing import Any

import yaml

from .harness import ROOT, SHARED_DIRECTORY, SKILLC, Row, Workspace, create_growth_row

PROSE_PATH = SHARED_DIRECTORY / "prose/skills.jsonl"
LIBRARY_SIZE = 500


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    if not PROSE_PATH.exists():
        yield Row("Prose skills", "skipped: ../shared/prose is missing")
        return
    rows = [json.loads(line) for line in PROSE_PATH.read_text(encoding="utf-8").split("\n") if line]
    for number, row in enumerate(rows, 1):
        workspace.write(f"prose/{number:03}/SKILL.md", row["text"])
    skills = json.loads(workspace.run([SKILLC, "import", "prose", "--json"]))["skills"]
    diagnostics = json.loads(workspace.run([SKILLC, "check", "--json"], status=None))["diagnostics"]
    failed_files = {
        diagnostic["file"] for diagnostic in diagnostics if diagnostic["severity"] == "error"
    }
    yield _create_share_row(
        "Files that import and check", len(skills) - len(failed_files), len(rows), 1
    )
    yield from _measure_runs(workspace, rows, skills)
    yield from _measure_accuracy(rows, skills)
    yield from _time_libraries(workspace, rows)


def _create_share_row(operation: str, count: int, total: int, target: float) -> Row:
    result = f"{count} of {total} ({count / total:.0%})"
    return Row(operation, result, f"{target:.0%}", count >= target * total)


def _measure_runs(
    workspace: Workspace, rows: Sequence[Any], skills: Sequence[Any]
) -> Iterator[Row]:
    """Run every skill to its end, and compare what the agent receives with the source."""
    ratios, complete_count = [], 0
    for row, skill in zip(rows, skills, strict=True):
        delivered_text = (workspace.directory / skill["path"] / "SKILL.md").read_text(
            encoding="utf-8"
        )
        delivered_text += workspace.run([SKILLC, "invoke", skill["name"]])
        for step in skill["steps"]:
            delivered_text += workspace.run([SKILLC, "emit", skill["name"], step["signal"]])
        body = row["text"].split("\n---\n", 1)[1]
        complete_count += set(body.split("\n")) <= set(delivered_text.split("\n"))
        ratios.append(len(delivered_text.encode()) / len(row["text"].encode()))
    yield _create_share_row("Runs that deliver every line unchanged", complete_count, len(rows), 1)
    median = statistics.median(ratios)
    yield Row(
        "Bytes received in a run, median", f"{median:.2f}x the prose", "1.25x", median <= 1.25
    )
    ratios_with_steps = [
        ratio for ratio, skill in zip(ratios, skills, strict=True) if skill["has_steps"]
    ]
    yield Row(
        f"The same, for the {len(ratios_with_steps)} with steps",
        f"{statistics.median(ratios_with_steps):.2f}x",
    )


def _measure_accuracy(rows: Sequence[Any], skills: Sequence[Any]) -> Iterator[Row]:
    matches = [
        [step["title"] for step in skill["steps"]] == row["step_titles"]
        for row, skill in zip(rows, skills, strict=True)
        if row["step_titles"]
    ]
    yield _create_share_row("Steps that match `step_titles`", sum(matches), len(matches), 0.95)

    labels = yaml.safe_load((ROOT / "benchmarks/data/importing.yaml").read_text(encoding="utf-8"))
    correct_count = 0
    for number, expected in labels["structure"].items():
        steps, has_steps = skills[number - 1]["steps"], skills[number - 1]["has_steps"]
        correct_count += expected == ([steps[0]["line"], len(steps)] if has_steps else None)
    yield _create_share_row(
        "Right structure, model-labelled", correct_count, len(labels["structure"]), 0.9
    )

    for kind, verdicts in labels["suggestions"].items():
        positions = [
            [number, suggestion["line"]]
            for number, skill in enumerate(skills, 1)
            for suggestion in skill["suggestions"]
            if suggestion["kind"] == kind
        ]
        # A suggestion without a label counts as wrong.
        correct_count = sum(position in verdicts["right"] for position in positions)
        yield _create_share_row(f"Right `{kind}` suggestions", correct_count, len(positions), 0.5)


def _time_libraries(workspace: Workspace, rows: Sequence[Any]) -> Iterator[Row]:
    timings = []
    for size in (LIBRARY_SIZE // 10, LIBRARY_SIZE):
        for index in range(size):
            text = re.sub(
                r"(?m)^name:.*", f"name: s{index}", rows[index % len(rows)]["text"], count=1
            )
            workspace.write(f"library{size}/s{index}/SKILL.md", text)
        timings.append(
            workspace.time_process(
                [SKILLC, "import", f"library{size}", "--out", "out"],
                repeat_count=5,
                setup=lambda: shutil.rmtree(workspace.directory / "out", ignore_errors=True),
            )
        )
    small, large = timings
    yield Row(
        f"`import` of {LIBRARY_SIZE} skills", str(large), "100x floor", large.floor_ratio <= 100
    )
    yield create_growth_row("`import` of ten times the skills", small, large)
