"""Creates a skill's chart in memory, without formatting or writing a package."""

from types import CodeType

from skillrt.engine.chart import Chart
from skillrt.loader import load_chart

from ..ir import Skill
from .modules import render_table_modules


def compile_chart_modules(skill: Skill, runtime: str = "skillrt") -> dict[str, CodeType]:
    modules = render_table_modules(skill, runtime).items()
    return {name: compile(source, f"<{name}.py>", "exec") for name, source in modules}


def create_chart(skill: Skill, runtime: str = "skillrt") -> Chart:
    """Return the chart that a built package would hold. This runs none of the skill's code."""
    chart = load_chart(compile_chart_modules(skill, runtime))
    chart.read_sources = lambda: dict(skill.sources)
    return chart
