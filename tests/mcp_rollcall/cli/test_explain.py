"""`explain` shows the evidence, and its curl line draws the same reply."""

import json
import os
import re
import subprocess
from types import SimpleNamespace

import pytest

from checks.errors import RollcallError
from mcp_rollcall.demo.flaws import flawed_server
from mcp_rollcall.demo.loopback import as_page
from mcp_rollcall.demo.registry import entry
from mcp_rollcall.routines.explain import explain
from scanner.formats.scans import find_scans, recorded_visit
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.command import cli
from tests.support.files import ROOT
from tests.support.handlers import OPT_OUT, error, on, redirect_to, result, server
from tests.support.scanning import Scanned
from tests.support.world import LOOPBACK, World

KEY = "k3y-0123456789"
HOSTILE = "'; touch pwned; echo '\"$(touch pwned)`touch pwned`\n touch pwned \x1b[31m\u202e"
HOSTILE_PATH = "/';touch${IFS}pwned;'$(touch%20pwned)[1-2]"


def with_hostile_cursor(request):
    if "cursor" in request.message.get("params", {}):
        return error(request, -32602, HOSTILE)
    return result(request, {"tools": [], "nextCursor": HOSTILE})


# the server, and the rule that it fails
SERVERS = {
    "modern": (server("modern", "header.method-mismatch"), "header.method-mismatch"),
    "stateful": (server("stateful", "tools.shape"), "tools.shape"),
    "sse": (server("sse", "tools.shape"), "tools.shape"),
    "wall": (flawed_server("wall", ["auth.pkce"]), "auth.pkce"),
    "hostile": (on("tools/list", with_hostile_cursor), "page.cursor-works"),
    "keyed": (server("modern", "cache.ttl"), "cache.ttl"),
    "moved": (redirect_to(HOSTILE_PATH), "cache.ttl"),
}


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    """One scan of SERVERS, a dead server and one that opts out, which all go on running."""
    folder = tmp_path_factory.mktemp("explained")
    with World() as world:
        urls = {name: world.add("127.0.0.1", handler, f"/{name}") for name, (handler, _) in SERVERS.items()}
        urls["keyed"] += f"?mode=fast&ref={KEY}"
        urls["gone"] = world.add("gone", lambda _: as_page(410, "Gone for good"))
        urls["shy"] = world.add("shy", server())
        world.add("shy", lambda _: OPT_OUT, "/robots.txt")
        moved = server("modern", "cache.ttl")
        world.add("127.0.0.1", lambda r: (moved if "pwned" in r.path else SERVERS["wall"][0])(r), whole_host=True)
        (folder / "list.json").write_text(json.dumps([entry(f"net.acme/{n}", [url]) for n, url in urls.items()]))
        run_scan(
            Settings(targets=folder / "list.json", host_rate=0, allow_network=(LOOPBACK,), timeout=3), folder / "scan"
        )
        yield SimpleNamespace(
            world=world, urls=urls, scans=find_scans([folder / "scan"]), scanned=Scanned(folder / "scan")
        )


@pytest.mark.needs_extra_software
@pytest.mark.parametrize("name", SERVERS)
def test_the_curl_line_draws_the_recorded_reply_and_runs_nothing_else(scenario, tmp_path, name):
    rule = SERVERS[name][1]
    row = scenario.scanned.rows[scenario.urls[name]]
    lines = list(explain(f"net.acme/{name}", scenario.scans, rule))
    assert any(line.startswith(f"{rule} (") and line.endswith(": fail") for line in lines)
    assert any("Clause: https://modelcontextprotocol.io/" in line for line in lines)
    assert KEY not in "".join(lines) and lines[-1].isprintable()
    env = {"PATH": os.environ["PATH"], "SECRET2": KEY, "TMPDIR": str(tmp_path)}
    scenario.world.requests.clear()
    printed = subprocess.run(["sh", "-c", lines[-1]], cwd=tmp_path, env=env, capture_output=True, timeout=60).stdout
    place = scenario.scanned.findings(scenario.urls[name])[rule]["exchange"]
    recorded = recorded_visit(scenario.scans[0], row["endpoint_id"]).transcript.exchanges[place]
    assert printed.startswith(b"HTTP/1.1 %d" % recorded.status)
    assert (recorded.relayed or [recorded.body])[-1] in printed
    assert (recorded.sent, recorded.url.partition("?")[0]) in [
        (request.message, f"http://{request.headers['host']}{request.path}") for request in scenario.world.requests
    ]
    assert not (tmp_path / "pwned").exists() and not SERVERS["stateful"][0].sessions


def test_without_a_rule_it_explains_access_and_readiness(scenario):
    text = "\n".join(explain(scenario.urls["stateful"], scenario.scans))
    assert "Access: open (answered)" in text and "Readiness for 2026-07-28: not ready." in text
    assert re.search(r"discover.implemented \(readiness\): fail\n.*\n.*Seen: discover drew HTTP 400.*\n.*Clause", text)
    assert "See exchange 1 above." in text and text.endswith("explains: tools.shape.")
    assert "Gone for good" in "\n".join(explain("gone.localhost", scenario.scans))
    shy = "\n".join(explain("SHY.localhost", scenario.scans))
    assert "robots.txt: Disallow: /" in shy and "curl" not in shy
    assert "was not sent" in shy and "> POST" not in shy


def test_who_is_a_url_a_host_a_name_or_an_id(scenario):
    url = scenario.urls["keyed"]
    id_ = scenario.scanned.rows[url]["endpoint_id"]
    bare = url.partition("?")[0]
    for who in (url, bare, bare.removeprefix("http://"), "net.acme/keyed", id_):
        assert [line for line in explain(who, scenario.scans) if "(endpoint " in line] == [
            f"{bare}?[hidden] (endpoint {id_})"
        ]
    assert sum("(endpoint " in line for line in explain("127.0.0.1", scenario.scans)) == len(SERVERS)


@pytest.mark.parametrize(
    "who, rule, cause", [("nobody.net", None, "no endpoint nobody.net"), ("net.acme/sse", "cache.tl", "mean cache.ttl")]
)
def test_a_mistake_is_named(scenario, who, rule, cause):
    with pytest.raises(RollcallError, match=cause):
        list(explain(who, scenario.scans, rule))


def test_a_servers_text_stays_text_in_the_terminal(scenario):
    printed = cli("explain", "net.acme/hostile", scenario.scans[0].folder, "--rule", "page.cursor-works").stdout
    assert "pwned" in printed and all(map(str.isprintable, printed.splitlines()))


def test_a_scan_of_format_1_is_explained_without_a_regrade():
    scans = find_scans([ROOT / "tests/fixtures/format-1"])
    url = Scanned(scans[0].folder).table("endpoints").filter(access="auth_required")["url"].item()
    assert "  < HTTP 401" in "\n".join(explain(url, scans))
