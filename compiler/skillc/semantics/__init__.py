"""Resolves a parsed manifest into the model, and checks it."""
