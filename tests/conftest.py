import os
import select
import signal

import pytest

from support import Workspace, require_dependency

ISOLATED_VARIABLE_PREFIXES = (
    "SKILLC_",
    "REACTIVE_",
    "TYPESAFE_",
    "CLAUDE",
    "GEMINI",
    "CODEX",
    "WORKSPACE_DIR",
)
ISOLATED_VARIABLE_PREFIXES += ("XDG_", "COPILOT", "CLINE")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(is_available, name): an external dependency")
    # A shell's background job ignores SIGINT, and the programs under test would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


# Runs first, because pytest would skip a test that is parametrized over a missing corpus.
@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        require_dependency(*mark.args)


@pytest.fixture(scope="session")
def cache_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, cache_directory, monkeypatch):
    """Set HOME to a temporary directory, unset the user's settings, and return that directory."""
    home_directory = tmp_path_factory.mktemp("home")
    for name in list(os.environ):
        if name.startswith(ISOLATED_VARIABLE_PREFIXES) and not name.startswith("SKILLC_TEST_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(home_directory))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(home_directory / ".config"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_directory))
    monkeypatch.setenv("SKILLC_DEBUG", "1")
    # Otherwise every subprocess would compile all modules to bytecode again.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    return home_directory


@pytest.fixture
def workspace(tmp_path):
    return Workspace(tmp_path)


@pytest.fixture
def read_fifo(workspace):
    """Return a function that reads the workspace's FIFO `fifo`. It gives b"" once all writers exit."""
    os.mkfifo(workspace.path / "fifo")
    descriptor = os.open(workspace.path / "fifo", os.O_RDONLY | os.O_NONBLOCK)

    def read():
        assert select.select([descriptor], [], [], 60)[0]
        return os.read(descriptor, 100)

    yield read
    os.close(descriptor)
