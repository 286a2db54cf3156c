"""`skillc doctor`: check what `setup` and `sync` installed."""

from pathlib import Path

from ..base.command import Arguments, Command, Reply
from ..base.options import WORKSPACE
from ..harnesses.detection import select_harnesses
from ..harnesses.doctor import check_installation
from ..operations.locate import locate_workspace
from .install_report import CLIENT, create_reply


def run_doctor(arguments: Arguments) -> Reply:
    workspace = Path(locate_workspace(arguments.workspace))
    harnesses = select_harnesses(workspace, arguments.client or (), include_absent=True)
    return create_reply(check_installation(workspace, harnesses))


COMMAND = Command(
    "Test what setup and sync installed, and report what is broken or stale.",
    "skillc doctor",
    run_doctor,
    options=[CLIENT, WORKSPACE],
)
