"""Sending a signal whose guard reads every item of a list, beside the same check by hand."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from .harness import Row, format_duration, measure_seconds

ITEM_COUNTS = (1000, 10_000)
# By name: a guard, and the same check as handwritten Python.
GUARDS: dict[str, tuple[str, Callable[[list[Any]], bool]]] = {
    "two comparisons": (
        "payload.items.every(item => item.line >= 0 && item.count > 0)",
        lambda items: all(item["line"] >= 0 and item["count"] > 0 for item in items),
    ),
    "five checks": (
        'Array.isArray(payload.items) && payload.items.every(item => item && typeof item.file === "string"'
        ' && item.file.trim().length > 0 && Number.isInteger(item.line) && ["low", "high"].includes(item.risk))',
        lambda items: all(
            item
            and isinstance(item.get("file"), str)
            and item["file"].strip()
            and isinstance(item.get("line"), int)
            and item.get("risk") in ("low", "high")
            for item in items
        ),
    ),
}


def _create_items(count: int) -> list[dict[str, Any]]:
    return [{"file": f"f{i}.py", "line": i, "count": 2, "risk": "low"} for i in range(count)]


def time_array_guards(create_machine: Callable[[dict[str, Any]], Any]) -> Iterator[Row]:
    for index, (name, (guard, handwritten_check)) in enumerate(GUARDS.items()):
        states = {"A": {"transitions": {"GO": {"target": "A", "guard": guard}}}}
        machine = create_machine({"name": f"arrays{index}", "initial_state": "A", "states": states})
        payloads = [{"items": _create_items(count)} for count in ITEM_COUNTS]
        assert machine.send("GO", payloads[0]).accepted and handwritten_check(payloads[0]["items"])
        small, large = (
            measure_seconds(partial(machine.send, "GO", payload), 31) for payload in payloads
        )
        ratio = small / measure_seconds(partial(handwritten_check, payloads[0]["items"]), 31)
        result = f"{format_duration(small)}; {ratio:.1f}x handwritten"
        yield Row(f"A guard over 1,000 items, {name}", result, "3x", ratio <= 3)
        result = f"{format_duration(large)}; {large / small:.1f}x"
        yield Row("The same over 10,000 items", result, "12x", large / small <= 12)
