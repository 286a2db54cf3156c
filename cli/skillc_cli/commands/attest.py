from skillc.base.progress import show_progress
from skillrt.base.errors import SkillError

from ..attestation.export import attest_run
from ..base.command import Arguments, Command, Option, Reply
from ..base.options import RUN_OPTIONS, SKILL
from ..operations.target import Target


def run(arguments: Arguments) -> Reply:
    if not arguments.out:
        raise SkillError(
            "--out is missing", "name the file to write, such as attestations/cart.json"
        )
    with show_progress("Attesting"):
        result = attest_run(Target.from_arguments(arguments), arguments.out)
    lines = [
        f"wrote {result.path}: run {result.run_id}, tree {result.tree}",
        *(f"warning: {warning}" for warning in result.warnings),
    ]
    return Reply(result, lambda: "\n".join(lines))


COMMAND = Command(
    "Write a run's steps and the tested code's hash to a file, for `skillc verify`.",
    "skillc attest red-green --out attestations/cart.json",
    run,
    [SKILL],
    [Option("--out", "the file to write (required)", "FILE"), *RUN_OPTIONS],
)
