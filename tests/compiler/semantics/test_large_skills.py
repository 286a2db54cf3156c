"""Diagnostics and resolved values that large skills compute by an index or within a bound."""

import json

from skillc.base.diagnostics import SpellChecker
from skillc.pipeline import resolve_skill
from skillc.sources import Sources


def resolve_states(states, **keys):
    manifest = {"name": "demo", "initial_state": next(iter(states)), "states": states, **keys}
    return resolve_skill(Sources("", {"skill.yaml": json.dumps(manifest)}))


def test_suggestions_stop_at_the_comparison_limit_except_for_a_repeated_name(monkeypatch):
    monkeypatch.setattr(SpellChecker, "MAX_COMPARISONS", 1)
    targets = {"FIRST": "SECOMD", "SECOND": "THIRT", "THIRD": "SECOMD"}
    result = resolve_states(
        {name: {"transitions": {"GO": target}} for name, target in targets.items()}
    )
    suggestion = 'did you mean "SECOND"?'
    expected = [suggestion, "declare it under states", suggestion]
    assert [diagnostic.help for diagnostic in result.diagnostics] == expected


def test_visible_keys_have_the_order_of_their_declaration():
    state = {"context_scope": ["w", "b", "a", "unknown"], "on_enter": [{"assign": {"w": 1}}]}
    skill = resolve_states({"A": state}, context_keys=["a", "hidden", "_always", "b"]).skill
    assert skill.states["A"].visible_keys == ("a", "_always", "b", "w")


def test_only_the_actions_in_a_loop_are_reported():
    action = {"kind": "path_exists", "path": "a", "on_success": "GO", "on_failure": "GO"}
    targets = {"BEFORE": "FIRST", "FIRST": "SECOND", "SECOND": "FIRST"}
    states = {"START": {"transitions": {"GO": "BEFORE"}}}
    states |= {
        name: {"runtime_action": action, "transitions": {"GO": target}}
        for name, target in targets.items()
    }
    result = resolve_states(states)
    loop = [result.partial_skill.states[name] for name in ("FIRST", "SECOND")]
    assert [diagnostic.span for diagnostic in result.diagnostics] == [
        state.spans["runtime_action"] for state in loop
    ]


def test_error_at_the_end_of_a_long_inline_prompt_has_its_position():
    prompt = "line {{context.a}}\n" * 2000 + "{{unknown_helper 1}}"
    (error,) = resolve_states({"A": {"prompt": prompt}}).diagnostics
    assert (error.code, error.span.text) == ("unknown-helper", "unknown_helper")
