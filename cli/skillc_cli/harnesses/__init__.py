"""Integration with agent harnesses: installing skills, the MCP server and hooks, and the hooks."""
