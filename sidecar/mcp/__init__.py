"""The MCP server and proxy: thin clients of a running sidecar."""
