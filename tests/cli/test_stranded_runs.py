"""`diff` lists the runs of the compared skill, not those of another skill with its name."""

import pytest

from git_repository import Repository

OLD_MANIFEST = "name: demo\ninitial_state: A\nstates: {A: {transitions: {GO: DONE}}, DONE: {}}"
NEW_MANIFEST = OLD_MANIFEST.replace(" A", " B").replace("{A", "{B")


@pytest.fixture
def list_stranded_jobs(workspace):
    """Commit three skills named `demo`, start two, and return a function that runs `diff`."""
    for package in ("api", "web", "docs"):
        workspace.write(f"{package}/skills/demo/skill.yaml", OLD_MANIFEST)
    Repository.create(workspace.path).commit()
    for package in ("api", "web"):
        workspace.run_json("invoke", f"{package}/skills/demo", "--job", f"{package}-job")
    workspace.write("draft/skill.yaml", NEW_MANIFEST)

    def list_jobs(old, new):
        return sorted(
            run["job"] for run in workspace.run_json("diff", old, new, status=1)["stranded_runs"]
        )

    return list_jobs


@pytest.mark.parametrize(
    ("package", "expected"), [("api", ["api-job"]), ("web", ["web-job"]), ("docs", [])]
)
def test_only_the_runs_of_the_compared_directory_are_listed(
    workspace, list_stranded_jobs, package, expected
):
    directory = f"{package}/skills/demo"
    assert list_stranded_jobs(directory, "./draft") == expected
    assert list_stranded_jobs(f"HEAD:{directory}", "./draft") == expected
    workspace.write(f"{directory}/skill.yaml", NEW_MANIFEST)
    assert list_stranded_jobs(f"HEAD:{directory}", directory) == expected


def test_built_packages_may_be_versions_of_any_skill_of_their_name(workspace, list_stranded_jobs):
    old, new = (
        workspace.run_json("build", source, "--out", output)["packages"][0]["path"]
        for source, output in [("api/skills/demo", "old"), ("./draft", "new")]
    )
    assert list_stranded_jobs(old, new) == ["api-job", "web-job"]
