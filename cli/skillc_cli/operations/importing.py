"""Importing prose skills: writes what `skillc.importer` plans."""

import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from skillc.base import parallel
from skillc.importer.model import Content, Link
from skillc.importer.planning import ImportPlan, SkillPlan, plan_import
from skillrt.base.json_types import JsonObject

from ..base.files import create_link, replacing


def import_skills(
    paths: Sequence[str], output_directory: str, gates: Sequence[tuple[str, str]]
) -> ImportPlan:
    """Import the skills in `paths` into `output_directory`, and return the executed plan.

    A new skill appears whole or not at all. An update replaces one file at a time.
    """
    parallel.enabled = True
    plan = plan_import(paths, Path(output_directory), gates)
    for skill in plan.skills:
        if skill.is_new:
            with replacing(skill.directory) as temporary_directory:
                for parent in {name.rpartition("/")[0] for name in skill.changes}:
                    (temporary_directory / parent).mkdir(parents=True, exist_ok=True)
                for name, content in skill.changes.items():
                    _create_file(temporary_directory / name, content)
        else:
            for name, content in skill.changes.items():
                with replacing(skill.directory / name) as temporary_path:
                    _create_file(temporary_path, content)
    return plan


def _create_file(path: Path, content: Content | None) -> None:
    match content:
        case str():
            path.write_bytes(content.encode(errors="surrogateescape"))
        case Path():
            shutil.copy(content, path)
        case Link(target):
            create_link(path, target)


def convert_skill_to_json(skill: SkillPlan) -> JsonObject:
    steps = [
        {
            "state": step.state,
            "title": step.passage.title,
            "signal": step.signal,
            "line": step.passage.start + 1,
            "gate": step.gate,
        }
        for step in skill.steps
    ]
    return {
        "name": skill.name,
        "path": str(skill.directory),
        "source": str(skill.source),
        "status": "created" if skill.is_new else "updated" if skill.changes else "unchanged",
        "has_steps": skill.has_steps,
        "steps": steps,
        "suggestions": [asdict(suggestion) for suggestion in skill.suggestions],
    }
