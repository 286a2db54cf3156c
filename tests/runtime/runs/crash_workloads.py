"""Operations for `crashes` to interrupt, and the checks of what they leave behind.

`repeat_operation` yields after each operation. `check_recovery` receives how many were
acknowledged, and returns how many more took effect, or None if the operation leaves no count.
"""

import itertools

from runtime.runs.common import (
    COUNTER_MANIFEST,
    REPORT_FILES,
    REPORTING_MANIFEST,
    InProcessWorkspace,
)
from skillrt.base.paths import write_atomically


class PythonEmitWorkload:
    """Step N sends ROUND, which takes two microsteps, with `n` = N under the key N."""

    title = "`emit` in Python"
    signal = "ROUND"
    process_count = 1

    def __init__(self, path):
        self.workspace, self.step_count = InProcessWorkspace(path), 0
        self.workspace.write_skill(COUNTER_MANIFEST)

    def send_step(self, step_number):
        return self.workspace.emit(
            self.signal, {"n": step_number}, "--idempotency-key", step_number
        )

    def repeat_operation(self, process_index):
        with self.workspace.open_run() as run:
            for step_number in itertools.count(self.step_count + 1):
                assert run.emit(
                    self.signal, {"n": step_number}, idempotency_key=str(step_number)
                ).accepted
                yield

    def list_logged_numbers(self):
        events = self.workspace.list_events()
        assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
        keyed_events = [event for event in events if "idempotency_key" in event]
        return [event["payload"]["n"] for event in keyed_events]

    def check_recovery(self, acknowledged_count):
        self.step_count += acknowledged_count
        logged_numbers = self.list_logged_numbers()
        unacknowledged_count = len(logged_numbers) - self.step_count
        assert unacknowledged_count in (0, 1) and logged_numbers == list(
            range(1, len(logged_numbers) + 1)
        ), (
            self.step_count,
            logged_numbers,
        )
        if logged_numbers:
            view = self.workspace.run_json("state", "demo")
            assert (view["state"], view["context"]["n"]) == ("WORK", len(logged_numbers)), view
        self.step_count += 1
        receipt = self.send_step(self.step_count)
        assert receipt.get("replayed", False) == bool(unacknowledged_count), receipt
        assert receipt["view"]["context"]["n"] == self.step_count, receipt
        assert self.workspace.run_json("replay", "demo", "--check")["differences"] == []
        return unacknowledged_count


class CommandEmitWorkload(PythonEmitWorkload):
    title = "`skillc emit`: open, commit, checkpoint, close"

    def repeat_operation(self, process_index):
        for step_number in itertools.count(self.step_count + 1):
            assert self.send_step(step_number)["transitioned"]
            yield


class ObservationWorkload(CommandEmitWorkload):
    title = "`emit` with an observed command"
    signal = "LOOK"


class DeliverableWorkload(CommandEmitWorkload):
    title = "`emit` with a deliverable"

    def __init__(self, path):
        super().__init__(path)
        self.workspace.write_skill(REPORTING_MANIFEST, REPORT_FILES)

    def check_recovery(self, acknowledged_count):
        if step_count := self.step_count + acknowledged_count:
            valid_contents = [
                f"n={step_number} in WORK\n" for step_number in (step_count, step_count + 1)
            ]
            assert (self.workspace.path / "out/n.md").read_text() in valid_contents
        return super().check_recovery(acknowledged_count)


class FirstUseWorkload:
    title = "First use: compile, create the store, start, `reset`"
    process_count = 1

    def __init__(self, path):
        self.parent, self.count = path, itertools.count()
        self.create_workspace()

    def create_workspace(self):
        self.workspace = InProcessWorkspace(self.parent / str(next(self.count)))
        self.workspace.write_skill(COUNTER_MANIFEST)

    def repeat_operation(self, process_index):
        self.workspace.run_json("invoke", "demo")
        while True:
            yield
            self.workspace.run_json("reset", "demo")

    def check_recovery(self, acknowledged_count):
        jobs = self.workspace.run_json("jobs", "demo")["jobs"]
        unacknowledged_count = len(jobs) - acknowledged_count
        expected = ["active"] + ["archived"] * len(jobs)
        assert (
            unacknowledged_count in (0, 1)
            and [job["status"] for job in jobs] == expected[: len(jobs)]
        ), jobs
        assert self.workspace.emit("TICK")["view"]["seq"] == 2
        self.create_workspace()
        return unacknowledged_count


class BuildWorkload:
    """The skill swaps between two versions, of which only one has a script."""

    title = "`build`"
    arguments = ("build", "demo")
    versions = (
        COUNTER_MANIFEST,
        COUNTER_MANIFEST.replace("TICK: WORK", "TOCK: {target: WORK, guardFunction: g.py}"),
    )
    process_count = 1

    def __init__(self, path):
        self.workspace = InProcessWorkspace(path)
        self.directory = self.workspace.write_skill(
            COUNTER_MANIFEST, {"g.py": "def guard(call):\n    return True\n"}
        )

    def repeat_operation(self, process_index):
        for version in itertools.cycle(self.versions):
            write_atomically(self.directory / "skill.yaml", f"{version}name: demo\n".encode())
            self.workspace.run_json(*self.arguments)
            yield

    def check_recovery(self, acknowledged_count):
        self.workspace.run_json(*self.arguments)
        self.workspace.run_json(*self.arguments, "--check")


class SyncWorkload(BuildWorkload):
    title = "`sync`: link, copy, remove"
    arguments = ("sync", "demo", "--project", "--client", "claude", "--force")

    def repeat_operation(self, process_index):
        for _ in super().repeat_operation(process_index):
            yield
            for option in ("--copy", "--remove"):
                self.workspace.run_json(*self.arguments, option)
                yield

    def check_recovery(self, acknowledged_count):
        installed_path = self.workspace.path / ".claude/skills/demo"
        if installed_path.exists():
            assert (installed_path / "SKILL.md").read_text() and (
                installed_path / "g.py"
            ).read_text()
            assert (installed_path / "skill.yaml").read_text().endswith("name: demo\n")
        assert (self.directory / "g.py").exists()
        self.workspace.run_json(*self.arguments)
        rows = self.workspace.run_json(*self.arguments, "--status")["skills"]
        assert [row["status"] for row in rows] == ["ok"], rows
