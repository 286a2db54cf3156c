"""JUnit counts and exit statuses, against the summaries of real test runners."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from skillrt.effects.junit import read_junit
from support import NODE_MODULES, needs, needs_node, needs_npm_packages

PASSING_GUARD = "payload.failures == 0 && payload.errors == 0 && payload.passed > 0"
FAILING_GUARD = "payload.failures > 0 && payload.errors == 0"


def create_gate(command, guard, target="B", **reports):
    return {"target": target, "guard": guard, "observe": {"command": command, **reports}}


@pytest.fixture
def observe_counts(open_demo_run):
    """Return a function that runs a command in a gate, and returns its counts and output."""

    def run_command(*command):
        gate = create_gate(list(map(str, command)), "payload.exit_code == 1", junit="r.xml")
        step = open_demo_run({"GO": gate}).emit("GO")
        assert step.accepted, step.reason
        facts = step.trace[0]["facts"]
        counts = tuple(facts[key] for key in ("passed", "failures", "errors", "skipped"))
        assert sum(counts) == facts["tests"]
        return counts, facts["output"]

    return run_command


PYTEST_SUITE = r"""
    import pytest

    attempts = []

    @pytest.fixture
    def broken_setup(): raise RuntimeError
    @pytest.fixture
    def broken_teardown():
        yield
        raise RuntimeError

    def test_passes(): print("\x1b[32mok")
    def test_fails(): assert False, "\x1b[31m"
    def test_setup(broken_setup): pass
    def test_fails_twice(broken_teardown): assert False
    @pytest.mark.skip
    def test_skipped(): pass
    @pytest.mark.xfail
    def test_expected_failure(): assert False
    @pytest.mark.xfail(strict=True)
    def test_unexpected_pass(): pass
    @pytest.mark.flaky(reruns=2)
    def test_passes_on_rerun():
        attempts.append(1)
        assert len(attempts) == 3
    @pytest.mark.flaky(reruns=2)
    def test_fails_on_every_rerun(): assert False
    def test_subtests(subtests):
        for index in range(3):
            with subtests.test(index=index):
                assert index != 1
"""


def test_pytest_counts_match_its_summary(workspace, observe_counts):
    workspace.write("test_suite.py", PYTEST_SUITE)
    counts, output = observe_counts(sys.executable, "-m", "pytest", "-q", "--junitxml=r.xml")
    assert "6 failed, 2 passed, 1 skipped, 1 xfailed, 2 errors" in output and "4 rerun" in output
    assert counts == (2, 6, 2, 2)


NODE_SUITE = r"""
    const { describe, it, test } = require("node:test");
    const fail = () => { throw new Error("\x1b[31mwrong") };
    describe("outer", () => {
      it("passes", () => {});
      it("fails", fail);
      it.skip("skipped", () => {});
      it.todo("todo");
      it("failing todo", { todo: true }, fail);
      describe("inner", () => { it("same", () => {}); it("same", () => {}) });
      describe("empty", () => {});
    });
    test("parent", async (t) => { await t.test("passes", () => {}); await t.test("fails", fail) });
"""
NODE_COMMAND = ["node", "--test", "--test-reporter=junit", "--test-reporter-destination=r.xml"]


@needs_node
def test_node_counts_match_its_summary(workspace, observe_counts):
    workspace.write("a.test.js", NODE_SUITE)
    counts, output = observe_counts(
        *NODE_COMMAND, "--test-reporter=tap", "--test-reporter-destination=stdout"
    )
    summary = {name: int(count) for name, count in re.findall(r"# (\w+) (\d+)\n", output)}
    assert counts == (4, 3, 0, 3)
    assert counts == (summary["pass"], summary["fail"], 0, summary["skipped"] + summary["todo"])


MOCHA_SUITE = r"""
    const fail = () => { throw new Error("\x1b[31mwrong") };
    let attempts = 0;
    describe("outer", () => {
      it("passes", () => {});
      it("fails", fail);
      it.skip("skipped", () => {});
      it("pending");
      it("passes on retry", function () { this.retries(2); if (!attempts++) fail() });
      describe("hook", () => { before(fail); it("never runs", () => {}) });
    });
"""


@needs_npm_packages
def test_mocha_counts_match_its_summary(workspace, observe_counts):
    workspace.write("suite.js", MOCHA_SUITE)
    mocha = [NODE_MODULES / ".bin/mocha", "suite.js", "--posix-exit-codes"]
    summary = workspace.execute([*mocha, "-R", "dot"]).out
    assert re.findall(r"(\d+) (?:passing|pending|failing)", summary) == ["2", "2", "2"]
    assert observe_counts(*mocha, "-R", "xunit", "-O", "output=r.xml")[0] == (2, 2, 0, 2)


GOOGLETEST_SUITE = """
    #include <gtest/gtest.h>
    TEST(Cart, Passes) {}
    TEST(Cart, FailsTwice) { EXPECT_EQ(1, 2); EXPECT_EQ(1, 3); }
    TEST(Cart, DISABLED_Total) {}
    TEST(Cart, Skipped) { GTEST_SKIP(); }
"""


@needs(shutil.which("g++") and Path("/usr/include/gtest").is_dir(), "g++ and GoogleTest")
def test_googletest_counts_match_its_summary(workspace, observe_counts):
    source, program = workspace.write("suite.cc", GOOGLETEST_SUITE), workspace.path / "suite"
    subprocess.run(["g++", source, "-lgtest_main", "-lgtest", "-o", program], check=True)
    counts, output = observe_counts(program, "--gtest_output=xml:r.xml")
    for line in ("PASSED  ] 1 test", "FAILED  ] 1 test", "SKIPPED ] 1 test", "1 DISABLED TEST"):
        assert line in output
    assert counts == (1, 1, 0, 2)


@pytest.mark.parametrize(
    ("attributes", "body", "expected"),
    [
        ("", b"<system-out>&#27;[32m \x1b[0m &#x0; caf\xe9</system-out>", (1, 0, 0)),
        ('failures="1"', b"<flakyFailure/>", (1, 0, 0)),
        ('failures="1"', b"<failure/><rerunFailure/><rerunFailure/>", (0, 1, 0)),
        ('errors="1"', b"<failure/>", (0, 1, 0)),
        ('errors="1"', b"", (1, 0, 1)),
    ],
)
def test_header_adds_only_failures_that_no_case_shows(attributes, body, expected):
    report = b"<testsuite %s><testcase>%s</testcase></testsuite>" % (attributes.encode(), body)
    counts = read_junit(report)
    assert (counts["passed"], counts["failures"], counts["errors"]) == expected


@needs_node
def test_failing_hook_is_not_hidden_by_a_clean_report(workspace, open_demo_run):
    code = "describe('a', () => { after(() => { throw new Error('open') }); it('b', () => {}) })"
    workspace.write("a.test.js", f"const {{describe, it, after}} = require('node:test'); {code}")
    run = open_demo_run({"GO": [create_gate(NODE_COMMAND, PASSING_GUARD, junit="r.xml"), "C"]})
    assert "exited with 1" in run.emit("GO").reason and run.active_state == "A"


@pytest.mark.parametrize(
    ("guard", "marker", "is_accepted"),
    [
        (FAILING_GUARD, "<failure/>", True),
        ("payload.passed < payload.tests", "<failure/>", True),
        ("payload.failures <= 1", "<failure/>", True),
        ("payload.passed / payload.tests >= 0.5", "<failure/>", True),
        ("payload.exit_code != 5 && payload.passed > 0", "", True),
        (PASSING_GUARD, "", False),
        ("payload.passed === payload.tests", "", False),
        ("payload.passed > 0", "<failure/>", False),
        ("payload.tests == 2", "<failure/>", False),
        ("payload.failures == 0", "<error/>", False),
    ],
)
def test_failing_status_needs_a_guard_that_accounts_for_it(
    open_demo_run, guard, marker, is_accepted
):
    report = f"<testsuite><testcase/><testcase>{marker}</testcase></testsuite>"
    gate = create_gate(["sh", "-c", f"echo '{report}' > r.xml; exit 1"], guard, junit="r.xml")
    step = open_demo_run({"GO": gate}).emit("GO")
    assert step.accepted == is_accepted
    assert is_accepted or "exited with 1" in step.reason


@pytest.mark.parametrize(
    ("guards", "expected_state"),
    [
        (["payload.covered >= 80"], "A"),
        (["payload.stats.failures > 0"], "B"),
        (["payload.stats.failures == 0", "payload.covered >= 80"], "C"),
        (["payload.covered > 95", "payload.covered >= 80"], "A"),
        (["payload.exit_code == 0 && payload.covered > 95", None], "C"),
    ],
)
def test_json_report_does_not_hide_a_failing_status(open_demo_run, guards, expected_state):
    command = ["sh", "-c", """echo '{"covered": 90, "stats": {"failures": 1}}' > r; exit 1"""]
    gates = [
        create_gate(command, guard, target, json="r") if guard else target
        for guard, target in zip(guards, "BC", strict=False)
    ]
    assert open_demo_run({"GO": gates}).emit("GO").state == expected_state


@pytest.mark.parametrize(
    "command",
    [
        ["sh", "-c", "sh -c 'exit 3' | tail -5"],
        ["bash", "--norc", "-ec", "(exit 3) 2>&1 | tee log | cat"],
        ["env", "A=1", "/bin/sh", "-c", "(exit 3)|cat"],
        ["timeout", "60", "sh", "-c", "(exit 3) | cat"],
        ["sh", "piped.sh"],
        ["./piped.sh"],
    ],
)
def test_pipe_does_not_hide_a_failing_status(workspace, open_demo_run, command):
    workspace.write("piped.sh", "#!/usr/bin/env sh\n(exit 3) | cat\n").chmod(0o755)
    run = open_demo_run({"GO": create_gate(command, "payload.exit_code == 0")})
    assert "got 3" in run.emit("GO").reason


def test_broken_pipe_is_not_a_failing_test(open_demo_run):
    run = open_demo_run(
        {"GO": create_gate(["sh", "-c", "yes | head -1"], "payload.exit_code != 0")}
    )
    assert "SIGPIPE" in run.emit("GO").reason
