"""Damaged, foreign, newer, read-only and full stores."""

import contextlib
import os
import shutil
import sqlite3
import subprocess
import sys

import pytest

from runtime.runs.common import COUNTER_MANIFEST, get_step_id
from skillrt.base.errors import SkillError
from skillrt.storage import log, sqlite
from skillrt.storage.records import Record
from support import SKILLC, needs

COMMANDS = [
    ["state"],
    ["invoke"],
    ["emit", "TICK"],
    ["events"],
    ["jobs"],
    ["reset"],
    ["replay"],
]
# Root ignores file permissions unless these capabilities are dropped.
UNPRIVILEGED_PREFIX = (
    ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
)
needs_unprivileged_user = needs(not UNPRIVILEGED_PREFIX or shutil.which("setpriv"), "setpriv")


def read_store_files(workspace):
    return {path.name: path.read_bytes() for path in (workspace.path / ".skillc").iterdir()}


def set_format(path, number):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute(f"PRAGMA user_version = {number}")


def write_foreign_database(path):
    path.unlink()
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.execute("CREATE TABLE other (x)")


def scramble_file(path):
    content = path.read_bytes()
    path.write_bytes(content[:4096] + b"\xff" * (len(content) - 4096))


def create_truncator(lost_byte_count):
    return lambda path: os.truncate(path, path.stat().st_size - lost_byte_count)


def empty_file(path):
    path.write_bytes(b"")
    path.with_name("runs.db-wal").write_bytes(b"steps that a rescue could use")


@pytest.mark.parametrize(
    ("corrupt", "message"),
    [
        (lambda path: path.write_bytes(b"not a database" * 99), "is damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:9000]), "is damaged"),
        *(
            (create_truncator(lost_byte_count), "the end of the file is missing")
            for lost_byte_count in (1, 100, 1000, 2000)
        ),
        (scramble_file, "is damaged"),
        (empty_file, "is damaged: the file is empty"),
        (write_foreign_database, "does not hold skillc's tables"),
        (lambda path: set_format(path, 3), "written by a newer skillc"),
    ],
    ids=[
        "overwritten",
        "truncated",
        "-1",
        "-100",
        "-1000",
        "-2000",
        "scrambled",
        "emptied",
        "foreign",
        "newer",
    ],
)
def test_store_that_cannot_be_used_is_reported_and_untouched(sqlite_workspace, corrupt, message):
    sqlite_workspace.emit("TICK")
    corrupt(sqlite_workspace.path / ".skillc/runs.db")
    before = read_store_files(sqlite_workspace)
    for verb, *arguments in COMMANDS:
        assert message in sqlite_workspace.get_error(verb, "demo", *arguments)
    assert read_store_files(sqlite_workspace) == before


def crash_after(workspace, statement):
    """Run `statement` in a process that exits without a checkpoint of the write-ahead log."""
    program = "import os, sqlite3, sys; c = sqlite3.connect('.skillc/runs.db')\n"
    program += "c.executescript(sys.argv[1]); os._exit(0)"
    assert workspace.execute([sys.executable, "-c", program, statement]).status == 0
    assert (workspace.path / ".skillc/runs.db-wal").stat().st_size


@pytest.mark.parametrize(
    ("statement", "lost_byte_count", "message"),
    [
        ("PRAGMA user_version = 3", 0, "written by a newer skillc"),
        ("DROP TABLE skillc_runs", 0, "is damaged"),
        ("UPDATE skillc_steps SET record = '{}'", 0, "is damaged"),
        ("UPDATE skillc_runs SET created = 5", 100, "the end of the file is missing"),
        ("UPDATE skillc_runs SET created = 5", 4096, "is damaged"),
    ],
)
def test_refused_store_keeps_its_write_ahead_log(
    sqlite_workspace, statement, lost_byte_count, message
):
    sqlite_workspace.emit("TICK")
    crash_after(sqlite_workspace, statement)
    create_truncator(lost_byte_count)(sqlite_workspace.path / ".skillc/runs.db")
    before = read_store_files(sqlite_workspace)
    for verb, *arguments in (["state"], ["emit", "TICK"], ["replay"]):
        assert message in sqlite_workspace.get_error(verb, "demo", *arguments)
    # runs.db-shm is an index, which every reader rebuilds.
    assert read_store_files(sqlite_workspace) | {"runs.db-shm": b""} == before | {
        "runs.db-shm": b""
    }


def test_checkpoint_that_was_interrupted_is_not_corruption(sqlite_workspace):
    sqlite_workspace.emit("TICK")
    crash_after(sqlite_workspace, "CREATE TABLE more AS SELECT zeroblob(20000)")
    with (sqlite_workspace.path / ".skillc/runs.db").open("ab") as file:
        file.write(bytes(1000))
    assert sqlite_workspace.emit("TICK")["view"]["seq"] == 3
    sqlite_workspace.run_json("replay", "demo")


@pytest.mark.parametrize("change", ["removed", "moved", "replaced"])
def test_open_run_takes_no_step_once_its_store_is_gone(sqlite_workspace, change):
    directory = sqlite_workspace.path / ".skillc"
    with sqlite_workspace.open_run() as run:
        run.emit("TICK", idempotency_key="k")
        if change == "moved":
            directory.rename(sqlite_workspace.path / "aside")
        else:
            shutil.rmtree(directory)
        successor = sqlite_workspace.open_run() if change == "replaced" else None
        for operation in (
            lambda: run.emit("TICK"),
            lambda: run.emit("TICK", idempotency_key="k"),
            lambda: run.append_record(lambda: Record(state_metadata={"views": None})),
            run.view,
            run.events,
        ):
            with pytest.raises(SkillError, match="removed or replaced"):
                operation()
    if successor:
        with successor:
            assert successor.emit("TICK").accepted
            assert sqlite_workspace.execute([SKILLC, "state", "demo", "--json"]).json["seq"] == 2


def test_store_that_another_program_holds_is_reported(sqlite_workspace, monkeypatch):
    sqlite_workspace.emit("TICK")
    monkeypatch.setattr(sqlite, "BUSY_TIMEOUT_SECONDS", 0.01)
    with contextlib.closing(
        sqlite3.connect(sqlite_workspace.path / ".skillc/runs.db")
    ) as lock_holder:
        lock_holder.execute("BEGIN IMMEDIATE")
        assert sqlite_workspace.run_json("state", "demo")["seq"] == 2
        assert "another program has held it" in sqlite_workspace.get_error("emit", "demo", "TICK")
    assert sqlite_workspace.emit("TICK")["view"]["seq"] == 3


def test_log_without_its_database_is_not_replaced(sqlite_workspace):
    sqlite_workspace.write(".skillc/runs.db-wal", "steps")
    for verb, *arguments in COMMANDS:
        for job in ([], ["--job", "j"]):
            assert "is gone, but its write-ahead log" in sqlite_workspace.get_error(
                verb, "demo", *arguments, *job
            )
    assert not (sqlite_workspace.path / ".skillc/runs.db").exists()


@pytest.mark.parametrize(
    "record",
    [
        "'{'",
        """replace(record, '"time":', '"time":"x","was":')""",
        """replace(record, '"to":"WORK"', '"to":"DONE"')""",
    ],
)
def test_altered_step_stops_its_run_and_no_other(any_workspace, record):
    for job in ("corrupted", "intact"):
        any_workspace.run_json("invoke", "demo", "--job", job)
        any_workspace.emit("TICK", {}, "--job", job)
    any_workspace.query_store(
        f"UPDATE skillc_steps SET record = {record} WHERE id = ?", get_step_id(2)
    )
    for verb, *arguments in (["state"], ["emit", "TICK"], ["events"], ["replay"]):
        assert "is damaged: step 2 of a run" in any_workspace.get_error(
            verb, "demo", *arguments, "--job", "corrupted"
        )
    assert len(any_workspace.query_store("SELECT id FROM skillc_steps")) == 4
    assert [job["status"] for job in any_workspace.run_json("jobs", "demo")["jobs"]] == [
        "active",
        "unreadable",
    ]
    any_workspace.emit("TICK", {}, "--job", "intact")


def test_corruption_found_by_a_deliverable_does_not_hide_the_step(sqlite_workspace, monkeypatch):
    monkeypatch.setattr(log, "SNAPSHOT_INTERVAL_BYTES", 100)
    projections_key = "deliverable_projections: [{template: t.hbs, output: out/t.md}]\n"
    sqlite_workspace.write_skill(
        COUNTER_MANIFEST + projections_key, {"t.hbs": "{{#each transitions}}{{signal}}{{/each}}"}
    )
    for _ in range(4):
        sqlite_workspace.emit("TICK")
    sqlite_workspace.query_store(
        "UPDATE skillc_steps SET record = '[]' WHERE id = ?", get_step_id(2)
    )
    receipt = sqlite_workspace.emit("TICK")
    assert receipt["transitioned"] and "damaged: step 2" in receipt["view"]["notices"][0]


def test_run_without_its_steps_is_not_started_again(any_workspace):
    any_workspace.emit("TICK")
    any_workspace.query_store("DELETE FROM skillc_steps")
    assert "step 1 of a run is missing" in any_workspace.get_error("emit", "demo", "TICK")


@needs_unprivileged_user
@pytest.mark.parametrize("read_only_path", [".skillc", ".skillc/runs.db"])
def test_read_only_store_can_be_read_and_reports_a_failed_write(sqlite_workspace, read_only_path):
    def run_unprivileged(*arguments):
        return sqlite_workspace.execute([*UNPRIVILEGED_PREFIX, SKILLC, *arguments, "--json"])

    sqlite_workspace.emit("TICK")
    before, mode = (
        read_store_files(sqlite_workspace),
        (sqlite_workspace.path / read_only_path).stat().st_mode,
    )
    (sqlite_workspace.path / read_only_path).chmod(mode & 0o555)
    assert run_unprivileged("state", "demo").json["seq"] == 2
    result = run_unprivileged("emit", "demo", "TICK")
    assert result.status == 2 and "readonly" in result.err and "writable" in result.err
    assert read_store_files(sqlite_workspace) == before
    (sqlite_workspace.path / read_only_path).chmod(mode)
    assert run_unprivileged("emit", "demo", "TICK").json["view"]["seq"] == 3


@needs_unprivileged_user
@pytest.mark.parametrize("arguments", [["events"], ["jobs"], ["state", "--job", "j"]])
def test_unreadable_store_is_not_an_empty_one(sqlite_workspace, arguments):
    sqlite_workspace.run_json("invoke", "demo", "--job", "j")
    (sqlite_workspace.path / ".skillc").chmod(0)
    result = sqlite_workspace.execute(
        [*UNPRIVILEGED_PREFIX, SKILLC, arguments[0], "demo", *arguments[1:]]
    )
    (sqlite_workspace.path / ".skillc").chmod(0o755)
    assert result.status == 2 and "runs.db: Permission denied" in result.err


@needs_unprivileged_user
def test_read_only_workspace_is_reported(sqlite_workspace):
    sqlite_workspace.path.chmod(0o555)
    result = sqlite_workspace.execute([*UNPRIVILEGED_PREFIX, SKILLC, "invoke", "demo"])
    sqlite_workspace.path.chmod(0o755)
    assert result.status == 2 and "runs.db: Permission denied" in result.err


DISK_FILLING_PROGRAM = """
import itertools, os, resource, sys
from skillc_cli.operations.chart_cache import load_cached_chart
from skillrt import SkillError
from skillrt.runs import jobs, run

table = load_cached_chart("skills/demo")
workspace, free_bytes = sys.argv[1], int(sys.argv[2])
unlimited = resource.getrlimit(resource.RLIMIT_FSIZE)

def fill_disk():
    if workspace == ".":
        return resource.setrlimit(resource.RLIMIT_FSIZE, (free_bytes, unlimited[1]))
    disk = os.statvfs(workspace)
    with open(f"{workspace}/filler", "wb") as file:
        file.write(bytes(disk.f_bavail * disk.f_frsize - free_bytes))

def free_disk():
    resource.setrlimit(resource.RLIMIT_FSIZE, unlimited)
    if workspace != ".":
        os.unlink(f"{workspace}/filler")

def open_run():
    return jobs.open_run(run.Run, table, workspace, None, None, None)

fill_disk()
acknowledged, opened = 0, None
try:
    opened = open_run()
    for n in itertools.count(1):
        assert opened.emit("ROUND", {"n": n, "note": "x" * 3000}).accepted
        acknowledged = n
except SkillError as error:
    print(error)
free_disk()
with opened or open_run() as original_run, open_run() as reopened_run:
    for checked_run in (original_run, reopened_run):
        view = checked_run.view()
        assert (view.state, view.context["n"], view.seq) == ("WORK", acknowledged, acknowledged + 1)
    assert original_run.emit("TICK").accepted
    reopened_run.store.check_integrity()
"""
DISK_SIZES = [0, 20_480, 65_536, 300_000]


@pytest.mark.parametrize("disk_size", DISK_SIZES)
def test_file_size_limit_loses_no_acknowledged_step(sqlite_workspace, disk_size):
    result = sqlite_workspace.execute([sys.executable, "-c", DISK_FILLING_PROGRAM, ".", disk_size])
    assert result.status == 0 and "run store" in result.out, result


def can_mount():
    command = ["unshare", "-rm", "mount", "-t", "tmpfs", "tmpfs", os.path.dirname(__file__)]
    return shutil.which("unshare") and subprocess.run(command, capture_output=True).returncode == 0


@pytest.mark.skipif(not can_mount(), reason="needs a mount namespace of its own")
@pytest.mark.parametrize("disk_size", DISK_SIZES)
def test_full_disk_loses_no_acknowledged_step(sqlite_workspace, disk_size):
    mount = 'mkdir disk && mount -t tmpfs -o size=1m tmpfs disk && exec "$@"'
    python = [sys.executable, "-c", DISK_FILLING_PROGRAM, "disk", disk_size]
    result = sqlite_workspace.execute(["unshare", "-rm", "sh", "-c", mount, "sh", *python])
    assert result.status == 0 and "space" in result.out, result
