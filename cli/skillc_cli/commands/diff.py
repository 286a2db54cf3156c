from skillc.analysis.diff.results import Comparison
from skillc.base.progress import show_progress

from ..base.command import EXIT_NO, EXIT_OK, Argument, Arguments, Command, Option, Reply
from ..base.options import STORE, WORKSPACE
from ..operations.comparison import compare_versions, load_versions
from ..operations.locate import locate_workspace
from ..operations.skill_sets import compare_skill_sets, select_version
from ..text.diff import format_diff_markdown, format_diff_text, format_set_markdown, format_set_text


def _get_exit_status(comparison: Comparison) -> int:
    return EXIT_NO if comparison.breaking or comparison.weakened else EXIT_OK


def run(arguments: Arguments) -> Reply:
    with show_progress("Comparing"):
        return _compare_arguments(arguments)


def _compare_arguments(arguments: Arguments) -> Reply:
    workspace = locate_workspace(arguments.workspace)
    old, new = load_versions(arguments.old, workspace), load_versions(arguments.new, workspace)
    if isinstance(old, list):
        if isinstance(new, list):
            result = compare_skill_sets(old, new, workspace, arguments.store)
            format_set = format_set_markdown if arguments.markdown else format_set_text
            return Reply(result, lambda: format_set(result), _get_exit_status(result.total))
        old = select_version(old, new.skill.name, arguments.old)
    elif isinstance(new, list):
        new = select_version(new, old.skill.name, arguments.new)
    comparison = compare_versions(old, new, workspace, arguments.store)
    exit_status = _get_exit_status(comparison)
    if arguments.markdown:
        return Reply(
            comparison, lambda: format_diff_markdown(comparison, old.skill, new.skill), exit_status
        )
    return Reply(comparison, lambda: format_diff_text(comparison), exit_status)


COMMAND = Command(
    "Compare the behaviour of two versions of a skill; fail if it breaks or weakens.",
    "skillc diff main:skills/red-green skills/red-green\nskillc diff main:skills skills --markdown",
    run,
    [
        Argument("old", "a skill, a directory of skills, a package, a wheel, or REV:PATH in git"),
        Argument("new", "the same, for the version to compare it with"),
    ],
    [
        Option("--markdown", "print Markdown with a Mermaid chart, for a pull request"),
        WORKSPACE,
        STORE,
    ],
)
