"""Names the states and signals of imported steps."""

import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence

from .model import END_STATE, Passage, Step

MAX_WORD_COUNT = 2
MAX_NAME_LENGTH = 24
_FILLER_WORDS = frozenset(
    "A AN THE TO OF FOR AND OR WITH IN ON AT BY FROM YOUR ALL ANY IS IT IF THAT THIS".split()
)
# A state with one of these names would end the run, or be an end with an outcome.
_RESERVED_NAMES = frozenset(
    "DONE COMPLETE COMPLETED SUCCESS ERROR FAILED BLOCKED ABORTED CANCELLED REJECTED TERMINAL"
    " BYPASS_DETECTED".split()
)


def create_steps(
    passages: Sequence[Passage], previous_states: Mapping[int, str], taken_names: Collection[str]
) -> list[Step]:
    """Return a step for each of `passages`, in a chain that leads to the end state.

    `previous_states` maps a passage's index to its state in an earlier import, whose name is kept.
    No new name is one of `taken_names`.
    """
    previous_names = (name for state in previous_states.values() for name in state.split("."))
    used = {*_RESERVED_NAMES, *taken_names, *previous_names}
    states: list[str] = []
    phase_name = ""
    for index, passage in enumerate(passages):
        previous_phase, _, name = previous_states.get(index, "").rpartition(".")
        if passage.phase is None:
            phase_name = ""
        elif index == 0 or passages[index - 1].phase != passage.phase:
            is_free = previous_phase and not any(s.startswith(f"{previous_phase}.") for s in states)
            phase_name = previous_phase if is_free else _create_name(passage.phase, index, used)
        name = name or _create_name(passage.title, index, used)
        states.append(f"{phase_name}.{name}" if phase_name else name)
    return [
        Step(state, f"{state.rpartition('.')[2]}_DONE", next_state, passage)
        for state, next_state, passage in zip(
            states, [*states[1:], END_STATE], passages, strict=True
        )
    ]


def _create_name(title: str, index: int, used: set[str]) -> str:
    """Return a short name for `title` that is not in `used`, and add it to `used`."""
    unaccented = re.sub("[\u0300-\u036f'’]", "", unicodedata.normalize("NFKD", title))
    words = [
        word
        for word in re.findall("[A-Z0-9]+", unaccented.upper())
        if word not in _FILLER_WORDS and not word[0].isdigit()
    ] or ["STEP", str(index + 1)]
    names = [
        "_".join(words[:count])[:MAX_NAME_LENGTH].rstrip("_")
        for count in (MAX_WORD_COUNT, MAX_WORD_COUNT + 1)
    ]
    name = next((name for name in names if name not in used), f"{names[0]}_{index + 1}")
    while name in used:
        name += "_STEP"
    used.add(name)
    return name
