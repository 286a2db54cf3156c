import shutil

import pytest

from runtime.runs.common import FakeClock
from runtime.runs.conftest import (  # noqa: F401
    any_workspace,
    cluster,
    postgres_workspace,
    sqlite_workspace,
)
from support import ROOT


@pytest.fixture
def clock():
    return FakeClock(age_seconds=365 * 86_400)


@pytest.fixture
def workflow_workspace(sqlite_workspace):  # noqa: F811
    """A workspace with the skill `deliver` and its child `tdd`."""
    source = ROOT / "tests/cli/workflows/skills"
    shutil.copytree(source, sqlite_workspace.path / "skills", dirs_exist_ok=True)
    return sqlite_workspace
