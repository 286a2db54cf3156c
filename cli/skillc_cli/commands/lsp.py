from ..base.command import EXIT_OK, Arguments, Command, Option, Reply


def run(arguments: Arguments) -> Reply:
    # `skillc --help` imports this module, and pygls is slow to import.
    from ..lsp.server import server

    server.start_io()
    # Standard output belongs to the protocol, so there is no reply to print.
    raise SystemExit(EXIT_OK)


COMMAND = Command(
    "Serve an editor over the Language Server Protocol, on standard input and output.",
    "skillc lsp",
    run,
    options=[Option("--stdio", "has no effect; some editors always pass it")],
)
