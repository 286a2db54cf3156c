"""Plain-text formatters for the results of operations."""
