"""Adapters that hold an agent framework to a skill. Each imports its framework, an extra."""
