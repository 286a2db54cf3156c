import json
import shutil
import textwrap

import pytest

from skillc_cli.dispatch import run
from support import EXAMPLES, Workspace


class SampleProject(Workspace):
    """A copy of examples/tidewatch. For speed, `skillc flows` runs in the test process."""

    PLAN = ".teddy/phases/04-billing/04-02-PLAN.md"
    FLOWS = ".teddy/FLOWS.md"

    def __init__(self, path, capsys):
        super().__init__(path)
        self.capsys = capsys

    def run_flows_text(self, *arguments, status=0):
        exit_code = run(["flows", *map(str, arguments)])
        out, err = self.capsys.readouterr()
        assert exit_code == status, out + err
        return out if "--json" in arguments else out + err

    def run_flows(self, *arguments, status=0):
        return json.loads(self.run_flows_text(*arguments, "--json", status=status))

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def write_flows_file(self, *mappings, overrides=()):
        """Write FLOWS.md. `mappings` and `overrides` are table rows without their outer pipes."""
        lines = ["# Flows: tidewatch", "", "## Project Mappings", ""]
        lines += ["| Work Type | Skill | Priority | Trigger |", "|---|---|---|---|"]
        lines += [f"| {row} |" for row in mappings]
        lines += ["", "## Phase Overrides", "", "| Phase | Additional Skills | Notes |", "|-|-|-|"]
        self.write(self.FLOWS, "\n".join([*lines, *(f"| {row} |" for row in overrides), ""]))

    def add_skills_section(self, body):
        text = f"<skills>\n{textwrap.dedent(body).strip()}\n</skills>\n\n<boundaries>"
        self.write(self.PLAN, self.read(self.PLAN).replace("<boundaries>", text).encode())

    def get_due_skills(self, *arguments):
        return {
            skill["name"]: skill["priority"]
            for skill in self.run_flows("plan", *arguments)["skills"]
        }

    def get_blocking_gaps(self, *arguments):
        missing = self.run_flows("apply", *arguments, status=1)["missing"]
        return {gap["name"]: gap["problem"] for gap in missing}

    def convert_to_paul(self):
        (self.path / ".teddy").rename(self.path / ".paul")
        self.PLAN, self.FLOWS = self.PLAN.replace("teddy", "paul"), ".paul/SPECIAL-FLOWS.md"


@pytest.fixture
def project(tmp_path, capsys, monkeypatch):
    directory = shutil.copytree(
        EXAMPLES / "tidewatch", tmp_path / "tidewatch", copy_function=shutil.copy
    )
    monkeypatch.chdir(directory)
    return SampleProject(directory, capsys)
