"""The MCP server: the tools of Reactive Skills, implemented by `operations`."""
