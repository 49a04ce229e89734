"""Lists as people have them: a directory's table, a client's configuration, and the credentials in both."""

import json

import pytest

from checks.errors import RollcallError
from mcp_rollcall.demo.registry import entry
from scanner.formats.listings import Entry, ListedRemote, Remote
from scanner.formats.table_inputs import ScanInputs
from scanner.formats.tables import STORED_TABLES
from scanner.net.conduct.guard import Guard
from scanner.sources.credentials import entry_to_keep
from scanner.sources.funnel import screen_url
from scanner.sources.target_files import dump_entries, read_targets
from tests.support.command import FAST, cli
from tests.support.files import files_naming
from tests.support.handlers import server
from tests.support.registry import A
from tests.support.scanning import Scanned

SECRET = "s3cret0value0of0mine"
LOCAL = {"command": "npx", "args": ["-y", "notes", "https://notes.acme.net"], "env": {"TOKEN": SECRET}}


def read(tmp_path, content, name="list"):
    (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return read_targets(tmp_path / name)


def urls_by_name(target_file):
    return {each.name: [remote.url for remote in each.remotes] for each in target_file.entries}


@pytest.mark.parametrize(
    "content",
    [
        f"name,transport,url\nfar,http,{A}\nnear,stdio,\n",
        f"name,transport,url,stars\nnear,STDIO,https://code.acme.net/near,1\nfar,sse,{A},2\n",
        f"name,url\nfar,{A}\nnear\n",
        *(f"name;url\nfar;{A}\nnear;{cell}\n" for cell in ("N/A", "-", "\u00a0", "npx -y a.b --key k")),
        f"name,url,endpoint,repository\nfar,https://d.net/far,{A},r\nnear,https://d.net/near,,r\n",
        f"name,url,endpoint\nfar,https://d.net/far,{A}\nnear,https://d.net/near,none\n",
        f"Our\u00a0servers\u00a0: 2026\n\nName,Server\u00a0URL\nfar,{A}\nnear,\n",
        [{"name": "far", "url": A}, {"name": "near", "url": None}],
        [{"name": "far", "url": A}, {"name": "near", "transport": "stdio"}],
        *({"mcpServers": {"far": {key: A}, "near": LOCAL}} for key in ("url", "serverUrl", "httpUrl", "baseUrl")),
        {"mcpServers": {"far": {"transport": {"type": "sse", "url": A}}, "near": {}}, "theme": "dark"},
        {"mcpServers": [{"name": "far", "url": A}, {"name": "near", **LOCAL}]},
        {"inputs": [], "servers": {"far": {"type": "http", "url": A}, "near": {"type": "stdio", **LOCAL}}},
        {"editor.fontSize": 12, "mcp": {"servers": {"far": {"url": A}, "near": LOCAL}}},
        {"context_servers": {"far": {"url": A}, "near": {"command": {"path": "npx"}}}},
        {"mcp": {"far": {"type": "remote", "url": A}, "near": {"type": "local", "command": ["npx"]}}},
        {"mcpServers": {"near": LOCAL}, "projects": {"/home/me": {"mcpServers": {"far": {"url": A}}}}},
        {"far": {"url": A}, "near": LOCAL},
        f"```csv\nname,url\nfar,{A}\nnear,\n```\n",
        f'```json\n{{"mcpServers": {{"far": {{"url": "{A}"}}, "near": {{}}}}}}\n```',
        f'/* "mine */ {{\n// a "note\n"servers": {{"far": {{"url": "{A}",}}, "near": {{"args": [",]"],}}, // x\n}}}}',
    ],
)
def test_a_server_with_no_url_is_an_entry_without_remotes(tmp_path, content):
    assert urls_by_name(read(tmp_path, content)) == {"far": [A], "near": []}


@pytest.mark.parametrize("typed", ["Streamable HTTP", "streamableHttp", "http.", "\uff48\uff54\uff54\uff50"])
def test_a_transport_as_people_type_it(tmp_path, typed):
    assert read(tmp_path, [{"url": A, "type": typed}]).entries[0].remotes == (Remote(A, "streamable_http"),)


def test_a_configuration_in_toml(tmp_path):
    content = f'[mcp_servers.far]\nurl = "{A}"\nhttp_headers = {{a = "b"}}\n[mcp_servers.near]\ncommand = "npx"\n'
    found = read(tmp_path, content, "config.toml")
    assert (urls_by_name(found), found.secret_fields) == ({"far": [A], "near": []}, {"http_headers"})


def test_an_error_after_a_comment_names_its_line(tmp_path):
    with pytest.raises(RollcallError, match="line 4: this is not valid JSON"):
        read(tmp_path, '{\n/* a\nb */\n"servers" {}}')


@pytest.mark.parametrize(
    "listed, kept",
    [
        (f"https://me:{SECRET}@a.acme.net/mcp", A),
        (f"https://me@work:{SECRET}@a.acme.net/mcp", A),
        (f"{A}?api_key={SECRET}&region=eu", f"{A}?region=eu"),
        (f"{A}#access_token={SECRET}", A),
        (f"https://a.acme.net/token/{SECRET}/mcp", "https://a.acme.net/token/mcp"),
        (f"https://me:x/{SECRET}@a.acme.net/mcp", "https://...a.acme.net/mcp"),
        (f"wss://me:{SECRET}@a.acme.net/?token={SECRET}", "wss://a.acme.net/"),
        (f"me:{SECRET}@a.acme.net/mcp?key={SECRET}", "a.acme.net/mcp"),
        (f"https://{{tenant}}.acme.net/?key={SECRET}", "https://{tenant}.acme.net/"),
        (A + "?key=${API_KEY}", A + "{credential}"),
        *((same, same) for same in ("https://a.acme.net:8443/@scope/mcp?by=a@b.net#docs", "HTTPS://A.acme.net")),
    ],
)
def test_what_is_kept_of_a_url(listed, kept):
    assert entry_to_keep(Entry("a", remotes=(Remote(listed),))).remotes == (Remote(kept),)
    if isinstance(reason := screen_url(listed, Guard()), str):
        assert screen_url(kept, Guard()) == reason


def test_the_kept_entries_read_back_the_same(tmp_path):
    dumped = entry("n.s/x\0\ud800", ["https://a.acme.net/{v}"], packages=["npm"], needs_key=True)
    dumped["server"]["remotes"][0]["variables"] = {"v": {"isSecret": True, "default": "k"}}
    entries = read(tmp_path, [dumped, A, {"mcpServers": {"near": LOCAL}}]).entries
    assert read(tmp_path, dump_entries(entries).decode()).entries == entries


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["table", "configuration", "dump"])
def test_a_lists_credentials_are_never_sent_or_stored_and_its_commands_never_run(world, tmp_path, kind):
    url = world.add("far", server())
    out = tmp_path / "scans/1"
    trace = tmp_path / "ran"
    with_user = url.replace("://", f"://me:{SECRET}@")
    dumped = entry("far", [with_user])
    dumped["server"]["remotes"][0]["headers"] = [{"name": "X-Key", "value": SECRET}]
    far = {"url": f"{with_user}?apiKey={SECRET}", "headers": {"Authorization": f"Bearer {SECRET}"}}
    near = {"command": "touch", "args": [str(trace)], "env": {"KEY": SECRET}}
    content, named = {
        "table": (f"# {SECRET}\nname,url,Token,note\nfar,{with_user},{SECRET},{SECRET}\nnear,,,\n", "token, the URLs"),
        "configuration": (json.dumps({"mcpServers": {"far": far, "near": near}}), "env, headers, the URLs"),
        "dump": (json.dumps({"servers": [dumped, entry("near", [])]}), "the URLs of 1 of 2"),
    }[kind]
    (tmp_path / "list").write_text(content)
    said = cli("scan", "--targets", tmp_path / "list", "--out", out, "--depth", "quick", *FAST).stderr
    assert "skipped 1 of 2 entries with no URL" in said
    assert named in said and "never sent or stored" in said
    assert SECRET not in said + repr(world.requests)
    assert not files_naming(SECRET, out) and not trace.exists()
    assert not any("authorization" in request.headers for request in world.requests)
    scanned = Scanned(out)
    scanned.assert_row(url, access="open")
    assert (scanned.manifest["funnel"]["entries"], scanned.manifest["funnel"]["with_remotes"]) == (2, 1)
    assert scanned.table("entries")["name"].to_list() == ["far", "near"]


def test_names_that_parquet_cannot_hold_stay_apart():
    names = ["n.s/a", "n.s/a\0", "n.s/a\ud800", "n.s/a\ufffd"]
    listings = [ListedRemote(name, "1", None, None, A, None) for name in names]
    listed = ScanInputs(lambda: iter(listings), [Entry(name, "1") for name in names], ())
    for table in STORED_TABLES:
        if table.name in ("entries", "listings"):
            stored = [row["name"] for row in table.of_scan(listed)]
            assert stored == ["n.s/a", "n.s/a\\x00", "n.s/a\\ud800", "n.s/a\ufffd"]
