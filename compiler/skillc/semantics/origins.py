"""Describes how a value in an expression derives from the data that a sender supplies."""

from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Origin:
    """How a value derives from the sender's data. `name` is what a refusal calls it.

    `kind` is "supplied" (the sender's own value), "result" (the same, or undefined if a search
    had no match), "container" (built by the guard around supplied values), "context", "event"
    or "req".
    """

    kind: str
    name: str


PAYLOAD = Origin("supplied", "payload")
ROOTS = {"payload": PAYLOAD, **{name: Origin(name, name) for name in ("context", "event", "req")}}


@dataclass
class Variable:
    """A local name. A destructured one stands for a field, so reading it is checked."""

    origin: Origin | None = None
    is_destructured: bool = False


type Scope = dict[str, Variable]


def get_item_origin(origin: Origin | None, kind: str = "supplied") -> Origin | None:
    return origin and Origin(kind, f"{origin.name}[]")


def get_field_origin(
    owner: Origin | None, key: str | None, context_keys: Collection[str]
) -> Origin | None:
    """Return the origin of `owner[key]`. `key` is None if it is computed.

    The sender supplies `context_keys`.
    """
    if owner is None or (owner, key) == (PAYLOAD, "signal"):
        return None
    if owner.kind in ("event", "req"):
        return ROOTS.get(key or "")
    if owner.kind == "container":
        return None if key == "length" else get_item_origin(owner, "result")
    if owner.kind == "context" and not (key in context_keys if key else context_keys):
        return None
    return Origin("supplied", f"{owner.name}.{key}" if key else f"{owner.name}[]")
