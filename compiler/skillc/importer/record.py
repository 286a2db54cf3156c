"""The record of an import, which is the common ancestor when a later import is merged."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path

from skillrt.base.errors import SkillError

from .model import Content, Link

RECORD_FILE = ".skillc-import.json"
RECORD_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Record:
    """`source` is relative to the imported skill, and `lines` are the source's body.

    `titles` and `gates` are by state. `texts` are the generated files, and `fingerprints` identify
    the bundled ones, by path.
    """

    source: str
    lines: list[str]
    titles: dict[str, str]
    gates: dict[str, str]
    texts: dict[str, str]
    fingerprints: dict[str, str]


def format_record(record: Record) -> str:
    fields = {name: getattr(record, name) for name in Record.__match_args__}
    return json.dumps({"format": RECORD_FORMAT, **fields}, indent=1) + "\n"


def read_record(directory: Path) -> Record | None:
    """Return the record in `directory`, or None if no import created the directory."""
    path = directory / RECORD_FILE
    if not path.is_file():
        return None
    try:
        data = json.loads(path.read_bytes())
        if data["format"] != RECORD_FORMAT:
            raise SkillError(f"{path} was written by a newer skillc", "upgrade skillc")
        maps = [{**data[key]} for key in ("titles", "gates", "texts", "fingerprints")]
        record = Record(data["source"], [*data["lines"]], *maps)
        values = [record.source, *record.lines, *(v for each in maps for v in each.values())]
        names = [*record.texts, *record.fingerprints]
        if not all(isinstance(value, str) for value in values) or any(map(_is_unsafe, names)):
            raise ValueError
    except ValueError, KeyError, TypeError:
        raise SkillError(f"{path} is damaged", "restore it from version control") from None
    return record


def _is_unsafe(name: str) -> bool:
    return os.path.isabs(name) or ".." in Path(name).parts


def compute_fingerprint(content: Content) -> str:
    """Return text that changes with the bytes, the executable bit or the target of `content`."""
    if isinstance(content, Link):
        return f"-> {content.target}"
    if isinstance(content, str):
        return hashlib.sha256(content.encode()).hexdigest()
    with open(content, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
        return digest + " executable" * bool(os.fstat(file.fileno()).st_mode & 0o100)
