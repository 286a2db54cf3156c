"""Runs a gate's program without a shell or a terminal, with a timeout and bounded output."""

import os
import select
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from ..base.cancellation import POLL_INTERVAL_SECONDS, raise_if_cancelled, set_activity
from ..base.errors import EffectError
from ..base.redaction import find_tokens, get_secrets, redact_text
from ..base.structs import Struct
from ..engine.failures import append_output

TAIL_BYTES = 2048
# At least this much output before the tail is kept, to recognize a token that the tail cuts.
MAX_TOKEN_BYTES = 256
MAX_REPLY_BYTES = 16 * 2**20
# Reads a process group's id, and kills the group if its input ends before a second line.
WATCHDOG_SCRIPT = 'read group && { read released || kill -s KILL -- "-$group"; }'
IS_WINDOWS = sys.platform == "win32"
TERMINATION_SIGNALS = (
    () if IS_WINDOWS else (signal.SIGHUP, signal.SIGINT, signal.SIGKILL, signal.SIGTERM)
)


class ProcessTimeoutError(EffectError):
    pass


class ProcessResult(Struct):
    """`stdout` and `stderr` are the tails of the output. `reply` is the reply pipe's content."""

    exit_code: int
    stdout: str
    stderr: str
    reply: bytes

    @property
    def is_start_failure(self) -> bool:
        """Whether a shell or `env` reported a program that is not executable or is not found."""
        # A shell's `command -v` also exits with 127, but prints nothing.
        return self.exit_code in (126, 127) and bool((self.stdout + self.stderr).strip())


def run_process(
    command: Sequence[str],
    cwd: str,
    timeout_ms: float,
    *,
    input_data: bytes = b"",
    merge_stderr: bool = False,
    max_stdout_bytes: int = TAIL_BYTES,
    has_reply_pipe: bool = False,
    variables: Mapping[str, str] | None = None,
) -> ProcessResult:
    """Run `command` in `cwd` to completion. Raise `EffectError` if it fails to start or is killed.

    `input_data` is its stdin, and `variables` replaces its environment. With `has_reply_pipe`, its
    last argument is a file descriptor, or on Windows a path, to which it can write a reply.
    """
    raise_if_cancelled()
    name, deadline = command[0], time.monotonic() + timeout_ms / 1000
    set_activity(f"running {os.path.basename(name)}")
    secrets = get_secrets()
    variables = dict(os.environ if variables is None else variables)
    if name != "skillc":
        # The store's URL may hold a password, and what a program prints goes into the log.
        variables.pop("SKILLC_STORE", None)
    margin = max([MAX_TOKEN_BYTES, *(len(secret.encode(errors="replace")) for secret in secrets)])
    limits = (max_stdout_bytes + margin, TAIL_BYTES + margin, MAX_REPLY_BYTES)
    if IS_WINDOWS:
        from .windows_process import execute_with_files as execute
    else:
        execute = _execute_with_pipes
    argv = _resolve_command(command)
    try:
        status, (stdout, stderr, reply) = execute(
            argv, cwd, variables, input_data, merge_stderr, has_reply_pipe, limits, deadline
        )
    except (OSError, ValueError) as error:
        raise EffectError(
            f"`{name}` could not start: {_describe_start_error(error, cwd)}"
        ) from None
    if status is None:
        message = f"`{name}` timed out after {timeout_ms / 1000:.3g} s and was stopped"
        tails = _get_tail(stdout, secrets) + _get_tail(stderr, secrets)
        raise ProcessTimeoutError(append_output(message, tails))
    if -status in TERMINATION_SIGNALS:
        raise EffectError(f"`{name}` was stopped by {signal.Signals(-status).name}")
    # A crash is a result, with the exit code that a shell would report.
    exit_code = status if status >= 0 else 128 - status
    # Long output is parsed by the caller, so secrets are masked only after that.
    if max_stdout_bytes > TAIL_BYTES and not exit_code:
        output = stdout[-max_stdout_bytes:].decode(errors="replace")
    else:
        output = _get_tail(stdout, secrets, max_stdout_bytes)
    errors = _get_tail(stderr, secrets)
    return ProcessResult(exit_code=exit_code, stdout=output, stderr=errors, reply=reply)


def _execute_with_pipes(
    command: Sequence[str],
    cwd: str,
    variables: Mapping[str, str],
    input_data: bytes,
    merge_stderr: bool,
    has_reply: bool,
    limits: Sequence[int],
    deadline: float,
) -> tuple[int | None, list[bytes]]:
    """The POSIX counterpart of `windows_process.execute_with_files`."""
    reply_reader, reply_writer = os.pipe()
    with open(reply_reader, "rb", buffering=0), _ProcessGroup() as group:
        try:
            process = subprocess.Popen(
                [*command, str(reply_writer)] if has_reply else command,
                bufsize=0,
                cwd=cwd,
                env=variables,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
                pass_fds=[reply_writer] if has_reply else [],
                start_new_session=True,
            )
        finally:
            os.close(reply_writer)
        assert process.stdout
        stderr = process.stderr.fileno() if process.stderr else -1
        streams = (process.stdout.fileno(), stderr, reply_reader)
        buffers = {stream: bytearray() for stream in streams}
        stream_limits, has_exited = dict(zip(streams, limits, strict=True)), False
        with process:
            try:
                group.adopt(process.pid)
                has_exited = _communicate(process, input_data, buffers, stream_limits, deadline)
            finally:
                if not has_exited:
                    group.kill()
    return process.returncode if has_exited else None, [*map(bytes, buffers.values())]


def _get_tail(output: bytes, secrets: set[str], byte_count: int = TAIL_BYTES) -> str:
    """Return the last `byte_count` bytes with `secrets` masked, including one that they cut."""
    text = output.decode(errors="replace")
    start = len(text) - len(output[-byte_count:].decode(errors="replace"))
    return redact_text(text, secrets | find_tokens(text), max(0, start))


def _resolve_command(command: Sequence[str]) -> Sequence[str]:
    """Replace a bare `skillc` by this installation, regardless of PATH."""
    if command[0] != "skillc":
        return command
    from importlib.util import find_spec

    module_command = [sys.executable, "-P", "-m", "skillc_cli", *command[1:]]
    return module_command if find_spec("skillc_cli") else command


def _describe_start_error(error: Exception, cwd: str) -> str:
    if not os.path.isdir(cwd):
        return f"there is no directory {cwd}"
    if isinstance(error, FileNotFoundError):
        return "it was not found. Install it, or put it on the PATH"
    return getattr(error, "strerror", None) or str(error)


def _communicate(
    process: subprocess.Popen[bytes],
    input_data: bytes,
    buffers: dict[int, bytearray],
    limits: dict[int, int],
    deadline: float,
) -> bool:
    """Write `input_data` and fill `buffers` until `process` exits. Return False at `deadline`."""
    assert process.stdin
    stdin, unsent = process.stdin.fileno(), memoryview(input_data)
    os.set_blocking(stdin, False)
    watched = {stdin: select.POLLOUT} | {each: select.POLLIN for each in buffers if each >= 0}
    poller = select.poll()
    for stream, event in watched.items():
        poller.register(stream, event)
    while watched and (remaining_seconds := deadline - time.monotonic()) > 0:
        raise_if_cancelled()
        has_exited = process.poll() is not None
        timeout_ms = 0 if has_exited else 1000 * min(remaining_seconds, POLL_INTERVAL_SECONDS)
        for stream, _ in poller.poll(timeout_ms):
            if stream == stdin:
                try:
                    is_open: object = (unsent := unsent[os.write(stdin, unsent) :])
                except BrokenPipeError:
                    is_open = None
            else:
                is_open = chunk = os.read(stream, 2**20)  # as much as a pipe can hold
                buffers[stream] += chunk
                del buffers[stream][: -limits[stream]]
            if not is_open:
                poller.unregister(stream)
                del watched[stream]
                if stream == stdin:
                    process.stdin.close()
        if has_exited:
            return True
    while process.poll() is None and (remaining_seconds := deadline - time.monotonic()) > 0:
        raise_if_cancelled()
        with suppress(subprocess.TimeoutExpired):
            process.wait(min(remaining_seconds, POLL_INTERVAL_SECONDS))
    return process.returncode is not None


class _ProcessGroup:
    """A program's process group, which ends when this process does.

    A watchdog process covers SIGKILL and threads, where no signal handler can. The handlers cover
    the time before the watchdog knows the group's id: they defer a signal until then.
    """

    def __init__(self) -> None:
        self.leader = self.deferred_signal = 0
        self.handled: list[int] = []

    def __enter__(self) -> _ProcessGroup:
        self.watchdog = subprocess.Popen(
            ["/bin/sh", "-c", WATCHDOG_SCRIPT],
            bufsize=0,
            env={},
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        for signal_number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(signal_number) is signal.SIG_DFL:
                with suppress(ValueError):  # Only the main thread can install a handler.
                    signal.signal(signal_number, self._stop)
                    self.handled.append(signal_number)
        return self

    def __exit__(self, *error: object) -> None:
        self.watchdog.communicate(b"\n" if self.leader else None)
        for signal_number in self.handled:
            signal.signal(signal_number, signal.SIG_DFL)
        if self.deferred_signal:  # The program did not start.
            signal.raise_signal(self.deferred_signal)

    def adopt(self, leader: int) -> None:
        assert self.watchdog.stdin
        self.watchdog.stdin.write(b"%d\n" % leader)
        self.leader = leader
        if self.deferred_signal:
            self._stop(self.deferred_signal, None)

    def kill(self) -> None:
        if self.leader:  # The id 0 would mean this process's own group.
            with suppress(ProcessLookupError, PermissionError):  # The whole group has exited.
                os.killpg(self.leader, signal.SIGKILL)

    def _stop(self, signal_number: int, frame: object) -> None:
        if not self.leader:
            self.deferred_signal = signal_number
            return
        self.kill()
        signal.signal(signal_number, signal.SIG_DFL)
        signal.raise_signal(signal_number)
