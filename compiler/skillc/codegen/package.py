"""Renders and formats every file of a built package."""

import json

from skillrt.loader import TABLE_FORMAT

from ..ir import Skill, to_data
from .entry import render_entry_file
from .layout import wrap_long_lines
from .modules import get_table_source, render_package_modules


def render_package_files(skill: Skill, runtime: str = "skillrt") -> dict[str, bytes]:
    """Return the content of each file by name. The modules import `skillrt` as `runtime`."""
    modules = sorted(render_package_modules(skill, runtime).items())
    files = {name: wrap_long_lines(code, name.endswith(".pyi")) for name, code in modules}
    files |= {"py.typed": "", "SKILL.md": render_entry_file(skill)}
    if skill.scripts or skill.uses_skill_directory:
        files |= {f"scripts/{path}": text for path, text in skill.sources.items()}
    behaviour = get_table_source(skill).behaviour
    # `files` tells a later build which files are its own to replace or delete.
    record = {"format": TABLE_FORMAT, "behaviour": behaviour, "files": sorted(files)}
    record |= {"skill": to_data(skill), "sources": skill.sources}
    files["skill.json"] = json.dumps(record, indent=1) + "\n"
    return {name: text.encode(errors="surrogateescape") for name, text in files.items()}
