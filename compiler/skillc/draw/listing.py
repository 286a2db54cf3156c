"""A skill's transitions as plain text."""

from collections.abc import Iterator
from typing import Any

from ..ir import Skill
from .annotations import list_state_annotations

GATE_LABELS = {
    "guard": "guard",
    "observe": "runs",
    "script": "script",
    "criterion": "judged by",
    "fallback": "fallback",
    "escalate": "if unsure",
    "invoke": "starts",
}


def format_listing(skill: Skill) -> str:
    lines = [f"skill: {skill.name}", f"initial: {skill.initial_state}", "states:"]
    for transition in skill.iter_transitions():
        guard = f" (guard: {' '.join(transition.guard.text.split())})" if transition.guard else ""
        lines.append(f"  {transition.owner} → [{transition.signal}{guard}] → {transition.target}")
    activities = [
        f"  {path}: {keyword} {text}"
        for path, state in skill.states_by_path.items()
        for keyword, text in list_state_annotations(state)
    ]
    return "\n".join([*lines, *(["activities:", *activities] if activities else [])])


def format_details(details: dict[str, Any]) -> str:
    """Format the result of `describe_skill` as text."""
    lines = ["skill: {skill}\ninitial: {initial}\ntransitions:".format(**details)]
    for transition in details["transitions"]:
        lines.append("  {state} → [{signal}] → {target}".format(**transition))
        needs = ", ".join(f"{name} ({kind})" for name, kind in transition["needs"].items())
        fields = {"rests on": " and ".join(transition["rests_on"]), "needs": needs}
        fields.update({label: transition.get(key, "") for key, label in GATE_LABELS.items()})
        assignments = transition.get("assign", {}).items()
        fields["assigns"] = ", ".join(f"{key} = {text}" for key, text in assignments)
        lines += [
            f"    {label + ':':11}{' '.join(text.split())}"
            for label, text in fields.items()
            if text
        ]
    lines.append("code it can run:" if details["code"] else "code it can run: none")
    for code in details["code"]:
        location = " on ".join(filter(None, [code["state"], code["signal"]]))
        lines.append(
            f"  {code['kind']:10}{code['runs']}" + (f"  (in {location})" if location else "")
        )
    return "\n".join([*lines, *_iter_prompt_lines(details["prompts"])])


def _iter_prompt_lines(prompts: list[dict[str, Any]]) -> Iterator[str]:
    if not prompts:
        yield "prompts: none"
        return
    sizes = {prompt["file"]: prompt["bytes"] for prompt in prompts}.values()
    yield f"prompts: {sum(sizes):,} bytes in all, at most {max(sizes):,} at a time"
    yield from ("  {bytes:>7,}  {state}  ({file})".format(**prompt) for prompt in prompts)
