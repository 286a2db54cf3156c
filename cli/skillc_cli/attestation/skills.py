"""The skills that a verification trusts, and how they compare with those in the commit."""

import os
from collections.abc import Callable, Iterator
from contextlib import chdir
from dataclasses import replace

from skillc.analysis.diff import compare_skills
from skillc.analysis.diff.files import WorkspaceSources
from skillc.codegen.charts import create_chart
from skillc.sources import open_sources
from skillrt.base.errors import SkillError
from skillrt.base.paths import is_inside
from skillrt.engine.chart import Chart
from skillrt.engine.effect_requests import EffectRequest
from skillrt.runs.children import locate_awaited_skill

from ..operations.chart_loader import CachingChartLoader
from ..operations.comparison import SkillVersion, create_version
from ..operations.locate import locate_by_name, locate_skill
from ..operations.skill_paths import is_skill
from .checkouts import Checkouts
from .replay import ReplayedRun

MAX_LISTED_CHANGES = 5


class TrustedSkills:
    """The skills of the workspace whose files are `files`.

    If that is a checkout of a base revision, `untrusted_root` is the checkout under review, from
    which no skill may be loaded.
    """

    def __init__(self, files: WorkspaceSources, untrusted_root: str | None = None) -> None:
        self.files, self.workspace = files, files.label
        self.untrusted_root = untrusted_root
        self.is_base = untrusted_root is not None
        self._charts: dict[str, Chart] = {}
        self._versions: dict[Chart, SkillVersion] = {}

    def locate(self, reference: str) -> str:
        """Return the directory of the skill `reference`: a name, or a path from `workspace`."""
        path = os.path.join(self.workspace, reference.removesuffix("skill.yaml"))
        is_name = os.path.basename(reference) == reference
        if is_name and is_skill(named := os.path.join(self.workspace, "skills", reference)):
            return named
        if is_skill(path):
            return path
        if not is_name:
            raise SkillError(f"there is no skill in {reference}")
        with chdir(self.workspace):  # The search by name starts in the working directory.
            return locate_by_name(reference, self.workspace)

    def load_chart(self, directory: str) -> Chart:
        directory = os.path.realpath(directory)
        root = self.untrusted_root
        if root and is_inside(directory, root) and not is_inside(directory, self.workspace):
            raise SkillError(f"{directory} is in the working tree, not in the base revision")
        if directory not in self._charts:
            version = create_version(open_sources(directory), self.files, directory)
            chart = self._charts[directory] = create_chart(version.skill)
            chart.script_directory = open_sources(directory).directory or ""
            chart.read_sources = lambda: dict(version.skill.sources)
            self._versions[chart] = version
        return self._charts[directory]

    def load_child(self, request: EffectRequest, run_id: str | None) -> Chart | None:
        """Return the skill that `request` invokes, or None if it has only instructions."""
        if request.transition:
            path = request.transition.invoke or ""
        else:
            assert request.state.invoke
            parent, loader = request.configuration.chart, CachingChartLoader()
            reference = request.state.invoke.skill
            with chdir(self.workspace):
                path = locate_awaited_skill(reference, parent, self.workspace, loader)
        directory = os.path.join(self.workspace, path)
        if is_skill(directory):
            return self.load_chart(directory)
        if not os.path.isfile(os.path.join(directory, "SKILL.md")):
            raise SkillError(f"there is no skill in {path}")
        return None

    def check_version(
        self,
        run: ReplayedRun,
        get_committed_files: Callable[[], WorkspaceSources],
        notes: list[str],
    ) -> Iterator[str]:
        """Yield a reason if `run` used a weaker skill, or if the commit weakens the base's."""
        chart, used_hash = run.chart, run.source["version"]
        if run.source["skill"] != chart.name or not (self.is_base or used_hash != chart.behaviour):
            return
        trusted = self._versions[chart]
        committed = self._load_committed_version(run, get_committed_files())
        is_used = bool(committed and create_chart(committed.skill).behaviour == used_hash)
        if committed and (self.is_base or is_used):
            # The files of the workspace are the change itself, so an edit to one is only noted.
            old, new = (replace(each.files, in_workspace={}) for each in (trusted, committed))
            comparison = compare_skills(trusted.skill, committed.skill, (old, new))
            weakenings = [
                f"{change.state}: {change.message}" if change.state else change.message
                for change in comparison.changes
                if change.weakened
            ]
            if weakenings:
                listed = "; ".join(weakenings[:MAX_LISTED_CHANGES])
                cause = f"the commit's {chart.name} may allow more than the given one"
                yield f"weakened skill: {cause}: {listed}"
                return
            notes += (
                f"The commit changes {path}, which a command of {chart.name} names."
                for path, content in trusted.files.in_workspace.items()
                if committed.files.in_workspace.get(path) != content
            )
        if used_hash != chart.behaviour and is_used:
            notes.append(
                f"The run used the commit's {chart.name}, which is proved to be no weaker."
            )
        elif used_hash != chart.behaviour:
            yield (
                f"weakened skill, possibly: the run used version {used_hash[:64]} of {chart.name}, "
                f"which is neither the given version ({chart.behaviour}) nor in the commit"
            )

    def _load_committed_version(
        self, run: ReplayedRun, files: WorkspaceSources
    ) -> SkillVersion | None:
        """Return the skill of `run` as `files` have it, if it is there and compiles."""
        workspace, directory = files.label, self._versions[run.chart].directory
        paths = [
            os.path.relpath(directory, os.path.realpath(self.workspace)),
            run.source["skill_path"],
        ]
        for path in filter(None, paths):
            candidate = os.path.join(workspace, path)
            if path.isprintable() and is_inside(candidate, workspace) and is_skill(candidate):
                try:
                    return create_version(open_sources(candidate), files, candidate)
                except SkillError:
                    return None
        return None


def locate_trusted_skill(
    checkouts: Checkouts, skill: str, base: str | None
) -> tuple[TrustedSkills, str]:
    """Return the skills of the revision `base` or the working tree, and the directory of `skill`.

    `skill` is a name, a directory, or `REV:PATH` in place of `base`.
    """
    reference, workspace, root = skill, checkouts.workspace, checkouts.git.root
    if not base and ":" in reference and not os.path.exists(reference):
        base, _, path = reference.partition(":")
        reference = os.path.join(root, path)
    if not base:
        return TrustedSkills(WorkspaceSources(workspace)), locate_skill(reference, workspace)
    skills = TrustedSkills(checkouts.get_shared(checkouts.resolve_commit(base)), root)
    if os.path.basename(reference) != reference or reference in (".", ".."):
        if not is_inside(reference, root):
            raise SkillError(f"{reference} is outside the repository, so {base} does not have it")
        path = os.path.relpath(os.path.realpath(reference), os.path.realpath(workspace))
        reference = os.path.join(".", path)
    try:
        return skills, skills.locate(reference)
    except SkillError:
        raise SkillError(f"the revision {base} has no skill {skill}") from None
