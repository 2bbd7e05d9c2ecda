"""Tools from MCP servers. The SDK is slow to import, so only `link` uses it, and only once a server starts."""
