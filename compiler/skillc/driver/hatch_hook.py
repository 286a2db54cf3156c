"""The Hatchling build hook, which compiles a project's skills into its wheel.

Hatchling imports every installed plugin, so this module loads the compiler only in a build.
"""

import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.plugin import hookimpl
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from skillrt.base.errors import SkillError

from ..base.diagnostics import CompileError, has_errors
from ..sources import has_manifest, open_sources
from .output import write_files

# Hatchling reads these for every hook.
COMMON_OPTIONS = {
    "dependencies",
    "enable-by-default",
    "require-runtime-dependencies",
    "require-runtime-features",
}


class SkillBuildHook(BuildHookInterface[Any]):
    """Adds a top-level package for each skill, and one private runtime that they share."""

    PLUGIN_NAME = "skillc"
    _output_directory: Path | None = None

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if self.target_name != "wheel":
            return
        try:
            packages, requirements = self._compile_packages()
        except SkillError as error:
            self.app.abort(f"skillc: {error}")
            return
        declared = {_get_project_name(each) for each in self.metadata.core.dependencies}
        for requirement in requirements:
            if _get_project_name(requirement) not in declared:
                # A tool that reads pyproject.toml in place of the wheel would miss it.
                if ";" not in requirement:  # Those with a marker are only for Windows.
                    self.app.display_warning(f'skillc: add "{requirement}" to project.dependencies')
                build_data["dependencies"].append(requirement)
        self._output_directory = Path(tempfile.mkdtemp(prefix="skillc-"))
        for package, files in packages.items():
            write_files(self._output_directory / package, files)
            build_data["force_include"][str(self._output_directory / package)] = package

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if self._output_directory:
            shutil.rmtree(self._output_directory)

    def _compile_packages(self) -> tuple[dict[str, dict[str, bytes]], list[str]]:
        """Return the files of each package, the runtime's among them, and their requirements."""
        from ..codegen.bundle import list_requirements, read_runtime_files
        from ..codegen.package import render_package_files
        from ..codegen.python import get_package_name
        from ..pipeline import compile_skill

        runtime = f"_{re.sub(r'[^a-z0-9]', '_', self.metadata.name)}_skillrt"
        results = [
            compile_skill(open_sources(str(path))) for path in self._iter_skill_directories()
        ]
        diagnostics = [each for result in results for each in result.diagnostics]
        if has_errors(diagnostics):
            raise CompileError(diagnostics)
        own_names = {
            Path(file.distribution_path).parts[0].removesuffix(".py")
            for file in self.build_config.builder.recurse_included_files()
        }
        packages: dict[str, dict[str, bytes]] = {}
        package_names, requirements = {}, set()
        for skill in (result.skill for result in results if result.skill):
            package = package_names[skill.name] = get_package_name(skill.name)
            if package in packages or package in own_names:
                raise SkillError(
                    f'the skill "{skill.name}" builds to the package {package}, '
                    "which the wheel already has",
                    "rename the skill",
                )
            packages[package] = render_package_files(skill, runtime)
            requirements.update(list_requirements(skill, packages[package]))
        return packages | {runtime: read_runtime_files(package_names)}, sorted(requirements)

    def _iter_skill_directories(self) -> Iterator[Path]:
        """Yield each skill that the option `skills` names, itself or as a subdirectory."""
        if unknown := self.config.keys() - {"skills", *COMMON_OPTIONS}:
            raise SkillError(f'the hook has no option "{min(unknown)}"', 'its option is "skills"')
        option = self.config.get("skills", "skills")
        paths = [option] if isinstance(option, str) else option
        if not (isinstance(paths, list) and paths and all(type(path) is str for path in paths)):
            raise SkillError('the option "skills" must be a path or a list of paths')
        for path in paths:
            root = Path(self.root, path)
            skills = (
                [root] if has_manifest(root) else sorted(filter(has_manifest, root.glob("[!.]*")))
            )
            if not skills:
                raise SkillError(f"there is no skill in {path}", 'set "skills" to their directory')
            yield from skills


def _get_project_name(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


@hookimpl
def hatch_register_build_hook() -> type[SkillBuildHook]:
    return SkillBuildHook
