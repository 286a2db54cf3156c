"""The runs of every skill in a store, read from stored versions without the skills' directories."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from skillrt.base.clock import format_timestamp
from skillrt.base.errors import SkillError
from skillrt.base.paths import get_store_url
from skillrt.base.worktrees import get_tree_name
from skillrt.engine.chart import Chart
from skillrt.engine.configuration import Configuration, get_configuration
from skillrt.runs.base_run import get_status
from skillrt.runs.versions import compile_version
from skillrt.storage.backends import open_store, store_exists
from skillrt.storage.log import Log
from skillrt.storage.run_ids import abbreviate_run_ids, list_run_ids
from skillrt.storage.skill_keys import SkillRegistry
from skillrt.storage.snapshots import RunSnapshot
from skillrt.storage.store import Job, Store

from .chart_loader import CachingChartLoader

END_OUTCOMES = ("success", "failure", "undecided")
OPEN_OUTCOMES = ("active", "waiting", "paused")
OUTCOMES = (*END_OUTCOMES, *OPEN_OUTCOMES, "bypassed", "archived", "unreadable")


@dataclass(frozen=True)
class RunListing:
    """One run. `short_id` is a unique prefix of `run_id`, and `outcome` is one of `OUTCOMES`."""

    skill: str
    job: str
    run_id: str
    short_id: str
    created: str
    state: str | None
    states: list[str]
    status: str
    outcome: str
    worktree: str | None = None
    parent_run_id: str | None = None
    error: str | None = None


class Catalog:
    """Read access to all runs in `store`. It fires no timer and records nothing."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._loader = CachingChartLoader()
        self._charts: dict[str, Chart | SkillError] = {}

    def load_chart(self, job: Job, behaviour: str) -> Chart:
        """Return the stored version `behaviour` of the skill of `job`, compiled at most once."""
        if behaviour not in self._charts:
            try:
                self._charts[behaviour] = compile_version(self.store, job, behaviour, self._loader)
            except SkillError as error:
                self._charts[behaviour] = error
        chart = self._charts[behaviour]
        if isinstance(chart, SkillError):
            raise chart.with_traceback(None)
        return chart

    def _get_configuration(self, job: Job, snapshot: RunSnapshot) -> Configuration:
        chart = self.load_chart(job, snapshot.behaviour)
        if unknown := [path for path in snapshot.states if path not in chart.states]:
            cause = f"a run is in {unknown[0]}, which is not a state"
            raise self.store.create_corruption_error(cause)
        return get_configuration(chart, [chart.states[path] for path in snapshot.states])

    def get_outcome(self, job: Job, snapshot: RunSnapshot) -> str:
        """Return one of `OUTCOMES`. Archiving or pausing does not change how a run ended."""
        configuration = self._get_configuration(job, snapshot)
        status, metadata = get_status(configuration, snapshot), snapshot.run_metadata
        if status == "completed":
            return str(configuration.outcome)
        if status == "bypassed":
            return status
        return "archived" if metadata.archived else "paused" if metadata.paused else status

    def find_skill_path(self, skill: str, skill_key: str) -> str | None:
        """Return the directory in which the skill `skill_key` was last seen, if it is recorded."""
        entries = SkillRegistry(self.store, skill, self.store.workspace).skills
        paths = (path for each in entries if each["key"] == skill_key for path in each["paths"])
        return next(reversed(list(paths)), None)

    def describe_runs(self, jobs: list[Job]) -> list[RunListing]:
        """Return a listing of each of `jobs`. One that cannot be read has an `error`."""
        short_ids = abbreviate_run_ids(list_run_ids(self.store))
        return [self._describe_run(job, short_ids.get(job.id, job.id)) for job in jobs]

    def _describe_run(self, job: Job, short_id: str) -> RunListing:
        state, states, message = None, [], None
        try:
            snapshot = Log(self.store, job.number).snapshot
            outcome = self.get_outcome(job, snapshot)
            status = get_status(self._get_configuration(job, snapshot), snapshot)
            status = "archived" if job.archived else status
            state, states = snapshot.state, snapshot.states
        except SkillError as error:
            status = outcome = "unreadable"
            message = error.message
        return RunListing(
            skill=job.skill,
            job=job.name,
            run_id=job.id,
            short_id=short_id,
            created=format_timestamp(job.created),
            state=state,
            states=states,
            status=status,
            outcome=outcome,
            worktree=get_tree_name(job.tree),
            parent_run_id=job.parent,
            error=message,
        )


@contextmanager
def open_catalog(workspace: str, store_url: str | None) -> Iterator[Catalog | None]:
    """Open the store at `store_url` or in `workspace`. Give None rather than create one."""
    store_url = get_store_url(store_url)
    if not store_exists(workspace, store_url):
        yield None
        return
    with closing(open_store(workspace, store_url)) as store:
        yield Catalog(store)


def list_all_runs(workspace: str, store_url: str | None, limit: int | None) -> list[RunListing]:
    """Return the newest `limit` runs of all skills and worktrees, newest first."""
    with open_catalog(workspace, store_url) as catalog:
        return catalog.describe_runs(catalog.store.list_jobs(limit=limit)) if catalog else []
