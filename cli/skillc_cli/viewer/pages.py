"""The viewer's pages. Each has a revision, so that polling an unchanged one renders nothing."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple
from urllib.parse import urlencode

from markupsafe import Markup

from skillc.draw import templating
from skillc.draw.layout import MissingGraphvizError
from skillc.draw.pages import create_run_values, render_page
from skillc.draw.svg import Heat, Picture
from skillc.draw.timeline import RunSummary
from skillc.pipeline import require_skill
from skillc.sources import Sources
from skillrt.base.errors import SkillError
from skillrt.base.json_types import EMPTY
from skillrt.runs.versions import load_sources
from skillrt.storage.log import Log
from skillrt.storage.records import iter_records
from skillrt.storage.run_ids import find_job_by_prefix
from skillrt.storage.scanning import count_records

from ..base.command import parse_count
from ..operations.catalog import Catalog
from ..operations.statistics.reports import create_reports, format_version
from ..text.statistics import format_reason, format_seconds, format_share
from .heat import METRICS, compute_heat

TEMPLATES_DIRECTORY = os.path.join(os.path.dirname(__file__), "templates")
RUNS_PER_PAGE = 100
POLL_INTERVAL_MS = 1000
# Each change to the store makes a heat map read all of its skill's logs again.
HEAT_MAP_POLL_INTERVAL_MS = 5000


class PageNotFoundError(SkillError):
    """A URL names something that the store does not hold."""


class Page(NamedTuple):
    """`revision` changes whenever the result of `render` may."""

    revision: int
    render: Callable[[], str]


class _OptionalPicture(Picture):
    """Renders a notice in place of the chart if Graphviz is missing, as by default."""

    def render_svg(
        self, summary: RunSummary | None = None, heat: Mapping[str, Heat] = EMPTY
    ) -> str:
        try:
            return super().render_svg(summary, heat)
        except MissingGraphvizError:
            return templating.render("no_chart.svg", TEMPLATES_DIRECTORY)


# Takes the catalog, or None if there is no store, and the parameters of the URL.
type PageLoader = Callable[[Catalog | None, Mapping[str, str]], Page]


def _create_url(path: str, **parameters: object) -> str:
    query = urlencode({name: value for name, value in parameters.items() if value})
    return f"{path}?{query}" if query else path


def _render_template(
    name: str,
    revision: int,
    picture: Picture | None = None,
    poll_interval: int = POLL_INTERVAL_MS,
    **values: Any,
) -> str:
    return render_page(
        name,
        picture,
        scripts=["page.js", "live.js"] if picture else ["live.js"],
        styles=["page.css", "viewer.css"],
        directory=TEMPLATES_DIRECTORY,
        revision=revision,
        poll_interval=poll_interval,
        create_url=_create_url,
        **values,
    )


def render_error(error: SkillError) -> str:
    return _render_template("error.html", 0, poll_interval=0, error=error)


def _load_picture(catalog: Catalog, skill: str, behaviour: str) -> Picture:
    return _create_picture(skill, tuple(load_sources(catalog.store, skill, behaviour).items()))


@lru_cache(maxsize=16)
def _create_picture(skill: str, files: tuple[tuple[str, str], ...]) -> Picture:
    return _OptionalPicture(require_skill(Sources(skill, dict(files))))


def load_run_list(catalog: Catalog | None, parameters: Mapping[str, str]) -> Page:
    """The runs of all skills, or of `skill` and `key`, newest first and from `offset` on."""
    revision = count_records(catalog.store) if catalog else 0
    selection = parameters.get("skill"), parameters.get("key", "")
    try:
        offset = parse_count(parameters.get("offset", "0"))
    except ValueError as error:
        raise PageNotFoundError(f"offset: {error}") from None

    def render() -> str:
        jobs = catalog.store.list_jobs() if catalog else []
        run_counts = Counter((job.skill, job.skill_key) for job in jobs)
        name_counts = Counter(name for name, _ in run_counts)
        skills = [
            {
                "name": name,
                "key": key,
                "path": catalog and name_counts[name] > 1 and catalog.find_skill_path(name, key),
                "run_count": count,
                "is_selected": (name, key) == selection,
            }
            for (name, key), count in sorted(run_counts.items())
        ]
        selected = [
            job for job in jobs if not selection[0] or (job.skill, job.skill_key) == selection
        ]
        listed = selected[offset : offset + RUNS_PER_PAGE]
        return _render_template(
            "run_list.html",
            revision,
            skills=skills,
            selection=selection,
            total_count=len(jobs),
            selected_count=len(selected),
            runs=catalog.describe_runs(listed) if catalog else [],
            offset=offset,
            page_size=RUNS_PER_PAGE,
        )

    return Page(revision, render)


def load_run(catalog: Catalog | None, parameters: Mapping[str, str]) -> Page:
    """The run whose id starts with `run_id`, on the chart of its own version."""
    run_id = parameters["run_id"]
    job = find_job_by_prefix(catalog.store, None, run_id) if catalog else None
    if catalog is None or job is None:
        raise PageNotFoundError(f"no run has the id {run_id}")
    revision = catalog.store.get_last_seq(job.number)

    def render() -> str:
        snapshot = Log(catalog.store, job.number).snapshot
        picture = _load_picture(catalog, job.skill, snapshot.behaviour)
        # Only up to the snapshot, so that the page's outcome and steps agree.
        records = islice(iter_records(catalog.store, job.number), snapshot.seq)
        values = create_run_values(picture, job.name, catalog.get_outcome(job, snapshot), records)
        children = snapshot.run_metadata.children.values()
        return _render_template(
            "live_run.html",
            revision,
            picture,
            stored_job=job,
            children=[child for child in children if child.get("child_run_id")],
            **values,
        )

    return Page(revision, render)


def load_heat_map(catalog: Catalog | None, parameters: Mapping[str, str]) -> Page:
    """The statistics of `skill` and `key`, of one `version` or of all, shaded by `metric`."""
    name, key = parameters.get("skill", ""), parameters.get("key", "")
    requested_metric = parameters.get("metric")
    if requested_metric and requested_metric not in METRICS:
        raise PageNotFoundError(
            f"no metric is named {requested_metric}", f"use: {', '.join(METRICS)}"
        )
    if not (catalog and name and catalog.store.list_jobs(name, 1, key)):
        raise PageNotFoundError(f"no skill named {name!r} has runs")
    revision = count_records(catalog.store)

    def render() -> str:
        [report] = create_reports(catalog, catalog.store.list_jobs(name, skill_key=key))
        reference = parameters.get("version")
        statistics = report.summarize([report.find_version(reference)] if reference else [])
        if not statistics.versions:
            raise SkillError(next(iter(statistics.errors.values())))
        picture = _load_picture(catalog, name, statistics.versions[-1].version)
        metric_name = requested_metric or ("refusals" if statistics.refusals else "visits")
        heat = compute_heat(statistics.states, METRICS[metric_name])
        return _render_template(
            "heat_map.html",
            revision,
            picture,
            HEAT_MAP_POLL_INTERVAL_MS,
            chart=Markup(picture.render_svg(heat=heat)),
            statistics=statistics,
            skill_key=key,
            versions=report.versions,
            version=statistics.versions[0].version if reference else None,
            metrics=METRICS,
            metric=metric_name,
            heat=heat,
            format_reason=format_reason,
            format_seconds=format_seconds,
            format_share=format_share,
            format_version=format_version,
        )

    return Page(revision, render)
