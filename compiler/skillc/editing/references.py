"""Finds every position that names a state: in the manifest, expressions, templates, scenarios."""

from collections.abc import Iterator
from typing import NamedTuple

from yaml import Node, ScalarNode, SequenceNode

from .. import ir
from ..analysis.testing.scenario_file import SCENARIO_FILE, list_state_nodes
from ..base.diagnostics import Diagnostic, Span, collect_errors
from ..ir import ast
from ..ir.queries import is_name, iter_scoped_nodes, ungroup
from ..semantics.checks.expressions import iter_expressions
from ..sources import Sources
from ..syntax.template import iter_template_values
from ..syntax.yaml_nodes import Document

# The variables of expressions and templates whose value is a state's path.
STATE_VARIABLES = ("state", "currentState", "current_state")


class Reference(NamedTuple):
    """`text` names the state at `path`, which may not exist. It is a suffix of `path`.

    `span` covers `text`, or the whole scalar if that spells `text` with escapes. A name that is
    resolved among the substates of one state has that state's path in `parent`.
    """

    span: Span
    text: str
    path: str
    parent: str | None = None
    is_declaration: bool = False

    def iter_segments(self) -> Iterator[tuple[Span, str]]:
        """Yield the span of each dotted segment of `text`, with the path of its state."""
        if self.span.text != self.text:
            yield self.span, self.path
            return
        prefix, start = self.path.removesuffix(self.text), 0
        for name in self.text.split("."):
            end = start + len(name)
            span = Span(self.span.file, self.span.start + start, self.span.start + end)
            yield span, prefix + self.text[:end]
            start = end + 1


class Manifest:
    """The YAML nodes of the manifest of `skill`, indexed by the spans in its model."""

    def __init__(self, skill: ir.Skill) -> None:
        self.document = Document(skill.spans[""].file, [])
        self.nodes: dict[Span, Node] = {}
        self.values_by_key: dict[Span, Node] = {}
        pending = [self.document.root]
        while pending:
            node = pending.pop()
            self.nodes[self.document.get_span(node)] = node
            if isinstance(node, SequenceNode):
                pending += node.value
            elif not isinstance(node, ScalarNode):
                for key, value in node.value:
                    self.values_by_key[self.document.get_span(key)] = value
                    pending += [key, value]

    def list_scalars(self, span: Span | None) -> list[Node]:
        """Return the text scalar at `span`, or the text items of the list there."""
        if span is None:
            return []
        node = self.nodes[span]
        nodes = node.value if isinstance(node, SequenceNode) else [node]
        return [each for each in nodes if self.document.get_kind(each) == "STRING"]


def list_references(skill: ir.Skill, sources: Sources, errors: list[Diagnostic]) -> list[Reference]:
    """Return the declarations of the states of `skill`, and the references to them.

    `skill` may be a partial model. A scenario file that cannot be parsed is reported in `errors`.
    """
    references = list(iter_manifest_references(skill))
    references += _iter_literal_references(skill)
    for path in sorted(filter(SCENARIO_FILE.fullmatch, sources.iter_paths())):
        with collect_errors(errors):
            if file := sources.read(path):
                document = Document(file, [])
                for node, state_path in list_state_nodes(skill, document):
                    references.append(_create_reference(document, node, state_path))
    return references


def find_state(references: list[Reference], file_name: str, offset: int) -> tuple[Span, str] | None:
    """Return the span and the path of the state that is named at `offset` of `file_name`."""
    segments = (
        (span, path)
        for reference in references
        if reference.span.file.name == file_name
        for span, path in reference.iter_segments()
    )
    return next((each for each in segments if each[0].start <= offset <= each[0].end), None)


def _create_reference(document: Document, node: Node, path: str) -> Reference:
    span = document.get_span(node)
    # Searching backwards skips an anchor or a tag, which precedes the value.
    start = span.file.text.rfind(node.value, span.start, span.end)
    exact_span = Span(span.file, start, start + len(node.value)) if start >= 0 else span
    return Reference(exact_span, node.value, path)


def iter_manifest_references(skill: ir.Skill) -> Iterator[Reference]:
    """Yield each state's declaration, and the value of each manifest key that takes a state."""
    manifest = Manifest(skill)
    document = manifest.document
    for path, state in skill.states_by_path.items():
        if not state.is_synthetic:
            declaration = _create_reference(document, manifest.nodes[state.spans[""]], path)
            yield declaration._replace(parent=path.rpartition(".")[0], is_declaration=True)
        for node in manifest.list_scalars(state.spans.get("initial_substate")):
            substate_path = f"{path}.{node.value.removeprefix(f'{path}.')}"
            yield _create_reference(document, node, substate_path)._replace(parent=path)
    for span, paths in _iter_resolved_values(skill):
        for node, path in zip(manifest.list_scalars(span), paths, strict=False):
            yield _create_reference(document, node, path)


def _iter_resolved_values(skill: ir.Skill) -> Iterator[tuple[Span | None, ir.Names]]:
    """Yield the span of each value that `semantics.resolve` resolves to paths, and the paths."""
    yield skill.spans.get("initial_state"), (skill.initial_state,)
    for state in skill.states_by_path.values():
        yield state.spans.get("bypass_target"), (state.bypass_target or "",)
    for transition in skill.iter_transitions():
        yield transition.spans.get("target"), (transition.target,)
        if judgment := transition.judgment:
            yield judgment.spans.get("fallback_target"), (judgment.fallback_target or "",)
            if judgment.escalate:
                yield judgment.escalate.spans.get("target"), (judgment.escalate.target,)
    for invariant in skill.invariants:
        yield invariant.spans.get("reach"), (invariant.reach or "",)
        yield invariant.spans.get("only_after"), invariant.only_after
        yield invariant.spans.get("always_can_reach"), invariant.always_can_reach


def _iter_literal_references(skill: ir.Skill) -> Iterator[Reference]:
    """Yield each string that an expression or a template compares with a state variable."""
    literals: list[tuple[Span, str]] = []
    for guard, _, _ in iter_expressions(skill):
        if guard is None:
            continue
        for node in _iter_compared_nodes(guard.tree):
            if isinstance(node, ast.Literal) and isinstance(node.value, str):
                text = node.value.removesuffix(".")  # as in state.startsWith("PARENT.")
                literals.append((guard.span.locate(guard.text, node.start + 1, len(text)), text))
    for template in skill.list_templates():
        for value, _ in iter_template_values(template.nodes):
            if isinstance(value, ir.HelperCall) and any(map(_is_template_state, value.arguments)):
                strings = (each for each in value.arguments if isinstance(each, ir.Constant))
                literals += [(each.span.find(str(each.value)), str(each.value)) for each in strings]
    return (Reference(span, text, text) for span, text in literals if text in skill.states_by_path)


def _is_template_state(value: ir.Value) -> bool:
    keys = value.keys[value.is_data :] if isinstance(value, ir.Variable) else ()
    return len(keys) == 1 and keys[0] in STATE_VARIABLES


def _iter_compared_nodes(tree: ast.Expression) -> Iterator[ast.Expression]:
    """Yield the other operands of each comparison or method call that has a state variable."""
    for node, bound in iter_scoped_nodes(tree):
        match node:
            case ast.Binary(_, left, right):
                operands = [ungroup(left), ungroup(right)]
            case ast.Call(ast.Member(receiver), arguments):
                operands = [ungroup(each) for each in (receiver, *arguments)]
            case _:
                continue
        if any(_is_expression_state(operand, bound) for operand in operands):
            for operand in operands:
                yield from operand.children if isinstance(operand, ast.Array) else [operand]


def _is_expression_state(node: ast.Expression, bound: frozenset[str]) -> bool:
    if isinstance(node, ast.Member):
        return node.key == "state" and is_name(node.owner, *({"event"} - bound))
    return is_name(node, *(set(STATE_VARIABLES) - bound))
