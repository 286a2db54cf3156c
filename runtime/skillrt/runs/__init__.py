"""Durable runs: the engine, the effects and the store, put together."""
