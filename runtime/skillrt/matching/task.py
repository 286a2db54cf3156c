"""Ranks skills for one task. The result is empty if no skill is relevant."""

from collections import Counter
from heapq import nlargest
from itertools import filterfalse
from math import exp, log, log1p

from ..base.errors import SkillError
from . import lexicon
from .calibration import ANSWERABILITY, RELEVANCE
from .categories import is_technical, list_hinted_categories
from .negations import find_rejected
from .ranking import (
    COMMON_WEIGHT,
    create_match,
    expand_bases,
    extract_proper_nouns,
    extract_skill_terms,
    find_competitors,
    get_specificity,
    score_skills,
)
from .similarity import add_similarities
from .tables import TECHNICAL_TERM, Tables
from .technologies import UBIQUITOUS, list_bases
from .words import (
    COMMON,
    GENERIC,
    SOFTWARE,
    extract_list_terms,
    normalize_text,
    quote_terms,
    tokenize,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .records import Match, SkillRecord

MAX_TASK_CHARACTERS = 200_000
# A task with more distinct terms is not expanded with related terms.
MAX_SHORT_TASK_TERMS = 30
# In such a task, a technology is often only background, and the subject comes early.
BACKGROUND_WEIGHT, OPENING_BONUS, OPENING_TERMS = 0.6, 0.5, 20
RELATED_WEIGHT, BASE_WEIGHT, COMPETITOR_WEIGHT, REJECTED_WEIGHT = 0.5, 0.3, 0.75, 0.3
# Among software skills, a score rises with the task's support for the skill's name.
# Any score falls with the logarithm of the number of products that only the skill mentions.
NAME_BONUS, PRODUCT_PENALTY, NAME_PRODUCT_WEIGHT = 0.22, 0.04, 3
# The probabilities that the calibrated models must give: for any match, and for each confidence.
MIN_ANSWERABILITY, MIN_MEDIUM, MIN_HIGH = 0.2, 0.2, 0.82
# The models were fitted on word vectors, and the sentence model's similarities are lower.
MIN_SEMANTIC_ANSWERABILITY = 0.1
# Even the best match needs this many candidates, because competitors among them move down.
MIN_CANDIDATES = 10
# A skill is listed if it has this fraction of the best score, clamped to the other two scores.
MIN_LISTED_FRACTION, NOISE_SCORE, LISTED_SCORE = 0.25, 0.05, 0.25

_RELATED: dict[str, dict[str, float]] = {}
for _line in lexicon.RELATED_WORDS.strip().split("\n"):
    _group = dict.fromkeys(extract_list_terms(_line), RELATED_WEIGHT)
    for _term in _group:
        _RELATED.setdefault(_term, {}).update(_group)
_PAST_TENSE_WORDS = ("was", "were", "went", "did", "had")


def _is_software_term(term: str) -> bool:
    is_listed = term in GENERIC or term in SOFTWARE or term in _RELATED
    return is_listed or term[0] == "=" or bool(list_hinted_categories([term]))


class _Task:
    """The weighted terms of a task's text, for matching against the non-empty `tables`."""

    def __init__(self, tables: Tables, text: str) -> None:
        self.skill_count = tables.count
        self.technical_fraction = len(tables.get_postings(TECHNICAL_TERM)[0]) / tables.count
        self.text = normalize_text(text)
        self.tokens = tokenize(self.text)
        terms = [term for term, _, _ in self.tokens]
        counts = Counter(terms)
        self.weights = {term: 3 * count / (count + 2) for term, count in counts.items()}
        self.related: dict[str, dict[str, float]] = {}
        if len(counts) <= MAX_SHORT_TASK_TERMS:
            for term in counts:
                related = _RELATED.get(term, {}) | dict.fromkeys(list_bases(term), BASE_WEIGHT)
                self.related[term] = {t: related[t] for t in related if t not in counts}
        else:
            first_indexes = {term: index for index, term in reversed([*enumerate(terms)])}
            for term, index in first_indexes.items():
                self.weights[term] *= 1 + OPENING_BONUS * OPENING_TERMS / (OPENING_TERMS + index)
                self.weights[term] *= BACKGROUND_WEIGHT if term[0] == "=" else 1
        starts = find_rejected(self.text, self.tokens)
        self.rejected = counts.keys() - {t for t, start, _ in self.tokens if start not in starts}
        for term in self.rejected:
            self.weights[term] *= REJECTED_WEIGHT
        self.stack = expand_bases(counts.keys() - self.rejected)

    def compute_name_support(self, name: set[str]) -> float:
        """Return the task's direct and related matches per term of `name`, clamped to 1."""
        related = _RELATED if self.related else {}
        support = sum(
            COMMON_WEIGHT if match in COMMON else 1
            for term in self.weights.keys() - self.rejected
            for match in name.intersection([term, *related.get(term, ())])
        )
        return min(support / (len(name) or 1), 1)

    def compute_features(self) -> dict[str, float]:
        """Return the features that all candidates share. Sizes are clamped to the fitted range."""
        term_count, skill_count = len(self.weights), min(max(self.skill_count, 3), 2000)
        software_fraction = sum(map(_is_software_term, self.weights)) / term_count
        words = [word.strip(".,;:!?") for word in self.text.lower().split()]
        past_count = sum(word in _PAST_TENSE_WORDS or word.endswith("ed") for word in words)
        return {
            "intercept": 1,
            "is_vague": not any(map(get_specificity, self.weights)),
            "is_technical": is_technical(self.weights),
            "past_tense_fraction": past_count / len(words),
            "log_term_count": log(min(term_count, 60)),
            "inverse_term_count": 1 / term_count,
            "log_skill_count": log(skill_count),
            "inverse_root_skill_count": skill_count**-0.5,
            "technical_fraction": self.technical_fraction,
            "technical_log_skill_count": self.technical_fraction * log(skill_count),
            "technical_software_fraction": self.technical_fraction * software_fraction,
        }


class Candidate:
    """A skill compared with a task. `features` are the inputs of the confidence models."""

    def __init__(self, task: _Task, skill: SkillRecord, score: float) -> None:
        self.task, self.skill = task, skill
        name, description_terms = extract_skill_terms(skill)
        self.name, self.terms = {*name}, {*name, *description_terms}
        self.shared = [term for term in task.weights if term in self.terms]
        self.is_competitor = bool(find_competitors(expand_bases(self.terms), task.stack))
        self.is_rejected = bool(task.rejected) and self._is_rejected()
        score += NAME_BONUS * task.technical_fraction * task.compute_name_support(self.name)
        products = self._find_products()
        unmentioned = products - task.weights.keys() - task.stack
        name_products = products & self.name
        self.is_for_other_product = bool(name_products) and name_products <= unmentioned
        weight = sum(NAME_PRODUCT_WEIGHT if term in self.name else 1 for term in unmentioned)
        score -= PRODUCT_PENALTY * log1p(weight)
        self.score = score * (COMPETITOR_WEIGHT if self.is_competitor else 1)
        self.features: dict[str, float] = {}

    def _find_products(self) -> set[str]:
        """Return the skill's technologies, and the proper nouns in its description."""
        proper_nouns = extract_proper_nouns(self.skill["description"])
        technologies = {term for term in self.terms if term[0] == "="} - UBIQUITOUS
        return technologies.union(filterfalse(_is_software_term, proper_nouns))

    def _is_rejected(self) -> bool:
        """Whether the task rejects the skill's subject. "Leave Jest for Vitest" does not reject
        `jest-to-vitest`.
        """
        rejected = self.task.rejected
        name, shared = ({*filter(get_specificity, terms)} for terms in (self.name, self.shared))
        subject = name if expand_bases(name) else name | expand_bases(self.terms)
        is_requested = self.task.stack & subject - expand_bases(rejected)
        return bool((shared and shared <= rejected) or (rejected & subject and not is_requested))

    def is_copy_of(self, other: Candidate) -> bool:
        """Whether both are one skill, which may be installed twice under different names."""
        description = self.skill["description"]
        return other is self or (bool(description) and description == other.skill["description"])

    def compute_features(self, rivals: list[Candidate]) -> dict[str, float]:
        """`rivals` are the other candidates, in descending order of score."""
        first_score, second_score = [*(max(0, rival.score) for rival in rivals), 0, 0][:2]
        log_score = log(max(self.score, 0.02))
        margin = min(max(self.score - first_score, -0.4), 0.4)
        name_coverage = len(self.name.intersection(self.shared)) / (len(self.name) or 1)
        covered_count = sum(
            term in self.terms or not self.terms.isdisjoint(self.task.related.get(term, ()))
            for term in self.task.weights
        )
        specific_terms = [*filter(get_specificity, self.shared)]
        specificity = sum(get_specificity(term) for term in specific_terms if term not in GENERIC)
        return {
            "log_score": log_score,
            "margin": margin,
            "second_margin": (self.score - second_score) / max(self.score, first_score, 0.1),
            "shared_specificity": log1p(specificity),
            "log_specific_count": log1p(len(specific_terms)),
            "task_coverage": covered_count / len(self.task.weights),
            "name_coverage": name_coverage,
            "has_compound_name": name_coverage == 1 and len(self.name) > 1,
            "has_name_term": not self.name.isdisjoint(specific_terms),
            "is_exact_name": self.name == self.task.weights.keys(),
            "technical_log_score": self.task.technical_fraction * log_score,
            "technical_margin": self.task.technical_fraction * margin,
        }

    def estimate_probability(self, coefficients: dict[str, float]) -> float:
        """Evaluate the logistic model with `coefficients` on the features."""
        return 1 / (1 + exp(-sum(coefficients[name] * x for name, x in self.features.items())))

    def get_confidence(self) -> str:
        if self.is_competitor or self.is_rejected:
            return "LOW"
        probability = self.estimate_probability(RELEVANCE)
        if probability >= MIN_HIGH and not (self.is_for_other_product and is_technical(self.terms)):
            return "HIGH"
        return "MEDIUM" if probability >= MIN_MEDIUM else "LOW"

    def format_reason(self) -> str:
        text, tokens = self.task.text, self.task.tokens
        strengths = {term: get_specificity(term) + (term in self.name) for term in self.shared}
        if strongest := nlargest(5, filter(strengths.get, strengths), strengths.__getitem__):
            reason = f"shares {quote_terms(text, tokens, strongest)}"
        else:
            words = text.split()
            reason = f'is close in meaning to "{" ".join(words[:8])}{"..." * (len(words) > 8)}"'
        if self.is_rejected:
            return (
                f"{reason}, but the task rules out {quote_terms(text, tokens, self.task.rejected)}"
            )
        return reason + ", but is for another stack" * self.is_competitor


def rank_candidates(tables: Tables, text: str, count: int) -> list[Candidate]:
    """Return the `count` best skills for the task `text`, however irrelevant they are."""
    if not tables.count or not (task := _Task(tables, text)).weights:
        return []
    keyword_scores = score_skills(tables, task.weights, task.related)
    scores = add_similarities(tables, text, task.weights, keyword_scores, count)
    indexes = nlargest(max(count, MIN_CANDIDATES), scores, scores.__getitem__)
    candidates = [Candidate(task, tables.get_skill(index), scores[index]) for index in indexes]
    candidates.sort(key=lambda candidate: -candidate.score)
    task_features = task.compute_features()
    for candidate in candidates[:count]:
        rivals = [other for other in candidates if not candidate.is_copy_of(other)]
        candidate.features = task_features | candidate.compute_features(rivals)
    return candidates[:count]


def match_task(tables: Tables, text: str, top: int = 5) -> list[Match]:
    """Return up to `top` skills for the task `text`, best first."""
    if len(text) > MAX_TASK_CHARACTERS:
        raise SkillError(
            f"a task may have {MAX_TASK_CHARACTERS:,} characters; this has {len(text):,}"
        )
    candidates = rank_candidates(tables, text, top)
    threshold = MIN_SEMANTIC_ANSWERABILITY if tables.model else MIN_ANSWERABILITY
    if not candidates or candidates[0].estimate_probability(ANSWERABILITY) < threshold:
        return []
    min_score = min(max(MIN_LISTED_FRACTION * candidates[0].score, NOISE_SCORE), LISTED_SCORE)
    return [
        create_match(each.skill, each.score, each.get_confidence(), each.format_reason())
        for each in candidates
        if each.score >= min_score
    ]
