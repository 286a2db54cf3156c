from ..base.command import EXIT_NO, EXIT_OK, Arguments, Command, Reply
from ..base.options import SKILLS
from ..operations.handshake import run_preflight
from ..operations.locate import locate_skills, locate_workspace


def run(arguments: Arguments) -> Reply:
    preflight = run_preflight(locate_skills(arguments.skills, locate_workspace()))
    entries = [
        "\n  ".join([f"{each.skill}: {each.status}", *each.errors]) for each in preflight.results
    ]
    has_errors = any(result.errors for result in preflight.results)
    return Reply(preflight, lambda: "\n".join(entries), EXIT_NO if has_errors else EXIT_OK)


COMMAND = Command(
    "Check skills' runtime_requirements against this runtime.",
    "skillc preflight skills/red-green",
    run,
    [SKILLS],
)
