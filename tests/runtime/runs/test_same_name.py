"""Skills that share a name never share a run."""

import shutil

import pytest

from runtime.runs.repository import GATED_MANIFEST, Checkout, create_repository


@pytest.fixture(params=["different", "identical"])
def monorepo(request, tmp_path):
    root = create_repository(tmp_path / "main")
    for package in ("api", "web"):
        manifest = (
            GATED_MANIFEST
            if request.param == "identical"
            else GATED_MANIFEST.replace("TICK", package.upper())
        )
        Checkout(root.path / "packages" / package).write_skill(manifest, name="release")
    root.commit()
    return root


def get_run_id(root, package, *options, verb="state"):
    return Checkout(root.path / "packages" / package).run_json(verb, "release", *options)["run_id"]


@pytest.mark.parametrize("options", [(), ("--job", "v1")])
def test_each_skill_has_its_own_runs(monorepo, options):
    api_run_id, web_run_id = (
        get_run_id(monorepo, name, *options, verb="invoke") for name in ("api", "web")
    )
    assert api_run_id != web_run_id
    assert [get_run_id(monorepo, name, *options) for name in ("api", "web")] == [
        api_run_id,
        web_run_id,
    ]
    package = Checkout(monorepo.path / "packages/web")
    assert [job["run_id"] for job in package.run_json("jobs", "release")["jobs"]] == [web_run_id]
    assert "packages/api/skills/release" in package.get_error(
        "emit", "release", "GO", "--job", api_run_id
    )


def test_runs_follow_a_moved_skill_and_not_another_of_its_name(monorepo):
    api_run_id = get_run_id(monorepo, "api")
    monorepo.run_git("mv", "packages/api", "packages/core")
    assert get_run_id(monorepo, "web") != api_run_id
    assert get_run_id(monorepo, "core") == api_run_id
    shutil.copytree(monorepo.path / "packages/web", monorepo.path / "packages/api")
    assert get_run_id(monorepo, "api") != api_run_id
    assert get_run_id(monorepo, "core") == api_run_id


def test_skill_is_the_same_from_another_worktree(monorepo):
    expected = [get_run_id(monorepo, name, "-j", "v1", verb="invoke") for name in ("api", "web")]
    linked = monorepo.add_worktree("../feature")
    assert [get_run_id(linked, name, "-j", "v1") for name in ("api", "web")] == expected


def test_built_package_opens_the_run_of_its_source(tmp_path):
    root = create_repository(tmp_path)
    other = Checkout(tmp_path / "web").write_skill(GATED_MANIFEST.replace("TICK", "TOCK"))
    root.run_json("invoke", "demo")
    run_id = root.run_json("invoke", other)["run_id"]
    with root.build_package(other).open_run(tmp_path) as run:
        assert run.job.id == run_id


def test_each_subprojects_package_has_the_runs_of_its_own_source(monorepo):
    run_ids = []
    for name in ("api", "web"):
        subproject = Checkout(monorepo.path / "packages" / name)
        with subproject.build_package(subproject.path / "skills/release").open_run(
            monorepo.path
        ) as run:
            run_ids.append(run.job.id)
    assert run_ids[0] != run_ids[1]
    assert [get_run_id(monorepo, name) for name in ("api", "web")] == run_ids


def test_ambiguous_name_lists_the_skills(monorepo):
    for package in ("api", "web"):
        get_run_id(monorepo, package)
    message = monorepo.get_error("state", "release")
    assert "packages/api/skills/release, packages/web/skills/release" in message


def test_nearest_package_wins(monorepo):
    monorepo.write_skill(GATED_MANIFEST, name="release")
    (monorepo.path / "packages/web/src").mkdir()
    assert get_run_id(monorepo, "web/src") == get_run_id(monorepo, "web")


@pytest.mark.parametrize("directories", [(), ("packages",)])
def test_every_indexed_skill_runs_by_its_listed_name(monorepo, directories):
    monorepo.write("skills/team/deep/skill.yaml", f"name: nested\n{GATED_MANIFEST}")
    monorepo.write(".claude/skills/directory/skill.yaml", f"name: renamed\n{GATED_MANIFEST}")
    skills = monorepo.run_json("index", *directories)["skills"]
    assert len(skills) >= 2
    for skill in skills:
        run_id = monorepo.run_json("invoke", skill["name"])["run_id"]
        assert monorepo.run_json("state", skill["path"])["run_id"] == run_id
