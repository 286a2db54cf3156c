import json
import sys

import pytest


@pytest.fixture
def write_user_config(home):
    """Return a function that writes the user's configuration and returns its directory."""

    def write(**settings):
        directory = home / ".config" / "skillc"
        directory.mkdir(parents=True, exist_ok=True)
        (directory / "config.json").write_text(json.dumps(settings))
        return directory

    return write


@pytest.fixture
def open_demo_run(workspace):
    """Return a function that opens a durable run of a skill whose state A has `transitions`."""
    from skillc_cli.operations.target import Target

    open_jobs = []

    def open_run(transitions=None, files=None, context=None, job=None, **manifest):
        if transitions is not None:
            states = {"A": {"transitions": transitions}, "B": {}, "C": {}, "D": {}}
            states.update(manifest.pop("states", {}))
            data = {"name": "demo", "initial_state": "A", "states": states, **manifest}
            for path, content in {"skill.yaml": json.dumps(data), **(files or {})}.items():
                workspace.write(f"skills/demo/{path}", content)
        target = Target(str(workspace.path / "skills/demo"), workspace=str(workspace.path))
        open_jobs.append(target.__enter__())
        return open_jobs[-1].start(context, job)

    yield open_run
    for jobs in open_jobs:
        jobs.store.close()


@pytest.fixture
def create_python_command():
    """Return a function that gives the command line for running Python `code`."""
    return lambda code, *arguments: [sys.executable, "-S", "-c", code, *arguments]
