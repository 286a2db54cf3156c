import json
import shutil

import pytest

from git_repository import Repository

MANIFEST = """
initial_state: PLAN
default_context: {limit: 0}
states:
  PLAN:
    transitions:
      PLANNED: {target: BUILD, guard: payload.count > 0}
  BUILD:
    transitions:
      TESTED:
        target: DONE
        observe: {command: [sh, check.sh]}
        guard: payload.exit_code <= context.limit
      GAVE_UP: FAILED
  DONE:
  FAILED:
deliverable_projections: [{template: report.hbs, output: docs/report.md}]
"""
FILES = {"check.sh": "echo checking the cart; grep -q good src/cart.txt\n", "src/cart.txt": "bad\n"}


class Project(Repository):
    """A repository with the skill `demo`, whose gate passes if src/cart.txt contains "good"."""

    def finish_run(self, files=None):
        self.run_json("invoke", "demo")
        self.emit("PLANNED", {"count": 1})
        for name, content in (files or {"src/cart.txt": "good\n"}).items():
            self.write(name, content)
        self.emit("TESTED")

    def attest(self, path="run.json", skill="demo"):
        """Attest the active run, commit everything, and return the command's result."""
        result = self.run_json("attest", skill, "--out", path)
        self.commit()
        return result

    def verify(self, *options, path="run.json", skill="demo"):
        result = self.run("verify", path, "--skill", skill, *options, "--json")
        assert result.status == (0 if result.json.get("verified") else 1), result
        assert result.json["verified"] == (not result.json["reasons"])
        return result.json

    def list_failure_causes(self, *options, **arguments):
        return [
            reason.partition(":")[0] for reason in self.verify(*options, **arguments)["reasons"]
        ]

    def edit_attestation(self, edit, path="run.json"):
        """Call `edit` with the file's predicate and its first run's steps, and save the result."""
        statement = json.loads((self.path / path).read_text())
        edit(statement["predicate"], statement["predicate"]["runs"][0]["steps"])
        self.write(path, json.dumps(statement))

    def clone(self, path, *options):
        return Project(super().clone(path, *options).path)

    def replace_text(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))


@pytest.fixture
def project(tmp_path):
    project = Project.create(tmp_path / "project")
    project.write_skill(MANIFEST, {"report.hbs": "{{currentState}} at {{timestamp}}"})
    project.commit(FILES)
    project.run_git("switch", "--create", "feature")
    return project


@pytest.fixture(scope="session")
def project_templates():
    return {}


@pytest.fixture
def reuse_project(request, tmp_path, tmp_path_factory, project_templates):
    """Return a function that runs `prepare(project)` once per session and then copies the result."""

    def reuse(prepare):
        if prepare in project_templates:
            return Project(shutil.copytree(project_templates[prepare], tmp_path / "project"))
        project = request.getfixturevalue("project")
        prepare(project)
        project_templates[prepare] = shutil.copytree(
            project.path, tmp_path_factory.mktemp("template") / "a"
        )
        return project

    return reuse


def attest_finished_run(project):
    project.finish_run()
    project.attest()


@pytest.fixture
def attested_project(reuse_project):
    return reuse_project(attest_finished_run)
