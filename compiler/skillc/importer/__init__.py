"""Converts prose skills to skills with a manifest, deterministically and without a model.

`discovery` finds and reads the sources. `outline` and `structure` find the steps, `conversion`
creates the files, `suggestions` reports what the wording hints at, and `update` merges the files
into an earlier import. Nothing in this package writes to disk.
"""
