"""The verifier's chart against the generated one."""

import random

from compiler.analysis.random_skills import create_random_manifest
from compiler.analysis.versions import BASE, FILES
from skillc.analysis.skill_analysis import SkillAnalysis
from skillc.codegen.charts import create_chart
from skillc.pipeline import resolve_skill
from skillc.sources import open_sources
from skillrt.engine.chart import State
from skillrt.expressions.guard import Guard
from support import ROOT, compile_manifest
from workflow_manifests import DELIVERY, to_sources

# The attributes that do not affect a step.
OMITTED_ATTRIBUTES = """behaviour description fields guard_message manifest max_idle_turns
    max_view_refetches model projections prompt read_sources scope script_directory scripts tools""".split()


def describe_value(value):
    """Return `value` as plain data, in which all compiled functions are equal."""
    if isinstance(value, Guard) or callable(value):
        return "a function"
    if isinstance(value, list | tuple):
        return [item.path if isinstance(item, State) else describe_value(item) for item in value]
    if hasattr(value, "keys"):
        return {key: describe_value(value[key]) for key in value}
    if hasattr(value, "__dict__") and not isinstance(value, str):
        names = vars(value).keys() - {*OMITTED_ATTRIBUTES, "parent"}
        return {name: describe_value(getattr(value, name)) for name in names}
    return value


def iter_skills():
    yield compile_manifest(BASE, FILES)
    yield resolve_skill(to_sources(DELIVERY)).skill
    for seed in range(5):
        yield compile_manifest(create_random_manifest(random.Random(seed), command_probability=0.5))
    for manifest in sorted(ROOT.glob("examples/*/skill.yaml")):
        yield resolve_skill(open_sources(str(manifest.parent))).skill


def test_verifier_chart_equals_the_generated_chart():
    for skill in iter_skills():
        assert describe_value(SkillAnalysis(skill).chart) == describe_value(create_chart(skill))
