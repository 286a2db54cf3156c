"""The frequency rank and the static embedding of English stems and technologies.

`scripts/vocabulary` writes `vocabulary.bin`, and `vocabulary.LICENSE` credits its source. The file
holds the sorted keys, and then an entry for each: a byte for the rank, a byte for the vector's
norm, and two bits for each dimension of the vector.
"""

import mmap
import os
from bisect import bisect_left
from collections.abc import Buffer, Mapping
from functools import lru_cache
from math import sqrt, sumprod
from struct import pack, unpack

from .words import COMMON

PATH = os.path.join(os.path.dirname(__file__), "vocabulary.bin")
DIMENSIONS = 512
RANK_UNIT = 100
UNKNOWN_RANK = 255 * RANK_UNIT
COMMON_WEIGHT = 0.5
_UNKNOWN_NORM = 60
_KEY_BYTES, _VECTOR_BYTES = 12, DIMENSIONS // 4
_ENTRY_BYTES = 2 + _VECTOR_BYTES
_LANE_MASK = int.from_bytes(b"\0\0\0\3" * (_VECTOR_BYTES // 4))
_HASH_MODULUS = 2 ** (2 * DIMENSIONS) - 105

with open(PATH, "rb") as _file:
    _CONTENT = mmap.mmap(_file.fileno(), 0, access=mmap.ACCESS_READ)
_KEY_OFFSETS = range(0, len(_CONTENT) // (_KEY_BYTES + _ENTRY_BYTES) * _KEY_BYTES, _KEY_BYTES)


def encode_key(term: str) -> bytes:
    return term.encode()[:_KEY_BYTES].ljust(_KEY_BYTES)


def _read_key(offset: int) -> bytes:
    return _CONTENT[offset : offset + _KEY_BYTES]


@lru_cache(maxsize=8192)
def _find_entry(term: str) -> bytes:
    """Return the entry of `term`, or b"" if it has none."""
    key = encode_key(term)
    index = bisect_left(_KEY_OFFSETS, key, key=_read_key)
    start = _KEY_OFFSETS.stop + index * _ENTRY_BYTES
    return _CONTENT[start : start + _ENTRY_BYTES] if _read_key(index * _KEY_BYTES) == key else b""


def get_frequency_rank(term: str) -> int:
    """Return the approximate rank of `term`, which is lowest for the most frequent words."""
    entry = _find_entry(term)
    return entry[0] * RANK_UNIT if entry else UNKNOWN_RANK


@lru_cache(maxsize=8192)
def _load_vector(term: str) -> tuple[int, int]:
    """Return the norm of `term`'s vector, and its levels from 0 to 3 in the 32-bit lanes of an
    integer, so that one addition of integers adds all dimensions.
    """
    if entry := _find_entry(term):
        norm, packed = entry[1], int.from_bytes(entry[2:])
    else:  # A pseudorandom vector is similar only to itself.
        norm, packed = _UNKNOWN_NORM, pow(int.from_bytes(term.encode()), 257, _HASH_MODULUS)
    return norm, sum((packed >> bit & _LANE_MASK) << bit * DIMENSIONS for bit in range(0, 32, 2))


def embed_terms(counts: Mapping[str, float]) -> bytes:
    """Return the embedding of a text with these term `counts`, as a signed byte for each dimension.

    The sum is taken in integers, so it is the same on every platform.
    """
    lanes = total_weight = 0
    for term, count in counts.items():
        norm, levels = _load_vector(term)
        weight = int(norm * sqrt(count) * (COMMON_WEIGHT if term in COMMON else 1))
        lanes += weight * levels
        total_weight += weight
    sums = unpack(f">{DIMENSIONS}I", lanes.to_bytes(4 * DIMENSIONS))
    center = 1.5 * total_weight
    scale = 127 / (max(max(sums) - center, center - min(sums)) or 1)
    return pack(f"{DIMENSIONS}b", *[round((value - center) * scale) for value in sums])


def compute_cosine(embedding: Buffer, other_embedding: Buffer) -> float:
    vector, other = (unpack(f"{DIMENSIONS}b", each) for each in (embedding, other_embedding))
    return sumprod(vector, other) / (sqrt(sumprod(vector, vector) * sumprod(other, other)) or 1)


def encode_signs(embedding: bytes) -> bytes:
    """Return a bit for each dimension of `embedding`, which is set if it is negative."""
    return int(embedding.translate(b"0" * 128 + b"1" * 128), 2).to_bytes(DIMENSIONS // 8)
