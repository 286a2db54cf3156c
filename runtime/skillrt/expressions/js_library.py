"""The parts of JavaScript's standard library that guards compile to.

A method takes its receiver first. Callbacks take `(item, index, array)`.
"""

import math
import re
from collections.abc import Callable, Iterable, Sequence

from . import js
from .js import ARRAY, INFINITY, NAN, UNDEFINED, JsError, Value, to_number, to_string, truthy

type Callback = Callable[..., Value]


def _create_method_error(value: Value, method: str) -> JsError:
    kind = to_string(value) if js.is_nullish(value) else f"this {js.type_of(value)}"
    return JsError(f"TypeError: {kind} has no method {method}()")


def receiver(value: Value, method: str) -> Value:
    """JavaScript looks a method up before it evaluates the arguments."""
    if js.is_nullish(value):
        raise _create_method_error(value, method)
    return value


def _as_string(value: Value, method: str) -> str:
    if isinstance(value, str):
        return value
    raise _create_method_error(value, method)


def as_array(value: Value, method: str) -> Sequence[Value]:
    """Return `value`, the receiver of the array method named `method`."""
    if isinstance(value, ARRAY):
        return value
    raise _create_method_error(value, method)


def _as_sequence(value: Value, method: str) -> Sequence[Value]:
    return js.code_units(value) if isinstance(value, str) else as_array(value, method)


def _to_integer(value: Value) -> int:
    number = to_number(value)
    return int(max(-(2.0**53), min(number, 2.0**53))) if number == number else 0


def get_length(value: Value) -> int:
    """Return the length of a string or an array. Raise `JsError` for any other `value`."""
    return len(_as_sequence(value, "length"))


def add_numbers(numbers: Iterable[float]) -> float:
    """Add `numbers` from left to right. The builtin `sum` compensates for rounding."""
    total = 0.0
    for number in numbers:
        total += number
    return total


def trim(value: Value) -> str:
    return _as_string(value, "trim").strip(js.WHITESPACE)


def trim_start(value: Value) -> str:
    return _as_string(value, "trimStart").lstrip(js.WHITESPACE)


def trim_end(value: Value) -> str:
    return _as_string(value, "trimEnd").rstrip(js.WHITESPACE)


def to_lower_case(value: Value) -> str:
    return _as_string(value, "toLowerCase").lower()


def to_upper_case(value: Value) -> str:
    return _as_string(value, "toUpperCase").upper()


def starts_with(value: Value, part: Value) -> bool:
    return js.code_units(_as_string(value, "startsWith")).startswith(js.code_units(to_string(part)))


def ends_with(value: Value, part: Value) -> bool:
    return js.code_units(_as_string(value, "endsWith")).endswith(js.code_units(to_string(part)))


def split(value: Value, separator: Value) -> list[str]:
    text = _as_string(value, "split")
    if separator is UNDEFINED:
        return [text]
    units, delimiter = js.code_units(text), js.code_units(to_string(separator))
    return [js.code_points(part) for part in (units.split(delimiter) if delimiter else units)]


def char_at(value: Value, index: Value) -> str:
    start = _to_integer(index)
    units = js.code_units(_as_string(value, "charAt"))
    return units[start : start + 1] if start >= 0 else ""


def substring(value: Value, start: Value, end: Value = UNDEFINED) -> str:
    units = js.code_units(_as_string(value, "substring"))
    ends = (
        max(_to_integer(start), 0),
        len(units) if end is UNDEFINED else max(_to_integer(end), 0),
    )
    return js.code_points(units[min(ends) : max(ends)])


def index_of(value: Value, search_value: Value) -> float:
    if isinstance(value, str):
        return js.code_units(value).find(js.code_units(to_string(search_value)))
    items = enumerate(as_array(value, "indexOf"))
    return next((index for index, item in items if js.strict_equals(item, search_value)), -1)


def includes(value: Value, search_value: Value) -> bool:
    if isinstance(value, str):
        return index_of(value, search_value) >= 0
    items = as_array(value, "includes")
    if isinstance(search_value, str):
        return search_value in items
    return any(map(is_nan, items)) if is_nan(search_value) else index_of(items, search_value) >= 0


def at(value: Value, index: Value) -> Value:
    items, position = _as_sequence(value, "at"), _to_integer(index)
    return items[position] if -len(items) <= position < len(items) else UNDEFINED


def slice_of(value: Value, start: Value = 0, end: Value = UNDEFINED) -> Value:
    part = _as_sequence(value, "slice")[
        _to_integer(start) : None if end is UNDEFINED else _to_integer(end)
    ]
    return js.code_points(part) if isinstance(part, str) else list(part)


def concat(value: Value, *others: Value) -> Value:
    if isinstance(value, str):
        return js.code_points(value + "".join(map(to_string, others)))
    parts = [as_array(value, "concat"), *others]
    return [item for part in parts for item in (part if isinstance(part, ARRAY) else [part])]


def join(value: Value, separator: Value = UNDEFINED) -> str:
    items = as_array(value, "join")
    delimiter = "," if separator is UNDEFINED else to_string(separator)
    return js.code_points(delimiter.join("" if js.is_nullish(i) else to_string(i) for i in items))


def every(value: Value, test: Callback) -> bool:
    return all(truthy(test(item, i, value)) for i, item in enumerate(as_array(value, "every")))


def some(value: Value, test: Callback) -> bool:
    return any(truthy(test(item, i, value)) for i, item in enumerate(as_array(value, "some")))


def filter_items(value: Value, test: Callback) -> list[Value]:
    return [
        item for i, item in enumerate(as_array(value, "filter")) if truthy(test(item, i, value))
    ]


def map_items(value: Value, transform: Callback) -> list[Value]:
    return [transform(item, i, value) for i, item in enumerate(as_array(value, "map"))]


def find_index(value: Value, test: Callback) -> float:
    items = enumerate(as_array(value, "findIndex"))
    return next((i for i, item in items if truthy(test(item, i, value))), -1)


def find(value: Value, test: Callback) -> Value:
    index = int(find_index(as_array(value, "find"), test))
    return value[index] if index >= 0 else UNDEFINED


def reduce(value: Value, combine: Callback, *initial: Value) -> Value:
    items = as_array(value, "reduce")
    if not initial and not items:
        raise JsError("TypeError: reduce of an empty array with no initial value")
    total = (initial or items)[0]
    for index in range(0 if initial else 1, len(items)):
        total = combine(total, items[index], index, value)
    return total


def keys(value: Value) -> list[str]:
    if js.is_nullish(value):
        raise JsError(f"TypeError: cannot convert {to_string(value)} to an object")
    if isinstance(value, dict):
        return js.own_keys(value)
    return [str(index) for index in range(js.get(value, "length") or 0)]


def values(value: Value) -> list[Value]:
    return [js.get(value, key) for key in keys(value)]


def entries(value: Value) -> list[list[Value]]:
    return [[key, js.get(value, key)] for key in keys(value)]


def has_own(value: Value, key: Value) -> bool:
    name = to_string(key)
    if isinstance(value, dict):
        return name in value
    return name in keys(value) or (name == "length" and isinstance(value, (str, list, tuple)))


def is_nan(value: Value) -> bool:
    return isinstance(value, float) and value != value


def is_finite(value: Value) -> bool:
    return js.is_number(value) and math.isfinite(to_number(value))


def is_integer(value: Value) -> bool:
    if type(value) is int and -(2**53) < value < 2**53:
        return True
    return is_finite(value) and to_number(value).is_integer()


def is_safe_integer(value: Value) -> bool:
    return is_integer(value) and abs(to_number(value)) < 2**53


def parse_float(value: Value) -> float:
    match = re.match(js.DECIMAL, to_string(value).lstrip(js.WHITESPACE))
    return float(match[0]) if match else NAN


def parse_int(value: Value, decimal_only: bool = False) -> float:
    digits = "[0-9]+" if decimal_only else "0[xX][0-9a-fA-F]*|[0-9]+"
    match = re.match(f"([+-]?)({digits})", to_string(value).lstrip(js.WHITESPACE))
    return to_number(match[2]) * (-1 if match[1] == "-" else 1) if match else NAN


def _round_with(value: Value, rounding: Callable[[float], int]) -> float:
    number = to_number(value)
    return math.copysign(rounding(number), number) if math.isfinite(number) else number


def floor(value: Value) -> float:
    return _round_with(value, math.floor)


def ceil(value: Value) -> float:
    return _round_with(value, math.ceil)


def trunc(value: Value) -> float:
    return _round_with(value, math.trunc)


def round_half_up(value: Value) -> float:
    return _round_with(value, lambda number: math.floor(number) + (number % 1 >= 0.5))


def absolute(value: Value) -> float:
    return abs(to_number(value))


def sign(value: Value) -> float:
    number = to_number(value)
    return math.copysign(1, number) if truthy(number) else number


def sqrt(value: Value) -> float:
    number = to_number(value)
    return math.sqrt(number) if number >= 0 else NAN


def _select_extreme(select: Callback, empty: float, candidates: tuple[Value, ...]) -> float:
    numbers = [empty, *map(to_number, candidates)]
    if any(map(is_nan, numbers)):
        return NAN
    return float(select(numbers, key=lambda number: (number, math.copysign(1, number))))


def minimum(*candidates: Value) -> float:
    return _select_extreme(min, INFINITY, candidates)


def maximum(*candidates: Value) -> float:
    return _select_extreme(max, -INFINITY, candidates)
