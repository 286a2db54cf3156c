from ..base.command import Arguments, Command, Reply
from ..operations.handshake import get_capabilities


def run(arguments: Arguments) -> Reply:
    result = get_capabilities()
    fields = {**vars(result), "capabilities": ", ".join(result.capabilities)}
    return Reply(result, lambda: "\n".join(f"{name}: {value}" for name, value in fields.items()))


COMMAND = Command(
    "List the Reactive Skills capabilities that this runtime implements.",
    "skillc capabilities --json",
    run,
)
