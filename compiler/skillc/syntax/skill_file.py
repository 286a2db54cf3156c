"""Reads and writes SKILL.md files, with the limits of the Agent Skills specification."""

import re
import unicodedata
from dataclasses import dataclass

import yaml

from .frontmatter import parse_loose_value, split_entries, split_frontmatter
from .surrogates import combine_surrogate_escapes

MAX_NAME_LENGTH = 64
MAX_DESCRIPTION_LENGTH = 1024
# A command or an MCP tool that starts or shows a run, by skillc's name or by upstream's.
RUN_COMMAND = re.compile(
    r"\b(?:skillc|axi(?:@[\w.-]+)?) +(?:invoke|state|bootloader)\b"
    r"|\breactive_(?:invoke_skill|state|bootloader)\b|[_.]reactive_(?:invoke_skill|state)\b"
)
_TYPESCRIPT_COMMANDS = (
    "approve|bootloader|capabilities|context-route|emit|events|init|inspect|invoke|jobs|mcp"
    "|preflight|reset|setup|state|sync|validate"
)
TYPESCRIPT_LAUNCHER = re.compile(
    r"npx(?: +(?:-y|--yes))? +@reactive-skills/axi(?:@\w[\w.-]*\w)?"
    r"|(?<![\w/@.-])reactive-skills-axi(?![\w/-])"
    rf"|(?<![\w/@.-])axi(?= +(?:{_TYPESCRIPT_COMMANDS})\b)"
)


class _Dumper(yaml.CSafeDumper):
    """Also quotes the strings that YAML 1.2 reads as numbers and YAML 1.1 does not."""


_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+.\d][\da-fA-Fox.+-]*$"), list("-+.0123456789")
)


@dataclass(frozen=True, slots=True)
class SkillFile:
    """`name` and `description` are empty if absent. `other_entries` is the rest of the frontmatter
    as valid YAML. The body is `lines[body_index:]`.
    """

    name: str
    description: str
    other_entries: str
    lines: list[str]
    body_index: int


def dump_yaml(value: object) -> str:
    """Return `value` as block-style YAML, with keys in insertion order and no folded lines."""
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


def parse_skill_file(text: str) -> SkillFile:
    """Parse `text`, whose line ends are LF. The frontmatter need not be valid YAML."""
    lines = text.split("\n")
    frontmatter, body_index = split_frontmatter(lines, lambda line, message: None)
    entries = split_entries(frontmatter)
    if not entries and any(map(str.strip, frontmatter)):
        body_index = 0  # The delimiters are thematic breaks around body text.
    fields: dict[str, str] = {}
    other_entries = []
    for key, value_lines in entries.items():
        if key.lower() in ("name", "description"):
            fields.setdefault(key.lower(), " ".join(parse_loose_value(value_lines).split()))
        else:
            other_entries.append(_repair_entry(key, value_lines))
    name = re.sub(r" #.*", "", fields.get("name", ""))
    return SkillFile(name, fields.get("description", ""), "".join(other_entries), lines, body_index)


def _repair_entry(key: str, value_lines: list[str]) -> str:
    """Return the entry as written if it is valid YAML, and otherwise with its value quoted."""
    text = "\n".join([f"{key}: {value_lines[0]}".rstrip(), *value_lines[1:]]).rstrip() + "\n"
    for candidate in (text, text.expandtabs(2)):
        try:
            yaml.load(candidate, yaml.CSafeLoader)
        except yaml.YAMLError, ValueError, RecursionError:
            continue
        return candidate
    return dump_yaml({key: parse_loose_value(value_lines)})


def format_frontmatter(name: str, description: str, other_entries: str = "") -> str:
    """Return a frontmatter block, with `description` shortened to the specification's limit."""
    fields = dump_yaml({"name": name, "description": shorten_description(description)})
    return f"---\n{fields}{other_entries}---\n"


def shorten_description(description: str) -> str:
    if len(description) <= MAX_DESCRIPTION_LENGTH:
        return description
    return description[: MAX_DESCRIPTION_LENGTH - 3].rsplit(" ", 1)[0] + "..."


def normalize_skill_name(name: str) -> str:
    """Return the nearest name that the specification allows, or "" if `name` has no letter."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).lower())
    return "-".join(words)[:MAX_NAME_LENGTH].rstrip("-")


def find_frontmatter_problem(text: str, name: str) -> str | None:
    """Return how `text`, the SKILL.md of the skill `name`, breaks the specification, or None."""
    block = re.match(r"---[ \t]*\n(.*?)^---[ \t]*$", text, re.DOTALL | re.MULTILINE)
    if block is None:
        return "it does not start with frontmatter"
    try:
        fields = yaml.load(combine_surrogate_escapes(block[1]), yaml.CBaseLoader)
    except yaml.YAMLError, ValueError, RecursionError:
        fields = None
    if not isinstance(fields, dict):
        return "its frontmatter is not a valid YAML map"
    if fields.get("name") != name:
        return f'its name must be the skill\'s, "{name}"'
    description = fields.get("description")
    if not isinstance(description, str) or not description.strip():
        return "it has no description"
    return find_description_problem(description)


def find_description_problem(description: str) -> str | None:
    if (length := len(description.strip())) <= MAX_DESCRIPTION_LENGTH:
        return None
    return f"its description has {length:,} characters; the limit is {MAX_DESCRIPTION_LENGTH:,}"
