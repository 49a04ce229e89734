"""A small server on a Python framework. Usage: serve.py FRAMEWORK WIRING PORT."""

import sys

import uvicorn

FRAMEWORK = sys.argv[1]
WIRING = sys.argv[2]
PORT = int(sys.argv[3])
STATELESS = WIRING == "stateless"


def lookup(key: str) -> str:
    """Read a note."""
    return "Done."


def erase() -> str:
    """Delete every note."""
    return "Done."


def review(topic: str) -> str:
    """Review a note."""
    return f"Review {topic}."


def with_content(server):
    server.tool()(lookup)
    server.tool()(erase)
    server.prompt()(review)
    server.resource("notes://welcome", name="welcome")(lambda: "Welcome.")
    return server


def serve(app):
    uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="critical")


def mcp():
    from mcp.server.fastmcp import FastMCP

    server = with_content(FastMCP("notes", stateless_http=STATELESS))
    serve(server.sse_app() if WIRING == "sse" else server.streamable_http_app())


def mcp2():
    from mcp.server.mcpserver import MCPServer

    serve(with_content(MCPServer("notes")).sse_app())


def fastmcp():
    from fastmcp import FastMCP

    server = with_content(FastMCP("notes"))
    serve(server.http_app(transport="sse") if WIRING == "sse" else server.http_app(stateless_http=STATELESS))


def fastapi_mcp():
    from fastapi import FastAPI
    from fastapi_mcp import FastApiMCP

    app = FastAPI(title="notes")
    app.get("/notes/{key}")(lookup)
    app.delete("/notes")(erase)
    server = FastApiMCP(app)
    if WIRING == "sse":
        server.mount_sse()
    else:
        server.mount_http()
    serve(app)


def gradio():
    import gradio as gr

    with gr.Blocks(title="notes", analytics_enabled=False) as blocks:
        gr.api(lookup)
        gr.api(erase)
    blocks.launch(server_name="127.0.0.1", server_port=PORT, mcp_server=True, quiet=True)


def django():
    from django.conf import settings
    from django.core.asgi import get_asgi_application

    settings.configure(
        SECRET_KEY="notes",
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF="mcp_server.urls",
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "rest_framework", "mcp_server"],
        SESSION_ENGINE="django.contrib.sessions.backends.cache",
        DJANGO_MCP_GLOBAL_SERVER_CONFIG={"name": "notes", "stateless": STATELESS},
    )
    app = get_asgi_application()
    from mcp_server import mcp_server

    with_content(mcp_server)
    serve(app)


globals()[FRAMEWORK]()
