"""Limits on what the compiler reads. `docs/reference/limits.md` states them for users."""

FILE_BYTES = 8 * 2**20
SCRIPT_DIRECTORY_BYTES = 32 * 2**20
YAML_DEPTH = 100
YAML_NODES = 1_000_000
STATES = 20_000
STATE_DEPTH = 24
REGIONS = 100
TIMER_DAYS = 3650
GUARD_CHARACTERS = 100_000
GUARD_DEPTH = 48
# Python compiles at most 20 nested loops.
TEMPLATE_DEPTH = 18
ELSE_IF_BRANCHES = 100
