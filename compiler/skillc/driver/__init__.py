"""Builds packages: schedules the phases, and writes their output."""
