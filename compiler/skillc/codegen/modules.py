"""Renders a package's Python modules through the Jinja templates."""

import os
from functools import cache
from typing import Any

from skillrt.loader import TABLE_FORMAT

from ..ir import Skill
from .builtins import READER_NAMES
from .machine import MachineSource
from .payloads import PayloadSource
from .python import find_free_names, format_docstring, format_literal, to_pascal_case
from .table import TableSource

# The module of each name that a package exports, besides its class.
OWN_EXPORTS = {
    "Machine": ".machine",
    "Run": ".runs",
    "SignalName": ".payloads",
    "StateName": ".payloads",
    "open_async_run": ".runs",
    "open_run": ".runs",
}
# The same, relative to the runtime, and in the order of the imports in `__init__.pyi`.
RUNTIME_EXPORTS = {
    "SkillError": "",
    "SkillMiddleware": ".adapters.langchain",
    "SkillCapability": ".adapters.pydantic_ai",
    "SkillToolset": ".adapters.pydantic_ai",
    "Gates": ".effects",
    "EffectRequest": ".engine.effect_requests",
    "Step": ".engine.results",
    "AsyncRun": ".hosting.async_run",
    "GateResult": ".hosting.functions",
    "ToolDefinition": ".hosting.tools",
    "View": ".runs.views",
    "MemoryStore": ".storage.memory",
}
# `__init__.pyi` declares these itself.
DECLARED_EXPORTS = ("AsyncRun", "SkillError", "Step")
RESERVED_CLASS_NAMES = {
    *OWN_EXPORTS,
    *RUNTIME_EXPORTS,
    *"All Any AnyOf ClassVar Context Event Literal Mapping Not SkillChart State TABLE".split(),
}
TYPED_FILES = "__init__.py __init__.pyi machine.py machine.pyi payloads.py runs.py runs.pyi".split()

_last_table_source: TableSource | None = None


@cache
def _get_environment() -> Any:
    from ..base.templating import create_environment  # Jinja would slow `check` down by a sixth.

    directory = os.path.join(os.path.dirname(__file__), "templates")
    environment = create_environment("templates", [directory])
    environment.keep_trailing_newline = True
    environment.filters.update(literal=format_literal, docstring=format_docstring)
    return environment


def render_template(template: str, **variables: Any) -> str:
    return str(_get_environment().get_template(f"{template}.jinja").render(**variables))


def get_table_source(skill: Skill) -> TableSource:
    """Return the source for `skill`. The last one is kept, because a build asks repeatedly."""
    global _last_table_source
    source = _last_table_source
    if source is None or source.skill is not skill:
        source = _last_table_source = TableSource(skill)
    return source


def get_class_name(skill: Skill) -> str:
    name = to_pascal_case(skill.name, "Skill")
    while name in RESERVED_CLASS_NAMES:
        name = f"Skill{name}"
    return name


def render_table_modules(skill: Skill, runtime: str = "skillrt") -> dict[str, str]:
    """Return the source of each module that a run needs, by name, in the order of their imports.

    They import `skillrt` as `runtime`.
    """
    return _render_table_source(skill, get_table_source(skill), runtime)


def _render_table_source(skill: Skill, source: TableSource, runtime: str) -> dict[str, str]:
    clauses = list(source.guards.functions.values())
    templates = list(source.templates.functions.values())
    code: dict[str, list[str]] = {
        "fallbacks": [function.fallback for function in clauses if function.fallback],
        "guards": [text for function in clauses for text in (function.decorator, function.body)],
        "templates": [line for function in templates for line in function.lines],
        "table": [*source.states, source.table],
    }
    if not code["fallbacks"]:
        del code["fallbacks"]
    variables = {
        "skill": skill,
        "runtime": runtime,
        "source": source,
        "clauses": clauses,
        "templates": templates,
        "format": TABLE_FORMAT,
        "guard_names": sorted([*READER_NAMES, "clause"]),
    }
    return {
        name: render_template(f"{name}.py", uses=find_free_names(*lines), **variables)
        for name, lines in code.items()
    }


def render_package_modules(skill: Skill, runtime: str = "skillrt") -> dict[str, str]:
    """Return every module and stub of the package by file name, with long lines not yet wrapped."""
    payloads, source = PayloadSource(skill), get_table_source(skill)
    machine, name = MachineSource(skill, source.guards), get_class_name(skill)
    types = [
        annotation
        for each in payloads.typed_dicts
        for annotation in (*each.fields.values(), *each.non_identifier_fields.values())
    ]
    exports = {name: ".machine", **OWN_EXPORTS}
    exports |= {export: runtime + module for export, module in RUNTIME_EXPORTS.items()}
    exports = dict(sorted(exports.items()))
    variables = {
        "skill": skill,
        "runtime": runtime,
        "name": name,
        "exports": exports,
        # `import *` must not need the adapters' frameworks.
        "public_names": [
            key for key in exports if ".adapters." not in RUNTIME_EXPORTS.get(key, "")
        ],
        "runtime_exports": [e for e in RUNTIME_EXPORTS.items() if e[0] not in DECLARED_EXPORTS],
        "machine": machine,
        "machine_uses": find_free_names(*machine.transitions),
        "payloads": payloads,
        "uses": find_free_names(*types),
    }
    modules = _render_table_source(skill, source, runtime)
    files = {f"{module}.py": code for module, code in modules.items()}
    return files | {file: render_template(file, **variables) for file in TYPED_FILES}
