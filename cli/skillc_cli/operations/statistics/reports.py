"""Selects the skills and versions that `stats` reports on."""

from collections.abc import Sequence

import yaml

from skillc.syntax.surrogates import combine_surrogate_escapes
from skillrt.base.clock import format_timestamp, get_time_ms
from skillrt.base.errors import SkillError
from skillrt.storage.skill_keys import SkillRegistry
from skillrt.storage.store import Job

from ..catalog import Catalog, open_catalog
from ..chart_cache import load_cached_chart
from ..locate import locate_skill
from ..skill_paths import MANIFEST_NAMES
from .counting import SkillCounts, count_runs
from .results import Comparison, SkillStatistics, Statistics, Version
from .summaries import summarize_skill

SHORT_HASH_LENGTH = 8


class SkillReport:
    """The counted runs of the skill `name`. `versions` ends with the one adopted last."""

    def __init__(self, catalog: Catalog, name: str, skill_key: str, counts: SkillCounts) -> None:
        self.name = name
        self.skill_key = skill_key
        self._catalog = catalog
        self._counts = counts
        by_adoption = sorted(counts.versions, key=lambda each: counts.versions[each].adoption_time)
        self.versions = list(map(self._describe_version, by_adoption))

    def _describe_version(self, behaviour: str) -> Version:
        counts = self._counts.versions[behaviour]
        time = format_timestamp(counts.adoption_time)
        return Version(behaviour, self._read_label(behaviour), counts.outcomes.total(), time)

    def _read_label(self, behaviour: str) -> str | None:
        """Return the `version` key of the stored manifest, without loading the compiler."""
        try:
            sources = self._catalog.store.load_version(behaviour) or {}
            text = next((sources[name] for name in MANIFEST_NAMES if name in sources), "{}")
            label = yaml.load(combine_surrogate_escapes(text), yaml.CBaseLoader).get("version")
        except SkillError, yaml.YAMLError:
            return None  # The runs of this version are reported as unreadable.
        return label if isinstance(label, str) else None

    def find_version(self, reference: str) -> Version:
        """Return the version whose label is `reference`, or else whose hash starts with it."""
        matches = [each for each in self.versions if each.label == reference] or [
            each for each in self.versions if reference and each.version.startswith(reference)
        ]
        if len(matches) == 1:
            return matches[0]
        problem = "several versions" if matches else "no version"
        choices = ", ".join(map(format_version, matches or self.versions))
        raise SkillError(
            f"the runs of {self.name} have {problem} {reference!r}",
            f"give the hash of one of these: {choices}",
        )

    def summarize(self, versions: Sequence[Version] = ()) -> SkillStatistics:
        """Return the statistics of `versions`, or of all runs if there are none."""
        selected = [
            (each, self._counts.versions[each.version])
            for each in self.versions
            if each in versions or not versions
        ]
        state_paths: list[str] = []
        for version, counts in selected[-1:]:
            try:
                states = self._catalog.load_chart(counts.job, version.version).states
            except SkillError:
                break  # The runs of this version are reported as unreadable.
            state_paths = [path for path, state in states.items() if not state.is_synthetic]
        path = self._catalog.find_skill_path(self.name, self.skill_key)
        errors = {} if versions else self._counts.errors
        return summarize_skill(self.name, path, selected, state_paths, errors)

    def compare(self, versions: Sequence[Version]) -> Comparison:
        """Compare two `versions`; one with the newest; or, given none, the two newest."""
        if len(self.versions) < 2:
            help = "change the skill and run it, then compare"
            raise SkillError(f"the runs of {self.name} have used fewer than two versions", help)
        pair = [*versions, *self.versions[len(versions) - 2 :]] if len(versions) < 2 else versions
        if len(pair) != 2 or pair[0] == pair[1]:
            choices = ", ".join(map(format_version, self.versions))
            help = f"give --version OLD --version NEW, from these: {choices}"
            raise SkillError("--compare takes two different versions", help)
        return Comparison(self.summarize(pair[:1]), self.summarize(pair[1:]))


def format_version(version: Version) -> str:
    """Return the start of the hash of `version`, followed by its label if it has one."""
    return version.version[:SHORT_HASH_LENGTH] + (f" ({version.label})" if version.label else "")


def create_reports(catalog: Catalog, jobs: Sequence[Job]) -> list[SkillReport]:
    """Return a report for each skill that has one of `jobs`, sorted by name."""
    skills = count_runs(catalog, jobs, get_time_ms())
    return [SkillReport(catalog, *identity, skills[identity]) for identity in sorted(skills)]


def compute_statistics(
    workspace: str,
    store_url: str | None,
    skill: str | None = None,
    version_references: Sequence[str] = (),
    compares: bool = False,
) -> Statistics:
    """Return the statistics of `skill`, a name or a path, or of every skill that has runs."""
    with open_catalog(workspace, store_url) as catalog:
        jobs = catalog.store.list_jobs(skill) if catalog else []
        chart = None
        if skill and not jobs:
            chart = load_cached_chart(locate_skill(skill, workspace))
            if catalog:
                registry = SkillRegistry(catalog.store, chart.name, workspace)
                skill_key, _ = registry.resolve_key(chart)
                jobs = catalog.store.list_jobs(chart.name, skill_key=skill_key)
        reports = create_reports(catalog, jobs) if catalog else []
        if version_references or compares:
            report = _require_one_report(reports)
            versions = [report.find_version(reference) for reference in version_references]
            comparison = report.compare(versions) if compares else None
            return Statistics([report.summarize(versions)], comparison)
        if chart and not reports:
            paths = [path for path, state in chart.states.items() if not state.is_synthetic]
            return Statistics([summarize_skill(chart.name, None, [], paths, {})])
        return Statistics([report.summarize() for report in reports])


def _require_one_report(reports: Sequence[SkillReport]) -> SkillReport:
    if not reports:
        raise SkillError("there are no runs, and so no versions", "start one with `skillc invoke`")
    if len(reports) > 1:
        raise SkillError(
            f"--version and --compare apply to one skill, and {len(reports)} have runs",
            "give its name, or its directory if several skills have that name",
        )
    return reports[0]
