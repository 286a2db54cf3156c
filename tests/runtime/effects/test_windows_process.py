"""The Windows process runner uses only portable calls, so it is tested on every platform."""

import sys

import psutil
import pytest

from skillrt.base.errors import EffectError
from skillrt.effects import process


@pytest.fixture(autouse=True)
def select_windows_implementation(monkeypatch):
    monkeypatch.setattr(process, "IS_WINDOWS", True)


def test_input_output_status_and_reply_are_passed(tmp_path):
    code = (
        "import sys; print('x' * 9000 + sys.stdin.read(), end=''); sys.stderr.write('warning');"
        "open(sys.argv[1], 'w').write('reply'); sys.exit(3)"
    )
    result = process.run_process(
        [sys.executable, "-c", code], str(tmp_path), 60_000, input_data=b"in", has_reply_pipe=True
    )
    assert (result.exit_code, result.stderr, result.reply) == (3, "warning", b"reply")
    assert result.stdout == "x" * (process.TAIL_BYTES - 2) + "in"


def test_cancellation_kills_the_descendants(tmp_path, monkeypatch):
    pid_path = tmp_path / "pid"
    code = (
        "import os, subprocess, sys;"
        "child = subprocess.Popen([sys.executable, '-c', 'while True: pass']);"
        "open('new', 'w').write(str(child.pid)); os.rename('new', 'pid'); child.wait()"
    )
    children = []

    def cancel_once_started():
        if pid_path.exists():
            children.append(psutil.Process(int(pid_path.read_text())))
            raise KeyboardInterrupt

    monkeypatch.setattr("skillrt.effects.windows_process.raise_if_cancelled", cancel_once_started)
    with pytest.raises(KeyboardInterrupt):
        process.run_process([sys.executable, "-c", code], str(tmp_path), 60_000)
    _, alive = psutil.wait_procs(children, timeout=2)
    assert [child for child in alive if child.status() != psutil.STATUS_ZOMBIE] == []


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ([sys.executable, "-c", "while True: pass"], "timed out"),
        (["no-such-program"], "was not found"),
        (["./tool.cmd", "a&b"], "batch file"),
    ],
)
def test_program_without_a_result_is_an_error(tmp_path, command, message):
    (tmp_path / "tool.cmd").touch(0o755)
    with pytest.raises(EffectError, match=message):
        process.run_process(command, str(tmp_path), 50)
