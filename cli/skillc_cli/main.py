"""The entry point of the `skillc` program: sets the process up, and ends it."""

import gc
import os
import sys

from .bytecode_cache import BytecodeCache

EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 130, 141


def main() -> None:
    # Syntax trees and logs are many small, long-lived objects, so collections find no garbage.
    gc.set_threshold(100_000, 20, 20)
    bytecode_cache = BytecodeCache(f"{__package__}.commands.{''.join(sys.argv[1:2])}")
    bytecode_cache.import_modules()
    from .base.command import EXIT_UNUSABLE
    from .dispatch import run

    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        try:
            exit_status = run(sys.argv[1:])
        except SystemExit as exit_request:  # From argparse, after it has printed help.
            exit_status = exit_request.code if isinstance(exit_request.code, int) else 0
        sys.stdout.flush()
    except KeyboardInterrupt:
        exit_status = EXIT_INTERRUPTED
    except BrokenPipeError:
        exit_status = EXIT_BROKEN_PIPE
    except OSError as error:
        print(f"error: cannot write the output: {error.strerror}", file=sys.stderr)
        exit_status = EXIT_UNUSABLE
    bytecode_cache.save()
    # Everything is written and closed. Interpreter shutdown would take a tenth of `emit`'s time.
    os._exit(exit_status)
