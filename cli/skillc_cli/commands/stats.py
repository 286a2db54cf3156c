from skillc.base.progress import show_progress

from ..base.command import Argument, Arguments, Command, Option, Reply
from ..base.options import STORE, WORKSPACE
from ..operations.locate import locate_workspace
from ..operations.statistics.reports import compute_statistics
from ..text.statistics import format_statistics


def run(arguments: Arguments) -> Reply:
    with show_progress("Reading runs"):
        statistics = compute_statistics(
            locate_workspace(arguments.workspace),
            arguments.store,
            arguments.skill,
            arguments.version or (),
            arguments.compare,
        )
    return Reply(statistics, lambda: format_statistics(statistics))


COMMAND = Command(
    "Show how runs ended, and in which states agents spend time or are refused.",
    "skillc stats\nskillc stats red-green --compare\n"
    "skillc stats red-green --compare --version 1.0.0 --version 1.1.0",
    run,
    [Argument("skill", "a skill's name or directory (default: every skill that has runs)", "?")],
    [
        Option(
            "--version",
            "only this version: the manifest's version, or a prefix of its hash",
            "VERSION",
            repeat=True,
        ),
        Option("--compare", "compare two versions (default: the two newest)"),
        WORKSPACE,
        STORE,
    ],
)
