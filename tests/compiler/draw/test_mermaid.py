import pytest

from drawn_skills import (
    GATED_FILES,
    SPECIAL_NAMES,
    create_gated_manifest,
    create_random_manifest,
    create_special_names_manifest,
    create_workflow_manifest,
    needs_browser,
)
from skillc.draw.mermaid import mermaid
from support import NODE_MODULES, compile_manifest, needs

MERMAID = NODE_MODULES / "@mermaid-js/tiny/dist/mermaid.tiny.js"
needs_mermaid = needs(MERMAID.exists(), "npm install in tests/node")
OLD_MANIFEST = {
    "initial_state": "A",
    "states": {
        "A": {"transitions": {"GO": "B", "ASIDE": "P.X"}},
        "B": {},
        "P": {"substates": {"X": {"transitions": {"BACK": "A"}}}},
    },
}
NEW_MANIFEST = {
    "initial_state": "A",
    "states": {
        "A": {"transitions": {"GO": {"target": "B", "guard": "payload.n > 1"}, "ON": "C"}},
        "B": {},
        "C": {},
    },
}


def create_marked_diagram():
    old, new = compile_manifest(OLD_MANIFEST), compile_manifest(NEW_MANIFEST)
    changed_transition, added_transition = new.iter_transitions()
    marks = [
        ("changed", changed_transition),
        ("added", added_transition),
        ("added", new.states_by_path["C"]),
    ]
    return mermaid(new, [*marks, ("removed", old.states_by_path["A"].transitions["ASIDE"][0])])


def test_diff_marks_and_removed_states_are_drawn():
    lines = [
        line.strip() for line in create_marked_diagram().splitlines() if "classDef" not in line
    ]
    assert lines == [
        "stateDiagram-v2",
        *"ABC",
        "state P {",
        'state "X" as P_X',
        "}",
        "[*] --> A",
        "A --> B : 🟠 changed<br>GO<br>payload.n > 1",
        "A --> C : 🟢 added<br>ON",
        "A --> P_X : 🔴 removed<br>ASIDE",
        "B --> [*]",
        "C --> [*]",
        "class C added",
        "class P_X,P removed",
    ]


@pytest.fixture(scope="module")
def render_labels(browser):
    """Return a function that renders a diagram with Mermaid and returns state and arrow labels."""
    page = browser.new_page()
    page.add_script_tag(path=MERMAID)
    script = """async (text) => {
        document.body.replaceChildren();
        document.body.innerHTML = (await mermaid.render("chart", text)).svg;
        const texts = (selector) =>
            [...document.querySelectorAll(selector)].map((e) => e.textContent).filter(Boolean);
        const markup = document.querySelector("img, a, strong, em, code, li, math, i");
        return [texts(".nodeLabel"), texts("span.edgeLabel"), markup?.outerHTML ?? null];
    }"""

    def render(text):
        states, arrows, markup = page.evaluate(script, text)
        assert markup is None
        return sorted(states), sorted(arrows)

    return render


@needs_browser
@needs_mermaid
def test_special_names_are_escaped(render_labels):
    text = mermaid(compile_manifest(create_special_names_manifest()))
    assert "`" not in text
    assert render_labels(text) == (sorted([*SPECIAL_NAMES, "DONE"]), sorted(SPECIAL_NAMES))


@needs_browser
@needs_mermaid
def test_mermaid_draws_nested_and_marked_charts(render_labels):
    for skill in (
        compile_manifest(create_gated_manifest(), GATED_FILES),
        compile_manifest(create_random_manifest(1, 8)),
    ):
        assert render_labels(mermaid(skill))[0] == sorted(
            state.name for state in skill.states_by_path.values()
        )
    assert render_labels(create_marked_diagram())[0] == [*"ABCPX"]


@needs_browser
@needs_mermaid
def test_mermaid_draws_workflow_features(render_labels):
    text = mermaid(compile_manifest(create_workflow_manifest()))
    assert text.split().count("--") == 1
    states, arrows = render_labels(text)
    assert {"TASKS | for each task in context.tasks", "FIXread-only tests/**"} <= set(states)
    assert (states.count("OPEN"), states.count("PASSED")) == (2, 2)
    assert {"after 2d", "on_error", "RANotherwiseassign attempts = context.attempts + 1"} <= set(
        arrows
    )
