"""Finds the signals that English prose tells its reader to send."""

import re
from collections.abc import Collection, Iterator
from signal import Signals

# In characters. They keep the search linear in the text.
MAX_SENTENCE_LENGTH, MAX_LIST_LENGTH = 1000, 4000
QUOTES = r"""[`*"']*"""
SIGNAL = r"(?P<signal>[A-Z][A-Z0-9]*(?:[_.-][A-Z0-9]+)*)(?![\w-])"
NAME = rf"(?P<mark>{QUOTES}){SIGNAL}"
COMMAND = re.compile(rf"(?:skillc|reactive-skills(?:-axi)?) +emit\s+(?P<skill>\S+) +{NAME}")
TOOL_CALL = re.compile(
    r"\breactive_emit_signal\b(?:`?\(\s*(?=[\"'])|(?P<arguments>(?:(?!\. |\n\n)[\s\S]){0,120}?)"
    rf"\bsignal{QUOTES}\s*[:=]?\s*){NAME}"
)
SKILL_ARGUMENT = re.compile(rf"""\bskill\w*{QUOTES}\s*[:=]?\s*[`"']([^`"'\s]+)""")
SENTENCE = re.compile(
    r"(?i:\b(?P<verb>emit|send|fire|raise)\b[*:]*\s+(?:(?:the|an?|either)\s+)?"
    rf"(?:(?P<noun>signal|event)[*:]*\s+)?){NAME}(?=(?P<after>{QUOTES} +\w+)?)"
)
LIST = re.compile(
    r"(?i)\b(?:emit\b(?: (?:exactly )?(?:one|either|any)\b[^.:\n]{0,40})?"
    r"|(?:emit|send) (?:exactly )?(?:one|either|any) [^.:\n]{0,30}signals?\b[^.:\n]{0,20})\**:\**"
)
BULLET = re.compile(
    rf"\s*\n[ \t]*(?:[-*+]|\d+[.)]) +(?:{NAME})?[^\n]*(?:\n[ \t]+(?![-*+\d])\S[^\n]*)*"
)
INLINE_ITEM = re.compile(rf" *(?:[,/|] *)?(?:or +)?{NAME}{QUOTES}")
OTHER_OPTION = re.compile(rf"\bor\s+`{SIGNAL}`")
SENTENCE_END = re.compile(r"[.!?](?:\s|$)|\n\s*(?:\n|[-*#]|\d+\.)|\b(?i:emit)\b|$")
# Each of these ends where the verb begins.
NEGATED_OR_DEFERRED = re.compile(
    r"(?i)\b(?:not|never|don't|cannot|can't|will|would|later|next state|child)\b[^.,;:\n]*$"
)
OTHER_SUBJECT = re.compile(
    r"(?i)(?<![\w`])(?!(?:you|we|agent|and|or|then)\b)[\w`]+\s+"
    r"(?:may|might|can|could|should|must|shall|does|has to|needs to)\s+"
    r"(?:(?:\w+ly|also|then|still|always|sometimes|often|now)\s+)*$"
)
MAYBE_OTHER_SUBJECT = re.compile(
    r"(?i)\b(?:(?:(?:the|an?|your)\s+[\w-]+|it|them)\s+to|they|that|which)\s+$"
)
OTHER_NOUNS = re.compile(r"(?i)\b(?:warning|error|log|line|message|metric|code|header|record)s?$")


def iter_requested_signals(
    text: str, skill: str, signals: Collection[str]
) -> Iterator[tuple[str, int]]:
    """Yield each signal that `text` requests, with its offset. `signals` are those of `skill`."""
    for instruction, names in _iter_instructions(text, skill, signals):
        if not any(_is_preceded_by(p, instruction) for p in (NEGATED_OR_DEFERRED, OTHER_SUBJECT)):
            for name in names:
                if name["signal"] in signals or name["signal"] not in Signals.__members__:
                    yield name["signal"], name.start("signal")


def _is_preceded_by(pattern: re.Pattern[str], instruction: re.Match[str]) -> bool:
    start = instruction.start()
    return bool(pattern.search(instruction.string, max(0, start - 80), start))


def _iter_instructions(
    text: str, skill: str, signals: Collection[str]
) -> Iterator[tuple[re.Match[str], list[re.Match[str]]]]:
    def is_own(name: str | None) -> bool:
        return name is None or name in (skill, ".") or "/" in name

    def is_likely(name: re.Match[str]) -> bool:
        return "_" in name["signal"] or name["signal"] in signals

    def list_options(instruction: re.Match[str]) -> list[re.Match[str]]:
        # "or `HIGH`" may be a field's value.
        start = instruction.end("signal")
        end = SENTENCE_END.search(text, start, instruction.end() + MAX_SENTENCE_LENGTH)
        others = OTHER_OPTION.finditer(text, start, end.start() if end else len(text))
        return [instruction, *filter(is_likely, others)]

    for instruction in COMMAND.finditer(text):
        if is_own(instruction["skill"]):
            yield instruction, list_options(instruction)
    for instruction in TOOL_CALL.finditer(text):
        argument = SKILL_ARGUMENT.search(instruction["arguments"] or "")
        if is_own(argument and argument[1]) and (instruction["mark"] or is_likely(instruction)):
            yield instruction, list_options(instruction)
    for instruction in SENTENCE.finditer(text):
        is_name = instruction["mark"] or is_likely(instruction)  # "Emit JSON" names no signal.
        if is_name and _refers_to_signal(instruction, signals):
            yield instruction, list_options(instruction)
    for instruction in LIST.finditer(text):
        # The items under a bare "Emit:" may be anything that the agent is to print.
        is_choice = " " in instruction[0]
        items = _iter_list_items(text, instruction.end())
        yield (
            instruction,
            [each for each in items if (each["mark"] and is_choice) or is_likely(each)],
        )


def _refers_to_signal(instruction: re.Match[str], signals: Collection[str]) -> bool:
    after = (instruction["after"] or "").lower()
    if (instruction["noun"] or "").lower() == "signal" or after.endswith(" signal"):
        return True
    is_ambiguous = _is_preceded_by(MAYBE_OTHER_SUBJECT, instruction) or OTHER_NOUNS.search(after)
    return instruction["verb"].lower() == "emit" and (
        instruction["signal"] in signals or not is_ambiguous
    )


def _iter_list_items(text: str, start: int) -> Iterator[re.Match[str]]:
    """Yield the names that begin the bullets after `start`, or that follow it on its line."""
    pattern = BULLET if BULLET.match(text, start) else INLINE_ITEM
    indent, stop = None, start + MAX_LIST_LENGTH
    while start < stop and (item := pattern.match(text, start)):
        line = item[0].lstrip(" \t").strip("\r\n")
        depth = len(line) - len(line.lstrip())
        indent, start = depth if indent is None else indent, item.end()
        if depth < indent:
            return
        if item["signal"] and depth == indent:
            yield item
