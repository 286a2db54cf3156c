from itertools import combinations
from xml.etree import ElementTree

import pytest

from drawn_skills import (
    GATED_FILES,
    SPECIAL_NAMES,
    create_gated_manifest,
    create_random_manifest,
    create_special_names_manifest,
    create_workflow_manifest,
    needs_graphviz,
)
from skillc.draw.svg import MAX_STATES, Picture, svg
from skillc.pipeline import require_skill
from skillc.sources import open_sources
from skillrt.base.errors import SkillError
from support import CORPUS, compile_manifest, needs_corpus

pytestmark = needs_graphviz
SVG = "{http://www.w3.org/2000/svg}"


def contains_box(outer, inner, tolerance=1):
    return (
        outer.x - tolerance <= inner.x <= outer.x + outer.width - inner.width + tolerance
        and outer.y - tolerance <= inner.y <= outer.y + outer.height - inner.height + tolerance
    )


def overlaps_box(first, second):
    overlaps_horizontally = first.x < second.x + second.width and second.x < first.x + first.width
    return (
        overlaps_horizontally
        and first.y < second.y + second.height
        and second.y < first.y + first.height
    )


def assert_valid_layout(skill):
    """Assert that all is drawn, boxes are disjoint and inside their frames, and arrows reach them."""
    picture = Picture(skill)
    layout = picture.layout
    groups = ElementTree.fromstring(picture.render_svg()).iter(f"{SVG}g")
    titles = [group.find(f"{SVG}title").text.split("\n")[0] for group in groups if group.get("id")]
    arrow_titles = [
        f"{transition.owner} → [{transition.signal}] → {target_path}"
        for transition in skill.iter_transitions()
        for _, target_path in transition.iter_targets()
    ]
    assert sorted(titles) == sorted([*skill.states_by_path, *arrow_titles])
    assert not any(
        overlaps_box(first, second) for first, second in combinations(layout.nodes.values(), 2)
    )
    for outer, frame in (
        (path, layout.frames.get(state_box.id)) for path, state_box in picture.boxes.items()
    ):
        for path, box in picture.boxes.items() if frame else ():
            assert contains_box(frame, layout.nodes[box.id]) == f"{path}.".startswith(f"{outer}.")
    for label, index in picture.lines:
        first_curve, second_curve = layout.curves[index : index + 2]
        assert first_curve.line and second_curve.line and not first_curve.tip
        target = picture.boxes[label.arrow.target].id
        bounds = layout.frames.get(target, layout.nodes[target])
        x, y = map(float, second_curve.tip.split()[1].split(","))
        assert contains_box(bounds, type(bounds)(x, y, 0, 0), tolerance=4)


def test_random_nested_charts_have_a_valid_layout():
    for seed in range(60):
        assert_valid_layout(compile_manifest(create_random_manifest(seed, 2 + seed % 20)))


@pytest.mark.parametrize("size", [120, 300])
def test_large_charts_have_a_valid_layout(size):
    assert_valid_layout(compile_manifest(create_random_manifest(size, size)))


def test_judgment_fallback_and_escalation_arrows_are_drawn():
    assert_valid_layout(compile_manifest(create_gated_manifest(), GATED_FILES))


@needs_corpus
@pytest.mark.parametrize("name", CORPUS)
def test_published_skills_have_a_valid_layout(workspace, name):
    assert_valid_layout(require_skill(open_sources(str(workspace.copy_published_skill(name)))))


def test_long_chain_keeps_its_boxes_the_same_size():
    description = "words " * 20
    states = {f"S{index:04}": {"description": description} for index in range(1000)}
    for index in range(999):
        states[f"S{index:04}"]["transitions"] = {"GO": f"S{index + 1:04}"}
    picture = Picture(compile_manifest({"initial_state": "S0000", "states": states}))
    heights = {picture.layout.nodes[box.id].height for box in picture.boxes.values()}
    assert picture.layout.height > 100_000 and len(heights) == 1


def test_transitions_to_a_common_final_state_are_listed_in_the_source_boxes():
    states = {
        f"S{index}": {"transitions": {"GO": f"S{index + 1}", "STOP": "DONE"}} for index in range(6)
    }
    states.update(S6={"transitions": {"GO": "DONE"}}, DONE={})
    picture = Picture(compile_manifest({"initial_state": "S0", "states": states}))
    assert {label.arrow.transition.signal for label, _ in picture.lines} == {"GO"}
    assert picture.boxes["S0"].rows[0].block.texts[0].text == "STOP → DONE"


def test_special_characters_are_escaped():
    manifest = create_special_names_manifest()
    manifest["states"]["DONE"]["description"] = "bell\a flip\u202e"
    root = ElementTree.fromstring(svg(compile_manifest(manifest)))
    texts = [element.text for element in root.iter(f"{SVG}text")]
    assert set(texts) == {*SPECIAL_NAMES, "DONE", "bell\\x07 flip\\u202e"}


def test_too_many_states_are_refused():
    states = {f"S{index}": None for index in range(MAX_STATES + 1)}
    with pytest.raises(SkillError, match="the limit is 5,000"):
        svg(compile_manifest({"initial_state": "S0", "states": states}))


def test_workflow_features_are_drawn():
    skill = compile_manifest(create_workflow_manifest())
    assert_valid_layout(skill)
    picture = Picture(skill)
    root = ElementTree.fromstring(picture.render_svg())
    assert [element.text for element in root.iterfind(".//*[@class='annotation']")] == [
        "for each task in tasks",
        "awaits helper",
        "input task = task",
        "read-only tests/**",
        "assign attempts = attempts + 1",
        "parallel 2 regions",
    ]
    assert len(root.findall(".//*[@class='frame region']")) == 2
    assert len(root.findall(".//*[@class='dot runtime']")) == 5
    assert {"REVIEWS.SECURITY", "REVIEWS.DESIGN"} <= {path for _, path in picture.entries}
