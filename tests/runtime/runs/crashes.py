"""Kills writers with SIGKILL at random moments, and checks what each leaves behind.

    cd tests && python -m runtime.runs.crashes ROUNDS [--seed N]

A worker is forked from this process and only repeats its operation, so every kill interrupts
one. It acknowledges each operation through a pipe. The seed fixes the delays.
"""

import argparse
import contextlib
import os
import random
import signal
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from runtime.runs.cluster import BINARIES, Cluster
from runtime.runs.crash_workloads import (
    BuildWorkload,
    CommandEmitWorkload,
    DeliverableWorkload,
    FirstUseWorkload,
    ObservationWorkload,
    PythonEmitWorkload,
    SyncWorkload,
)
from runtime.runs.workflow_workloads import WorkflowRaceWorkload, WorkflowWorkload

POSTGRES_WORKLOADS = [PythonEmitWorkload, WorkflowWorkload, WorkflowRaceWorkload]
SQLITE_WORKLOADS = [
    *POSTGRES_WORKLOADS,
    CommandEmitWorkload,
    ObservationWorkload,
    DeliverableWorkload,
    FirstUseWorkload,
    BuildWorkload,
    SyncWorkload,
]
ROUNDS_PER_WORKSPACE = 10
WARM_UP_OPERATION_COUNT = 3


def fork_worker(operations, acknowledgement_descriptor):
    """Return the id of a process that writes a byte after each of `operations`."""
    if (pid := os.fork()) == 0:
        try:
            for _ in operations:
                os.write(acknowledgement_descriptor, b".")
        finally:
            traceback.print_exc()
            os._exit(1)
    return pid


def kill_workers(workload, delays):
    """Start the workers, kill one after each of `delays`, and return the acknowledged count.

    If `delays` is None, they are killed after the first few operations.
    """
    read_descriptor, write_descriptor = os.pipe()
    pids = [
        fork_worker(workload.repeat_operation(index), write_descriptor)
        for index in range(workload.process_count)
    ]
    os.close(write_descriptor)
    with open(read_descriptor, "rb") as pipe:
        acknowledgements = pipe.read(WARM_UP_OPERATION_COUNT) if delays is None else b""
        for pid, delay in zip(pids, delays or [0] * len(pids), strict=True):
            time.sleep(delay)
            os.kill(pid, signal.SIGKILL)
        exit_codes = {os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) for pid in pids}
        assert exit_codes == {-signal.SIGKILL}, "a worker failed before it was killed"
        return len(acknowledgements + pipe.read())


def run_kill_series(workload_class, round_count, rng, directory, cluster):
    """Return the counts of `round_count` rounds, on `cluster` or else on SQLite.

    Delays are spread over the time that a worker takes to start and do its first operations.
    """
    counts = Counter(kills=round_count * workload_class.process_count)

    def run_round(delays):
        start_time = time.perf_counter()
        acknowledged_count = kill_workers(workload, delays)
        duration = time.perf_counter() - start_time
        if cluster:
            # The server finishes a dead client's last statement.
            cluster.wait_until_disconnected()
        return duration, acknowledged_count, workload.check_recovery(acknowledged_count)

    for index in range(round_count):
        if index % ROUNDS_PER_WORKSPACE == 0:
            if cluster:
                os.environ["SKILLC_STORE"] = cluster.create_store()
            workload = workload_class(Path(tempfile.mkdtemp(dir=directory)) / "workspace")
        if index == 0:
            run_round(None)
            duration, *_ = run_round(None)
        delays = [rng.uniform(0.2, 2) * duration for _ in range(workload.process_count)]
        _, acknowledged_count, unacknowledged_count = run_round(delays)
        counts["acknowledged"] += acknowledged_count
        if unacknowledged_count is not None:
            counts["unacknowledged"] += unacknowledged_count
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rounds", type=int, help="for each workload")
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    with (
        tempfile.TemporaryDirectory() as directory,
        Cluster() if BINARIES else contextlib.nullcontext() as postgres_cluster,
    ):
        os.environ.pop("SKILLC_STORE", None)
        for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
            os.environ[name] = os.path.join(directory, name)
        series = [("SQLite", None, workload_class) for workload_class in SQLITE_WORKLOADS]
        if postgres_cluster:
            series += [
                ("PostgreSQL", postgres_cluster, workload_class)
                for workload_class in POSTGRES_WORKLOADS
            ]
        print("| Killed during | Store | Kills | Acknowledged | Committed but not acknowledged |")
        print("|---|---|---|---|---|")
        for store_name, cluster, workload_class in series:
            counts = run_kill_series(workload_class, arguments.rounds, rng, directory, cluster)
            cells = [workload_class.title, store_name, counts["kills"]]
            cells += [f"{counts['acknowledged']:,}", counts.get("unacknowledged", "")]
            print("|", " | ".join(map(str, cells)), "|", flush=True)


if __name__ == "__main__":
    sys.exit(main())
