"""Partitions JSON values into the classes that comparisons with some literals distinguish.

For any value of a field, one representative gives every such comparison the same outcome.
"""

import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from decimal import Decimal
from functools import cached_property, partial
from itertools import accumulate, count, pairwise
from typing import Any, NamedTuple

from skillrt.base.json_types import JsonObject
from skillrt.expressions import js
from skillrt.expressions.guard import require_number

from ...ir.ast import memoize
from ...ir.queries import Path
from .clauses import ANY_COERCION, ERROR, FAIL, PASS, TERM_PATH, UNKNOWN, Clause, evaluate_outcome

# JavaScript throws when it compares this object. Only a deliberate sender sends one.
UNCOMPARABLE = {"toString": 0}
# About how many classes of values a comparison with one literal distinguishes.
CLASSES_PER_LITERAL = 40


class MissingParent(NamedTuple):
    """The absence of a field because the first `depth` keys of its path are null or absent."""

    depth: int


def is_length(value: Any) -> bool:
    return js.is_number(value) and 0 <= value < 2**53 and value == int(value)


def _list_representative_numbers(literals: Iterable[Any]) -> list[float]:
    """Return each of `literals` as a number, and an integer and a fraction in every interval."""
    constants = (js.to_number(value) for value in literals if not isinstance(value, (dict, list)))
    boundaries = sorted({0.0, *filter(math.isfinite, constants)})
    above, below = math.floor(boundaries[-1]) + 1, math.ceil(boundaries[0]) - 1
    numbers = [*boundaries, above, below, above + 0.5, below - 0.5]
    # Past 2**53, adding one does not change a float.
    numbers += [
        n * 2 for n in (boundaries[0], boundaries[-1]) if abs(n) >= 2**53 and math.isfinite(n * 2)
    ]
    for low, high in pairwise(boundaries):
        integer = math.floor(low) + 1
        between = [integer, low / 2 + min(integer, high) / 2, low / 2 + high / 2]
        numbers += [number for number in between if low < number < high]
    normalized = {int(n) if n == int(n) and abs(n) < 2**53 else float(n) for n in numbers}
    return sorted(normalized, key=lambda number: (number != int(number), number < 0, abs(number)))


def _format_number(number: float, excluded: set[str], is_padded: bool) -> str:
    """Return `number` as a plain or a space-padded decimal string that is not in `excluded`."""
    padding, sign, digits = " " * is_padded, "-" * (number < 0), format(Decimal(abs(number)), "f")
    while (text := f"{padding}{sign}{digits}") in excluded:
        padding, digits = (f"{padding} ", digits) if is_padded else ("", f"0{digits}")
    return text


def list_representative_values(
    literals: Iterable[Any], includes_faults: bool, coercion: int = ANY_COERCION
) -> list[Any]:
    """Return one value of each class for `literals`, the most readable first.

    A higher `coercion` needs more classes. With `ANY_COERCION`, `includes_faults` appends the two
    values that make a comparison throw.
    """
    constants = [each for each in literals if each is not js.UNDEFINED]
    constants = [each for each in constants if not isinstance(each, float) or math.isfinite(each)]
    string_literals = {value for value in constants if isinstance(value, str)}
    number_literals = set(filter(js.is_number, constants))
    other_string = next(text for text in ("x" * n for n in count(1)) if text not in string_literals)
    strings = [*sorted(string_literals), other_string, ""]
    if coercion:
        numbers = _list_representative_numbers(constants)
        paddings = (False, True) if coercion == ANY_COERCION else (False,)
        strings += [_format_number(n, string_literals, each) for n in numbers for each in paddings]
    else:
        others = (next(n for n in count(first) if n not in number_literals) for first in (1, 0.5))
        numbers = [0, *others]
    booleans = [True, False] if any(isinstance(value, bool) for value in constants) else []
    values = [*constants, *booleans, *(numbers if number_literals else ()), other_string]
    strings += ["Infinity ", "-Infinity "] if coercion == ANY_COERCION else []
    values += [True, False, *numbers, [], {}, None, *strings, js.UNDEFINED]
    if coercion == ANY_COERCION:
        values += [[text] for text in strings]
        values += [UNCOMPARABLE, [UNCOMPARABLE]] if includes_faults else []
    return list({repr(value): value for value in values}.values())


def create_input(path: Path, value: Any) -> Any:
    """Return a payload or context that has only `value`, at `path`."""
    keys = path[1:]
    if isinstance(value, MissingParent):
        if value.depth == 1:
            return {}
        keys, value = path[1 : value.depth], None
    if value is js.UNDEFINED:
        keys, value = keys[:-1], {}
    for key in reversed(keys):
        value = {key: value}
    return value


class Domain:
    """The representative `values` of a variable. A subset is a mask with one bit for each value.

    Each of `string_literals` represents only itself, and any other string represents a class.
    `fault_mask` selects the values that make a comparison throw. Equal domains have one `key`.
    """

    fault_mask = 0
    key: Hashable = None

    def __init__(self, values: list[Any], string_literals: Iterable[str] = ()) -> None:
        self.string_literals = frozenset(string_literals)
        self.values = values

    def select(self, holds: Callable[[Any], bool]) -> int:
        """Return the mask of the values that satisfy `holds`."""
        return sum(1 << index for index, value in enumerate(self.values) if holds(value))

    def iter_values(self, mask: int) -> Iterator[Any]:
        return (value for index, value in enumerate(self.values) if mask >> index & 1)

    def estimate_probe_count(self, clause: Clause) -> int:
        """Return about how many comparisons `select_by_outcome` makes for `clause`."""
        literal_count, value_count = len(clause.literals), len(self.values)
        if clause.tree:
            value_count = min(value_count, CLASSES_PER_LITERAL * (1 + literal_count))
        return value_count * (1 + literal_count // 8)

    def select_by_outcome(self, clause: Clause, leaf: str, outcomes: int, offset: int = 0) -> int:
        """Return the mask of the values for which `clause` has one of `outcomes`.

        `offset` is how many more keys the variable's path has than the clause's subject.
        """
        masks = _probe_domain(self, clause, leaf, offset)
        return sum(mask for outcome, mask in masks.items() if outcome & outcomes)

    def list_classes(self, clause: Clause) -> list[int]:
        """Return disjoint masks that cover `values`, in each of which `clause` has one outcome.

        A field that N clauses compare has O(N) values, of which each clause tells only a few apart.
        """
        if clause.tree and len(self.values) > 4 * CLASSES_PER_LITERAL * max(
            1, len(clause.literals)
        ):
            return self._index.partition(clause.literals)
        return [1 << index for index in range(len(self.values))]

    @cached_property
    def _index(self) -> _ValueIndex:
        return _ValueIndex(self.values)

    @cached_property
    def kinds(self) -> dict[Hashable, int]:
        """The masks of the values, by the kind that decides which fields they can contain."""
        kinds: dict[Hashable, int] = {}
        for index, value in enumerate(self.values):
            kind = value if isinstance(value, MissingParent) else _get_kind(value)
            kinds[kind] = kinds.get(kind, 0) | 1 << index
        return kinds


@memoize
def _probe_domain(domain: Domain, clause: Clause, leaf: str, offset: int) -> dict[int, int]:
    """Return the mask of the values of `domain` for each outcome of `clause`."""
    masks = dict.fromkeys((PASS, FAIL, UNKNOWN, ERROR), 0)
    probe, path = clause.probe, clause.subject or TERM_PATH
    for mask in domain.list_classes(clause):
        value = domain.values[mask.bit_length() - 1]
        if probe:
            if type(value) is MissingParent:
                value = MissingParent(max(value.depth - offset, 1))
            root = create_input(path, value)
            value = evaluate_outcome(probe, root, root, leaf)
        masks[value] |= mask
    return masks


class _ValueIndex:
    """The masks of `values` by type, by string and by number: all that an expression can test."""

    def __init__(self, values: list[Any]) -> None:
        self.types: dict[Hashable, int] = defaultdict(int)
        self.strings: dict[str, int] = defaultdict(int)
        numbers: dict[float, int] = defaultdict(int)
        for index, value in enumerate(values):
            item = value[0] if isinstance(value, list) and value else value
            if isinstance(item, str):
                self.strings[item] |= 1 << index
            elif not js.is_number(item):
                self.types[index] = 1 << index
                continue
            number = js.to_number(item)
            is_decimal = evaluate_outcome(_read_decimal, {"value": value}, {}, "")
            sign = None if math.isnan(number) else (number > 0) - (number < 0)
            traits = (bool(value), sign, math.isinf(number), number % 1 == 0)
            self.types[type(value).__name__, is_decimal, *traits] |= 1 << index
            if sign is not None:
                numbers[number] |= 1 << index
        self.numbers = sorted(numbers)
        # The mask of the values below each of `numbers`, and then of all that are numeric.
        self.lower_masks = list(accumulate(map(numbers.__getitem__, self.numbers), initial=0))

    def partition(self, literals: Iterable[Any]) -> list[int]:
        """Return the masks of the classes that comparisons with `literals` distinguish."""
        classes = list(self.types.values())
        for literal in literals:
            number = js.to_number(literal)
            splits = [self.strings.get(literal, 0)] if isinstance(literal, str) else []
            splits += (
                self.lower_masks[find(self.numbers, number)] for find in (bisect_left, bisect_right)
            )
            for split in splits:
                classes = [
                    part for each in classes for part in (each & split, each & ~split) if part
                ]
        return classes


def _read_decimal(payload: JsonObject, context: JsonObject, leaf: str) -> float:
    return require_number(payload, ("value",))


def _get_kind(value: Any) -> str:
    if js.is_nullish(value):
        return "nothing"
    if isinstance(value, str):
        return "text" if value else "empty"
    return "array" if js.is_array(value) else "object" if isinstance(value, dict) else "scalar"


def create_field_domain(literals: list[Any], depth: int, coercion: int) -> Domain:
    values = list_representative_values(literals, includes_faults=True, coercion=coercion)
    strings = (value for value in literals if isinstance(value, str))
    domain = Domain([*values, *map(MissingParent, range(2, depth))], strings)
    domain.fault_mask = 0b11 << (len(values) - 2) if coercion == ANY_COERCION else 0
    return domain


def create_term_domain(clause: Clause, literals: Iterable[Any], includes_faults: bool) -> Domain:
    if not clause.probe:
        possible = clause.possible & ~(UNKNOWN if clause.is_gate and not includes_faults else 0)
        return Domain([outcome for outcome in (PASS, FAIL, UNKNOWN, ERROR) if outcome & possible])
    values = list_representative_values(literals, includes_faults)
    values += [js.NAN, js.INFINITY, -js.INFINITY, len]
    if clause.term_type == "length":
        values = list(filter(is_length, values))
    elif clause.term_type != "any":
        values = [value for value in values if js.type_of(value) == clause.term_type]
    if clause.possible & UNKNOWN:
        values.append(MissingParent(1))
    return Domain([*values, MissingParent(2)] if includes_faults or clause.term_throws else values)


@memoize
def list_parent_child_masks(
    parent: Domain, child: Domain, path: Path, plain_length: bool
) -> list[tuple[int, int]]:
    """Return pairs of a mask of `parent` and the mask that the field `child` at `path` then has."""
    key = path[-1]
    absent = child.select(lambda value: value is js.UNDEFINED)
    present = child.select(lambda value: not isinstance(value, MissingParent))
    masks_by_kind: dict[Hashable, int] = {
        **child.kinds,
        "nothing": child.kinds[MissingParent(len(path) - 1)],
        "scalar": absent,
        "object": present,
    }
    if key == "length":
        lengths, zero = child.select(is_length), child.select(lambda v: is_length(v) and not v)
        masks_by_kind.update({"array": lengths, "text": lengths & ~zero, "empty": zero})
        masks_by_kind["object"] = lengths | absent if plain_length else present
    else:
        masks_by_kind.update(
            dict.fromkeys(("array", "text", "empty"), present if key.isdigit() else absent)
        )
    masks_by_length: dict[Any, int] = {}
    for index, value in enumerate(parent.values) if key == "length" else ():
        if isinstance(value, str) and value in parent.string_literals:
            size = js.find(value, key)
            masks_by_length[size] = masks_by_length.get(size, 0) | 1 << index
    exact = [
        (mask, child.select(partial(js.is_same_json, size)))
        for size, mask in masks_by_length.items()
    ]
    others = ~sum(masks_by_length.values())
    return exact + [(mask & others, masks_by_kind[kind]) for kind, mask in parent.kinds.items()]
