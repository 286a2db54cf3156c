"""Guards as three-valued logic over clauses: true, false, or unknown (`MissingFact`)."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence

from ..base.json_types import JsonObject
from . import js
from .js import UNDEFINED, JsError, Value

type FieldPath = str | tuple[str, ...]
type Test = Callable[[JsonObject, JsonObject, str], Value]
type Arguments = tuple[JsonObject, JsonObject, str]
# The context keys whose values a message may quote, or None for all.
type VisibleKeys = Collection[str] | None

PLAIN_DECIMAL = r"-?[0-9]+(?:\.[0-9]+)?"
MAX_VALUE_LENGTH = 80
NUMBER_TYPES = (int, float)
# Below this, Python and JavaScript agree on every number. NaN is not below it.
MAX_EXACT = 2**53


def format_value(value: Value) -> str:
    """Format `value` as JSON for a message, truncated to `MAX_VALUE_LENGTH`."""
    if value is UNDEFINED:
        return "nothing"
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= MAX_VALUE_LENGTH else text[:MAX_VALUE_LENGTH] + "..."


class MissingFact(Exception):
    """An expression is unknown, because `field` is absent or is not of the `expected` type."""

    def __init__(self, field: str, expected: str, value: Value = UNDEFINED) -> None:
        self.field = field
        self.expected = expected
        self.value = value

    def describe(self, visible_keys: VisibleKeys = None) -> str:
        """Name the field, and quote its value unless `visible_keys` may exclude it."""
        root, key, *_ = [*re.split(r"[.\[]", self.field), ""]
        is_plain_path = re.fullmatch(r"[\w$.-]+", self.field.replace("[]", ""))
        is_visible = visible_keys is None or (
            is_plain_path and _is_visible(root, key, visible_keys)
        )
        actual = (
            f", got {format_value(self.value)}" if is_visible or self.value is UNDEFINED else ""
        )
        return f"{self.field} must be {self.expected}{actual}"

    def __str__(self) -> str:
        return self.describe(visible_keys=())


def _is_visible(root: str, key: str, visible_keys: VisibleKeys) -> bool:
    return visible_keys is None or root == "payload" or (root == "context" and key in visible_keys)


def _read_path(owner: Value, path: FieldPath) -> Value:
    return js.find(owner, path) if isinstance(path, str) else js.find(owner, *path)


def _create_missing_fact(source: str, path: FieldPath, expected: str, value: Value) -> MissingFact:
    keys = (path,) if isinstance(path, str) else path
    return MissingFact(".".join([source, *keys]), expected, value)


def _is_numeric(value: Value) -> bool:
    """Whether `value` is a number other than NaN, or a plain decimal string."""
    if isinstance(value, str):
        return re.fullmatch(PLAIN_DECIMAL, value) is not None
    return js.is_number(value) and value == value


# Each of the next four functions reads `path`, a key or a tuple of keys, from `owner`. `source` is
# the name of `owner` in a refusal. Their first lines are the fast path for one key of an object.


def require_field(owner: Value, path: FieldPath, source: str = "payload") -> Value:
    """Return the field, which may be null but not absent."""
    if type(owner) is dict and (value := owner.get(path, UNDEFINED)) is not UNDEFINED:
        return value
    if (value := _read_path(owner, path)) is UNDEFINED:
        raise _create_missing_fact(source, path, "a value", value)
    return value


def require_non_null(owner: Value, path: FieldPath, source: str = "payload") -> Value:
    """Return the field, which may be neither null nor absent."""
    value = owner.get(path) if type(owner) is dict else None
    if (value is None or value is UNDEFINED) and js.is_nullish(value := _read_path(owner, path)):
        raise _create_missing_fact(source, path, "a value", value)
    return value


def require_number(owner: Value, path: FieldPath, source: str = "payload") -> float:
    """Return the field, a number or a plain decimal string, as a number."""
    try:
        value = owner.get(path)
        if type(value) is int or (type(value) is float and value == value):
            return value
    except AttributeError:
        pass
    if not _is_numeric(value := _read_path(owner, path)):
        raise _create_missing_fact(source, path, "a number", value)
    return js.to_number(value)


def require_strict_number(owner: Value, path: FieldPath, source: str = "payload") -> float:
    """Return the field, which must be a number and not a string."""
    value: Value = owner.get(path) if type(owner) is dict else None
    if type(value) is int:
        return value
    if isinstance(value := _read_path(owner, path), str) or not _is_numeric(value):
        raise _create_missing_fact(source, path, "a number", value)
    return js.to_number(value)


def require_defined(value: Value, name: str) -> Value:
    if value is UNDEFINED:
        raise MissingFact(name, "a value")
    return value


# Plain code calls the next four. Their `TypeError` makes the clause use its fallback.


def as_number(value: Value) -> float:
    if type(value) is int or (type(value) is float and value == value):
        return value
    raise TypeError("value must be a number")


def as_double(value: Value) -> float:
    # The compiler folds these literals, but would not fold `-MAX_EXACT`.
    if type(value) is int and -(2**53) < value < 2**53:
        return value * 1.0
    if type(value) is float and -(2.0**53) < value < 2.0**53:
        return value
    raise TypeError("value must be a number below 2**53")


def as_string(value: Value) -> str:
    if isinstance(value, str):
        return value
    raise TypeError("value must be a string")


def as_array(value: Value) -> Sequence[Value]:
    if isinstance(value, js.ARRAY):
        return value
    raise TypeError("value must be a list or a tuple")


def _check_operands(left: Value, right: Value, left_name: str, right_name: str) -> None:
    """If one operand is a number, both must be numeric."""
    if js.is_number(left) or js.is_number(right):
        if not _is_numeric(left):
            raise MissingFact(left_name, "a number", left)
        if not _is_numeric(right):
            raise MissingFact(right_name, "a number", right)


def compare(left: Value, right: Value, left_name: str, right_name: str) -> float:
    """`js.compare`, after checking the operands' types."""
    if (
        type(left) in NUMBER_TYPES
        and type(right) in NUMBER_TYPES
        and abs(left) < MAX_EXACT
        and abs(right) < MAX_EXACT
    ):
        return float(left - right)
    _check_operands(left, right, left_name, right_name)
    return js.compare(left, right)


def calculate(
    operator: Callable[[Value, Value], Value],
    left: Value,
    right: Value,
    left_name: str,
    right_name: str,
) -> Value:
    """Apply an arithmetic `operator`, after checking the operands' types."""
    if type(left) is not int or type(right) is not int:
        _check_operands(left, right, left_name, right_name)
    return operator(left, right)


def with_signal(payload: JsonObject, signal: str) -> JsonObject:
    return {"signal": signal, **payload}


def create_event_envelope(payload: JsonObject, signal: str, leaf: str) -> JsonObject:
    """Return the value of `event` in a guard."""
    kind = "SIGNAL_EMITTED"
    return {
        "type": kind,
        "event_type": kind,
        "state": leaf,
        "payload": with_signal(payload, signal),
    }


def _evaluate_junction(
    decisive: bool, parts: Iterable[Callable[..., Value]], arguments: tuple[Value, ...]
) -> Value:
    """SQL's AND or OR. The first part whose truth is `decisive` gives the result."""
    value = missing = None
    for part in parts:
        try:
            value = part(*arguments)
        except MissingFact as error:
            missing = missing or error
            continue
        except JsError as error:
            # The unknown part may have been what protected this one.
            raise missing or error from None
        if value is decisive or (type(value) is not bool and js.truthy(value) is decisive):
            return value
    if missing:
        raise missing
    return value


def logical_and(*parts: Callable[[], Value]) -> Value:
    """`a && b` inside a clause."""
    return _evaluate_junction(False, parts, ())


def logical_or(*parts: Callable[[], Value]) -> Value:
    """`a || b` inside a clause."""
    return _evaluate_junction(True, parts, ())


class Guard:
    """`test(payload, context, leaf)` raises `MissingFact` or `JsError` if the result is unknown."""

    __slots__ = ("native", "parts", "reads", "test")
    test: Test
    native: bool
    parts: tuple[Guard, ...]
    # The paths that its clauses read, each starting at payload or context.
    reads: tuple[tuple[str, ...], ...]

    def __init__(self, *parts: Guard) -> None:
        self.parts = parts
        self.native = all(part.native for part in parts)
        self.reads = tuple(path for part in parts for path in part.reads)

    def get_payload_fields(self) -> set[str]:
        return {path[1] for path in self.reads if path[0] == "payload"}

    def explain(
        self,
        expected: bool,
        payload: JsonObject,
        context: JsonObject,
        leaf: str,
        visible_keys: VisibleKeys = None,
    ) -> str:
        """Describe what must change for the result to be `expected`."""
        return self._explain(expected, (payload, context, leaf), visible_keys)

    def _explain(self, expected: bool, arguments: Arguments, visible_keys: VisibleKeys) -> str:
        raise NotImplementedError


class Clause(Guard):
    """One comparison or call."""

    __slots__ = ("text",)

    def __init__(self, test: Test, text: str, reads: tuple[tuple[str, ...], ...], native: bool):
        self.test, self.text, self.reads, self.native, self.parts = test, text, reads, native, ()

    def _explain(self, expected: bool, arguments: Arguments, visible_keys: VisibleKeys) -> str:
        roots = {"payload": arguments[0], "context": arguments[1]}
        values = {
            ".".join(path): format_value(js.find(roots, *path))
            for path in self.reads
            if _is_visible(path[0], path[1], visible_keys)
        }
        requirement = self.text if expected else f"!({self.text})"
        if len(values) == len(self.reads) == 1:
            return f"{requirement}, got {values.popitem()[1]}"
        return ", ".join([requirement, *(f"{name} is {value}" for name, value in values.items())])


class _Junction(Guard):
    __slots__ = ()
    decisive: bool

    def __init__(self, *parts: Guard) -> None:
        super().__init__(*parts)
        decisive, tests = self.decisive, [part.test for part in parts]
        self.test = lambda *arguments: _evaluate_junction(decisive, tests, arguments)

    def _explain(self, expected: bool, arguments: Arguments, visible_keys: VisibleKeys) -> str:
        if expected is self.decisive:
            return "; or ".join(
                part._explain(expected, arguments, visible_keys) for part in self.parts
            )
        for part in self.parts:
            try:
                if bool(part.test(*arguments)) is not expected:
                    return part._explain(expected, arguments, visible_keys)
            except MissingFact, JsError:
                continue
        return "a deterministic guard"


class All(_Junction):
    __slots__ = ()
    decisive = False


class AnyOf(_Junction):
    __slots__ = ()
    decisive = True


class Not(Guard):
    __slots__ = ()

    def __init__(self, part: Guard) -> None:
        super().__init__(part)
        self.test = lambda *arguments: not part.test(*arguments)

    def _explain(self, expected: bool, arguments: Arguments, visible_keys: VisibleKeys) -> str:
        return self.parts[0]._explain(not expected, arguments, visible_keys)


def _add_fallback(test: Test, fallback: Test) -> Test:
    def test_with_fallback(payload: JsonObject, context: JsonObject, leaf: str) -> Value:
        try:
            return test(payload, context, leaf)
        except Exception:
            pass  # The fallback's own errors must not chain to this one.
        return fallback(payload, context, leaf)

    return test_with_fallback


def clause(
    text: str, *reads: tuple[str, ...], native: bool = True, fallback: Test | None = None
) -> Callable[[Test], Clause]:
    """Decorate a generated function with the JavaScript `text` that it came from.

    If the function raises, on data of an unexpected type, `fallback` gives JavaScript's result.
    """
    return lambda test: Clause(
        _add_fallback(test, fallback) if fallback else test, text, reads, native
    )
