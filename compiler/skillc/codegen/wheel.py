"""Builds a skill's package as a wheel, with a private copy of the runtime."""

import base64
import csv
import hashlib
import io
import re
import zipfile

from packaging.version import InvalidVersion, Version

from ..base.diagnostics import ParseError
from ..ir import Skill
from ..sources import is_executable
from .bundle import EXTRAS, list_requirements, read_runtime_files
from .package import render_package_files
from .python import get_package_name

WHEEL = "Wheel-Version: 1.0\nGenerator: skillc\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build_wheel(skill: Skill) -> tuple[str, bytes]:
    """Return the file name and the content of the wheel for `skill`."""
    package = get_package_name(skill.name)
    try:
        version = Version(skill.version or "0.0.0")
    except InvalidVersion:
        message = f'"{skill.version}" cannot be a wheel\'s version'
        raise ParseError(
            "invalid-value", skill.spans["version"], message, "write one such as 1.2.0"
        ) from None
    files = render_package_files(skill, runtime="._skillrt")
    requirements = list_requirements(skill, files)
    requirements += [f'{requirement}; extra == "{extra}"' for extra, requirement in EXTRAS.items()]
    files |= {f"_skillrt/{name}": content for name, content in read_runtime_files().items()}
    files = {f"{package}/{name}": content for name, content in files.items()}
    # A distribution's name is ASCII, though a package's need not be.
    distribution = re.sub(r"[^a-z0-9_]", lambda char: f"u{ord(char[0]):x}", package)
    metadata = [
        "Metadata-Version: 2.1",
        f"Name: {distribution.replace('_', '-')}",
        f"Version: {version}",
        f"Summary: {' '.join(skill.description.split())[:500]}",
        "Requires-Python: >=3.14",
        *(f"Requires-Dist: {requirement}" for requirement in requirements),
        *(f"Provides-Extra: {extra}" for extra in EXTRAS),
    ]
    info = f"{distribution}-{version}.dist-info"
    files[f"{info}/METADATA"] = "\n".join([*metadata, ""]).encode()
    files[f"{info}/WHEEL"] = WHEEL.encode()
    files[f"{info}/RECORD"] = _format_record(files, f"{info}/RECORD")
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as wheel:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)  # dated 1980, so that the build is reproducible
            mode = 0o100755 if is_executable(content) else 0o100644
            entry.external_attr, entry.create_system = mode << 16, 3
            wheel.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return f"{distribution}-{version}-py3-none-any.whl", archive.getvalue()


def _format_record(files: dict[str, bytes], record_path: str) -> bytes:
    record = io.StringIO()
    rows = csv.writer(record, lineterminator="\n")
    for name, content in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=")
        rows.writerow([name, f"sha256={digest.decode()}", len(content)])
    rows.writerow([record_path, "", ""])
    return record.getvalue().encode()
