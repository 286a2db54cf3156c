"""Ranks skills for a project. HIGH makes a skill required, so the rules are conservative."""

import re
from collections import Counter
from heapq import nlargest
from typing import TYPE_CHECKING

from . import lexicon
from .categories import list_hinted_categories
from .profile import NON_SUBJECT, Profile, Project
from .ranking import (
    PRIORITIES,
    create_match,
    expand_bases,
    extract_skill_terms,
    find_competitors,
    get_specificity,
    score_skills,
)
from .tables import Tables
from .technologies import NEUTRAL, UBIQUITOUS, get_role
from .vocabulary import UNKNOWN_RANK, get_frequency_rank
from .words import extract_list_terms, extract_terms, normalize_text, tokenize

if TYPE_CHECKING:
    from .records import Match, SkillRecord

__all__ = ["Project", "match_project"]

MAX_CANDIDATES = 800
# In a large library, these keep the suggestions to a number that a person will read.
HIGH_PER_SUBJECT, MEDIUM_PER_CATEGORY, MAX_LOW = 3, 8, 20
# When more skills than this name a technology, naming it does not identify one.
MAX_SKILLS_PER_TECHNOLOGY = 8
# A larger library was not curated for its owner's projects, so a skill's whole name must match.
MAX_CURATED_SKILLS = 200
RARE_SPECIFICITY = 0.8
_ANY_STACK = NEUTRAL.union(extract_list_terms(lexicon.STANDARD_WORDS))
_LIBRARY_PHRASE = re.compile(
    r"\b(library|package|toolkit|framework|SDK|client|wrapper) (for|to|that)\b"
)


class _Candidate:
    """A skill compared with a project. `confidence` is "" if it must not be suggested."""

    def __init__(self, skill: SkillRecord, score: float, project: Profile, tables: Tables) -> None:
        self.skill, self.score, self.project, self.tables = skill, score, project, tables
        name, description_terms = extract_skill_terms(skill)
        self.name, self.terms = {*name}, {*name, *description_terms}
        self.opening_terms = extract_terms(
            re.split(r"[.。](?:\s|$)", skill["description"])[0], description_terms
        )
        self.shared = (self.terms & project.mentions.keys()) - NON_SUBJECT
        technologies = {term for term in self.terms if term[0] == "="} - UBIQUITOUS
        self.foreign = technologies - project.stack
        self.is_competitor = bool(find_competitors(expand_bases(technologies), project.stack))
        products = {
            term for terms in project.products if self._names_product(terms) for term in terms
        }
        self.selected = technologies & project.selected | products
        self.used = technologies & project.stack | products
        # The terms of the skill's name that the project does not mention.
        unmatched = self.name - NON_SUBJECT - project.mentions.keys() - project.stack
        self.unmatched = {
            term for term in unmatched if term[0] == "=" or not list_hinted_categories([term])
        }
        self.subject = ""
        self.confidence, self.reason = self._classify()

    def _is_proper_noun(self, term: str) -> bool:
        text = normalize_text(self.skill["description"])
        starts = [start for token_term, start, _ in tokenize(text) if token_term == term]
        if _is_invented_word(term) and not self.name & self.project.stack:
            return bool(starts) and text[starts[0]].isupper()
        inner = [start for start in starts if text[max(0, start - 2) : start][:1].islower()]
        return bool(inner) and all(text[start].isupper() for start in starts)

    def _names_product(self, product: frozenset[str]) -> bool:
        """Whether the skill names `product`. The package `rich` is not the word in "rich text"."""
        if not product <= self.terms or list_hinted_categories(product):
            return False
        is_coined = product <= self.name and any(map(_is_invented_word, product))
        return is_coined or all(map(self._is_proper_noun, product))

    def _has_other_subject(self, ignored: frozenset[str] = frozenset()) -> bool:
        foreign, skipped = self.foreign - ignored, UBIQUITOUS | ignored
        first = next((t for t in self.opening_terms if t[0] == "=" and t not in skipped), None)
        opens_with_foreign = first in foreign and not self.used & self.name
        is_product = any(map(self._is_proper_noun, self.unmatched - ignored))
        return bool(foreign & self.name) or opens_with_foreign or is_product

    def _is_out_of_scope(self) -> bool:
        """Whether the project excludes the skill. A skill for a technology in use is excluded only
        if its name has every term of an out-of-scope item.
        """
        excluded = self.project.excluded
        if self.used & self.name:
            items = (item for item in self.project.out_of_scope_terms if item & excluded)
            return bool(excluded & self.name & self.foreign) or any(i <= self.name for i in items)
        return bool(excluded & {*self.name, *(() if self.used else self.foreign)})

    def _is_about_language(self, term: str) -> bool:
        """Whether the language `term` is the subject: "Lint Go code", not "a Go library for X"."""
        if self.foreign or _LIBRARY_PHRASE.search(self.skill["description"]):
            return False
        following = self.opening_terms[self.opening_terms.index(term) + 1 :][:1]
        others = {*self.opening_terms} - NON_SUBJECT - self.project.mentions.keys()
        return not self.unmatched or len(others) <= 1 or bool(NON_SUBJECT.intersection(following))

    def _find_main_technology(self) -> str | None:
        """Return the project's technology that the skill is about, and does not only mention."""
        for term in sorted(self.selected, key=lambda t: (get_role(t) == "language", t)):
            is_distinctive = len(self.tables.get_postings(term)[0]) <= MAX_SKILLS_PER_TECHNOLOGY
            is_distinctive = is_distinctive and (
                self.tables.count <= MAX_CURATED_SKILLS or not self.unmatched
            )
            if term in self.name:
                if is_distinctive or not self.unmatched:
                    return term
            elif is_distinctive and term in self.opening_terms:
                is_language = get_role(term) == "language"
                if self._is_about_language(term) if is_language else len(self.foreign) <= 1:
                    return term
        return None

    def _find_main_goal(self) -> set[str]:
        """Return the shared terms of a goal that has the skill's name and further terms of it."""
        subject = self.name - NON_SUBJECT
        if self.foreign or max(map(get_specificity, subject), default=0) < RARE_SPECIFICITY:
            return set()
        for passage in self.project.goal_terms:
            words = {term for term in passage & self.shared if term[0] != "="}
            if subject <= words and sum(map(get_specificity, words)) >= 2:
                return words
        return set()

    def _classify(self) -> tuple[str, str]:
        """Return the confidence and the reason, or two empty strings."""
        project, category = self.project, self.skill["category"]
        if self._is_out_of_scope() or (self.is_competitor and not self.used & self.name):
            return "", ""
        if self._has_other_subject(ignored=_ANY_STACK):
            is_related = self.used & {*self.opening_terms} and not self.is_competitor
            return (
                ("LOW", f"also mentions {project.quote_mentions(self.used)}")
                if is_related
                else ("", "")
            )
        may_be_high = not (self.is_competitor or self._has_other_subject())
        if may_be_high and (term := self._find_main_technology()):
            self.subject = term
            return "HIGH", f"matches {project.quote_mentions(self.selected)}"
        if may_be_high and (words := self._find_main_goal()):
            self.subject = min(words & self.name)
            return "HIGH", f"matches {project.quote_mentions(words)}"
        named = {
            term for term in self.shared & self.name if get_specificity(term) >= RARE_SPECIFICITY
        }
        tools = {t for t in self.used if t in self.opening_terms and get_role(t) != "language"}
        if (
            direct := self.used & self.name
            | tools
            | (named if self.name - NON_SUBJECT <= self.shared else set())
        ):
            return "MEDIUM", f"mentions {project.quote_mentions(direct | self.selected)}"
        if category in project.categories:
            mentions = project.quote_mentions(project.categories[category])
            return "MEDIUM", f"is a {category} skill, for {mentions}"
        if self.used or named or sum(map(get_specificity, self.shared)) >= 1.2:
            return "LOW", f"mentions {project.quote_mentions(self.shared | self.used)}"
        if category in project.hinted_categories:
            mentions = project.quote_mentions(project.hinted_categories[category])
            return "LOW", f"is a {category} skill, near {mentions}"
        return "", ""


def _is_invented_word(term: str) -> bool:
    return term[0] != "=" and term.isascii() and get_frequency_rank(term) == UNKNOWN_RANK


def match_project(tables: Tables, project: Project) -> list[Match]:
    """Return the skills in `tables` that suit `project`, ordered by confidence and then score."""
    profile = Profile(project)
    weights = {
        f"/{category}": 0.3 for category in (*profile.hinted_categories, *profile.categories)
    }
    weights |= dict.fromkeys(profile.mentions, 0.5) | dict.fromkeys(sorted(profile.stack), 1.0)
    scores = score_skills(tables, weights, {})
    candidates = [
        _Candidate(tables.get_skill(index), scores[index], profile, tables)
        for index in nlargest(MAX_CANDIDATES, range(tables.count), key=scores.__getitem__)
        if scores[index]
    ]
    # Skills that are named for the stack, and for nothing else, fill the quotas first.
    candidates.sort(
        key=lambda candidate: (
            not candidate.used & candidate.name,
            bool(candidate.used and candidate.unmatched),
        )
    )
    counts: Counter[tuple[str, str]] = Counter()
    matches, is_large = [], tables.count > MAX_CURATED_SKILLS
    for candidate in candidates:
        quotas = [
            (
                "HIGH",
                candidate.subject,
                HIGH_PER_SUBJECT if is_large else MAX_SKILLS_PER_TECHNOLOGY,
            ),
            ("MEDIUM", candidate.skill["category"], MEDIUM_PER_CATEGORY),
            ("LOW", "", MAX_LOW),
        ]
        start = (
            list(PRIORITIES).index(candidate.confidence) if candidate.confidence else len(quotas)
        )
        for confidence, group, quota in quotas[start:]:
            if counts[confidence, group] < quota:
                counts[confidence, group] += 1
                matches.append(
                    create_match(candidate.skill, candidate.score, confidence, candidate.reason)
                )
                break
    return sorted(matches, key=lambda m: (list(PRIORITIES).index(m["confidence"]), -m["score"]))
