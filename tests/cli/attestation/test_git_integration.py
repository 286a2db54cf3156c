"""Attesting a run and verifying it in another clone, with real git."""

import json
import os
import re
from pathlib import Path

import pytest

from git_repository import Repository
from skillc_cli.attestation.checkouts import Checkouts
from support import ROOT, SKILLC

GUIDE = (ROOT / "docs/how-to/verifying.md").read_text()
POLICY = {
    "rules": [{"paths": ["src/**", "!src/*.md"], "skill": "demo", "require": ["BUILD=observed"]}]
}


def test_run_in_a_worktree_is_verified_until_the_content_changes(project, tmp_path):
    project.run_git("worktree", "add", "-b", "cart", tmp_path / "worktree")
    worktree = type(project)(tmp_path / "worktree")
    worktree.commit({"src/first.txt": "an earlier commit of the branch"})
    worktree.finish_run({"src/cart.txt": "good\n", "src/untracked.txt": "new"})
    attest_result = worktree.attest("attestations/cart.json")
    assert attest_result["warnings"] == [] and "notices" not in worktree.run_json("state", "demo")
    clone = project.clone(tmp_path / "clone", "--branch=cart")
    path_option = {"path": "attestations/cart.json"}

    result = clone.verify("--base", "origin/main", **path_option)
    assert (result["reasons"], result["rerun"]) == ([], ["sh check.sh"])
    assert result["steps"] == {"claimed": 1, "observed": 1, "judged": 0, "approved": 0}
    assert clone.run_git("status", "--porcelain", "--ignored") == ""

    verified_commit = clone.run_git("rev-parse", "HEAD")
    clone.commit({"src/cart.txt": "good, and one more edit\n"})
    [reason] = clone.verify(**path_option)["reasons"]
    assert reason.endswith("the last gate saw: src/cart.txt (changed)")
    assert clone.verify("--commit", verified_commit, **path_option)["verified"]

    clone.run_git("switch", "--create", "squashed", "origin/main")
    clone.run_git("merge", "--squash", verified_commit)
    clone.commit()
    assert clone.clone(tmp_path / "shallow", "--depth=1").verify(**path_option)["verified"]

    clone.run_git("switch", "--create", "newer", "origin/main")
    clone.commit({"src/other.txt": "someone else's change"})
    clone.run_git("rebase", "newer", "squashed")
    [reason] = clone.verify(**path_option)["reasons"]
    assert reason.endswith("src/other.txt (added)")

    clone.run_git("switch", "--detach", verified_commit)
    clone.edit_attestation(lambda _, steps: steps.pop(1), **path_option)
    assert clone.list_failure_causes(**path_option) == ["edited step"]


def test_subject_is_the_committed_tree(project):
    project.replace_text("skills/demo/skill.yaml", "deliverable_projections:", "#")
    project.finish_run()
    project.commit()
    tree = project.run_git("rev-parse", "HEAD^{tree}")
    assert project.attest()["tree"] == tree
    statement = json.loads((project.path / "run.json").read_text())
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert statement["subject"][0]["digest"] == {"gitTree": tree}


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("chmod +x check.sh", "check.sh (changed)"),
        ("rm lib/7/7.txt", "lib/7/7.txt (missing)"),
        ("echo x > docs/notes.md", "docs/notes.md (added)"),
        ("cp run.json src/cart.txt", "src/cart.txt (changed)"),
        (
            "rm docs/report.md; mkdir docs/report.md; echo x > docs/report.md/x.py",
            "docs/report.md/x.py (added)",
        ),
        ("echo edited > docs/report.md; cp run.json lib/copy.json", None),
    ],
)
def test_only_outputs_may_differ_in_a_large_tree(project, script, expected):
    project.commit({f"lib/{index % 10}/{index}.txt": str(index) for index in range(300)})
    project.finish_run()
    project.attest()
    assert "lib/7/7.txt" not in (project.path / "run.json").read_text()
    project.execute(["sh", "-ec", script])
    project.commit()
    reasons = project.verify()["reasons"]
    assert [reason.rpartition("saw: ")[2] for reason in reasons] == [expected] * bool(expected)


def test_first_commit_of_a_sha256_repository_with_a_submodule_is_verified(project, tmp_path):
    library = Repository.create(tmp_path / "library", "--object-format=sha256")
    library.commit({"cart.txt": "good"})
    new_project = type(project).create(tmp_path / "fresh", "--object-format=sha256")
    project.execute(["cp", "-r", "skills", "check.sh", new_project.path])
    new_project.run_git("submodule", "add", library.path.as_uri(), "src")
    new_project.finish_run({"é \n.txt": "x"})
    new_project.attest()
    assert new_project.clone(tmp_path / "clone", "--recurse-submodules").verify()["reasons"] == []


def test_rerun_uses_the_commit_and_not_the_working_tree(project):
    project.commit({".gitignore": "local.sh\n", "check.sh": "sh local.sh\n"})
    project.finish_run({"local.sh": "true\n"})
    project.attest()
    assert project.list_failure_causes() == ["rerun failed"]
    assert project.verify("--setup", "git rev-parse HEAD && touch local.sh")["verified"]
    assert "Nothing was rerun" in project.verify("--no-rerun")["notes"][0]


@pytest.fixture
def policy_project(project):
    project.run_git("switch", "main")
    project.commit({"skillc.policy.json": json.dumps(POLICY)})
    project.run_git("switch", "--force-create", "feature")
    return project


def verify_range(project):
    result = project.run("verify", "--range", "main..HEAD", "--json")
    assert result.status == (1 if result.json["reasons"] else 0), result
    return result.json["reasons"]


def test_range_needs_a_run_for_the_last_change_to_each_selected_file(policy_project):
    policy_project.commit({"src/notes.md": "not selected"})
    assert verify_range(policy_project) == []
    policy_project.commit({"src/node_modules/a.js": "x", "skillc.policy.json": '{"rules": []}'})
    assert verify_range(policy_project) == [
        "no verified run: src/node_modules/a.js changed without a verified run of demo"
    ]
    policy_project.finish_run()
    policy_project.attest()
    policy_project.commit({"README.md": "a later change that needs no run"})
    assert verify_range(policy_project) == []
    policy_project.commit({"src/cart.txt": "good again\n"})
    reasons = verify_range(policy_project)
    assert reasons[0].startswith("no verified run: src/cart.txt changed")
    assert reasons[1].startswith("run.json: changed files")
    policy_project.finish_run({"src/new.txt": "x"})
    policy_project.attest()
    assert verify_range(policy_project) == []


def test_range_uses_the_skill_of_the_base(policy_project):
    policy_project.replace_text("skills/demo/skill.yaml", "limit: 0", "limit: 1")
    policy_project.finish_run({"src/cart.txt": "still bad\n"})
    policy_project.attest()
    assert "run.json: weakened skill" in verify_range(policy_project)[1]


def test_documented_pre_push_hook_refuses_a_change_without_a_run(policy_project, tmp_path):
    policy_project.run_git("clone", "--bare", ".", tmp_path / "remote.git")
    policy_project.run_git("remote", "add", "--fetch", "origin", tmp_path / "remote.git")
    policy_project.write(
        ".git/hooks/pre-push", re.search(r"(?s)#!/bin/sh.*?done\n", GUIDE)[0]
    ).chmod(0o755)
    environment = {"PATH": os.path.dirname(SKILLC) + os.pathsep + os.environ["PATH"]}
    policy_project.commit({"src/cart.txt": "good\n"})
    result = policy_project.execute(["git", "push", "origin", "feature"], env=environment)
    assert result.status == 1 and "## Not verified" in result.out
    policy_project.finish_run()
    policy_project.attest()
    for refspec in ("feature:review", ":review"):
        result = policy_project.execute(["git", "push", "origin", refspec], env=environment)
        assert result.status == 0, result


def test_documented_job_fails_and_writes_its_summary(policy_project, tmp_path):
    policy_project.commit({"src/```<b>.txt": "x"})
    line = re.search(r"run: (skillc verify.*)", GUIDE)[1].replace("skillc", str(SKILLC))
    environment = {"BASE": "main", "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md")}
    assert (
        policy_project.execute(["bash", "-eo", "pipefail", "-c", line], env=environment).status == 1
    )
    assert "````text\n- no verified run: src/```<b>.txt" in (tmp_path / "summary.md").read_text()


def test_skill_of_the_base_can_run_files_outside_its_directory(project):
    project.run_git("switch", "main")
    project.replace_text("skills/demo/skill.yaml", "check.sh", '"{{skillDir}}/run.sh"')
    project.commit({"skills/demo/run.sh": 'sh "$(dirname "$0")/../../check.sh"\n'})
    project.finish_run()
    project.attest()
    assert project.verify("--base", "HEAD~")["rerun"] == ["sh SKILL_DIR/run.sh"]


def test_changed_command_file_is_noted_for_a_symlinked_skill(project):
    project.run_git("mv", "skills", "library")
    (project.path / "skills").symlink_to("library")
    project.commit()
    project.finish_run({"check.sh": "true\n"})
    project.attest()
    notes = project.verify("--base", "HEAD~", "--no-rerun")["notes"]
    assert "The commit changes check.sh, which a command of demo names." in notes


def test_checkout_has_only_skills_until_it_is_completed(project):
    with Checkouts(str(project.path)) as checkouts:
        checkout = checkouts.get_shared(checkouts.resolve_commit("HEAD"))
        assert sorted(os.listdir(checkout.root)) == [".git", "skills"]
        checkout.complete()
        assert Repository(Path(checkout.root)).run_git("status", "--short") == ""
    assert not os.path.exists(checkout.root)


def test_skill_is_checked_out_with_its_submodule(project, tmp_path):
    library = Repository.create(tmp_path / "library")
    library.commit({"prompt.md": "Plan it."})
    project.run_git("submodule", "add", library.path, "skills/demo/library")
    with Checkouts(str(project.path)) as checkouts:
        root = checkouts.get_shared(project.commit()).root
        assert Path(root, "skills/demo/library/prompt.md").read_text() == "Plan it."


def test_sparse_partial_clone_is_verified(attested_project, tmp_path):
    attested_project.run_git("config", "uploadpack.allowFilter", "true")
    clone = attested_project.clone(tmp_path / "clone", "--filter=blob:none", "--no-checkout")
    clone.run_git("sparse-checkout", "set", "--sparse-index", "docs")
    clone.run_git("checkout", "feature")
    clone.run_git("config", "protocol.file.allow", "always")
    assert clone.verify("--base", "HEAD~")["rerun"] == ["sh check.sh"]
