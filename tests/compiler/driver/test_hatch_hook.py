"""The build hook, through Hatchling's real build backend."""

import sys
import zipfile

import pytest

PYPROJECT = """
[build-system]
requires = ["hatchling", "skillc"]
build-backend = "hatchling.build"
[project]
name = "my-shop"
version = "1"
dependencies = ["python-statemachine"]
[tool.hatch.build.targets.wheel.hooks.skillc]
"""
PARENT_MANIFEST = """
name: parent
initial_state: WAIT
states:
  WAIT: {invoke: {skill: child-skill}, on_done: DONE, on_error: FAILED}
  DONE:
  FAILED:
"""
CHILD_MANIFEST = """
name: child-skill
initial_state: WORK
states:
  WORK: {transitions: {GO: {target: DONE, guard: '%s'}}}
  DONE:
"""
SERVICE_SCRIPT = """
import importlib.util, child_skill, parent

assert not any(map(importlib.util.find_spec, ["skillc", "skillrt"]))
assert parent.SkillError is child_skill.SkillError
assert child_skill.Machine().send("GO", {"n": 1}).accepted
with parent.open_run() as run:
    assert run.active_state == "WAIT"
    (child,) = run.view().children
    with child_skill.open_run(job=child["run_id"]) as child_run:
        assert child_run.emit("GO", {"n": 1}).accepted
    print(run.active_state)
"""


def build_project(workspace, options="", guard="payload.n > 0", hook="build_wheel"):
    workspace.write("pyproject.toml", PYPROJECT + options)
    workspace.write("my_shop/__init__.py", "")
    workspace.write("skills/parent/skill.yaml", PARENT_MANIFEST)
    workspace.write("skills/child/skill.yaml", CHILD_MANIFEST % guard)
    script = f"import hatchling.build; print('dist/' + hatchling.build.{hook}('dist'))"
    return workspace.execute([sys.executable, "-c", script])


@pytest.mark.parametrize("hook", ["build_wheel", "build_editable"])
def test_service_runs_its_skills_without_the_compiler(workspace, hook):
    build_result = build_project(workspace, hook=hook)
    assert build_result.status == 0, build_result
    uv = [sys.executable, "-m", "uv", "--quiet", "--offline", "--no-cache"]
    workspace.execute([*uv, "venv", "--python", sys.executable, "service"])
    workspace.execute(
        [*uv, "pip", "install", "-p", "service", "--no-deps", build_result.out.strip()]
    )
    # The one dependency is linked, since tests use no network.
    (site_packages,) = workspace.path.glob("service/lib/*/site-packages")
    (site_packages / "statemachine").symlink_to(pytest.importorskip("statemachine").__path__[0])
    workspace.write("deployment/service.py", SERVICE_SCRIPT)
    script = "import os, runpy; os.chdir('deployment'); runpy.run_path('service.py')"
    result = workspace.execute([workspace.path / "service/bin/python", "-I", "-c", script])
    assert result.out.strip() == "DONE", result


def test_wheel_requires_what_its_skills_use(workspace):
    build_result = build_project(workspace, guard="/a/.test(payload.s)")
    assert (
        'add "quickjs-ng' in build_result.err and "python-statemachine" not in build_result.err
    ), build_result
    with zipfile.ZipFile(workspace.path / build_result.out.strip()) as wheel:
        assert b"Requires-Dist: quickjs-ng" in wheel.read("my_shop-1.dist-info/METADATA")


def test_inspect_and_diff_read_the_projects_wheel(workspace):
    wheel = build_project(workspace).out.strip()
    assert f"{wheel}/child_skill" in workspace.run("inspect", wheel).err
    assert workspace.run_json("inspect", f"{wheel}/parent")["name"] == "parent"
    assert workspace.run_json("diff", wheel, "skills")["skills"] == ["child-skill", "parent"]
    assert workspace.run_json("diff", wheel, "skills/child")["changes"] == []


@pytest.mark.parametrize(
    ("options", "guard", "expected"),
    [
        ("", "payload.n >", "skill.yaml:5:"),
        ('skills = ["flows"]', "payload.n > 0", "there is no skill in flows"),
        ("skills = 3", "payload.n > 0", "must be a path or a list of paths"),
        ('skils = "skills"', "payload.n > 0", 'no option "skils"'),
        ('skills = ["skills", "skills/child"]', "payload.n > 0", "the wheel already has"),
    ],
)
def test_bad_input_fails_the_build_with_its_cause(workspace, options, guard, expected):
    result = build_project(workspace, options, guard)
    assert result.status == 1 and expected in result.err and "Traceback" not in result.err, result
