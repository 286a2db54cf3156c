"""Matching tables: an inverted index and the skills' embeddings, in one memory-mapped file.

The header gives the format version. It is followed by the size of each section and by the sections,
each padded to four bytes. Integers are unsigned, 32 bits wide and little-endian.
"""

import json
import mmap
import os
import sys
from bisect import bisect_left
from collections.abc import Sequence
from struct import unpack

from ..base.errors import SkillError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import SkillRecord

TABLES_FILE = "matching.tables"
# Increment this when the layout changes, or the terms or the embedding that a text yields.
FORMAT = 2
MAGIC = b"skillc matching tables "
HEADER_BYTES = 32
SECTIONS = (
    "term_ends",  # where each term ends in `terms`
    "terms",  # UTF-8, sorted
    "posting_ends",  # where each term's postings end in `skills` and `weights`
    "skills",  # the indexes of the skills that have the term
    "weights",  # one byte for each posting: the term's weight in that skill
    "record_ends",
    "records",  # for each skill, its RECORD_FIELDS as a JSON list
    "model",  # the name of the sentence model of `--semantic`, if there is one
    "vectors",  # for each skill, its embedding by that model
    "embeddings",  # for each skill, the result of `embed_terms`
    "signs",  # for each skill, the result of `encode_signs`
)
_FORMAT_1_SECTIONS = SECTIONS[:-2]
WEIGHT_UNIT = 64
# A pseudo-term, which no word can produce. Each category has one too, such as "/testing".
TECHNICAL_TERM = "/technical"
RECORD_FIELDS = ("name", "title", "description", "when_to_use", "category", "source", "kind")
_REBUILD_HELP = "run `skillc index` or `skillc build` again"


def read_format(path: str, header: bytes) -> int:
    """Return the format version in `header`. Raise `SkillError` if it is absent or too new."""
    version = header[len(MAGIC) : HEADER_BYTES].partition(b"\n")[0]
    if not header.startswith(MAGIC) or not version.isdigit():
        raise SkillError(f"{path} does not hold matching tables", f"remove it, and {_REBUILD_HELP}")
    if int(version) > FORMAT:
        raise SkillError(f"{path} was written by a newer skillc", "upgrade skillc")
    return int(version)


def _decode_integers(data: memoryview) -> Sequence[int]:
    return data.cast("I") if sys.byteorder == "little" else unpack(f"<{len(data) // 4}I", data)


class Tables:
    """A reader of encoded tables. `count` is the number of skills.

    If `format` is less than `FORMAT`, the tables must be encoded again from their records.
    """

    def __init__(self, content: bytes | mmap.mmap, path: str = TABLES_FILE) -> None:
        self.path, self.format = path, read_format(path, content[:HEADER_BYTES])
        self.corruption_error = SkillError(f"{path} is corrupt", _REBUILD_HELP)
        names = _FORMAT_1_SECTIONS if self.format == 1 else SECTIONS
        data = memoryview(content)
        start = HEADER_BYTES + 4 * len(names)
        if len(data) < start:
            raise self.corruption_error
        sections = dict.fromkeys(SECTIONS, data[:0])
        for name, size in zip(names, _decode_integers(data[HEADER_BYTES:start]), strict=True):
            sections[name] = data[start : start + size]
            start += size + -size % 4
        integer_sections = (name for name in SECTIONS if name == "skills" or name.endswith("_ends"))
        if start != len(data) or any(len(sections[name]) % 4 for name in integer_sections):
            raise self.corruption_error
        self._term_ends = _decode_integers(sections["term_ends"])
        self._posting_ends = _decode_integers(sections["posting_ends"])
        self._skills = _decode_integers(sections["skills"])
        self._record_ends = _decode_integers(sections["record_ends"])
        self._terms, self._weights = sections["terms"], sections["weights"]
        self._records, self.vectors = sections["records"], sections["vectors"]
        self.embeddings, self.signs = sections["embeddings"], sections["signs"]
        self.model = str(sections["model"], "utf-8", "replace")
        self.count = len(self._record_ends) - 1

    def _get_term(self, index: int) -> bytes:
        return bytes(self._terms[self._term_ends[index] : self._term_ends[index + 1]])

    def get_postings(self, term: str) -> tuple[Sequence[int], Sequence[int]]:
        """Return the indexes of the skills that contain `term`, and its weight in each."""
        key, count = term.encode(), len(self._term_ends) - 1
        index = bisect_left(range(count), key, key=self._get_term)
        if index == count or self._get_term(index) != key:
            return (), ()
        start, end = self._posting_ends[index : index + 2]
        return self._skills[start:end], self._weights[start:end]

    def get_skill(self, index: int) -> SkillRecord:
        start, end = self._record_ends[index : index + 2]
        try:
            values = json.loads(bytes(self._records[start:end]))
            return dict(zip(RECORD_FIELDS, values, strict=True))  # type: ignore[return-value]
        except ValueError, TypeError:
            raise self.corruption_error from None


def open_tables(location: str) -> Tables:
    """Open the tables at `location`, which is the file or its directory."""
    path = location if os.path.isfile(location) else os.path.join(location, TABLES_FILE)
    if not os.path.isfile(path):
        help = "write them with `skillc index DIRECTORY --out DIR`, or with `skillc build`"
        raise SkillError(f"{location} has no matching tables", help)
    with open(path, "rb") as file:
        is_empty = not os.fstat(file.fileno()).st_size
        return Tables(
            b"" if is_empty else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), path
        )
