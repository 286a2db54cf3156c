from skillrt.base.errors import SkillError

from ..base.command import Arguments, Command, Option, Reply
from ..base.options import RUN_OPTIONS, SKILL
from ..operations.jobs import reset_job
from ..operations.target import Target
from ..text.command_lines import CommandBuilder
from ..text.views import format_view


def run(arguments: Arguments) -> Reply:
    if arguments.purge:
        help = "`skillc reset` starts a new run; deleting .skillc removes all runs"
        raise SkillError("skillc deletes no log", help)
    result = reset_job(Target.from_arguments(arguments))
    prefix = f"Archived job {result.archived}.\n" if result.archived else ""
    commands = CommandBuilder.from_arguments(arguments)
    return Reply(result, lambda: prefix + format_view(result.view, commands))


COMMAND = Command(
    "Archive a run and start a new one. No log is deleted.",
    "skillc reset red-green",
    run,
    [SKILL],
    [*RUN_OPTIONS, Option("--purge -p", "a Reactive Skills option that is refused")],
)
