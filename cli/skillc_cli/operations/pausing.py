"""Pausing and resuming a run. Each operation returns the resulting view."""

from skillrt.runs import supervision
from skillrt.runs.views import View

from .target import Target


def pause_run(target: Target, reason: str | None = None) -> View:
    with target.require_store() as jobs:
        run = target.load_run(jobs)
        supervision.pause(run, reason)
        return run.view()


def resume_run(target: Target) -> View:
    with target.require_store() as jobs:
        run = target.load_run(jobs)
        supervision.resume(run)
        return run.view()
