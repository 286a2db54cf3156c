"""Generates the TypedDicts of a package's `payloads.py`."""

from typing import NamedTuple

from .. import ir
from ..semantics.infer import Shapes, Types, infer_shapes
from .python import Code, Namespace, format_literal, is_plain_identifier, to_pascal_case

PYTHON_TYPES = {
    "string": "str",
    "number": "float",
    "boolean": "bool",
    "array": "Sequence[Any]",
    "object": "Mapping[str, Any]",
    "null": "None",
}
# A field of one of these names would hide the type from the fields after it.
TYPE_NAMES = set("Any Context I Literal Mapping O Required Sequence bool float int l str".split())
RESERVED = TYPE_NAMES.union("CurrentContext Never Payload SignalName StateName TypedDict".split())


class TypedDictSource(NamedTuple):
    """A class body cannot declare `non_identifier_fields`, so they go in a base class."""

    name: str
    summary: str
    bases: list[str]
    fields: dict[str, str]
    non_identifier_fields: dict[str, Code]


class SignalType(NamedTuple):
    signal: str
    name: str
    is_optional: bool


class SignalGroup(NamedTuple):
    """The `signals` whose payload is the TypedDict `name`, and so share an overload."""

    signals: list[str]
    name: str
    is_optional: bool


def format_annotation(types: Types) -> str:
    if types <= {"null"}:
        return "Any"
    return " | ".join(python for name, python in PYTHON_TYPES.items() if name in types)


def _find_shared_fields(contracts: list[ir.PayloadContract]) -> dict[str, ir.Field]:
    """Return the fields that all of `contracts` specify identically."""
    return {
        key: field
        for key, field in contracts[0].fields.items()
        if all(ir.to_data(each.fields.get(key)) == ir.to_data(field) for each in contracts[1:])
    }


class PayloadSource:
    def __init__(self, skill: ir.Skill) -> None:
        shapes = infer_shapes(skill)
        self.names = Namespace(RESERVED)
        self.typed_dicts: list[TypedDictSource] = []
        context = {key: format_annotation(types) for key, types in shapes.context.items()}
        self.add_typed_dict("Context", "The context that a run can start with.", context)
        current_context = {
            key: f"Required[{annotation}]" if key in skill.default_context else annotation
            for key, annotation in context.items()
        }
        summary = "The context of a run. A key with a default is always present."
        self.add_typed_dict("CurrentContext", summary, current_context)
        self.carried_fields = {key: context[key] for key in skill.context_keys}
        self.carried_fields["contextUpdates"] = "Context"
        summary = "The fields through which any signal may write the context."
        self.add_typed_dict("Payload", summary, self.carried_fields)
        contracts: dict[str, list[ir.PayloadContract | None]] = {}
        for transition in skill.iter_transitions():
            if not transition.is_trigger:
                contracts.setdefault(transition.signal, []).append(transition.payload_contract)
        self.signals = [self.add_payload(name, shapes, each) for name, each in contracts.items()]
        groups: dict[str, SignalGroup] = {}
        for each in self.signals:
            group = groups.setdefault(each.name, SignalGroup([], each.name, each.is_optional))
            group.signals.append(each.signal)
        self.groups = list(groups.values())

    def add_payload(
        self, signal: str, shapes: Shapes, contracts: list[ir.PayloadContract | None]
    ) -> SignalType:
        """Add the TypedDict of `signal` if it needs its own. `contracts` are its transitions'."""
        fields, required_keys = shapes.payloads[signal], shapes.required[signal]
        if not (fields or all(contracts)):
            return SignalType(signal, "Payload", not required_keys)
        name = self.names.claim(to_pascal_case(signal, "Signal"), separator="")
        annotations = {key: format_annotation(types) for key, types in fields.items()}
        if all(contracts):
            # With a contract, only the fields that it declares may write the context.
            present = list(filter(None, contracts))
            declared = {"contextUpdates", *(key for each in present for key in each.fields)}
            annotations |= {key: t for key, t in self.carried_fields.items() if key in declared}
            for key, field in _find_shared_fields(present).items():
                if key in annotations and (field.type or field.enum or field.items or field.fields):
                    annotations[key] = self.annotate_field(field, f"{name} {key}")
        for key in annotations.keys() & required_keys:
            annotations[key] = f"Required[{annotations[key]}]"
        base = "TypedDict" if all(contracts) else "Payload"
        self.add_typed_dict(name, f"The payload of {signal}.", annotations, base)
        return SignalType(signal, name, not required_keys)

    def annotate_field(self, field: ir.Field, name: str) -> str:
        """Return the annotation of a contract's `field`. Add a TypedDict `name` if it needs one."""
        if field.enum and not any(isinstance(value, (float, list, dict)) for value in field.enum):
            values = [value for value in field.enum if value is not None]
            types = [f"Literal{format_literal(values)}"] if values else []
            return " | ".join(types + ["None"] * (None in field.enum))
        if field.items:
            return f"Sequence[{self.annotate_field(field.items, f'{name} item')}]"
        if not field.fields:
            field_type = field.implied_type or ""
            return "int" if field_type == "integer" else PYTHON_TYPES.get(field_type, "Any")
        class_name = self.names.claim(to_pascal_case(name, "Field"), separator="")
        annotations = {}
        for key, nested in field.fields.items():
            nested_type = self.annotate_field(nested, f"{name} {key}")
            annotations[key] = f"Required[{nested_type}]" if nested.required else nested_type
        self.add_typed_dict(class_name, field.description or "A nested field.", annotations)
        return class_name

    def add_typed_dict(
        self, name: str, summary: str, fields: dict[str, str], base: str = "TypedDict"
    ) -> None:
        identifier_fields = {
            k: v for k, v in fields.items() if is_plain_identifier(k) and k not in TYPE_NAMES
        }
        non_identifier_fields = {
            key: Code(value) for key, value in fields.items() if key not in identifier_fields
        }
        bases = [base]
        if non_identifier_fields:
            bases = [self.names.claim(f"{name}Fields", separator=""), *({base} - {"TypedDict"})]
        self.typed_dicts.append(
            TypedDictSource(name, summary, bases, identifier_fields, non_identifier_fields)
        )
