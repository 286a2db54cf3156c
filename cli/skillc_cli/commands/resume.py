from ..base.command import Arguments, Command, Reply
from ..base.options import RUN_OPTIONS, SKILL
from ..operations.pausing import resume_run
from ..operations.target import Target
from .replies import create_view_reply


def run(arguments: Arguments) -> Reply:
    return create_view_reply(resume_run(Target.from_arguments(arguments)), arguments)


COMMAND = Command(
    "Resume a paused run, or return a bypassed run to its previous state.",
    "skillc resume red-green",
    run,
    [SKILL],
    RUN_OPTIONS,
)
