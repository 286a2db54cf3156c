import os

from skillc.base.progress import show_progress
from skillrt.base.errors import SkillError
from skillrt.base.paths import POLICY_FILE
from skillrt.effects.git import REPOSITORY_VARIABLES

from ..attestation.checkouts import Checkouts
from ..attestation.policy import parse_requirement
from ..attestation.ranges import verify_range
from ..attestation.report import format_range_verification, format_verification
from ..attestation.skills import locate_trusted_skill
from ..attestation.statement import read_statement_file
from ..attestation.verification import Verifier, VerifyOptions
from ..base.command import EXIT_NO, EXIT_OK, Argument, Arguments, Command, Option, Reply
from ..base.options import WORKSPACE
from ..operations.locate import locate_workspace


def run(arguments: Arguments) -> Reply:
    file_arguments = (arguments.file, arguments.skill, arguments.commit, arguments.base)
    if any(file_arguments) if arguments.range else not all(file_arguments[:2]):
        raise SkillError(
            "verify takes either FILE and --skill, or --range",
            "a range takes its files, skills and commits from git"
            if arguments.range
            else "try `skillc verify FILE --skill NAME` or `skillc verify --range main..HEAD`",
        )
    # A git hook sets these, and they would point a rerun gate at the user's repository.
    for name in REPOSITORY_VARIABLES:
        os.environ.pop(name, None)
    options = VerifyOptions(
        arguments.require or (),
        arguments.allow_override or (),
        not arguments.no_rerun,
        arguments.setup,
    )
    # The output of the --setup command goes to standard error.
    progress = show_progress("Verifying", is_enabled=not arguments.setup)
    with progress, Checkouts(locate_workspace(arguments.workspace)) as checkouts:
        if arguments.range:
            checked = verify_range(checkouts, arguments.range, options)
            exit_status = EXIT_OK if checked.is_verified else EXIT_NO
            return Reply(checked, lambda: format_range_verification(checked), exit_status)
        content = read_statement_file(arguments.file)
        commit = checkouts.resolve_commit(arguments.commit or "HEAD")
        skills, directory = locate_trusted_skill(checkouts, arguments.skill, arguments.base)
        verifier = Verifier(checkouts, skills, directory, options)
        result = verifier.verify(content, arguments.file, commit)
        has_changed_files = any(each.startswith("changed files") for each in result.reasons)
        if has_changed_files and not arguments.commit and checkouts.has_uncommitted_changes():
            result.notes.append("Uncommitted changes do not count. Commit them, and verify again.")
    return Reply(
        result, lambda: format_verification(result), EXIT_OK if result.is_verified else EXIT_NO
    )


COMMAND = Command(
    "Check that a commit went through a skill's workflow, and print Markdown.",
    "skillc verify attestations/cart.json --skill red-green --base main",
    run,
    [Argument("file", "an attestation", "?")],
    [
        Option(
            "--skill", "the skill to replay it against: a name, a directory or REV:PATH", "SKILL"
        ),
        Option("--commit", "the commit to check (default: HEAD)", "REV"),
        Option("--base", "take the skill and its children from this revision", "REV"),
        Option("--range", f"check these commits against {POLICY_FILE}", "BASE..HEAD"),
        Option(
            "--require",
            "the steps of a state or signal must be observed, judged or approved",
            "NAME=BASIS",
            convert=parse_requirement,
            repeat=True,
        ),
        Option(
            "--allow-override", "accept a run that overrode this context key", "KEY", repeat=True
        ),
        Option("--setup", "a shell command that prepares the checkout for the rerun", "COMMAND"),
        Option("--no-rerun", "do not run the last gate's command"),
        WORKSPACE,
    ],
)
