"""Calls one guard script: python_guard.py SCRIPT REPLY_FD, with its argument on standard input."""

import json
import os
import sys
from types import CoroutineType, ModuleType

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def load_guard(script: str) -> Any:
    module = sys.modules["__guard__"] = ModuleType("__guard__")
    module.__file__ = script
    sys.path.insert(0, os.path.dirname(script))
    with open(script, "rb") as file:
        exec(compile(file.read(), script, "exec", dont_inherit=True), vars(module))
    for name in ("default", "guard", "check"):
        if callable(guard := getattr(module, name, None)):
            return guard
    raise LookupError("it defines no function named `guard` or `check`")


def is_ambiguous(value: Any) -> bool:
    """Values such as "false" and {"ok": False} are truthy, although they most likely mean no."""
    if isinstance(value, str):
        return value.strip().lower() == "false"
    if isinstance(value, BaseException) or (isinstance(value, dict) and value.get("error")):
        return True
    fields = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(field is False for field in fields)


def to_boolean(value: Any, is_passed_field: bool) -> bool:
    type_name = type(value).__name__  # NumPy's boolean is also named bool.
    if value and type_name != "bool" and (is_passed_field or is_ambiguous(value)):
        subject = "`passed`" if is_passed_field else "its result"
        raise TypeError(f"{subject} must be True or False, got a value of type {type_name}")
    return bool(value)


def call_guard(script: str) -> dict[str, Any]:
    argument = json.loads(sys.stdin.buffer.read())
    context = argument["context"]
    before = {key: json.dumps(value) for key, value in context.items()}
    result = load_guard(script)(argument)
    if isinstance(result, CoroutineType):
        import asyncio

        result = asyncio.run(result)
    # `(False, "why")` and an object with a false `passed` are both truthy.
    if hasattr(result, "passed"):
        result = {"passed": result.passed, "reason": getattr(result, "reason", None)}
    if isinstance(result, tuple) or hasattr(result, "__next__"):
        raise TypeError('it must return True, False or {"passed": ..., "reason": ...}')
    if not (isinstance(result, dict) and "passed" in result):
        result = {"passed": to_boolean(result, False)}
    changes = {key: None for key in before if key not in context}
    changes.update({k: value for k, value in context.items() if json.dumps(value) != before.get(k)})
    reason = {"reason": str(result["reason"])} if result.get("reason") else {}
    return {"passed": to_boolean(result["passed"], True), **reason, "changes": changes}


def main() -> None:
    script, target = sys.argv[1:]
    sys.argv = [script]
    try:
        result = json.dumps(call_guard(script), allow_nan=False)
    except Exception as error:
        from traceback import extract_tb

        lines = [
            frame.lineno for frame in extract_tb(error.__traceback__) if frame.filename == script
        ]
        location = f" (line {lines[-1]})" if lines else ""
        result = json.dumps({"error": f"{type(error).__name__}: {error}{location}"})
    with open(int(target) if target.isdigit() else target, "w", encoding="ascii") as reply:
        reply.write(result)


if __name__ == "__main__":
    main()
