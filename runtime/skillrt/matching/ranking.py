"""The scoring and term functions that task matching and project matching share."""

from collections.abc import Collection, Mapping
from itertools import pairwise
from math import log

from .tables import WEIGHT_UNIT, Tables
from .technologies import get_role, list_bases
from .vocabulary import get_frequency_rank
from .words import COMMON, extract_terms

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import Match, SkillRecord

PRIORITIES = {"HIGH": "required", "MEDIUM": "recommended", "LOW": "optional"}
COMMON_WEIGHT = 0.3
# Smooths the IDF of a small library, as if this many more skills lacked the term.
IDF_SMOOTHING = 20


def score_skills(
    tables: Tables,
    weights: Mapping[str, float],
    related: Mapping[str, Mapping[str, float]],
) -> list[float]:
    """Return each skill's BM25 score for the query terms in `weights`, by skill index.

    A term scores by itself or by the best of its `related` terms, scaled by their similarity.
    """
    scores = [0.0] * tables.count
    try:
        for term, weight in weights.items():
            skills, strengths = tables.get_postings(term)
            idf = _compute_idf(tables, len(skills))
            scale = (
                weight
                * (COMMON_WEIGHT if term in COMMON else 0.75 + get_specificity(term) / 4)
                / WEIGHT_UNIT
            )
            best = {
                skill: idf * strength for skill, strength in zip(skills, strengths, strict=True)
            }
            for other, similarity in related.get(term, {}).items():
                skills, strengths = tables.get_postings(other)
                factor = similarity * min(idf, _compute_idf(tables, len(skills)))
                for skill, strength in zip(skills, strengths, strict=True):
                    if factor * strength > best.get(skill, 0):
                        best[skill] = factor * strength
            for skill, score in best.items():
                scores[skill] += scale * score
    except IndexError, ValueError:
        raise tables.corruption_error from None
    return scores


def _compute_idf(tables: Tables, skills_with_term: int) -> float:
    return log((tables.count + IDF_SMOOTHING) / (skills_with_term + 0.5))


def get_specificity(term: str) -> float:
    """Return a value from 0, for a common word, to 1, for a technology or a rare word."""
    if term in COMMON:
        return 0
    return min(1, max(0.25, log((get_frequency_rank(term) + 100) / 100) / log(100)))


def extract_skill_terms(skill: SkillRecord) -> tuple[list[str], list[str]]:
    """Return the terms of `skill`'s name, and those of its description and `when_to_use`."""
    description_terms = extract_terms(f"{skill['description']}\n{skill['when_to_use']}")
    return list(
        dict.fromkeys(extract_terms(f"{skill['name']}\n{skill['title']}", description_terms))
    ), description_terms


def extract_proper_nouns(text: str) -> list[str]:
    """Return the terms that `text` capitalizes within a sentence, and never writes in lowercase."""
    words = text.split()
    proper_nouns = [
        word
        for previous, word in pairwise(words)
        if word[0].isupper() and previous[-1] not in ".!?:-" and word.lower() not in words
    ]
    return extract_terms(" ".join(proper_nouns))


def expand_bases(terms: Collection[str]) -> set[str]:
    """Return the technologies in `terms`, and every technology that they are built on."""
    return {
        technology for term in terms if term[0] == "=" for technology in (term, *list_bases(term))
    }


def find_competitors(skill_terms: Collection[str], stack: Collection[str]) -> list[str]:
    """Return the `skill_terms` whose role `stack` fills with another technology.

    Both arguments are results of `expand_bases`.
    """
    filled_roles = (
        {get_role(term) for term in stack} - {get_role(t) for t in skill_terms if t in stack} - {""}
    )
    return sorted(term for term in skill_terms if get_role(term) in filled_roles)


def create_match(skill: SkillRecord, score: float, confidence: str, reason: str) -> Match:
    return {
        "name": skill["name"],
        "score": round(score, 3),
        "confidence": confidence,
        "reason": reason,
        "priority": PRIORITIES[confidence],
        "category": skill["category"],
        "description": skill["description"],
        "source": skill["source"],
        "kind": skill["kind"],
    }
