import json
import os
from pathlib import Path

from skillrt.base.errors import SkillError
from skillrt.base.json_types import JsonValue

from ..base.command import Arguments, Command, Option, Reply, parse_count
from ..base.options import WORKSPACE
from ..operations.locate import locate_workspace
from ..operations.routing import DEFAULT_TOKEN_BUDGET, route_message


def _read_candidates(text: str | None) -> JsonValue:
    if text is None:
        return None
    try:
        return json.loads(Path(text[1:]).read_bytes() if text[:1] == "@" else os.fsencode(text))
    except (ValueError, RecursionError) as error:
        raise SkillError(f"the candidates are not valid JSON: {error}") from None


def run(arguments: Arguments) -> Reply:
    if arguments.message is None:
        raise SkillError("there is no message to route", "give it with --message")
    workspace = locate_workspace(arguments.workspace)
    candidates = _read_candidates(arguments.candidates)
    route = route_message(workspace, arguments.message, candidates, arguments.token_budget)
    if route.skill is None:
        return Reply(route, lambda: "No skill fits. Go on with what was asked for.")
    return Reply(route, lambda: f"{route.skill} ({route.confidence}): {route.reason}")


COMMAND = Command(
    "Pick the skill for a user's message, without a model.",
    "skillc context-route --message 'review this change' --json",
    run,
    options=[
        Option("--message", "what the user said", "TEXT"),
        Option("--candidates", "choose among these {skill, summary, keywords}", "JSON|@FILE"),
        Option(
            "--token-budget", "128 to 32768", "N", default=DEFAULT_TOKEN_BUDGET, convert=parse_count
        ),
        Option("--state-hints", "a Reactive Skills option that is ignored", "JSON"),
        WORKSPACE,
    ],
)
