"""Every command reads WHO alike, and an opt-out covers what was asked and no more."""

import json
import shutil
from types import SimpleNamespace

import polars as pl
import pytest

from checks.observation.transcript import Depth
from checks.parse.url import parse_url
from mcp_rollcall.demo.loopback import Response, as_page
from mcp_rollcall.demo.registry import Registry, entry
from mcp_rollcall.routines.forget import forget
from mcp_rollcall.routines.who import Directory
from scanner.formats.listings import endpoint_id
from scanner.formats.scans import find_scans
from scanner.optout.exclusions import as_exclusions, normal_exclusion, warn_of_incomplete_exclusions
from scanner.optout.redaction import Redactor
from scanner.optout.selector import selectors_of_url
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.command import cli
from tests.support.exports import exported
from tests.support.files import files_naming, flip
from tests.support.handlers import redirect_to, server
from tests.support.histories import write
from tests.support.scanning import Scanned
from tests.support.world import LOOPBACK, World

URLS = {
    "alice": "https://gw.net/alice/mcp",
    "alice-sse": "https://gw.net/alice/sse",
    "alice2": "https://gw.net/alice2/mcp",
    "bob": "https://gw.net/mcp?tenant=bob",
    "carol": "https://gw.net/mcp?tenant=carol",
    "port": "https://gw.net:8443/x",
    "sub": "https://eu.gw.net/alice/mcp",
    "other": "https://mygw.net/alice/mcp",
}
ON_THE_HOST = "alice alice-sse alice2 bob carol port"


@pytest.mark.parametrize(
    "line, covered",
    [
        ("gw.net/alice", "alice alice-sse"),
        ("GW.net/Alice/", "alice alice-sse"),
        ("gw.net/alice/*", "alice alice-sse"),
        ("https://gw.net/alice", "alice alice-sse"),
        ("http://gw.net/alice/mcp/", "alice"),
        ("gw.net:8443/x", "port"),
        (URLS["bob"], "bob"),
        (endpoint_id(URLS["carol"]).upper(), "carol"),
        ("https://gw.net", ON_THE_HOST),
        ("gw.net", ON_THE_HOST + " sub"),
        ("net.gw/alice", ""),
        ("forget:gw.net/alice", "alice alice-sse"),
        ("forget:https://gw.net/alice/mcp", "alice"),
        ("forget:https://gw.net/", ""),
        ("forget:https://gw.net/*", ON_THE_HOST),
    ],
)
def test_a_line_covers_just_the_urls_that_it_names(line, covered):
    normal = normal_exclusion(line)
    assert normal_exclusion(normal) == normal and "tenant" not in normal
    covers = as_exclusions([normal]).covers_url
    assert [name for name, url in URLS.items() if covers(parse_url(url))] == covered.split()
    if line.startswith("forget:"):
        assert [name for name, url in URLS.items() if Redactor([normal]).covers_url(url)] == covered.split()


def test_a_url_that_leaves_others_on_its_host_draws_a_warning(caplog):
    listed = [selector for url in URLS.values() for selector in selectors_of_url(parse_url(url))]
    warn_of_incomplete_exclusions(
        map(normal_exclusion, [URLS["alice"], URLS["other"], "gw.net/alice", "https://gw.net"]), listed
    )
    assert [message.partition(" other")[0] for message in caplog.messages] == [
        f"The exclusion {URLS['alice']}/* leaves"
    ]


@pytest.mark.parametrize(
    "who, found",
    [
        ("NET.Acme/Alice/", "alice"),
        (" HTTPS://GW.net/alice/mcp/ ", "alice"),
        ("gw.net/alice/mcp?key=1", "alice"),
        ("gw.net/alice", "alice alice-sse"),
        ("https://gw.net/alice", ""),
        (URLS["bob"], "bob"),
        ("GW.NET/", ON_THE_HOST),
        ("net.acme", " ".join(URLS)),
    ],
)
def test_a_lookup_takes_the_narrowest_reading_that_matches(who, found):
    rows = [
        {
            "endpoint_id": endpoint_id(url),
            "url": url,
            "host": parse_url(url).host,
            "name": f"net.acme/{name}",
            "is": name,
        }
        for name, url in URLS.items()
    ]
    assert Directory(rows, "is").find(who) == set(found.split())


@pytest.mark.slow
def test_history_takes_any_letter_case_and_a_trailing_slash_on_scans_and_on_an_export(tmp_path):
    scan = write(tmp_path / "scans", 0, "Notes a ready", "b b ready")
    for folder in (scan, exported(find_scans([scan]), tmp_path / "export")):
        for who in ("X.Y/NOTES", "https://A.org/mcp/"):
            (found,) = json.loads(cli("history", who, folder, "--json").stdout)["servers"]
            assert found["name"] == "x.y/Notes"


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    """A gateway with tenants, a plain host, and strangers whose URLs redirect to both. It has been scanned once."""
    folder = tmp_path_factory.mktemp("scenario") / "scans"
    robots = {}
    with World() as world:
        urls = {name: world.add("gateway", server(), f"/{name}/mcp") for name in ("alice", "bob")}
        urls |= {name: world.add("gateway", server(), f"/mcp?tenant={name}") for name in ("carol", "dave")}
        urls["plain"] = world.add("plain", server(), whole_host=True)
        targets = {"to-plain": urls["plain"], "to-private": urls["plain"].replace("/mcp", "/private")}
        for name, target in (targets | {"to-alice": urls["alice"], "to-carol": urls["carol"]}).items():
            urls[name] = world.add(name, redirect_to(target))
        for host in ("gateway", "plain"):
            world.add(host, lambda _, host=host: robots.get(host) or as_page(404), "/robots.txt")
        registry = Registry([entry(f"net.{name}/server", [url]) for name, url in urls.items()])
        address = world.add("registry", registry, "", whole_host=True)

        def scan(out, **rules):
            """The names of those that were probed."""
            robots.clear()
            robots.update(
                {h: Response(body=f"User-agent: mcp-rollcall\nDisallow: {p}".encode()) for h, p in rules.items()}
            )
            run_scan(Settings(address, depth=Depth.QUICK, host_rate=0, allow_network=(LOOPBACK,)), out)
            rows = Scanned(out).rows
            return {name for name, url in urls.items() if url in rows and rows[url]["access"] == "open"}

        assert scan(folder / "1") == urls.keys()
        yield SimpleNamespace(folder=folder, urls=urls, scan=scan, world=world, everyone=set(urls))


@pytest.fixture
def scans(scenario, tmp_path):
    return shutil.copytree(scenario.folder, tmp_path / "scans")


def published(scenario, scans):
    """The names of those that an export of all the scans has any row of."""
    out = exported(find_scans([scans]), scans.parent / "export")
    ids = {id_ for name in ("endpoints", "tools") for id_ in pl.read_parquet(out / f"{name}.parquet")["endpoint_id"]}
    return {name for name, url in scenario.urls.items() if endpoint_id(url) in ids}


@pytest.mark.slow
@pytest.mark.parametrize(
    "who, gone",
    [
        ("gateway.localhost/alice", {"alice", "to-alice"}),
        ("{carol}", {"carol", "to-carol"}),
        ("{id}", {"carol", "to-carol"}),
    ],
)
def test_forgetting_one_tenant_leaves_the_others(scenario, scans, who, gone):
    who = who.format(carol=scenario.urls["carol"], id=endpoint_id(scenario.urls["carol"]))
    assert not forget([who], scans, for_real=True).problems
    assert scenario.scan(scans / "2") == published(scenario, scans) == scenario.everyone - gone
    assert files_naming("/alice" if "alice" in gone else "tenant=carol", scans) <= {"exclude.txt"}


@pytest.mark.slow
def test_damage_to_raw_holds_up_no_opt_out(scenario, scans, caplog):
    (scans / "exclude.txt").write_text("gateway.localhost/bob")
    flip(scans / "1/raw/visits/000001.jsonl.gz")
    assert published(scenario, scans) == scenario.everyone - {"bob"} and "cannot be followed" in caplog.text


@pytest.mark.slow
def test_robots_txt_bars_only_the_paths_that_it_names_also_once_it_cannot_be_read(scenario, scans):
    rest = scenario.everyone - {"alice", "to-alice", "to-private"}
    assert scenario.scan(scans / "2", gateway="/alice/", plain="/private") == published(scenario, scans) == rest
    assert scenario.scan(scans / "3") == published(scenario, scans) == rest
    assert scenario.scan(scans / "4", gateway="", plain="") == published(scenario, scans) == scenario.everyone


@pytest.mark.slow
@pytest.mark.parametrize(
    "line, gone",
    [
        ("plain.localhost", {"plain", "to-plain", "to-private"}),
        ("gateway.localhost/alice", {"alice", "to-alice"}),
        ("to-plain.localhost", {"to-plain"}),
        ("net.alice/server", {"alice", "to-alice"}),
    ],
)
def test_an_exclusion_holds_behind_a_redirect_in_past_scans_and_in_the_next(scenario, scans, line, gone):
    (scans / "exclude.txt").write_text(line)
    assert published(scenario, scans) == scenario.everyone - gone
    scenario.world.requests.clear()
    assert scenario.scan(scans / "2") == scenario.everyone - gone
    assert not [request for request in scenario.world.requests if f"{request.host}{request.path}".startswith(line)]
