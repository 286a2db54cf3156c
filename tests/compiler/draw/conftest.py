import shutil

import pytest

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=CHROMIUM_FLAGS
        )
        yield chromium
        chromium.close()


@pytest.fixture
def open_page(browser):
    """Return a function that opens a file offline. A log, error, dialog or request fails the test."""
    context = browser.new_context(viewport={"width": 1280, "height": 800}, offline=True)
    unexpected_events = []

    def open_file(path, color_scheme="light"):
        page = context.new_page()
        page.emulate_media(color_scheme=color_scheme)
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda page_event: unexpected_events.append(str(page_event)))
        page.on(
            "request",
            lambda request: request.url == path.as_uri() or unexpected_events.append(request.url),
        )
        page.goto(path.as_uri())
        return page

    yield open_file
    context.close()
    assert unexpected_events == []
