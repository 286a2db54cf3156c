"""Generates the files of a package from the model."""
