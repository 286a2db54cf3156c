"""Durable runs."""

import json
import multiprocessing
import random
import statistics
import time
from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from typing import Any

from tests.runtime.runs.cluster import BINARIES, Cluster

from skillc_cli.operations.chart_cache import load_cached_chart
from skillrt.runs.jobs import Jobs, open_run
from skillrt.runs.run import Run
from skillrt.storage.backends import open_store

from . import charts, durable_peers
from .harness import (
    SKILLC,
    Row,
    Workspace,
    create_growth_row,
    format_duration,
    format_rate,
    measure_seconds,
)

EMIT_COMMAND = [SKILLC, "emit", "loop", "NEXT", '{"exit_code": 0}']


def open_job(
    workspace: Workspace, job: str, skill: str = "loop", store: str | None = None, **context: Any
) -> Run:
    chart = load_cached_chart(str(workspace.directory / "skills" / skill))
    return open_run(Run, chart, workspace.directory, job, context, store)


def create_step_runner(run: Run) -> durable_peers.StepRunner:
    def run_steps(step_count: int) -> None:
        for _ in range(step_count):
            assert run.emit("NEXT", {"exit_code": 0}).accepted

    return run_steps


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    workspace.write_skill(charts.create_loop_manifest("loop"))
    for section in (
        _measure_throughput,
        _time_long_runs,
        _time_large_contexts,
        _time_many_runs,
        _measure_postgres,
    ):
        yield from section(workspace)


def _measure_throughput(workspace: Workspace) -> Iterator[Row]:
    second_workspace = Workspace(workspace.directory / "apart")
    second_workspace.write_skill(charts.create_loop_manifest("loop"))
    second_workspace.write_skill(charts.create_counter_manifest("counting"))
    with (
        open_job(workspace, "fast") as run,
        open_job(second_workspace, "older") as older_run,
        open_job(second_workspace, "newer", "counting") as counting_run,
    ):
        create_step_runner(run)(1)
        row = run.store.read_steps(run.job.number, 1, 1)[0][1]
        runners = {
            "bare": (durable_peers.create_sqlite_runner(workspace.directory / "bare.db", row), 260),
            "skillc": (create_step_runner(run), 260),
            "older": (create_step_runner(older_run), 260),
            "counting": (create_step_runner(counting_run), 260),
        }
        if has_peers := find_spec("burr") and find_spec("langgraph"):
            runners["tuned"] = (
                durable_peers.create_burr_runner(workspace.directory / "tuned.db", use_wal=True),
                260,
            )
            runners["burr"] = (
                durable_peers.create_burr_runner(workspace.directory / "burr.db", use_wal=False),
                20,
            )
            runners["langgraph"] = (
                durable_peers.create_langgraph_runner(workspace.directory / "graph.db"),
                10,
            )
        # Short rounds, since a disk's speed drifts, and in a new order each time, since it also
        # depends on what ran just before. The first rounds grow the WAL.
        shuffle_runners = partial(random.Random(0).sample, list(runners.items()), len(runners))
        rounds = [
            {
                name: step_count / measure_seconds(partial(run_steps, step_count))
                for name, (run_steps, step_count) in shuffle_runners()
            }
            for _ in range(65)
        ][5:]
    median_rates = {
        name: statistics.median(round_rates[name] for round_rates in rounds) for name in runners
    }
    formatted_rates = {name: format_rate(value) for name, value in median_rates.items()}
    baseline_ratios = {
        name: statistics.median(round_rates[name] / round_rates["bare"] for round_rates in rounds)
        for name in runners
    }
    for name, operation in (("skillc", "Durable steps"), ("counting", "The same with `assign`")):
        result = f"{formatted_rates[name]}; bare SQLite commit {formatted_rates['bare']}; {baseline_ratios[name]:.0%}"
        yield Row(operation, result, "85% of bare", baseline_ratios[name] >= 0.85)
    yield Row(
        "Durable steps of a run that is not its store's newest",
        f"{formatted_rates['older']}; {baseline_ratios['older']:.0%} of bare",
    )
    if not has_peers:
        yield Row("Durable steps of peers", "need the `benchmark` extra")
        return
    result = "Burr {burr}, tuned to WAL {tuned}; LangGraph {langgraph}".format(**formatted_rates)
    yield Row(
        "Durable steps of peers",
        result,
        "skillc faster",
        median_rates["skillc"] > median_rates["tuned"],
    )


def _disable_fsync(run: Run) -> Run:
    """Return `run` without fsync, to speed up the untimed creation of large inputs."""
    run.store.query("PRAGMA synchronous = OFF")
    return run


def _time_long_runs(workspace: Workspace) -> Iterator[Row]:
    workspaces = {
        step_count: Workspace(workspace.directory / f"steps-{step_count}")
        for step_count in (10, 10_000, 100_000)
    }
    for step_count, sized_workspace in workspaces.items():
        sized_workspace.write_skill(charts.create_loop_manifest("loop"))
        with _disable_fsync(open_job(sized_workspace, "long")) as run:
            create_step_runner(run)(step_count)
    early, late = (
        workspaces[step_count].time_process(EMIT_COMMAND, 41) for step_count in (10, 100_000)
    )
    ratio = late.floor_ratio / early.floor_ratio
    result = f"{format_duration(early.seconds)} / {format_duration(late.seconds)}; {ratio:.2f}x"
    yield Row("`emit` at step 10 / 100,000", result, "1.2x", ratio <= 1.2)
    for arguments, repeat_count in (("state", 11), ("events --limit 20", 11), ("replay", 1)):
        command = [SKILLC, *arguments.split(), "loop"]
        timings = [
            workspaces[step_count].time_process(command, repeat_count)
            for step_count in (10_000, 100_000)
        ]
        yield create_growth_row(f"`{arguments}`, 10,000 / 100,000 steps", *timings)


def _time_large_contexts(workspace: Workspace) -> Iterator[Row]:
    finding = {"file": "src/shop/cart.py", "line": 120, "problem": "The total ignores discounts."}
    timings = []
    for megabytes in (1, 10):
        findings = [finding] * (megabytes * 10**6 // len(json.dumps(finding)))
        with open_job(workspace, f"large-{megabytes}", findings=findings) as run:
            create_step_runner(run)(1)
        timings.append(workspace.time_process([*EMIT_COMMAND, "--job", f"large-{megabytes}"], 5))
    yield create_growth_row("`emit` with a context of 1 / 10 MB", *timings)
    with open_job(workspace, "large-1") as run:
        rate = 5000 / measure_seconds(lambda: create_step_runner(run)(5000))
    yield Row("Durable steps with a context of 1 MB", format_rate(rate))


def _time_many_runs(workspace: Workspace) -> Iterator[Row]:
    timings = []
    for count in (1000, 10_000):
        sized_workspace = Workspace(workspace.directory / f"runs-{count}")
        sized_workspace.write_skill(charts.create_loop_manifest("loop"))
        with _disable_fsync(open_job(sized_workspace, "first")) as run:
            jobs = Jobs(run.latest, run.store, run.workspace)
            for _ in range(count - 1):
                create_step_runner(jobs.start())(5)
        timings.append(sized_workspace.time_process([SKILLC, "jobs", "loop"], 3))
    yield create_growth_row("`jobs`, 1,000 / 10,000 runs", *timings)
    yield Row("`emit` among 10,000 runs", str(sized_workspace.time_process(EMIT_COMMAND)))


def _run_client(workspace: Workspace, url: str, job: str, step_count: int, barrier: Any) -> None:
    with open_job(workspace, job, store=url) as run:
        barrier.wait(60)
        create_step_runner(run)(step_count)
        barrier.wait(120)


def _measure_client_rate(
    workspace: Workspace, url: str, jobs: list[str], total_step_count: int
) -> str:
    process_context = multiprocessing.get_context("fork")
    barrier, step_count = process_context.Barrier(len(jobs) + 1), total_step_count // len(jobs)
    clients = [
        process_context.Process(target=_run_client, args=(workspace, url, job, step_count, barrier))
        for job in jobs
    ]
    for client in clients:
        client.start()
    barrier.wait(60)
    start_time = time.perf_counter()
    barrier.wait(120)
    elapsed = time.perf_counter() - start_time
    for client in clients:
        client.join()
    return format_rate(step_count * len(jobs) / elapsed)


def _measure_postgres(workspace: Workspace) -> Iterator[Row]:
    operation = "PostgreSQL on this machine, 1 / 8 / 32 clients"
    if not (BINARIES and find_spec("psycopg")):
        yield Row(operation, "needs Debian's postgresql package and the `postgres` extra")
        return
    with Cluster(fsync=True) as cluster:
        url = cluster.create_store()
        open_store("", url).close()
        job_lists = [[f"{count}-{index}" for index in range(count)] for count in (1, 8, 32)]
        rates = [_measure_client_rate(workspace, url, jobs, 6400) for jobs in job_lists]
        yield Row(f"{operation}, a run each", " / ".join(rates))
        rates = [
            _measure_client_rate(workspace, url, [f"one-{client_count}"] * client_count, 960)
            for client_count in (1, 8, 32)
        ]
        yield Row(f"{operation}, all on one run", " / ".join(rates))
        yield Row(
            "`emit` on PostgreSQL",
            str(workspace.time_process([*EMIT_COMMAND, "-j", "1-0", "--store", url], 5)),
        )
