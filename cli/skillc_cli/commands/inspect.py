import json
from collections.abc import Callable

from skillc.draw.listing import format_details, format_listing
from skillc.draw.mermaid import mermaid
from skillc.draw.pages import render_skill_page
from skillc.draw.svg import svg
from skillc.ir import Skill, to_data
from skillc.semantics.details import describe_skill
from skillrt.base.errors import SkillError

from ..base.command import Arguments, Command, Option, Reply
from ..base.options import OPTIONAL_SKILL
from ..operations.inspection import (
    describe_signal,
    open_skill,
    read_instructions,
    resolve_unverified_skill,
)
from ..operations.locate import find_only_skill, locate_workspace
from .documents import OUT, create_document_reply, select_format

RENDERERS: dict[str, Callable[[Skill], str]] = {
    "mermaid": mermaid,
    "svg": svg,
    "html": render_skill_page,
}


def run(arguments: Arguments) -> Reply:
    format_name = select_format(arguments, "details", "state", "instructions", *RENDERERS)
    if bool(arguments.state) != bool(arguments.signal):
        raise SkillError("--state and --signal go together", "give both")
    if arguments.out and format_name not in RENDERERS:
        raise SkillError("--out writes a picture", "add --mermaid, --svg or --html")
    workspace = locate_workspace()
    reference = arguments.skill or find_only_skill(workspace)
    if format_name == "instructions":
        text = read_instructions(reference, workspace)
        return Reply({"instructions": text}, text.rstrip)
    skill = resolve_unverified_skill(open_skill(reference, workspace))
    if format_name is None:
        return Reply(to_data(skill) if arguments.json else None, lambda: format_listing(skill))
    if format_name == "details":
        details = describe_skill(skill)
        return Reply(details, lambda: format_details(details))
    if format_name == "state":
        transition = describe_signal(skill, arguments.state, arguments.signal)
        return Reply(transition, lambda: json.dumps(transition, indent=2, ensure_ascii=False))
    return create_document_reply(format_name, RENDERERS[format_name](skill), arguments.out)


COMMAND = Command(
    "Show a skill's states and transitions, as text or as a picture.",
    "skillc inspect red-green\nskillc inspect main:skills/red-green\n"
    "skillc inspect dist/red_green-1.0.0-py3-none-any.whl --details\n"
    "skillc inspect red-green --html --out red-green.html",
    run,
    [OPTIONAL_SKILL],
    [
        Option("--details", "each transition's fields and evidence, code, and prompt sizes"),
        Option("--instructions", "the text of SKILL.md, also of a skill without a manifest"),
        Option("--mermaid", "a Mermaid state diagram"),
        Option("--svg", "an SVG picture (needs the draw extra)"),
        Option("--html", "a page with the picture and the details (needs the draw extra)"),
        OUT,
        Option("--state", "with --signal, show what one signal does in this state", "STATE"),
        Option("--signal", "see --state", "SIGNAL"),
    ],
)
