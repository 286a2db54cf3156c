"""Files that git ignores are excluded from packages, wheels and stores."""

import zipfile

import pytest

SECRET = b"FAKE_SECRET"
MANIFEST = """
    initial_state: A
    states:
      A: {transitions: {GO: {target: DONE, guardFunction: guards/go.py}}}
      DONE:
"""
GUARD_SCRIPT = "def guard(call):\n    return True\n"


def run_git(workspace, *arguments):
    result = workspace.execute(["git", *arguments])
    assert result.status == 0, result


@pytest.fixture
def repository(workspace):
    run_git(workspace, "init", "--quiet")
    workspace.write_skill(MANIFEST, {"guards/go.py": GUARD_SCRIPT, "data/clé [1].json": SECRET})
    return workspace


def is_secret_published(workspace):
    wheel_path = workspace.run_json("build", "--wheel", "dist")["packages"][0]["wheel"]
    with zipfile.ZipFile(workspace.path / wheel_path) as wheel:
        contents = [wheel.read(name) for name in wheel.namelist()]
    contents += [
        path.read_bytes() for path in workspace.path.glob("generated/**") if path.is_file()
    ]
    return any(SECRET in content for content in contents)


@pytest.mark.parametrize(
    ("rule_file", "rule"),
    [
        (".gitignore", "*.json"),
        (".gitignore", "/skills/*/data/\r\n"),
        ("skills/demo/data/.gitignore", "*"),
        (".git/info/exclude", "data"),
        ("HOME/.config/git/ignore", "cl*"),
    ],
)
def test_ignored_file_is_excluded(repository, home, rule_file, rule):
    path = repository.write(rule_file.replace("HOME", str(home)), b"")
    assert is_secret_published(repository)
    path.write_bytes(rule.encode())
    assert not is_secret_published(repository)
    repository.emit("GO")
    assert SECRET not in (repository.path / ".skillc/runs.db").read_bytes()


def test_tracked_skill_in_an_ignored_directory_excludes_untracked_files(repository):
    repository.write(".gitignore", "skills/")
    run_git(repository, "add", "--force", "skills/demo/skill.yaml", "skills/demo/guards")
    assert not is_secret_published(repository)


def test_tracked_file_is_not_ignored(repository):
    repository.write(".gitignore", "*.json")
    assert not is_secret_published(repository)
    run_git(repository, "add", "--force", "skills")
    assert is_secret_published(repository)


@pytest.mark.parametrize("outer_rule", [None, "skills/", "*"])
def test_installed_skill_applies_its_own_gitignore(workspace, outer_rule):
    if outer_rule:
        run_git(workspace, "init", "--quiet")
        workspace.write(".gitignore", outer_rule)
    workspace.write_skill(
        MANIFEST, {"guards/go.py": GUARD_SCRIPT, "key.pem": SECRET, ".gitignore": "*.pem"}
    )
    assert not is_secret_published(workspace)
    assert (workspace.path / "generated/demo/scripts/guards/go.py").is_file()


@pytest.mark.parametrize(
    ("rule", "path", "reference"),
    [
        ("go.py", "guards/go.py", ""),
        ("states/", "states/a.md", ""),
        ("limits.json", "guards/limits.json", "open('limits.json')\n"),
        ("lib/", "guards/lib/helper.py", "from lib import helper\n"),
    ],
)
def test_needed_file_that_is_ignored_is_an_error(repository, rule, path, reference):
    repository.write_skill(MANIFEST, {path: "", "guards/go.py": reference + GUARD_SCRIPT})
    repository.write(".gitignore", rule)
    diagnostics = repository.run_json("check", status=1)["diagnostics"]
    assert [(diagnostic["code"], diagnostic["file"]) for diagnostic in diagnostics] == [
        ("ignored-file", f"skills/demo/{path}")
    ]
    run_git(repository, "add", "--force", f"skills/demo/{path}")
    repository.run_json("build")


def test_without_git_only_a_skill_with_scripts_is_refused(repository):
    repository.write_skill("initial_state: A\nstates: {A: {}}", name="plain")
    repository.run_json("build", "plain", env={"PATH": ""})
    failure = repository.run_json("build", "demo", env={"PATH": ""}, status=2)
    assert "git is not installed" in failure["error"]


def test_empty_git_file_is_not_a_repository(workspace):
    workspace.write("skills/.git", b"")
    workspace.write_skill(
        MANIFEST, {"guards/go.py": GUARD_SCRIPT, "key.json": SECRET, ".gitignore": "*.json"}
    )
    assert not is_secret_published(workspace)
