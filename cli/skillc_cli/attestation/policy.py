"""The project policy: which paths need a run of which skill. Hooks import this module."""

import json
import os

from skillrt.base.errors import EffectError, SkillError
from skillrt.base.file_patterns import is_path_selected
from skillrt.base.json_types import JsonValue
from skillrt.base.paths import POLICY_FILE
from skillrt.base.structs import Struct

from ..base.json_output import create_unique_object

MAX_POLICY_BYTES = 2**20
REQUIRABLE_BASES = ("observed", "judged", "approved")
RULE_KEYS = ("paths", "skill", "require")
RULE_EXAMPLE = '{"rules": [{"paths": ["src/**"], "skill": "tdd"}]}'

# A state or signal, and the bases of which its steps need one.
type Requirement = tuple[str, tuple[str, ...]]


class Rule(Struct):
    """Changes to files that `paths` select need a run of `skill` that meets `requirements`."""

    paths: list[str]
    skill: str
    requirements: list[Requirement]

    def selects(self, path: str, include_generated: bool = False) -> bool:
        """Return whether the rule applies to `path`, however its accents are composed."""
        name = _compose_accents(os.fsencode(path).decode(errors="surrogateescape"))
        return is_path_selected(name, self.paths, include_generated)


def _compose_accents(text: str) -> str:
    if text.isascii():
        return text
    from unicodedata import normalize

    return normalize("NFC", text)


def parse_requirement(text: str) -> Requirement:
    """Parse `NAME=BASIS[,BASIS]`, or raise `ValueError`."""
    name, _, listed = text.rpartition("=")
    bases = tuple(basis.strip() for basis in listed.split(","))
    if not name.strip() or not set(bases).issubset(REQUIRABLE_BASES):
        raise ValueError(f"expected STATE=BASIS or SIGNAL=BASIS with {', '.join(REQUIRABLE_BASES)}")
    return name.strip(), bases


def parse_policy(content: bytes, name: str = POLICY_FILE) -> list[Rule]:
    """Return the rules in `content`, or raise `SkillError`. `name` is the file's, for errors."""
    try:
        if len(content) > MAX_POLICY_BYTES:
            raise ValueError(f"it has more than {MAX_POLICY_BYTES:,} bytes, which is the limit")
        policy = json.loads(content, object_pairs_hook=create_unique_object)
        if not isinstance(policy, dict) or policy.keys() != {"rules"}:
            raise ValueError('it must be an object whose only key is "rules"')
        if not isinstance(policy["rules"], list):
            raise ValueError('"rules" must be a list')
        return [_parse_rule(rule, f"rules[{index}]") for index, rule in enumerate(policy["rules"])]
    except (ValueError, RecursionError, EffectError) as error:
        raise SkillError(f"{name} is invalid: {error}", f"for example: {RULE_EXAMPLE}") from None


def _parse_rule(rule: JsonValue, location: str) -> Rule:
    if not isinstance(rule, dict):
        raise ValueError(f"{location} must be an object")
    for key in rule.keys() - RULE_KEYS:
        raise ValueError(f'{location} has the key "{key}"; the keys are {", ".join(RULE_KEYS)}')
    skill = rule.get("skill")
    if not isinstance(skill, str) or not skill.strip():
        raise ValueError(f"{location}.skill must be a skill's name or path")
    paths = list(map(_compose_accents, _parse_texts(rule.get("paths"), f"{location}.paths")))
    if all(path.startswith("!") for path in paths):
        raise ValueError(f"{location}.paths selects no file")
    for path in paths:
        if "\\" in path:
            raise ValueError(f"{location}.paths has {path}; separate directories with /")
        is_path_selected("name", [path.removeprefix("!")])  # Raises if the pattern is invalid.
    required = _parse_texts(rule.get("require", []), f"{location}.require")
    return Rule(paths=paths, skill=skill.strip(), requirements=[*map(parse_requirement, required)])


def _parse_texts(value: JsonValue, location: str) -> list[str]:
    if not isinstance(value, list) or not all(isinstance(v, str) and v.strip() for v in value):
        raise ValueError(f"{location} must be a list of non-empty strings")
    return [text.strip() for text in value]
