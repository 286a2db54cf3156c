import os
import shutil
import subprocess
import sys

import pytest

from skillrt.effects import Gates, fingerprints
from skillrt.engine.chart import Chart, State
from skillrt.engine.effect_requests import EffectRequest

FILE_PATHS = [
    "tests/test_a.py",
    "tests/unit/test_b.py",
    "tests/.env",
    "src/a.py",
    "src/a.test.js",
    "x.md",
]


@pytest.fixture
def create_fingerprint(workspace):
    """Return a function that fingerprints `patterns`, and returns the result and a comparison."""
    for path in FILE_PATHS:
        workspace.write(path, "pass\n")
    state = State("A")
    gates = Gates(Chart("demo", behaviour="", initial="A", states=[state]), workspace.path)

    def run_fingerprint(*patterns, **context):
        def perform_effect(kind, query):
            return gates(EffectRequest(kind, None, state, None, query, context))

        result = perform_effect("fingerprint", {"patterns": patterns})
        return result, lambda: perform_effect("comparison", result)["changes"]

    return run_fingerprint


@pytest.mark.parametrize(
    ("patterns", "expected_indexes"),
    [
        (["tests/**"], [0, 1, 2]),
        (["tests"], [0, 1, 2]),
        (["./tests/"], [0, 1, 2]),
        (["tests/*.py"], [0]),
        (["tests/**/*.py"], [0, 1]),
        (["**/**/test_?.py"], [0, 1]),
        (["**/unit"], [1]),
        (["*.{md,py}"], [5]),
        (["**/*.{test,spec}.{js,ts}", "x.m[a-d]"], [4, 5]),
        (["**", "!tests/unit", "!**/*.py"], [2, 4, 5]),
        (["**/*.py", "!tests", "tests/unit/test_b.py"], [1, 3]),
        (["absent/**"], []),
    ],
)
def test_patterns_select_files(create_fingerprint, patterns, expected_indexes):
    assert set(create_fingerprint(*patterns)[0]["files"]) == {
        FILE_PATHS[index] for index in expected_indexes
    }


@pytest.mark.parametrize("resolution_ns", [10**12, -(10**12)], ids=["new files", "old files"])
def test_added_changed_and_deleted_files_are_reported(
    workspace, create_fingerprint, monkeypatch, resolution_ns
):
    monkeypatch.setattr(fingerprints, "TIMESTAMP_RESOLUTION_NS", resolution_ns)
    _, list_changes = create_fingerprint("tests/**", "**/conftest.py")
    workspace.write("src/a.py", "changed")
    workspace.write("tests/test_a.py", "pass\n")
    assert list_changes() == {}
    edited_path = workspace.path / "tests/test_a.py"
    status = edited_path.stat()
    workspace.write("new", "fail\n").replace(edited_path)
    os.utime(edited_path, ns=(status.st_atime_ns, status.st_mtime_ns))
    (workspace.path / "tests/.env").chmod(0o755)
    shutil.rmtree(workspace.path / "tests/unit")
    workspace.write(".gitignore", "conftest.py")
    workspace.write("conftest.py", "")
    assert list_changes() == {
        "conftest.py": "added",
        "tests/.env": "changed",
        "tests/test_a.py": "changed",
        "tests/unit/test_b.py": "deleted",
    }


def test_running_the_tests_changes_nothing(workspace, create_fingerprint):
    workspace.write("tests/test_a.py", "def test_a(): pass")
    _, list_changes = create_fingerprint("**")
    subprocess.run([sys.executable, "-m", "pytest", "-q", "tests"], cwd=workspace.path, check=True)
    assert list(workspace.path.glob("tests/__pycache__/*.pyc"))
    workspace.write("target/CACHEDIR.TAG", "")
    workspace.write("trees/other/.git", "gitdir: /repository/.git/worktrees/other\n")
    workspace.write("trees/other/conftest.py", "")
    assert list_changes() == {}


def test_generated_directory_is_matched_when_it_is_named(workspace, create_fingerprint):
    workspace.write("node_modules/a/index.js", "")
    assert list(create_fingerprint("node_modules/**")[0]["files"]) == ["node_modules/a/index.js"]


def test_links_are_followed_only_inside_the_workspace(workspace, home, create_fingerprint):
    (home / "private").write_text("one")
    links = {"file": "../src/a.py", "directory": "../src", "loop": ".", "out": home, "broken": "no"}
    for name, target in {**links, "private": home / "private", "self": "self"}.items():
        (workspace.path / "tests" / name).symlink_to(target)
    os.mkfifo(workspace.path / "tests/pipe")
    result, list_changes = create_fingerprint("tests/**")
    assert "tests/out/private" not in result["files"]
    (home / "private").write_text("two")
    workspace.write("src/a.py", "changed")
    (workspace.path / "tests/broken").unlink()
    (workspace.path / "tests/broken").symlink_to("other")
    assert list(list_changes()) == ["tests/broken", "tests/directory/a.py", "tests/file"]
    assert "leads out of the workspace" in create_fingerprint("tests/out/*")[0]["error"]


def test_context_values_are_literal_paths(workspace, create_fingerprint):
    names = ["!a.py", "app/[id]/{a,b}*.ts", "{{context.x}}"]
    for name in [*names, "app/i/a.ts"]:
        workspace.write(name, "")
    result, _ = create_fingerprint(
        "{{context.files}}",
        "{{ context.task.file }}",
        "{{context.root}}/*.js",
        files=names,
        task={"file": str(workspace.path / "x.md")},
        root="src",
    )
    assert set(result["files"]) == {*names, "x.md", "src/a.test.js"}


@pytest.mark.parametrize(
    ("value", "expected_message"),
    [
        (None, "a path or a list of paths, got null"),
        ("", "a path or a list of paths"),
        ([1], "a path or a list of paths"),
        ("tests/test_a.py::test_a", "does not exist"),
        ("../x", "leads out of the workspace"),
        ("/", "leads out of the workspace"),
    ],
)
def test_unusable_context_value_is_an_error(create_fingerprint, value, expected_message):
    assert expected_message in create_fingerprint("{{context.file}}", file=value)[0]["error"]


def test_exceeding_a_pattern_or_file_limit_is_an_error(create_fingerprint, monkeypatch):
    assert "file patterns" in create_fingerprint("{a,b}" * 40)[0]["error"]
    monkeypatch.setattr(fingerprints, "MAX_FILES", 2)
    assert "more than 2 files" in create_fingerprint("**")[0]["error"]


def test_run_ignores_its_own_outputs_and_keeps_the_paths_from_entry(workspace, open_demo_run):
    observe = {"command": ["sh", "-c", "echo {} > report.json"], "json": "report.json"}
    transitions = {"STAY": "A", "GO": {"target": "B", "observe": observe}}
    state = {"read_only_files": ["**", "!{{context.free}}"], "transitions": transitions}
    projection = {"template": "t.hbs", "output": "docs/{{skillName}}.md"}
    manifest = {"context_keys": ["free"], "deliverable_projections": [projection]}
    run = open_demo_run({}, {"t.hbs": "text"}, {"free": "a"}, states={"A": state}, **manifest)
    assert run.emit("STAY", {"free": "b"}) and (workspace.path / "docs/demo.md").exists()
    workspace.write("a", "")
    added_path = workspace.write("b", "")
    assert run.emit("GO").code == "read-only-file"
    added_path.unlink()
    assert run.emit("GO").state == "B"
