"""What the MCP specification says: its revisions, constants, clauses and message shapes."""
