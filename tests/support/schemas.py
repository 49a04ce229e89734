"""Short ways to write the schema of a tool."""

STRING = {"type": "string"}
INTEGER = {"type": "integer"}
NULL = {"type": "null"}


def of(**properties):
    """The schema of an object with these properties."""
    return {"type": "object", "properties": properties}
