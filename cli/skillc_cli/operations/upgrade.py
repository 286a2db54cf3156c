"""Moving a run to the current version of its skill."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from skillc.analysis.diff import compare_skills
from skillc.analysis.diff.results import Comparison
from skillc.base.diagnostics import format_suggestion
from skillc.pipeline import require_skill
from skillc.sources import Sources
from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject
from skillrt.runs import upgrades, versions
from skillrt.runs.run import Run
from skillrt.runs.views import View

from .target import Target


@dataclass(frozen=True)
class UpgradeResult:
    """The run moves from the state `from_` to the state `to`, unless there is a `reason` against.

    `diff` is None if the run is up to date or its version is unreadable. A dry run has no `view`.
    """

    job: str
    upgraded: bool
    outdated: bool
    from_: str | None = None
    to: str | None = None
    diff: Comparison | None = None
    reason: str | None = None
    view: View | None = None

    def as_json(self) -> JsonObject:
        fields = {
            name.rstrip("_"): value for name, value in vars(self).items() if value is not None
        }
        return {**fields, "diff": self.diff} if self.to or self.reason else fields


def upgrade_job(target: Target, state_map: Mapping[str, str], dry_run: bool) -> UpgradeResult:
    """Upgrade the target's run. `state_map` gives the new path of each renamed or removed state."""
    with target.require_store() as jobs:
        run = target.load_run(jobs)
        result = UpgradeResult(run.job.name, upgraded=False, outdated=True)
        try:
            plan = upgrades.plan_upgrade(run, state_map)
        except SkillError as error:
            if not dry_run:
                raise
            return replace(result, diff=_compare_with_latest(run, state_map), reason=str(error))
        if plan is None:
            return replace(result, outdated=False, view=None if dry_run else run.view())
        diff = _compare_with_latest(run, state_map)
        result = replace(result, from_=plan["from"], to=plan["to"], diff=diff)
        if dry_run:
            return result
        findings = {"breaking": diff.breaking, "weakened": diff.weakened} if diff else None
        upgraded = upgrades.upgrade_run(run, state_map, findings)
        return replace(result, upgraded=upgraded, outdated=False, view=run.view())


def _compare_with_latest(run: Run, state_map: Mapping[str, str]) -> Comparison | None:
    """Return the changes since the run's version, or None if that version cannot be compiled."""
    new = require_skill(Sources("<new version>", run.latest.read_sources()))
    try:
        files = versions.load_sources(run.store, run.job.skill, run.snapshot.behaviour)
        old = require_skill(Sources("<stored version>", files))
    except SkillError:
        return None
    for path in state_map:
        if path not in old.states_by_path:
            help = format_suggestion(path, old.states_by_path, "write --map OLD=NEW")
            raise SkillError(f"the run's version of {run.job.skill} has no state {path}", help)
    return compare_skills(old, new)
