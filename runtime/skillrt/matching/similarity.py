"""Adds the similarity of embeddings to the keyword scores of the skills closest to a task."""

from collections.abc import Mapping, Sequence
from heapq import nlargest
from math import pi
from struct import iter_unpack

from .tables import Tables
from .vocabulary import DIMENSIONS, compute_cosine, embed_terms, encode_signs

# A skill's score is its cosine similarity to the task, plus this multiple of its BM25 score.
KEYWORD_WEIGHT = 1 / 40
# The share of that similarity that comes from the sentence model, if the tables have one.
MODEL_WEIGHT = 0.75
SHORTLIST_SIZE = 50
_SIGN_BYTES = DIMENSIONS // 8


def add_similarities(
    tables: Tables,
    text: str,
    weights: Mapping[str, float],
    keyword_scores: Sequence[float],
    count: int,
) -> dict[int, float]:
    """Return the scores of a shortlist of at least `count` skills, by skill index.

    `weights` are the terms of the task `text`.
    """
    sizes = len(tables.embeddings), len(tables.signs)
    if sizes != (tables.count * DIMENSIONS, tables.count * _SIGN_BYTES):
        raise tables.corruption_error
    if tables.model:
        from .semantic import compute_cosines

        cosines, static_weight = compute_cosines(tables, text), 1 - MODEL_WEIGHT
        base_scores = [
            KEYWORD_WEIGHT * score + MODEL_WEIGHT * cosine
            for score, cosine in zip(keyword_scores, cosines, strict=True)
        ]
    else:
        base_scores, static_weight = [KEYWORD_WEIGHT * score for score in keyword_scores], 1
    # The fraction of signs in which two vectors differ estimates their angle, at a hundredth of
    # the cost of their cosine.
    embedding = embed_terms(weights)
    signs, from_bytes = int.from_bytes(encode_signs(embedding)), int.from_bytes
    cost_per_bit = static_weight * pi / DIMENSIONS
    rows = zip(base_scores, iter_unpack(f"{_SIGN_BYTES}s", tables.signs), strict=True)
    estimates = [
        score - cost_per_bit * (signs ^ from_bytes(row)).bit_count() for score, (row,) in rows
    ]
    scores = {}
    for index in nlargest(max(count, SHORTLIST_SIZE), range(tables.count), estimates.__getitem__):
        other = tables.embeddings[index * DIMENSIONS : (index + 1) * DIMENSIONS]
        scores[index] = base_scores[index] + static_weight * compute_cosine(embedding, other)
    return scores
