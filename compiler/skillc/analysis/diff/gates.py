"""Compares the observed commands, scripts, judgments and child skills of two transitions."""

import shlex
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

from skillrt.base.json_types import JsonObject
from skillrt.engine.judgments import DEFAULT_MIN_CONFIDENCE
from skillrt.expressions.guard import format_value

from ... import ir
from ...semantics.details import is_decided_by_expression
from .results import Change

# Judgment keys that change how a verdict is requested, and not the question.
TRANSPORT_KEYS = ("timeout_ms", "total_timeout_ms", "retry_policy")
PRECONDITION_KEYS = ("precondition", "required_context_paths")
ROUTING_KEYS = ("fallback_target", "escalate")
THRESHOLD_KEYS = ("min_probability", "min_confidence")
UNORDERED_KEYS = ("options", "context_paths", "payload_paths", "required_context_paths")


def get_question(judgment: ir.Judgment | None) -> Hashable:
    """Return the type and the whitespace-normalized criterion of `judgment`."""
    return judgment and (judgment.type, " ".join(judgment.criterion.split()))


def normalize_criterion(transition: ir.Transition) -> ir.Transition:
    """Return `transition` with single spaces in its judgment's criterion."""
    if not (judgment := transition.judgment):
        return transition
    criterion = " ".join(judgment.criterion.split())
    return transition._replace(judgment=judgment._replace(criterion=criterion))


def describe_commands(alternatives: Sequence[ir.Transition]) -> list[str | None]:
    """Return the distinct observed commands of `alternatives`, in order."""
    return list(dict.fromkeys(_describe_command(t.observe) for t in alternatives if t.observe))


def strip_unshared_gates(
    alternatives: Sequence[ir.Transition], other: Sequence[ir.Transition]
) -> list[ir.Transition]:
    """Return `alternatives` without the gates that `other` lacks, to compare the guards alone."""
    has_same_commands = describe_commands(alternatives) == describe_commands(other)
    questions = {get_question(each.judgment) for each in other}
    scripts = {each.guardFunction for each in other}

    def strip_judgment(judgment: ir.Judgment | None) -> ir.Judgment | None:
        if judgment is None or is_decided_by_expression(judgment):
            return judgment
        question = ir.Judgment(judgment.spans, judgment.type, judgment.criterion)
        is_shared = get_question(judgment) in questions
        return question._replace(fallback_target=judgment.fallback_target) if is_shared else None

    return [
        each._replace(
            observe=each.observe if has_same_commands else None,
            guardFunction=each.guardFunction if each.guardFunction in scripts else None,
            judgment=strip_judgment(each.judgment),
            invoke=None,
        )
        for each in map(normalize_criterion, alternatives)
    ]


def iter_gate_differences(old: ir.Transition, new: ir.Transition) -> Iterator[Change]:
    """Yield each difference between the gates of `old` and `new`, other than their guards.

    The changes have no state or signal yet.
    """
    commands = _describe_command(old.observe), _describe_command(new.observe)
    yield from _compare_identity("observe", "the observed command", *commands)
    if old.observe and new.observe and old.observe.timeout_ms != new.observe.timeout_ms:
        before, after = old.observe.timeout_ms, new.observe.timeout_ms
        message = f"the command may take {after:g} ms, not {before:g}"
        yield Change("observe", None, message, after < before, after > before)
    yield from _compare_identity("script", "the script", old.guardFunction, new.guardFunction)
    yield from _compare_judgments(old.judgment, new.judgment)
    if old.allow_changes != new.allow_changes:
        message = f"read-only files may {'now' if new.allow_changes else 'no longer'} have changed"
        yield Change("read-only-files", None, message, old.allow_changes, new.allow_changes)
    if old.reenter != new.reenter:
        message = f"it {'now' if new.reenter else 'no longer'} exits and enters its state again"
        yield Change("reenter", None, message, True).mark_undecided()
    yield from _compare_identity("invoke", "the child skill", old.invoke, new.invoke)


def _compare_identity(
    kind: str, subject: str, old: str | None, new: str | None
) -> Iterator[Change]:
    """Yield the addition, removal or replacement of the gate that `old` and `new` identify."""
    if old and new and old != new:
        yield Change(kind, None, f"{subject} is {new}, and was {old}", True).mark_undecided()
    elif bool(old) != bool(new):
        message = f"{subject} {old or new} is {'gone' if old else 'new'}"
        yield Change(kind, None, message, not old, not new)


def _describe_command(observe: ir.Observe | None) -> str | None:
    if observe is None:
        return None
    paths = {"cwd": observe.cwd, "junit": observe.junit, "json": observe.json}
    notes = (f" ({key} {path})" for key, path in paths.items() if path)
    return f"`{shlex.join(observe.command)}`" + "".join(notes)


def _compare_judgments(old: ir.Judgment | None, new: ir.Judgment | None) -> Iterator[Change]:
    # The solver compares criteria that are expressions together with the guards.
    are_expressions = all(each is None or is_decided_by_expression(each) for each in (old, new))
    if not are_expressions:
        texts = (each and '"{}"'.format(" ".join(each.criterion.split())) for each in (old, new))
        yield from _compare_identity("judgment", "the judgment", *texts)
    before, after = (_get_judgment_settings(each) if each else {} for each in (old, new))
    if not (old and new):
        keys = ROUTING_KEYS if are_expressions else ()
        before, after = ({key: side.get(key) for key in keys} for side in (before, after))
    elif old.type == new.type == "predicate" and (
        are_expressions or ("min_probability" in before) != ("min_probability" in after)
    ):
        thresholds = [
            next((key, side.pop(key)) for key in THRESHOLD_KEYS if key in side)
            for side in (before, after)
        ]
        yield from () if are_expressions else [_compare_threshold_kinds(*thresholds)]
    for key in {**before, **after}:
        if before.get(key) != after.get(key):
            yield _compare_judgment_setting(key, before.get(key), after.get(key))


def _compare_judgment_setting(key: str, old: Any, new: Any) -> Change:
    """Return the effect of changing a judgment's `key` from `old` to `new`; None is unset."""
    old_text, new_text = (
        "not set" if value is None else format_value(value) for value in (old, new)
    )
    message = f"the judgment's {key} is {new_text}, and was {old_text}"
    if key in THRESHOLD_KEYS and old is not None and new is not None:
        return Change("judgment", None, message, new > old, new < old)
    if key == "options" and old and new:
        return Change("judgment", None, message, not {*old} <= {*new}, not {*new} <= {*old})
    if key in PRECONDITION_KEYS and None in (old, new):
        return Change("judgment", None, message, old is None, new is None)
    if key == "fallback_target":  # `Simulation` checks where it leads.
        return Change("judgment", None, message, old is not None)
    if key in TRANSPORT_KEYS:
        return Change("judgment", None, message)
    return Change("judgment", None, message, True).mark_undecided()


def _compare_threshold_kinds(old: tuple[str, float], new: tuple[str, float]) -> Change:
    """Return the effect of replacing the threshold `old`, a `(key, value)`, with the other kind.

    A yes with a confidence of c has a probability of at least (1 + c) / 2. The reverse does not
    hold, since a judge may state a lower confidence beside its probability.
    """
    thresholds = dict([old, new])
    confidence, probability = thresholds["min_confidence"], thresholds["min_probability"]
    confidence_passes_more = round((1 + confidence) / 2, 9) < probability
    probability_passes_more = confidence > 0
    message = f"the judgment needs {new[0]} {new[1]:g}, and needed {old[0]} {old[1]:g}"
    message += "; only min_confidence checks a confidence that the judge states"
    if new[0] == "min_probability":
        return Change("judgment", None, message, confidence_passes_more, probability_passes_more)
    return Change("judgment", None, message, probability_passes_more, confidence_passes_more)


def _get_judgment_settings(judgment: ir.Judgment) -> JsonObject:
    """Return every key of `judgment` but its criterion, with defaults filled in and sets sorted."""
    data: JsonObject = ir.to_data(judgment._replace(criterion=""))
    if "min_probability" not in data:
        data.setdefault("min_confidence", DEFAULT_MIN_CONFIDENCE)
    return {key: sorted(value) if key in UNORDERED_KEYS else value for key, value in data.items()}
