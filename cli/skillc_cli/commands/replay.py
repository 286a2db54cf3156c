from skillc.base.progress import show_progress

from ..base.command import EXIT_NO, EXIT_OK, Arguments, Command, Option, Reply
from ..base.options import RUN_OPTIONS, SKILL
from ..operations.replay import replay_run
from ..operations.target import Target
from ..text.jobs import format_replay


def run(arguments: Arguments) -> Reply:
    with show_progress("Replaying"):
        result = replay_run(Target.from_arguments(arguments), arguments.check)
    is_consistent = all(difference.repaired for difference in result.differences)
    return Reply(
        result, lambda: "\n".join(format_replay(result)), EXIT_OK if is_consistent else EXIT_NO
    )


COMMAND = Command(
    "Rebuild a run's state and deliverables from its log, and report differences.",
    "skillc replay red-green --job cart",
    run,
    [SKILL],
    [Option("--check", "only report; write nothing"), *RUN_OPTIONS],
)
