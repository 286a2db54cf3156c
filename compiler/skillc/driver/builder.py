"""Builds skills into packages: compile all of them, and only then write anything."""

import os
import pickle
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from skillrt.base.errors import SkillError
from skillrt.base.file_signatures import FileSignatures, get_file_signature
from skillrt.base.paths import write_atomically
from skillrt.matching.tables import TABLES_FILE

from ..base.cache import read_cache, write_cache
from ..base.diagnostics import (
    Diagnostic,
    Span,
    collect_errors,
    create_error,
    create_file_span,
    create_warning,
    has_errors,
)
from ..base.locking import lock_directory
from ..base.parallel import map_in_parallel
from ..codegen.python import get_package_name
from ..index.built import build_tables
from ..sources import has_manifest, open_sources
from .output import OTHER_OUTPUT_HELP, PackageUpdate, apply_updates, plan_update, read_file


class Package(NamedTuple):
    skill: str
    package: str
    path: str
    wheel: str | None = None


class Build(NamedTuple):
    """`signatures` covers every file that the build read or wrote."""

    packages: list[Package]
    diagnostics: list[Diagnostic]
    signatures: FileSignatures

    @property
    def failed(self) -> bool:
        return has_errors(self.diagnostics)


class _Output(NamedTuple):
    """What the skill `name` builds to: the `files` of its package, and a wheel's name and bytes."""

    name: str
    name_span: Span
    files: dict[str, bytes]
    wheel: tuple[str, bytes] | None
    source_directories: set[str]


class _RenderedSkill(NamedTuple):
    """`output` is None if the skill has errors."""

    diagnostics: list[Diagnostic]
    signatures: FileSignatures
    output: _Output | None


def _render_skill(location: str, with_wheel: bool) -> _RenderedSkill:
    from ..codegen.package import render_package_files
    from ..codegen.wheel import build_wheel
    from ..pipeline import compile_skill

    sources = open_sources(location)
    result = compile_skill(sources)
    skill, diagnostics, output = result.skill, result.diagnostics, None
    if skill and not has_errors(diagnostics):
        with collect_errors(diagnostics):
            wheel = build_wheel(skill) if with_wheel else None
            files, directories = render_package_files(skill), sources.list_used_directories()
            output = _Output(skill.name, skill.spans["name"], files, wheel, directories)
    return _RenderedSkill(diagnostics, sources.signatures, output)


def _load_rendered_skills(locations: Sequence[str], with_wheel: bool) -> list[_RenderedSkill]:
    """Return the files of the skill at each of `locations`, from the cache if it is unchanged."""
    keys = {location: repr((os.getcwd(), location, with_wheel)) for location in locations}
    entries = {location: read_cache("packages", key) for location, key in keys.items()}
    changed = [location for location in locations if entries[location] is None]
    update_entry = partial(_update_cache_entry, with_wheel=with_wheel)
    results = map_in_parallel(update_entry, [(each, keys[each]) for each in changed])
    entries.update(zip(changed, results, strict=True))
    return list(map(pickle.loads, entries.values()))


def _update_cache_entry(location_and_key: tuple[str, str], with_wheel: bool) -> bytes:
    location, key = location_and_key
    rendered = _render_skill(location, with_wheel)
    entry = pickle.dumps(rendered)
    write_cache("packages", key, rendered.signatures, entry)
    return entry


def build_skills(
    locations: Sequence[str],
    output_directory: str,
    check_only: bool = False,
    wheel_directory: str | None = None,
    is_complete: bool = False,
) -> Build:
    """Build a package, and with `wheel_directory` a wheel, of the skill at each of `locations`.

    With `check_only`, report stale output as errors and write nothing. `is_complete` says that
    these are all the skills, so that any other package in `output_directory` is stale.
    """
    locations = list({os.path.realpath(location): location for location in locations}.values())
    build = Build([], [], {})
    outputs: dict[str, _Output] = {}
    for rendered in _load_rendered_skills(
        locations, wheel_directory is not None and not check_only
    ):
        build.diagnostics.extend(rendered.diagnostics)
        build.signatures.update(rendered.signatures)
        if output := rendered.output:
            package = get_package_name(output.name)
            if (first := outputs.setdefault(package, output)) is not output:
                message = f'"{first.name}" also builds to the package {package}'
                error = create_error("duplicate-skill", output.name_span, message, "rename one")
                build.diagnostics.append(error)
    if build.failed:
        return build
    _require_separate_output(outputs, Path(output_directory), wheel_directory)
    if not check_only:
        os.makedirs(output_directory, exist_ok=True)
    with nullcontext() if check_only else lock_directory(output_directory):
        _write_output(build, outputs, Path(output_directory), check_only, wheel_directory)
    for record in sorted(Path(output_directory).glob("[!.]*/skill.json")) if is_complete else ():
        if record.parent.name not in outputs:
            span = create_file_span(record.parent)
            message = "none of these skills builds this package"
            help = "delete it, or name its skill too"
            build.diagnostics.append(
                (create_error if check_only else create_warning)(
                    "stale-output", span, message, help
                )
            )
    build.signatures[os.path.abspath(output_directory)] = get_file_signature(output_directory)
    return build


def _require_separate_output(
    outputs: dict[str, _Output], output_directory: Path, wheel_directory: str | None
) -> None:
    """Raise if the build would write among a skill's source files.

    `output_directory` may hold skills, and may be a directory of its own inside a skill.
    """
    source_directories = {path for each in outputs.values() for path in each.source_directories}
    for directory in [output_directory, *([Path(wheel_directory)] if wheel_directory else [])]:
        real_path = directory.resolve()
        is_in_use = str(real_path) in source_directories
        candidates = [real_path, *(real_path.parents if is_in_use else ())]
        if any(map(has_manifest, candidates)):
            raise SkillError(f"{directory} holds a skill's source files", OTHER_OUTPUT_HELP)
    for package in outputs:
        if os.path.realpath(output_directory / package) in source_directories:
            raise SkillError(
                f"{output_directory / package} holds a skill's source files", OTHER_OUTPUT_HELP
            )


def _write_output(
    build: Build,
    outputs: dict[str, _Output],
    output_directory: Path,
    check_only: bool,
    wheel_directory: str | None,
) -> None:
    files = {package: each.files for package, each in outputs.items()}
    updates = [plan_update(output_directory / package, files[package]) for package in files]
    tables, index_signatures = build_tables(
        str(output_directory), {name: files[name]["skill.json"] for name in files}
    )
    changed_tables = (
        {} if read_file(output_directory / TABLES_FILE) == tables else {TABLES_FILE: tables}
    )
    if check_only:
        updates += [PackageUpdate(output_directory, changed_tables, [])] if changed_tables else []
        build.diagnostics.extend(
            diagnostic for update in updates for diagnostic in _report_stale(update)
        )
    else:
        apply_updates(output_directory, updates)
        if changed_tables:
            write_atomically(output_directory / TABLES_FILE, tables)
    root = os.path.abspath(output_directory)
    written = [os.path.join(root, package, name) for package in files for name in files[package]]
    written.append(os.path.join(root, TABLES_FILE))
    for package, each in outputs.items():
        wheel = None
        if wheel_directory is not None and each.wheel:
            wheel = os.path.join(wheel_directory, each.wheel[0])
            write_atomically(wheel, each.wheel[1])
            written.append(os.path.abspath(wheel))
        build.packages.append(Package(each.name, package, str(output_directory / package), wheel))
    build.signatures.update(index_signatures | {path: get_file_signature(path) for path in written})


def _report_stale(update: PackageUpdate) -> Iterator[Diagnostic]:
    if not update.directory.exists():
        problems = {"": "this has not been built"}
    else:
        problems = dict.fromkeys(update.writes, "this is missing, out of date or was edited")
        problems |= dict.fromkeys(update.deletions, "this is left from an earlier build")
    for name, problem in problems.items():
        span = create_file_span(update.directory / name)
        yield create_error("stale-output", span, problem, "run `skillc build` without --check")
