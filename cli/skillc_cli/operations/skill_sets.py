"""Comparing two sets of skills: directories, git trees or wheels that hold several."""

from collections.abc import Sequence
from dataclasses import dataclass

from skillc.analysis.diff.results import Change, Comparison
from skillc.base.progress import track_progress
from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject

from .comparison import SkillVersion, compare_versions, find_stranded_runs


@dataclass(frozen=True)
class SkillComparison:
    """`old` is None for an added skill, and `new` for a removed one."""

    name: str
    old: SkillVersion | None
    new: SkillVersion | None
    comparison: Comparison


@dataclass(frozen=True)
class SkillSetComparison:
    skills: Sequence[SkillComparison]

    @property
    def total(self) -> Comparison:
        return Comparison([change for each in self.skills for change in each.comparison.changes])

    def as_json(self) -> JsonObject:
        """The shape of one skill's comparison, in which each entry also names its `skill`."""
        data = {each.name: each.comparison.as_json() for each in self.skills}
        entries = {
            key: [{"skill": name, **entry} for name in data for entry in data[name].get(key, ())]
            for key in ("changes", "stranded_runs")
        }
        return {**self.total.as_json(), **entries, "skills": list(data)}


def _map_by_name(versions: Sequence[SkillVersion]) -> dict[str, SkillVersion]:
    by_name: dict[str, SkillVersion] = {}
    for version in versions:
        if (first := by_name.setdefault(version.skill.name, version)) is not version:
            raise SkillError(
                f'{first.directory} and {version.directory} are both named "{version.skill.name}"',
                "rename one, or compare them one at a time",
            )
    return by_name


def select_version(versions: Sequence[SkillVersion], name: str, reference: str) -> SkillVersion:
    """Return the skill `name` among `versions`, the skills of `reference`."""
    by_name = _map_by_name(versions)
    if name not in by_name:
        raise SkillError(f'{reference} has no skill named "{name}"', f"it has {', '.join(by_name)}")
    return by_name[name]


def compare_skill_sets(
    old_versions: Sequence[SkillVersion],
    new_versions: Sequence[SkillVersion],
    workspace: str,
    store_url: str | None = None,
) -> SkillSetComparison:
    """Compare the skills that have the same name, and report the others as added or removed."""
    before, after = _map_by_name(old_versions), _map_by_name(new_versions)
    skills, names = [], sorted(before | after)
    for name in track_progress(names, len(names)):
        old, new = before.get(name), after.get(name)
        if old is None:
            comparison = Comparison([Change("skill-added", None, "the skill is new")])
        elif new is None:
            # Its gates are gone with it.
            change = Change(
                "skill-removed", None, "the skill is gone", breaking=True, weakened=True
            )
            comparison = Comparison([change], find_stranded_runs(old, None, workspace, store_url))
        else:
            comparison = compare_versions(old, new, workspace, store_url)
        skills.append(SkillComparison(name, old, new, comparison))
    return SkillSetComparison(skills)
