"""Runs a gate's shell code with `pipefail`, so that a pipeline cannot hide a failing status."""

import os
import re
from collections.abc import Sequence

from ..base.errors import EffectError
from .process import ProcessResult, run_process

SHELLS = ("sh", "ash", "dash", "bash", "ksh", "mksh", "zsh")
PIPE = re.compile(r"(?<!\|)\|(?!\|)")
# What a shell reports for SIGPIPE, which the `signal` module lacks on Windows.
SIGPIPE_EXIT_CODE = 141
MAX_SCRIPT_BYTES = 2**20
# dash has `pipefail` only from 0.5.13. These options make bash behave as it does.
POSIX_BASH = ("bash", "--posix", "-O", "xpg_echo")


def run_with_pipefail(
    command: Sequence[str], cwd: str, timeout_ms: float, *, merge_stderr: bool = False
) -> ProcessResult:
    """Like `run_process`, but a shell that `command` starts fails if any pipeline stage fails."""
    argv = _expand_shebang(command, cwd)
    index = _find_shell_index(argv)
    if index is None or not any(_has_pipe(argument, cwd) for argument in argv[index + 1 :]):
        return run_process(command, cwd, timeout_ms, merge_stderr=merge_stderr)
    shell = [argv[index], "-o", "pipefail"]
    if run_process([*shell, "-c", ":"], cwd, timeout_ms).exit_code:
        shell = [*POSIX_BASH, "-o", "pipefail"]
    # bash takes its long options only before the short ones.
    arguments = argv[index + 1 :]
    long_count = next(
        (i for i, argument in enumerate(arguments) if not argument.startswith("--")), 0
    )
    shell[-2:-2] = arguments[:long_count]
    argv = [*argv[:index], *shell, *arguments[long_count:]]
    completed = run_process(argv, cwd, timeout_ms, merge_stderr=merge_stderr)
    if completed.exit_code == SIGPIPE_EXIT_CODE:
        raise EffectError(
            f"`{command[0]}` has a pipeline whose reader stopped early (SIGPIPE), so its exit "
            "status is unknown. Write the output to a file, or use a reader such as `tail`"
        )
    return completed


def _find_shell_index(argv: Sequence[str]) -> int | None:
    """Return the index of a shell that is run directly, or by a wrapper such as `env`."""
    for index, argument in enumerate(argv):
        if os.path.basename(argument) in SHELLS:
            is_direct = index == 0 or os.path.basename(argv[0]) == "env"
            # Without `-c`, another program's argument could be a mere name, as in `grep sh FILE`.
            has_code = any(
                re.fullmatch(r"-[a-z]*c", option) for option in argv[index + 1 : index + 3]
            )
            if is_direct or has_code:
                return index
    return None


def _read_script(path: str) -> str:
    if not (os.path.isfile(path) and os.access(path, os.R_OK)):
        return ""
    with open(path, "rb") as file:
        return file.read(MAX_SCRIPT_BYTES).decode(errors="replace")


def _has_pipe(argument: str, cwd: str) -> bool:
    return bool(PIPE.search(argument) or PIPE.search(_read_script(os.path.join(cwd, argument))))


def _expand_shebang(command: Sequence[str], cwd: str) -> list[str]:
    """Put the interpreter before an executable script that `command` names by its path."""
    path = os.path.join(cwd, command[0])
    text = _read_script(path) if "/" in command[0] and os.access(path, os.X_OK) else ""
    interpreter = text[2:].partition("\n")[0].split() if text.startswith("#!") else []
    return [*interpreter, *command]
