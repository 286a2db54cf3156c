"""The real SDK, against a mock server on the loopback interface."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import pytest

from support import needs

pytestmark = needs(find_spec("typesafe_sdk"), "typesafe-sdk")


class MockJevHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        if server.reply is None:
            server.closing.wait()
            return
        usage = {"input_tokens": 1, "output_tokens": 1}
        answers = dict.fromkeys(request["questions"], server.reply)
        body = json.dumps({"model": "jev", "answers": answers, "usage": usage}).encode()
        self.send_response(server.status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), MockJevHandler) as mock:
        mock.requests, mock.status, mock.closing = [], 200, threading.Event()
        mock.reply = {"type": "noul", "noul": 0.99}
        monkeypatch.setenv("TYPESAFE_BASE_URL", f"http://127.0.0.1:{mock.server_port}")
        monkeypatch.setenv("TYPESAFE_API_KEY", "test-key")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        mock.closing.set()
        mock.shutdown()


def create_transitions(**judgment):
    fields = {"type": "predicate", "criterion": "Good?", "timeout_ms": 60_000, **judgment}
    return {"GO": {"target": "B", "judgment": {"fallback_target": "C", **fields}}}


def test_api_key_selects_jev(workspace, open_demo_run, server):
    open_demo_run(create_transitions(), context={"k": 1})
    assert workspace.emit("GO", {"n": 2})["view"]["state"] == "B"
    [request] = server.requests
    assert request["state"] == {"event": {"n": 2}, "context": {"k": 1}, "currentState": "A"}
    assert list(request["questions"].values()) == [{"type": "noul", "instructions": "Good?"}]
    logged_judgment = workspace.list_events("GUARD_EVALUATED")[0]["payload"]["judgment"]
    assert (logged_judgment["adapterName"], logged_judgment["confidence"]) == ("jev", 0.98)


def test_configuration_can_disable_jev(open_demo_run, server, write_user_config):
    write_user_config(judge="person")
    assert open_demo_run(create_transitions()).emit("GO").waiting and not server.requests


def test_score_nearest_to_the_lowest_level_is_unfavourable(open_demo_run, server):
    levels = {"legend": {"0": "bad", "1": "good"}, "probabilities": {"0": 0.98, "1": 0.02}}
    server.reply = {"type": "score", "score": 0.02, "confidence": 0.96, **levels}
    run = open_demo_run(create_transitions(type="evaluation", rubric="bad, good"))
    assert run.emit("GO").state == "C"


def test_categorical_and_evaluation_judgments_send_their_criteria(open_demo_run, server):
    probabilities = {"probabilities": {"a": 0.8, "b": 0.2}, "confidence": 0.1}
    server.reply = {"type": "choice", "choice": "a", **probabilities}
    labels = create_transitions(type="categorical", options=["a", "b"], min_probability=0.8)
    assert open_demo_run(labels).emit("GO").state == "B"
    levels = {"legend": {"0": "bad", "1": "good"}, "probabilities": {"0": 0.1, "1": 0.9}}
    server.reply = {"type": "score", "score": 0.9, "confidence": 0.8, **levels}
    assert (
        open_demo_run(create_transitions(type="evaluation", rubric="bad, good")).emit("GO").state
        == "B"
    )
    criteria = [request["questions"]["judgment"]["criteria"] for request in server.requests]
    assert criteria == [{"a": None, "b": None}, ["bad", "good"]]
    assert open_demo_run(create_transitions()).emit("GO").state == "C"


@pytest.mark.parametrize(
    ("status", "expected_message"), [(500, "500"), (429, "429"), (401, "bad credentials")]
)
def test_failure_is_not_retried(open_demo_run, server, status, expected_message):
    server.status = status
    run = open_demo_run(create_transitions())
    assert run.emit("GO").state == "C" and len(server.requests) == 1
    log = json.dumps(run.events())
    assert expected_message in log and "test-key" not in log


def test_unresponsive_server_times_out(open_demo_run, server):
    server.reply = None
    step = open_demo_run(create_transitions(total_timeout_ms=100)).emit("GO")
    assert step.state == "C" and "time" in step.trace[0]["tried"][0]["judgment"]["reason"].lower()


def test_invalid_judgment_does_not_open_the_breaker(open_demo_run, server):
    for _ in range(2):
        assert open_demo_run(create_transitions(type="evaluation")).emit("GO").state == "C"
    assert open_demo_run(create_transitions()).emit("GO").state == "B" and len(server.requests) == 1
