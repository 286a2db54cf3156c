import sys

import pytest

from support import EXAMPLES, Workspace


@pytest.fixture(scope="module")
def built_refund_package(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("refund"))
    return workspace.build_package(EXAMPLES / "refund-service/refund")


@pytest.fixture
def refund(built_refund_package, tmp_path, monkeypatch):
    """The example's package, importable by its own name, in an empty workspace."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "refund", built_refund_package)
    return built_refund_package
