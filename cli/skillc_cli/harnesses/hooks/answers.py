"""Recognising the user's answer to a human gate among their other input, and recording it."""

from skillrt.base.json_types import JsonObject
from skillrt.runs.gate_choices import (
    APPROVED,
    find_option,
    get_gate_signals,
    interpret_choice,
    is_assent,
    split_words,
)
from skillrt.runs.human_gates import record_decision, withdraw_decision

from .bindings import Binding
from .conversation import Conversation
from .events import Answer
from .messages import describe_question
from .run_access import open_run

MAX_ANSWER_LENGTH = 2000
# These could answer any question, so they do not identify the one that was asked.
GENERIC_ANSWERS = ("yes", "no", "ok", "okay", "continue", "cancel", "skip")

# A bound run, and the path of one of its active states that has a human gate.
type OpenGate = tuple[Binding, str]


def record_prompt_answer(prompt: str, bindings: list[Binding]) -> str:
    """Apply `prompt` to one open gate of `bindings`. Return what the agent must be told, or ""."""
    gates = _list_open_gates(bindings)
    binding = gates[0][0]
    # Among the regions of that run, the prompt goes to a gate that has it as an option.
    states = (state for state, gate in binding.run.gates.items() if find_option(gate, prompt))
    return _record_answer([prompt], binding, next(states, gates[0][1]))


def record_tool_answer(conversation: Conversation, bindings: list[Binding]) -> str:
    """Apply a question tool's replies to the gates that they concern, each reply to one gate."""
    gates = _list_open_gates(bindings)
    answers = list(conversation.adapter.iter_answers(conversation.event))
    texts_by_gate: dict[OpenGate, list[str]] = {}
    for answer in answers:
        # A gate whose own prompt was asked takes precedence over one with the same options.
        candidates = sorted(gates, key=lambda each: not _quotes_prompt(answer, *each))
        if gate := next((each for each in candidates if _concerns_gate(answer, *each)), None):
            texts_by_gate.setdefault(gate, []).append(answer.text)
    if answers and gates and not texts_by_gate and gates[0][0].run.status == "waiting":
        return _describe_wait(*gates[0])
    messages = (_record_answer(texts, *gate) for gate, texts in texts_by_gate.items())
    return " ".join(filter(None, messages))


def _list_open_gates(bindings: list[Binding]) -> list[OpenGate]:
    """Return the gates of waiting runs first, and otherwise those of the latest run."""
    ordered = sorted(bindings, key=lambda binding: binding.run.status != "waiting")
    return [(binding, state) for binding in ordered for state in binding.run.gates]


def _quotes_prompt(answer: Answer, binding: Binding, state: str) -> bool:
    prompt = binding.run.gates[state].get("prompt")
    return bool(prompt) and _normalize_phrase(prompt or "") in _normalize_phrase(answer.question)


def _concerns_gate(answer: Answer, binding: Binding, state: str) -> bool:
    """Return whether `answer` replies to the gate's question, and not to another."""
    gate, question = binding.run.gates[state], _normalize_phrase(answer.question)
    options = filter(None, (find_option(gate, text) for text in (answer.text, *answer.options)))
    if _quotes_prompt(answer, binding, state) or any(map(_is_distinctive, options)):
        return True
    if gate.get("prompt"):
        return False
    if gate["type"] == "text":
        return True  # The agent words this question itself.
    mentions_approval = " approv" in question + _normalize_phrase(answer.text)
    return mentions_approval or _normalize_phrase(binding.skill) in question


def _is_distinctive(option: str) -> bool:
    return not option.isdigit() and _normalize_phrase(option).strip() not in GENERIC_ANSWERS


def _normalize_phrase(text: str) -> str:
    """Return the words of `text` between spaces, so that `in` matches only whole words."""
    return f" {' '.join(split_words(text))} "


def _record_answer(texts: list[str], binding: Binding, state: str) -> str:
    """Record, keep or withdraw the decision at the gate `state`. Return a message, or ""."""
    with open_run(binding) as run:
        leaf = next((leaf for leaf in run.list_open_gates() if leaf.path == state), None)
        if leaf is None or leaf.human_gate is None:
            return ""
        gate, previous = leaf.human_gate, run.snapshot.get_leaf_metadata(state).decision
        options = {option for text in texts if (option := find_option(gate, text))}
        option = options.pop() if len(options) == 1 else None
        choice = option or "; ".join(dict.fromkeys(texts)).strip()[:MAX_ANSWER_LENGTH]
        by = f"the user in {binding.conversation.adapter.name}"
        # A number refers to the agent's own list, which a hook does not see.
        is_ambiguous = gate["type"] != "text" and (
            choice.endswith("?") or choice.strip(".)").isdigit()
        )
        signals = get_gate_signals(leaf)
        decision = interpret_choice(gate, signals, choice) if option or not is_ambiguous else None
        has_clear_decision = previous and _is_unambiguous(gate, previous)
        if decision and (not has_clear_decision or option or decision["approved"] is not None):
            record_decision(run, choice, by, state=state)
        elif not previous:
            return _describe_wait(binding, state)
        elif not (_is_rejection(previous) or is_assent(choice)):
            # No word list covers every way to say "hold on", so only assent keeps an approval.
            withdraw_decision(run, choice, by, state)
            return f"{previous['choice']!r} no longer stands. {_describe_wait(binding, state)}"
    return ""


def _is_rejection(decision: JsonObject) -> bool:
    return decision["approved"] is False or APPROVED in decision.get("barred", ())


def _is_unambiguous(gate: JsonObject, decision: JsonObject) -> bool:
    is_option = decision["choice"] in gate.get("options", ())
    return is_option or bool(decision["approved"]) or _is_rejection(decision)


def _describe_wait(binding: Binding, state: str) -> str:
    question = describe_question(binding.skill, binding.run.gates[state])
    return f"{binding.skill} still waits for the user's answer. {question}"
