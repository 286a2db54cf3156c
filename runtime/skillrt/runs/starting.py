"""Starts a run: decides its first step, then stores its job and that step in one transaction."""

from collections.abc import Mapping

from ..base.errors import SkillError
from ..base.json_types import JsonObject, JsonValue
from ..base.redaction import MASKED_NOTICE
from ..engine.process import start_machine
from ..engine.results import Step
from ..storage.job_names import parse_job_name
from ..storage.records import RULES_VERSION, Record
from ..storage.run_ids import is_selected_by_id
from ..storage.store import Job
from .base_run import BaseRun
from .effect_results import EffectResults
from .job_index import JobIndex
from .payloads import prepare_payload
from .versions import save_version


class StartRefusedError(SkillError):
    """The skill refuses its starting context, so trying again would not help."""


def create_run_id() -> str:
    # Importing uuid takes a third as long as starting Python, and only a new run needs it.
    from uuid import uuid7

    return str(uuid7())


def start_run[RunT: BaseRun](
    jobs: JobIndex,
    run_class: type[RunT],
    context: Mapping[str, JsonValue] | None = None,
    name: str | None = None,
    *,
    reuse_active: bool = False,
    parent_id: str | None = None,
    run_id: str | None = None,
    replaced_job: Job | None = None,
) -> tuple[RunT, bool]:
    """Start a run, or resume the live job `name`. Return the run, and whether it is new.

    An unnamed run becomes the active one, unless `reuse_active` is set and one is active already.
    `replaced_job` is archived in the same transaction.
    """
    chart, store = jobs.chart, jobs.store
    run_id = run_id or create_run_id()
    name = None if name is None else parse_job_name(name)

    def find_existing_job() -> Job | None:
        active_id = store.get_setting(jobs.active_setting) if reuse_active and not name else None
        job = store.find_job(chart.name, active_id) if active_id else None
        job = jobs.find_by_id_or_name(name) if name else job
        # An archived job's name can be reused, but its id cannot.
        return job if job and (not job.archived or is_selected_by_id(job, name)) else None

    if not replaced_job and (job := find_existing_job()):
        jobs.register_skill_if_needed()
        return run_class(jobs, jobs.claim_name(job, name) if name else job), False
    sources = _read_sources(jobs)
    label = store.create_label(chart.name, name) if name else run_id
    identity = (name or run_id, jobs.skill_key, jobs.tree)
    pending_job = Job((0, run_id, chart.name, label, jobs.get_time_ms(), 0, parent_id, *identity))
    _, masked_context, is_masked = prepare_payload({} if context is None else context)
    step, record = _decide_first_step(run_class(jobs, pending_job), masked_context)

    def commit() -> Job:
        if job := store.find_job(chart.name, run_id):
            return job
        jobs.register_skill()
        pending_job.skill_key = jobs.skill_key
        settings = jobs.list_active_settings(replaced_job) if replaced_job else []
        if (jobs.get_active_id() == replaced_job.id) if replaced_job else not name:
            settings.append(jobs.active_setting)
        if replaced_job:
            jobs.mark_archived(replaced_job)
        if job := find_existing_job():
            return job
        job = store.add_job(pending_job)
        save_version(store, chart, sources)
        if not store.append_step(job.number, 1, None, record.encode()):
            raise store.create_corruption_error("it holds steps of a run that it does not list")
        for setting in settings:
            store.set_setting(setting, run_id)
        return job

    run = run_class(jobs, store.run_transaction(commit))
    is_new = run.job.id == run_id
    if is_new:
        run.record_step(step)
    if is_new and is_masked:
        run.step_notices[MASKED_NOTICE] = None
    if is_new and len(step.trace) > 1:
        run.write_due_deliverables(step)
    if run.snapshot.run_metadata.children:
        run.advance()
    return run, is_new


def _read_sources(jobs: JobIndex) -> dict[str, str] | None:
    """Return the chart's sources, or None if they are stored and can no longer be read."""
    try:
        return jobs.chart.read_sources()
    except SkillError:
        if jobs.store.load_version(jobs.chart.behaviour) is not None:
            return None
        raise


def _decide_first_step(pending_run: BaseRun, context: JsonObject) -> tuple[Step, Record]:
    chart, now = pending_run.latest, pending_run.job.created
    pending_run.snapshot.behaviour = chart.behaviour
    if "contextUpdates" in context:
        raise StartRefusedError(
            "a starting payload is the context itself, so it takes no contextUpdates",
            "move those fields to the top level",
        )
    from .evidence import find_diff_base  # Deferred: only a new run needs it.

    effects = EffectResults(0, pending_run.workspace)
    while not isinstance(step := start_machine(chart, context, effects.results, now), Step):
        effects.resolve(step, pending_run.handle_effect)
    if not step.accepted:
        raise StartRefusedError(f"{chart.name} cannot start: {step.reason}")
    return step, Record(
        time=now,
        behaviour=chart.behaviour,
        rules_version=RULES_VERSION,
        is_start=True,
        payload=context,
        overrides=chart.find_overrides(context),
        effect_results=effects.results,
        code_state=effects.code_state,
        diff_base=find_diff_base(chart, pending_run.workspace),
        microsteps=step.trace,
    )
