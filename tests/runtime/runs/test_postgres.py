"""Behaviour specific to the PostgreSQL store: restarts, lost replies and passwords."""

import os
import sys
import threading

import psycopg
import pytest

from runtime.runs.cluster import PASSWORD
from runtime.runs.common import COUNTER_MANIFEST, InProcessWorkspace, get_step_id
from skillrt.base import redaction
from skillrt.base.errors import SkillError
from skillrt.storage import postgres


def test_machines_share_a_run(postgres_workspace, tmp_path_factory):
    other_workspace = InProcessWorkspace(tmp_path_factory.mktemp("other"))
    other_workspace.write_skill(COUNTER_MANIFEST.replace(">= 80", ">= 10"))
    run_id = postgres_workspace.emit("ADD", {"n": 2})["view"]["run_id"]
    view = other_workspace.emit("FINISH", {"score": 50}, status=1)["view"]
    assert (view["run_id"], view["context"]) == (run_id, {"n": 2})
    assert not (other_workspace.path / ".skillc/runs.db").exists()


def test_store_option_overrides_the_environment_variable(postgres_workspace, cluster):
    first_run_id = postgres_workspace.run_json("invoke", "demo")["run_id"]
    assert (
        postgres_workspace.run_json("state", "demo", "--store", cluster.create_store())["run_id"]
        != first_run_id
    )


def test_writers_survive_a_server_crash(postgres_workspace, cluster):
    has_started, restarted = threading.Barrier(5), threading.Event()
    acknowledged = []

    def emit_until_restarted():
        with postgres_workspace.open_run() as run:
            steps_since_restart, run.store.conflicts_before_lock = 0, 2
            for index in range(10**6):
                if index == 5:
                    has_started.wait()
                acknowledged.append(run.emit("TICK").accepted)
                if (steps_since_restart := steps_since_restart + restarted.is_set()) == 5:
                    return

    postgres_workspace.run_json("invoke", "demo")
    writers = [threading.Thread(target=emit_until_restarted) for _ in range(4)]
    for writer in writers:
        writer.start()
    has_started.wait()
    cluster.stop()
    cluster.start()
    restarted.set()
    for writer in writers:
        writer.join()
    data = postgres_workspace.run_json("replay", "demo")
    assert all(acknowledged) and data["steps"] == len(acknowledged) + 1


@pytest.mark.parametrize("is_committed", [True, False])
@pytest.mark.parametrize("statement", ["INSERT INTO skillc_steps", "COMMIT"])
def test_lost_reply_neither_loses_nor_duplicates_a_step(
    postgres_workspace, monkeypatch, statement, is_committed
):
    execute, pending_failures = psycopg.Cursor.execute, []

    def lose_reply(cursor, sql, *values):
        if not (pending_failures and statement in sql):
            return execute(cursor, sql, *values)
        pending_failures.clear()
        if is_committed:
            execute(cursor, sql, *values)
        return execute(cursor, "SELECT pg_terminate_backend(pg_backend_pid())")

    postgres_workspace.run_json("jobs", "demo")
    monkeypatch.setattr(psycopg.Cursor, "execute", lose_reply)
    for arguments in (["invoke", "demo"], ["emit", "demo", "TICK"], ["reset", "demo"]):
        pending_failures.append(True)
        postgres_workspace.run_json(*arguments)
        assert not pending_failures or (statement, arguments[0]) == ("COMMIT", "emit")
    assert postgres_workspace.query_store("SELECT id FROM skillc_steps ORDER BY id") == [
        (get_step_id(1),),
        (get_step_id(2),),
        (get_step_id(3),),
        (get_step_id(1, run=2),),
    ]


def test_server_that_stays_down_is_reported_and_used_again_later(
    postgres_workspace, cluster, monkeypatch
):
    with postgres_workspace.open_run() as run:
        cluster.stop()
        try:
            assert "server is running" in postgres_workspace.get_error("state", "demo")
            with monkeypatch.context() as patch, pytest.raises(SkillError, match="may or may not"):
                patch.setattr(postgres, "RECONNECT_SECONDS", 0)
                run.emit("TICK")
        finally:
            cluster.start()
        assert run.emit("TICK").accepted and run.snapshot.seq == 2


def test_server_restored_from_an_older_backup_gets_no_gap(postgres_workspace):
    with postgres_workspace.open_run() as run:
        run.emit("TICK")
        postgres_workspace.query_store("DELETE FROM skillc_steps WHERE id = ?", get_step_id(2))
        with pytest.raises(SkillError, match="step 2 of a run is missing"):
            run.emit("TICK")
    assert postgres_workspace.emit("TICK")["view"]["seq"] == 2


def test_open_run_takes_no_step_in_a_store_that_was_recreated(postgres_workspace):
    with postgres_workspace.open_run() as run:
        tables = "runs steps snapshots versions settings format".split()
        postgres_workspace.query_store(
            "DROP TABLE " + ", ".join(f"skillc_{name}" for name in tables)
        )
        postgres_workspace.run_json("invoke", "demo")
        for operation in (lambda: run.emit("TICK"), run.view):
            with pytest.raises(SkillError, match="removed or replaced"):
                operation()
    assert postgres_workspace.run_json("state", "demo")["seq"] == 1


def test_newer_format_is_refused(postgres_workspace):
    postgres_workspace.query_store("UPDATE skillc_format SET format = 3")
    assert "written by a newer skillc" in postgres_workspace.get_error("invoke", "demo")
    with psycopg.connect(os.environ["SKILLC_STORE"]) as connection:
        assert connection.execute("SELECT * FROM skillc_runs").fetchall() == []


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://agent:wrong-Horse@{server}/postgres",
        "postgresql://agent:s3cret-Horse@{server}/absent",
        "postgresql://agent@{server}/postgres?password=wrong-Horse",
        "postgresql://agent@{server}/postgres?password=a&Horse",
        "postgresql://agent:100%Horse@{server}/postgres",
        "postgresql://agent:a@Horse@{server}/postgres",
        "postgresql://agent:Horse/a@{server}/postgres",
        "postgresql://agent:12/Horse@{server}/postgres",
        "postgresql://agent:12/Horse?a@{server}/postgres",
        "postgresql://agent:Horse/postgres",
        "postgresql://agent:Horse\udcff@{server}/postgres",
        "postgresql://agent@{server}/postgres&password=Horse",
        "postgresql://agent@{server}/postgres;password=Horse",
        "postgresql://agent@{server}/postgres&password=Horse?sslmode=disable",
        "postgresql://agent@{server}/postgres/password:Horse",
        "postgresql://agent;pass=Horse@{server}/postgres",
        "postgresql://agent@{server}&password=Horse",
        "postgresql://agent@{server}/postgres?sslmode=disable;password%3DHorse",
        "mysql://agent:Horse@{server}/postgres",
    ],
)
def test_failure_never_shows_the_password(sqlite_workspace, cluster, url):
    url = url.format(server=f"127.0.0.1:{cluster.port}")
    result = sqlite_workspace.run("state", "demo", "--store", url, "--json")
    assert result.status == 2 and "Horse" not in result.out + result.err


def test_no_output_and_no_step_holds_the_password(postgres_workspace):
    url = os.environ["SKILLC_STORE"]
    postgres_workspace.write_skill(COUNTER_MANIFEST.replace("echo >> looked", "env | grep SKILLC"))
    commands = [["invoke"], ["emit", "LOOK"], ["jobs"], ["replay"], ["events", "--json"], ["reset"]]
    results = [
        postgres_workspace.run(verb, "demo", *arguments, "--store", url)
        for verb, *arguments in commands
    ]
    assert [result.status for result in results] == [0] * len(commands)
    results += [postgres_workspace.run("state", url), postgres_workspace.run("jobs", "demo", url)]
    assert PASSWORD not in repr(
        (results, postgres_workspace.query_store("SELECT record FROM skillc_steps"))
    )


LEAKING_MANIFEST = """
initial_state: A
states:
  A:
    transitions:
      PRINT: {target: A, observe: {command: [sh, leak.sh]}, guard: payload.exit_code == 1}
      REPORT: {target: A, observe: {command: [sh, leak.sh], json: report.json}}
      SCRIPT: {target: A, guardFunction: leak.py}
"""
# The output that is kept begins inside the first password.
LEAKING_PROGRAM = """
printf %s%2025s%s "$(cat secret)" "" "$(cat secret)"
printf '{"deep": ["%s"]}' "$(cat secret)" > report.json
"""


@pytest.mark.parametrize("origin", ["URL", "PGPASSWORD", "PGPASSFILE"])
def test_password_in_gate_output_is_masked(postgres_workspace, monkeypatch, origin):
    redaction.store_passwords.clear()
    if origin != "URL":
        file = postgres_workspace.write("pgpass", f"*:*:*:*:{PASSWORD}\n")
        file.chmod(0o600)
        monkeypatch.setenv("SKILLC_STORE", os.environ["SKILLC_STORE"].replace(f":{PASSWORD}", ""))
        monkeypatch.setenv(origin, PASSWORD if origin == "PGPASSWORD" else str(file))
    postgres_workspace.write("secret", PASSWORD)
    postgres_workspace.write("leak.sh", LEAKING_PROGRAM)
    script = "def guard(call):\n    return {'passed': False, 'reason': open('secret').read()}\n"
    postgres_workspace.write_skill(LEAKING_MANIFEST, {"leak.py": script})
    results = [
        postgres_workspace.run("emit", "demo", signal) for signal in ("PRINT", "REPORT", "SCRIPT")
    ]
    assert [result.status for result in results] == [1, 0, 1]
    assert postgres_workspace.run_json("replay", "demo")["differences"] == []
    records = [
        text
        for (text,) in postgres_workspace.query_store("SELECT record FROM skillc_steps ORDER BY id")
    ]
    assert all("***" in text for text in records[1:]) and '"deep":["***"]' in records[2]
    assert "Horse" not in repr((results, records))


def test_without_psycopg_the_extra_is_named(sqlite_workspace, monkeypatch):
    monkeypatch.delitem(sys.modules, "skillrt.storage.postgres")
    monkeypatch.setitem(sys.modules, "psycopg", None)
    assert "`postgres` extra" in sqlite_workspace.get_error(
        "state", "demo", "--store", "postgresql:///none"
    )
