"""The use cases behind commands and MCP tools. Each returns a typed result and prints nothing."""
