import os
import sys

FALSE_CLAIM = {"exit_code": 0, "failures": 1, "errors": 0, "passed": 9, "skipped": 0}
TEST_SOURCE = "from cart import total\n\ndef test_total():\n    assert total([1, 2]) == 3\n"


def test_false_claims_do_not_complete_the_loop(workspace, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    workspace.copy_example("verified-loop")

    def send_signal(payload=FALSE_CLAIM, status=0, signal="TEST_RAN"):
        receipt = workspace.emit(signal, payload, skill="verified-loop", status=status)
        return receipt.get("reason") or receipt["view"]["state"]

    assert send_signal({"test_file": "test_cart.py"}, signal="FILE_CHOSEN") == "RED"
    workspace.write("test_cart.py", TEST_SOURCE)
    assert "No module named 'cart'" in send_signal(status=1)
    workspace.write("cart.py", "def total(prices): pass\n")
    assert send_signal({}) == "GREEN"
    assert "payload.exit_code == 0, got 1" in send_signal(status=1)
    workspace.write("test_cart.py", "def test_total(): pass\n")
    assert "test_cart.py was changed" in send_signal(status=1)
    workspace.write("test_cart.py", TEST_SOURCE)
    workspace.write("cart.py", "def total(prices): return sum(prices)\n")
    assert send_signal() == "REFACTOR"
    workspace.write("test_other.py", "def test_other(): pass\n")
    (workspace.path / "test_cart.py").unlink()
    assert "test_cart.py was deleted" in send_signal(status=1)
    workspace.write("test_cart.py", TEST_SOURCE)
    assert send_signal() == "DONE"
    assert (workspace.path / ".docs/verified-loop/evidence.md").read_text().splitlines()[-4:] == [
        "| CHOOSE to RED | claimed |  |  |",
        "| RED to GREEN | observed | 0 | 1 |",
        "| GREEN to REFACTOR | observed | 1 | 0 |",
        "| REFACTOR to DONE | observed | 2 | 0 |",
    ]
