"""A run keeps the version of the skill that it began with. The store holds its sources."""

import os

from ..base.errors import SkillError
from ..engine.chart import Chart
from ..loader import ChartLoader
from ..storage.store import WORKFLOW_STORE_FORMAT, Job, Store
from .command_hints import format_command_hint


def get_chart_version(
    latest: Chart, store: Store, job: Job, behaviour: str, loader: ChartLoader
) -> Chart:
    """Return the chart of the version `behaviour`, which is `latest` if the skill is unchanged.

    An earlier compiler may have given the same sources another hash than this one does.
    """
    if behaviour == latest.behaviour:
        return latest
    key = behaviour, latest.behaviour
    if key not in loader.versions:
        chart = latest
        if not _has_sources(latest, load_sources(store, job.skill, behaviour)):
            chart = compile_version(store, job, behaviour, loader)
            chart.script_directory = latest.script_directory
        loader.versions[key] = chart
    chart = loader.versions[key]
    return latest if chart.behaviour == latest.behaviour else chart


def _has_sources(chart: Chart, sources: dict[str, str]) -> bool:
    try:
        return chart.read_sources() == sources
    except SkillError:
        return False


def load_sources(store: Store, skill_name: str, behaviour: str) -> dict[str, str]:
    """Return the stored source files of the version `behaviour`, by path."""
    sources = store.load_version(behaviour)
    if sources is None:
        raise store.create_corruption_error(f"version {behaviour} of {skill_name} is missing")
    return sources


def save_version(store: Store, chart: Chart, sources: dict[str, str] | None) -> None:
    """Prepare `store` for a run of `chart`. `sources` is None if they are already stored."""
    if sources is not None:
        store.save_version(chart.behaviour, sources)
    if any(each.reenter for each in chart.iter_transitions()) or any(
        state.parallel or state.triggers or state.read_only_files for state in chart.states.values()
    ):
        store.raise_format(WORKFLOW_STORE_FORMAT)


def compile_version(store: Store, job: Job, behaviour: str, loader: ChartLoader) -> Chart:
    """Compile the stored version `behaviour` of the skill of `job`."""
    sources = load_sources(store, job.skill, behaviour)
    if not loader.has_compiler:
        raise SkillError(
            f"this run began with another version of {job.skill}, and keeps to it",
            "move it with run.upgrade(); or install skillc, which can compile that version",
        )
    try:
        return loader.compile_sources(behaviour, sources)
    except Exception as error:  # The compiler's SkillError is not that of a wheel's runtime.
        commands = (format_command_hint(verb, store, job) for verb in ("jobs upgrade", "reset"))
        raise SkillError(
            f"this skillc cannot compile the version of {job.skill} that the run began with: "
            f"{error}",
            "move the run with " + ", or ".join(commands),
        ) from None


def hash_script(content: bytes) -> str:
    """Return a hash of `content` that does not depend on its line endings."""
    from hashlib import sha256

    return sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def find_changed_script(chart: Chart, latest: Chart) -> str | None:
    """Return a script that differs from the run's version `chart`, or that is new in `latest`.

    Scripts run from the skill's directory and may load each other, so every one counts.
    """
    for path, expected_hash in chart.scripts.items():
        try:
            with open(os.path.join(chart.script_directory, path), "rb") as file:
                if not chart.script_directory or hash_script(file.read()) != expected_hash:
                    return path
        except OSError:
            return path
    return next((path for path in latest.scripts if path not in chart.scripts), None)
