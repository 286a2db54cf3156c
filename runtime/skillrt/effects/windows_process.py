"""Runs a gate's program on Windows, which has no process groups and cannot poll or pass pipes."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

import psutil

from ..base.cancellation import POLL_INTERVAL_SECONDS, raise_if_cancelled

# cmd.exe interprets these in the arguments of a batch file, whether or not they are quoted.
BATCH_METACHARACTERS = frozenset('"%!^&|<>\r\n')


def execute_with_files(
    command: Sequence[str],
    cwd: str,
    variables: Mapping[str, str],
    input_data: bytes,
    merge_stderr: bool,
    has_reply: bool,
    limits: Sequence[int],
    deadline: float,
) -> tuple[int | None, list[bytes]]:
    """Return the exit status, or None at `deadline`, and the tails of stdout, stderr and the reply.

    `limits` has the size of each tail. Raise `OSError` or `ValueError` if `command` cannot start.
    """
    argv = [_resolve_program(command, cwd, variables), *command[1:]]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as directory, ExitStack() as stack:
        stdin, stdout, stderr, reply = (
            stack.enter_context(open(os.path.join(directory, name), "w+b"))
            for name in ("stdin", "stdout", "stderr", "reply")
        )
        stdin.write(input_data)
        stdin.seek(0)
        process = subprocess.Popen(
            [*argv, reply.name] if has_reply else argv,
            cwd=cwd,
            env=variables,
            stdin=stdin,
            stdout=stdout,
            stderr=stdout if merge_stderr else stderr,
        )
        try:
            while process.poll() is None and time.monotonic() < deadline:
                raise_if_cancelled()
                with suppress(subprocess.TimeoutExpired):
                    process.wait(min(deadline - time.monotonic(), POLL_INTERVAL_SECONDS))
        finally:
            if (status := process.poll()) is None:
                _kill_process_tree(process.pid)
                process.wait()
        tails = []
        for file, limit in zip((stdout, stderr, reply), limits, strict=True):
            file.seek(max(0, file.seek(0, os.SEEK_END) - limit))
            tails.append(file.read(limit))
    return status, tails


def _resolve_program(command: Sequence[str], cwd: str, variables: Mapping[str, str]) -> str:
    """Return the path of `command`'s program. `Popen` alone would not find `npm.cmd` as `npm`."""
    name = os.path.join(cwd, command[0]) if os.path.dirname(command[0]) else command[0]
    program = shutil.which(name, path=variables.get("PATH"))
    if program is None:
        raise FileNotFoundError(name)
    is_batch_file = program.lower().endswith((".bat", ".cmd"))
    if is_batch_file and not BATCH_METACHARACTERS.isdisjoint("".join(command[1:])):
        raise ValueError("it is a batch file, and cmd.exe would interpret one of its arguments")
    return program


def _kill_process_tree(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        for process in (root, *root.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                process.kill()
