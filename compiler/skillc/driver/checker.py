"""Checks skills, and finds those that wait for each other: the only check across skills."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from skillrt.base.errors import SkillError

from ..base.diagnostics import Diagnostic, create_error
from ..base.parallel import map_in_parallel
from ..ir import Skill
from ..pipeline import compile_skill, resolve_skill
from ..sources import DirectorySources, has_manifest, open_sources


def check_skills(locations: Sequence[str]) -> list[Diagnostic]:
    """Return the diagnostics of the skill at each of `locations`."""
    results = map_in_parallel(partial(_check_skill, ChildGraph()), locations)
    return [diagnostic for diagnostics in results for diagnostic in diagnostics]


def _check_skill(child_graph: ChildGraph, location: str) -> list[Diagnostic]:
    sources = open_sources(location)
    result = compile_skill(sources)
    if result.skill and sources.directory:
        return [*result.diagnostics, *child_graph.find_cycles(result.skill, sources.directory)]
    return result.diagnostics


class ChildGraph:
    """The `invoke` edges between skills' directories. Each skill is read once, on demand."""

    def __init__(self) -> None:
        self._skills: dict[Path, Skill | None] = {}

    def find_cycles(self, skill: Skill, directory: str) -> Iterator[Diagnostic]:
        """Yield an error for each state of `skill` whose child leads back to `directory`."""
        root = Path(directory).resolve()
        for state in skill.states_by_path.values():
            child = state.invoke and _locate_child(state.invoke.skill, root)
            if state.invoke and child and (names := self._find_route(child, root, set())):
                cycle = " -> ".join([skill.name, *names, skill.name])
                message = f"skills cannot invoke each other in a cycle: {cycle}"
                help = "repeat the work with for_each, or with a transition to an earlier state"
                yield create_error("recursive-child", state.invoke.spans["skill"], message, help)

    def _find_route(self, origin: Path, goal: Path, visited: set[Path]) -> list[str] | None:
        """Return the names of the skills from `origin` up to, but without, `goal`."""
        if origin == goal:
            return []
        if origin in visited or (skill := self._load_skill(origin)) is None:
            return None
        visited.add(origin)
        for state in skill.states_by_path.values():
            child = state.invoke and _locate_child(state.invoke.skill, origin)
            if child and (names := self._find_route(child, goal, visited)) is not None:
                return [skill.name, *names]
        return None

    def _load_skill(self, directory: Path) -> Skill | None:
        """Return None for a skill that has errors, which its own check reports."""
        if directory not in self._skills:
            try:
                self._skills[directory] = resolve_skill(DirectorySources(str(directory))).skill
            except SkillError, OSError:
                self._skills[directory] = None
        return self._skills[directory]


def _locate_child(reference: str, parent_directory: Path) -> Path | None:
    """Return the directory of the skill `reference`: a sibling's name, or a workspace path.

    The workspace is unknown until a run starts, so a path is tried below each ancestor.
    """
    roots = parent_directory.parents if "/" in reference else [parent_directory.parent]
    candidates = filter(has_manifest, (root / reference for root in roots))
    return next((each.resolve() for each in candidates), None)
