"""Real runs along the edges of the graph, which demonstrate what the verifier reports."""
