"""Selecting harnesses by name, or by whether they are installed."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from skillrt.base.errors import SkillError

from .catalog import HARNESSES, Harness

HARNESS_NAMES = [harness.name for harness in HARNESSES]


def is_installed(harness: Harness, workspace: Path) -> bool:
    project_markers, user_markers = map(str.split, harness.markers)
    paths = [
        *map(workspace.joinpath, project_markers),
        *map(harness.resolve_user_path, user_markers),
    ]
    return any(map(os.path.exists, map(str, paths))) or any(map(shutil.which, harness.programs))


def select_harnesses(
    workspace: Path, clients: Sequence[str], include_absent: bool = False
) -> list[Harness]:
    """Return the harnesses that `clients` names.

    No name, or "all", selects the installed harnesses, or every harness with `include_absent`.
    """
    requested = {word.strip().lower() for text in clients for word in text.split(",")} or {"all"}
    if unknown := sorted(requested - {"all", *HARNESS_NAMES}):
        help = "choose from " + ", ".join(HARNESS_NAMES)
        raise SkillError(f'no harness is named "{unknown[0]}"', help)
    return [
        harness
        for harness in HARNESSES
        if harness.name in requested
        or ("all" in requested and (include_absent or is_installed(harness, workspace)))
    ]
