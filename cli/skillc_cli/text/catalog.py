"""The runs of every skill as plain text."""

from collections.abc import Sequence

from ..operations.catalog import RunListing
from .tables import format_table


def format_runs(runs: Sequence[RunListing]) -> str:
    """Return a table of `runs`. A job that is named by its run id has no name in it."""
    if not runs:
        return "No jobs. Start one with `skillc invoke`."
    rows = [["RUN", "SKILL", "JOB", "STATE", "OUTCOME", "STARTED", ""]]
    for run in runs:
        remarks = [
            run.parent_run_id and f"child of run {run.parent_run_id}",
            run.worktree and f"from worktree {run.worktree}",
            run.status != run.outcome and run.status == "archived" and "archived",
            run.error,
        ]
        name = "-" if run.job == run.run_id else run.job
        states = ", ".join(run.states) or "?"
        remark = "; ".join(remark for remark in remarks if remark)
        rows.append([run.short_id, run.skill, name, states, run.outcome, run.created, remark])
    return "\n".join(format_table(rows))
