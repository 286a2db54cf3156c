import sys

from skillrt.base.errors import SkillError

from ..base.command import Argument, Arguments, Command, Option, Reply
from ..base.json_output import format_json
from ..base.options import LIMIT, RUN_OPTIONS
from ..operations.events import iter_events
from ..operations.locate import find_only_skill, locate_workspace
from ..operations.target import Target
from ..text.events import format_event
from .documents import OUT, create_document_reply, select_format


def _parse_skill_and_limit(arguments: Arguments) -> tuple[str, int | None]:
    words, limit = list(arguments.skill), arguments.limit
    numbers = [word for word in words if word.isascii() and word.isdigit()]
    if numbers and limit is None:
        words.remove(numbers[0])
        limit = int(numbers[0])
    if len(words) > 1:
        raise SkillError("events takes one skill and one limit", "see `skillc events --help`")
    return words[0] if words else find_only_skill(locate_workspace(arguments.workspace)), limit


def run(arguments: Arguments) -> Reply:
    arguments.skill, limit = _parse_skill_and_limit(arguments)
    select_format(arguments, "jsonl", "json")
    format_name = select_format(arguments, "jsonl", "html")
    if arguments.out and format_name != "html":
        raise SkillError("--out writes a page", "add --html, or redirect the output with >")
    target = Target.from_arguments(arguments)
    if format_name == "html":
        from ..operations.run_pages import draw_run  # This loads the compiler.

        return create_document_reply(format_name, draw_run(target, limit), arguments.out)
    if format_name == "jsonl":
        # Streaming keeps the memory use independent of the run's length.
        sys.stdout.writelines(f"{format_json(event)}\n" for event in iter_events(target, limit))
        return Reply(None, lambda: "")
    events = list(iter_events(target, limit))
    return Reply({"events": events}, lambda: "\n".join(map(format_event, events)) or "No events.")


COMMAND = Command(
    "Show a run's log, export it, or draw it as a page.",
    "skillc events red-green --limit 20\n"
    "skillc events red-green --jsonl > run.jsonl\n"
    "skillc events red-green --html --out run.html",
    run,
    [
        Argument(
            "skill", "a skill (default: here, or the one in ./skills); a number is --limit", "*"
        )
    ],
    [
        LIMIT,
        Option("--jsonl", "one JSON event a line"),
        Option("--html", "a page with the run's path and timeline of steps (needs the draw extra)"),
        OUT,
        *RUN_OPTIONS,
    ],
)
