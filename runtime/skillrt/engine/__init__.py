"""The semantics of a statechart. Nothing in this package performs I/O.

Read `chart`, `configuration`, `checks`, `actions`, `plans`, `selection` and `process` in order.
"""
