"""Turns a diagnostic's "did you mean" into an edit."""

from ..base.diagnostics import Diagnostic, Suggestion
from .buffers import Edit


def create_fix(diagnostic: Diagnostic) -> Edit | None:
    """Return the edit that corrects the misspelling which `diagnostic` reports, if it has one."""
    suggestion, span = diagnostic.help, diagnostic.span
    if not isinstance(suggestion, Suggestion) or not suggestion.word:
        return None
    # A span inside an expression may mark only the first character of `context.word`.
    line_end = span.start - span.column + 1 + len(span.source_line)
    word_span = span._replace(end=max(span.end, line_end)).find(suggestion.word)
    is_found = word_span.text == suggestion.word
    return Edit(word_span, suggestion.replacement) if is_found else None
