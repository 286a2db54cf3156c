"""Support for the template functions in generated code."""
