"""Mutated input gives diagnostics or a working chart, and never an exception."""

import re

import pytest

from fuzzing import mutate_text, run_fuzzer
from random_guards import GuardGenerator
from skillc.codegen.charts import create_chart
from skillc.codegen.modules import render_package_modules
from skillc.pipeline import compile_skill
from skillc.sources import Sources
from skillrt.engine.process import start_machine
from skillrt.engine.results import Step
from skillrt.runs.views import render_prompt
from support import EXAMPLES, ROOT, send_signal

GUARD_MANIFEST = "name: x\ninitial_state: A\nstates:\n  A:\n    transitions:\n      GO:\n        target: A\n        guard: |\n          %s\n"
TEMPLATE = """{{#each context.a as |x i|}}{{@index}} {{x.b}} {{../state}}{{else}}-{{/each}}
{{#if (eq context.b "c") includeZero=true}}{{{json this}}}{{else unless context.[a b]}}{{! c }}{{/if}}
{{#with (lookup context 'a')}}{{~formatDate .~}}{{/with}}{{^context}}\\{{{{/context}}{{@root.state}}"""
FRAGMENTS = "{{ }} => ?. ... null 1e999 -1 '' [] {} *a \\u{ this else".split()
FRAGMENTS += ["&a ", "<<: ", "!!int "]
KEYS = re.findall(r'"(\w+)"', (ROOT / "grammars/manifest.lark").read_text())
MANIFESTS = [path.read_text() for path in sorted(EXAMPLES.glob("*/skill.yaml"))]
MANIFESTS += re.findall(
    r"```yaml\n(name:.*?)```",
    "".join(path.read_text() for path in sorted(ROOT.glob("docs/**/*.md"))),
    re.S,
)


def compile_and_run(files):
    """Compile `files` and send each initial signal. Return whether they compiled."""
    result = compile_skill(Sources("x", files))
    skill, diagnostics = result.skill, result.diagnostics
    assert all(diagnostic.as_json()["line"] >= 1 for diagnostic in diagnostics)
    assert skill or diagnostics
    if skill is None:
        return False
    for name, source in render_package_modules(skill).items():
        compile(source, name, "exec")
    chart = create_chart(skill)
    initial_step = start_machine(chart, {"a": [{"b": 1}], "b": "c"})
    if isinstance(initial_step, Step):
        render_prompt(chart, initial_step.snapshot.configuration.leaves[0], initial_step.changes)
        for transition in initial_step.snapshot.configuration.get_candidate_transitions():
            send_signal(
                chart,
                initial_step.snapshot.configuration.leaves[0],
                initial_step.changes,
                transition.signal,
                {"a": [1], "b": "x"},
            )
    return True


def create_mutated_files(grammar, rng):
    if grammar == "guard":
        guard = mutate_text(
            rng, GuardGenerator(rng, uses_quickjs=True).generate_expression(2).guard, FRAGMENTS
        )
        return {"skill.yaml": GUARD_MANIFEST % guard.replace("\n", " ")}
    if grammar == "template":
        return {
            "skill.yaml": GUARD_MANIFEST % "true",
            "a.md": mutate_text(rng, TEMPLATE, FRAGMENTS),
        }
    manifest = rng.choice(MANIFESTS)
    referenced_paths = re.findall(r"[\w/.-]+\.(?:hbs|md|py|c?js)\b", manifest)
    return {
        **dict.fromkeys(referenced_paths, "text"),
        "skill.yaml": mutate_text(rng, manifest, rng.choice([KEYS, FRAGMENTS])),
    }


@pytest.mark.parametrize("grammar", ["manifest", "guard", "template"])
def test_mutated_input_never_raises(grammar):
    run_fuzzer(grammar, lambda rng: create_mutated_files(grammar, rng), compile_and_run)
