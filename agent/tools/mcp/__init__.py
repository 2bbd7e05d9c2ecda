"""Tools from MCP servers. The SDK is slow to import, so only `link` and its parts use it, once a server starts."""
