"""A server in the main checkout, with agents in git worktrees."""

from cli.mcp.client import connect
from runtime.runs.repository import create_repository


def test_gate_runs_in_the_worktree_that_the_call_names(tmp_path):
    main = create_repository(tmp_path / "main")
    linked = main.add_worktree("../feature")
    linked.write("test.sh", "exit 1\n")
    with connect(main) as agent:

        def emit(signal, **arguments):
            return agent.call("emit_signal", skill="demo", signal=signal, **arguments)

        run_id = agent.call("invoke_skill", skill="demo")["run_id"]
        assert emit("TICK")["transitioned"]
        receipt = emit("GO")
        assert not receipt["transitioned"] and "several git worktrees" in receipt["reason"]
        assert "got 1" in emit("GO", job_id=run_id, workspace=str(linked.path))["reason"]
        assert "not a worktree" in emit("GO", workspace=str(tmp_path), expects_error=True)["error"]
        assert "absolute" in emit("GO", workspace="../feature", expects_error=True)["error"]
        assert emit("GO", workspace=str(main.path))["transitioned"]
    with connect(linked) as agent:
        assert "got 1" in agent.call("emit_signal", skill="demo", signal="GO")["reason"]
