"""Presents a machine as a run without a store, so that both share views and human gates."""

from collections.abc import Mapping

from ..base.json_types import JsonObject
from ..engine.configuration import Snapshot
from ..runs.base_run import BaseRun
from ..runs.job_index import JobIndex
from ..storage.snapshots import RunSnapshot
from ..storage.store import Job

UNNAMED_JOB = Job((0, "", "", "", 0, 0, None, "", "", ""))


class _ClockIndex(JobIndex):
    def __init__(self, time_ms: int) -> None:
        self.clock = lambda: time_ms / 1000


class MachineRun(BaseRun):
    """A read-only run at `snapshot`. `decisions` holds the answers at its gates, by state."""

    def __init__(self, snapshot: Snapshot, decisions: Mapping[str, JsonObject], now: int) -> None:
        configuration = snapshot.configuration
        self._chart = self.latest = configuration.chart
        self._chart_behaviour = self.latest.behaviour
        self.job, self.jobs = UNNAMED_JOB, _ClockIndex(now)
        self.notices, self.step_notices = [], {}
        regions = {path: {"decision": decisions.get(path)} for path in configuration.leaf_paths}
        metadata = {"regions": regions} if len(regions) > 1 else {"here": regions.popitem()[1]}
        self.snapshot = RunSnapshot(
            {
                "behaviour": self._chart_behaviour,
                "state": configuration.path,
                "context": snapshot.context,
                "state_data": snapshot.state_data,
                **metadata,
            }
        )

    def format_command(self, verb: str) -> str:
        return "`answer_gate(choice, by=NAME)`"
