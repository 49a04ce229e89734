"""A server on the Python SDK, 1.x or 2.x. Usage: python_server.py WIRING TOOL_LOG. Prints its port."""

import socket
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import uvicorn
from mcp.types import SamplingMessage, TextContent, ToolAnnotations
from pydantic import BaseModel

WIRING = sys.argv[1]
TOOL_LOG = Path(sys.argv[2])
IS_V2 = version("mcp").startswith("2")
QUESTION = [SamplingMessage(role="user", content=TextContent(type="text", text="Summarise."))]
STATELESS = {"stateless_http": True, "json_response": IS_V2} if WIRING == "stateless" else {}

listener = socket.create_server(("127.0.0.1", 0))
origin = f"http://127.0.0.1:{listener.getsockname()[1]}"


class Consent(BaseModel):
    ok: bool = True


class NoTokenIsValid:
    async def verify_token(self, token):
        return None


def ran(name):
    with TOOL_LOG.open("a") as log:
        log.write(name + "\n")
    return "Done."


if IS_V2:
    from mcp.server.auth.settings import AuthSettings
    from mcp.server.mcpserver import Elicit, MCPServer, Resolve, Sample
    from mcp.types import CreateMessageResult

    settings = AuthSettings(issuer_url=origin, resource_server_url=origin + "/mcp") if WIRING == "auth" else None
    app = MCPServer("notes", log_level="CRITICAL", auth=settings, token_verifier=settings and NoTokenIsValid())

    def ask_model():
        return Sample(QUESTION, max_tokens=50)

    def ask_user():
        return Elicit("Go on?", Consent)

    @app.tool(description="Summarise.")
    def summarise(summary: Annotated[CreateMessageResult, Resolve(ask_model)]) -> str:
        return ran("summarise")

    @app.tool(description="Confirm.")
    def confirm(consent: Annotated[Consent, Resolve(ask_user)]) -> str:
        return ran("confirm")
else:
    from mcp.server.fastmcp import Context, FastMCP

    app = FastMCP("notes", log_level="CRITICAL", **STATELESS)

    @app.tool(description="Summarise.")
    async def summarise(context: Context) -> str:
        await context.session.create_message(QUESTION, max_tokens=50)
        return ran("summarise")

    @app.tool(description="Confirm.")
    async def confirm(context: Context) -> str:
        await context.elicit("Go on?", Consent)
        return ran("confirm")


@app.tool(description="Read a note.", annotations=ToolAnnotations(readOnlyHint=True))
def lookup(key: str) -> str:
    return ran("lookup")


@app.tool(description="Delete every note.")
def erase() -> str:
    return ran("erase")


@app.resource("notes://welcome")
def welcome() -> str:
    return "Welcome."


@app.prompt()
def review(topic: str) -> str:
    return f"Review {topic}."


if WIRING == "stdio":
    app.run()
else:
    http = app.sse_app() if WIRING == "sse" else app.streamable_http_app(**STATELESS if IS_V2 else {})
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(http, log_level="critical")).run([listener])
