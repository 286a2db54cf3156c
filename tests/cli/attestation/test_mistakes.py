"""The help that `verify` gives after common mistakes."""


def test_verifying_before_the_commit_says_to_commit(project):
    project.finish_run()
    project.run_json("attest", "demo", "--out", "run.json")
    assert any("Uncommitted changes" in note for note in project.verify()["notes"])
    project.commit({"src/cart.txt": "edited\n"})
    result = project.verify()
    assert not result["verified"] and not any("Uncommitted" in note for note in result["notes"])


def test_branch_that_only_a_remote_has_is_suggested(attested_project):
    attested_project.run_git("update-ref", "refs/remotes/origin/release", "main")
    result = attested_project.run("verify", "--range", "release..HEAD")
    assert result.status == 2 and 'did you mean "origin/release"?' in result.err
