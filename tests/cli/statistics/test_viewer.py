"""`skillc view` as a subprocess, read over HTTP and in Chromium."""

import json
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from compiler.draw.conftest import browser  # noqa: F401
from drawn_skills import needs_browser, needs_graphviz
from skillrt.runs.supervision import log_tool_violation
from support import SKILLC

pytestmark = needs_graphviz
MARKUP = "</script><img src=x onerror=alert(1)>\"'"


@contextmanager
def start_viewer(workspace):
    """Yield the viewer's URL, and assert on exit that it logged no error."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([SKILLC, "view", "--json"], cwd=workspace.path, **pipes) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.terminate()
        assert process.communicate(timeout=30) == (b"", b"")


@pytest.fixture
def url(sqlite_workspace):
    with start_viewer(sqlite_workspace) as viewer_url:
        yield viewer_url


@pytest.fixture
def page(url, browser):  # noqa: F811
    """A page on the run list. A log, an error, a dialog or an outside request fails the test."""
    unexpected_events = []
    with closing(browser.new_context()) as context:
        new_page = context.new_page()
        for event in ("console", "pageerror", "dialog"):
            new_page.on(event, lambda page_event: unexpected_events.append(str(page_event)))
        new_page.on(
            "request",
            lambda request: request.url.startswith(url) or unexpected_events.append(request.url),
        )
        new_page.goto(url)
        yield new_page
    assert unexpected_events == []


def send_request(url, path="/", method="GET", headers=None):
    with closing(HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_only_reads_with_a_loopback_host_are_served(url, sqlite_workspace):
    address = urlsplit(url)
    assert address.hostname == "127.0.0.1"
    assert send_request(url, headers={"Host": f"localhost:{address.port}"})[0] == 200
    for host in ("example.test", f"localhost.example.test:{address.port}", ""):
        assert send_request(url, headers={"Host": host})[0] == 400
    for method in ("POST", "PUT", "DELETE"):
        assert send_request(url, method=method)[0] == 405
    for path in ("/missing", "/runs/0123", "/stats?skill=demo", "/stats?metric=x", "/?offset=x"):
        assert send_request(url, path)[0] == 404
    assert not (sqlite_workspace.path / ".skillc").exists()
    assert "Address already in use" in sqlite_workspace.get_error("view", "--port", address.port)


def test_pages_change_no_run_and_an_unchanged_one_is_not_sent_again(any_workspace):
    run_id = any_workspace.run_json("invoke", "demo")["run_id"]
    with start_viewer(any_workspace) as url:
        for path in ("/", f"/runs/{run_id[:13]}", "/stats?skill=demo"):
            events = any_workspace.list_events()
            status, body, headers = send_request(url, path)
            assert status == 200 and "WORK" in body
            condition = {"If-None-Match": headers["ETag"]}
            assert send_request(url, path, headers=condition)[0] == 304
            assert any_workspace.list_events() == events
            any_workspace.emit("TICK")
            assert send_request(url, path, headers=condition)[0] == 200


@needs_browser
def test_run_appears_and_moves_without_a_reload(page, workflow_workspace):
    workspace = workflow_workspace
    assert "No runs yet" in page.inner_text("#items")
    workspace.run_json("invoke", "deliver")
    page.click("td.id a")
    page.wait_for_selector(".current:has-text('PLAN')")
    first_step = page.query_selector(".step")

    workspace.emit("PLANNED", {"tasks": [{"test_file": "a"}]}, skill="deliver")
    page.wait_for_selector(".current:has-text('TASKS.BUILD')")
    child_id = page.get_attribute("text=Child 1: tdd", "href").removeprefix("/runs/")
    workspace.emit("PASSED", {"coverage": 90}, "--job", child_id, skill="tdd")
    workspace.emit("TEST_RAN", {"exit_code": 0}, skill="deliver")
    page.wait_for_selector(".current:has-text('REVIEWS.DESIGN.OPEN')")
    assert page.locator(".current").count() == 2

    page.check("#refusals")
    workspace.emit("UNKNOWN", skill="deliver", status=1)
    page.wait_for_selector(".step.refused")
    assert page.locator(".step:visible").count() == 1
    assert first_step.evaluate("step => step.isConnected")
    assert page.inner_text("#connection") == "live"


@needs_browser
def test_heat_map_shades_states_by_the_chosen_metric(page, workflow_workspace):
    workspace = workflow_workspace
    for _ in range(4):
        workspace.emit("PLANNED", {"tasks": []}, skill="deliver", status=1)
    workspace.emit("PLANNED", {"tasks": [{"test_file": "a"}]}, skill="deliver")
    workspace.emit("UNKNOWN", skill="deliver", status=1)

    def read_heat():
        page.wait_for_selector(".heat")
        return {
            state.locator("title").text_content(): (
                state.locator(".measure").text_content(),
                float(state.locator(".heat").get_attribute("fill-opacity")),
            )
            for state in page.locator(".state:has(.heat)").all()
        }

    page.click(".skills div:has-text('deliver') >> text=Statistics")
    heat = read_heat()
    assert {path: text for path, (text, _) in heat.items()} == {"PLAN": "4", "TASKS.BUILD": "1"}
    assert heat["PLAN"][1] > heat["TASKS.BUILD"][1]
    page.click("text=Open runs")
    page.wait_for_selector("[aria-current]:has-text('Open runs')")
    assert set(read_heat()) == {"TASKS", "TASKS.BUILD"}


@needs_browser
def test_markup_is_escaped_and_pages_fit_a_narrow_window(page, url, sqlite_workspace):
    with sqlite_workspace.open_run(MARKUP) as run:
        run.emit("FINISH", {"score": MARKUP})
        log_tool_violation(run, MARKUP, MARKUP, True)
    page.set_viewport_size({"width": 380, "height": 700})
    for path in ("", f"runs/{run.job.id}", "stats?skill=demo"):
        page.goto(url + path)
        assert MARKUP in page.inner_text("body") and page.locator("img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
