"""The HTML pages of `inspect` and `events`, rendered in Chromium."""

import json

import pytest

from drawn_skills import (
    GATED_FILES,
    SPECIAL_NAMES,
    create_gated_manifest,
    create_random_manifest,
    create_special_names_manifest,
    create_workflow_manifest,
    needs_browser,
    needs_graphviz,
)
from skillc.codegen.charts import create_chart
from skillrt.runs.jobs import open_run
from skillrt.runs.run import Run
from support import compile_manifest

pytestmark = [needs_browser, needs_graphviz]


def open_skill_run(workspace, manifest, files=None):
    """Write `manifest` and `files` as the skill `demo`, and open a run of it."""
    workspace.write_skill("", files)
    workspace.write("skills/demo/skill.yaml", json.dumps({"name": "demo", **manifest}))
    chart = create_chart(compile_manifest(manifest, files))
    return open_run(Run, chart, workspace.path, None, None, None)


def write_page(workspace, command, *arguments):
    return (
        workspace.path
        / workspace.run_json(command, "--html", "--out", "page.html", *arguments)["path"]
    )


def get_titles(page, selector):
    titles = page.locator(f"{selector} > title").all_text_contents()
    return [title.split("\n")[0] for title in titles]


@pytest.fixture
def run_workspace(workspace):
    with open_skill_run(workspace, create_gated_manifest(), GATED_FILES) as run:

        def create_handler(exit_code):
            return lambda request: {"facts": {"exit_code": exit_code, "output": "one\ntwo"}}

        run.emit("SAID", {"lines": 0})
        run.emit("SAID", {"lines": 3})
        run.emit("RAN", {"exit_code": 0}, answer=create_handler(1))
        run.emit("RAN", answer=create_handler(0))
        run.emit("JUDGED", answer=lambda request: {"band": "reject", "reason": "messy"})
        run.emit("SAID", {"lines": 4})
    return workspace


def test_run_shows_its_path_refusals_and_evidence(run_workspace, open_page):
    page = open_page(write_page(run_workspace, "events"))
    assert get_titles(page, ".state.visited") == ["WORK", "WORK.CODE", "WORK.TEST", "REVIEW"]
    assert get_titles(page, ".state.current") == ["WORK.TEST"]
    assert get_titles(page, ".arrow.visited") == [
        "WORK.CODE → [SAID] → WORK.TEST",
        "WORK.TEST → [RAN] → REVIEW",
        "REVIEW → [JUDGED] → WORK",
    ]
    assert page.locator("#s1 .count").all_text_contents() == ["×2", "1✕"]
    assert page.locator(".figures dd").all_text_contents()[:3] == ["4", "2", "2"]
    steps = page.locator(".step")
    assert page.locator(".step .basis").all_text_contents() == [
        "claim",
        "observation",
        "judge",
        "claim",
    ]
    assert steps.nth(1).locator(".reason").inner_text().startswith("needs payload.lines > 0, got 0")
    assert page.locator(".overridden").all_text_contents() == ["exit_code 0"]
    assert steps.nth(3).locator("pre").text_content() == "one\ntwo"
    assert "fallback" in steps.nth(5).text_content() and "messy" in steps.nth(5).text_content()


def test_selection_is_shared_by_chart_and_timeline(run_workspace, open_page):
    page = open_page(write_page(run_workspace, "events"))
    page.locator(".step").nth(2).click()
    assert get_titles(page, "g.selected") == ["WORK.CODE → [SAID] → WORK.TEST", "WORK.TEST"]
    page.keyboard.press("ArrowDown")
    assert "#4" in page.inner_text(".step.selected")
    signal_label = page.locator(".arrow.visited .signal").first
    step_numbers = []
    for _ in range(3):
        signal_label.click()
        step_numbers.append(page.inner_text(".step.selected .end").split(" · ")[1])
    assert step_numbers == ["#2", "#3", "#7"]
    page.check("#refusals")
    assert page.locator(".step:visible").count() == 2
    page.fill("#filter", "LINES")
    assert page.locator(".step:visible").count() == 1


def test_limit_shortens_the_timeline_but_not_the_counts(run_workspace, open_page):
    page = open_page(write_page(run_workspace, "events", "--limit", "2"))
    assert page.locator(".step").count() == 2
    assert "The last 2 of 7 steps" in page.inner_text("#items")
    assert page.locator(".figures dd").first.inner_text() == "4"


def test_decisions_and_pauses_are_on_the_timeline(workspace, open_page):
    with open_skill_run(
        workspace, {**create_gated_manifest(), "initial_state": "ASK"}, GATED_FILES
    ) as run:
        workspace.run_json("pause", "demo")
        workspace.run_json("resume", "demo")
        run.answer("Ship", by="tester")
    page = open_page(write_page(workspace, "events"))
    notes = [text.split("#")[0].strip() for text in page.locator(".note h3").all_text_contents()]
    assert notes == ["Run paused", "Run resumed", "Decision recorded"]
    assert page.inner_text(".accepted .basis") == "person"
    assert page.inner_text("h1 .tag") == "completed"


def test_step_before_an_upgrade_highlights_no_changed_arrow(workspace, open_page):
    def create_manifest(target):
        states = {"A": {"transitions": {"GO": target}}, "B": {"transitions": {"ON": "C"}}, "C": {}}
        return {"name": "demo", "initial_state": "A", "states": states}

    with open_skill_run(workspace, create_manifest("B")) as run:
        run.emit("GO")
    workspace.write("skills/demo/skill.yaml", json.dumps(create_manifest("C")))
    workspace.run_json("jobs", "upgrade", "demo")
    workspace.emit("ON")
    page = open_page(write_page(workspace, "events"))
    assert get_titles(page, ".arrow.visited") == ["B → [ON] → C"]
    assert page.locator(".accepted .move").first.inner_text() == "A → B"


def test_markup_in_user_text_is_escaped(workspace, open_page):
    prompt = "</pre><script>alert(1)</script>"
    with open_skill_run(
        workspace, create_special_names_manifest(), {"states/done.md": prompt}
    ) as run:
        for name in SPECIAL_NAMES:
            run.emit("<b>unknown</b>")
            assert run.emit(name, {name: name, "long": name * 500}).accepted
    for command in ("events", "inspect"):
        page = open_page(write_page(workspace, command))
        assert set(SPECIAL_NAMES) <= set(page.locator("h3 code").all_text_contents())
        assert set(SPECIAL_NAMES) <= set(page.locator("text.name").all_text_contents())
        assert (page.locator("img, b").count(), page.locator("script").count()) == (0, 1)
    assert page.text_content("pre") == prompt


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_text_fits_its_boxes_and_has_contrast_in_both_color_schemes(
    run_workspace, open_page, scheme
):
    page = open_page(write_page(run_workspace, "inspect"), scheme)
    overflowing_texts = page.evaluate("""() => [...document.querySelectorAll(".chart text")].filter((text) => {
        const [a, b] = [text, text.parentNode.querySelector(".box, .pill")].map((e) => e.getBBox());
        return a.x + a.width > b.x + b.width || a.y < b.y || a.y + a.height > b.y + b.height;
    }).map((text) => text.textContent)""")
    assert overflowing_texts == []

    def get_lightness(selector, name):
        color = page.eval_on_selector(selector, f"(e) => getComputedStyle(e).{name}")
        return sum(map(int, color[4:-1].split(","))) / 765

    backgrounds = [get_lightness("body", "backgroundColor"), get_lightness(".paper", "fill")]
    foregrounds = [get_lightness("h1", "color"), get_lightness(".name", "fill")]
    light, dark = (backgrounds, foregrounds) if scheme == "light" else (foregrounds, backgrounds)
    assert min(light) > 0.85 and max(dark) < 0.2


def test_large_chart_opens_at_a_legible_scale_and_zooms_to_fit(workspace, open_page):
    open_skill_run(workspace, create_random_manifest(5, 250)).close()
    page = open_page(write_page(workspace, "inspect"))
    canvas, start = (page.locator(part).bounding_box() for part in ("#canvas", "circle.start"))
    assert start["width"] >= 10 and 0 < start["x"] < canvas["width"] and 0 < start["y"] < 800
    page.click("#whole")
    assert page.locator(".chart").bounding_box()["width"] <= canvas["width"]


def test_run_shows_loop_items_children_and_each_active_region(workspace, open_page):
    workspace.write_skill(
        "initial_state: A\nstates: {A: {transitions: {OK: DONE}}, DONE: {}}", name="helper"
    )
    workspace.write(
        "skills/demo/skill.yaml", json.dumps({"name": "demo", **create_workflow_manifest()})
    )
    workspace.run_json("invoke", "demo")
    for _ in range(2):
        child = workspace.run_json("state", "demo")["children"][-1]
        workspace.emit("OK", {}, "--job", child["run_id"], skill="helper")
    workspace.emit("RAN", {"exit_code": 0})
    workspace.emit("DESIGN_PASSED", {"findings": 1}, status=1)
    workspace.emit("SECURITY_PASSED", {"findings": 0})
    page = open_page(write_page(workspace, "events", "demo"))
    assert get_titles(page, ".state.current") == ["REVIEWS.SECURITY.PASSED", "REVIEWS.DESIGN.OPEN"]
    assert get_titles(page, ".state:has(.count.refused)") == ["REVIEWS.DESIGN.OPEN"]
    assert page.locator("#s1 .count").all_text_contents() == ["×2"]
    assert page.locator(".step .move").all_text_contents()[-3:] == [
        "FIX → REVIEWS.DESIGN.OPEN, REVIEWS.SECURITY.OPEN",
        "in REVIEWS.DESIGN.OPEN",
        "REVIEWS.SECURITY.OPEN → REVIEWS.SECURITY.PASSED",
    ]
    assert page.locator(".figures dd").all_text_contents()[1:3] == ["2", "1"]
    assert 'task "tax"' in page.inner_text("#items") and child["run_id"] in page.content()

    page = open_page(write_page(workspace, "inspect", "demo"))
    page.locator(".transition", has_text="after 2d").click()
    assert get_titles(page, "g.selected") == ["REVIEWS → [after 2d] → ESCALATED"]
