"""Collects the functions of a package's `templates.py`, one for each Handlebars template."""

from collections.abc import Iterator
from typing import NamedTuple

from ..ir import Block, Constant, HelperCall, Nodes, Output, Template, Value
from ..syntax.skill_file import TYPESCRIPT_LAUNCHER
from .python import Code, Namespace, format_call, format_literal, to_snake_case

HELPER_FUNCTIONS = {
    "eq": "js.strict_equals",
    "gt": "render.is_greater",
    "lt": "render.is_less",
    "json": "render.to_json",
    "toJson": "render.to_json",
    "formatDate": "render.format_date",
    "lookup": "render.lookup",
    "log": "",
}


class TemplateFunction(NamedTuple):
    name: str
    origin: str
    lines: list[str]


def replace_launcher(text: str) -> str:
    return TYPESCRIPT_LAUNCHER.sub("skillc", text)


class TemplateFunctions:
    def __init__(self) -> None:
        self.functions: dict[tuple[str, str, bool], TemplateFunction] = {}
        self.names = Namespace({"js", "render", "annotations", "float"})

    def add_function(
        self, template: Template, name: str = "", replaces_launcher: bool = False
    ) -> Code:
        """Add the function for `template`, and return its name as `table.py` refers to it."""
        key = template.path, template.text, replaces_launcher
        if key not in self.functions:
            stem = name or template.path.rpartition("/")[2].removesuffix(".hbs").removesuffix(".md")
            lines = list(_BlockTranslator(0, {}, replaces_launcher).iter_lines(template.nodes))
            self.functions[key] = TemplateFunction(
                self.names.claim(to_snake_case(stem, "template")),
                template.path or template.text,
                lines,
            )
        return Code(f"templates.{self.functions[key].name}")


class _BlockTranslator:
    """Translates nodes. `parameters` maps the names in `as |item index|` to Python expressions."""

    def __init__(self, depth: int, parameters: dict[str, str], replaces_launcher: bool) -> None:
        self.depth = depth
        self.scope = f"scope_{depth}" if depth else "scope"
        self.parameters = parameters
        self.replaces_launcher = replaces_launcher

    def iter_lines(self, nodes: Nodes) -> Iterator[str]:
        for node in nodes:
            if isinstance(node, str):
                text = replace_launcher(node) if self.replaces_launcher else node
                yield f"out.text({format_literal(text)})"
            elif isinstance(node, Output):
                yield f"out.{'raw' if node.is_raw else 'value'}({self.translate_value(node.value)})"
            else:
                yield from self.iter_block_lines(node)

    def iter_indented_lines(self, nodes: Nodes) -> Iterator[str]:
        return (f"    {line}" for line in [*self.iter_lines(nodes)] or ["pass"])

    def iter_block_lines(self, block: Block) -> Iterator[str]:
        head = block.head
        helper, _, values, options = (
            head if isinstance(head, HelperCall) else ("", None, (head,), ())
        )
        if helper in HELPER_FUNCTIONS:
            yield f"out.raw({self.translate_value(head)})"
        elif block.is_conditional:
            include_zero = [
                self.translate_value(value) for key, value in options if key == "includeZero"
            ]
            arguments = [self.translate_value(values[0]), *include_zero[-1:]]
            test = f"render.is_truthy({', '.join(arguments)})"
            yield f"if {'not ' if helper == 'unless' else ''}{test}:"
            yield from self.iter_indented_lines(block.body)
            following = block.inverse[0] if len(block.inverse) == 1 else None
            if isinstance(following, Block) and following.is_conditional:
                first, *rest = self.iter_block_lines(following)
                yield from [f"el{first}", *rest]
            elif block.inverse:
                yield "else:"
                yield from self.iter_indented_lines(block.inverse)
        else:
            method = {"each": "enter_each", "with": "enter_with", "": "enter_section"}[helper]
            subject = self.translate_value(values[0])
            scopes = f"{self.scope}.{method}({subject})"
            inner = _BlockTranslator(self.depth + 1, dict(self.parameters), self.replaces_launcher)
            expressions = (f"{inner.scope}.this", f'{inner.scope}.get_variable(0, "key")')
            inner.parameters.update(zip(block.parameters, expressions, strict=False))
            if block.inverse:
                yield f"{inner.scope}_all = {scopes}"
                scopes = f"{inner.scope}_all"
            yield f"for {inner.scope} in {scopes}:"
            yield from inner.iter_indented_lines(block.body)
            if block.inverse:
                yield f"if not {scopes}:"
                yield from self.iter_indented_lines(block.inverse)

    def translate_value(self, value: Value) -> str:
        if isinstance(value, Constant):
            return format_literal(value.value)
        if isinstance(value, HelperCall):
            function = HELPER_FUNCTIONS[value.name]
            arguments = ", ".join(map(self.translate_value, value.arguments))
            return f"{function}({arguments})" if function else "None"
        keys, parent_count = value.keys, value.parent_count
        if value.is_data:
            return format_call(f"{self.scope}.get_variable", parent_count, *keys)
        if keys and not value.is_explicit and keys[0] in self.parameters:
            return format_call("render.find", Code(self.parameters[keys[0]]), *keys[1:])
        scope = f"{self.scope}.get_ancestor({parent_count})" if parent_count else self.scope
        return format_call(f"{scope}.get", *keys) if keys else f"{scope}.this"
