"""Converts text to terms: word stems, canonical technology names, and n-grams of CJK scripts."""

import re
from collections.abc import Callable, Container, Iterator

from Stemmer import Stemmer

from . import lexicon
from .technologies import AMBIGUOUS, EVERYDAY, SPELLINGS

type Stem = Callable[[str], str]
# A term, and the start and end offsets of its word in the text.
type Token = tuple[str, int, int]

_TOKEN = re.compile(r"(?<![\w.])\.(?i:net)\b|[^\W_]+(?:\+\+|(?<=\b[cCfF])#)?")
# The patterns for other scripts are slow to compile, so they are compiled on demand.
_HAN, _KATAKANA, _HIRAGANA = "\u3400-\u9fff\uac00-\ud7af々", "\u30a1-\u30fa\u30fc", "\u3041-\u309f"
_UNSPACED = _HAN + _KATAKANA + _HIRAGANA
_ANY_TOKEN = (
    rf"[{_HAN}]+|[{_KATAKANA}]+|[{_HIRAGANA}]+|(?<![A-Za-z0-9.])\.(?i:net)(?![A-Za-z0-9])"
    rf"|(?<![A-Za-z0-9])[cCfF]#|(?:[^\W_{_UNSPACED}]|[\u0900-\u0963])+(?:\+\+)?"
)
_CHINESE_PARTICLES = "的了和与與或是在我你把请請吗嗎这這个個"
_JOINERS = (" ", ".", "-", "_", "/")
_PARTICLES = frozenset(
    "to through over back ahead on for into out up down live with when a the my".split()
)
_MAX_WORD_LENGTH = 40


def _stem_words(words: str) -> list[str]:
    # A stemmer must not be shared between threads, and a new one costs a microsecond.
    stem_list: list[str] = Stemmer("english").stemWords(words.split())
    return stem_list


def _parse_aliases() -> dict[str, str]:
    aliases = {}
    for entry in lexicon.ALIASES.split(","):
        names = entry.strip().split("=")
        aliases.update(dict.fromkeys(names, _stem_words(names[0])[0]))
    return aliases


_CANONICAL_TERMS = _parse_aliases() | SPELLINGS
_PHRASE_STARTS = frozenset(name.partition(" ")[0] for name in _CANONICAL_TERMS if " " in name)
_STOP = frozenset(lexicon.STOP_WORDS.split())


def extract_list_terms(words: str) -> list[str]:
    """Return the term of each of the whitespace-separated `words` of a built-in list."""
    return [
        _CANONICAL_TERMS.get(word, stem)
        for word, stem in zip(words.split(), _stem_words(words), strict=True)
    ]


COMMON = frozenset(extract_list_terms(lexicon.COMMON_WORDS))
GENERIC = frozenset(extract_list_terms(lexicon.GENERIC_WORDS))
SOFTWARE = frozenset(extract_list_terms(lexicon.SOFTWARE_WORDS))


def normalize_text(text: str) -> str:
    """Return `text` in Unicode form NFKC. Token offsets refer to this form."""
    if text.isascii():
        return text
    from unicodedata import normalize

    return normalize("NFKC", text)


def _fold_case(word: str) -> str:
    if word.isascii():
        return word.lower()
    from unicodedata import normalize

    unaccented = (
        char for char in normalize("NFD", word.casefold()) if not "\u0300" <= char <= "\u036f"
    )
    return normalize("NFC", "".join(unaccented))


def _get_plain_term(word: str, stem: Stem) -> str:
    """Return the stem of the case-folded `word`, or "" for a stop word or a number."""
    if word in _STOP or len(word) > _MAX_WORD_LENGTH or len(word) < 2 or word.isdigit():
        return ""
    if len(word) > 6 and "is" in word[-7:]:
        word = re.sub(r"(?<=[^aeiouv])is(e[sdr]?|ing|ations?)$", r"iz\1", word)
    return stem(word)


def _split_unspaced(token: str, start: int) -> Iterator[Token]:
    """Yield the n-grams of a Chinese, Japanese or Korean `token`, which has no word boundaries."""
    if "\u30a1" <= token[0] <= "\u30fc":
        yield token.rstrip("ー") or token, start, start + len(token)
        size = 3  # Katakana is phonetic, so bigrams are too ambiguous.
    elif token[0] <= "\u309f" and token[0] != "々":
        return  # Hiragana holds the particles and endings.
    else:
        size = min(2, len(token))
    for index in range(len(token) - size + 1 if len(token) > 3 or size < 3 else 0):
        piece = token[index : index + size]
        if not any(char in _CHINESE_PARTICLES for char in piece):
            yield piece, start + index, start + index + size


def _split_camel_case(token: str, start: int, stem: Stem) -> Iterator[Token]:
    parts = list(re.finditer(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", token))
    for part in parts if len(parts) > 1 else ():
        word = part[0].lower()
        is_unambiguous = word not in AMBIGUOUS and word not in EVERYDAY
        if term := (is_unambiguous and _CANONICAL_TERMS.get(word)) or _get_plain_term(word, stem):
            yield term, start + part.start(), start + part.end()


def tokenize(text: str, known_terms: Container[str] = ()) -> list[Token]:
    """Return the tokens of the normalized `text`. `known_terms` always count as technologies."""
    stem = Stemmer("english").stemWord
    matches = list((_TOKEN if text.isascii() else re.compile(_ANY_TOKEN)).finditer(text))
    folded = [_fold_case(match[0]) for match in matches]
    tokens: list[Token] = []
    ambiguous: list[tuple[int, int]] = []
    resume_index = 0
    for index, word in enumerate(folded):
        if index < resume_index:
            continue
        start, end = matches[index].span()
        if word in _PHRASE_STARTS and (size := _get_phrase_length(text, matches, folded, index)):
            resume_index = index + size
            tokens.append(
                (
                    _CANONICAL_TERMS[" ".join(folded[index:resume_index])],
                    start,
                    matches[resume_index - 1].end(),
                )
            )
        elif word in AMBIGUOUS or word in EVERYDAY:
            ambiguous.append((len(tokens), index))
            tokens.append((_get_plain_term(word, stem), start, end))
        elif term := _CANONICAL_TERMS.get(word) or _get_versioned_term(word):
            tokens.append((term, start, end))
        elif "\u3005" <= word[:1] <= "\ud7af":
            tokens += _split_unspaced(word, start)
        elif term := _get_plain_term(word, stem):
            tokens.append((term, start, end))
            tail = text[start + 1 : end]
            if not tail.islower() and not tail.isupper() and word.isascii():
                tokens += _split_camel_case(text[start:end], start, stem)
    if not ambiguous:
        return tokens
    cues = {start for term, start, _ in tokens if term in SOFTWARE or term[:1] == "="}
    for token_index, index in ambiguous:
        term = SPELLINGS[folded[index]]
        if term in known_terms or _is_technology(text, matches, folded, index, cues):
            tokens[token_index] = (term, *matches[index].span())
    return [word for word in tokens if word[0]]


def _get_versioned_term(word: str) -> str | None:
    """Return the technology that `word` names with a version suffix, as in python3."""
    return SPELLINGS.get(word.rstrip("0123456789")) if len(word) > 3 and word[-1] <= "9" else None


def _get_phrase_length(
    text: str, matches: list[re.Match[str]], folded: list[str], index: int
) -> int:
    for size in (3, 2):
        if (
            index + size <= len(matches)
            and " ".join(folded[index : index + size]) in _CANONICAL_TERMS
        ):
            gaps = (
                text[matches[i].end() : matches[i + 1].start()]
                for i in range(index, index + size - 1)
            )
            if all(gap in _JOINERS for gap in gaps):
                return size
    return 0


def _is_technology(
    text: str, matches: list[re.Match[str]], folded: list[str], index: int, cues: set[int]
) -> bool:
    """Whether the word at `index` names a technology: "a service in Go", but not "Go through it".

    `cues` holds the start offsets of the words that are about software.
    """
    word, (start, end) = folded[index], matches[index].span()
    before = text[max(0, start - 3) : start].rstrip(" ")[-1:]
    is_capitalized = text[start].isupper() and index > 0 and before not in ".!?:\n-*#"
    following = folded[index + 1] if index + 1 < len(folded) else ""
    if len(matches) == 1:
        return True
    if text[end : end + 4].lower() == "-to-" and word in EVERYDAY:
        return False
    if len(word) == 1 and (text[end : end + 1] in ("&", ":", ")") or before in ("&", "-", "%")):
        return False
    if is_capitalized and len(word) > 1:
        return True
    if word in AMBIGUOUS:
        is_verb = word in ("react", "excel", "spark") and following in _PARTICLES
        return not is_verb and (bool(cues) or text[start].isupper() or len(matches) <= 3)
    if index and folded[index - 1] == "in" and word != "spring":
        return True
    is_beside_cue = any(match.start() in cues for match in matches[max(0, index - 1) : index + 2])
    starts_sentence = text[start].isupper() and bool(cues) and (len(word) > 1 or is_capitalized)
    return (is_beside_cue or starts_sentence) and (is_capitalized or following not in _PARTICLES)


def extract_terms(text: str, known_terms: Container[str] = ()) -> list[str]:
    return [term for term, _, _ in tokenize(normalize_text(text), known_terms)]


def quote_terms(text: str, tokens: list[Token], terms: Container[str], limit: int = 5) -> str:
    """Quote up to `limit` spellings of `terms` in `text`. Overlapping tokens are merged."""
    spans: list[list[int]] = []
    seen = set()
    for term, start, end in tokens:
        if term in terms and term not in seen:
            seen.add(term)
            if spans and start <= spans[-1][1]:
                spans[-1][1] = max(end, spans[-1][1])
            else:
                spans.append([start, end])
    return ", ".join(f'"{text[start:end]}"' for start, end in spans[:limit])
