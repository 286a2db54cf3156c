"""A temporary PostgreSQL server on loopback, from the binaries that Debian's package installs."""

import itertools
import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

BINARIES = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
PGBOUNCER = shutil.which("pgbouncer", path=f"{os.defpath}:/usr/sbin")
PASSWORD = "s3cret-Horse"


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Cluster:
    def __init__(self, fsync=False):
        """Without `fsync`, commits still survive `stop`, which only kills processes."""
        self.fsync = fsync
        self.directory = Path(tempfile.mkdtemp(prefix="skillc-postgres-"))
        self.schema_counter = itertools.count()
        # PostgreSQL does not run as root.
        self.user = "postgres" if os.geteuid() == 0 else None
        (self.directory / "password").write_text(PASSWORD)
        if self.user:
            for path in (self.directory, self.directory / "password"):
                shutil.chown(path, self.user)
        self.port = find_free_port()
        self.url = f"postgresql://agent:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        self._run_program(
            "initdb", "-N", "-U", "agent", "-A", "password", "--pwfile=password", "-E", "UTF8"
        )
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.directory)

    def _run_program(self, program, *arguments):
        command = [BINARIES.with_name(program), "-D", "data", *arguments]
        options = {"cwd": self.directory, "user": self.user, "env": {"LC_ALL": "C"}}
        result = subprocess.run(command, capture_output=True, text=True, **options)
        assert result.returncode == 0, result.stderr

    def start(self):
        settings = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self.fsync}"
        self._run_program("pg_ctl", "start", "-w", "-l", "log", "-o", settings)

    def stop(self):
        """Stop the server without a checkpoint, as in a crash."""
        self._run_program("pg_ctl", "stop", "-w", "-m", "immediate")

    @contextmanager
    def start_pgbouncer(self, database, pool_size):
        """Yield the URL of a PgBouncer in transaction mode in front of `database`."""
        port = find_free_port()
        (self.directory / "users.txt").write_text(f'"agent" "{PASSWORD}"\n')
        (self.directory / "pgbouncer.ini").write_text(
            f"[databases]\n{database} = host=127.0.0.1 port={self.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users.txt\npool_mode = transaction\n"
            f"default_pool_size = {pool_size}\nserver_round_robin = 1\n"
            "log_connections = 0\nlog_disconnections = 0\n"
        )
        options = {
            "cwd": self.directory,
            "user": self.user,
            "stderr": subprocess.PIPE,
            "text": True,
        }
        with subprocess.Popen([PGBOUNCER, "pgbouncer.ini"], **options) as process:
            try:
                assert any("process up" in line for line in process.stderr)
                yield f"postgresql://agent:{PASSWORD}@127.0.0.1:{port}/{database}"
            finally:
                process.kill()

    def create_store(self):
        """Create an empty schema, and return its store URL."""
        import psycopg

        schema = f"store_{next(self.schema_counter)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {schema}")
        return f"{self.url}?options=-csearch_path%3D{schema}"

    def wait_until_disconnected(self):
        """Return once the server has no session of skillc."""
        import psycopg

        query = "SELECT 1 FROM pg_stat_activity WHERE application_name = 'skillc'"
        with psycopg.connect(self.url, autocommit=True) as connection:
            while connection.execute(query).fetchone():
                time.sleep(0.001)
