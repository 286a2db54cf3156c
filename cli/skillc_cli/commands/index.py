from skillc.base.progress import show_progress

from ..base.command import Argument, Arguments, Command, Option, Reply
from ..base.options import WORKSPACE
from ..base.terminal import quote
from ..operations.locate import locate_workspace
from ..operations.matching import index_skills
from ..text.matching import format_index_result


def run(arguments: Arguments) -> Reply:
    workspace = locate_workspace(arguments.workspace)
    with show_progress("Indexing"):
        result = index_skills(workspace, arguments.directories, arguments.out, arguments.semantic)
    match_options = "" if arguments.out is None else f" --index {quote(arguments.out)}"
    match_options += f" --workspace {quote(arguments.workspace)}" if arguments.workspace else ""
    return Reply(result, lambda: "\n".join(format_index_result(result, match_options)))


COMMAND = Command(
    "Find skills and commands, and compile their metadata into matching tables.",
    "skillc index\nskillc index ~/.claude/commands team-skills --out tables",
    run,
    [Argument("directories", "where to look (default: wherever a harness looks)", "*")],
    [
        Option("--out", "write the tables here (default: keep them for this workspace)", "DIR"),
        Option("--semantic", "also use a sentence model; needs the semantic extra"),
        WORKSPACE,
    ],
)
