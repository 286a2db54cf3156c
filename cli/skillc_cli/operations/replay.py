"""Rebuilding a run's state, context and deliverables from its log."""

import os

from skillrt.base.json_types import JsonObject
from skillrt.base.structs import Struct
from skillrt.runs.deliverable_files import read_regular_file
from skillrt.runs.projections import list_deliverables, write_deliverables
from skillrt.runs.replay import replay_run as replay_log
from skillrt.runs.run import Run

from .target import Target


class Difference(Struct):
    """`kind` is "step" or "snapshot", which have a `step`, or "deliverable", which has a `path`."""

    kind: str
    message: str
    repaired: bool
    step: int | None = None
    path: str | None = None


class ReplayResult(Struct):
    skill: str
    job: str
    run_id: str
    steps: int
    state: str
    context: JsonObject
    differences: list[Difference]


def replay_run(target: Target, check_only: bool = False) -> ReplayResult:
    """Replay the log. Repair snapshots and deliverables, unless `check_only` or a step differs."""
    with target.require_store() as jobs:
        jobs.store.check_integrity()
        job = target.load_run(jobs).job
        replayed = replay_log(jobs, job)
        snapshot = replayed.snapshot
        differences = [Difference(**fields, repaired=False) for fields in replayed.differences]
        repair = not (check_only or differences)
        for seq, text in replayed.corrected_snapshots.items():
            if repair:
                jobs.store.save_snapshot(job.number, seq, text)
            message = "the cached snapshot is not what the log gives"
            differences.append(
                Difference(kind="snapshot", message=message, repaired=repair, step=seq)
            )
        differences += _compare_deliverables(jobs.load(job), jobs.get_active_id() == job.id, repair)
    return ReplayResult(
        skill=job.skill,
        job=job.name,
        run_id=job.id,
        steps=snapshot.seq,
        state=snapshot.state,
        context=snapshot.context,
        differences=differences,
    )


def _compare_deliverables(run: Run, is_active: bool, repair: bool) -> list[Difference]:
    job = run.job
    # An archived job's directory may belong to a later job with the same name.
    owner = run.store.find_named_job(job.skill, job.skill_key, job.name, job.tree)
    if not run.chart.projections or (owner and owner.id != job.id):
        return []
    expected_contents = {
        path: deliverable.content
        for deliverable in list_deliverables(run)
        if not deliverable.error
        for path in (
            deliverable.get_job_path(job.label),
            *([deliverable.path] if is_active else []),
        )
    }

    def describe_mismatch(path: str) -> str | None:
        content = read_regular_file(os.path.join(run.workspace, path))
        if content is None:
            return "it is missing"
        return None if content == expected_contents[path] else "it is not what the log gives"

    messages = {path: message for path in expected_contents if (message := describe_mismatch(path))}
    if messages and repair:
        write_deliverables(run, restore_edited=True)
    return [
        Difference(
            kind="deliverable", message=message, repaired=not describe_mismatch(path), path=path
        )
        for path, message in messages.items()
    ]
