"""Listing, switching, archiving and resetting a skill's jobs."""

from skillrt.base.clock import format_timestamp
from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.base.structs import Struct
from skillrt.base.worktrees import get_tree_name
from skillrt.runs.jobs import Jobs
from skillrt.runs.progress import iter_progress
from skillrt.runs.projections import write_deliverables
from skillrt.runs.views import View
from skillrt.storage.store import Job

from .target import Target


class JobSummary(Struct):
    """`outdated` means that the run follows an older version. An unreadable job has an `error`."""

    job: str
    run_id: str
    active: bool
    created: str
    state: str | None
    status: str
    worktree: str | None = None
    outdated: bool | None = None
    paused: bool | None = None
    states: list[str] | None = None
    progress: list[JsonObject] | None = None
    parent_run_id: str | None = None
    error: str | None = None
    deliverables: list[str] | None = None


class JobList(Struct):
    skill: str
    jobs: list[JobSummary]


class ResetResult(Struct):
    """The name of the `archived` job, if there was one, and the `view` of the new run."""

    archived: str | None
    view: View


def _summarize_job(jobs: Jobs, job: Job, is_active: bool) -> JobSummary:
    summary = JobSummary(
        job=job.name,
        run_id=job.id,
        active=is_active,
        created=format_timestamp(job.created),
        state=None,
        status="unreadable",
        worktree=get_tree_name(job.tree),
    )
    try:
        run = jobs.load(job)
        if not job.archived:
            # Listing changes no run, so an overdue timer is shown, and fires at the run's next use.
            progress = iter_progress(run.get_machine_snapshot(), jobs.get_time_ms())
            summary.progress = list(progress) or None
        summary.status = "archived" if job.archived else run.status
    except SkillError as error:
        summary.error = error.message
        return summary
    summary.state, summary.parent_run_id = run.snapshot.state, job.parent
    summary.states = run.snapshot.states if len(run.snapshot.states) > 1 else None
    summary.outdated, summary.paused = run.is_outdated, run.snapshot.run_metadata.paused
    return summary


def list_jobs(target: Target, limit: int | None = None) -> JobList:
    """Return the newest `limit` jobs of the target's skill, newest first."""
    if not target.has_store:
        return JobList(skill=target.chart.name, jobs=[])
    with target as jobs:
        active_id = jobs.get_active_id()
        summaries = [
            _summarize_job(jobs, job, job.id == active_id)
            for job in jobs.store.list_jobs(jobs.chart.name, limit, jobs.skill_key)
        ]
    return JobList(skill=target.chart.name, jobs=summaries)


def switch_job(target: Target) -> JobSummary:
    """Make the target's job the active one, and write its deliverables to their shared paths."""
    with target.require_store() as jobs:
        run = target.load_run(jobs)
        jobs.switch(run.job)
        paths = write_deliverables(run) if run.chart.projections else []
        summary = _summarize_job(jobs, run.job, is_active=True)
        summary.deliverables = paths
        return summary


def archive_job(target: Target) -> JobSummary:
    with target.require_store() as jobs:
        job = target.load_run(jobs).job
        jobs.archive(job)
        return _summarize_job(jobs, job, is_active=False)


def reset_job(target: Target) -> ResetResult:
    """Archive the target's job, if there is one, and start a new run."""
    with target.require_store() if target.job else target as jobs:
        job = jobs.find(target.job)
        run = jobs.reset(job) if job else jobs.start(reuse_active=True)
        return ResetResult(archived=job.name if job else None, view=run.view())
