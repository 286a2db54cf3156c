"""The matching tables of a directory of built packages."""

import os
from collections.abc import Mapping
from pathlib import Path

from skillrt.base.file_signatures import FileSignatures, get_file_signature
from skillrt.matching.tables import TABLES_FILE

from .encoding import check_replaceable, encode_records
from .metadata import normalize_fields, parse_package_fields


def build_tables(
    output_directory: str, packages: Mapping[str, bytes]
) -> tuple[bytes, FileSignatures]:
    """Encode tables for `packages`, which maps names to skill.json contents, and for the other
    packages in `output_directory`. Also return the signatures of those others' files.
    """
    check_replaceable(os.path.join(output_directory, TABLES_FILE))
    records, signatures = dict(packages), {}
    for path in Path(output_directory).glob("[!.]*/skill.json"):
        if path.parent.name not in packages and path.with_name("table.py").is_file():
            signatures[os.path.abspath(path)] = get_file_signature(str(path))
            records[path.parent.name] = path.read_bytes()
    skills = []
    for package, record in sorted(records.items()):
        fields = normalize_fields(
            parse_package_fields(record.decode(errors="replace"), _ignore_warning), _ignore_warning
        )
        origin = {"source": f"{package}/skill.json", "kind": "reactive"}
        skills.append({**fields, "name": fields["name"] or package, **origin})
    return encode_records(skills), signatures


def _ignore_warning(line: int, message: str) -> None:
    """Another package's corrupt record does not fail this build; it is listed by name."""
