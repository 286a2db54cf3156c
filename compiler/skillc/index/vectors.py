"""Embeddings of skills' metadata. Each text is embedded once."""

import re
from collections.abc import Sequence

from skillrt.matching.records import SkillRecord
from skillrt.matching.semantic import MODEL, encode_vector

from ..base.cache import read_cache, write_cache


def _format_skill_text(skill: SkillRecord) -> str:
    name = re.sub(r"[-_:]+|(?<=[a-z])(?=[A-Z])", " ", skill["title"] or skill["name"])
    return f"{name}: {skill['description']} {skill['when_to_use']}".strip()


def encode_skill_vectors(skills: Sequence[SkillRecord], cache_key: str) -> tuple[str, bytes]:
    """Return the model's name, and the concatenated vectors of `skills`."""
    texts = [_format_skill_text(skill) for skill in skills]
    cached = read_cache("vectors", MODEL + cache_key) or {}
    vectors = {text: cached.get(text) or encode_vector(text) for text in dict.fromkeys(texts)}
    write_cache("vectors", MODEL + cache_key, {}, vectors)
    return MODEL, b"".join(vectors[text] for text in texts)
