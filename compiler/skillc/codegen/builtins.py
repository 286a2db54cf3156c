"""The Python code for JavaScript's methods, functions, constants and operators."""

# name: (Python function, fewest arguments, most arguments, result type)
Signature = tuple[str, int, int, str]
METHODS: dict[str, Signature] = {
    "at": ("lib.at", 1, 1, "any"),
    "charAt": ("lib.char_at", 1, 1, "string"),
    "concat": ("lib.concat", 0, 99, "any"),
    "endsWith": ("lib.ends_with", 1, 1, "boolean"),
    "every": ("lib.every", 1, 1, "boolean"),
    "filter": ("lib.filter_items", 1, 1, "any"),
    "find": ("lib.find", 1, 1, "any"),
    "findIndex": ("lib.find_index", 1, 1, "number"),
    "includes": ("lib.includes", 1, 1, "boolean"),
    "indexOf": ("lib.index_of", 1, 1, "number"),
    "join": ("lib.join", 0, 1, "string"),
    "map": ("lib.map_items", 1, 1, "any"),
    "reduce": ("lib.reduce", 1, 2, "any"),
    "slice": ("lib.slice_of", 0, 2, "any"),
    "some": ("lib.some", 1, 1, "boolean"),
    "split": ("lib.split", 1, 1, "any"),
    "startsWith": ("lib.starts_with", 1, 1, "boolean"),
    "substring": ("lib.substring", 1, 2, "string"),
    "toLowerCase": ("lib.to_lower_case", 0, 0, "string"),
    "toUpperCase": ("lib.to_upper_case", 0, 0, "string"),
    "trim": ("lib.trim", 0, 0, "string"),
    "trimEnd": ("lib.trim_end", 0, 0, "string"),
    "trimStart": ("lib.trim_start", 0, 0, "string"),
}
FUNCTIONS: dict[str, Signature] = {
    "Array.isArray": ("js.is_array", 1, 1, "boolean"),
    "Boolean": ("js.truthy", 1, 1, "boolean"),
    "Math.abs": ("lib.absolute", 1, 1, "number"),
    "Math.ceil": ("lib.ceil", 1, 1, "number"),
    "Math.floor": ("lib.floor", 1, 1, "number"),
    "Math.max": ("lib.maximum", 0, 99, "number"),
    "Math.min": ("lib.minimum", 0, 99, "number"),
    "Math.round": ("lib.round_half_up", 1, 1, "number"),
    "Math.sign": ("lib.sign", 1, 1, "number"),
    "Math.sqrt": ("lib.sqrt", 1, 1, "number"),
    "Math.trunc": ("lib.trunc", 1, 1, "number"),
    "Number": ("js.to_number", 1, 1, "number"),
    "Number.isFinite": ("lib.is_finite", 1, 1, "boolean"),
    "Number.isInteger": ("lib.is_integer", 1, 1, "boolean"),
    "Number.isNaN": ("lib.is_nan", 1, 1, "boolean"),
    "Number.isSafeInteger": ("lib.is_safe_integer", 1, 1, "boolean"),
    "Number.parseFloat": ("lib.parse_float", 1, 1, "number"),
    "Number.parseInt": ("lib.parse_int", 1, 1, "number"),
    "Object.entries": ("lib.entries", 1, 1, "any"),
    "Object.hasOwn": ("lib.has_own", 2, 2, "boolean"),
    "Object.keys": ("lib.keys", 1, 1, "any"),
    "Object.values": ("lib.values", 1, 1, "any"),
    "String": ("js.to_string", 1, 1, "string"),
    "parseFloat": ("lib.parse_float", 1, 1, "number"),
    "parseInt": ("lib.parse_int", 1, 1, "number"),
}
CALLBACK_METHODS = {"every", "filter", "find", "findIndex", "map", "reduce", "some"}
CONSTANTS = {
    "undefined": ("js.UNDEFINED", "any"),
    "NaN": ("js.NAN", "number"),
    "Infinity": ("js.INFINITY", "number"),
}
ARITHMETIC = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "%": "remainder"}
FACT_READERS = {
    "present": ("require_field", "any"),
    "non-null": ("require_non_null", "any"),
    "decimal": ("require_number", "number"),
    "number": ("require_strict_number", "number"),
}
# The functions of `skillrt.expressions.guard` that generated code imports by name.
READER_NAMES = tuple(
    """
    as_array as_double as_number as_string require_defined require_field require_non_null
    require_number require_strict_number
    """.split()
)
# Names that mean something in a generated function, or that strict JavaScript reserves.
RESERVED_NAMES = frozenset(
    """
    payload context leaf js lib facts all any bool enumerate float isinstance len next str eval
    arguments
    """.split()
).union(READER_NAMES)
