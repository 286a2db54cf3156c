"""Compiles skills' metadata into matching tables. The same skills always give the same bytes."""

import json
import os
import struct
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain
from typing import cast

from skillrt.base.file_signatures import get_file_signature
from skillrt.matching.categories import CATEGORIES, get_term_categories, is_technical
from skillrt.matching.ranking import extract_skill_terms
from skillrt.matching.records import SkillRecord
from skillrt.matching.tables import (
    FORMAT,
    HEADER_BYTES,
    MAGIC,
    RECORD_FIELDS,
    SECTIONS,
    TECHNICAL_TERM,
    WEIGHT_UNIT,
    Tables,
    read_format,
)
from skillrt.matching.vocabulary import embed_terms, encode_signs

from ..base.cache import read_cache, write_cache

BM25_K1, BM25_B = 1.5, 0.7
# The number of occurrences that a term of the name counts as.
NAME_WEIGHT = 2

# The number of occurrences of each term of a skill, and the skill's embedding.
type Analysis = tuple[dict[str, int], bytes]


def analyze_skill(name: str, fields: Mapping[str, str]) -> tuple[SkillRecord, Analysis]:
    """Return the record of the skill `name`, and the analysis of its text."""
    skill = cast(SkillRecord, {key: fields.get(key) or "" for key in RECORD_FIELDS})
    skill["name"], skill["title"] = name, "" if skill["name"] == name else skill["name"]
    name_terms, description_terms = extract_skill_terms(skill)
    categories = [
        skill["category"].lower(),
        *get_term_categories(description_terms, name_terms),
        "other",
    ]
    skill["category"] = next(category for category in categories if category in CATEGORIES)
    counts = Counter(description_terms)
    counts.update(dict.fromkeys(name_terms, NAME_WEIGHT))
    return skill, (dict(counts), embed_terms(counts))


def encode_records(
    records: Iterable[Mapping[str, str]], model: str = "", vectors: bytes = b""
) -> bytes:
    analyzed = [
        analyze_skill(record["name"], {**record, "name": record.get("title") or record["name"]})
        for record in records
    ]
    skills, analyses = [skill for skill, _ in analyzed], [analysis for _, analysis in analyzed]
    return encode_tables(skills, analyses, model, vectors)


def upgrade_tables(tables: Tables) -> Tables:
    """Encode the records of `tables`, which have an older format, again. The file is unchanged."""
    path = os.path.abspath(tables.path)
    if not (content := read_cache("upgraded-tables", path)):
        records = cast(list[Mapping[str, str]], [*map(tables.get_skill, range(tables.count))])
        content = encode_records(records, tables.model, bytes(tables.vectors))
        write_cache("upgraded-tables", path, {path: get_file_signature(path)}, content)
    return Tables(content, tables.path)


def _encode_integers(values: Iterable[int]) -> bytes:
    numbers = list(values)
    return struct.pack(f"<{len(numbers)}I", *numbers)


def _encode_offsets(parts: Iterable[Sequence[object]]) -> bytes:
    return _encode_integers(accumulate(map(len, parts), initial=0))


def encode_tables(
    skills: Sequence[Mapping[str, object]],
    analyses: Sequence[Analysis],
    model: str = "",
    vectors: bytes = b"",
) -> bytes:
    """Encode `skills` with their `analyses`, and optionally the `vectors` of a sentence `model`."""
    counts = [terms for terms, _ in analyses]
    lengths = [sum(terms.values()) for terms in counts]
    mean_length = sum(lengths) / len(lengths) if any(lengths) else 1
    postings: dict[str, list[int]] = defaultdict(list)
    weights: dict[str, bytearray] = defaultdict(bytearray)
    for index, (skill, terms, length) in enumerate(zip(skills, counts, lengths, strict=True)):
        damping = BM25_K1 * (1 - BM25_B + BM25_B * length / mean_length)
        pseudo_terms = [f"/{skill['category']}", *[TECHNICAL_TERM] * is_technical(terms)]
        for term, count in (terms | dict.fromkeys(pseudo_terms, 1)).items():
            postings[term].append(index)
            weights[term].append(int(WEIGHT_UNIT * count * (BM25_K1 + 1) / (count + damping)) + 1)
    sorted_terms = sorted(postings)
    encoded_terms = [term.encode() for term in sorted_terms]
    records = [json.dumps([skill[key] for key in RECORD_FIELDS]).encode() for skill in skills]
    sections = {
        "term_ends": _encode_offsets(encoded_terms),
        "terms": b"".join(encoded_terms),
        "posting_ends": _encode_offsets(postings[term] for term in sorted_terms),
        "skills": _encode_integers(chain.from_iterable(postings[term] for term in sorted_terms)),
        "weights": b"".join(weights[term] for term in sorted_terms),
        "record_ends": _encode_offsets(records),
        "records": b"".join(records),
        "model": model.encode(),
        "vectors": vectors,
        "embeddings": b"".join(embedding for _, embedding in analyses),
        "signs": b"".join(encode_signs(embedding) for _, embedding in analyses),
    }
    parts = [sections[name] for name in SECTIONS]
    header = (MAGIC + b"%d\n" % FORMAT).ljust(HEADER_BYTES, b"\0")
    padded = (part + b"\0" * (-len(part) % 4) for part in parts)
    return b"".join([header, _encode_integers(map(len, parts)), *padded])


def check_replaceable(path: str) -> None:
    """Raise `SkillError` if `path` exists and is not tables of this or an earlier format."""
    if os.path.lexists(path):
        with open(path, "rb") as file:
            read_format(path, file.read(HEADER_BYTES))
