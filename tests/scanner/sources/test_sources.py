"""Registries, dumps, lists and exclusion files."""

import gzip
import json

import pytest

from checks.errors import RollcallError
from mcp_rollcall.demo.loopback import Response, as_json, as_page
from mcp_rollcall.demo.registry import Registry, entry
from scanner.formats.listings import Entry, Remote
from scanner.net.conduct.guard import Guard
from scanner.optout.exclusions import read_exclusions
from scanner.sources.entries import OFFICIAL, UnknownShape, read_entry
from scanner.sources.funnel import build_funnel, draw_sample, screen_url, targets_of
from scanner.sources.target_files import read_targets
from tests.support.command import FAST, cli, one_line_error
from tests.support.handlers import on, server
from tests.support.registry import A, B, walk
from tests.support.scanning import Scanned, target_file

WHEN = "2025-09-08T23:47:09.452137971Z"
SHAPES = {
    "wrapped": entry("n.s/x", [A], WHEN),
    "july-2025": {
        "name": "n.s/x",
        "version_detail": {"version": "1.0.0", "is_latest": True, "release_date": WHEN},
        "remotes": [{"transport_type": "streamable", "url": A}],
    },
    "flat-snake": {
        **{"name": "n.s/x", "version": "1.0.0", "status": "beta", "remotes": [{"type": "streamable-http", "url": A}]},
        "_meta": {OFFICIAL: {"is_latest": True, "published_at": WHEN}},
    },
    "bijira": {
        "name": "n.s/x",
        "versionDetail": {"version": "1.0.0", "releaseDate": WHEN, "remotes": [{"transport": "streamable", "url": A}]},
    },
    "sub-registry": {"server": entry("n.s/x", [A])["server"], "_meta": {"com.other/server": {"publishedAt": WHEN}}},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_known_shape_gives_the_same_entry(shape):
    remotes = (Remote(A, "streamable_http", False),)
    assert read_entry(SHAPES[shape]) == Entry(
        "n.s/x", "1.0.0", "active", True, "2025-09-08T23:47:09.452137+00:00", remotes
    )


@pytest.mark.parametrize("raw", [{"item": {"name": "x"}}, {"name": "x"}, {"name": "x", "remotes": {"url": A}}, 7])
def test_an_unknown_shape_is_an_error(raw):
    with pytest.raises(UnknownShape):
        read_entry(raw)


@pytest.mark.parametrize(
    "listed, verdict",
    [
        ("HTTPS://A.Acme.NET:443#docs", "https://a.acme.net/"),
        ("https://user:pw@b\u00fccher.net/Mcp/?q[]=1", "https://xn--bcher-kva.net/Mcp/?q[]=1"),
        ("https://[2606:4700::1]:8443/mcp", "https://[2606:4700::1]:8443/mcp"),
        ("https://{tenant}.acme.net/mcp", "placeholder"),
        ("https://acme.net/mcp/[YOUR_TOKEN]", "placeholder"),
        ("https://acme.net/<id>/mcp", "placeholder"),
        ("https://acme.net/mcp?key=%7Bkey%7D", "placeholder"),
        ("wss://acme.net", "not_http"),
        ("https://acme.net:99999/", "invalid_url"),
        ("http://2130706433/", "invalid_url"),
        ("https://api.example.com/mcp", "documentation_domain"),
        ("https://localhost:3030/mcp", "non_public_address"),
        ("http://[::ffff:10.0.0.1]/", "non_public_address"),
        ("http://printer.local/mcp", "non_public_address"),
    ],
)
def test_a_listed_url_is_normalised_or_excluded_with_its_reason(listed, verdict):
    assert str(screen_url(listed, Guard())) == verdict


def test_the_funnel_counts_each_step_from_entries_to_hosts():
    templated = entry("b.b/templated", ["https://{region}.acme.net/mcp", "https://acme.net/{key}"])
    templated["server"]["remotes"][0]["variables"] = {"region": {"default": "a"}}
    superseded = entry("a.a/one", [B])
    superseded["server"]["version"] = "0.9"
    superseded["_meta"][OFFICIAL]["isLatest"] = False
    raw = [templated, superseded, entry("a.a/one", [A, A + "/"]), entry("a.a/one", [A, A + "/"]), entry("A.a/one", [])]
    listings, funnel = build_funnel(map(read_entry, [*raw, entry("c.c/old", [B], status="deprecated")]), Guard())
    expected = {"entries": 5, "active_latest": 3, "with_remotes": 2, "remote_urls": 4, "excluded": 1}
    assert {key: count for key, count in funnel.items() if count} == expected | {
        "excluded_placeholder": 1,
        "endpoints": 2,
        "hosts": 1,
    }
    assert [(target.url, target.publisher) for target in targets_of(listings)] == [(A, "a.a"), (A + "/", "a.a")]


@pytest.mark.parametrize("order", [1, -1])
def test_a_shared_url_belongs_to_the_namespace_of_its_host_or_else_to_the_oldest_entry(order):
    squatter = entry("a.squat/x", [A, "https://x.io/"])
    early = entry("z.early/x", [A, "https://x.io/"], WHEN)
    listings, _ = build_funnel(map(read_entry, [squatter, early, entry("net.acme/x", [A])][::order]), Guard())
    assert {target.url: target.publisher for target in targets_of(listings)} == {
        A: "net.acme",
        "https://x.io/": "z.early",
    }


def test_a_sample_depends_on_its_seed_and_not_on_the_order():
    targets = targets_of(build_funnel([Entry(None, remotes=(Remote(f"{A}/{n}"),)) for n in range(100)], Guard())[0])
    assert draw_sample(targets, 10, 1) == draw_sample(targets[::-1], 10, 1) != draw_sample(targets, 10, 2)
    assert len(set(draw_sample(targets, 10, 1))) == 10


@pytest.mark.slow
def test_a_sampled_scan_probes_only_its_sample_and_reports_an_interval(world, tmp_path):
    listed = target_file(tmp_path, [world.add("host", server("dual"), f"/{n}") for n in range(30)])
    sample = ["--sample", 5, "--seed", 3]
    cli("scan", "--targets", listed, "--out", tmp_path / "scan", *sample, "--depth", "quick", *FAST)
    assert len({request.path for request in world.probes_to("host")}) == 5
    printed = cli("report", tmp_path / "scan", "--out", tmp_path / "report").stdout
    assert "5 of 5 open MCP endpoints (100.0%, 95% interval 56.6% to 100.0%)" in printed


ENTRIES = [entry(f"n.s/{n}", [A]) for n in range(200)]


def test_walk_pages_retries_and_keeps_a_base_path(world, monkeypatch):
    monkeypatch.setattr("scanner.sources.backoff.FIRST_PAUSE_SECONDS", 0.01)
    monkeypatch.setattr("scanner.sources.registry.REFETCH_SECONDS", 0.05)
    registry = Registry(ENTRIES, "/mcp-registry/v0/servers")
    troubles = iter([None, None, as_page(504), Response(429, headers={"retry-after": "0"})])
    url = world.add("reg", lambda r: next(troubles, None) or registry(r), "/mcp-registry/", whole_host=True)
    done = walk(url, 30)
    assert (len(done.entries), done.pages, done.incomplete) == (200, 3, None)
    assert world.requests[-1].target.endswith(
        "version=latest&limit=100&include_deleted=true&cursor=after%3A1.0.0%2B200"
    )


@pytest.mark.parametrize("status", [400, 422])
def test_a_registry_that_refuses_to_list_deleted_entries_is_asked_once(world, status):
    registry = Registry(ENTRIES)
    url = world.add(
        "reg", lambda r: as_page(status) if "include_deleted" in r.target else registry(r), "", whole_host=True
    )
    assert len(walk(url).entries) == 200
    assert ["include_deleted" in request.target for request in world.requests] == [True, False, False, False]


DIRECTORY_RECORDS = {
    "glama.ai": {"name": "x", "description": "A server", "url": "https://glama.ai/mcp/servers/abc"},
    "slug": {"name": "x", "slug": "x", "description": "A server", "url": "https://directory.acme.net/s/x"},
    "source_code_url": {"name": "x", "url": "https://directory.acme.net/s/x", "source_code_url": "https://git.net/x"},
    "qualifiedName": {"qualifiedName": "a/x", "homepage": "https://directory.acme.net/s/x", "remote": True},
}


@pytest.mark.parametrize("sign", DIRECTORY_RECORDS)
def test_a_directorys_page_about_a_server_is_never_taken_for_the_server(world, tmp_path, sign):
    page = {"servers": [DIRECTORY_RECORDS[sign]]}
    (tmp_path / "page.json").write_text(json.dumps(page))
    with pytest.raises(RollcallError, match=f"record of .*{sign}"):
        read_targets(tmp_path / "page.json")
    with pytest.raises(RollcallError, match=f"record of .*{sign}"):
        walk(world.add("reg", lambda _: as_json(page), "", whole_host=True))


@pytest.mark.parametrize(
    "paging",
    [
        {"next": "https://d.net/?offset=1"},
        {"pageInfo": {"hasNextPage": True}},
        {"pagination": {"currentPage": 1, "totalPages": 2}},
    ],
)
def test_a_directory_that_names_the_endpoint_is_read_and_its_missing_page_is_noticed(world, tmp_path, paging):
    about = {"name": "x", "slug": "x", "url": "https://directory.acme.net/s/x"}
    page = {"servers": [about | {"remotes": [{"url_direct": A}]}, about | {"mcpUrl": B}]} | paging
    (tmp_path / "page.json").write_text(json.dumps([page]))
    entries, incomplete, _ = read_targets(tmp_path / "page.json")
    assert [remote.url for each in entries for remote in each.remotes] == [A, B]
    assert "points to a further one" in incomplete
    del page["servers"][1]
    assert "points to a further one" in walk(world.add("reg", lambda _: as_json(page), "", whole_host=True)).incomplete


def test_a_walk_cut_short_is_never_complete(world):
    url = world.add("reg", on("GET", Registry(ENTRIES), lambda _: as_page(500), times=1), "", whole_host=True)
    with pytest.raises(RollcallError, match="incomplete after 1 pages"):
        walk(url)


@pytest.mark.parametrize(
    "answer, cause",
    [
        (as_json({"data": []}), "no list of servers"),
        (as_page(401), "--registry-header"),
        (Response(302, headers={"location": "http://127.0.0.2:9/"}), "redirects to"),
    ],
)
def test_a_registry_that_cannot_be_walked(world, answer, cause):
    with pytest.raises(RollcallError, match=cause):
        walk(world.add("reg", lambda _: answer, "", whole_host=True))


@pytest.mark.slow
def test_a_repeated_cursor_makes_a_partial_scan_and_credentials_stay_with_the_registry(world, tmp_path):
    secret = "s3cret-registry-key"
    out = tmp_path / "out"
    page = {"servers": [entry("n.s/x", [world.add("one", server())])], "metadata": {"nextCursor": "same"}}
    url = world.add(
        "reg",
        lambda r: as_json(page) if r.headers.get("x-api-key") == secret else as_page(401),
        f"/?tenant={secret}",
        whole_host=True,
    )
    flags = ("--registry-header", f"X-API-Key: {secret}", "--patience", "1", *FAST)
    done = cli("scan", "--registry", url, "--out", out, *flags, expect=1)
    scanned = Scanned(out)
    assert (scanned.manifest["status"], scanned.manifest["funnel"]["entries"]) == ("partial", 1)
    assert secret not in done.stdout + done.stderr + json.dumps(scanned.manifest) + str(world.to("one"))
    assert "--allow-partial" in one_line_error("report", out, "--out", tmp_path / "report")
    cli("report", out, "--out", tmp_path / "report", "--allow-partial")
    assert "Partial scan" in (tmp_path / "report/index.html").read_text()


def test_targets_prints_the_funnel_and_resolves_nothing(tmp_path):
    (tmp_path / "dump.json").write_text(json.dumps({"servers": [entry("n.s/x", [A, B, "http://10.0.0.1/"])]}))
    funnel = json.loads(cli("targets", "--targets", tmp_path / "dump.json", "--json").stdout)
    assert (funnel["endpoints"], funnel["excluded_non_public_address"]) == (2, 1)


LAYOUTS = {
    "text": f"# my list\n{A}\n\n  {B}  # second\n",
    "quoted": f'URL\n"{A}"\n"{B}"',
    "csv": f'name,url\nCaf\u00e9,{A}\n"Two\nlines","{B}"\n',
    "semicolons": f"sep=;\nServers to scan, 2026;;\n;;\nName; Remote URL ;Note\nCaf\u00e9;{A};\n;;\n# later\nb;{B};x\n",
    "titled": f'Targets\nExported from https://registry.acme.net today\nname,url\na,{A}\nb,"{B}"\n',
    "tsv": f"Url\tnote\n{A}\tone\n{B}\n",
    "json": json.dumps([A, {"URL": B}], indent=2),
    "json-lines": f"{json.dumps(entry('n.s/x', [A]))}\n\n// second\n{json.dumps({'url': B})}\n",
    "pages": json.dumps({"servers": [entry("n.s/x", [A])], "metadata": {"nextCursor": "1"}})
    + json.dumps({"servers": [entry("n.s/y", [B])]}),
}
SAVINGS = {
    "plain": str.encode,
    "bom-crlf": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16-no-bom": lambda text: text.encode("utf-16-be"),
    "cp1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode("utf-16")),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_target_files_as_people_save_them(tmp_path, layout, saving):
    (tmp_path / "list").write_bytes(SAVINGS[saving](LAYOUTS[layout]))
    entries, incomplete, _ = read_targets(tmp_path / "list")
    assert ([remote.url for each in entries for remote in each.remotes], incomplete) == ([A, B], None)


@pytest.mark.parametrize(
    "content, message",
    [
        (f"{A}\nsee the wiki\n", "line 2: .* is not one URL"),
        (f"{A},my server\n", "line 1: .* is not one URL"),
        (f"name,url\nb,{B}\n", "line 2: 3 cells under 2 columns"),
        (f'name,url\n"a,{A}\nb,{A}\n', "a quotation mark"),
        (f'{{"url": 1}}\n"{A}"\n', "line 1: the url is not text"),
        (f'{{"url": "{A}"}}\n{{"url": ', "line 2: this is not valid JSON"),
        ('{"results": []}', 'line 1: .* keys \\["results"\\]'),
        ("PK\x03\x04", "save it as CSV"),
    ],
)
def test_a_target_file_that_cannot_be_read_says_where_and_why(tmp_path, content, message):
    (tmp_path / "list.csv").write_text(content)
    with pytest.raises(RollcallError, match=f"list.csv.*{message}"):
        read_targets(tmp_path / "list.csv")


@pytest.mark.parametrize(
    "content",
    [
        "# asked by mail\n*.Acme.NET.\n10.1.2.3/8  # the lab\nmcp.other.net:8443/\n",
        "Opt-outs\n\nHOST;Reason\nacme.net;mail\n10.0.0.0/8;lab\nmcp.other.net;\n",
        "domain,cidr,note\nacme.net,10.0.0.0/8,\nmcp.other.net,,x\n",
        "https://acme.net/mcp,10.0.0.0/8 https://mcp.other.net/a,b\n",
        "https://acme.net/mcp; 10.0.0.0/8;https://mcp.other.net/mcp\n",
        '["acme.net", "10.0.0.0/8", {"host": "mcp.other.net", "why": "mail"}]',
        '{"domains": ["acme.net"], "cidrs": ["10.0.0.0/8"], "hosts": ["mcp.other.net"]}',
    ],
)
@pytest.mark.parametrize("saving", ["plain", "bom-crlf", "gzip"])
def test_exclusion_files_as_people_save_them(tmp_path, content, saving):
    (tmp_path / "exclude").write_bytes(SAVINGS[saving](content))
    expected = ["acme.net", "10.0.0.0/8", "mcp.other.net"]
    if "://" in content:
        last_path = content.strip().rpartition("/")[2]
        expected = ["https://acme.net/mcp/*", "10.0.0.0/8", f"https://mcp.other.net/{last_path}/*"]
    assert read_exclusions(tmp_path / "exclude") == expected


@pytest.mark.parametrize("line", ["10.0.0.0/33", "acme net", "300.1.1.1", "ops@acme.net"])
def test_a_bad_exclusion_is_an_error_that_names_its_line(tmp_path, line):
    (tmp_path / "exclude").write_text(f"acme.net\n{line}\n")
    with pytest.raises(RollcallError, match="line 2"):
        read_exclusions(tmp_path / "exclude")
