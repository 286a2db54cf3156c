"""JavaScript's values and operators over JSON data, for compiled guards and templates.

`None` is null, `UNDEFINED` is undefined, and an `int` stands for the nearest double.
"""

import math
import re
from collections.abc import Callable

from ..base.json_types import JsonValue

# JSON data, `UNDEFINED` or a function.
type Value = JsonValue


class JsError(Exception):
    """What JavaScript would have thrown."""


class Undefined:
    __slots__ = ()

    def __bool__(self) -> bool:
        return False

    def __repr__(self) -> str:
        return "undefined"


UNDEFINED: Value = Undefined()
NAN = math.nan
INFINITY = math.inf
ARRAY = (list, tuple)
SCALAR_TYPES = frozenset({str, int, float, bool, type(None)})
WHITESPACE = (
    "\t\n\v\f\r \xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000\ufeff"
)
OBJECT_METHODS = (
    "constructor hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString "
    "valueOf __proto__"
)
ARRAY_METHODS = (
    "at concat entries every fill filter find findIndex findLast flat flatMap forEach includes "
    "indexOf join keys lastIndexOf map pop push reduce reverse shift slice some sort splice "
    "unshift values with"
)
STRING_METHODS = (
    "anchor at big bold charAt concat endsWith fixed includes indexOf lastIndexOf link match "
    "normalize repeat replace search slice small split startsWith sub substring toLowerCase "
    "toUpperCase trim"
)
DECIMAL = r"[+-]?(?:Infinity|(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)"


def is_nullish(value: Value) -> bool:
    return value is None or value is UNDEFINED


def is_number(value: Value) -> bool:
    # bool is an int in Python, so `false` would otherwise count as 0.
    return isinstance(value, (int, float)) and not isinstance(value, bool)


def is_array(value: Value) -> bool:
    return isinstance(value, ARRAY)


def truthy(value: Value) -> bool:
    if value:
        return bool(value == value)
    return isinstance(value, (dict, list, tuple))


def type_of(value: Value) -> str:
    if isinstance(value, str):
        return "string"
    if isinstance(value, bool):
        return "boolean"
    if isinstance(value, (int, float)):
        return "number"
    if value is UNDEFINED:
        return "undefined"
    return "function" if callable(value) else "object"


def code_units(text: str) -> str:
    """The text with each character above U+FFFF as two surrogates, as JavaScript indexes it."""
    if text.isascii() or max(text) <= "\uffff":
        return text
    return "".join(
        char
        if char <= "\uffff"
        else chr(0xD7C0 + (ord(char) >> 10)) + chr(0xDC00 + ord(char) % 1024)
        for char in text
    )


def code_points(units: str) -> str:
    if units.isascii():
        return units
    return units.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "surrogatepass")


def to_primitive(value: Value) -> Value:
    if isinstance(value, ARRAY):
        return ",".join(["" if is_nullish(item) else to_string(item) for item in value])
    if isinstance(value, dict):
        if "toString" in value:
            raise JsError("TypeError: cannot convert an object to a primitive value")
        return "[object Object]"
    return value


def to_number(value: Value) -> float:
    if isinstance(value, (int, float)):
        try:
            return float(value)
        except OverflowError:
            return INFINITY if value > 0 else -INFINITY
    if value is None:
        return 0.0
    text = to_primitive(value)
    if not isinstance(text, str):
        return NAN
    text = text.strip(WHITESPACE) or "0"
    if re.fullmatch(DECIMAL, text):
        return float(text)
    if re.fullmatch("0(?:[xX][0-9a-fA-F]+|[oO][0-7]+|[bB][01]+)", text):
        return to_number(int(text, 0))
    return NAN


def to_string(value: Value) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, (int, float)):
        return _format_number(to_number(value))
    return "null" if value is None else str(to_primitive(value))


def _format_number(number: float) -> str:
    if not math.isfinite(number):
        return "NaN" if number != number else "Infinity" if number > 0 else "-Infinity"
    mantissa, _, exponent = repr(abs(number)).partition("e")
    sign = "-" if number < 0 else ""
    if not exponent:
        return sign + mantissa.removesuffix(".0")
    power, digits = int(exponent), mantissa.replace(".", "")
    if 0 < power < 21:
        return sign + digits.ljust(power + 1, "0")
    if -7 < power < 0:
        return f"{sign}0.{'0' * (-power - 1)}{digits}"
    return f"{sign}{mantissa}e{power:+}"


def is_index(key: str) -> bool:
    return key.isascii() and key.isdigit() and len(key) < 11 and str(int(key)) == key


def own_keys(mapping: dict[str, Value]) -> list[str]:
    """Keys in JavaScript's order: array indexes first, ascending."""
    indexes = sorted((key for key in mapping if is_index(key) and int(key) < 2**32 - 1), key=int)
    return list(dict.fromkeys([*indexes, *mapping]))


def get(value: Value, *keys: str) -> Value:
    """`value.a.b`"""
    for key in keys:
        if isinstance(value, dict):
            value = value.get(key, UNDEFINED)
        elif isinstance(value, (str, list, tuple)):
            items = code_units(value) if isinstance(value, str) else value
            if key == "length":
                value = len(items)
            elif is_index(key):
                value = items[int(key)] if int(key) < len(items) else UNDEFINED
            else:
                value = _get_method_stub(
                    STRING_METHODS if isinstance(value, str) else ARRAY_METHODS, key
                )
        elif value is None or value is UNDEFINED:
            raise JsError(f"TypeError: cannot read '{key}' of {to_string(value)}")
        else:
            value = UNDEFINED
    return value


def _get_method_stub(names: str, key: str) -> Value:
    """Return a stub if `key` is in `names`, so that a guard can test for an inherited method."""
    return _get_method_stub if key in names.split() else UNDEFINED


def index(value: Value, key: Value) -> Value:
    """`value[key]`"""
    name = to_string(key)
    result = get(value, name)
    return _get_method_stub(OBJECT_METHODS, name) if result is UNDEFINED else result


def get_optional(value: Value, *keys: str) -> Value:
    """`value?.a.b`"""
    return UNDEFINED if value is None or value is UNDEFINED else get(value, *keys)


def find(value: Value, *keys: str) -> Value:
    """`value?.a?.b`, for own properties only."""
    for key in keys:
        value = value.get(key, UNDEFINED) if isinstance(value, dict) else get_optional(value, key)
    return UNDEFINED if value is _get_method_stub else value


def chain(value: Value, rest: Callable[[Value], Value]) -> Value:
    """`value?.` followed by calls."""
    return UNDEFINED if is_nullish(value) else rest(value)


def invoke(arrow: Callable[..., Value], *arguments: Value) -> Value:
    return arrow(*arguments)


def coalesce(value: Value, *others: Callable[[], Value]) -> Value:
    for other in others:
        value = other() if is_nullish(value) else value
    return value


def strict_equals(left: Value, right: Value) -> bool:
    if isinstance(left, str):
        return isinstance(right, str) and left == right
    if is_number(left):
        return is_number(right) and to_number(left) == to_number(right)
    return left is right


def equals(left: Value, right: Value) -> bool:
    if is_nullish(left) or is_nullish(right):
        return is_nullish(left) and is_nullish(right)
    if type_of(left) == type_of(right):
        return strict_equals(left, right)
    left, right = to_primitive(left), to_primitive(right)
    if isinstance(left, str) and isinstance(right, str):
        return left == right
    return to_number(left) == to_number(right)


def compare(left: Value, right: Value) -> float:
    """Negative, zero or positive, to be compared with 0; NaN where there is no order."""
    left, right = to_primitive(left), to_primitive(right)
    if isinstance(left, str) and isinstance(right, str):
        left, right = code_units(left), code_units(right)
    else:
        left, right = to_number(left), to_number(right)
    return 0 if left == right else -1 if left < right else 1 if left > right else NAN


def add(left: Value, right: Value) -> Value:
    left, right = to_primitive(left), to_primitive(right)
    if isinstance(left, str) or isinstance(right, str):
        return code_points(to_string(left) + to_string(right))
    return to_number(left) + to_number(right)


def subtract(left: Value, right: Value) -> float:
    return to_number(left) - to_number(right)


def multiply(left: Value, right: Value) -> float:
    return to_number(left) * to_number(right)


def divide(left: Value, right: Value) -> float:
    dividend, divisor = to_number(left), to_number(right)
    return dividend / divisor if divisor else dividend * math.copysign(INFINITY, divisor)


def remainder(left: Value, right: Value) -> float:
    dividend, divisor = to_number(left), to_number(right)
    return math.fmod(dividend, divisor) if divisor and math.isfinite(dividend) else NAN


def is_same_json(left: Value, right: Value) -> bool:
    """Whether two values are the same JSON. Python's == would take `true` for 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(
            is_same_json(left[key], right[key]) for key in left
        )
    if isinstance(left, ARRAY) and isinstance(right, ARRAY):
        return len(left) == len(right) and all(map(is_same_json, left, right, strict=False))
    return strict_equals(left, right)


def clone(value: Value) -> Value:
    """Return a deep copy of the JSON `value`, in which tuples have become lists."""
    if isinstance(value, dict):
        copy = {**value}
        for key, item in copy.items():
            if type(item) not in SCALAR_TYPES:
                copy[key] = clone(item)
        return copy
    if isinstance(value, ARRAY):
        return [item if type(item) in SCALAR_TYPES else clone(item) for item in value]
    return value
