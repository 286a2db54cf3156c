"""Lets LibYAML read JSON's escapes for characters above U+FFFF, such as `\\ud83d\\ude80`."""

import json
import re

import yaml

SURROGATE = re.compile(r"\\(?:u|U0000)[dD][89a-fA-F][0-9a-fA-F]{2}")
ESCAPE = re.compile(
    rf"(?P<pair>\\u[dD][89abAB][0-9a-fA-F]{{2}}\\u[dD][c-fC-F][0-9a-fA-F]{{2}})"
    rf"|(?P<lone>{SURROGATE.pattern})|\\."
)


class LoneSurrogateError(yaml.YAMLError):
    """The escape from offset `start` to `end` is half of a surrogate pair."""

    def __init__(self, escape: str, start: int) -> None:
        super().__init__(f"{escape} is half of a surrogate pair, and is no character alone")
        self.start = start
        self.end = start + len(escape)


def combine_surrogate_escapes(text: str) -> str:
    """Return the YAML `text` with each escaped pair in a double-quoted scalar as one `\\U` escape.

    Spaces after the scalar make up the length, so later offsets do not change. Raises
    `LoneSurrogateError`, or another `yaml.YAMLError` if `text` cannot be scanned.
    """
    if not SURROGATE.search(text):
        return text
    masked = SURROGATE.sub(lambda escape: escape[0][:-4] + "0020", text)
    pieces, offset = [], 0
    for token in yaml.scan(masked, yaml.CBaseLoader):
        if isinstance(token, yaml.ScalarToken) and token.style == '"':
            assert token.start_mark and token.end_mark
            start, end = token.start_mark.index, token.end_mark.index
            pieces += [text[offset:start], _combine_pairs(text[start:end], start)]
            offset = end
    return "".join([*pieces, text[offset:]])


def _combine_pairs(scalar: str, scalar_offset: int) -> str:
    def replace_escape(escape: re.Match[str]) -> str:
        if escape["lone"]:
            raise LoneSurrogateError(escape[0], scalar_offset + escape.start())
        return f"\\U{ord(json.loads(f'"{escape[0]}"')):08X}" if escape["pair"] else escape[0]

    return ESCAPE.sub(replace_escape, scalar).ljust(len(scalar))
