"""Loading a run's stored version when its skill has been removed or has errors."""

import os
from contextlib import closing

from skillrt.base.errors import SkillError
from skillrt.base.worktrees import find_worktree
from skillrt.engine.chart import Chart
from skillrt.runs.versions import compile_version
from skillrt.storage.backends import open_store, store_exists
from skillrt.storage.job_names import parse_job_name
from skillrt.storage.log import Log
from skillrt.storage.run_ids import find_job_by_prefix
from skillrt.storage.skill_keys import SkillRegistry, get_active_setting, to_source_path
from skillrt.storage.store import Job, Store

from .chart_loader import CachingChartLoader
from .skill_paths import MANIFEST_NAMES


def load_pinned_chart(
    skill: str,
    located_directory: str,
    job_name: str | None,
    workspace: str,
    store_url: str | None,
    load_error: SkillError,
) -> Chart:
    """Return the stored chart of a run of `skill`, or raise `load_error` if there is no run.

    Starting a run on that chart, or upgrading one to it, also raises `load_error`.
    """
    if not store_exists(workspace, store_url):
        raise load_error
    path = located_directory or skill
    directory = os.path.abspath(os.path.dirname(path) if path.endswith(MANIFEST_NAMES) else path)
    with closing(open_store(workspace, store_url)) as store:
        job = _find_job(store, directory, workspace, job_name)
        if job is None:
            raise load_error
        # Every run still follows its own version. This one supplies only the prompts.
        behaviour = Log(store, job.number).snapshot.behaviour
        chart = compile_version(store, job, behaviour, CachingChartLoader())

    def read_sources() -> dict[str, str]:
        raise load_error

    chart.behaviour, chart.read_sources = "unreadable", read_sources
    chart.script_directory = directory if located_directory or os.sep in skill else ""
    return chart


def _list_skill_names(store: Store, directory: str, workspace: str) -> list[str]:
    """Return the names under which the skill in `directory` has run, or else its base name."""
    settings = store.list_settings_with_value(directory.removeprefix(os.path.join(workspace, "")))
    names = [name.removeprefix("source:") for name in settings if name.startswith("source:")]
    return names or [os.path.basename(directory)]


def _find_job(store: Store, directory: str, workspace: str, job_name: str | None) -> Job | None:
    """Return the job `job_name` of the skill in `directory`, else its active or its newest job."""
    tree, path = find_worktree(workspace).tree, to_source_path(directory, workspace)
    for name in _list_skill_names(store, directory, workspace):
        skills = SkillRegistry(store, name, workspace).skills
        key = next((skill for skill in skills if path in skill["paths"]), skills[0])["key"]
        active_setting = get_active_setting(name, key, tree)
        selector = parse_job_name(job_name) if job_name else store.get_setting(active_setting)
        if selector and (
            job := store.find_job(name, selector)
            or store.find_named_job(name, key, selector, tree)
            or find_job_by_prefix(store, name, selector)
        ):
            return job
        for job in store.list_jobs(name, 1, key):
            return job
    return None
