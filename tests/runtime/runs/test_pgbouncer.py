"""The PostgreSQL store behind a real PgBouncer in transaction mode."""

import os
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from runtime.runs.cluster import PGBOUNCER
from support import needs

pytestmark = needs(PGBOUNCER, "Debian's pgbouncer package")


@pytest.fixture(params=[1, 3], ids=["one-connection", "three-connections"])
def pooled_workspace(request, sqlite_workspace, cluster, monkeypatch):
    """The database's defaults are the opposite of what the store needs."""
    database = f"pooled_{os.urandom(4).hex()}"
    with psycopg.connect(cluster.url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {database}")
        connection.execute(f"ALTER DATABASE {database} SET synchronous_commit = off")
        connection.execute(
            f"ALTER DATABASE {database} SET default_transaction_isolation = serializable"
        )
    with cluster.start_pgbouncer(database, request.param) as url:
        monkeypatch.setenv("SKILLC_STORE", url)
        yield sqlite_workspace


def test_successive_runs_share_server_connections(pooled_workspace):
    for job in ("first", "second", "third"):
        with pooled_workspace.open_run(job) as run:
            assert all(run.emit("TICK").accepted for _ in range(12))
        assert pooled_workspace.run_json("replay", "demo", "--job", job)["steps"] == 13


def test_concurrent_writers_lose_no_step(pooled_workspace):
    def send_signals(_):
        with pooled_workspace.open_run("shared") as run:
            return sum(run.emit("TICK").accepted for _ in range(20))

    pooled_workspace.open_run("shared").close()
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(send_signals, range(4))) == 80
    assert pooled_workspace.run_json("replay", "demo", "--job", "shared")["steps"] == 81


def test_settings_apply_to_each_transaction_and_reach_no_other_client(pooled_workspace):
    sql = "SELECT current_setting('synchronous_commit'), current_setting('transaction_isolation')"
    with pooled_workspace.open_store() as store:
        assert store.query(sql) == [("on", "read committed")]
        assert store.run_transaction(lambda: store.query(sql)) == [("on", "read committed")]
    with psycopg.connect(os.environ["SKILLC_STORE"], autocommit=True) as connection:
        assert connection.execute(sql).fetchall() == [("off", "serializable")]
