"""Enforcing a skill from inside an agent's harness. `docs/reference/hooks.md` has the rules.

An adapter (`adapters.py`) parses a harness's event into a `HookEvent`, a handler in `policy.py`
returns a `Verdict`, and the adapter formats it. No handler knows a harness by name.

A hook runs before and after every tool call, and must start about as fast as Python does. Modules
that open a run or compile regular expressions are therefore imported where they are used.
"""
