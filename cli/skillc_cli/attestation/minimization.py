"""Removes from attested runs every value that their replay does not depend on.

Payloads and effect results can hold secrets and command output under any name, so nothing is
selected by name. A change is kept if the runs still replay in the same way.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from skillrt.base.json_types import JsonObject, JsonValue
from skillrt.base.redaction import find_tokens, get_secrets, redact_text

from .replay import Replay
from .rerun import describe_rerun_inputs

# The members of effect results that the runtime itself writes, which readers need.
RETAINED_PATHS = frozenset(
    [
        *(("verdict", name) for name in ("band", "decidedBy", "by")),
        ("observation", "facts", "exit_code"),
        ("action", "result", "outcome"),
        ("child", "child_run_id"),
    ]
)
# Bounds the replays that shorten one text. At the limit, the text is withheld whole.
MAX_SHORTENING_ATTEMPTS = 3000


@dataclass(frozen=True, eq=False)
class _Slot:
    """The value `container[key]`. `path` is the same for the corresponding value of each step."""

    container: Any
    key: str | int
    path: tuple[str, ...]

    def iter_children(self) -> Iterator[_Slot]:
        value = self.container[self.key]
        if isinstance(value, dict):
            yield from (_Slot(value, key, (*self.path, key)) for key in value)
        elif isinstance(value, list):
            yield from (_Slot(value, index, (*self.path, "[]")) for index in range(len(value)))


def _iter_roots(runs: Sequence[JsonObject]) -> Iterator[_Slot]:
    for step in (step for run in runs for step in run["steps"]):
        if "payload" in step:
            yield _Slot(step, "payload", ("payload", step.get("signal", "")))
        yield from (_Slot(each, "value", (each["kind"],)) for each in step.get("results", ()))
        yield from (_Slot(each, "choice", ("answer",)) for each in step.get("answers", ()))


def _apply_where_possible[T](
    items: Sequence[T], try_change: Callable[[Sequence[T]], bool]
) -> list[T]:
    """Apply `try_change` to as many of `items` as it accepts, by bisection. Return the others."""
    if not items or try_change(items):
        return []
    if len(items) == 1:
        return list(items)
    halves = items[: len(items) // 2], items[len(items) // 2 :]
    return [item for half in halves for item in _apply_where_possible(half, try_change)]


class Minimizer:
    """Edits `runs` in place. `replay` replays them as they currently are."""

    def __init__(self, runs: Sequence[JsonObject], replay: Callable[[], Replay]) -> None:
        self.runs, self.replay = runs, replay
        baseline = replay()
        self.expected = _summarize(baseline)
        self.skill_text = "\0".join(
            text for run in baseline.runs for text in run.chart.read_sources().values()
        )
        self.slots_by_text: dict[str, list[_Slot]] = defaultdict(list)
        self.placeholders = (f"withheld-{number}" for number in itertools.count(1))

    def minimize(self) -> None:
        self._drop_members()
        self._withhold_texts()

    def _is_equivalent(self, ignore_rerun_inputs: bool = False) -> bool:
        summary = _summarize(self.replay())
        if ignore_rerun_inputs and summary[0] == self.expected[0]:
            self.expected = summary
        return summary == self.expected

    def _drop_members(self) -> None:
        """Delete the members of objects, level by level, and index the texts that remain."""
        level = list(_iter_roots(self.runs))
        while level:
            groups, children = defaultdict[tuple[str, ...], list[_Slot]](list), []
            for slot in level:
                if isinstance(value := slot.container[slot.key], str):
                    self.slots_by_text[value].append(slot)
                for child in slot.iter_children():
                    if isinstance(child.key, int):
                        children.append(child)
                    elif child.path not in RETAINED_PATHS:
                        groups[child.path].append(child)
            kept = _apply_where_possible(list(groups.values()), self._try_dropping)
            level = [*children, *itertools.chain(*kept)]

    def _try_dropping(self, groups: Sequence[list[_Slot]]) -> bool:
        slots = list(itertools.chain(*groups))
        originals = {id(slot.container): (slot.container, dict(slot.container)) for slot in slots}
        for slot in slots:
            del slot.container[slot.key]
        if self._is_equivalent():
            return True
        for container, members in originals.values():
            container.clear()
            container.update(members)
        return False

    def _withhold_texts(self) -> None:
        """Replace each text wherever it occurs, so that equal texts stay equal."""
        texts = [text for text in self.slots_by_text if text not in self.skill_text]
        placeholders = dict(zip(texts, self.placeholders, strict=False))
        remaining_texts = _apply_where_possible(
            texts, lambda batch: self._try_replacing({text: placeholders[text] for text in batch})
        )
        shortened: dict[str, None] = {}
        for text in remaining_texts:
            candidates = (placeholders[text], *shortened)
            if not any(self._try_replacing({text: candidate}) for candidate in candidates):
                shortened[self._shorten(text, placeholders[text])] = None
        secrets = get_secrets() | find_tokens(" ".join(shortened))
        for slot in (slot for text in remaining_texts for slot in self.slots_by_text[text]):
            slot.container[slot.key] = redact_text(slot.container[slot.key], secrets)

    def _try_replacing(self, replacements: dict[str, str]) -> bool:
        slots = [
            (slot, new) for old, new in replacements.items() for slot in self.slots_by_text[old]
        ]
        originals = [slot.container[slot.key] for slot, _ in slots]
        for slot, new in slots:
            slot.container[slot.key] = new
        # A program's output is withheld even if the rerun then cannot compare with it.
        is_output = len(replacements) == 1 and any(
            slot.path[0] not in ("payload", "answer") for slot, _ in slots
        )
        if self._is_equivalent(ignore_rerun_inputs=is_output):
            return True
        for (slot, _), original in zip(slots, originals, strict=True):
            slot.container[slot.key] = original
        return False

    def _shorten(self, text: str, placeholder: str) -> str:
        """Replace `text` by only the characters that a guard needs, by delta debugging."""
        current, attempts = text, itertools.count()
        for filler in ("", "x"):
            size = len(current)
            while size:
                start = 0
                while start < len(current):
                    if next(attempts) > MAX_SHORTENING_ATTEMPTS:
                        return self._force_replacement(text, placeholder)
                    chunk = current[start : start + size]
                    candidate = current[:start] + filler * len(chunk) + current[start + size :]
                    is_replaced = candidate != current and self._try_replacing({text: candidate})
                    current = candidate if is_replaced else current
                    start += 0 if is_replaced and not filler else size
                size //= 2
        return current

    def _force_replacement(self, text: str, placeholder: str) -> str:
        for slot in self.slots_by_text[text]:
            slot.container[slot.key] = placeholder
        self.expected = _summarize(self.replay())
        return placeholder


def _summarize(replay: Replay) -> tuple[JsonValue, JsonValue]:
    """Return what `verify` concludes from `replay`, and the other values that its rerun reads."""
    commands, values = describe_rerun_inputs(replay)
    alternatives = [
        (index, each["owner"], each["index"], each["passed"])
        for index, step in enumerate(replay.steps)
        for entry in step.trace
        for each in entry.get("tried", ())
    ]
    transitions = [step.transitions for step in replay.steps]
    conclusions = len(replay.reasons), replay.overrides, replay.list_output_patterns()
    return (alternatives, transitions, conclusions, commands), values
