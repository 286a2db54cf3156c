from ..base.command import EXIT_OK, Arguments, Command, Option, Reply, parse_count
from ..base.json_output import format_json
from ..base.options import STORE, WORKSPACE
from ..operations.locate import locate_workspace

MAX_PORT = 65_535


def _parse_port(text: str) -> int:
    if (port := parse_count(text)) > MAX_PORT:
        raise ValueError(f"expected a port from 0 to {MAX_PORT}")
    return port


def run(arguments: Arguments) -> Reply:
    # `skillc --help` imports this module, and must not load the server library.
    from ..viewer.server import serve_pages

    def print_url(url: str) -> None:
        print(format_json({"url": url}) if arguments.json else url, flush=True)

    serve_pages(locate_workspace(arguments.workspace), arguments.store, arguments.port, print_url)
    # The URL was the reply.
    raise SystemExit(EXIT_OK)


COMMAND = Command(
    "Serve read-only pages of runs and their statistics on this machine, until Ctrl+C.",
    "skillc view\nskillc view --port 8750",
    run,
    options=[
        Option("--port", "the port (default: any free one)", "N", default=0, convert=_parse_port),
        WORKSPACE,
        STORE,
    ],
)
