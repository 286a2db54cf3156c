"""Quoting text in Markdown, so that it stays text."""

import re


def create_fence(text: str, min_length: int = 3) -> str:
    """Return at least `min_length` backticks, and more than any run of them in `text`."""
    return "`" * max([min_length, *(len(run) + 1 for run in re.findall("`+", text))])


def format_code(text: str) -> str:
    """Return `text` as a code span on one line."""
    text = " ".join(text.splitlines()) or "-"
    fence, padding = create_fence(text, 1), " " * ("`" in text)
    return f"{fence}{padding}{text}{padding}{fence}"


def escape_markdown(text: str) -> str:
    """Return `text` with character references, which also disable mentions and links."""
    return re.sub(
        r"[\\`*\[\]<>&|~@#$!\n\r]|(?<!\w)_|_(?!\w)|:(?=\S)", lambda m: f"&#{ord(m[0])};", text
    )
