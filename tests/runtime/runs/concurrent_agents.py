"""Starts 32 agents at once in a workspace with no store, and prints their results.

They use the command line, MCP and Python in turn. Each process is forked from this one, which has
done the importing, so that they contend in the store and the build cache rather than at start-up.
"""

import json
import multiprocessing
import os
import sys
from pathlib import Path

import skillc.pipeline  # noqa: F401
import skillc_cli.mcp.server  # noqa: F401
from runtime.runs.common import InProcessWorkspace
from skillc_cli import main

AGENT_COUNT, STEP_COUNT = 32, 3


def spawn_skillc(*arguments):
    """Fork a `skillc` process, and return its id and its standard input and output."""
    (child_stdin, input_pipe), (output_pipe, child_stdout) = os.pipe(), os.pipe()
    if (pid := os.fork()) == 0:
        os.close(input_pipe)
        os.dup2(child_stdin, 0)
        os.dup2(child_stdout, 1)
        sys.argv = ["skillc", *arguments]
        sys.stdin = open(0, encoding="utf-8")  # noqa: SIM115
        main.main()
    os.close(child_stdin)
    os.close(child_stdout)
    return pid, open(input_pipe, "w", buffering=1), open(output_pipe)


def run_command(*arguments):
    pid, input_pipe, output_pipe = spawn_skillc(*arguments, "--json")
    with input_pipe, output_pipe:
        reply = json.load(output_pipe)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) in (0, 1), reply
    return reply


class CommandClient:
    def invoke(self, job):
        run_command("invoke", "demo", "--job", job)

    def emit_tick(self, payload, job=None, key=None):
        options = [*(["--job", job] if job else []), *(["--idempotency-key", key] if key else [])]
        return run_command("emit", "demo", "TICK", json.dumps(payload), *options)["transitioned"]


class PythonClient:
    def __init__(self):
        self.runs = {}

    def invoke(self, job):
        return self.runs.get(job) or self.runs.setdefault(
            job, InProcessWorkspace(Path.cwd()).open_run(job)
        )

    def emit_tick(self, payload, job=None, key=None):
        step = self.invoke(job).emit("TICK", payload, idempotency_key=key)
        return step.accepted and not step.replayed


class McpClient:
    def __init__(self):
        _, self.input_pipe, self.output_pipe = spawn_skillc("mcp")
        client = {"name": "concurrent-agents", "version": "1"}
        self.send_request(
            "initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client
        )
        print('{"jsonrpc": "2.0", "method": "notifications/initialized"}', file=self.input_pipe)

    def send_request(self, method, **params):
        request = {"jsonrpc": "2.0", "id": os.urandom(4).hex(), "method": method, "params": params}
        print(json.dumps(request), file=self.input_pipe)
        return json.loads(self.output_pipe.readline())["result"]

    def call(self, tool, **arguments):
        present_arguments = {name: value for name, value in arguments.items() if value is not None}
        result = self.send_request(
            "tools/call", name=f"reactive_{tool}", arguments={"skill": "demo", **present_arguments}
        )
        assert not result.get("isError"), result
        return json.loads(result["content"][0]["text"])

    def invoke(self, job):
        self.call("invoke_skill", job_id=job)

    def emit_tick(self, payload, job=None, key=None):
        reply = self.call(
            "emit_signal", signal="TICK", payload=payload, job_id=job, idempotency_key=key
        )
        return reply["transitioned"]


def run_agent(agent_index, start_barrier):
    client = [CommandClient, McpClient, PythonClient][agent_index % 3]()
    start_barrier.wait(120)
    won_key_race = client.emit_tick({}, key="the same for all")
    client.invoke("race")
    race_receipt = run_command("emit", "demo", "TICK", "--job", "race", "--expect-seq", "1")
    client.invoke(f"own-{agent_index}")
    for step in range(STEP_COUNT):
        assert client.emit_tick({"agent": agent_index, "step": step})
        assert client.emit_tick({}, job=f"own-{agent_index}")
    report = {"won_key_race": won_key_race, "won_seq_race": race_receipt["transitioned"]}
    os.write(1, f"{json.dumps(report)}\n".encode())


if __name__ == "__main__":
    os.chdir(sys.argv[1])
    if os.environ.get("SKILLC_STORE"):
        import skillrt.storage.postgres  # noqa: F401
    process_context = multiprocessing.get_context("fork")
    start_barrier = process_context.Barrier(AGENT_COUNT)
    agents = [
        process_context.Process(target=run_agent, args=(agent_index, start_barrier))
        for agent_index in range(AGENT_COUNT)
    ]
    for process in agents:
        process.start()
    for process in agents:
        process.join()
    sys.exit(any(process.exitcode for process in agents))
