"""The skill, job, workspace and store that an operation applies to."""

import os

from skillrt.base.errors import SkillError
from skillrt.base.paths import get_store_url
from skillrt.runs.jobs import Jobs
from skillrt.runs.run import Run
from skillrt.storage.backends import open_store, store_exists

from ..base.command import Arguments
from .chart_cache import load_cached_chart
from .chart_loader import CachingChartLoader
from .locate import locate_skill, locate_workspace


class Target:
    """The located and compiled `skill`. `store` is a URL, and `source` labels logged signals.

    `with target as jobs` opens the store, and creates it if it does not exist.
    """

    __slots__ = ("_jobs", "chart", "directory", "job", "notices", "source", "store", "workspace")

    def __init__(
        self,
        skill: str,
        job: str | None = None,
        workspace: str | None = None,
        store: str | None = None,
        source: str = "cli",
    ) -> None:
        self.job = job if job is not None else os.environ.get("REACTIVE_JOB_ID") or None
        self.workspace = locate_workspace(workspace)
        self.store = get_store_url(store)
        self.source = source
        self.directory = ""
        self.notices: list[str] = []
        try:
            self.directory = locate_skill(skill, self.workspace)
            self.chart = load_cached_chart(self.directory)
        except SkillError as error:
            # A run continues on its stored version if its skill is missing or has errors.
            from .pinned import load_pinned_chart

            self.chart = load_pinned_chart(
                skill, self.directory, self.job, self.workspace, self.store, error
            )
            summary = " ".join(error.message.splitlines()[:2])
            self.notices.append(f"The skill cannot be read now: {summary}")

    @classmethod
    def from_arguments(cls, arguments: Arguments) -> Target:
        """Return the target that a command's `SKILL` and `RUN_OPTIONS` name."""
        return cls(arguments.skill, arguments.job, arguments.workspace, arguments.store)

    @property
    def has_store(self) -> bool:
        return store_exists(self.workspace, self.store)

    def __enter__(self) -> Jobs:
        store = open_store(self.workspace, self.store)
        try:
            self._jobs = Jobs(self.chart, store, self.workspace, loader=CachingChartLoader())
        except BaseException:
            store.close()
            raise
        self._jobs.notices = self.notices
        return self._jobs

    def __exit__(self, *exception_info: object) -> None:
        self._jobs.store.close()

    def require_store(self) -> Target:
        """Return this target, or raise `SkillError` if entering it would create a store."""
        if not self.has_store:
            raise self._create_missing_run_error()
        return self

    def load_run(self, jobs: Jobs) -> Run:
        """Return the run of the named or the active job, or raise `SkillError` if there is none."""
        job = jobs.find(self.job)
        if job is None:
            raise self._create_missing_run_error()
        return jobs.load(job)

    def _create_missing_run_error(self) -> SkillError:
        missing = f"job {self.job!r}" if self.job else "run"
        help = "start one with `skillc invoke`"
        return SkillError(f"{self.chart.name} has no {missing} here", help)
