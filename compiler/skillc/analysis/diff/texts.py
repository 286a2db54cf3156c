"""Compares the wording of prompts and descriptions, which never breaks or weakens a skill."""

from collections.abc import Iterator, Mapping
from difflib import unified_diff

from ... import ir
from .results import Change

# A state, a signal, and what the text is.
type Location = tuple[str | None, str | None, str]


def diff_lines(old: str, new: str) -> list[str]:
    """Return the hunks of a unified diff from `old` to `new`, with one line of context."""
    return list(unified_diff(old.splitlines(), new.splitlines(), lineterm="", n=1))[2:]


def _iter_field_descriptions(
    prefix: str, fields: Mapping[str, ir.Field]
) -> Iterator[tuple[str, str | None]]:
    for name, field in fields.items():
        yield f"the description of {prefix}{name}", field.description
        yield from _iter_field_descriptions(f"{prefix}{name}.", field.fields or {})
        if field.items:
            yield from _iter_field_descriptions(prefix, {f"{name}[]": field.items})


def _collect_texts(skill: ir.Skill) -> dict[Location, str]:
    """Return each text that `skill` can have, besides prompts. Those of alternatives are joined."""
    entries: list[tuple[Location, str | None]] = [
        ((None, None, "the description"), skill.description)
    ]
    for path, state in skill.states_by_path.items():
        entries.append(((path, None, "the description"), state.description))
    for each in skill.iter_transitions():
        fields = each.payload_contract.fields if each.payload_contract else {}
        texts = [("the description", each.description), ("guard_message", each.guard_message)]
        texts += _iter_field_descriptions("payload.", fields)
        entries += (((each.owner, each.signal, subject), text) for subject, text in texts)
    grouped: dict[Location, set[str]] = {}
    for location, text in entries:
        grouped.setdefault(location, set()).update([text.strip()] if text else [])
    return {location: "\n".join(sorted(texts)) for location, texts in grouped.items()}


def compare_descriptions(old: ir.Skill, new: ir.Skill) -> Iterator[Change]:
    """Yield each reworded description or `guard_message` of something that both versions have."""
    before = _collect_texts(old)
    for location, text in _collect_texts(new).items():
        if location in before and before[location].split() != text.split():
            state, signal, subject = location
            lines = diff_lines(before[location], text)
            yield Change("description", state, f"{subject} has changed", signal=signal, diff=lines)
