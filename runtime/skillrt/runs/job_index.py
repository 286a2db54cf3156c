"""Finds, switches and archives the jobs of one skill in a workspace, without loading a run."""

import time
from collections.abc import Callable

from ..base.clock import Clock
from ..base.errors import SkillError
from ..base.worktrees import find_worktree
from ..engine.chart import Chart
from ..loader import ChartLoader
from ..storage.job_names import parse_job_name
from ..storage.log import Log
from ..storage.records import Record, create_event
from ..storage.run_ids import (
    MIN_PREFIX_LENGTH,
    MIN_STARTING_PREFIX_LENGTH,
    find_job_by_prefix,
    is_selected_by_id,
)
from ..storage.skill_keys import SkillRegistry, get_active_setting
from ..storage.store import Job, Store
from .command_hints import create_archived_error

MAX_LISTED_JOBS = 10


class JobIndex:
    """The jobs of the skill `chart`. Their runs use `loader` for other charts, and `clock`."""

    # What a Python program passed to `open_run`. Owned by `hosting.hosted_run`.
    host: object = None

    def __init__(
        self,
        chart: Chart,
        store: Store,
        workspace: str,
        loader: ChartLoader | None = None,
        clock: Clock | None = None,
    ) -> None:
        self.chart = chart
        self.store = store
        self.workspace = workspace
        self.loader = loader or ChartLoader()
        self.clock = clock or time.time
        self.tree = find_worktree(workspace).tree
        self._resolve_skill()

    def get_time_ms(self) -> int:
        return int(self.clock() * 1000)

    def _resolve_skill(self) -> None:
        self.registry = SkillRegistry(self.store, self.chart.name, self.workspace)
        self.skill_key, self._is_unregistered = self.registry.resolve_key(self.chart)
        self.active_setting = get_active_setting(self.chart.name, self.skill_key, self.tree)

    def register_skill(self) -> None:
        """Record the skill's directory, within a transaction. This may change `skill_key`."""
        self._resolve_skill()
        if self._is_unregistered:
            self.registry.register(self.skill_key, self.registry.find_source(self.chart))

    def register_skill_if_needed(self) -> None:
        if self._is_unregistered:
            self._write_if_writable(self.register_skill)

    def _write_if_writable(self, operation: Callable[[], None]) -> None:
        """Run `operation`, which is bookkeeping that reading a run must not depend on."""
        if not self.store.is_read_only:
            self.store.run_transaction(operation)

    def find(self, name: str | None = None) -> Job | None:
        """Return the job `name`, which must exist, or this worktree's active or only live job."""
        skill, store = self.chart.name, self.store
        if name is None and (active_id := store.get_setting(self.active_setting)):
            return store.find_job(skill, active_id)
        if name is not None and (
            job := self.find_by_id_or_name(parse_job_name(name), MIN_PREFIX_LENGTH)
        ):
            # `jobs` lists an unclaimed run by its slug, so reading it by that claims nothing.
            return job if name == job.name else self.claim_name(job, parse_job_name(name))
        tree = self.tree if name is None else None
        live_jobs = store.list_live_jobs(skill, self.skill_key, MAX_LISTED_JOBS + 1, tree)
        if name is None and len(live_jobs) < 2:
            return live_jobs[0] if live_jobs else None
        names = [job.name for job in live_jobs]
        names[MAX_LISTED_JOBS:] = ["..."] * (len(names) > MAX_LISTED_JOBS)
        problem = "has several jobs, and none is active" if name is None else f"has no job {name!r}"
        raise SkillError(
            f"{skill} {problem} (its jobs: {', '.join(names) or 'none'})",
            "name one with --job, or start one with `skillc invoke`",
        )

    def find_by_id_or_name(
        self, name: str, min_prefix_length: int = MIN_STARTING_PREFIX_LENGTH
    ) -> Job | None:
        """Return the job whose run id is `name`, or else whose name is, or whose id starts so."""
        skill, store = self.chart.name, self.store
        job = store.find_job(skill, name)
        if job is None:
            if named_job := store.find_named_job(skill, self.skill_key, name, self.tree):
                return named_job
            job = find_job_by_prefix(store, skill, name, min_prefix_length)
        if job is None:
            return None
        # Version 0.1 did not record which skill of a name a run belongs to.
        if job.skill_key != self.skill_key and job.has_exact_name:
            for directory in self.registry.list_directories(self.registry.get_skill(job.skill_key)):
                raise SkillError(
                    f"run {job.id} belongs to another skill named {job.skill}, in {directory}",
                    "give that path in place of the skill's name",
                )
        return job

    def claim_name(self, job: Job, name: str) -> Job:
        """Give a run of version 0.1 its exact `name`, after which no other spelling selects it."""
        if job.has_exact_name or is_selected_by_id(job, name):
            return job

        def commit() -> None:
            current = self.store.find_job(job.skill, job.id)
            if current and current.has_exact_name and current.name != name:
                raise SkillError(f"another name has just opened job {job.name}", "try again")
            job.name, job.has_exact_name = name, True
            self.store.save_job_identity(job)

        self._write_if_writable(commit)
        return job

    def get_active_id(self, tree: str | None = None) -> str | None:
        """Return the run that commands without `--job` reach in `tree`, or in this worktree."""
        skill, tree = self.chart.name, self.tree if tree is None else tree
        if active_id := self.store.get_setting(get_active_setting(skill, self.skill_key, tree)):
            return active_id
        live_jobs = self.store.list_live_jobs(skill, self.skill_key, 2, tree)
        return live_jobs[0].id if len(live_jobs) == 1 else None

    def list_active_settings(self, job: Job) -> list[str]:
        """Return the settings that make `job` active, one for each worktree where it is."""
        names = self.store.list_settings_with_value(job.id)
        return [name for name in names if name.startswith("active:")]

    def switch(self, job: Job) -> None:
        """Make `job` the active one in this worktree."""

        def commit() -> None:
            current = self.store.find_job(job.skill, job.id)
            if current is None or current.archived:
                raise create_archived_error(self.store, job)
            self.store.set_setting(self.active_setting, job.id)

        self.store.run_transaction(commit)

    def mark_archived(self, job: Job) -> None:
        """Archive `job`, which may be another skill's. Call it within a transaction."""
        log = Log(self.store, job.number)
        while not log.snapshot.run_metadata.archived:
            record = Record(events=[create_event("JOB_ARCHIVED")], run_metadata={"archived": True})
            record.time, record.behaviour = self.get_time_ms(), log.snapshot.behaviour
            log.append(record)
        self.store.archive_job(job.number)
        for setting in self.list_active_settings(job):
            self.store.set_setting(setting, "")
