"""Diagnostics, limits and caches: what every compiler phase uses."""
