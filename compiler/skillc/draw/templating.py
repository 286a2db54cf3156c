"""Renders the templates of pictures and pages, escaping every value."""

import os
import re
from functools import cache
from typing import Any

from jinja2 import Environment

from ..base.templating import create_environment

TEMPLATES_DIRECTORY = os.path.join(os.path.dirname(__file__), "templates")
# What XML forbids, other control characters, and the marks that reverse the direction of text.
HIDDEN_CHARACTER = re.compile(
    r"[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# Each color's light and dark value.
PALETTE = {
    "paper": ("#f7f8fa", "#0e1116"),
    "card": ("#ffffff", "#181d25"),
    "ink": ("#1b2230", "#e6eaf1"),
    "muted": ("#5b6577", "#9aa5b6"),
    "rule": ("#d9dee7", "#2e3644"),
    "line": ("#98a2b3", "#5f6b7e"),
    "path": ("#2456d6", "#7aa5ff"),
    "tint": ("#eaf0ff", "#182645"),
    "good": ("#17753c", "#56d08a"),
    "bad": ("#c22a2a", "#ff8580"),
    "heat": ("#f2600c", "#e2590f"),
    "claim": ("#687386", "#93a0b4"),
    "runtime": ("#3d6480", "#8fbbdb"),
    "observation": ("#087a70", "#3fd2c0"),
    "script": ("#b02d7d", "#f58ac8"),
    "judge": ("#7440d0", "#bb9bff"),
    "person": ("#a85a00", "#f5b34d"),
}


@cache
def _get_environment(extra_directory: str | None) -> Environment:
    directories = [*filter(None, [extra_directory]), TEMPLATES_DIRECTORY]
    environment = create_environment("pictures", directories)
    environment.autoescape = True
    light, dark = ({name: pair[side] for name, pair in PALETTE.items()} for side in (0, 1))
    environment.globals.update(light=light, dark=dark)
    environment.filters["grouped"] = "{:,}".format
    return environment


def render(name: str, extra_directory: str | None = None, /, **values: Any) -> str:
    """Render the template `name`, which is in `extra_directory` or in this package."""
    text = _get_environment(extra_directory).get_template(f"{name}.jinja").render(values)
    return HIDDEN_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))
