"""A code state's tree equals that of `git add --all`, and capturing it does not modify `.git`."""

import os
import shutil

import pytest

from git_repository import Repository
from skillrt.effects.code_state import capture_code_state


@pytest.fixture
def repository(tmp_path):
    repository = Repository.create(tmp_path / "a: project")
    repository.commit({"a.txt": "a", "src/b.txt": "b", ".gitignore": "ignored\n"})
    return repository


def read_git_files(repository):
    return {
        path: path.read_bytes() for path in (repository.path / ".git").rglob("*") if path.is_file()
    }


def capture_tree(repository):
    return capture_code_state(str(repository.path))["tree"]


def stage_tree(repository):
    repository.run_git("add", "--all")
    return repository.run_git("write-tree")


@pytest.mark.parametrize(
    "script",
    [
        "true",
        "echo x > a.txt",
        "echo x > a.txt; git add a.txt; echo y > a.txt",
        "echo x > a.txt; git add a.txt; printf a > a.txt",
        "mkdir -p new/deep; echo x > 'new/deep/é *\n.txt'; echo x > ignored",
        "echo x > ignored; git add --force ignored",
        "echo x > new; git add --intent-to-add new",
        "git rm --quiet --cached a.txt",
        "rm -r src; chmod +x a.txt",
        "git mv a.txt moved.txt",
        "rm a.txt; mkdir a.txt; echo x > a.txt/inner",
        "rm -r src; echo x > src",
        "mv src lib; ln -s lib src",
        "git config core.autocrlf true; printf 'x\\r\\n' > a.txt",
        "git update-index --split-index; echo x > a.txt",
    ],
)
def test_tree_equals_the_staged_tree(repository, script):
    assert repository.execute(["sh", "-ec", script]).status == 0
    git_files = read_git_files(repository)
    code_state = capture_code_state(
        str(repository.path / "src" if script == "true" else repository.path)
    )
    assert read_git_files(repository) == git_files
    assert code_state == {
        "commit": repository.run_git("rev-parse", "HEAD"),
        "tree": stage_tree(repository),
    }


@pytest.mark.parametrize("flag", ["assume-unchanged", "skip-worktree"])
def test_index_flag_does_not_hide_an_edit(repository, flag):
    repository.run_git("update-index", f"--{flag}", "a.txt")
    repository.write("a.txt", "edited")
    tree = capture_tree(repository)
    repository.run_git("update-index", f"--no-{flag}", "a.txt")
    assert tree == stage_tree(repository)


def test_file_outside_a_sparse_checkout_is_not_a_deletion(repository):
    repository.run_git("sparse-checkout", "set", "docs")
    assert capture_tree(repository) == repository.run_git("rev-parse", "HEAD^{tree}")


def test_unmerged_file_counts_with_its_working_content(repository):
    repository.run_git("switch", "--create", "other")
    repository.commit({"a.txt": "other"})
    repository.run_git("switch", "main")
    repository.commit({"a.txt": "main"})
    repository.execute(["git", "-c", "user.name=T", "-c", "user.email=t@t", "merge", "other"])
    assert repository.run_git("ls-files", "--unmerged")
    assert capture_tree(repository) == stage_tree(repository)


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_unborn_branch_has_a_tree_and_no_commit(tmp_path, object_format):
    repository = Repository.create(tmp_path, f"--object-format={object_format}")
    repository.write("a.txt", "a")
    assert capture_code_state(str(tmp_path)) == {"commit": None, "tree": stage_tree(repository)}


def test_linked_worktree_has_its_own_tree_and_is_not_part_of_the_main_one(repository):
    main_tree = capture_tree(repository)
    repository.run_git("worktree", "add", "worktrees/one")
    linked = Repository(repository.path / "worktrees/one")
    linked.write("a.txt", "edited")
    assert capture_tree(linked) == stage_tree(linked) != main_tree
    assert capture_tree(repository) == main_tree


def test_submodule_counts_by_its_commit_until_it_has_uncommitted_changes(repository, tmp_path):
    library = Repository.create(tmp_path / "library")
    library.commit({"c.txt": "c"})
    repository.run_git("submodule", "add", library.path.as_uri(), "library")
    clean_tree = capture_tree(repository)
    assert clean_tree == stage_tree(repository)
    submodule, trees = Repository(repository.path / "library"), {clean_tree}
    for content in ("first", "second"):
        submodule.write("c.txt", content)
        trees.add(capture_tree(repository))
    assert len(trees) == 3
    submodule.commit()
    assert capture_tree(repository) == stage_tree(repository) != clean_tree


def test_inherited_git_variables_do_not_redirect_the_capture(repository, tmp_path, monkeypatch):
    expected = capture_tree(repository)
    monkeypatch.setenv("GIT_DIR", str(Repository.create(tmp_path / "other").path / ".git"))
    assert capture_tree(repository) == expected


def test_untracked_content_is_not_copied(repository):
    repository.write("large.bin", os.urandom(2**20))
    capture_tree(repository)
    assert sum(path.stat().st_size for path in (repository.path / ".skillc").rglob("*")) < 2**19


def test_unreadable_repository_gives_no_code_state(repository):
    shutil.rmtree(repository.path / ".git/objects")
    assert capture_code_state(str(repository.path)) is None
