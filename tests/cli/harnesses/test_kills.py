import sys
from pathlib import Path

import pytest

from support import Workspace

SETUP = ["setup", "--client", "gemini"]


@pytest.mark.parametrize(
    ("setup_arguments", "killed_arguments"),
    [
        ([], SETUP),
        (SETUP, ["setup", "--remove"]),
        (["sync", "--client", "claude"], ["sync", "--copy", "--client", "claude"]),
    ],
)
def test_kill_at_any_write_corrupts_no_file(
    tmp_path, monkeypatch, setup_arguments, killed_arguments
):
    workspace = Workspace(tmp_path / "project")
    monkeypatch.setenv("HOME", str(workspace.write("home/.profile", "").parent))
    workspace.write_skill("initial_state: A\nstates: {A: {}}")
    workspace.write(".gemini/settings.json", '{"theme": "dark" /* mine */}')
    if setup_arguments:
        workspace.run_json(*setup_arguments)
    script = Path(__file__).with_name("kill_at_each_write.py")
    result = workspace.execute([sys.executable, script, *killed_arguments])
    assert result.status == 0, result
    assert int(result.out.split()[-1]) >= 10
