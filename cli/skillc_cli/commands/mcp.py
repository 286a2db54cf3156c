import os

from ..base.command import EXIT_OK, Arguments, Command, Reply
from ..base.options import STORE, WORKSPACE
from ..operations.locate import locate_workspace


def run(arguments: Arguments) -> Reply:
    # `skillc --help` imports this module, and the SDK takes most of a second to import.
    from ..mcp.server import create_server

    workspace = locate_workspace(arguments.workspace)
    if arguments.workspace:
        os.chdir(workspace)
    create_server(workspace, arguments.store).run()
    # Standard output belongs to the protocol, so there is no reply to print.
    raise SystemExit(EXIT_OK)


COMMAND = Command(
    "Serve skills to an agent over MCP, on standard input and output.",
    "skillc mcp --workspace ~/shop",
    run,
    options=[WORKSPACE, STORE],
)
