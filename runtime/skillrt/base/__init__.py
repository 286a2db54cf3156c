"""Errors, JSON types, paths and secrets: what every other package uses."""
