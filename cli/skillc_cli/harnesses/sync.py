"""Installing, checking and uninstalling skills in the directories that harnesses read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

from skillc.base.cache import read_cache, write_cache
from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject

from ..base.files import remove_temporary_files_in, resolve_path
from ..operations.locate import locate_skills
from ..operations.skill_paths import is_skill
from .catalog import Harness
from .links import Scope
from .results import Outcome, SkillResult, Status
from .skill_directories import ENTRY_FILE, SkillSource, read_marker

# Each directory, with the names of the harnesses that read it.
type Destinations = dict[Path, list[str]]


def list_destinations(
    scope: Scope, harnesses: Sequence[Harness], extra_directories: Sequence[str] = ()
) -> Destinations:
    """Return the skill directories of `harnesses`, merging those that resolve to the same path."""
    candidates = [(scope.get_path(each, each.skills), [each.name]) for each in harnesses]
    candidates += [(Path(text).expanduser().absolute(), []) for text in extra_directories]
    destinations: Destinations = {}
    first_spellings: dict[Path, Path] = {}
    for directory, names in candidates:
        spelling = first_spellings.setdefault(resolve_path(directory), directory)
        destinations.setdefault(spelling, []).extend(names)
    return destinations


def read_source(location: str | Path) -> SkillSource:
    """Check the skill at `location`. Raise `CompileError` if it has errors."""
    directory = resolve_path(location)
    marker = read_marker(directory)
    if marker and is_skill(str(marker.source)):
        directory = marker.source  # A skill's name can resolve to a copy that `sync` made.
    cached = read_cache("entries", str(directory))
    if cached is None:
        from skillc.codegen.entry import render_entry_file
        from skillc.pipeline import require_skill
        from skillc.sources import open_sources

        sources = open_sources(str(directory if marker else location))
        skill = require_skill(sources)
        cached = skill.name, render_entry_file(skill)
        write_cache("entries", str(directory), sources.signatures, cached)
    name, entry = cached
    if name[0] == "." or any(char in name for char in "/\\\0"):
        raise SkillError(f"the skill's name {name!r} cannot be a directory's name")
    entry_path = directory / ENTRY_FILE
    has_entry = entry_path.is_file() and entry_path.read_text("utf-8-sig", "replace") == entry
    return SkillSource(name, directory, None if has_entry else entry.encode())


def read_sources(locations: Sequence[str]) -> tuple[list[SkillSource], list[JsonObject]]:
    """Return the valid skills at `locations`, and the diagnostics of the invalid ones."""
    sources: dict[str, SkillSource] = {}
    diagnostics: list[JsonObject] = []
    for location in locations:
        try:
            source = read_source(location)
        except SkillError as error:
            if not (errors := getattr(error, "diagnostics", None)):
                raise
            diagnostics += [diagnostic.as_json() for diagnostic in errors]
            continue
        first = sources.setdefault(source.name, source)
        if first.directory != source.directory:
            raise SkillError(
                f'{first.directory} and {source.directory} are both named "{source.name}"'
            )
    return list(sources.values()), diagnostics


def install_skills(
    scope: Scope, sources: Sequence[SkillSource], destinations: Destinations, copy: bool
) -> list[SkillResult]:
    """Link, or with `copy` copy, each of `sources` into each of `destinations`."""
    update_store = cache(scope.update_store)

    def install_skill(source: SkillSource, directory: Path) -> Outcome:
        needs_link = not copy and not scope.is_source_directory(directory / source.name, source)
        return scope.install(source, directory, update_store(source) if needs_link else None)

    return [
        SkillResult(
            directory / source.name,
            source.directory,
            names,
            _catch_os_error(partial(install_skill, source, directory)),
        )
        for source in sources
        for directory, names in destinations.items()
    ]


def uninstall_skills(
    scope: Scope, skills: Sequence[str], destinations: Destinations, all_destinations: Destinations
) -> list[SkillResult]:
    """Remove `skills` from `destinations`; if `skills` is empty, those of the workspace.

    An item is removed from the link store last, and only if nothing in `all_destinations` links
    to it.
    """
    is_selected = _create_selector(scope, skills)
    for directory in () if scope.dry_run else (*destinations, scope.store):
        remove_temporary_files_in(directory)
    results = [
        SkillResult(path, source, names, _catch_os_error(partial(scope.uninstall, path)))
        for directory, names in destinations.items()
        for path, source in scope.iter_installed(directory)
        if is_selected(path, source)
    ]
    for item, source in scope.iter_installed(scope.store):
        links = (directory / item.name for directory in all_destinations)
        if is_selected(item, source) and not any(map(scope.is_managed_link, links)):
            outcome = _catch_os_error(partial(scope.uninstall, item))
            if outcome.status != Status.REMOVED:
                results.append(SkillResult(item, source, [], outcome))
    if not scope.dry_run:
        scope.manifest.remove_empty_directories()
    return results


def check_skills(
    scope: Scope, skills: Sequence[str], destinations: Destinations
) -> Iterator[SkillResult]:
    """Yield the health of `skills` in `destinations`; if `skills` is empty, of all installed."""
    preview = Scope(scope.workspace, scope.is_project, dry_run=True)
    is_selected = _create_selector(scope, skills)
    # Several destinations usually link to the same source.
    read_cached_source, update_store = cache(read_source), cache(preview.update_store)

    def check_skill(path: Path, source_directory: Path) -> Outcome:
        is_link, has_source = preview.is_managed_link(path), source_directory.is_dir()
        if is_link and not has_source:
            return Outcome(Status.DEAD, f"{source_directory} is gone")
        try:
            source = read_cached_source(source_directory if has_source else path)
        except SkillError as error:
            return Outcome(Status.DEAD, error.message)
        if source.name != path.name:
            return Outcome(Status.DEAD, f'the skill is now named "{source.name}"')
        outcome = preview.install(source, path.parent, update_store(source) if is_link else None)
        if outcome.status == Status.CONFLICT:
            return Outcome(Status.CHANGED, outcome.reason)
        if outcome.status == Status.UNCHANGED:
            return Outcome(Status.OK)
        return Outcome(Status.STALE, "the source has changed; sync it again")

    for directory, names in destinations.items():
        for path, source in scope.iter_installed(directory):
            if not skills or is_selected(path, source):
                outcome = _catch_os_error(partial(check_skill, path, source))
                yield SkillResult(path, source, names, outcome)


def _create_selector(scope: Scope, skills: Sequence[str]) -> Callable[[Path, Path], bool]:
    """Return a predicate that takes an installed path and its source, and tests for `skills`.

    `skills` are names or paths, possibly of deleted or invalid skills. If it is empty, the
    predicate accepts the skills of the workspace.
    """
    if not skills:
        workspace = resolve_path(scope.workspace)
        return lambda path, source: scope.is_project or source.is_relative_to(workspace)
    sources = set(map(resolve_path, skills))
    for skill in skills:
        with suppress(SkillError):
            sources.update(map(resolve_path, locate_skills([skill], str(scope.workspace))))
    return lambda path, source: path.name in skills or source in sources


def _catch_os_error(operation: Callable[[], Outcome]) -> Outcome:
    """Run `operation`, so that one unwritable directory does not prevent the other changes."""
    try:
        return operation()
    except OSError as error:
        return Outcome(Status.FAILED, f"{error.filename}: {error.strerror}")
