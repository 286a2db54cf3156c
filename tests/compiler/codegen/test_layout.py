"""black changes nothing in a package, although it formats little or none of it."""

import json
import random
import sys

import black
import pytest

from random_guards import CONTEXT_KEYS, GuardGenerator
from skillc.codegen import layout
from skillc.codegen.package import render_package_files
from skillc.pipeline import require_skill
from skillc.sources import Sources
from support import EXAMPLES

FRAGMENTS = [
    *"abcdefgh   ",
    '"',
    "'",
    "\\",
    "\n",
    ", ",
    " if ",
    "(",
    "]",
    "é",
    "状",
    "e\u0301",
    "😀",
]


def assert_black_changes_nothing(manifest):
    skill = require_skill(Sources("", {"skill.yaml": json.dumps(manifest, ensure_ascii=False)}))
    for name, content in render_package_files(skill).items():
        if name.endswith((".py", ".pyi")):
            mode = black.Mode({black.TargetVersion.PY314}, is_pyi=name.endswith(".pyi"))
            assert content.decode() == black.format_str(content.decode(), mode=mode), name


@pytest.mark.parametrize("uses_quickjs", [False, True])
def test_black_keeps_the_layout_of_random_guards(uses_quickjs):
    generator = GuardGenerator(random.Random(0), uses_quickjs)
    guards = [
        generator.generate_expression(generator.random.randint(1, 3)).guard for _ in range(50)
    ]
    states = {"A": {"transitions": {"GO": [{"target": "A", "guard": guard} for guard in guards]}}}
    assert_black_changes_nothing(
        {"name": "random", "initial_state": "A", "context_keys": CONTEXT_KEYS, "states": states}
    )


@pytest.mark.parametrize("seed", range(8))
def test_black_keeps_the_layout_of_random_names_and_text(seed):
    rng = random.Random(seed)

    def generate_text():
        return "".join(rng.choices(FRAGMENTS, k=rng.randrange(1, 80)))

    def generate_name():
        return "N" + "".join(rng.choices("ABC_", k=rng.randrange(3, 58))) + str(rng.randrange(999))

    def generate_transition():
        field = {"enum": [generate_name() for _ in range(rng.randint(1, 3))]}
        return {
            "target": rng.choice(names),
            "guard": "payload.n > 0",
            "guard_message": generate_text(),
            "payload_contract": {"fields": {generate_name().lower(): field}},
        }

    names = [generate_name() for _ in range(4)]
    states = {
        name: {
            "prompt": generate_text() + " {{#if context.a}}" + generate_text() + " {{/if}}",
            "on_enter": [{"set_context": {"a": [generate_text(), {generate_text(): [1e20]}]}}],
            "transitions": {generate_name(): generate_transition()},
        }
        for name in names
    }
    header = {"name": generate_name().lower(), "description": generate_text()}
    assert_black_changes_nothing({**header, "initial_state": names[0], "states": states})


def test_building_the_examples_does_not_load_black(workspace):
    script = (
        "import sys, skillc; skillc.build(sys.argv[1:]); "
        "print('black' in sys.modules, 'skillc.codegen.layout' in sys.modules)"
    )
    result = workspace.execute([sys.executable, "-c", script, *EXAMPLES.glob("*/skill.yaml")])
    assert result.out.split() == ["False", "True"], result


COMMON_GUARDS = [
    "payload.{} > context.{}",
    "payload.{} + payload.{} <= context.{}",
    "payload.{}.length >= context.{}.length",
    "payload.{}.reduce((sum, x) => sum + x.{}, 0) <= context.{}",
    "payload.{} > 0 ? payload.{} === 'x' : payload.{} === true",
    "payload.{}.every((a, i) => payload.{}.findIndex(b => b.{} === a.id) === i)",
]


def test_common_guards_with_long_names_are_wrapped_without_black(monkeypatch):
    rng = random.Random(0)
    guards = [
        pattern.format(*("a" * rng.randint(3, 20) for _ in range(3)))
        for pattern in COMMON_GUARDS * 8
    ]
    monkeypatch.delattr(layout, "format_with_black")
    states = {"A": {"transitions": {"GO": [{"target": "A", "guard": guard} for guard in guards]}}}
    assert_black_changes_nothing({"name": "common", "initial_state": "A", "states": states})
