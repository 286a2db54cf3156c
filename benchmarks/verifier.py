"""Checking, comparing and testing skills"""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

from .harness import (
    RELEASE_SKILLC,
    ROOT,
    SHARED_DIRECTORY,
    SKILLC,
    Row,
    Timing,
    Workspace,
    create_growth_row,
    format_duration,
    measure_seconds,
)


def create_chain_manifest(name: str, state_count: int, min_score: int = 0) -> dict[str, Any]:
    """Return a chain of `state_count` states with distinct guards, back edges and two invariants."""

    def create_state(number: int) -> dict[str, Any]:
        guard = f"payload.exit_code === 0 && payload.score > {min_score + number}"
        return {
            "on_enter": [{"set_context": {"stage": number}}],
            "transitions": {
                "NEXT": [
                    {"target": f"S{number + 1}", "guard": f"{guard} && context.stage === {number}"},
                    {"target": f"S{number // 2}", "guard": "payload.exit_code !== 0"},
                ],
                "QUIT": {"target": "CANCELLED", "guard": "typeof payload.reason === 'string'"},
            },
        }

    end_state = f"S{state_count - 2}"
    return {
        "name": name,
        "initial_state": "S0",
        "invariants": [
            {"reach": end_state, "only_after": [f"S{state_count // 2}"]},
            {"always_can_reach": [end_state, "CANCELLED"]},
        ],
        "states": {
            **{f"S{index}": create_state(index) for index in range(state_count - 2)},
            end_state: {},
            "CANCELLED": {},
        },
    }


def create_alternatives_manifest(name: str, count: int, min_score: int = 0) -> dict[str, Any]:
    """Return a manifest with one signal of `count` alternatives. `min_score` is in the last."""
    guards = [
        f"payload.kind === 'k{index}' && payload.score > {index}" for index in range(count - 1)
    ]
    guards.append(f"payload.score > {count + min_score}")
    alternatives = [
        {"target": f"T{index % 5}", "guard": guard} for index, guard in enumerate(guards)
    ]
    states: dict[str, Any] = {f"T{index}": {"transitions": {"NEXT": "DONE"}} for index in range(5)}
    states = {"START": {"transitions": {"GO": alternatives}}, **states, "DONE": {}}
    return {"name": name, "initial_state": "START", "states": states}


def _compare_with_release(
    workspace: Workspace, operation: str, arguments: Sequence[object], speedup: int, status: int
) -> Row:
    """Time the command `arguments`, which should be `speedup` times as fast as in the release."""

    def time_command(executable: str) -> float:
        return measure_seconds(lambda: workspace.run([executable, *arguments], status=status))

    seconds = time_command(SKILLC)
    if not RELEASE_SKILLC:
        return Row(operation, format_duration(seconds))
    ratio = time_command(RELEASE_SKILLC) / seconds
    result = f"{format_duration(seconds)}, {ratio:.1f}x the release's speed"
    return Row(operation, result, f"{speedup}x", ratio >= speedup)


def _time_growth(workspace: Workspace) -> Iterator[Row]:
    for unit, create_manifest, size in (
        ("states", create_chain_manifest, 50),
        ("alternatives", create_alternatives_manifest, 20),
    ):
        timings: dict[str, list[Timing]] = {"check": [], "diff": [], "test": []}
        for count in (size, 10 * size):
            old, new = (
                workspace.write_skill(create_manifest(f"{unit}-{count}-{score}", count, score))
                for score in (0, 1)
            )
            for command, results in timings.items():
                is_diff = command == "diff"
                arguments = [SKILLC, command, old, *[new] * is_diff]
                results.append(workspace.time_process(arguments, 1, status=int(is_diff)))
        for command, results in timings.items():
            yield create_growth_row(f"`{command}`, {size} / {10 * size:,} {unit}", *results)


def _time_corpus_check(workspace: Workspace) -> Iterator[Row]:
    published = [path.parent for path in sorted(SHARED_DIRECTORY.glob("corpus/*/skill.yaml"))]
    for directory in published:
        workspace.run(
            [
                sys.executable,
                SHARED_DIRECTORY / "corpus/complete.py",
                directory,
                f"corpus/{directory.name}",
            ]
        )
    if published:
        timing = workspace.time_process([SKILLC, "check", "corpus"], repeat_count=5)
        operation = f"`check` of {len(published)} published skills"
        yield Row(operation, str(timing), "1 s", timing.seconds <= 1)


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    yield from _time_corpus_check(workspace)
    large = workspace.write_skill(create_chain_manifest("large", 1000))
    edited = create_chain_manifest("edited", 1000)
    edited["states"]["S900"]["transitions"]["SKIP"] = "S950"
    tighter = create_chain_manifest("tighter", 1000, min_score=1)
    operation = "`check` of 1,000 states, with two invariants"
    yield _compare_with_release(workspace, operation, ["check", "--strict", large], 1, status=0)
    for change, manifest in {"one new path": edited, "every guard changed": tighter}.items():
        arguments = ["diff", large, workspace.write_skill(manifest)]
        yield _compare_with_release(workspace, f"`diff` of it, {change}", arguments, 3, status=1)
    example = ROOT / "examples/code-review"
    yield Row("`test` of a small skill", str(workspace.time_process([SKILLC, "test", example], 3)))
    small_skills = [
        workspace.write_skill(create_chain_manifest(f"tiny-{min_score}", 7, min_score))
        for min_score in (0, 1)
    ]
    yield Row(
        "`diff` of a small skill",
        str(workspace.time_process([SKILLC, "diff", *small_skills], 3, status=1)),
    )
    yield from _time_growth(workspace)
