"""The JSON Schema accepts a manifest exactly when the parser reports no diagnostic."""

import copy
import json

import pytest
from jsonschema import Draft7Validator

from skillc.base.diagnostics import File
from skillc.semantics.schema import CHOICES, create_manifest_schema
from skillc.syntax.manifest import get_keywords, parse_manifest
from skillc.syntax.yaml_nodes import Document
from skillc_cli.operations.skill_paths import BUNDLED_SKILLS
from support import EXAMPLES, ROOT, SHARED

SCHEMA = create_manifest_schema()
VALIDATOR = Draft7Validator(SCHEMA)
MANIFESTS = [
    *sorted(EXAMPLES.glob("*/skill.yaml")),
    *sorted((ROOT / BUNDLED_SKILLS).glob("*/skill.yaml")),
    *sorted(SHARED.glob("corpus/*/skill.yaml")),
]
MISSING = object()
VALUES = [
    MISSING,
    None,
    True,
    2,
    "a",
    "a, b",
    [],
    ["a"],
    [1],
    [None],
    [{}],
    {},
    {"a": 1},
    {"a": {}},
]
TRANSITION_PATH = ("states", "A", "transitions", "GO")
FIELDS_PATH = (*TRANSITION_PATH, "payload_contract", "fields")
JUDGMENT = {"type": "predicate", "criterion": "Good?"}
ACTION = {"kind": "command", "on_success": "Y", "on_failure": "N"}
# For each grammar rule: the key path of one of its mappings, and that mapping's required keys.
RULE_PATHS = {
    "skill": ((), {}),
    "requirements": (("runtime_requirements",), {}),
    "projection": (("deliverable_projections", 0), {"template": "t", "output": "o"}),
    "invariant": (("invariants", 0), {}),
    "state": (("states", "A"), {}),
    "model": (("states", "A", "model"), {}),
    "human_gate": (("states", "A", "human_gate"), {"type": "choice"}),
    "answer": (("states", "A", "human_gate", "answers", "Yes"), {"signal": "GO"}),
    "action": (("states", "A", "on_enter", 0), {}),
    "runtime_action": (("states", "A", "runtime_action"), ACTION),
    "for_each": (("states", "A", "for_each"), {"items": "context.list", "as": "item"}),
    "invocation": (("states", "A", "invoke"), {"skill": "child"}),
    "transition": (TRANSITION_PATH, {"target": "A"}),
    "observe": ((*TRANSITION_PATH, "observe"), {"command": ["make"]}),
    "payload_contract": (FIELDS_PATH[:-1], {"fields": {}}),
    "field": ((*FIELDS_PATH, "n"), {}),
    "judgment": ((*TRANSITION_PATH, "judgment"), JUDGMENT),
    "escalate": (
        (*TRANSITION_PATH, "judgment", "escalate"),
        {"min_probability": 0.5, "target": "A"},
    ),
    "retry_policy": ((*TRANSITION_PATH, "judgment", "retry_policy"), {}),
    "precondition": ((*TRANSITION_PATH, "judgment", "precondition"), {}),
    "non_empty": ((*TRANSITION_PATH, "judgment", "precondition", "non_empty"), {}),
}
DEFINITIONS = {"skill": SCHEMA, **SCHEMA["definitions"]}


def is_accepted_by_parser(text):
    diagnostics = []
    parse_manifest(File("skill.yaml", text), diagnostics)
    return not diagnostics


def create_manifest(path):
    """Return the minimal manifest that has a mapping at `path`, and that mapping."""
    node = manifest = {"name": "demo", "initial_state": "A", "states": {}}
    minimal_values = dict(RULE_PATHS.values())
    for depth, key in enumerate(path, 1):
        child = (
            [] if path[depth : depth + 1] == (0,) else dict(minimal_values.get(path[:depth], {}))
        )
        if key == 0:
            node.append(child)
        else:
            node[key] = child
        node = child
    return copy.deepcopy((manifest, node))


def test_schema_is_valid_and_has_every_key_of_the_grammar():
    Draft7Validator.check_schema(SCHEMA)
    assert set(RULE_PATHS) == set(DEFINITIONS)
    keys = {key for definition in DEFINITIONS.values() for key in definition["properties"]}
    assert keys == set(get_keywords().values())


@pytest.mark.parametrize("path", MANIFESTS, ids=lambda path: path.parent.name)
def test_schema_agrees_with_parser_on_real_manifests(path):
    file = File("skill.yaml", path.read_text(encoding="utf-8"))
    document = Document(file, [])
    assert VALIDATOR.is_valid(document.to_data(document.root)) == is_accepted_by_parser(file.text)


@pytest.mark.parametrize("rule", RULE_PATHS)
def test_schema_agrees_with_parser_on_every_key_with_every_kind_of_value(rule):
    verdicts = set()
    for key in [*DEFINITIONS[rule]["properties"], "stray"]:
        for value in VALUES:
            # Enumerated values are validated by the semantic checks, not by the parser.
            if (rule, key) in CHOICES and isinstance(value, str):
                value = next(iter(CHOICES[rule, key]))
            manifest, node = create_manifest(RULE_PATHS[rule][0])
            node[key] = value
            if value is MISSING:
                del node[key]
            accepted = is_accepted_by_parser(json.dumps(manifest))
            assert VALIDATOR.is_valid(manifest) == accepted, (key, value)
            verdicts.add(accepted)
    assert verdicts == {True, False}


@pytest.mark.parametrize("value", [*VALUES[1:], [{"target": "A"}, "A"], [["A"]]], ids=json.dumps)
def test_schema_agrees_with_parser_on_the_forms_of_a_transition(value):
    manifest, transitions = create_manifest(TRANSITION_PATH[:-1])
    transitions["GO"] = value
    assert VALIDATOR.is_valid(manifest) == is_accepted_by_parser(json.dumps(manifest))


def test_published_schema_is_current(workspace):
    published_schema = (ROOT / "docs/skill.schema.json").read_text(encoding="utf-8")
    hint = "run: skillc schema > docs/skill.schema.json"
    assert workspace.run("schema").out == published_schema, hint
    assert workspace.run("init", "--schema").out == published_schema, hint
