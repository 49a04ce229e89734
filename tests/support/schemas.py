"""Short ways to write the schema of a tool."""

STRING, INTEGER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}


def of(**properties):
    return {"type": "object", "properties": properties}
