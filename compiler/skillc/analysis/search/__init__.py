"""The graph of every step that a run might take, built by interpreting the engine's objects."""
