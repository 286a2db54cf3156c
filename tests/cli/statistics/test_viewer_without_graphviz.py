"""`skillc view` in an installation without the `draw` extra."""

from contextlib import closing

from compiler.draw.conftest import browser  # noqa: F401
from drawn_skills import needs_browser

from .test_viewer import start_viewer


@needs_browser
def test_timeline_and_statistics_are_shown_without_a_chart(workspace, browser, monkeypatch):  # noqa: F811
    workspace.copy_example("red-green")
    receipt = workspace.emit("TEST_RAN", {"exit_code": 1}, skill="red-green")
    stub = workspace.write("hide/pygraphviz.py", "raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(stub.parent))
    errors = []
    with start_viewer(workspace) as url, closing(browser.new_page()) as page:
        page.on("pageerror", errors.append)
        for path in (f"runs/{receipt['view']['run_id']}", "stats?skill=red-green"):
            assert page.goto(url + path).status == 200
            assert "draw extra" in page.text_content(".chart")
            page.locator(".item").last.focus()
            assert "GREEN" in page.text_content("#items")
    assert errors == []
