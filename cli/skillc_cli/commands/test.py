from skillc.analysis.testing import run_tests
from skillc.base.progress import show_progress
from skillc.pipeline import require_skill
from skillc.sources import open_sources

from ..base.command import EXIT_NO, EXIT_OK, Arguments, Command, Reply
from ..base.options import OPTIONAL_SKILL
from ..operations.locate import find_only_skill, locate_skill, locate_workspace
from ..text.authoring import format_test_report


def run(arguments: Arguments) -> Reply:
    workspace = locate_workspace()
    directory = locate_skill(arguments.skill or find_only_skill(workspace), workspace)
    sources = open_sources(directory)
    with show_progress("Testing"):
        report = run_tests(require_skill(sources), sources)
    exit_status = EXIT_NO if report.failures else EXIT_OK
    return Reply(report, lambda: "\n".join(format_test_report(report)), exit_status)


COMMAND = Command(
    "Run a skill's scenarios, then try every transition, in temporary runs.",
    "skillc test skills/red-green",
    run,
    [OPTIONAL_SKILL],
)
