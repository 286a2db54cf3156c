"""Source spans, and the diagnostics that are reported at them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, lru_cache
from typing import Any, NamedTuple

from skillrt.base.errors import SkillError

from .witness import Witness


class File:
    """`name` is the path as the user would type it."""

    __slots__ = ("name", "text")

    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text


class Span(NamedTuple):
    file: File
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.file.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.file.text.rfind("\n", 0, self.start)

    @property
    def source_line(self) -> str:
        end = self.file.text.find("\n", self.start)
        return self.file.text[self.start - self.column + 1 : end if end >= 0 else None]

    @property
    def text(self) -> str:
        return self.file.text[self.start : self.end]

    def locate(self, value: str, offset: int, length: int = 1) -> Span:
        """Return the span of `value[offset:]` in this scalar, despite its quoting and folding."""
        if self.file.text.startswith(value, self.start):
            start = self.start + offset
        elif offset < len(positions := _map_offsets(self, value)):
            start = positions[offset]
        else:
            return self
        return Span(self.file, start, start + length)

    def find(self, word: str) -> Span:
        """Return the span of the first `word` inside this span, or else this span.

        An occurrence that is not part of a longer name is preferred.
        """
        text = self.file.text
        first = position = text.find(word, self.start, self.end)
        while position >= 0:
            end = position + len(word)
            neighbours = text[max(position - 1, 0) : position] + text[end : end + 1]
            if not any(char.isalnum() or char == "_" for char in neighbours):
                return Span(self.file, position, end)
            position = text.find(word, position + 1, self.end)
        return Span(self.file, first, first + len(word)) if first >= 0 else self


@lru_cache(maxsize=1)
def _map_offsets(span: Span, value: str) -> list[int]:
    """Return the position in the file of each offset in `value`, the scalar at `span`.

    Whitespace maps to the character before it. The list stops at a character that is escaped.
    """
    text, position = span.file.text, span.start
    if text.startswith(("|", ">"), position):
        position = text.find("\n", position)
    elif text.startswith(("'", '"'), position):
        position += 1
    positions, index = list[int](), position
    for char in value:
        if not char.isspace():
            if (index := text.find(char, position, span.end)) < 0:
                return positions
            position = index + 1
        positions.append(index)
    return [*positions, position]


def create_file_span(path: object) -> Span:
    """Return the span of a diagnostic about the file at `path` as a whole."""
    return Span(File(str(path), ""), 0, 0)


class Suggestion(str):
    """A diagnostic's help that proposes `replacement` for the misspelled `word`."""

    word: str
    replacement: str


class Diagnostic(NamedTuple):
    """`severity` is "error", "warning" or "note". A `witness` reproduces it on a new run."""

    code: str
    severity: str
    span: Span
    message: str
    help: str | None = None
    witness: Witness | None = None

    def as_json(self) -> dict[str, Any]:
        span = self.span
        data: dict[str, Any] = {"code": self.code, "severity": self.severity}
        data.update(file=span.file.name, line=span.line, column=span.column, message=self.message)
        help = self.help and str(self.help)  # `marshal` cannot cache a `Suggestion`.
        optional = {"help": help, "witness": self.witness and self.witness.as_json()}
        data.update({name: value for name, value in optional.items() if value is not None})
        # One line of a minified file could be megabytes long.
        return {**data, "source": span.source_line[:1000]}


class ParseError(Exception):
    """An error that ends the reading of one file or expression."""

    def __init__(self, code: str, span: Span, message: str, help: str | None = None) -> None:
        self.diagnostic = create_error(code, span, message, help)


class collect_errors:
    """A context manager that suppresses a `ParseError` and appends it to `diagnostics`."""

    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        self.diagnostics = diagnostics

    def __enter__(self) -> None:
        pass

    def __exit__(self, error_type: object, error: object, traceback: object) -> bool:
        if isinstance(error, ParseError):
            self.diagnostics.append(error.diagnostic)
        return isinstance(error, ParseError)


class CompileError(SkillError):
    def __init__(self, diagnostics: Sequence[Diagnostic]) -> None:
        errors = [d.as_json() for d in diagnostics if d.severity == "error"]
        lines = ["{file}:{line}:{column}: error[{code}]: {message}".format(**e) for e in errors]
        super().__init__("\n".join(["the skill has errors", *lines]), "`skillc check` shows more")
        self.diagnostics = list(diagnostics)


def create_error(code: str, span: Span, message: str, help: str | None = None) -> Diagnostic:
    return Diagnostic(code, "error", span, message, help)


def create_warning(code: str, span: Span, message: str, help: str | None = None) -> Diagnostic:
    return Diagnostic(code, "warning", span, message, help)


def has_errors(diagnostics: Iterable[Diagnostic]) -> bool:
    return any(diagnostic.severity == "error" for diagnostic in diagnostics)


def create_suggestion(word: str, replacement: str) -> Suggestion:
    suggestion = Suggestion(f'did you mean "{replacement}"?')
    suggestion.word, suggestion.replacement = word, replacement
    return suggestion


def format_suggestion(
    word: str, candidates: Iterable[str], default: str | None = None
) -> str | None:
    """Return a suggestion of the one of `candidates` that is nearest to `word`, or `default`."""
    from difflib import get_close_matches

    by_lower = {name.lower(): name for name in candidates}
    matches = get_close_matches(word.lower()[:200], by_lower, n=1, cutoff=0.7)
    return create_suggestion(word, by_lower[matches[0]]) if matches else default


class SpellChecker:
    """Gives `format_suggestion` for many words, among what `list_candidates` returns.

    It stops searching after `MAX_COMPARISONS`, so that a large skill with many errors stays quick.
    """

    MAX_COMPARISONS = 10_000

    def __init__(self, list_candidates: Callable[[], Iterable[str]]) -> None:
        self._list_candidates = cache(lambda: list(list_candidates()))
        self._suggestions: dict[str, str | None] = {}

    def suggest(self, word: str) -> str | None:
        candidates, suggestions = self._list_candidates(), self._suggestions
        if word not in suggestions and len(suggestions) * len(candidates) < self.MAX_COMPARISONS:
            suggestions[word] = format_suggestion(word, candidates)
        return suggestions.get(word)


def is_one_edit_apart(text: str, key: str) -> bool:
    """Whether `text` and `key` differ, apart from case, by at most one edit or transposition."""
    text, key = text.lower(), key.lower()
    prefix_length = next(
        (i for i, (a, b) in enumerate(zip(text, key, strict=False)) if a != b), None
    )
    if prefix_length is None:
        return abs(len(text) - len(key)) <= 1
    a, b = text[prefix_length:], key[prefix_length:]
    return a[1:] in (b, b[1:]) or a == b[1:] or a == b[1::-1] + b[2:]
