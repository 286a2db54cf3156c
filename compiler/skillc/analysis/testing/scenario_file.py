"""Reads an author's scenarios from `tests/*.yaml`; see `docs/reference/scenarios.md`."""

import re
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from yaml import Node

from skillrt.base.errors import SkillError
from skillrt.base.paths import STATE_DIRECTORY
from skillrt.engine.effect_requests import BANDS, OUTCOMES

from ...base.diagnostics import Diagnostic, ParseError, Span, format_suggestion
from ...ir import Skill
from ...semantics.resolve import DURATION, UNIT_MS
from ...sources import Sources, normalize_relative_path
from ...syntax.yaml_nodes import Document

SCENARIO_FILE = re.compile(r"tests/[^/]+\.ya?ml", re.I)
KIND_NAMES = {"_MAP": "a map", "_LIST": "a list", "STRING": "text", "BOOL": "true or false"}
SCENARIO_KEYS = {"name": "STRING", "description": "STRING", "context": "_MAP", "steps": "_LIST"}
STEP_KEYS = {
    "signal": "STRING",
    "payload": "_MAP",
    "choice": "STRING",
    "observed": "_MAP _LIST",
    "script": "BOOL _LIST",
    "verdict": "STRING _LIST",
    "action": "STRING _LIST",
    "region": "STRING",
    "child": "STRING _MAP _LIST",
    "advance": "STRING",
    "changed_files": "STRING _LIST",
    "restored_files": "STRING _LIST",
    "expect": "STRING _MAP",
}
# A step needs one of these, unless it has only `expect`.
ACTION_KEYS = {"signal", "choice", "child", "advance", "changed_files", "restored_files"}
CHILD_KEYS = {"outcome": "STRING", "context": "_MAP", "state": "STRING"}
EXPECT_KEYS = {
    "state": "STRING",
    "states": "_LIST",
    "refused": "BOOL STRING",
    "waiting": "BOOL",
    "context": "_MAP",
    "prompt": "STRING",
    "deliverables": "_MAP",
}
# The step's key for each kind of effect.
ANSWER_KEYS = {
    "observation": "observed",
    "script": "script",
    "verdict": "verdict",
    "action": "action",
}
ANSWER_VALUES = {"verdict": BANDS, "action": OUTCOMES, "child": OUTCOMES}


class ChildEnd(NamedTuple):
    """The `outcome` and last `context` of the child that `state` awaits; None for the only one."""

    outcome: str
    context: dict[str, Any]
    state: str | None


class ScenarioStep(NamedTuple):
    """One step. `answers` holds its results for each kind of effect, and `expected` its checks."""

    span: Span
    signal: str | None
    payload: dict[str, Any]
    choice: str | None
    answers: dict[str, list[Any]]
    expected: dict[str, Any]
    region: str | None
    children: list[ChildEnd]
    advance_ms: int
    changed_files: list[str]
    restored_files: list[str]


class Scenario(NamedTuple):
    name: str
    span: Span
    context: dict[str, Any]
    steps: list[ScenarioStep]


class ScenarioError(SkillError):
    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        lines = ["the scenarios have errors"]
        for diagnostic in diagnostics:
            lines.append(
                "{file}:{line}:{column}: error[{code}]: {message}".format(**diagnostic.as_json())
            )
            lines += [f"  help: {diagnostic.help}"] if diagnostic.help else []
        super().__init__("\n".join(lines))
        self.diagnostics = diagnostics


def read_scenarios(skill: Skill, sources: Sources) -> list[Scenario]:
    """Return the scenarios in `sources`, or raise `ScenarioError` with all of their errors."""
    scenarios: list[Scenario] = []
    diagnostics: list[Diagnostic] = []
    for path in sorted(filter(SCENARIO_FILE.fullmatch, sources.iter_paths())):
        try:
            if file := sources.read(path):
                stem = path.removeprefix("tests/").rpartition(".")[0]
                reader = _ScenarioReader(skill, Document(file, diagnostics))
                scenarios += reader.iter_scenarios(stem)
        except ParseError as error:
            diagnostics.append(error.diagnostic)
    if diagnostics:
        raise ScenarioError(diagnostics)
    return scenarios


def list_state_nodes(skill: Skill, document: Document) -> list[tuple[Node, str]]:
    """Return each scalar of the scenario file `document` that names a state, with its path."""
    reader = _ScenarioReader(skill, document)
    list(reader.iter_scenarios(""))
    return reader.state_nodes


class _ScenarioReader:
    def __init__(self, skill: Skill, document: Document) -> None:
        self.skill = skill
        self.document = document
        self.state_nodes: list[tuple[Node, str]] = []

    def iter_scenarios(self, stem: str) -> Iterator[Scenario]:
        nodes = self.list_items(self.document.root)
        for number, node in enumerate(nodes, 1):
            if (fields := self.read_fields(node, SCENARIO_KEYS)) is None:
                continue
            if not (steps := self.list_items(fields.get("steps"))):
                self.document.report("missing-key", node, 'a scenario needs "steps"')
            default_name = f"{stem} {number}" if len(nodes) > 1 else stem
            yield Scenario(
                self.read_value(fields, "name") or default_name,
                self.document.get_span(node),
                self.read_value(fields, "context") or {},
                [step for step in map(self.read_step, steps) if step],
            )

    def read_step(self, node: Node) -> ScenarioStep | None:
        if (fields := self.read_fields(node, STEP_KEYS)) is None:
            return None
        if "choice" in fields and fields.keys() & {"signal", "payload"}:
            message = "a choice decides the signal and the payload, so it takes neither"
            self.document.report("invalid-value", fields["choice"], message)
        elif "region" in fields and "choice" not in fields:
            message = '"region" says where a "choice" is made, so it needs one'
            self.document.report("invalid-value", fields["region"], message)
        elif ACTION_KEYS.isdisjoint(self.document.get_entries(node)) and [*fields] != ["expect"]:
            message = 'a step needs "signal", "choice", "child" or "advance"'
            self.document.report("missing-key", node, message)
        answers = {
            kind: [self.read_answer(key, item) for item in self.list_items(fields[key])]
            for kind, key in ANSWER_KEYS.items()
            if key in fields
        }
        return ScenarioStep(
            self.document.get_span(node),
            self.read_value(fields, "signal"),
            self.read_value(fields, "payload") or {},
            self.read_value(fields, "choice"),
            answers,
            self.read_expectation(fields["expect"]) if "expect" in fields else {},
            self.read_state(fields["region"]) if "region" in fields else None,
            list(map(self.read_child, self.list_items(fields.get("child")))),
            self.read_duration(fields["advance"]) if "advance" in fields else 0,
            list(map(self.read_path, self.list_items(fields.get("changed_files")))),
            list(map(self.read_path, self.list_items(fields.get("restored_files")))),
        )

    def read_child(self, node: Node) -> ChildEnd:
        fields = self.read_shorthand(node, "outcome", CHILD_KEYS)
        return ChildEnd(
            self.read_answer("child", fields["outcome"]) if "outcome" in fields else "success",
            self.read_value(fields, "context") or {},
            self.read_state(fields["state"]) if "state" in fields else None,
        )

    def read_shorthand(self, node: Node, key: str, kinds: dict[str, str]) -> dict[str, Node]:
        """As `read_fields`, but a string stands for a map with only `key`."""
        is_shorthand = self.document.get_kind(node) == "STRING"
        return {key: node} if is_shorthand else self.read_fields(node, kinds) or {}

    def read_duration(self, node: Node) -> int:
        """Return the duration in `node` in milliseconds."""
        if match := DURATION.fullmatch(node.value):
            return round(float(match[1]) * UNIT_MS[match[2]])
        help = "write one number and a unit (s, m, h or d), such as 90m"
        self.document.report("invalid-value", node, f'"{node.value}" is not a duration', help)
        return 0

    def read_path(self, node: Node) -> str:
        if not self.has_kind(node, ["STRING"]):
            return ""
        path = normalize_relative_path(node.value)
        if not path or path.casefold().partition("/")[0] == STATE_DIRECTORY:
            message = f'"{node.value}" is not the path of a file in the workspace'
            self.document.report("invalid-value", node, message)
        return path or ""

    def read_answer(self, key: str, node: Node) -> Any:
        value, allowed = self.document.to_data(node), ANSWER_VALUES.get(key)
        if self.has_kind(node, STEP_KEYS[key].split()[:1]) and allowed and value not in allowed:
            help = format_suggestion(value, allowed, "write one of " + ", ".join(allowed))
            self.document.report("invalid-value", node, f'"{value}" cannot be a {key}', help)
        return value

    def read_expectation(self, node: Node) -> dict[str, Any]:
        fields = self.read_shorthand(node, "state", EXPECT_KEYS)
        expect = {key: self.read_value(fields, key) for key in fields}
        if "state" in fields:
            expect["state"] = self.read_state(fields["state"])
        if "states" in fields:
            items = self.list_items(fields["states"])
            expect["states"] = [self.read_state(n) for n in items if self.has_kind(n, ["STRING"])]
        if "deliverables" in fields:
            for _, text in self.document.get_entries(fields["deliverables"]).values():
                self.has_kind(text, ["STRING"])
        return expect

    def read_state(self, node: Node) -> str:
        name: str = node.value
        states = self.skill.states_by_path
        paths = [name] if name in states else [p for p in states if states[p].name == name]
        if len(paths) > 1:
            help: str | None = "write one of " + ", ".join(paths)
            self.document.report("unknown-state", node, f'several states are named "{name}"', help)
        elif not paths:
            help = format_suggestion(name, states)
            self.document.report("unknown-state", node, f'no state is named "{name}"', help)
        self.state_nodes.append((node, paths[0] if len(paths) == 1 else name))
        return paths[0] if paths else name

    def list_items(self, node: Node | None) -> list[Node]:
        if node is None:
            return []
        return list(node.value) if self.document.get_kind(node) == "_LIST" else [node]

    def read_value(self, fields: dict[str, Node], key: str) -> Any:
        return self.document.to_data(fields[key]) if key in fields else None

    def has_kind(self, node: Node, kinds: Collection[str]) -> bool:
        if self.document.get_kind(node) in kinds:
            return True
        expected = " or ".join(KIND_NAMES[kind] for kind in kinds)
        self.document.report("wrong-type", node, f"this must be {expected}")
        return False

    def read_fields(self, node: Node, kinds_by_key: dict[str, str]) -> dict[str, Node] | None:
        """Return the values of `node` whose key and type `kinds_by_key` allows; None if no map."""
        if not self.has_kind(node, ["_MAP"]):
            return None
        fields = {}
        for name, (key, value) in self.document.get_entries(node).items():
            if name not in kinds_by_key:
                fallback = "the keys here are " + ", ".join(kinds_by_key)
                help = format_suggestion(name, kinds_by_key, fallback)
                if kinds_by_key is STEP_KEYS and name in EXPECT_KEYS:
                    help = 'put it under "expect"'
                self.document.report("unknown-key", key, f'"{name}" is not a key here', help)
            elif self.has_kind(value, kinds_by_key[name].split()):
                fields[name] = value
        return fields
