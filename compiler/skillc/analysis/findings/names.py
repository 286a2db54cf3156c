"""Finds names that nothing supplies, and signals that a prompt asks for but its state lacks."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from skillrt.engine.context_writes import ANSWER_KEYS
from skillrt.expressions import js

from ... import ir
from ...base.diagnostics import (
    Diagnostic,
    Span,
    create_suggestion,
    create_warning,
    format_suggestion,
    is_one_edit_apart,
)
from ...ir.queries import get_data_path, iter_read_paths, iter_scoped_nodes
from ...semantics.infer import iter_transition_hints
from ...semantics.protection import find_written_keys
from ...syntax.template import iter_root_paths
from ..messages import join_names
from ..queries import group_alternatives, iter_expressions
from .prose import iter_requested_signals

PROMPT_VARIABLES = ("context", "state", "activeStatePath", "manifest", "skillDir")
DELIVERABLE_VARIABLES = """skillName currentState current_state jobId context events transitions
    lastUpdated timestamp skillDir""".split()
# In prose, a key is quoted, or stands after a dot or before a colon.
QUOTED_KEY = re.compile(r"""(?<=[`"'.])[\w$-]+|[\w$-]+(?=:)""")


def find_unknown_names(skill: ir.Skill) -> Iterator[Diagnostic]:
    """Yield the `unknown-name` and `unknown-signal` warnings for `skill`."""
    supplied = _SuppliedKeys(skill)
    for transition in skill.iter_transitions():
        for argument in transition.observe.arguments if transition.observe else ():
            for path, span in iter_root_paths(argument):
                yield from supplied.check_path(path, span)
    states_by_prompt: dict[int, list[ir.State]] = {}
    for state in skill.states_by_path.values():
        for _, expression in iter_expressions(state):
            yield from _check_expression(expression, supplied)
        if state.is_leaf and state.prompt:
            states_by_prompt.setdefault(id(state.prompt), []).append(state)
    for invariant in skill.invariants:
        yield from _check_expression(invariant.always, supplied) if invariant.always else ()
    yield from _check_deliverables(skill, supplied)
    # The signals of each state and its descendants; "" stands for the whole skill.
    signals_by_state: dict[str, set[str]] = defaultdict(set)
    for state in skill.states_by_path.values():
        for owner in ("", *(each.path for each in skill.iter_ancestors(state.path))):
            signals_by_state[owner].update(state.transitions)
    for states in states_by_prompt.values():
        if prompt := states[0].prompt:
            yield from _check_prompt(prompt, states, supplied)
            yield from _check_requested_signals(skill, prompt, states, signals_by_state)


class _SuppliedKeys:
    """The `keys` that `skill` declares or writes. A sender adds others only if it is told to."""

    def __init__(self, skill: ir.Skill) -> None:
        self.skill = skill
        self.keys = {*skill.context_keys, *skill.default_context, *find_written_keys(skill)}
        for state in skill.states_by_path.values():
            for action in (*state.on_enter, *state.on_exit):
                self.keys.update(action.set_context)
            self.keys.update(ANSWER_KEYS if state.human_gate else ())
            for answer in state.human_gate.answers.values() if state.human_gate else ():
                updates = answer.payload.get("contextUpdates")
                self.keys.update(updates if isinstance(updates, dict) else ())
        for transition in skill.iter_transitions():
            for path, _ in iter_transition_hints(transition):
                self.keys.update(path[2:3] if path[:2] == ("payload", "contextUpdates") else ())

    @cached_property
    def mentioned_words(self) -> set[str]:
        """The identifiers in scripts, and the quoted keys in prose about setting the context."""
        skill = self.skill
        code = " ".join(skill.sources.get(path, "") for path in skill.scripts)
        prose = {state.prompt.text for state in skill.states_by_path.values() if state.prompt}
        prose |= {skill.entry.text} if skill.entry else set()
        instructions = " ".join(
            text for text in prose if "contextUpdates" in text or "invoke" in text
        )
        outside_tags = re.sub(r"\{\{.*?\}\}", " ", instructions)
        return {*re.findall(r"[\w$]+", code), *QUOTED_KEY.findall(outside_tags)}

    def check_path(self, path: tuple[str, ...], span: Span) -> Iterator[Diagnostic]:
        if path[:1] != ("context",) or len(path) < 2 or path[1] in self.keys:
            return
        if path[1] not in self.mentioned_words and path[1] not in js.OBJECT_METHODS.split():
            help = format_suggestion(path[1], self.keys, "list it under context_keys")
            yield create_warning("unknown-name", span, f"nothing supplies context.{path[1]}", help)


def _check_expression(guard: ir.Guard, supplied: _SuppliedKeys) -> Iterator[Diagnostic]:
    paths = (path for path in iter_read_paths(guard.tree) if path[0] == "context")
    unknown_keys = {path[1] for path in paths if path[1:]} - supplied.keys
    for tree, bound in iter_scoped_nodes(guard.tree) if unknown_keys else ():
        path = get_data_path(tree, bound) or ()
        if len(path) == 2 and path[0] == "context" and path[1] in unknown_keys:
            unknown_keys.remove(path[1])
            yield from supplied.check_path(path, guard.span.locate(guard.text, tree.start))


def _check_prompt(
    prompt: ir.Template, states: list[ir.State], supplied: _SuppliedKeys
) -> Iterator[Diagnostic]:
    for path, span in iter_root_paths(prompt):
        if path and path[0] not in PROMPT_VARIABLES:
            fallback = "a prompt can use " + ", ".join(PROMPT_VARIABLES)
            help = format_suggestion(path[0], PROMPT_VARIABLES, fallback)
            help = f"write context.{path[0]}" if path[0] in supplied.keys else help
            message = f"nothing supplies {path[0]} to a prompt"
            yield create_warning("unknown-name", span, message, help)
        elif warnings := list(supplied.check_path(path, span)):
            yield from warnings
        elif path[:1] == ("context",) and path[1:]:
            scopes = (state.visible_keys for state in states)
            if all(keys is not None and path[1] not in keys for keys in scopes):
                message = f"context_scope hides context.{path[1]} in {states[0].path}"
                help = "list it under context_scope and context_keys"
                yield create_warning("unknown-name", span, message, help)


def _check_deliverables(skill: ir.Skill, supplied: _SuppliedKeys) -> Iterator[Diagnostic]:
    """Report only typos, because published templates name many keys that a run may never have."""
    templates = (t for each in skill.deliverable_projections for t in (each.body, each.destination))
    for path, span in (item for each in templates if each for item in iter_root_paths(each)):
        is_context = path[:1] == ("context",)
        known = supplied.keys if is_context else {*supplied.keys, *DELIVERABLE_VARIABLES}
        for name in set(path[is_context : is_context + 1]) - known:
            similar_keys = sorted(key for key in known if is_one_edit_apart(name, key))
            if similar_keys and name not in supplied.mentioned_words:
                message = f"nothing supplies {'.'.join(path[: is_context + 1])} to a deliverable"
                help = create_suggestion(name, similar_keys[0])
                yield create_warning("unknown-name", span, message, help)


def _check_requested_signals(
    skill: ir.Skill,
    prompt: ir.Template,
    states: list[ir.State],
    signals_by_state: dict[str, set[str]],
) -> Iterator[Diagnostic]:
    file = prompt.span.file
    # A region's prompt is shown with the others', so it may ask for their signals.
    regions = [a.path for s in states for a in skill.iter_ancestors(s.path) if a.parallel]
    accepted = {signal for state in states for signal in group_alternatives(skill, state.path)}
    accepted |= {signal for path in regions for signal in signals_by_state[path]}
    fallback_help = "it takes " + join_names(sorted(accepted) or ["no signal"], "and")
    for signal, start in iter_requested_signals(prompt.text, skill.name, signals_by_state[""]):
        if signal not in accepted:
            offset = len(file.text) - len(prompt.text) + start
            message = f"this asks for {signal}, which {states[0].path} does not take"
            span = Span(file, offset, offset + len(signal))
            help = format_suggestion(signal, accepted, fallback_help)
            yield create_warning("unknown-signal", span, message, help)
