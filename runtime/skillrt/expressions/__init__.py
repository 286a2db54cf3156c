"""Support for the guard functions in generated code."""
