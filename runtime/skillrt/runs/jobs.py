"""Opens the runs of one skill in a workspace."""

import os
from collections.abc import Callable, Iterator, Mapping

from ..base.clock import Clock
from ..base.errors import SkillError
from ..base.json_types import JsonValue
from ..base.paths import get_store_url
from ..base.worktrees import MAIN_TREE, describe_tree
from ..engine.chart import Chart
from ..loader import ChartLoader
from ..storage.backends import open_store
from ..storage.job_names import parse_job_name
from ..storage.store import Job, Store
from .job_index import MAX_LISTED_JOBS, JobIndex
from .payloads import require_text
from .run import Run
from .starting import start_run


class Jobs(JobIndex):
    """Loads and starts runs, as instances of `run_class`.

    `notices` are added to every run. `has_started` says whether the last `start` created its run.
    """

    def __init__(
        self,
        chart: Chart,
        store: Store,
        workspace: str,
        run_class: type[Run] = Run,
        loader: ChartLoader | None = None,
        clock: Clock | None = None,
    ) -> None:
        super().__init__(chart, store, workspace, loader, clock)
        self.run_class = run_class
        self.has_started = False
        self.notices: list[str] = []

    def load(self, job: Job) -> Run:
        run = self.run_class(self, job)
        run.notices += self.notices
        return run

    def start(
        self,
        context: Mapping[str, JsonValue] | None = None,
        name: str | None = None,
        *,
        reuse_active: bool = False,
        replaced_job: Job | None = None,
    ) -> Run:
        """Start a run with `context`, or resume the live job `name`. See `start_run`."""
        run, self.has_started = start_run(
            self,
            self.run_class,
            context,
            name,
            reuse_active=reuse_active,
            replaced_job=replaced_job,
        )
        run.notices += self.notices
        return run

    def load_or_start(self, name: str | None = None, *, claims_name: bool = False) -> Run:
        """Load the job that `find(name)` selects, or start a run if the skill has none.

        With `claims_name`, a run of version 0.1 takes `name` as its exact name.
        """
        while job := self.find(name):
            if name and claims_name:
                job = self.claim_name(job, parse_job_name(name))
            run = self.load(job)
            self.register_skill_if_needed()
            # A reset may have replaced the job between finding and loading it.
            was_just_archived = run.snapshot.run_metadata.archived and not job.archived
            if not was_just_archived or ((current := self.find(name)) and current.id == job.id):
                return run
        self._require_no_run_in_main_tree()
        notices = list(self._describe_unreachable_runs())
        run = self.start(reuse_active=True)
        run.notices += notices
        return run

    def _require_no_run_in_main_tree(self) -> None:
        """An agent that has entered a worktree may mean the run that it began before."""
        run_id = self.tree != MAIN_TREE and self.get_active_id(MAIN_TREE)
        job = self.store.find_job(self.chart.name, run_id) if run_id else None
        if job and not (run := self.load(job)).configuration.is_finished:
            raise SkillError(
                f"{job.skill} has no run in {describe_tree(self.tree)}, but run {job.id} is in "
                f"{run.snapshot.state} in the main checkout",
                f"continue that run here with {run.format_command('jobs switch')}, "
                "or start a separate one with `skillc invoke`",
            )

    def _describe_unreachable_runs(self) -> Iterator[str]:
        """Yield a notice for each unfinished run that the user may have meant instead."""
        for skill in self.registry.skills:
            is_own = skill["key"] == self.skill_key
            if not is_own and self.registry.list_directories(skill):
                continue
            for job in self.store.list_live_jobs(self.chart.name, skill["key"], MAX_LISTED_JOBS):
                if (is_own and job.tree == self.tree) or self._is_finished(job):
                    continue
                origin = describe_tree(job.tree) if is_own else "a skill directory that is gone"
                yield (
                    f"This is a new run. Run {job.id}, from {origin}, is unfinished; "
                    "`skillc jobs switch` continues it here."
                )
                break

    def _is_finished(self, job: Job) -> bool:
        try:
            return self.load(job).configuration.is_finished
        except SkillError:
            return False  # One unreadable run does not stop another from starting.

    def archive(self, job: Job) -> None:
        """Archive `job`, and the unfinished children that it waits for."""
        self.store.run_transaction(lambda: self.mark_archived(job))
        self._finish_archiving(job)

    def reset(self, job: Job) -> Run:
        """Archive `job` and start a new run, under the same name if it had one."""
        run = self.start(name=None if job.name == job.id else job.name, replaced_job=job)
        self._finish_archiving(job)
        return run

    def _finish_archiving(self, job: Job) -> None:
        job.archived = True
        run = self.load(job)
        if run.snapshot.run_metadata.children:
            run.advance()


def open_run[RunT: Run](
    run_class: type[RunT],
    chart: Chart,
    workspace: str | os.PathLike[str],
    job: str | None,
    context: Mapping[str, JsonValue] | None,
    store: str | Callable[[str], Store] | None,
    clock: Clock | None = None,
    host: object = None,
) -> RunT:
    """Resume the job named `job`, or the active one; if there is none, start it with `context`.

    `store` is the URL of a PostgreSQL database, or a function that opens a store for a workspace.
    `clock` replaces `time.time`, and `host` is kept for `run_class`.
    """
    if not isinstance(workspace, str | os.PathLike):
        raise SkillError(f"the workspace must be a path, not {type(workspace).__name__}")
    if not (store is None or callable(store)):
        require_text(store, "the store's URL")
    if clock is not None and not (callable(clock) and isinstance(clock(), int | float)):
        raise SkillError("the clock must be a function that returns seconds, as time.time does")
    job = None if job is None else parse_job_name(job)
    directory = os.path.abspath(workspace)
    if not os.path.isdir(directory):
        raise SkillError(f"the workspace {directory} is not a directory")
    opened_store = (
        store(directory) if callable(store) else open_store(directory, get_store_url(store))
    )
    try:
        jobs = Jobs(chart, opened_store, directory, run_class, clock=clock)
        jobs.host = host
        active_job = jobs.find() if job is None else None
        run = jobs.load(active_job) if active_job else jobs.start(context, job, reuse_active=True)
    except BaseException:
        opened_store.close()
        raise
    assert isinstance(run, run_class)
    return run
