import json

from ..base.command import Arguments, Command, Reply
from ..base.options import SKILL, WORKSPACE
from ..operations.handshake import create_bootloader
from ..operations.locate import locate_skill, locate_workspace


def run(arguments: Arguments) -> Reply:
    directory = locate_skill(arguments.skill, locate_workspace(arguments.workspace))
    result = create_bootloader(directory, arguments.skill)
    handshake = f"\nhandshake: {json.dumps(result.handshake)}" if result.handshake else ""
    return Reply(result, lambda: result.instructions + handshake)


COMMAND = Command(
    "Tell an agent how to run a skill, as a published SKILL.md asks.",
    "skillc bootloader red-green --json",
    run,
    [SKILL],
    [WORKSPACE],
)
