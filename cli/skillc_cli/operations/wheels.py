"""The skills in a wheel, read without installing or importing it."""

import os
import re
import zipfile
import zlib

from skillc.sources import Sources, read_built_sources
from skillrt.base.errors import SkillError

MAX_RECORD_BYTES = 256 * 2**20
# `FILE.whl`, or `FILE.whl/PACKAGE` for one of its skills.
WHEEL_REFERENCE = re.compile(r"(.+\.whl)(?:[/\\]([^/\\]*))?", re.IGNORECASE)


def is_wheel_reference(reference: str) -> bool:
    match = WHEEL_REFERENCE.fullmatch(reference)
    return match is not None and not os.path.isdir(match[1])


def open_wheel_sources(reference: str) -> list[Sources]:
    """Return the sources of each skill that `reference` names. Raise if there is none."""
    match = WHEEL_REFERENCE.fullmatch(reference)
    assert match
    path, selected = match.groups()
    try:
        with zipfile.ZipFile(path) as wheel:
            names = set(wheel.namelist())
            packages = sorted(
                package
                for package, _, file in (name.rpartition("/") for name in names)
                if file == "skill.json" and f"{package}/table.py" in names
            )
            matches = [each for each in packages if selected in (None, "", os.path.basename(each))]
            if not matches:
                help = (
                    f"its packages: {', '.join(packages)}" if packages else "build one with --wheel"
                )
                raise SkillError(f"{reference} holds no skill that skillc built", help)
            return [_read_package(wheel, path, package) for package in matches]
    except OSError as error:
        raise SkillError(f"{path} cannot be read: {error.strerror or error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise SkillError(f"{path} is not a valid wheel: {error}", "build it again") from None


def _read_package(wheel: zipfile.ZipFile, path: str, package: str) -> Sources:
    label, record = f"{path}/{package}", wheel.getinfo(f"{package}/skill.json")
    if record.file_size > MAX_RECORD_BYTES:
        raise SkillError(f"{label}/skill.json has more than {MAX_RECORD_BYTES:,} bytes")
    return read_built_sources(label, wheel.read(record))
