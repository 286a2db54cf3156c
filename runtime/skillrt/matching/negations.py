"""Finds the tokens of an English text that name something that its author rejects.

In a task, most negations are complaints ("React does not render"), so only explicit rejections
count. In a project, a HIGH match makes a skill required, so any uncertainty counts. Each public
function returns the start offsets of tokens.
"""

import re
from bisect import bisect_left
from collections.abc import Iterator
from itertools import pairwise

from .technologies import get_role
from .words import Token

# Compiling a pattern takes longer than matching a task, so each is used only after a keyword test.
_CONTRAST_KEYWORDS = "cannot not never n't dont longer instead rather other unlike"
_OBJECT_KEYWORDS = "no not non n't never without except avoid away but"
_ABANDON_KEYWORDS = """
    use want adopt stop remov retir eliminat replac phas rid drop ditch abandon
    decommission uninstall away migrat mov switch sunset deprecat delet skip
"""
_FORBIDDEN_KEYWORDS = (
    "forbidden banned prohibited disallowed ruled limits allowed permitted option wanted free"
)
_CHANGE_KEYWORDS = "replac migrat port convert mov switch rewrit swap"
_PUNCTUATION = dict.fromkeys(map(ord, "(),;:.!?*_/—–-"), " ")
_NOT = r"(?:not|never|cannot|dont|no longer|\w+n['’]t)"
_FILLER = (
    r"(?:(?:a|an|the|any|all|our|my|old|legacy|more|in|with|on|for|of|uses?|using|dependency"
    r"|support)\s+){0,3}"
)
_FORBIDS = rf"{_NOT}\s+(?:(?:allowed|permitted|able|going|want|plan)\s+to\s+)?(?:use|want|adopt)"
_ABANDONS = (
    rf"{_FORBIDS}|stop using|rid of"
    r"|(?:remov|retir|eliminat|replac|phas|deprecat|delet)(?:e|es|ed|ing)(?: out)?"
    r"|(?:dropp?|ditch|abandon|decommission|uninstall|sunsett?|skipp?)(?:s|ed|ing)?"
    r"|(?:away|migrat\w+|mov\w+|switch\w*) (?:from|off)"
)
_CONTRASTS = rf"instead of|rather than|other than|unlike|(?:(?<=[,;(—–-])|but|and)\s*not|{_FORBIDS}"
_EXCLUDES = r"without|away from|anything but|non|(?:do not|don['’]t|never) (?:write|add|build|make)"
_VERB = r"(?:is|are|was|were|be|been|\w+n['’]t)"
_FORBIDDEN = (
    rf"-free\b|(?:\s+(?:\w+\s+)?{_VERB}|\s*[:(—–-]|(?=\s\w+\s*+(?:$|[.,;])))"
    r"\s*(?:\w+ly\s+|now\s+)?(?:forbidden|banned|prohibited|disallowed|ruled out|off.limits"
    r"|(?:not |(?<=['’]t ))(?:allowed|permitted|an option|wanted))\b"
)
_CHANGES = (
    r"\b(?:replac|migrat|port|convert|mov|switch|rewrit|swap)(?:e|es|ed|s|ing|ion)?\s(.{1,80}?)"
    r"\s(?:to|with|by|into|in|for)\s(.{1,40})"
)
_CLAUSE_END = r"[,;()—–!?\n]|[.:](?:\s|$)|\s(?:but|-|so|because)\s|$"
# After these, a technology was the whole object: "remove Redis", but not "remove Redis keys".
_OBJECT_END = (
    rf"(?:\s[\d.]+)?\s*(?:{_CLAUSE_END}|(?:from|with|to|by|and|or|nor|support|dependency|entirely"
    r"|completely|altogether|please|here|anymore|at all|in favou?r|in this|in the project)\b)"
)
_HEDGES = (
    rf"\b(?:{_NOT}|no|nor|neither|without|except|avoid\w*|forbid\w*|bann?(?:ed)?|prohibit\w*|maybe"
    r"|perhaps|might|consider\w*|evaluat\w+|alternatives? to"
    r"|(?:cho+se|pick|prefer)\w*(?: \S+)? over"
    r"|decided? against|unable|compet\w+ with|similar to|inspired by|clone of|^like)\b"
)
_DISMISSES = (
    rf"\b(?:{_NOT}|{_VERB}\s+(?:\w+\s+)?(?:too|out|gone|overkill|un(?:avail|suit|support|necess)\w+"
    r"|deprecated|obsolete|removed|dropped|replaced|retired|rejected|abandoned|excluded|optional"
    r"|forbidden|banned|prohibited|avoided|superseded|discouraged|blocked|phased)"
    r"|unavailable|unsupported|removal)\b"
)


def _has_keyword(text: str, keywords: str) -> bool:
    """Whether a word of `text` starts with one of `keywords`. "no" and "not" must match whole."""
    plain = text.lower().replace("’", "'").replace("n't", " n't")
    spaced = f" {' '.join(plain.translate(_PUNCTUATION).split())} "
    return any(
        f" {keyword}{' ' * keyword.startswith('no')}" in spaced for keyword in keywords.split()
    )


def _slice_tokens(tokens: list[Token], start: int, end: int) -> list[Token]:
    first, last = (bisect_left(tokens, index, key=lambda token: token[1]) for index in (start, end))
    return tokens[first:last]


def _get_following_clause(
    text: str, tokens: list[Token], start: int, extra_terminators: str = ""
) -> list[Token]:
    end = re.compile(_CLAUSE_END + extra_terminators, re.IGNORECASE).search(
        text, start, start + 200
    )
    return _slice_tokens(tokens, start, end.start() if end else start)


def _get_enumeration(text: str, tokens: list[Token], token: Token, step: int = 1) -> list[Token]:
    """Return `token` and the technologies listed next to it, in the direction of `step`."""
    series, index, separator = (
        [token],
        bisect_left(tokens, token[1], key=lambda each: each[1]) + step,
        "",
    )
    while 0 <= index < len(tokens) and tokens[index][0][0] == "=" and len(series) < 20:
        left, right = (series[-1], tokens[index])[::step]
        gap = text[left[2] : right[1]]
        if not re.fullmatch(r"\s*[,/&]\s*|,?\s(?:and|or|nor)\s", gap):
            break
        series.append(tokens[index])
        index, separator = index + step, gap.strip()
    # "Without Redis, Postgres holds the cache" has no list.
    opens_clause = step > 0 and separator == "," and re.match(r"\s+\w", text[series[-1][2] :][:9])
    return series[:-1] if opens_clause else series


def _extend_with_enumeration(
    text: str, tokens: list[Token], clause: list[Token], step: int = 1
) -> list[Token]:
    """Extend `clause` by a list of technologies that continues past its boundary."""
    edge = clause[::step][-1:]
    return clause + (
        _get_enumeration(text, tokens, edge[0], step) if edge and edge[0][0][0] == "=" else []
    )


def _iter_objects(text: str, tokens: list[Token], verbs: str, is_whole: bool) -> Iterator[Token]:
    """Yield the technologies that directly follow a match of the pattern `verbs`."""
    for match in re.finditer(rf"(?i)(?<![\w-])(?:{verbs})(?:(?<=non)-|\s+){_FILLER}", text):
        head = _slice_tokens(tokens, match.end(), match.end() + 1)
        if head and head[0][0][0] == "=":
            series = _get_enumeration(text, tokens, head[0])
            if not is_whole or re.compile(_OBJECT_END, re.IGNORECASE).match(text, series[-1][2]):
                yield from series


def find_abandoned(text: str, tokens: list[Token]) -> set[int]:
    """Find the technologies that are to be removed or replaced, or are forbidden."""
    technologies = [token for token in tokens if token[0][0] == "="]
    selected: list[Token] = []
    if technologies and _has_keyword(text, _ABANDON_KEYWORDS):
        selected += _iter_objects(text, tokens, _ABANDONS, is_whole=True)
    for token in technologies if _has_keyword(text, _FORBIDDEN_KEYWORDS) else ():
        if re.compile(_FORBIDDEN, re.IGNORECASE).match(text, token[2]):
            selected += _get_enumeration(text, tokens, token, -1)
    may_change = technologies[1:] and _has_keyword(text, _CHANGE_KEYWORDS)
    for change in re.finditer(_CHANGES, text, re.IGNORECASE) if may_change else ():
        old, new = (_slice_tokens(tokens, *change.span(side)) for side in (1, 2))
        for token in old:
            role = get_role(token[0])
            if role and any(get_role(term) == role and term != token[0] for term, _, _ in new[:1]):
                selected.append(token)
    return {start for _, start, _ in selected}


def find_rejected(text: str, tokens: list[Token]) -> set[int]:
    """Extend `find_abandoned` by exclusions and contrasts: "a view, not a React component"."""
    selected: list[Token] = []
    if any(term[0] == "=" for term, _, _ in tokens) and _has_keyword(text, _OBJECT_KEYWORDS):
        selected += _iter_objects(text, tokens, _EXCLUDES, is_whole=False)
        selected += _iter_objects(text, tokens, "no|not|except|avoid(?:ing)?", is_whole=True)
    for (term, _, end), other in pairwise(tokens):  # "Vue not React", "Vue over React"
        are_competitors = get_role(term) and get_role(term) == get_role(other[0])
        if are_competitors and text[end : other[1]].lower() in (" not ", " over "):
            selected += _get_enumeration(text, tokens, other)
    contrasts = rf"(?i)(?:\b|(?<=\W))(?:{_CONTRASTS})\s+{_FILLER}"
    for contrast in re.finditer(contrasts, text) if _has_keyword(text, _CONTRAST_KEYWORDS) else ():
        ends = r"|\s(?:to|for|in|on|with|when|that|which|and|use|using)\s"
        clause = _get_following_clause(text, tokens, contrast.end(), ends)
        is_complaint = re.match(
            r"(?i)\w+(?:ing|ed)\b|sure|able|only|just", text[contrast.end() :][:30]
        )
        if not (is_complaint and contrast[0].lower().split()[-1] == "not"):
            selected += _extend_with_enumeration(text, tokens, clause)
    return find_abandoned(text, tokens) | {start for _, start, _ in selected}


def _negates_verb(text: str, start: int, end: int) -> bool:
    """Whether the negation at `start` applies to the preceding subject, unlike "Vue not React"."""
    auxiliary = rf"(?i)\b(?:{_VERB}|do|does|did|will|would|can|may|must|should|has|have) $"
    predicate = r"\s(?:\w+ed|available|possible|an option)\b"
    before, after = text[max(0, start - 10) : start], text[end : end + 30]
    return bool(re.search(auxiliary, before) or re.match(predicate, after))


def find_uncertain(text: str, tokens: list[Token]) -> set[int]:
    """Extend `find_rejected` by every token that a negation or a hedge may apply to."""
    selected = list(_iter_objects(text, tokens, _ABANDONS, is_whole=False))
    for hedge in re.finditer(_HEDGES, text, re.IGNORECASE):
        selected += _extend_with_enumeration(
            text, tokens, _get_following_clause(text, tokens, hedge.end())
        )
    for dismissal in re.finditer(_DISMISSES, text, re.IGNORECASE):
        end = dismissal.start()
        before = text[max(0, end - 200) : end]
        if dismissal[0].lower() in ("not", "never") and not _negates_verb(text, *dismissal.span()):
            continue
        clause = re.split(_CLAUSE_END.removesuffix("|$"), before.rstrip(":(—–- "))[-1]
        subject = _slice_tokens(tokens, end - len(before) + before.rfind(clause), end)
        selected += _extend_with_enumeration(text, tokens, subject, -1)
    return find_rejected(text, tokens) | {start for _, start, _ in selected}
