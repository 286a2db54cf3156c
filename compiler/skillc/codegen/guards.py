"""Collects the functions of a package's `guards.py` and `fallbacks.py`, one for each clause."""

import re
from collections.abc import Mapping
from typing import Literal, NamedTuple

from ..ir import EMPTY, Expression, Field, Guard, Transition
from ..ir.queries import get_data_path, iter_read_paths
from ..lowering.guards import Logic, lower_guard
from .expressions import UntranslatableError, to_python
from .javascript import to_javascript
from .plain import to_plain_condition, to_plain_value
from .python import Code, Namespace, find_free_names, format_call, to_snake_case

type Usage = Literal["condition", "scalar", "json"]

LOGIC_CLASSES = {"all": "All", "any": "AnyOf", "not": "Not"}
HELPER_MODULES = {"facts", "js", "lib"}
# Applied in order to a clause's text, these give the words of its function's name.
NAMING_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"\b(?:event|payload|context|contextUpdates)\??\.|\.trim\(\)|\btypeof\b|\bMath\.": "",
        r"^(!?)/.*/\w*\.test\((.*)\)$": r"\1\2 well formed",
        r"^(!?)(?:Array|Number)\.is(\w+)\((.*)\)$": r"\1\3 \2",
        r"^(!?)([\w.?]+)\.every\(.*": r"\1are all \2 valid",
        r"^(!?)([\w.?]+)\.(?:some|find)\(.*": r"\1has matching \2",
        r"^(!?)([\w.?]+)\.startsWith\(": r"\1has \2 prefix ",
        r"^(!?)([\w.?]+)\.endsWith\(": r"\1has \2 suffix ",
        r"^(!?)\[.*\]\.includes\((.*)": r"\1\2 listed",
        r"^([\w.?]+)\.length *(?:> *0|>= *1|!==? *0)$": r"has \1",
        r"^([\w.?]+)\.length *===? *0$": r"has no \1",
        r"=>.*": "",
        r"^!(has|are) ": r"\1 not ",
        r"^has not ": "has no ",
        r"!==? *0$": " nonzero",
        r"===? *0$": " zero",
        r"!==?": " not ",
        r"===?": " ",
        r">=": " at least ",
        r"<=": " at most ",
        r">": " above ",
        r"<": " below ",
        r"!!": "",
        r"!": " not ",
        r" \+ ": " plus ",
        r" - ": " minus ",
        r"^0$": "zero",
        r"^(?:''|\"\")$": "empty string",
        r"^\[\]$": "empty list",
    }.items()
]


class ClauseFunction(NamedTuple):
    """If `body` is plain Python, `fallback` is the body for data of unexpected types."""

    name: str
    decorator: str
    body: str
    fallback: str | None


class Site(NamedTuple):
    """Where an expression is evaluated. `fields` is the contract that the payload has met."""

    signal: str
    owner: str
    fields: Mapping[str, Field] = EMPTY


class GuardFunctions:
    def __init__(self) -> None:
        self.functions: dict[tuple[str, str, str | None], ClauseFunction] = {}
        self.names = Namespace()
        self._conjuncts: dict[int, list[Code]] = {}

    def list_conjuncts(self, transition: Transition) -> list[Code]:
        """Add the guard of `transition`. Return an expression for each operand of its `&&`."""
        if id(transition) not in self._conjuncts and (guard := transition.guard):
            logic, contract = lower_guard(guard), transition.payload_contract
            site = Site(transition.signal, transition.owner, contract.fields if contract else EMPTY)
            parts = logic.parts if logic.kind == "all" else [logic]
            self._conjuncts[id(transition)] = [self._add_logic(guard, each, site) for each in parts]
        return self._conjuncts.get(id(transition), [])

    def add_guard(self, transition: Transition) -> Code | None:
        """Add the guard of `transition`, and return the `table.py` expression for its truth."""
        conjuncts = self.list_conjuncts(transition)
        return format_call("All", *conjuncts) if conjuncts[1:] else next(iter(conjuncts), None)

    def add_condition(self, guard: Guard, signal: str, owner: str) -> Code:
        """Add the clauses of `guard`, and return the `table.py` expression for its truth."""
        return self._add_logic(guard, lower_guard(guard), Site(signal, owner))

    def add_value(self, guard: Guard, signal: str, owner: str, is_stored: bool = False) -> Code:
        """Add `guard` as one clause, and return the `table.py` expression for its value.

        Set `is_stored` if the whole value is needed as JSON, not only compared.
        """
        usage: Usage = "json" if is_stored else "scalar"
        return self._add_clause(guard, guard.tree, Site(signal, owner), usage)

    def _add_logic(self, guard: Guard, logic: Logic, site: Site) -> Code:
        if logic.kind == "clause":
            return self._add_clause(guard, logic.tree, site, "condition")
        parts = (self._add_logic(guard, part, site) for part in logic.parts)
        return format_call(LOGIC_CLASSES[logic.kind], *parts)

    def _add_clause(self, guard: Guard, tree: Expression, site: Site, usage: Usage) -> Code:
        text = " ".join(guard.text[tree.start : tree.end].splitlines())
        native = None
        try:
            body, fallback = _translate_clause(tree, site, usage)
        except UntranslatableError:
            source, as_json = to_javascript(guard.text, tree), usage == "json" or None
            arguments = (source, Code("payload"), Code("context"), *site[:2], Code("leaf"))
            value = format_call("js_engine.evaluate", *arguments, as_json=as_json)
            body = f"js.truthy({value})" if usage == "condition" else value
            fallback, native = None, False
        key = text, body, fallback
        if key not in self.functions:
            name = self.names.claim(_create_name(tree, text, usage))
            paths = dict.fromkeys(path for path in iter_read_paths(tree) if len(path) > 1)
            reference = fallback and Code(f"fallbacks.{name}")
            decorator = format_call("clause", text, *paths, native=native, fallback=reference)
            self.functions[key] = ClauseFunction(name, decorator, body, fallback)
        return Code(f"guards.{self.functions[key].name}")


def _translate_clause(tree: Expression, site: Site, usage: Usage) -> tuple[str, str | None]:
    """Return the body of the function for `tree`, and the body of its fallback if it needs one."""
    signal, owner, fields = site
    python = to_python(tree, signal, owner)
    exact = python.test if usage == "condition" and python.type != "boolean" else python.code
    has_contract = any(
        path[0] == "payload" and path[1:2] and path[1] in fields for path in iter_read_paths(tree)
    )
    if not has_contract and HELPER_MODULES.isdisjoint(find_free_names(exact)):
        return exact, None
    if usage == "condition":
        plain = to_plain_condition(tree, signal, owner, fields).code
    else:
        plain = to_plain_value(tree, signal, owner).code
    return plain, None if plain == exact else exact


def _create_name(tree: Expression, text: str, usage: Usage) -> str:
    """Return a verb and the words of `text`, such as `is_exit_code_zero`."""
    if usage != "condition" and (path := get_data_path(tree)):
        return to_snake_case(" ".join(["get", *path]), "get")
    words = text[:200]
    for pattern, replacement in NAMING_RULES:
        words = pattern.sub(replacement, words)
    if usage != "condition":
        verb = "compute" if any(iter_read_paths(tree)) else "get"
        return to_snake_case(f"{verb} {words}", verb)
    name = to_snake_case(words if words.startswith(("has ", "are ")) else f"is {words}", "is")
    return "is_true" if name == "is_is" else name
