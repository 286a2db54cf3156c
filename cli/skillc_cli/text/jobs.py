"""The results of `jobs` and `replay` as plain text."""

from collections.abc import Iterator, Sequence

from ..base.terminal import format_count
from ..operations.jobs import JobSummary
from ..operations.replay import ReplayResult
from .views import format_progress

MAX_LISTED_DIFFERENCES = 20


def format_jobs(jobs: Sequence[JobSummary]) -> str:
    """Return a table with one row for each job. An asterisk marks the active one."""
    rows = [
        [job.job, ", ".join(job.states or [job.state or "?"]), job.status, job.created]
        for job in jobs
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for job, row in zip(jobs, rows, strict=True):
        remarks = [
            ", ".join(map(format_progress, job.progress or ())),
            job.parent_run_id and f"child of run {job.parent_run_id}",
            "paused" if job.paused else None,
            "older version" if job.outdated and job.status != "archived" else None,
            job.error,
            job.worktree and f"from worktree {job.worktree}",
        ]
        cells = [*map(str.ljust, row, widths, strict=True), *filter(None, remarks)]
        lines.append(("* " if job.active else "  ") + "  ".join(cells))
        lines += [f"Wrote {path}" for path in job.deliverables or ()]
    return "\n".join(lines) or "No jobs. Start one with `skillc invoke`."


def format_replay(result: ReplayResult) -> Iterator[str]:
    differences = result.differences
    count = format_count(len(differences), "difference") if differences else "no difference"
    step_count = format_count(result.steps, "step")
    yield f"Replayed {step_count} of job {result.job}, to {result.state}: {count}."
    for difference in differences[:MAX_LISTED_DIFFERENCES]:
        location = difference.path or f"step {difference.step}"
        yield f"  {location}: {difference.message}" + (" (rebuilt)" if difference.repaired else "")
    if len(differences) > MAX_LISTED_DIFFERENCES:
        yield "  ... --json lists all of them"
    if differences and differences[0].kind == "step":
        yield "The log does not follow from the skill, so nothing was rebuilt from it."
