import pytest

from runtime.runs.cluster import BINARIES, Cluster
from runtime.runs.common import COUNTER_MANIFEST, InProcessWorkspace
from support import require_dependency


@pytest.fixture(scope="session")
def cluster():
    require_dependency(BINARIES, "Debian's postgresql package")
    with Cluster() as postgres_cluster:
        yield postgres_cluster


@pytest.fixture
def sqlite_workspace(tmp_path):
    """A workspace with the counter skill and its own store."""
    workspace = InProcessWorkspace(tmp_path)
    workspace.write_skill(COUNTER_MANIFEST)
    return workspace


@pytest.fixture
def postgres_workspace(sqlite_workspace, cluster, monkeypatch):
    monkeypatch.setenv("SKILLC_STORE", cluster.create_store())
    return sqlite_workspace


@pytest.fixture(params=["sqlite_workspace", "postgres_workspace"], ids=["sqlite", "postgres"])
def any_workspace(request):
    return request.getfixturevalue(request.param)
