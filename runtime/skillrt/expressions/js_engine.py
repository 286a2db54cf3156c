"""Runs the clauses that do not compile to Python on embedded QuickJS, under limits."""

import json

import quickjs

from ..base.json_types import JsonObject
from .guard import PLAIN_DECIMAL, MissingFact, create_event_envelope
from .js import JsError, Value

TIME_LIMIT_SECONDS = 1.0
MEMORY_LIMIT_BYTES = 128 * 2**20

# The JavaScript side of the missing-facts rule in `guard.py`; the compiler writes the calls.
PRELUDE = """
// The unknown value being thrown. Only `__logic` clears it, so a guard's `catch` cannot hide it.
let __pending;
const __throwMissing = (field, expected, value) => {
  __pending ??= { field, expected, value: value !== value ? undefined : value };
  throw __pending;
};
const __isNumber = (value) => typeof value === "number" || typeof value === "bigint";
const __isNumeric = (value) =>
  typeof value === "string"
    ? /^%s$/.test(value)
    : (__isNumber(value) || value instanceof Date) && !Number.isNaN(Number(value));
const __require = (value, keys, source, expected) => {
  for (const key of keys) value = key === "__proto__" ? undefined : value?.[key];
  if (typeof value === "function") value = undefined;
  const isValid = {
    present: value !== undefined,
    "non-null": value != null,
    decimal: __isNumeric(value),
    number: __isNumeric(value) && __isNumber(value),
  }[expected];
  if (isValid) return value;
  const description = expected === "decimal" || expected === "number" ? "a number" : "a value";
  __throwMissing([source, ...keys].map(String).join("."), description, value);
};
const __requireDefined = (value, name) =>
  value === undefined ? __throwMissing(name, "a value") : value;
const __chain = (value, rest) => (value == null ? undefined : rest(value));
const __operate = (operator, left, right, names) => {
  if (__isNumber(left) || __isNumber(right)) {
    if (!__isNumeric(left)) __throwMissing(names[0], "a number", left);
    if (!__isNumeric(right)) __throwMissing(names[1], "a number", right);
  }
  return operator(left, right);
};
const __logic = (decisive, ...parts) => {
  if (__pending) throw __pending;
  let value, missing;
  for (const part of parts) {
    try { value = part(); } catch (error) {
      if (!__pending) throw (__pending = missing) ?? error;
    }
    if (!__pending && Boolean(value) === decisive) return value;
    missing ??= __pending;
    __pending = undefined;
  }
  if (missing) throw (__pending = missing);
  return value;
};
// A replacer that throws where JSON.stringify would drop or convert a value.
function __requireJson(key) {
  const value = this[key];
  const isScalar = value === null || ["string", "boolean"].includes(typeof value);
  const isObject = Array.isArray(value) || Object.getPrototypeOf(value ?? 0) === Object.prototype;
  if (isScalar || isObject || Number.isFinite(value)) return value;
  const name = typeof value === "object" ? value.constructor?.name : typeof value;
  throw `${typeof value === "number" ? value : name} is not JSON`;
}
const __run = (clause, input, asJson) => {
  const [event, context, state] = JSON.parse(input);
  try {
    const request = { event, payload: event.payload, context, currentState: state };
    const value = clause(event.payload, event, context, state, state, request);
    if (__pending) throw __pending;
    if (asJson) return JSON.stringify({ value }, __requireJson);
    const plain = ["string", "boolean"].includes(typeof value) || Number.isFinite(value);
    const createStub = () => (Array.isArray(value) ? [value.join()] : value ? {} : null);
    return JSON.stringify({ value: plain ? value : createStub() });
  } catch (error) {
    if (__pending) return JSON.stringify({ missing: __pending });
    throw error;
  }
};
globalThis.eval = undefined;
""" % PLAIN_DECIMAL  # fmt: skip  # noqa: UP031


def _wrap_in_function(source: str) -> str:
    return f'(function (payload, event, context, state, currentState, req) {{"use strict"; return ({source});}})'  # noqa: E501


def _create_engine() -> Value:
    engine = quickjs.Context()
    engine.set_memory_limit(MEMORY_LIMIT_BYTES)
    engine.set_time_limit(TIME_LIMIT_SECONDS)
    return engine


def find_syntax_error(source: str) -> str | None:
    """Return why `source` is not one JavaScript expression, or None. It is compiled but not run."""
    try:
        _create_engine().compile(_wrap_in_function(source))
        # Text that closes our parenthesis, such as `1); f(`, cannot also close a bracket.
        _create_engine().compile(f"[{source}\n, 0]")
    except (quickjs.JSException, ValueError) as error:
        return str(error).partition("\n")[0].removeprefix("SyntaxError: ")
    return None


def evaluate(
    source: str,
    payload: JsonObject,
    context: JsonObject,
    signal: str,
    state: str,
    leaf: str,
    as_json: bool = False,
) -> Value:
    """Return the value of `source` if it is a scalar, or else a stub with the same truthiness.

    With `as_json`, return the whole value, and raise a `JsError` if it is not JSON.
    """
    engine = _create_engine()
    serialized_input = json.dumps([create_event_envelope(payload, signal, leaf), context, state])
    try:
        run = engine.eval(f"{PRELUDE}; __run.bind(null, {_wrap_in_function(source)})")
        result = json.loads(run(serialized_input, as_json))
    except (quickjs.JSException, MemoryError) as error:
        reason = str(error).partition("\n")[0]
        if "interrupted" in reason:
            reason = f"it ran for more than {TIME_LIMIT_SECONDS:g} s"
        raise JsError("it ran out of memory" if reason in ("", "null") else reason) from None
    if "missing" in result:
        raise MissingFact(**result["missing"])
    return result["value"]
