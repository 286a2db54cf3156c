from ..base.command import Arguments, Command, Reply
from ..base.options import REASON, RUN_OPTIONS, SKILL
from ..operations.pausing import pause_run
from ..operations.target import Target
from .replies import create_view_reply


def run(arguments: Arguments) -> Reply:
    view = pause_run(Target.from_arguments(arguments), arguments.reason)
    return create_view_reply(view, arguments, with_prompt=False)


COMMAND = Command(
    "Pause a run: it refuses signals, and hooks do not enforce it.",
    "skillc pause red-green --reason 'a hotfix comes first'",
    run,
    [SKILL],
    [REASON, *RUN_OPTIONS],
)
