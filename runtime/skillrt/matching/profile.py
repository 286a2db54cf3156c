"""Extracts a project's technologies and goals as terms, with the section that mentions each."""

import re
from collections.abc import Collection, Container, Sequence
from typing import NamedTuple

from .categories import filter_category_terms, get_term_categories, list_hinted_categories
from .negations import find_abandoned, find_uncertain
from .ranking import expand_bases, find_competitors
from .technologies import PROPER_NAMES, SPELLINGS, TECHNOLOGIES, list_bases
from .words import (
    COMMON,
    GENERIC,
    SOFTWARE,
    Token,
    extract_list_terms,
    extract_terms,
    normalize_text,
    tokenize,
)

# Words that name no subject.
NON_SUBJECT = COMMON | GENERIC | SOFTWARE
MAX_QUOTED_TERMS = 4
_PACKAGES = {"next": "=next js", "bootstrap": "=css", "motor": "=mongo db"}
# Authentication terms alone do not make security one of the project's categories.
_SIGN_IN = frozenset(extract_list_terms("authentication login password token oauth oidc jwt auth0"))
# "Express checkout" and "Swift payments" name no technology.
_CODE = SOFTWARE - frozenset(
    extract_list_terms("checkout payment service program package chart library")
)
# An audience's technology is not the project's: "for Kubernetes admins".
_AUDIENCE = re.compile(
    r"(?i)(?:\s(?:and|or)\s\S+|/\S+)?\s(?:admin|administrator|developer|dev|engineer|operator"
    r"|programmer|user|team|fan|beginner|learner)s\b"
)
_INTRODUCES = re.compile(
    r"(?i)\b(?:with|use|uses|using|via|adopt|(?:written|built|rewrite|implemented|runs?) (?:in|on)"
    r"|(?:migrate|port|switch) to) $"
)


class Project(NamedTuple):
    """Each part is a list of cells, package names, bullets or sentences."""

    stack: Sequence[str] = ()
    dependencies: Sequence[str] = ()
    goals: Sequence[str] = ()
    phases: Sequence[str] = ()
    out_of_scope: Sequence[str] = ()


class Profile:
    """The terms of a `Project`.

    `mentions` maps each term to its section and spelling. `stack` holds the technologies in use and
    their bases, and `selected` those that are named explicitly. `products` holds the stack entries
    and dependencies that are not in `TECHNOLOGIES`. `categories` and `hinted_categories` map each
    certain or possible category to its evidence. `goal_terms` has the terms of each goal, and
    `out_of_scope_terms` those of each excluded item.
    """

    def __init__(self, project: Project) -> None:
        self.mentions: dict[str, tuple[str, str]] = {}
        self.products: list[frozenset[str]] = []
        self._uncertain: set[str] = set()
        self._abandoned: set[str] = set()
        self.out_of_scope_terms = [
            {*extract_terms(text)} - NON_SUBJECT for text in project.out_of_scope
        ]
        for cell in project.stack:
            self._add_stack_cell(cell)
        for package in project.dependencies:
            self._add_dependency(package)
        declared = set(self.mentions)
        analyzed = [self._add_text("goals", text, declared) for text in project.goals]
        analyzed += [self._add_text("roadmap", text, declared) for text in project.phases]
        # "Stripe subscriptions" rules out a part of Stripe, and "Stripe" all of it.
        excluded_technologies = {
            t for item in self.out_of_scope_terms if all(t[0] == "=" for t in item) for t in item
        }
        self.excluded = (
            set().union(self._uncertain, *self.out_of_scope_terms) - self.mentions.keys()
        )
        self.excluded |= (excluded_technologies | self._abandoned) - declared
        for term in self.excluded:
            self.mentions.pop(term, None)
        passages = [terms - self.excluded for terms, _ in analyzed]
        self.goal_terms = [certain - self.excluded for _, certain in analyzed]
        # "A client for Java" in the goals does not put Java in a Python project's stack.
        base = expand_bases(declared)
        named = {
            t
            for t in self.mentions
            if t[0] == "=" and not find_competitors(expand_bases([t]), base)
        }
        self.stack = expand_bases(named)
        self.excluded -= self.stack
        # Every package.json is for Node, though the project may have no server.
        is_node_implied = self.mentions.get("=node js", ("",))[0] == "dependencies"
        self.selected = named - self._abandoned - ({"=node js"} if is_node_implied else set())
        self.categories: dict[str, set[str]] = {}
        self.hinted_categories: dict[str, set[str]] = {}
        for terms in (*passages, *({term} for term in sorted(declared - {"=node js"}))):
            for category in get_term_categories(terms - _SIGN_IN):
                self.categories.setdefault(category, filter_category_terms(category, terms))
            for category in list_hinted_categories(terms):
                self.hinted_categories.setdefault(category, filter_category_terms(category, terms))

    def _add_text(
        self, section: str, raw_text: str, known_terms: Container[str]
    ) -> tuple[set[str], set[str]]:
        """Record the mentions in `raw_text`. Return its terms, and those that are not negated."""
        text = normalize_text(raw_text)
        tokens = tokenize(text, known_terms)
        uncertain, abandoned = find_uncertain(text, tokens), find_abandoned(text, tokens)
        terms, certain = set(), set()
        for index, (term, start, end) in enumerate(tokens):
            if (
                term[0] == "="
                and term not in known_terms
                and not _is_used_technology(text, tokens, index)
            ):
                continue
            if term[0] == "=" and start in uncertain:
                (self._abandoned if start in abandoned else self._uncertain).add(term)
                continue
            terms.add(term)
            certain.update([] if start in uncertain else [term])
            self.mentions.setdefault(term, (section, text[start:end]))
        return terms, certain

    def _add_stack_cell(self, cell: str) -> None:
        _, certain = self._add_text("stack", cell, TECHNOLOGIES)
        for entry in re.split(r"[,;/+()、，]| and ", cell):
            terms = frozenset(extract_terms(entry, TECHNOLOGIES)) - NON_SUBJECT
            if terms and terms <= certain and not expand_bases(terms):
                self.products.append(terms)

    def _add_dependency(self, package: str) -> None:
        """Record `package` by its name, scope or first word: `@nestjs/core`, `pytest-cov`."""
        name = package.strip().lower().removeprefix("@types/")
        parts = re.split(r"[-_./]", name.lstrip("@"))
        starts = (" ".join(parts[:size]) for size in range(len(parts), 0, -1))
        term = _PACKAGES.get(name) or next((SPELLINGS[s] for s in starts if s in SPELLINGS), None)
        terms = [term] if term else extract_terms(name.partition("/")[0])
        if len(terms) == 1 and terms[0] not in NON_SUBJECT:
            self.mentions.setdefault(terms[0], ("dependencies", package.strip()))
            self.products += [] if term else [frozenset(terms)]

    def quote_mentions(self, terms: Collection[str]) -> str:
        """Quote the project's spellings of `terms`, or else of technologies built on them."""
        mentions = [mention for term, mention in self.mentions.items() if term in terms] or [
            mention for term, mention in self.mentions.items() if {*list_bases(term)} & {*terms}
        ]
        by_section: dict[str, list[str]] = {}
        for section, spelling in mentions[:MAX_QUOTED_TERMS]:
            by_section.setdefault(section, []).append(f'"{spelling}"')
        return " and ".join(
            f"{', '.join(spellings)} in the {section}" for section, spellings in by_section.items()
        )


def _is_used_technology(text: str, tokens: list[Token], index: int) -> bool:
    """Whether the token at `index` names a technology that the project uses."""
    _, start, end = tokens[index]
    if _AUDIENCE.match(text, end):
        return False
    if text[start:end].lower() not in PROPER_NAMES or _INTRODUCES.search(text[:start][-30:]):
        return True
    for term, first, last in (*tokens[max(index - 1, 0) : index], *tokens[index + 1 : index + 2]):
        gap = text[min(last, end) : max(first, start)].strip(" ,/+")
        if (term in _CODE and gap in ("", "in")) or (term[0] == "=" and gap in ("", "and", "or")):
            return True
    return bool(re.match(r" v?\d{1,2}\.\d", text[end:][:9]))
