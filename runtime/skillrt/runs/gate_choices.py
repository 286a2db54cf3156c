"""Maps a person's choice at a human gate to the signals that it allows. The module is pure.

`answers` in the manifest decides exactly. Without it, options are paired with signals by name.
The English words below only recognise conventional names: text outside them is asked again.
"""

from collections.abc import Sequence
from unicodedata import normalize

from ..base.json_types import JsonObject
from ..engine.chart import State

APPROVED, REJECTED, RESPONSE = "USER_APPROVED", "USER_REJECTED", "USER_RESPONSE"
SIGNALS_BY_APPROVAL = {True: APPROVED, False: REJECTED}
APPROVAL_VERBS = frozenset("approve approved accept accepted confirm confirmed proceed".split())
APPROVAL_WORDS = APPROVAL_VERBS | {"yes", "pass"}
REJECTION_WORDS = frozenset(
    "no reject rejected deny denied decline declined block cancel abort stop".split()
)
# These two sets only ever withhold an approval.
NEGATION_WORDS = REJECTION_WORDS | set(
    "not never cannot don't can't won't but unless if wait hold later".split()
)
REWORK_WORDS = frozenset("request rework revise redo retry change changes fix drop discard".split())
# What may follow a yes or a no in free text. Any other word could change its meaning.
NEUTRAL_WORDS = frozenset("it this that please now thanks thank you recommended".split())
ASSENT_WORDS = NEUTRAL_WORDS | set(
    "go ahead on carry continue looks good great ok okay lgtm and ship".split()
)
STEM_LENGTH = 5


def split_words(text: str) -> list[str]:
    """Return the words of `text`, without case, spacing or punctuation."""
    folded = normalize("NFKC", text).casefold().replace("’", "'")
    words = "".join(char if char.isalnum() or char == "'" else " " for char in folded).split()
    return [word.strip("'") for word in words] or [folded.strip()]


def find_option(gate: JsonObject, answer: str) -> str | None:
    """Return the option that `answer` is, word for word."""
    options: list[str] = gate.get("options") or []
    if answer.strip() in options:
        return answer.strip()
    words = split_words(answer.strip().lower().removesuffix("(recommended)"))
    matches = [
        option
        for option in options
        if split_words(option) == words and ("?" in option or "?" not in answer)
    ]
    return matches[0] if len(matches) == 1 else None


def is_assent(text: str) -> bool:
    """Whether `text` holds nothing but agreement and thanks."""
    return "?" not in text and set(split_words(text)) <= APPROVAL_WORDS | ASSENT_WORDS


def list_offered_signals(leaf: State) -> list[str]:
    """Return the signals that `leaf` and its ancestors take."""
    return list(dict.fromkeys(signal for state in leaf.iter_ancestors() for signal in state.on))


def get_gate_signals(leaf: State) -> list[str]:
    """Return the signals that need an answer: the state's own, and inherited ones that an answer
    stands for. A gate that has neither holds every signal.
    """
    answers = (leaf.human_gate or {}).get("answers", {}).values()
    names = {*leaf.on, APPROVED, REJECTED, RESPONSE, *(answer["signal"] for answer in answers)}
    offered = list_offered_signals(leaf)
    return [signal for signal in offered if signal in names] or offered


def accepts_free_text(gate: JsonObject) -> bool:
    return not gate.get("answers") and (
        gate["type"] == "text" or (gate["type"] == "choice" and not gate.get("options"))
    )


def interpret_choice(gate: JsonObject, signals: Sequence[str], text: str) -> JsonObject | None:
    """Return `{choice, approved}` with `signal` or `barred`, or None if `text` is ambiguous."""
    option, options = find_option(gate, text), gate.get("options", ())
    if answers := gate.get("answers"):
        if option is None:
            return None
        meanings = {APPROVED: True, REJECTED: False}
        approved = meanings.get(answers[option]["signal"], _classify_option(option))
        return {"choice": option, "approved": approved, **answers[option]}
    approved = _classify_option(option) if option else _classify_text(text)
    if option is None and approved is not None and options:
        # A bare yes or no stands for an option only if exactly one option says the same.
        matches = [each for each in options if _classify_option(each) is approved]
        is_undecidable = any(_get_barred_signals(gate, signals, each) is None for each in options)
        has_signal = not matches and (SIGNALS_BY_APPROVAL[approved] in signals or is_undecidable)
        if len(matches) != 1 and not has_signal and not accepts_free_text(gate):
            return None
        option = matches[0] if len(matches) == 1 else None
    if option:
        barred = _get_barred_signals(gate, signals, option)
        if barred is None:
            return None
        return {"choice": option, "approved": approved, **({"barred": barred} if barred else {})}
    approvals = _get_approval_signals(gate, signals, set())
    if approved:
        barred = [signal for signal in signals if _is_rejection_signal(signal)]
    elif approved is False:
        barred = [APPROVED, *approvals]
    elif not accepts_free_text(gate):
        return None
    else:
        # Text may take a gate's only way out, but cannot pick the approval among several.
        is_negative = split_words(text)[0] in NEGATION_WORDS
        can_approve = gate["type"] == "text" and len(signals) == 1 and not is_negative
        barred = [] if can_approve else [APPROVED, *_get_approval_signals({}, signals, set())]
    barred = list(dict.fromkeys(barred))
    return {"choice": text, "approved": approved, **({"barred": barred} if barred else {})}


def _split_label(option: str) -> list[str]:
    """An aside in parentheses is no part of an option's meaning."""
    return split_words(option.partition("(")[0] or option)


def _starts_with_approval(words: list[str]) -> bool:
    """The word "pass" approves only on its own: "pass on this" declines."""
    return words[0] in APPROVAL_WORDS and (words[0] != "pass" or len(words) == 1)


def _classify_option(option: str) -> bool | None:
    words = _split_label(option)
    if words[0] in REJECTION_WORDS:
        is_determiner = words[0] == "no" and len(words) > 1 and option[2:3] == " "
        return None if is_determiner and option[3:4].isalpha() else False
    return True if _starts_with_approval(words) and NEGATION_WORDS.isdisjoint(words) else None


def _classify_text(text: str) -> bool | None:
    words = split_words(text)
    if _starts_with_approval(words) and is_assent(text):
        return True
    is_rejection = words[0] in REJECTION_WORDS and set(words) <= REJECTION_WORDS | NEUTRAL_WORDS
    return False if is_rejection and "?" not in text else None


def _is_rejection_signal(signal: str) -> bool:
    return bool({"reject", "rejected", "denied", "declined"}.intersection(split_words(signal)))


def _get_approval_signals(gate: JsonObject, signals: Sequence[str], paired: set[str]) -> list[str]:
    """If no name says which signal approves, it is an approval gate's first."""
    positive = [each for each in signals if NEGATION_WORDS.isdisjoint(split_words(each))]
    named = [each for each in positive if APPROVAL_VERBS.intersection(split_words(each))]
    if named or gate.get("type") != "approval":
        return named
    first = next((each for each in positive if REWORK_WORDS.isdisjoint(split_words(each))), None)
    return [first] if first and first != RESPONSE and first not in paired else []


def _pair_signals(option: str, signals: Sequence[str]) -> set[str]:
    """Return the signals whose names share the most word stems with `option`."""
    approvals = _get_approval_signals({}, signals, set())
    approved, words = _classify_option(option), _split_label(option.replace("-", ""))
    if approved is False and (rejections := set(filter(_is_rejection_signal, signals))):
        candidates, default = [each for each in signals if each not in approvals], rejections
    elif approved and approvals:
        candidates, default = approvals, set(approvals)
    else:
        candidates, default = [each for each in signals if each not in approvals], set()
    # "Do not ship" must not be paired with SHIP.
    if not NEGATION_WORDS.isdisjoint(words):
        words = words[:1]
    stems = {word[:STEM_LENGTH] for word in words}
    scores = {
        signal: len(stems & {word[:STEM_LENGTH] for word in split_words(signal)})
        for signal in candidates
    }
    best_score = max(scores.values(), default=0)
    return {each for each in candidates if scores[each] == best_score} if best_score else default


def _get_barred_signals(gate: JsonObject, signals: Sequence[str], option: str) -> list[str] | None:
    """Return the signals of other options, and the approval unless `option` gives it.

    Return None if `option` is one of several of which any may be the approving one.
    """
    options: list[str] = gate["options"]
    pairs = {each: _pair_signals(each, signals) for each in options}
    paired = set().union(*pairs.values())
    approvals = _get_approval_signals(gate, signals, paired)
    approving = [each for each in options if _classify_option(each)]
    if not approving:
        unpaired = [each for each in options if not pairs[each]]
        reserved_words = NEGATION_WORDS | REWORK_WORDS
        approving = [each for each in unpaired if reserved_words.isdisjoint(_split_label(each))]
        # While a signal is left that no negative option explains, one of these stands for it.
        spare_count = len(set(signals) - paired - {RESPONSE, *approvals})
        negative_count = len(unpaired) - len(approving)
        has_refusing_option = gate["type"] == "approval" or spare_count > negative_count
        if approvals and has_refusing_option and len(approving) > 1 and option in approving:
            return None
    barred = paired - pairs[option] - {RESPONSE}
    if option not in approving:
        barred |= {APPROVED, *approvals}
    elif _classify_option(option):
        barred |= set(filter(_is_rejection_signal, signals))
    return sorted(barred)
