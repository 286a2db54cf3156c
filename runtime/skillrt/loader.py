"""Loads charts: from compiled modules in memory, from a built package, or through the compiler."""

import json
import os
import sys
from types import CodeType, ModuleType

from . import VERSION, SkillError
from .base.json_types import JsonValue
from .engine.chart import Chart

# Incremented whenever generated code and this runtime stop being compatible.
TABLE_FORMAT = 2
# In a private runtime that several packages share, this file maps each skill's name to its package.
BUNDLE_FILE = "bundle.json"


class ChartLoader:
    """Gives a run the charts that it needs besides its own: older versions, and child skills.

    This class reaches the compiler through skillc's entry points, as the runtime does not depend
    on it. The command line passes a subclass that calls it directly.
    """

    def __init__(self) -> None:
        # Owned by `versions.get_chart_version`.
        self.versions: dict[tuple[str, str], Chart] = {}

    @property
    def has_compiler(self) -> bool:
        return bool(_find_entry_points("compiler"))

    def compile_sources(self, behaviour: str, sources: dict[str, str]) -> Chart:
        """Return the chart of the stored version `behaviour`, which has these `sources`."""
        chart: Chart = _call_entry_point("compiler", sources, __package__)
        return chart

    def load_directory(self, directory: str) -> Chart:
        """Return the chart of the source or built package in `directory`."""
        from importlib import import_module

        chart: Chart = (
            import_module(f"{os.path.basename(directory)}.table").TABLE
            if os.path.realpath(directory) in _map_bundled_skills().values()
            else _call_entry_point("folder", directory)
        )
        return chart

    def locate_skill(self, name: str, workspace: str) -> str:
        """Return the directory of the installed skill `name`."""
        return _map_bundled_skills().get(name) or str(_call_entry_point("locate", name, workspace))


def _map_bundled_skills() -> dict[str, str]:
    """Return the real directory of each package that shares this runtime, by its skill's name."""
    runtime_directory = os.path.dirname(__file__)
    try:
        with open(os.path.join(runtime_directory, BUNDLE_FILE), "rb") as file:
            packages = json.load(file)
    except FileNotFoundError:
        return {}
    root = os.path.realpath(os.path.dirname(runtime_directory))
    return {name: os.path.join(root, package) for name, package in packages.items()}


def _find_entry_points(name: str) -> list[JsonValue]:
    from importlib.metadata import entry_points  # Deferred: it takes longer than a whole `emit`.

    return list(entry_points(group="skillrt", name=name))


def _call_entry_point(name: str, *arguments: object) -> JsonValue:
    for entry_point in _find_entry_points(name):
        return entry_point.load()(*arguments)
    raise SkillError("that takes the compiler; install skillc")


def load_chart(modules: dict[str, CodeType]) -> Chart:
    """Execute `modules`, which are in dependency order, and return the chart that they define."""
    package = ModuleType(f"_skill_{os.urandom(8).hex()}")
    package.__path__ = []
    sys.modules[package.__name__] = package
    try:
        for name, code in modules.items():
            module = ModuleType(f"{package.__name__}.{name}")
            module.__package__, module.__file__ = package.__name__, code.co_filename
            exec(code, vars(module))
            setattr(package, name, module)
    finally:
        del sys.modules[package.__name__]
    chart: Chart = package.table.TABLE
    return chart


def require_format(table_format: int, skill: str) -> None:
    """Raise unless `table_format`, with which `skill` was built, is the one of this runtime."""
    if table_format != TABLE_FORMAT:
        raise SkillError(
            f"the package of {skill} was built by a skillc that does not fit this one ({VERSION})",
            "build it again with `skillc build`",
        )


def attach_package(chart: Chart, module_path: str) -> None:
    """Point `chart` at the scripts and sources of the package that contains `module_path`."""
    directory, behaviour = os.path.dirname(module_path), chart.behaviour

    def read_sources() -> dict[str, str]:
        with open(os.path.join(directory, "skill.json"), "rb") as file:
            record = json.load(file)
        if record["behaviour"] != behaviour:
            message = f"{directory} was rebuilt after this program imported it"
            raise SkillError(message, "restart it")
        sources: dict[str, str] = record["sources"]
        return sources

    chart.script_directory, chart.read_sources = os.path.join(directory, "scripts"), read_sources
