"""Starting, reading and driving runs."""

import os

from skillrt.base.errors import SkillError
from skillrt.base.json_types import EMPTY, JsonObject
from skillrt.engine.chart import Chart
from skillrt.runs.jobs import Jobs
from skillrt.runs.run import Run
from skillrt.runs.views import View

from .receipts import Receipt
from .target import Target


def _save_source_path(target: Target, jobs: Jobs) -> None:
    """Record the skill's directory in a local store, so that its name finds it later."""
    if target.store or target.notices:
        return
    path = os.path.abspath(target.directory).removeprefix(os.path.join(target.workspace, ""))
    if jobs.store.get_setting(f"source:{target.chart.name}") != path:
        jobs.store.set_setting(f"source:{target.chart.name}", path)


def _load_or_start_run(target: Target, jobs: Jobs, claims_name: bool = False) -> Run:
    run = jobs.load_or_start(target.job, claims_name=claims_name)
    if run.snapshot.seq == 1:
        _save_source_path(target, jobs)
    return run


def start_run(
    target: Target,
    payload: JsonObject = EMPTY,
    parent_job: str | None = None,
    override: bool = False,
) -> View:
    """Start a run whose context is that of `parent_job` plus `payload`, or resume the named job.

    `override` lets both change locked keys.
    """
    chart = target.chart
    if not override and (keys := chart.find_overrides(payload)):
        raise SkillError(
            f"{chart.name} sets {', '.join(f'context.{key}' for key in keys)} itself, "
            "so a starting payload may not change it",
            "leave it out of the payload, or ask the user to run `skillc invoke` with --override",
        )
    with target as jobs:
        context = payload
        if parent_job and (job := jobs.find(parent_job)):
            trusted_keys = chart.locked_keys if override else ()
            parent_context = jobs.load(job).snapshot.context
            context = chart.filter_inherited_context(parent_context, trusted_keys) | payload
        run = jobs.start(context, target.job)
        if context and not jobs.has_started:
            run.notices.append(f"Job {run.job.name} already exists, so the payload was not used.")
        else:
            run.notices += _describe_misspelled_keys(chart, payload)
        _save_source_path(target, jobs)
        return run.view()


def _describe_misspelled_keys(chart: Chart, payload: JsonObject) -> list[str]:
    declared_keys = {*chart.context_keys, *chart.default_context, *chart.fixed_context}
    unknown_keys = [key for key in payload if key not in declared_keys]
    if not unknown_keys:
        return []
    from skillc.base.diagnostics import is_one_edit_apart

    return [
        f'The payload has "{key}", which the skill does not declare. Did you mean "{suggestion}"?'
        for suggestion in sorted(declared_keys.difference(payload))
        for key in unknown_keys
        if is_one_edit_apart(key, suggestion)
    ]


def get_view(target: Target) -> View:
    """Return the view of the target's run. Start a run if the skill has none."""
    with target.require_store() if target.job else target as jobs:
        return _load_or_start_run(target, jobs).view()


def emit_signal(
    target: Target,
    signal: str,
    payload: JsonObject | None = None,
    idempotency_key: str | None = None,
    expect_seq: int | None = None,
) -> Receipt:
    """Send `signal` to the target's run. Start a run if the skill has none."""
    with target.require_store() if target.job else target as jobs:
        run = _load_or_start_run(target, jobs, claims_name=True)
        step = run.emit(
            signal,
            payload,
            idempotency_key=idempotency_key,
            expect_seq=expect_seq,
            source=target.source,
        )
        return Receipt.from_step(run, step)
