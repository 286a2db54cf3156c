import importlib.metadata
import json
import shutil
import sys
import zipfile

import pytest

import skillc
from support import read_tree

MANIFEST = """
    version: 1.2.0
    initial_state: A
    states:
      A: {transitions: {GO: {target: B, guard: payload.n > 0}}}
      B:
"""
SCRIPT_MANIFEST = MANIFEST.replace("guard: payload.n > 0", "guardFunction: guards/go.js")


def test_build_reports_its_packages(workspace):
    workspace.write_skill(MANIFEST, name="my-demo")
    assert workspace.run_json("build", "my-demo")["packages"] == [
        {"skill": "my-demo", "package": "my_demo", "path": "generated/my_demo"}
    ]


@pytest.mark.parametrize("change", ["edit output", "delete output", "edit source", "add prompt"])
def test_check_fails_until_built_again(workspace, change):
    workspace.write_skill(MANIFEST)
    assert workspace.run("build", "--check").status == 1
    assert not (workspace.path / "generated").exists()
    workspace.run_json("build")
    workspace.run_json("build", "--check")
    guards = workspace.path / "generated/demo/guards.py"
    match change:
        case "edit output":
            guards.write_text(guards.read_text().replace("> 0", "> 1"))
        case "delete output":
            guards.unlink()
        case "edit source":
            workspace.write_skill(MANIFEST.replace("> 0", "> 1"))
        case "add prompt":
            workspace.write("skills/demo/states/a.md", "Go.")
    assert "stale-output" in [
        diagnostic["code"]
        for diagnostic in workspace.run_json("build", "--check", status=1)["diagnostics"]
    ]
    workspace.run_json("build")
    workspace.run_json("build", "--check")


def test_package_of_a_deleted_skill_is_stale(workspace):
    workspace.write_skill(MANIFEST)
    other_skill = workspace.write_skill(MANIFEST, name="other")
    workspace.run_json("build")
    shutil.rmtree(other_skill)
    workspace.run_json("build", "demo", "--check")
    assert workspace.run_json("build")["diagnostics"][0]["file"] == "generated/other"
    assert (
        workspace.run_json("build", "--check", status=1)["diagnostics"][0]["code"] == "stale-output"
    )


def test_failed_build_leaves_the_previous_output_unchanged(workspace):
    workspace.write_skill(MANIFEST)
    workspace.write_skill(MANIFEST, name="other")
    workspace.run_json("build")
    before = read_tree(workspace.path / "generated")
    workspace.write_skill(MANIFEST.replace("> 0", "> 1"))
    workspace.write_skill(MANIFEST.replace("target: B", "target: C"), name="other")
    workspace.run_json("build", status=1)
    assert read_tree(workspace.path / "generated") == before
    with pytest.raises(skillc.SkillError, match='no state is named "C"'):
        skillc.build(workspace.path / "skills/other", out=workspace.path / "generated")


def test_build_deletes_only_what_it_wrote(workspace):
    workspace.write_skill(SCRIPT_MANIFEST, {"guards/go.js": "module.exports = () => true"})
    workspace.run_json("build")
    script = workspace.path / "generated/demo/scripts/guards/go.js"
    assert script.exists()
    user_file = workspace.write("generated/demo/scripts/notes.txt", "mine")
    workspace.write_skill(MANIFEST)
    workspace.run_json("build")
    assert (script.exists(), user_file.read_text()) == (False, "mine")


def test_build_does_not_overwrite_a_foreign_package(workspace):
    workspace.write_skill(MANIFEST)
    foreign_file = workspace.write("generated/demo/__init__.py", "mine = 1")
    assert "in the way" in workspace.run_json("build", status=2)["error"]
    assert read_tree(foreign_file.parent) == {"__init__.py": b"mine = 1"}


def test_parallel_build_equals_serial_build(workspace):
    states = {
        f"S{i}": {"transitions": {"GO": {"target": f"S{i + 1}", "guard": f"payload.n > {i}"}}}
        for i in range(250)
    }
    workspace.write(
        "skills/large/skill.yaml",
        json.dumps({"name": "large", "initial_state": "S0", "states": {**states, "S250": {}}}),
    )
    for index in range(8):
        workspace.write_skill(MANIFEST, name=f"small-{index}")
    workspace.run_json("build", "large")
    workspace.run_json("build")
    skillc.build(workspace.path.glob("skills/*"), out=workspace.path / "serial")
    assert read_tree(workspace.path / "generated") == read_tree(workspace.path / "serial")


def test_two_skills_cannot_share_a_package(workspace):
    workspace.write_skill(MANIFEST, name="a-b")
    workspace.write_skill(MANIFEST, name="a_b")
    assert "duplicate-skill" in [
        diagnostic["code"] for diagnostic in workspace.run_json("build", status=1)["diagnostics"]
    ]


def test_built_package_is_read_without_importing_it(workspace):
    workspace.write_skill(MANIFEST)
    workspace.run_json("build")
    for module in (workspace.path / "generated/demo").glob("*.py"):
        module.write_text("raise SystemExit(9)")
    assert workspace.run_json("inspect", "generated/demo") == workspace.run_json("inspect", "demo")
    assert workspace.emit("GO", {"n": 1}, skill="generated/demo")["view"]["state"] == "B"


@pytest.mark.parametrize("command", ["build", "check", "inspect"])
def test_command_does_not_execute_skill_code(workspace, command):
    gates = "guardFunction: guards/go.py, observe: {command: [touch, ran]}"
    guard = "guard: '(() => { for (;;) {} })()'"
    workspace.write_skill(
        MANIFEST.replace("guard: payload.n > 0", f"{gates}, {guard}"),
        {"guards/go.py": "open('ran', 'w')"},
    )
    workspace.run_json(command, "demo")
    assert not list(workspace.path.rglob("ran"))
    assert not (workspace.path / ".skillc").exists()


def test_wheel_runs_with_only_python_statemachine(workspace):
    workspace.write_skill(MANIFEST)
    wheel = workspace.run_json("build", "--wheel", "dist")["packages"][0]["wheel"]
    assert wheel == "dist/demo-1.2.0-py3-none-any.whl"
    install_result = workspace.execute(
        [
            sys.executable,
            "-m",
            "uv",
            "pip",
            "install",
            "--offline",
            "--no-deps",
            "--target",
            "site",
            wheel,
        ]
    )
    assert install_result.status == 0, install_result
    library = importlib.metadata.distribution("python-statemachine").locate_file("statemachine")
    (workspace.path / "site/statemachine").symlink_to(library)
    script = """if True:
        import importlib.util, demo
        assert not importlib.util.find_spec("skillc") and not importlib.util.find_spec("skillrt")
        try:
            demo.open_run("nowhere")
        except demo.SkillError:
            pass
        with demo.open_run() as run:
            print(demo.Machine().send("GO", {"n": 1}).state, run.emit("GO", {}).accepted, len(run.events()))
    """
    result = workspace.execute([sys.executable, "-S", "-c", script], env={"PYTHONPATH": "site"})
    assert result.out == "B False 5\n", result
    with zipfile.ZipFile(workspace.path / wheel) as archive:
        metadata = archive.read("demo-1.2.0.dist-info/METADATA").decode()
    assert [
        line for line in metadata.splitlines() if "Requires-Dist" in line and "extra ==" not in line
    ] == [
        "Requires-Dist: python-statemachine>=3.2.2,<4",
        "Requires-Dist: filelock>=4.7; sys_platform == 'win32'",
        "Requires-Dist: psutil>=7.2.2; sys_platform == 'win32'",
    ]


def test_package_with_scripts_shares_runs_with_its_source(workspace):
    source = workspace.write_skill(SCRIPT_MANIFEST, {"guards/go.js": "module.exports = () => true"})
    with workspace.build_package(source).open_run(workspace.path, "cart") as run:
        run_id = run.events()[0]["run_id"]
    for skill in ("skills/demo", "generated/demo"):
        assert workspace.run_json("state", skill, "--job", "cart")["run_id"] == run_id


def test_installed_package_is_found_by_its_skills_name(workspace):
    skillc.build(
        workspace.write("elsewhere/skill.yaml", "name: my-demo\ninitial_state: A\nstates: {A: {}}"),
        workspace.path / "site",
    )
    assert workspace.run_json("state", "my-demo", env={"PYTHONPATH": "site"})["state"] == "A"


@pytest.mark.parametrize(
    "options",
    [
        ("--out", "skills"),
        ("--out", "link"),
        ("--out", "skills/demo"),
        ("--out", "skills/demo/states"),
        ("--out", "skills/other"),
        ("--wheel", "skills/demo"),
    ],
    ids=" ".join,
)
def test_build_does_not_write_among_source_files(workspace, options):
    workspace.write_skill(MANIFEST, {"states/a.md": "Work."})
    workspace.write_skill(MANIFEST, name="other")
    (workspace.path / "link").symlink_to("skills")
    before = read_tree(workspace.path / "skills")
    assert "source" in workspace.run_json("build", "skills/demo", *options, status=2)["error"]
    assert read_tree(workspace.path / "skills") == before


def test_package_does_not_contain_an_earlier_build(workspace):
    workspace.write_skill(SCRIPT_MANIFEST, {"guards/go.js": "module.exports = () => true"})
    options = ("--out", "skills/demo/generated", "--wheel", "skills/demo/dist")
    workspace.run_json("build", "demo", *options)
    workspace.run_json("build", "demo", *options, "--check")


KILL_AT_EACH_WRITE_SCRIPT = """if True:
    import itertools, os, pathlib, shutil, signal, sys
    import skillc

    def read_package():
        package = pathlib.Path("generated/demo")
        return {path: path.read_bytes() for path in package.rglob("*") if path.is_file()}

    shutil.copytree("generated", "saved")
    old = read_package()
    skillc.build("skills/demo")
    new = read_package()
    for kill_index in itertools.count():
        shutil.rmtree("generated")
        shutil.copytree("saved", "generated")
        if not (pid := os.fork()):
            write_counter = itertools.count()
            def kill_at_write(event, details):
                is_write = event == "open" and details[2] & os.O_WRONLY
                if is_write or event in ("os.rename", "os.mkdir", "os.remove", "os.rmdir"):
                    if next(write_counter) == kill_index:
                        os.kill(os.getpid(), signal.SIGKILL)
            sys.addaudithook(kill_at_write)
            skillc.build("skills/demo")
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])) != -signal.SIGKILL:
            sys.exit(status)
        actual = read_package()
        print("old" if actual == old else "new" if actual == new else "mixed", flush=True)
        skillc.build("skills/demo")
        assert read_package() == new and len(os.listdir("generated")) == 2, os.listdir("generated")
"""


def test_killed_build_leaves_the_old_package_or_the_new_one(workspace):
    workspace.write_skill(SCRIPT_MANIFEST, {"guards/go.js": "module.exports = () => true"})
    workspace.run_json("build")
    workspace.write("generated/demo/notes.txt", "mine")
    workspace.write_skill(MANIFEST)
    result = workspace.execute([sys.executable, "-c", KILL_AT_EACH_WRITE_SCRIPT])
    assert (result.status, set(result.out.split())) == (0, {"old", "new"}), result
    assert (workspace.path / "generated/demo/notes.txt").read_text() == "mine"
