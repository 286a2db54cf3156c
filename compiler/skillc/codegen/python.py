"""Formats an author's text as an identifier or a literal. No other module puts it in source."""

import keyword
import math
import re
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from skillrt.expressions.js import UNDEFINED

# A package of one of these names would shadow one that skillc imports.
DEPENDENCY_PACKAGES = {
    *"skillc skillrt skillc_cli skillc_grammars statemachine quickjs".split(),
    *"black jinja2 jsonschema lark mcp packaging psycopg yaml".split(),
}
# Listed here so that a package has one name on every version of Python.
VERSION_DEPENDENT_MODULES = {
    *"aifc annotationlib asynchat asyncore audioop cgi cgitb chunk compression crypt".split(),
    *"distutils imghdr imp lib2to3 mailcap msilib nis nntplib ossaudiodev pipes smtpd".split(),
    *["profiling", "sndhdr", "spwd", "sunau", "telnetlib", "test", "uu", "xdrlib"],
}
STRING_OR_COMMENT = re.compile(
    r"""#.*|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|"[^"\\\n]*(?:\\.[^"\\\n]*)*\""""
)
CASE_BOUNDARY = re.compile(r"(?<=[a-z0-9])(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")
LONG_STRING_LENGTH = 60
MAX_IDENTIFIER_LENGTH = 60
MAX_COMMENT_LENGTH = 82


class Code(str):
    """Source that `format_literal` passes through. Only the compiler makes it."""

    __slots__ = ()


def split_words(text: str) -> list[str]:
    text = CASE_BOUNDARY.sub(" ", unicodedata.normalize("NFKC", text))
    lowered = unicodedata.normalize("NFKC", text.lower())
    return "".join(c if c != "_" and f"a{c}".isidentifier() else " " for c in lowered).split()


def to_snake_case(text: str, prefix: str) -> str:
    """Return `text` as an identifier, with `prefix` in front if it would not be valid alone."""
    name = "_".join(split_words(text))[:MAX_IDENTIFIER_LENGTH].rstrip("_")
    is_valid = name.isidentifier() and not keyword.iskeyword(name) and name not in ("l", "o", "i")
    return name if is_valid else f"{prefix}_{name}".rstrip("_")


def to_pascal_case(text: str, prefix: str) -> str:
    name = "".join(word.capitalize() for word in split_words(text))[:MAX_IDENTIFIER_LENGTH]
    name = unicodedata.normalize("NFKC", name)
    is_valid = name.isidentifier() and not keyword.iskeyword(name) and name not in ("I", "O")
    return name if is_valid else prefix + "".join(c for c in name if f"a{c}".isidentifier())


def is_plain_identifier(text: str) -> bool:
    """Whether `text` is a public identifier that Python does not normalize."""
    is_valid = text.isidentifier() and not keyword.iskeyword(text) and not text.startswith("_")
    return is_valid and unicodedata.normalize("NFKC", text) == text


def get_package_name(skill_name: str) -> str:
    name = "_".join(split_words(skill_name))
    taken = (
        name in sys.stdlib_module_names
        or name in VERSION_DEPENDENT_MODULES
        or name in DEPENDENCY_PACKAGES
    )
    return name if is_plain_identifier(name) and not taken else f"skill_{name}"


class Namespace:
    """Allocates names that differ from each other and from `reserved`."""

    def __init__(self, reserved: Iterable[str] = ()) -> None:
        self.taken = set(reserved)
        self.counts: dict[str, int] = {}

    def claim(self, *candidates: str, separator: str = "_") -> str:
        name = next((name for name in candidates if name not in self.taken), candidates[-1])
        while name in self.taken:
            self.counts[candidates[-1]] = count = self.counts.get(candidates[-1], 1) + 1
            name = f"{candidates[-1]}{separator}{count}"
        self.taken.add(name)
        return name


def find_free_names(*code: str) -> set[str]:
    """Return the free names in `code`, so that a module imports only what it uses."""
    return set(re.findall(r"(?<![\w.])[A-Za-z_]\w*", STRING_OR_COMMENT.sub("", "\n".join(code))))


def format_literal(value: Any) -> str:
    """Return the Python source for `value`, which is JSON data that may hold `Code`."""
    if isinstance(value, str):
        return value if isinstance(value, Code) else _format_string(value)
    if isinstance(value, Mapping):
        entries = [f"{format_literal(key)}: {format_literal(item)}" for key, item in value.items()]
        return "{" + ", ".join(entries) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(format_literal, value)) + "]"
    if isinstance(value, tuple):
        return "(" + ", ".join(map(format_literal, value)) + ("," if len(value) == 1 else "") + ")"
    if isinstance(value, float):
        return repr(value).replace("e+", "e") if math.isfinite(value) else f'float("{value}")'
    return "js.UNDEFINED" if value is UNDEFINED else repr(value)


def _format_string(text: str) -> str:
    if len(text) > LONG_STRING_LENGTH and "\n" in text:
        return " ".join(map(_quote_string, text.splitlines(keepends=True)))
    return _quote_string(text)


def _quote_string(text: str) -> str:
    """Like black, use double quotes unless they need more escapes than single quotes."""
    literal = repr(text)
    if literal[0] == '"' or text.count('"') > text.count("'"):
        return literal
    # Every single quote in the literal has a backslash of its own.
    return '"' + literal[1:-1].replace("\\'", "'").replace('"', '\\"') + '"'


def format_call(function: str, *arguments: Any, **keywords: Any) -> Code:
    """Return a call to `function` with literal arguments, omitting `keywords` that are None."""
    parts = [*map(format_literal, arguments)]
    parts += [
        f"{name}={format_literal(value)}" for name, value in keywords.items() if value is not None
    ]
    return Code(f"{function}({', '.join(parts)})")


def format_comment(text: str) -> str:
    """Return `text` as a comment of one line. A `#` in it could start a tool's directive."""
    printable = "".join(char if char.isprintable() and char != "#" else " " for char in text)
    return f"# {textwrap.shorten(printable, MAX_COMMENT_LENGTH, placeholder=' ...')}"


def format_docstring(text: str, indent: str = "") -> str:
    printable = "".join(char if char.isprintable() else " " for char in text)
    # python-statemachine would expand this marker into a diagram.
    wrapped = textwrap.wrap(printable.replace("{statechart:", "{ statechart:"), 80 - len(indent))
    lines = [line.strip().replace("\\", "\\\\") for line in wrapped]
    body = f"\n{indent}".join(lines).replace('""', '\\"\\"') or "No description."
    # black keeps a quote apart from the docstring's own quotes.
    start = " " if body[0] == '"' else ""
    end = f"\n{indent}" if len(lines) > 1 else " " if body[-1] == '"' else ""
    return f'"""{start}{body}{end}"""'
