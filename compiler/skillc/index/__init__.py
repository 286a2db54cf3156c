"""Discovers skills and commands, and compiles their metadata into matching tables."""

import os
from collections.abc import Iterable, Mapping, Sequence

from skillrt.base.errors import SkillError

# Imports are deferred, so that a hook can load `directories` without the matcher.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from skillrt.matching.tables import Tables

    from .discovery import Discovery


def discover(workspace: str, directories: Sequence[str] = ()) -> Discovery:
    """Find the skills in `directories`, or by default in every directory that a harness reads."""
    from .directories import list_default_directories
    from .discovery import Discovery
    from .plugins import Problem, map_plugin_directories

    for directory in directories:
        if not os.path.exists(directory):
            raise SkillError(f"there is no directory {directory}")
    problems: list[Problem] = []
    plugin_names = {} if directories else map_plugin_directories(workspace, problems)
    roots = directories or [*list_default_directories(workspace), *plugin_names]
    discovery = Discovery(roots, plugin_names)
    for path, line, message in dict.fromkeys(problems):
        discovery.report("warning", "unreadable-file", path, message, line)
    return discovery


def create_tables(records: Iterable[Mapping[str, str]]) -> Tables:
    """Build tables in memory. Each record has a `name`, and optionally `description`, `when_to_use`
    and `source`.
    """
    from skillrt.matching.tables import Tables

    from .encoding import encode_records

    return Tables(encode_records(records))
