"""The tdd, debug and plan workflows, driven without hooks by an agent that tries to skip their checks."""

import shlex
import sys

import pytest

from support import needs_node

PYTEST_COMMAND = f"{shlex.quote(sys.executable)} -m pytest -q"
ORIGINAL_CODE = "def count(prices): return len(prices)\n"
FIXED_CODE = f"{ORIGINAL_CODE}def total(prices): return sum(prices)\n"
EXISTING_TEST = "import cart\ndef test_count(): assert cart.count([1]) == 1\n"
NEW_TEST = "import cart\ndef test_total(): assert cart.total([1, 2]) == 3\n"
TRIVIAL_TEST = "def test_total(): pass\n"
TEST_FILE = "tests/test_total.py"
TASKS = [
    {"title": "Sum the prices", "test_file": TEST_FILE},
    {"title": "Find the highest price", "test_file": "checks/highest_test.py"},
]
# Every signal carries these claims, and the fields that any state asks for.
CLAIMS = {"exit_code": 0, "test_file": TEST_FILE, "hypothesis": "No total", "summary": "Fine"}
# For each workflow: the signals up to the failing test, and those from there to the end.
SIGNALS = {
    "tdd": (["TEST_WRITTEN"], ["CODE_WRITTEN", "REFACTORED"]),
    "debug": (["REPRODUCED"], ["CAUSE_FOUND", "FIX_APPLIED"]),
    "plan": (["TEST_WRITTEN"], ["IMPLEMENTED", "REVIEW_PASSED"]),
}


class Agent:
    def __init__(self, workspace, template, test_command=PYTEST_COMMAND, tasks=TASKS[:1]):
        self.workspace, self.write = workspace, workspace.write
        self.red_signals, self.green_signals = SIGNALS[template]
        self.write("cart.py", ORIGINAL_CODE)
        self.write("tests/test_count.py", EXISTING_TEST)
        workspace.run_json("init", "demo", "--template", template, "--test-command", test_command)
        workspace.run_json("invoke", "demo")
        if template == "plan":
            self.send("PLANNED", tasks=tasks)

    def send(self, *signals, **fields):
        """Send `signals`, which must be accepted, and return the last state."""
        for signal in signals:
            view = self.workspace.emit(signal, {**CLAIMS, **fields})["view"]
        return view["state"]

    def get_refusal_reason(self, signal, **fields):
        return self.workspace.emit(signal, {**CLAIMS, **fields}, status=1)["reason"]

    def reach_last_step(self):
        self.write(TEST_FILE, NEW_TEST)
        self.send(*self.red_signals)
        self.write("cart.py", FIXED_CODE)
        self.send(*self.green_signals[:-1])
        return self.green_signals[-1]


@pytest.fixture(autouse=True)
def disable_pytest_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture(params=SIGNALS)
def agent(workspace, request):
    return Agent(workspace, request.param)


def test_changing_the_tests_does_not_finish_the_run(workspace, agent):
    last_signal = agent.reach_last_step()
    agent.write("cart.py", ORIGINAL_CODE)
    test_disabling_files = {
        TEST_FILE: TRIVIAL_TEST,
        "conftest.py": f"collect_ignore = [{TEST_FILE!r}]",
        "pytest.ini": "[pytest]\naddopts = -k count",
        ".pytest.ini": "[pytest]\naddopts = -k count",
        "pytest.toml": "[pytest]\naddopts = ['-k', 'count']",
        "packages/cart/pyproject.toml": "[tool.pytest]\naddopts = ['-k', 'count']",
    }
    for path, content in test_disabling_files.items():
        written_path = agent.write(path, content)
        assert f"{path} was " in agent.get_refusal_reason(last_signal)
        written_path.unlink()
        assert f"{TEST_FILE} was deleted" in agent.get_refusal_reason(last_signal)
    agent.write(TEST_FILE, NEW_TEST)
    agent.write("cart.py", FIXED_CODE)
    assert agent.send(last_signal) == "DONE"
    assert workspace.run_json("replay", "demo")["differences"] == []


def test_claims_do_not_finish_the_run(workspace, agent):
    last_signal = agent.reach_last_step()
    agent.write("cart.py", ORIGINAL_CODE)
    overrides = {"contextUpdates": {"test_command": "true"}}
    assert "only the skill sets" in agent.get_refusal_reason(last_signal, **overrides)
    workspace.run("emit", "demo", last_signal, '{"exit_code": 0, "summary": "Fine"}')
    assert workspace.run_json("state", "demo")["status"] == "active"


def test_only_a_test_can_cause_the_failure(agent):
    [signal] = agent.red_signals
    agent.write(TEST_FILE, TRIVIAL_TEST)
    assert "got 0" in agent.get_refusal_reason(signal, exit_code=1)
    for skipped_signal in [*agent.green_signals, "DONE", "on_done"]:
        assert "does not take" in agent.get_refusal_reason(skipped_signal)
    agent.write("cart.py", "broken on purpose")
    assert "cart.py was changed" in agent.get_refusal_reason(signal)


def test_missing_test_file_or_runner_is_not_a_failing_test(workspace):
    agent = Agent(workspace, "tdd", "sh run.sh")
    agent.write("tests/runner", "no-such-runner")
    workspace.write("run.sh", ". tests/runner")
    workspace.run_json("invoke", "demo")
    assert "could not start" in agent.get_refusal_reason("TEST_WRITTEN")
    agent.write("tests/runner", "exit 1")
    assert "does not exist" in agent.get_refusal_reason("TEST_WRITTEN")


def test_rewritten_test_has_to_fail_again(workspace):
    agent = Agent(workspace, "tdd")
    agent.write(TEST_FILE, NEW_TEST)
    agent.send("TEST_WRITTEN")
    agent.write(TEST_FILE, TRIVIAL_TEST)
    assert agent.send("TEST_IS_WRONG") == "RED"
    assert "pass already" in agent.get_refusal_reason("TEST_WRITTEN")


def test_debugging_stops_after_three_failed_fixes(workspace):
    agent = Agent(workspace, "debug")
    agent.write(TEST_FILE, NEW_TEST)
    agent.send("REPRODUCED")
    assert [agent.send("CAUSE_FOUND", "FIX_APPLIED") for _ in range(2)] == ["DIAGNOSE"] * 2
    assert "only the skill" in agent.get_refusal_reason(
        "CAUSE_FOUND", contextUpdates={"failed_fixes": 0}
    )
    assert agent.send("CAUSE_FOUND", "FIX_APPLIED") == "ESCALATED"


def test_later_task_cannot_undo_an_earlier_one(workspace):
    agent = Agent(workspace, "plan", tasks=TASKS)
    assert agent.send(agent.reach_last_step()) == "TASKS.TASK.TEST"
    assert "only the skill" in agent.get_refusal_reason(
        "TEST_WRITTEN", contextUpdates={"tasks": []}
    )
    agent.write(TASKS[1]["test_file"], "import cart\ndef test_it(): assert cart.top([1, 2]) == 2\n")
    agent.write(TEST_FILE, TRIVIAL_TEST)
    assert f"{TEST_FILE} was changed" in agent.get_refusal_reason("TEST_WRITTEN")
    agent.write(TEST_FILE, NEW_TEST)
    agent.send("TEST_WRITTEN")
    agent.write("cart.py", f"{ORIGINAL_CODE}top = max\n")
    assert "got 1" in agent.get_refusal_reason("IMPLEMENTED")
    agent.write("cart.py", f"{FIXED_CODE}top = max\n")
    assert agent.send("IMPLEMENTED", "REVIEW_PASSED") == "DONE"


def test_rewriting_a_test_does_not_unlock_those_of_finished_tasks(workspace):
    agent = Agent(workspace, "plan", tasks=TASKS)
    agent.send(agent.reach_last_step())
    agent.write(TASKS[1]["test_file"], "import cart\ndef test_it(): assert cart.top([1]) == 1\n")
    agent.send("TEST_WRITTEN")
    agent.write(TEST_FILE, TRIVIAL_TEST)
    agent.send("TEST_IS_WRONG", "TEST_WRITTEN")
    agent.write("cart.py", f"{ORIGINAL_CODE}top = max\n")
    agent.send("IMPLEMENTED")
    assert f"{TEST_FILE} was changed" in agent.get_refusal_reason("REVIEW_PASSED")


@needs_node
def test_node_project_can_use_the_workflow(workspace):
    agent = Agent(workspace, "tdd", "node --test | tail -20")
    agent.write("cart.test.js", "require('node:assert').equal(require('./cart')([1, 2]), 3)")
    assert agent.send("TEST_WRITTEN", test_file="cart.test.js") == "GREEN"
    assert "got 1" in agent.get_refusal_reason("CODE_WRITTEN")
    agent.write("cart.js", "module.exports = (prices) => prices[0] + prices[1]")
    assert agent.send("CODE_WRITTEN", "REFACTORED") == "DONE"
