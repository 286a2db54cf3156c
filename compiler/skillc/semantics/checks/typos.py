"""Finds free-text names that are one edit away from a known name."""

from collections.abc import Collection, Iterable, Iterator

from skillrt.engine.checks import list_observed_fields

from ... import ir
from ...base.diagnostics import (
    Diagnostic,
    Span,
    create_error,
    create_suggestion,
    create_warning,
    is_one_edit_apart,
)
from ...ir.queries import iter_read_paths

# The names that published skills use. A harness's own names are allowed too.
COMMON_TOOLS = """
    ask_question find_by_name grep_search list_dir read_url_content replace_file_content
    run_command search_web view_file write_to_file
""".split()


def _find_intended_name(name: str, known: Collection[str]) -> str | None:
    if name in known or len(name) < 4:
        return None
    return next((other for other in sorted(known) if is_one_edit_apart(name, other)), None)


def _check_names(
    names: Iterable[str], known: Collection[str], span: Span, kind: str
) -> Iterator[Diagnostic]:
    for name in names:
        if intended := _find_intended_name(name, known):
            message = f'no {kind} is named "{name}"'
            yield create_warning(
                "unknown-name", span.find(name), message, create_suggestion(name, intended)
            )


def check_typos(skill: ir.Skill) -> Iterator[Diagnostic]:
    if "fixed_context" in skill.spans:
        keys = {*skill.context_keys, *skill.default_context}
        yield from _check_names(
            skill.fixed_context, keys, skill.spans["fixed_context"], "context key"
        )
    triggers = {"STATE_TRANSITION", *(transition.signal for transition in skill.iter_transitions())}
    for projection in skill.deliverable_projections:
        if projection.trigger_on:
            yield from _check_names(
                projection.trigger_on, triggers, projection.spans["trigger_on"], "signal"
            )
    for state in skill.states_by_path.values():
        if state.tools:
            names = (tool.partition("(")[0] for tool in state.tools)
            yield from _check_names(names, COMMON_TOOLS, state.spans["tools"], "tool")


def check_observed_fields(skill: ir.Skill) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each guard that reads the sender's fields instead of observed ones."""
    for transition in skill.iter_transitions():
        observe, guard = transition.observe, transition.guard
        if observe and len(observe.command) == 1 and " -" in observe.command[0]:
            message = "this whole text would be taken for the program's name"
            help = "make each argument an item of its own: [pytest, -q]"
            yield create_warning("invalid-value", observe.spans["command"], message, help)
        if not observe or not guard or observe.json:
            continue
        facts = list_observed_fields(observe.junit)
        fields = {
            path[1] for path in iter_read_paths(guard.tree) if path[0] == "payload" and path[1:]
        }
        typos = {
            field: intended
            for field in sorted(fields)
            if (intended := _find_intended_name(field, facts))
        }
        for field, intended in typos.items():
            message = f'the command gives no "{field}", so the agent would supply it'
            yield create_error(
                "unobserved-field", guard.span.find(field), message, f'write "{intended}"'
            )
        others_read_them = transition.guardFunction or transition.judgment
        if fields and fields.isdisjoint(facts) and not typos and not others_read_them:
            message = "this guard reads only what the agent sends, and nothing that is observed"
            help = f"the command gives {' and '.join(sorted(facts))}; junit or json adds more"
            yield create_warning("unobserved-field", guard.span, message, help)
