"""Building skills into packages."""

import os
from collections.abc import Sequence

from skillc.base.cache import read_cache, write_cache
from skillrt.base.json_types import JsonObject
from skillrt.base.structs import Struct


class BuildResult(Struct):
    """A build's packages and diagnostics, as JSON, which is read without loading the compiler."""

    packages: list[JsonObject]
    diagnostics: list[JsonObject]
    plugin: str | None = None


def build_packages(
    directories: Sequence[str],
    output_directory: str,
    check_only: bool,
    wheel_directory: str | None,
    is_complete: bool,
) -> BuildResult:
    """Build the skills in `directories`, unless no source or output changed since the last build.

    `is_complete` says that `output_directory` should contain the packages of no other skill.
    """
    options = (output_directory, check_only, wheel_directory)
    key = repr((os.getcwd(), list(directories), options, is_complete))
    if cached := read_cache("builds", key):
        return BuildResult(**cached)
    from skillc.base import parallel
    from skillc.driver.builder import build_skills

    parallel.enabled = True
    build = build_skills(directories, *options, is_complete)
    packages = [{k: v for k, v in p._asdict().items() if v} for p in build.packages]
    diagnostics = [diagnostic.as_json() for diagnostic in build.diagnostics]
    result = BuildResult(packages=packages, diagnostics=diagnostics)
    if not build.failed:
        write_cache("builds", key, build.signatures, vars(result))
    return result
