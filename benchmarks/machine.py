"""The generated class."""

import importlib
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from typing import Any

import skillc

from . import charts
from . import machine_peers as peers
from .guards import time_array_guards
from .harness import ROOT, Row, Workspace, format_duration, format_rate, measure_seconds


class Listener:
    def after_transition(self) -> None:
        pass


def measure_send_rate(send: Callable[..., Any], send_count: int) -> float:
    """Return the calls of `send` per second in the best of three rounds, with a new payload per call."""

    def send_signals() -> None:
        for _ in range(send_count):
            send("NEXT", payload={"exit_code": 0})

    return send_count / min(measure_seconds(send_signals) for _ in range(3))


def build_machine_class(workspace: Workspace, manifest: dict[str, Any]) -> Any:
    (package,) = skillc.build(
        workspace.write_skill(manifest), out=workspace.directory / "out"
    ).packages
    importlib.invalidate_caches()
    return importlib.import_module(package.package).Machine


def measure_call_rate(function: Callable[[], object], call_count: int) -> float:
    def call_repeatedly() -> None:
        for _ in range(call_count):
            function()

    return call_count / min(measure_seconds(call_repeatedly) for _ in range(3))


def ignore_step(step: object) -> None:
    pass


def compare_rates(
    workspace: Workspace, operation: str, case: str, target_ratio: int, rates: list[float]
) -> Row:
    """Return a row for `rates`: those of skillc, python-statemachine and handwritten code."""
    labels = ("", "plain python-statemachine ", "handwritten ")
    results = [label + format_rate(rate) for label, rate in zip(labels, rates, strict=False)]
    if not shutil.which("node"):
        return Row(operation, "; ".join(results), f"{target_ratio}x XState, which needs Node")
    xstate_rate = float(workspace.run(["node", ROOT / "benchmarks/xstate.cjs", case]))
    ratio = rates[0] / xstate_rate
    results.insert(1, f"XState {format_rate(xstate_rate)}; {ratio:.1f}x")
    return Row(operation, "; ".join(results), f"{target_ratio}x XState", ratio >= target_ratio)


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    sys.path.append(str(workspace.directory / "out"))
    os.environ["NODE_PATH"] = str(ROOT / "tests/node/node_modules")
    flat_class = build_machine_class(workspace, charts.create_loop_manifest("flat"))
    yield from _time_sends(workspace, flat_class)
    context_class = build_machine_class(
        workspace, charts.create_loop_manifest("carrying", context_keys=["exit_code"])
    )
    yield Row(
        "`send`, with a field copied into the context",
        format_rate(measure_send_rate(context_class().send, 100_000)),
    )
    yield from time_array_guards(lambda manifest: build_machine_class(workspace, manifest)())
    yield from _time_creation(workspace, flat_class)


def _time_sends(workspace: Workspace, flat_class: Any) -> Iterator[Row]:
    nested, counting, parallel = (
        build_machine_class(workspace, manifest)()
        for manifest in (
            charts.create_loop_manifest("nested", nested=True),
            charts.create_counter_manifest("counting"),
            charts.create_parallel_manifest("regions"),
        )
    )
    subscribed = flat_class()
    subscribed.subscribe(ignore_step)
    handwritten = peers.HandwrittenMachine()
    notifying_sends = [
        peers.LibraryMachine(listeners=[Listener()]).send,
        peers.HandwrittenMachine(callback=ignore_step).send,
    ]
    cases = [
        ("flat", "`send`, flat", 4, flat_class(), [peers.LibraryMachine().send, handwritten.send]),
        ("nested", "`send`, nested", 4, nested, []),
        ("subscriber", "`send` with a subscriber", 2, subscribed, notifying_sends),
        (
            "listener",
            "`send` with a listener",
            2,
            flat_class(listeners=[Listener()]),
            notifying_sends,
        ),
        (
            "assign",
            "`send` with `assign`",
            2,
            counting,
            [peers.CountingLibraryMachine().send, handwritten.send_and_count],
        ),
        (
            "parallel",
            "`send` in two parallel regions",
            2,
            parallel,
            [peers.ParallelLibraryMachine().send, handwritten.send_to_regions],
        ),
    ]
    for case, operation, target_ratio, machine, peer_sends in cases:
        rates = [measure_send_rate(machine.send, 100_001)]
        assert all(state.endswith("S3") for state in machine.active_states)
        rates += map(measure_send_rate, peer_sends, (1000, 100_000), strict=False)
        yield compare_rates(workspace, operation, case, target_ratio, rates)


def _time_creation(workspace: Workspace, flat_class: Any) -> Iterator[Row]:
    snapshot = flat_class().get_snapshot()
    creators = (flat_class, peers.LibraryMachine, peers.HandwrittenMachine)
    restorers = (
        lambda: flat_class.from_snapshot(snapshot),
        lambda: peers.LibraryMachine(start_value="s0"),
        lambda: peers.HandwrittenMachine("S0"),
    )
    for case, operation, functions in (
        ("create", "A new machine", creators),
        ("restore", "Restoring a snapshot", restorers),
    ):
        rates = list(map(measure_call_rate, functions, (20_000, 300, 20_000), strict=True))
        yield compare_rates(workspace, operation, case, 2, rates)
    large_class = build_machine_class(workspace, charts.create_nested_manifest("large", 1000))
    large_snapshot = large_class().get_snapshot()
    large_rates = [
        format_rate(measure_call_rate(function, 2000))
        for function in (large_class, lambda: large_class.from_snapshot(large_snapshot))
    ]
    yield Row("A new / a restored machine of 1,000 states", " / ".join(large_rates))
    durations = [
        format_duration(
            measure_seconds(lambda machine_class=machine_class: machine_class().configuration, 5)
        )
        for machine_class in (flat_class, large_class)
    ]
    yield Row("First use of the library's API, 5 / 1,000 states", " / ".join(durations))
