"""How to install and start each stack."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

SERVERS = Path(__file__).parent / "servers"
TMCP = "@tmcp/adapter-zod@0.1.7 zod @hono/node-server"
PACKAGES = {
    "go-sdk": "pip mcp-grafana==2.1.1",
    "k8s": "npm kubernetes-mcp-server-linux-amd64@0.0.67",
    "mcp-go": "pip mcp-grafana==1.6.3",
    "mcp-go0": "pip mcp-grafana==1.0.0",
    "csharp1": "npm @azure/mcp-linux-x64@2.0.5",
    "csharp2": "pip msmcp-azure==3.0.0",
    "rmcp": "pip dcc-mcp-server==0.20.49",
    "toolbox": "pip toolbox-server==1.15.0",
    "mcp19": "pip mcp==1.9.4 pydantic<2.12 anyio==4.16.0",  # with which any DELETE would end the server
    "mcp2": "pip mcp==2.4.1",
    "ts-old": "npm @modelcontextprotocol/sdk@1.12.3 zod@3",
    "ts2": "npm @modelcontextprotocol/server@2.6.0 @modelcontextprotocol/node@2.1.2 zod",
    "fastmcp2": "pip fastmcp==2.14.7 mcp==1.30.0",
    "fastmcp3": "pip fastmcp==3.4.16 mcp==1.30.0",
    "fastmcp4": "pip fastmcp==4.2.10 mcp==2.4.1",
    "fastapi-mcp": "pip fastapi-mcp==0.4.0 mcp==1.30.0",
    "django": "pip django-mcp-server==0.5.7 mcp==1.30.0",
    "gradio": "pip gradio[mcp]==6.34.0 mcp==1.30.0",
    "mcp-lite": "npm mcp-lite@0.10.0 @hono/node-server",
    "tmcp119": f"npm tmcp@1.19.4 @tmcp/transport-http@0.8.6 {TMCP}",
    "tmcp120": f"npm tmcp@1.20.1 @tmcp/transport-http@0.9.1 @tmcp/transport-sse@0.6.0 {TMCP}",
    "fastmcp-ts": "npm fastmcp@4.20.16 zod",
    "hono": "npm @hono/mcp@0.3.5 @modelcontextprotocol/sdk@1.32.3 hono hono-rate-limiter @hono/node-server zod",
    "supergateway": "npm supergateway@4.0.0 zod@4",
}
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "GRAFANA_USAGE_STATS": "disabled",
    "AZURE_MCP_COLLECT_TELEMETRY": "false",
    "GRADIO_ANALYTICS_ENABLED": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "FASTMCP_CHECK_FOR_UPDATES": "off",
}

GRAFANA = "bin/mcp-grafana -address 127.0.0.1:$PORT -t"
KUBERNETES = (
    "node_modules/kubernetes-mcp-server-linux-amd64/bin/kubernetes-mcp-server-linux-amd64 "
    "--bind-address 127.0.0.1 --port $PORT --kubeconfig kubeconfig.yaml --toolsets config"
)
AZURE = "server start --transport http --dangerously-disable-http-incoming-auth --namespace subscription"
TOOLBOX = "bin/toolbox-server --config toolbox.yaml --port $PORT --disable-version-check --disable-reload"
GATEWAY = "node_modules/.bin/supergateway --stdio 'node serve.mjs stdio' --port $PORT --outputTransport"
ALL_WIRINGS = ("stateless", "stateful", "sse")


def _wired(packages, command, wirings=ALL_WIRINGS, under=""):
    """The entries of STACKS for one command with each wiring. With `under`, the endpoints are below that path."""
    stacks = {}
    for wiring in wirings:
        if wiring == "sse":
            path = f"{under}/sse"
        elif under:
            path = f"{under}/"
        else:
            path = "/mcp"
        stacks[f"{packages}.{wiring}"] = (f"{command} {wiring} $PORT", path)
    return stacks


# packages.wiring: the command, which runs in the packages' folder, and the endpoint's path
STACKS = {
    "go-sdk.stateless": (f"{GRAFANA} streamable-http -enabled-tools search", "/mcp"),
    "go-sdk.sse": (f"{GRAFANA} sse -enabled-tools search", "/sse"),
    "k8s.stateful": (KUBERNETES, "/mcp"),
    "k8s.stateless": (f"{KUBERNETES} --stateless", "/mcp"),
    "mcp-go.stateless": (f"{GRAFANA} streamable-http -enabled-tools search -disable-proxied", "/mcp"),
    "mcp-go.stateful": (f"{GRAFANA} streamable-http -enabled-tools search,proxied", "/mcp"),
    "mcp-go.sse": (f"{GRAFANA} sse -enabled-tools search", "/sse"),
    "mcp-go0.stateless": (f"{GRAFANA} streamable-http -enabled-tools search -disable-proxied", "/mcp"),
    "mcp-go0.stateful": (f"{GRAFANA} streamable-http -enabled-tools search,proxied", "/mcp"),
    "csharp1.stateful": (f"node_modules/@azure/mcp-linux-x64/dist/azmcp {AZURE}", "/"),
    "csharp1.sse": (f"node_modules/@azure/mcp-linux-x64/dist/azmcp {AZURE}", "/sse"),
    "csharp2.stateless": (f"bin/azmcp {AZURE} --disable-proxy-tools", "/"),
    "rmcp.stateless": ("bin/dcc-mcp-server --mcp-port $PORT --no-bridge --gateway-port 0 --no-log-file", "/mcp"),
    "toolbox.stateless": (TOOLBOX, "/mcp"),
    "toolbox.sse": (TOOLBOX, "/mcp/sse"),
    **_wired("mcp19", "bin/python serve.py mcp"),
    **_wired("mcp2", "bin/python serve.py mcp2", ["sse"]),
    **_wired("ts-old", "node serve.mjs early", ["guarded"]),
    **_wired("ts2", "node serve.mjs v2", ["stateful"]),
    **_wired("fastmcp2", "bin/python serve.py fastmcp", ["stateful"]),
    **_wired("fastmcp3", "bin/python serve.py fastmcp"),
    **_wired("fastmcp4", "bin/python serve.py fastmcp"),
    **_wired("fastapi-mcp", "bin/python serve.py fastapi_mcp", ["stateful", "sse"]),
    **_wired("django", "bin/python serve.py django", ["stateless", "stateful"]),
    **_wired("gradio", "bin/python serve.py gradio", ["stateless", "sse"], under="/gradio_api/mcp"),
    **_wired("mcp-lite", "node serve.mjs lite", ["stateless", "stateful"]),
    **_wired("tmcp119", "node serve.mjs tmcp", ["stateful"]),
    **_wired("tmcp120", "node serve.mjs tmcp", ["stateful", "sse"]),
    **_wired("fastmcp-ts", "node serve.mjs fastmcp"),
    **_wired("hono", "node serve.mjs hono", ["stateless", "stateful"]),
    "supergateway.stateless": (f"{GATEWAY} streamableHttp", "/mcp"),
    "supergateway.stateful": (f"{GATEWAY} streamableHttp --stateful", "/mcp"),
    "supergateway.modern": (f"{GATEWAY.replace('mjs stdio', 'mjs modern')} streamableHttp", "/mcp"),
    "supergateway.sse": (f"{GATEWAY} sse", "/sse"),
}


def install(folder, name):
    home = folder / name
    (client, *packages) = PACKAGES[name].split()
    if client == "pip":
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "-q", *packages], check=True)
    else:
        subprocess.run(["npm", "install", "--prefix", home, "--ignore-scripts", "--silent", *packages], check=True)


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"]


@contextmanager
def running(folder, stack):
    """Start a stack, and give its URL."""
    if not is_isolated():
        raise SystemExit("run other people's servers only where loopback is the one network: use `unshare -n`")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    (command, path) = STACKS[stack]
    home = folder / stack.partition(".")[0]
    shutil.copytree(SERVERS, home, dirs_exist_ok=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "PORT": str(port), **NO_TELEMETRY}
    env["ASPNETCORE_URLS"] = f"http://127.0.0.1:{port}"
    log = home / f"{stack}.log"
    with log.open("w") as out:
        process = subprocess.Popen(
            f"exec {command}",
            shell=True,
            cwd=home,
            env=env,
            stdin=subprocess.PIPE,
            stdout=out,
            stderr=out,
            process_group=0,
        )
    with process:
        try:
            while not _listens(port):
                if process.poll() is not None:
                    raise RuntimeError(f"{stack} did not start; see {log}")
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}{path}"
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def _listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
