from ..base.command import Arguments, Command, Reply
from ..base.options import OUTPUT, RUN_OPTIONS, SKILL
from ..operations.runs import get_view
from ..operations.target import Target
from .replies import create_view_reply


def run(arguments: Arguments) -> Reply:
    return create_view_reply(get_view(Target.from_arguments(arguments)), arguments)


COMMAND = Command(
    "Show a run's prompt and the signals that it takes.",
    "skillc state red-green --job cart",
    run,
    [SKILL],
    [*RUN_OPTIONS, OUTPUT],
)
