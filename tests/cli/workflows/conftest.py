import shutil
import time
from pathlib import Path

import pytest

from skillc_cli.operations.runs import emit_signal
from skillc_cli.operations.target import Target

SECONDS_PER_DAY = 86_400


@pytest.fixture
def workspace(workspace):
    """A workspace with the skill `deliver`, its child `tdd`, and a test file."""
    shutil.copytree(Path(__file__).parent / "skills", workspace.path / "skills")
    workspace.write("tests/test_cart.py", "assert True\n")
    return workspace


@pytest.fixture
def start_overdue_review(workspace, monkeypatch):
    """Return a function that drives `deliver` to REVIEWS with a clock that is three days slow."""

    def start():
        start_time = time.time() - 3 * SECONDS_PER_DAY
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda: start_time)
            patch.chdir(workspace.path)
            view = emit_signal(Target("deliver"), "PLANNED", {"tasks": [{"test_file": "a"}]}).view
            emit_signal(Target("tdd", view.children[0]["run_id"]), "PASSED", {"coverage": 90})
            assert (
                emit_signal(Target("deliver"), "TEST_RAN", {"exit_code": 0}).view.state == "REVIEWS"
            )

    return start
