"""Attestations of runs, their verification against a commit, and the project policy."""
