"""The skill that these tests drive, and a workspace whose commands run in the test's process."""

import contextlib
import io
import os
import time
from types import SimpleNamespace

from skillc_cli import dispatch
from skillc_cli.operations.chart_cache import load_cached_chart
from skillrt.runs.jobs import open_run
from skillrt.runs.run import Run
from skillrt.storage.backends import open_store
from support import Result, Workspace

COUNTER_MANIFEST = """
initial_state: WORK
context_keys: [n, note]
default_context: {n: 0}
states:
  WORK:
    transitions:
      ADD: {target: WORK, guard: payload.n === context.n}
      TICK: WORK
      ROUND: AWAY
      LOOK: {target: WORK, observe: {command: [sh, -c, "echo >> looked"]}}
      FINISH: {target: DONE, guard: payload.score >= 80}
  AWAY:
    on_enter: [{emit_signal: BACK}]
    transitions: {BACK: WORK}
  DONE: {}
"""
REPORTING_MANIFEST = (
    COUNTER_MANIFEST + "deliverable_projections: [{template: n.hbs, output: out/n.md}]\n"
)
REPORT_FILES = {"n.hbs": "n={{context.n}} in {{currentState}}\n"}


class InProcessWorkspace(Workspace):
    def run(self, *arguments):
        out, err = io.StringIO(), io.StringIO()
        with (
            contextlib.chdir(self.path),
            contextlib.redirect_stdout(out),
            contextlib.redirect_stderr(err),
        ):
            status = dispatch.run([str(argument) for argument in arguments])
        return Result(
            SimpleNamespace(returncode=status, stdout=out.getvalue(), stderr=err.getvalue())
        )

    def get_error(self, *arguments):
        """Run `skillc`, assert that it exits with 2, and return its standard error."""
        result = self.run(*arguments)
        assert result.status == 2, result
        return result.err

    def open_run(self, job=None, context=None, clock=None):
        chart = load_cached_chart(str(self.path / "skills/demo"))
        return open_run(Run, chart, self.path, job, context, None, clock)

    def open_store(self):
        return contextlib.closing(open_store(str(self.path), os.environ.get("SKILLC_STORE")))

    def query_store(self, statement, *values):
        with self.open_store() as store:
            return store.query(statement, values)

    def rewrite_log(self, old, new):
        """Replace `old` with `new` in the first run's log, and update the checksums."""
        with self.open_store() as store:
            for seq, record in store.read_steps(1, 0, 1000):
                if old in record:
                    sql = "UPDATE skillc_steps SET record = ?, checksum = ? WHERE id = ?"
                    new_record = record.replace(old, new)
                    store.query(
                        sql,
                        (
                            new_record,
                            store.compute_checksum(get_step_id(seq), new_record.encode()),
                            get_step_id(seq),
                        ),
                    )


class FakeClock:
    """A clock that starts `age_seconds` before the system time, and advances only with `seconds`."""

    def __init__(self, age_seconds=0):
        self.seconds = int(time.time()) - age_seconds

    def __call__(self):
        return self.seconds


def list_event_types(run):
    return [event["type"] for event in run.events()]


def assert_replays(workspace, skill="demo", *options):
    assert workspace.run_json("replay", skill, "--check", *options)["differences"] == []


def get_step_id(seq, run=1):
    return run << 32 | seq
