"""Creating a new skill from a template."""

import json
import os
import re
import tempfile
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import yaml

from skillc.codegen.entry import render_entry_file
from skillc.pipeline import require_skill
from skillc.semantics.schema import create_manifest_schema
from skillc.sources import Sources
from skillrt.base.errors import SkillError

# Each template is a complete skill. In the repository, the workflows are links to `examples/`.
TEMPLATES_DIRECTORY = Path(__file__).parent.parent / "templates"
DEFAULT_TEMPLATE = "minimal"
WORKFLOW_TEMPLATES = ("tdd", "debug", "plan")
SCHEMA_COMMENT = "# yaml-language-server: $schema=./skill.schema.json\n"
# The longest name that the Agent Skills format allows.
MAX_NAME_LENGTH = 64


@dataclass(frozen=True)
class CreatedSkill:
    skill: str
    path: str
    files: list[str]


def format_schema() -> str:
    return json.dumps(create_manifest_schema(), indent=1)


def create_skill(
    name: str,
    parent: str = "skills",
    description: str | None = None,
    template: str | None = None,
    test_command: str | None = None,
) -> CreatedSkill:
    """Create the directory `parent/name` atomically. Raise `SkillError` if that path exists.

    `template` is one of `WORKFLOW_TEMPLATES`, and `test_command` the shell command that it runs.
    """
    name = unicodedata.normalize("NFC", name.strip())
    _validate_name(name)
    directory = Path(parent, name)
    if os.path.lexists(directory):
        raise SkillError(f"{directory} already exists", "choose another name, or edit that skill")
    _validate_template(template, test_command)
    values = {
        "name": name,
        "description": " ".join((description or "").split()),
        "test_command": (test_command or "").strip(),
    }
    files = _render_template(template or DEFAULT_TEMPLATE, values)
    directory.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        prefix=".skillc-init-", dir=directory.parent
    ) as temporary_directory:
        temporary_path = Path(temporary_directory, name)
        for path, text in files.items():
            (temporary_path / path).parent.mkdir(parents=True, exist_ok=True)
            (temporary_path / path).write_bytes(text.encode())
        temporary_path.rename(directory)
    return CreatedSkill(name, str(directory), sorted(files))


def _validate_name(name: str) -> None:
    if re.fullmatch(r"[^\W_][\w-]*", name) and len(name) <= MAX_NAME_LENGTH:
        return
    suggestion = "-".join(re.findall(r"[^\W_]+", os.path.basename(name).lower()))[:MAX_NAME_LENGTH]
    directory_help = ", with --dir for its parent directory" if os.path.dirname(name) else ""
    raise SkillError(
        f"a new skill's name is up to {MAX_NAME_LENGTH} letters, digits, hyphens and underscores, "
        f"and starts with a letter or digit; got {name!r}",
        f"try `skillc init {suggestion or 'my-skill'}`{directory_help}",
    )


def _validate_template(template: str | None, test_command: str | None) -> None:
    names = ", ".join(WORKFLOW_TEMPLATES)
    if template not in (None, *WORKFLOW_TEMPLATES):
        raise SkillError(f'there is no template "{template}"', f"choose one of {names}")
    if test_command is not None and template is None:
        raise SkillError("--test-command needs --template", f"choose one of {names}")
    if test_command is not None and not test_command.strip():
        raise SkillError("--test-command is empty", 'give a command such as "npm test"')


def _render_template(template: str, values: dict[str, str]) -> dict[str, str]:
    """Return the files of `template` by path, with the non-empty `values` set in its manifest."""
    directory = TEMPLATES_DIRECTORY / template
    files = {
        path.relative_to(directory).as_posix(): path.read_text(encoding="utf-8")
        for path in directory.rglob("*.yaml")
    }
    manifest = files["skill.yaml"]
    for key, value in values.items():
        if re.search(r"[\ud800-\udfff]", value):
            raise SkillError(f"{key} is not UTF-8", "leave it out, and edit skill.yaml")
        if value and (match := re.search(rf"(?m)^ *{key}: (.*)", manifest)):
            scalar = yaml.safe_dump(value, default_style='"', allow_unicode=True, width=2**31)
            manifest = manifest[: match.start(1)] + scalar.rstrip() + manifest[match.end(1) :]
    files["skill.yaml"] = SCHEMA_COMMENT + manifest
    entry = render_entry_file(require_skill(Sources(values["name"], files)))
    return {**files, "SKILL.md": entry, "skill.schema.json": format_schema() + "\n"}
