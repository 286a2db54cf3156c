"""Breaks the long lines of generated code so that black would change nothing.

The templates already follow black in everything but line length. This module splits calls,
collections and operator chains by black's rules, about 50 times faster than black. A top-level
block with any other long line goes to black itself.
"""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache

LINE_LENGTH = 88
INDENT = "    "
BLOCK_SEPARATOR = "\n\n\n"
OPENING_BRACKETS = frozenset("([{")
CLOSING_BRACKETS = frozenset(")]}")
# A string, a bracket, a delimiter with the space before it, or text that only resembles one.
TOKEN = re.compile(
    r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'|[][(){},]|\blambda\b[^:]*:"""
    r"|^(?:for \w+(?:, \w+)? in|not in|is not)"
    r"| (?:for \w+(?:, \w+)? in|if|else|and|or|not in|in|is not|is|[<>=!]=|[-+*/<>|])(?= )"
)
# black splits at the delimiters of the highest priority.
COMPREHENSION, COMMA, TERNARY, LOGIC, STRING, COMPARISON, UNION, SUM, PRODUCT = range(9, 0, -1)
PRIORITIES = {
    **dict.fromkeys([" and", " or"], LOGIC),
    **dict.fromkeys([" not in", " in", " is not", " is"], COMPARISON),
    **dict.fromkeys([" <", " <=", " >", " >=", " ==", " !="], COMPARISON),
    " |": UNION,
    " +": SUM,
    " -": SUM,
    " *": PRODUCT,
    " /": PRODUCT,
    " if": TERNARY,
    " else": TERNARY,
}
SIMPLE_STATEMENT = re.compile(r"(?!(?:if|elif|for|type) )(?:@|\w+(?:: \w+)? = |return |(?!\w+: ))")
DEFINITION = re.compile(r"(?:async )?def \w+(?=\()|class \w+(?=\()")
FROM_IMPORT = re.compile(r"(from \S+ import) (.*)")


class _UnsupportedLayoutError(Exception):
    """This module does not implement black's rule for the line."""


def wrap_long_lines(code: str, is_stub: bool = False) -> str:
    """Return `code`, a module with one statement on each line, in black's style."""
    blocks = code.removesuffix("\n").split(BLOCK_SEPARATOR)
    return BLOCK_SEPARATOR.join(_wrap_block(block, is_stub) for block in blocks) + "\n"


# Much of a package is the same for every skill, and so are common clauses.
@lru_cache(maxsize=4096)
def _wrap_block(block: str, is_stub: bool) -> str:
    lines: list[str] = []
    is_in_docstring = False
    try:
        for line in block.split("\n"):
            statement = line.lstrip(" ")
            if is_in_docstring or statement.startswith('"""'):
                is_in_docstring ^= statement.count('"""') == 1
                lines.append(line)
            elif _fits(line) or statement.startswith("#"):
                lines.append(line)
            else:
                lines += _split_statement(statement, line[: -len(statement)])
    except _UnsupportedLayoutError:
        return format_with_black(block, is_stub)
    return "\n".join(lines)


def format_with_black(block: str, is_stub: bool) -> str:
    import black  # Deferred: importing it takes longer than building a typical skill.
    from black.mode import Mode, TargetVersion

    mode = Mode(target_versions={TargetVersion.PY314}, is_pyi=is_stub)
    return black.format_str(block, mode=mode).removesuffix("\n")


def _fits(line: str) -> bool:
    """Raise if the answer depends on the display width of wide or combining characters."""
    if line.isascii():
        return len(line) <= LINE_LENGTH
    uncertainty = sum(
        unicodedata.east_asian_width(char) in "WF" or unicodedata.category(char)[0] in "MCZ"
        for char in line
        if not char.isascii()
    )
    if len(line) - uncertainty <= LINE_LENGTH < len(line) + uncertainty:
        raise _UnsupportedLayoutError
    return len(line) <= LINE_LENGTH


def _split_statement(statement: str, indent: str) -> Iterator[str]:
    if match := FROM_IMPORT.fullmatch(statement):
        yield f"{indent}{match[1]} ("
        yield from (f"{indent}{INDENT}{name}," for name in match[2].split(", "))
        yield f"{indent})"
    elif match := DEFINITION.match(statement):
        start, end = _Expression(statement).brackets[0]
        yield from _split_bracket(statement, start, end, indent)
    elif match := SIMPLE_STATEMENT.match(statement):
        expression = _Expression(statement[match.end() :])
        if not expression.delimiters:
            yield from _split_expression(statement, indent)
        elif match[0] == "return ":
            yield from _split_return(expression, indent)
        else:
            raise _UnsupportedLayoutError
    else:
        raise _UnsupportedLayoutError


def _split_return(expression: _Expression, indent: str) -> Iterator[str]:
    """Yield the lines of a statement that returns `expression`, which has delimiters."""
    text, parts, brackets = expression.text, expression.split(), expression.brackets
    if len(parts) == 2 and (text[0] in OPENING_BRACKETS or text[-1] in CLOSING_BRACKETS):
        # With one delimiter and a final call, black splits the last bracket whose line fits.
        statement, shift = f"return {text}", len("return ")
        if text[0] in OPENING_BRACKETS or text[-1] != ")" or len(brackets) < 2:
            raise _UnsupportedLayoutError
        does_last_fit = _fits(indent + statement[: shift + brackets[-1][0] + 1])
        start, end = brackets[-1 if does_last_fit else -2]
        yield from _split_bracket(statement, start + shift, end + shift, indent)
        return
    yield f"{indent}return ("
    is_conditional = max(expression.delimiters) == TERNARY and len(parts) == 3
    is_split = is_conditional and not _fits(indent + INDENT + text)
    for part in parts if is_split else [text]:
        yield from _split_expression(part, indent + INDENT)
    yield f"{indent})"


def _split_expression(
    text: str, indent: str, expression: _Expression | None = None
) -> Iterator[str]:
    """Yield the lines of `text`, which is inside brackets or has no delimiter.

    `expression` is `text`, if the caller has scanned it.
    """
    if _fits(indent + text):
        yield indent + text
        return
    expression = expression or _Expression(text)
    if TERNARY in expression.delimiters:
        raise _UnsupportedLayoutError
    if expression.delimiters:
        for part in expression.split():
            yield from _split_expression(part, indent)
    elif len(expression.brackets) == 1:
        yield from _split_bracket(text, *expression.brackets[0], indent)
    elif expression.brackets:
        raise _UnsupportedLayoutError
    else:
        yield indent + text


def _split_bracket(text: str, start: int, end: int, indent: str) -> Iterator[str]:
    """Yield the lines of `text` when it is split at the brackets at `start` and `end`."""
    head, body, tail = indent + text[: start + 1], text[start + 1 : end], indent + text[end:]
    if not (body and _fits(head) and _fits(tail)):
        raise _UnsupportedLayoutError
    indent += INDENT
    expression = _Expression(body)
    has_items = max(expression.delimiters, default=0) == COMMA
    is_trailer = start > 0 and (text[start - 1].isalnum() or text[start - 1] == "_")
    if not has_items and text[start] == "(" and not is_trailer and not expression.delimiters:
        raise _UnsupportedLayoutError  # black may remove these parentheses
    yield head
    if has_items and not (is_trailer and _fits(indent + body)):
        *items, last = expression.split()
        for item in (*items, last.removesuffix(",") + ","):
            yield from _split_expression(item, indent)
    else:
        yield from _split_expression(body, indent, expression)
    yield tail


class _Expression:
    """The outermost `brackets` of `text`, and the offsets of its `delimiters` by priority."""

    __slots__ = ("brackets", "delimiters", "text")

    def __init__(self, text: str) -> None:
        self.text = text
        self.brackets: list[tuple[int, int]] = []
        self.delimiters: dict[int, list[int]] = {}
        depth = start = 0
        string_end = -2
        for match in TOKEN.finditer(text):
            token = match[0]
            if token in OPENING_BRACKETS:
                start = start if depth else match.start()
                depth += 1
            elif token in CLOSING_BRACKETS:
                depth -= 1
                if not depth:
                    self.brackets.append((start, match.start()))
            elif depth:
                continue
            elif token == ",":
                if match.end() < len(text):
                    self.delimiters.setdefault(COMMA, []).append(match.end())
            elif token[0] in "\"'":
                if match.start() == string_end + 1:
                    self.delimiters.setdefault(STRING, []).append(string_end)
                string_end = match.end()
            elif token[0] == " ":
                is_filter = token == " if" and COMPREHENSION in self.delimiters
                priority = COMPREHENSION if is_filter else PRIORITIES.get(token, COMPREHENSION)
                self.delimiters.setdefault(priority, []).append(match.start())

    def split(self) -> list[str]:
        """Split `text` at the delimiters of the highest priority, each of which has a space."""
        offsets = self.delimiters[max(self.delimiters)]
        starts = [0, *(offset + 1 for offset in offsets)]
        return [self.text[start:end] for start, end in zip(starts, [*offsets, None], strict=True)]
