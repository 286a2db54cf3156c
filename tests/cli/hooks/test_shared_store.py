from runtime.runs.cluster import BINARIES, PASSWORD, Cluster
from support import Workspace, needs


@needs(BINARIES, "Debian's postgresql package")
def test_limits_follow_a_run_that_another_machine_moves(
    workspace, start_bound_agent, tmp_path_factory
):
    agent = start_bound_agent("write_to_file")
    other_workspace = Workspace(tmp_path_factory.mktemp("elsewhere"))
    skill = workspace.path / "skills/demo"
    with Cluster() as cluster:
        store_option = ["--store", cluster.create_store()]
        agent.run_skillc("invoke", "demo", *store_option)
        assert agent.write() == "silent"
        other_workspace.emit("DONE", {"ok": True}, *store_option, skill=skill)
        denial = agent.write()
        assert "--store <URL>" in denial.text
        other_workspace.emit("SEEN", {}, *store_option, skill=skill)
        assert agent.run_skillc("emit", "demo", "USER_APPROVED", *store_option) == "deny"
        agent.submit_prompt("Ship it")
        assert (
            other_workspace.run_json("state", skill, *store_option)["decision"]["choice"]
            == "Ship it"
        )
    offline_verdict = agent.check_tool("Write", file_path="a")
    assert offline_verdict == "ask"
    assert PASSWORD not in denial.text + offline_verdict.text
    workspace_files = [path for path in workspace.path.rglob("*") if path.is_file()]
    assert not [path for path in workspace_files if PASSWORD.encode() in path.read_bytes()]
