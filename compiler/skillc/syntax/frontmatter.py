"""A tolerant parser of Markdown metadata, because much real frontmatter is not valid YAML."""

import re
from collections.abc import Callable

import yaml

from .surrogates import combine_surrogate_escapes

FIELDS = ("name", "description", "when_to_use", "category")
# A `<purpose>` or `<when-to-use>` block after this many lines is an example in the body.
MAX_BLOCK_OFFSET = 30
_CLOSING_LINES = ("---", "...")
_KEY = re.compile(r"""["']?([A-Za-z_][\w-]*)["']?[ \t]*:(?!//)(.*)""")
_QUOTED = re.compile(r"""("(?:[^"\\]|\\.)*+"|'(?:[^']|'')*+')\s*(#.*)?""", re.DOTALL)
# The first inner quotation mark opens a phrase or is an apostrophe: "Say "hi" first", 'It's on'.
_BADLY_QUOTED = re.compile(r"""(["'])(?:(?!\1).)*+\1\w.*\1""")
_BLOCK_SCALAR = re.compile(r"[|>][-+\d]{0,2}\s*(#.*)?")
_BLOCK_TAG = re.compile(r"<(purpose|when[-_]to[-_]use)>", re.IGNORECASE)
_BLOCK = re.compile(r" {0,3}" + _BLOCK_TAG.pattern, re.IGNORECASE)
_ELEMENT = re.compile(r"<([a-z][\w-]*+)(?:\s[^<>]*+)?(?<!/)>")
# A line that introduces what follows as a sample: "Write this:", "## Template".
_EXAMPLE_LEAD_IN = re.compile(r"(?i).*:[*_\s]*+$|#{2,}\s.*\b(?:example|template|sample|output)s?\b")

type Warn = Callable[[int, str], None]


def parse_markdown_fields(text: str, warn: Warn) -> dict[str, str]:
    """Return the `FIELDS` in the frontmatter and the `<purpose>` and `<when-to-use>` blocks.

    No other part of the body is returned. `warn` receives a line number and a message.
    """
    lines = text.split("\n")
    entries, body_index = split_frontmatter(lines, warn)
    fields = parse_loose_fields(entries)
    blocks = _parse_blocks(lines, body_index, warn) if _BLOCK_TAG.search(text) else {}
    purpose = blocks.get("purpose", "")
    if not fields.get("description"):
        fields["description"], purpose = purpose, ""
    usage_parts = (fields.get("when_to_use"), purpose, blocks.get("when_to_use"))
    return {**fields, "when_to_use": " ".join(filter(None, usage_parts))}


def split_frontmatter(lines: list[str], warn: Warn) -> tuple[list[str], int]:
    """Return the lines between the `---` delimiters, and the index of the body's first line."""
    first = next((index for index, line in enumerate(lines) if line.strip()), 0)
    if lines[first].strip() != "---":
        return [], 0
    rest = range(first + 1, len(lines))
    end = next((index for index in rest if lines[index].rstrip() in _CLOSING_LINES), 0)
    # If the closing line was forgotten, a rule or an example further down must not replace it.
    if not end or _contains_body(lines[first:end]):
        warn(first + 1, "the frontmatter has no closing ---")
        plain = (
            index for index in rest if not _KEY.match(lines[index]) and lines[index][:1] != " "
        )
        end = next(plain, len(lines)) - 1
    entries = lines[first + 1 : end + 1]
    return [line for line in entries if line.rstrip() not in _CLOSING_LINES], end + 1


def _contains_body(lines: list[str]) -> bool:
    """Whether `lines`, from an opening `---` up to the next, include body text."""
    rest = range(1, len(lines))
    if any(_starts_body(lines, index) for index in rest):
        return True
    # A rule has a blank line above it, which a closing line seldom has.
    is_rule = not lines[-1].strip()
    stray = next((index for index in rest if _is_stray(lines, index, is_rule)), None)
    if stray is None or is_rule:
        return stray is not None
    # It may be a value that was wrapped without indenting, if there is evidence for that.
    has_more_keys = any(line[:1].islower() and _KEY.match(line) for line in lines[stray:])
    is_continuation = lines[stray][0].islower() or lines[stray - 1].rstrip().endswith(",")
    is_quoted = _is_quote_open([lines[stray - 1].partition(":")[2].strip(), ""])
    is_contiguous = all(map(str.strip, lines[stray - 1 :]))
    return not (has_more_keys or (is_contiguous and (is_continuation or is_quoted)))


def _is_stray(lines: list[str], index: int, is_rule: bool) -> bool:
    """Whether a line is no key, comment, list item or indented part of a value."""
    line, follows_blank_line = lines[index], not lines[index - 1].strip()
    if not line.strip() or line[0] in "#]}":
        return False
    if key := _KEY.match(line):
        return is_rule and follows_blank_line and key[1][0].isupper()
    if line[0] not in " \t-":
        return True
    if line[0] != "-" and not (is_rule and follows_blank_line):
        return False
    if lines[index - 1].startswith(("-", " ")) and lines[index - 1].strip() and index > 1:
        return False  # as the line above it
    above = next(filter(None, (_KEY.match(lines[n]) for n in range(index, 0, -1))), None)
    value = above[2].strip() if above else ""
    return bool(value) and not value.startswith("#") and not _BLOCK_SCALAR.fullmatch(value)


def _starts_body(lines: list[str], index: int) -> bool:
    """Whether the line at `index` is a code fence, or a heading with prose below it."""
    if lines[index].startswith("#") and not lines[index - 1].strip():
        blank, below = [*lines[index + 1 : index + 3], "", ""][:2]
        return not blank.strip() and below[:1].isalpha() and not _KEY.match(below)
    return lines[index].startswith("```")


def split_entries(lines: list[str]) -> dict[str, list[str]]:
    """Return the lines of each top-level key's value, starting with the text after its colon."""
    indentation = next((line[: -len(line.lstrip())] for line in lines if line.strip()), "")
    entries: dict[str, list[str]] = {}
    current: list[str] = []
    for raw_line in lines:
        line = raw_line.removeprefix(indentation)
        key = _KEY.match(line)
        if key and (_normalize_key(key[1]) in FIELDS or not _is_quote_open(current)):
            current = [key[2].strip()]
            entries.setdefault(key[1], current)
        elif line[:1] in ("", " ", "\t") or _is_quote_open(current):
            current.append(line)
        elif line[0] != "#" and current and (current[-1].strip() or len(current) == 1):
            current.append(line)  # a value that was wrapped without indenting
        elif not (line[0] == "#" and current and not current[0]):
            current = []
    return entries


def parse_loose_fields(lines: list[str]) -> dict[str, str]:
    """Parse each of `FIELDS` separately, so that a syntax error in another key has no effect."""
    values = {_normalize_key(key): value for key, value in reversed(split_entries(lines).items())}
    return {name: parse_loose_value(values[name]) for name in FIELDS if name in values}


def _normalize_key(key: str) -> str:
    return key.lower().replace("-", "_")


def _is_quote_open(lines: list[str]) -> bool:
    quote = lines[0][:1] if lines else ""
    is_open = quote in ('"', "'") and quote not in lines[0][1:].replace("\\" + quote, "")
    return is_open and len(lines) > 1 and not lines[-1].rstrip().endswith(quote)


def parse_loose_value(lines: list[str]) -> str:
    """Return the text of an entry of `split_entries`, even if it is not valid YAML."""
    if _BLOCK_SCALAR.fullmatch(lines[0]):
        return " ".join(lines[1:])
    if not lines[0]:
        lines = [re.sub(r"^\s*- ", "", line) for line in lines]
    text = " ".join(line.strip() for line in lines).strip()
    if quoted := _QUOTED.fullmatch(text):
        if "\\" not in text and "''" not in text:
            return quoted[1][1:-1]
        try:
            return str(yaml.load(combine_surrogate_escapes("\n ".join(lines)), yaml.BaseLoader))
        except yaml.YAMLError, ValueError, OverflowError:
            return quoted[1][1:-1]
    if _BADLY_QUOTED.fullmatch(text):
        return text[1:-1]
    return "" if text in ("~", "null") else text


def _parse_blocks(lines: list[str], start: int, warn: Warn) -> dict[str, str]:
    blocks: dict[str, str] = {}
    index, limit, follows_lead_in = start, start + MAX_BLOCK_OFFSET, False
    while index < min(limit, len(lines)):
        line = lines[index]
        if not (tag := _BLOCK.match(line)):
            follows_lead_in = (
                bool(_EXAMPLE_LEAD_IN.match(line)) if line.strip() else follows_lead_in
            )
            index = _find_quotation_end(lines, index)
        elif follows_lead_in:
            break
        else:
            rest = "\n".join(lines[index:])[tag.end() :]
            close = re.search(rf"</{tag[1]}>|\n<[\w-]+>\s*\n", rest, re.IGNORECASE)
            name = tag[1].lower().replace("-", "_")
            if not close or not close[0].startswith("</"):
                warn(index + 1, f"<{tag[1]}> is never closed, so it is not read")
            elif name not in blocks:
                blocks[name] = re.sub(r"(?m)^[ \t]*[-*] ", "", rest[: close.start()])
                index += rest.count("\n", 0, close.start())
                limit = index + MAX_BLOCK_OFFSET
        index += 1
    return blocks


def _find_quotation_end(lines: list[str], index: int) -> int:
    """Return the last line of the fence, comment or element that opens at `index`, else `index`."""
    following_indexes, text = range(index + 1, len(lines)), lines[index].strip()
    if fence := re.match(r"`{3,}+(?!.*`)|~{3,}", text):
        return next(
            (n for n in following_indexes if lines[n].lstrip().startswith(fence[0])), len(lines)
        )
    text = re.sub(r"`[^`]*+`", "", text[:1000]).lower()
    if "-->" not in text.rpartition("<!--")[2] and "<!--" in text:
        return next((n for n in following_indexes if "-->" in lines[n]), len(lines))
    for tag in _ELEMENT.finditer(text):
        opening, closing = f"<{tag[1]}", f"</{tag[1]}>"
        depth = text.count(opening) - text.count(closing)
        for number in following_indexes if depth > 0 else ():
            depth += lines[number].lower().count(opening) - lines[number].lower().count(closing)
            if depth <= 0:
                return number
        # Within a line, a tag that is never closed is a placeholder: `deploy <target>`.
        if depth > 0 and tag[0] == text and tag[1] not in ("br", "hr", "img"):
            return len(lines)
    return index
