"""Derives the JSON Schema of the payload that an agent may send with a signal."""

from collections.abc import Iterator, Sequence

from ..base.json_types import EMPTY, JsonObject, JsonValue
from ..engine.chart import Chart, Transition
from ..engine.checks import list_observed_fields
from ..engine.contracts import get_json_type
from ..expressions.guard import All, MissingFact
from ..expressions.js import JsError, clone

JSON_TYPES = ("array", "boolean", "integer", "null", "number", "object", "string")
CONSTRAINTS = ("description", "const", "enum", "minimum", "maximum")

type FieldPath = tuple[str, ...]


def create_input_schema(
    alternatives: Sequence[Transition], chart: Chart, context: JsonObject
) -> JsonObject:
    """Return a closed schema that covers each of a signal's `alternatives`."""
    observed = {
        name
        for transition in alternatives
        if transition.observe
        for name in list_observed_fields(transition.observe.get("junit"))
    }
    options: dict[str, list[JsonObject]] = {}
    inferred: dict[FieldPath, set[str]] = {}
    required: list[set[str]] = []
    for transition in alternatives:
        # Where a command writes a JSON report, the checks read that report alone.
        is_reported = bool(transition.observe and transition.observe.get("json"))
        declared = EMPTY if is_reported else (transition.contract or EMPTY).get("fields", EMPTY)
        for name, field in declared.items():
            options.setdefault(name, []).append(convert_field(field))
        for path, types in _iter_inferred_fields(transition, chart, context):
            if path[0] not in declared:
                inferred.setdefault(path, set()).update(types)
        names = {name for name, field in declared.items() if field["required"]}
        required.append(names if is_reported else names | set(_iter_needed_fields(transition)))
    for name, schema in _nest_fields(inferred).items():
        options.setdefault(name, []).append(schema)
    # A sender that must repeat a locked key's value is still allowed to.
    locked = {key for key in chart.context_keys if chart.is_locked(key, context)}
    excluded = observed | locked.difference(*required)
    properties = {name: _merge(each) for name, each in options.items() if name not in excluded}
    return _create_object(properties, set.intersection(*required))


def convert_field(field: JsonObject) -> JsonObject:
    """Return the schema of one `field` of a `payload_contract`."""
    schema: JsonObject = {}
    if "fields" in field:
        members = field["fields"]
        properties = {name: convert_field(member) for name, member in members.items()}
        schema = _create_object(properties, {name for name in members if members[name]["required"]})
    elif "items" in field:
        schema = {"type": "array", "items": convert_field(field["items"])}
    elif "type" in field:
        schema = _create_typed({field["type"]})
    elif "minimum" in field or "maximum" in field:
        schema = {"type": "number"}
    elif values := [field["const"]] if "const" in field else field.get("enum"):
        schema = _create_typed(set(map(get_json_type, values)))
    return schema | {name: clone(field[name]) for name in CONSTRAINTS if name in field}


def find_undeclared_field(schema: JsonObject, value: JsonValue, path: str = "") -> str | None:
    """Return the path of a field in `value` that the closed `schema` does not declare."""
    if "anyOf" in schema:
        found = [find_undeclared_field(option, value, path) for option in schema["anyOf"]]
        return found[0] if all(found) else None
    if isinstance(value, dict) and "properties" in schema:
        for name, member in value.items():
            if name not in schema["properties"]:
                return f"{path}{name}"
            if inner := find_undeclared_field(schema["properties"][name], member, f"{path}{name}."):
                return inner
    for index, item in enumerate(value if isinstance(value, list) and "items" in schema else ()):
        if inner := find_undeclared_field(schema["items"], item, f"{path}{index}."):
            return inner
    return None


def _iter_inferred_fields(
    transition: Transition, chart: Chart, context: JsonObject
) -> Iterator[tuple[FieldPath, set[str]]]:
    """Yield each field that `transition` reads or stores without declaring it, with its types."""
    reads = transition.guard.reads if transition.guard else ()
    read_keys = {path[1] for path in reads if path[0] == "context" and len(path) > 1}
    sent_names = transition.guard.get_payload_fields() if transition.guard else set()
    for name, types in transition.fields.items():
        path = tuple(name.split("."))
        is_undeclared_write = transition.contract and path[0] in chart.context_keys
        if path[0] in sent_names or not is_undeclared_write:
            yield path, set(types.split("|"))
    if transition.contract:
        return  # Only declared fields may change the context.
    for key in sorted(chart.context_keys | read_keys):
        is_needed = key in read_keys or context.get(key) in (None, "", [], {})
        if is_needed and not chart.is_locked(key, context):
            default = chart.default_context.get(key)
            path = (key,) if key in chart.context_keys else ("contextUpdates", key)
            yield path, set() if default is None else {get_json_type(default)}


def _iter_needed_fields(transition: Transition) -> Iterator[str]:
    """Yield the payload fields whose absence makes a conjunct of the guard unknown."""
    stack = [transition.guard] if transition.guard else []
    while stack:
        guard = stack.pop()
        if isinstance(guard, All):
            stack += guard.parts
        elif len(names := guard.get_payload_fields()) == 1:
            try:
                guard.test({}, {}, transition.owner)
            except MissingFact as missing:
                yield from names.intersection(missing.field.split(".")[1:2])
            except JsError:
                continue


def _nest_fields(fields: dict[FieldPath, set[str]]) -> dict[str, JsonObject]:
    """Return the schema of each top-level name in `fields`."""
    groups: dict[str, dict[FieldPath, set[str]]] = {}
    for path, types in fields.items():
        groups.setdefault(path[0], {})[path[1:]] = types
    schemas = {}
    for name, group in groups.items():
        types = group.pop((), set())
        schemas[name] = (
            _create_object(_nest_fields(group), set()) if group else _create_typed(types)
        )
    return schemas


def _create_typed(types: set[str]) -> JsonObject:
    names = [name for name in JSON_TYPES if name in types]
    if not names:
        return {}
    # Some model providers reject an array without `items`.
    items: JsonObject = {"items": {}} if "array" in names else {}
    return {"type": names[0] if len(names) == 1 else names, **items}


def _create_object(properties: dict[str, JsonObject], required: set[str]) -> JsonObject:
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name in properties if name in required],
        "additionalProperties": False,
    }


def _merge(options: Sequence[JsonObject]) -> JsonObject:
    distinct = [each for index, each in enumerate(options) if each and each not in options[:index]]
    return {"anyOf": distinct} if len(distinct) > 1 else next(iter(distinct), {})
