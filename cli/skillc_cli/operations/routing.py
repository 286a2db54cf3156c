"""Choosing the skill for a user's message with the matching tables, without a model."""

from dataclasses import dataclass

from skillc.index import create_tables, discover
from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonObject, JsonValue
from skillrt.matching.task import match_task

from .matching import load_workspace_tables

DEFAULT_TOKEN_BUDGET, MIN_TOKEN_BUDGET, MAX_TOKEN_BUDGET = 2048, 128, 32_768
CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class ContextRoute:
    """`route` is "skill" or "none". `id` is that of the chosen candidate, if any were given."""

    route: str
    context_mode: str
    context_budget_tokens: int
    skill: str | None = None
    id: str | None = None
    confidence: str | None = None
    reason: str | None = None
    adapter: str = "tables"


@dataclass(frozen=True)
class SkillContext:
    """A statechart's `summary` or another skill's `instructions`, and what to do `next`."""

    skill: str
    kind: str
    summary: str | None = None
    instructions: str | None = None
    next: str | None = None


def _parse_candidates(candidates: JsonValue) -> dict[str, JsonObject]:
    """Return a matching record for each skill name in the list `candidates`."""
    help = 'give a list such as [{"skill": "red-green", "summary": "...", "keywords": ["tdd"]}]'
    if not isinstance(candidates, list):
        raise SkillError("the candidates must be a JSON list", help)
    records: dict[str, JsonObject] = {}
    for number, candidate in enumerate(candidates, 1):
        fields = candidate if isinstance(candidate, dict) else {}
        name = fields.get("skill") or fields.get("id")
        summary, keywords = fields.get("summary") or "", fields.get("keywords") or []
        if not isinstance(keywords, list) or not all(
            isinstance(text, str) for text in (name, summary, *keywords)
        ):
            raise SkillError(f"candidate {number} needs a skill's name, and text", help)
        record = {"name": name, "description": summary, "when_to_use": ", ".join(keywords)}
        records.setdefault(str(name), {**record, "source": str(fields.get("id", name))})
    return records


def route_message(
    workspace: str, message: str, candidates: JsonValue, token_budget: int
) -> ContextRoute:
    """Return the best skill for `message` among `candidates`, or if None, those of `workspace`."""
    if not MIN_TOKEN_BUDGET <= token_budget <= MAX_TOKEN_BUDGET:
        raise SkillError(
            f"the token budget must be from {MIN_TOKEN_BUDGET} to {MAX_TOKEN_BUDGET:,}"
        )
    if candidates is None:
        tables = load_workspace_tables(workspace)
    else:
        tables = create_tables(_parse_candidates(candidates).values())
    for match in match_task(tables, message, top=1):
        return ContextRoute(
            route="skill",
            context_mode="instructions",
            context_budget_tokens=token_budget,
            skill=match["name"],
            id=match["source"] if candidates else None,
            confidence=match["confidence"],
            reason=match["reason"],
        )
    return ContextRoute("none", "none", token_budget)


def prepare_context(workspace: str, route: ContextRoute) -> SkillContext | None:
    """Return as much of `route`'s skill as its budget allows, or None if it is not installed."""
    skills = discover(workspace).skills if route.skill else []
    skill = next((skill for skill in skills if skill["name"] == route.skill), None)
    if skill is None:
        return None
    max_length = route.context_budget_tokens * CHARACTERS_PER_TOKEN
    if skill["kind"] == "reactive":
        next_step = "Start it with reactive_invoke_skill, or resume it with reactive_state."
        summary = skill["description"][:max_length]
        return SkillContext(skill["name"], skill["kind"], summary=summary, next=next_step)
    with open(skill["path"], encoding="utf-8-sig", errors="replace") as file:
        instructions = file.read(max_length)
        remainder = f"Read the rest in {skill['path']}." if file.read(1) else None
    return SkillContext(skill["name"], skill["kind"], instructions=instructions, next=remainder)
