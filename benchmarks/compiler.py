"""Checking and building."""

import re
import shutil
from collections.abc import Iterator

from skillrt.base.paths import get_cache_path

from . import charts
from .harness import (
    RELEASE_SKILLC,
    ROOT,
    SKILLC,
    Row,
    Timing,
    Workspace,
    create_growth_row,
    format_duration,
    measure_seconds,
)

SMALL_SKILL = ROOT / "examples/code-review"


def copy_small_skill(workspace: Workspace, count: int) -> str:
    """Return a directory of `count` skills. No two share a guard, which the compiler would reuse."""
    manifest = (SMALL_SKILL / "skill.yaml").read_text(encoding="utf-8")
    for index in range(count):
        directory = f"many{count}/review-{index}"
        shutil.copytree(SMALL_SKILL, workspace.directory / directory)
        text = manifest.replace("name: code-review", f"name: review-{index}")
        text = re.sub(r"\b(files|findings|reason|exit_code)\b", rf"\1_{index}", text)
        workspace.write(f"{directory}/skill.yaml", text)
    return f"many{count}"


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    def clear_build_output() -> None:
        """Delete the output and the caches, so that the next build compiles again."""
        for cache in (get_cache_path("packages"), get_cache_path("builds")):
            shutil.rmtree(cache, ignore_errors=True)
        shutil.rmtree(workspace.directory / "generated", ignore_errors=True)

    def time_clean_build(*skills: object, repeat_count: int = 1) -> Timing:
        return workspace.time_process(
            [SKILLC, "build", *skills], repeat_count, setup=clear_build_output
        )

    def compare_with_release(label: str, skills: object, timing: Timing) -> Iterator[Row]:
        if RELEASE_SKILLC:
            workspace.run([RELEASE_SKILLC, "check", SMALL_SKILL], status=None)  # warms it up
            clear_build_output()
            seconds = measure_seconds(lambda: workspace.run([RELEASE_SKILLC, "build", skills]))
            speedup = seconds / timing.seconds
            result = f"{speedup:.1f}x as fast as the release's {format_duration(seconds)}"
            yield Row(f"`build`, {label}", result, "3x", speedup >= 3)

    check_timing = workspace.time_process([SKILLC, "check", SMALL_SKILL], 7)
    yield Row(
        "`check`, a small skill", str(check_timing), "12x floor", check_timing.floor_ratio <= 12
    )
    yield Row("`build`, a small skill", str(time_clean_build(SMALL_SKILL, repeat_count=5)))
    yield Row(
        "`build --wheel`",
        str(time_clean_build(SMALL_SKILL, "--wheel", "generated", repeat_count=3)),
    )
    nested_skills = [
        workspace.write_skill(charts.create_nested_manifest(f"deep{size}", size))
        for size in (100, 1000)
    ]
    check_timings = [workspace.time_process([SKILLC, "check", skill], 1) for skill in nested_skills]
    yield create_growth_row("`check`, 100 / 1,000 states nested eight deep", *check_timings)
    small, large = map(time_clean_build, nested_skills)
    yield create_growth_row("`build`, 100 / 1,000 states nested eight deep", small, large)
    yield from compare_with_release("1,000 states", nested_skills[1], large)

    libraries = {count: copy_small_skill(workspace, count) for count in (50, 100, 500)}
    small, large = time_clean_build(libraries[50]), time_clean_build(libraries[500])
    yield create_growth_row("`build`, 50 / 500 skills", small, large)
    yield from compare_with_release("500 skills", libraries[500], large)
    shutil.rmtree(workspace.directory / "generated")
    unchanged_timing = workspace.time_process([SKILLC, "build", "many100"])
    yield Row(
        "`build`, 100 unchanged skills",
        str(unchanged_timing),
        "2x floor",
        unchanged_timing.floor_ratio <= 2,
    )
    edit_numbers = iter(range(99))
    edited_timing = workspace.time_process(
        [SKILLC, "build", "many100"],
        3,
        setup=lambda: workspace.write(
            "many100/review-7/states/scope.md", f"Edit {next(edit_numbers)}."
        ),
    )
    yield Row("`build`, 100 skills of which one was edited", str(edited_timing))
