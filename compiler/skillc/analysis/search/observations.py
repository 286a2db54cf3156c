"""The context that an observed command needs for its arguments, and the types of its facts."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from skillrt.base.json_types import JsonObject
from skillrt.effects import EffectError
from skillrt.effects.observation import ArgumentWriter
from skillrt.engine.chart import Transition
from skillrt.engine.checks import list_observed_fields
from skillrt.expressions import js
from skillrt.templates.render import render

from ... import ir
from ...ir.queries import Path
from ...semantics.infer import iter_transition_hints
from ...syntax.template import iter_root_paths
from ..logic.clauses import FAIL, PASS, Clause, create_field_clause
from ..logic.domains import is_length
from ..logic.edits import FILLER

FACT_TYPES_HELP = "a command gives exit_code and counts as whole numbers from 0, and output as text"


def get_observed_fields(observe: ir.Observe) -> frozenset[str] | None:
    """Return the payload fields that `observe` supplies, or None if its report can supply any."""
    return None if observe.json else frozenset(list_observed_fields(observe.junit))


def is_valid_fact(name: str, value: Any) -> bool:
    return isinstance(value, str) if name == "output" else is_length(value)


@lru_cache
def _create_fact_rule(name: str) -> Clause:
    return create_field_clause(("payload", name), lambda value: is_valid_fact(name, value))


def list_fact_rules(observe: ir.Observe, readers: Iterable[ir.Transition]) -> list[Clause]:
    """Return the type rule of each fact of `observe` that one of `readers` reads."""
    hints = (path for each in readers for path, _ in iter_transition_hints(each))
    read_fields = {("exit_code",), *(path[1:2] for path in hints if path[0] == "payload")}
    return [
        _create_fact_rule(name)
        for name in sorted(list_observed_fields(observe.junit))
        if {(name,), ()} & read_fields
    ]


def find_argument_error(transition: Transition | None, context: JsonObject) -> str | None:
    """Return why `context` cannot supply the arguments of the command of `transition`, if so."""
    if not (specification := transition and transition.observe):
        return None
    try:
        for part, source in zip(specification["command"], specification["shown"], strict=True):
            if not isinstance(part, str):
                render(part, {"context": context, "skillDir": "/"}, ArgumentWriter(source))
    except (EffectError, js.JsError) as error:
        return str(error)
    return None


class ArgumentRule(Clause):
    """A rule on the context from before the signal, which no payload can therefore satisfy."""


def iter_argument_rules(observe: ir.Observe) -> Iterator[ArgumentRule]:
    """Yield the rules that the context must satisfy for the command of `observe` to start."""
    for argument in observe.arguments:
        text, is_first = "", True
        for part in argument.nodes:
            if isinstance(part, str):
                text += part
                continue
            if _get_variable_keys(part) == ("skillDir",):
                text += "/"
                continue
            path = _get_plain_path(part)
            may_be_leading = not text.strip("-")
            if path:
                yield _create_value_rule(path, may_be_leading and is_first)
            if not path or (may_be_leading and not is_first):
                printed_parts = tuple(_iter_printed_parts([part]))
                yield from _iter_opaque_rules(argument._replace(nodes=printed_parts))
            is_first = False


def _get_variable_keys(part: ir.Output | ir.Block) -> Path:
    match part:
        case ir.Output(ir.Variable(keys, parent_count=0, is_data=False)):
            return keys
    return ()


def _get_plain_path(part: ir.Output | ir.Block) -> Path | None:
    path = _get_variable_keys(part)
    return path if len(path) > 1 and path[0] == "context" else None


def _iter_printed_parts(
    parts: Sequence[str | ir.Output | ir.Block],
) -> Iterator[str | ir.Output | ir.Block]:
    """Yield `parts` without the conditions of `if` and `unless`, which accept any value."""
    for part in parts:
        if isinstance(part, ir.Block) and part.is_conditional:
            yield from _iter_printed_parts([*part.body, *part.inverse])
        else:
            yield part


@lru_cache(maxsize=1024)
def _create_value_rule(path: Path, is_leading: bool) -> ArgumentRule:
    def test(payload: JsonObject, context: JsonObject, leaf: str) -> bool:
        writer = ArgumentWriter("")
        writer.text("" if is_leading else FILLER)
        try:
            writer.raw(js.find(context, *path[1:]))
        except EffectError:
            return False
        return True

    rule = ArgumentRule(test, [path])
    rule.subject, rule.probe, rule.possible = path, test, PASS | FAIL
    rule.literals = [FILLER, "--option"]
    return rule


def _iter_opaque_rules(argument: ir.Template) -> Iterator[ArgumentRule]:
    """Yield a rule that always passes for each key in `argument`, so no proof samples that key."""
    for path, _ in iter_root_paths(argument):
        if path[:1] == ("context",):
            rule = ArgumentRule(lambda payload, context, leaf: True, [path])
            rule.term, rule.possible = argument.text, PASS | FAIL
            yield rule
