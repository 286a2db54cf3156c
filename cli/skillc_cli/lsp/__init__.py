"""The language server: an adapter from the protocol to `skillc.editing`."""
