"""Start servers on the official SDKs, and nginx before them."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import httpx

from tests.support.command import wait_for
from tests.support.files import ROOT

PYTHON = str(ROOT / "tests/sdk/python_server.py")
TYPESCRIPT = str(ROOT / "tests/sdk/typescript_server.mjs")
COMMANDS = {
    "python-2": [sys.executable, PYTHON],
    "python-1": [str(ROOT / ".venv-mcp1/bin/python"), PYTHON],
    "python-1.9": [str(ROOT / ".venv-mcp19/bin/python"), str(ROOT / "tests/sdk/old_python_server.py")],
    "typescript-1": ["node", TYPESCRIPT, "1"],
    "typescript-2": ["node", TYPESCRIPT, "2"],
}
HELLO = {"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "neighbour", "version": "1"}}


@contextmanager
def running(family, wiring, tool_log=""):
    """Start a server, and yield its URL. For stdio, only yield its command."""
    command = [*COMMANDS[family], wiring, str(tool_log)]
    if wiring == "stdio":
        yield command
        return
    if wiring == "sse":
        path = "sse"
    elif family == "python-1.9":
        path = "mcp/"
    else:
        path = "mcp"
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}/{path}"
        finally:
            process.kill()


def still_serves(url):
    """Whether another client would be answered now."""
    with httpx.Client(timeout=30, trust_env=False) as client:
        if url.endswith("/sse"):
            with client.stream("GET", url) as stream:
                return "endpoint" in next(stream.iter_lines())
        message = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": HELLO}
        reply = client.post(url, json=message, headers={"accept": "application/json, text/event-stream"})
        return "serverInfo" in reply.text or "-32022" in reply.text or reply.status_code == 401


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def nginx(folder, http_block, port):
    """Run nginx with these directives and otherwise its own defaults. It yields once nginx listens on the port."""
    paths = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    settings = folder / "nginx.conf"
    settings.write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
        f"http {{ access_log {folder}/access.log; {paths}\n{http_block}\n}}\n"
    )

    def listens():
        assert process.poll() is None, (folder / "error.log").read_text()
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(["/usr/sbin/nginx", "-c", settings, "-e", folder / "error.log"]) as process:
        try:
            wait_for(listens)
            yield
        finally:
            process.kill()
