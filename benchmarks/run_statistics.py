"""Statistics and the viewer."""

import random
import subprocess
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

from skillc_cli.operations.chart_cache import load_cached_chart
from skillrt.runs.jobs import Jobs
from skillrt.storage.backends import open_store

from .charts import create_loop_manifest
from .harness import SKILLC, Row, Workspace, create_growth_row, format_duration, measure_seconds

STEP_COUNT = 20
REFUSED_SHARE = 0.1


def add_runs(workspace: Workspace, run_count: int) -> str:
    """Add `run_count` runs of `STEP_COUNT` signals each, and return the id of the last."""
    chart = load_cached_chart(str(workspace.write_skill(create_loop_manifest("loop"))))
    rng = random.Random(run_count)
    with closing(open_store(str(workspace.directory))) as store:
        store.query("PRAGMA synchronous = OFF")  # Only reading the runs is timed.
        jobs = Jobs(chart, store, str(workspace.directory))
        for _ in range(run_count):
            run = jobs.start()
            for _ in range(STEP_COUNT):
                exit_code = int(rng.random() < REFUSED_SHARE)
                run.emit("NEXT", {"exit_code": exit_code, "duration": rng.randrange(10**6)})
    return run.job.id


def time_pages(workspace: Workspace, run_id: str) -> Iterator[Row]:
    command = [SKILLC, "view"]
    with subprocess.Popen(
        command, cwd=workspace.directory, stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            assert server.stdout
            address = urlsplit(server.stdout.readline().strip()).netloc

            def fetch_page(path: str) -> None:
                with closing(HTTPConnection(address)) as connection:
                    connection.request("GET", path)
                    response = connection.getresponse()
                    assert response.read() and response.status == 200

            for title, path in (
                ("run list", "/"),
                ("one run", f"/runs/{run_id}"),
                ("heat map", "/stats?skill=loop"),
            ):
                seconds = measure_seconds(lambda path=path: fetch_page(path), 3)
                yield Row(f"`view`, {title}, among 10,000 runs", format_duration(seconds))
        finally:
            server.terminate()


def run_benchmarks(workspace: Workspace) -> Iterator[Row]:
    add_runs(workspace, 1000)
    small = workspace.time_process([SKILLC, "stats"], 3)
    run_id = add_runs(workspace, 9000)
    large = workspace.time_process([SKILLC, "stats"], 3)
    yield Row(
        "`stats`, 10,000 runs of 20 steps", str(large), "100x floor", large.floor_ratio <= 100
    )
    yield create_growth_row("`stats`, 1,000 / 10,000 runs", small, large)
    timing = workspace.time_process([SKILLC, "jobs", "--limit", "20"], 5)
    yield Row("`jobs --limit 20`, among 10,000 runs", str(timing))
    timing = workspace.time_process([SKILLC, "state", "loop", "--job", run_id[:23]], 5)
    yield Row("`state --job PREFIX`, among 10,000 runs", str(timing))
    yield from time_pages(workspace, run_id)
