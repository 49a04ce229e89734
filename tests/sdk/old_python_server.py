"""A server on Python `mcp` 1.9.3, which one wrong request ends. Usage: old_python_server.py WIRING. Prints its port."""

import socket
import sys

import uvicorn
from mcp.server.fastmcp import FastMCP

app = FastMCP("notes", log_level="CRITICAL", stateless_http=sys.argv[1] == "stateless")


@app.tool(description="Read a note.")
def lookup(key: str) -> str:
    return key


@app.resource("notes://welcome")
def welcome() -> str:
    return "Welcome."


@app.prompt()
def review(topic: str) -> str:
    return f"Review {topic}."


# With these two declared, a full check would send invalid parameters.
@app._mcp_server.set_logging_level()
async def set_level(level):
    pass


@app._mcp_server.completion()
async def complete(reference, argument):
    pass


listener = socket.create_server(("127.0.0.1", 0))
print(listener.getsockname()[1], flush=True)
uvicorn.Server(uvicorn.Config(app.streamable_http_app(), log_level="critical")).run([listener])
