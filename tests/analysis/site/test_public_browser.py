"""`public/` as a reader meets it: in Chromium, under a sub-path of a web server that lists no folder."""

import io
import threading
import zipfile
from contextlib import contextmanager, nullcontext
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urldefrag

import polars as pl
import pytest

from analysis.db.dataset import Dataset
from analysis.history.timeline import addresses_in
from analysis.publication import Publication
from mcp_rollcall.demo.flaws import flawed_server
from mcp_rollcall.demo.loopback import as_page
from mcp_rollcall.demo.registry import Registry, entry
from mcp_rollcall.routines.forget import forget
from mcp_rollcall.routines.mark import mark
from mcp_rollcall.routines.run import run
from mcp_rollcall.routines.who import Directory
from scanner.formats.listings import endpoint_id
from scanner.formats.scans import find_scans
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.browser import AXE, DESKTOP, OVERFLOWING, PHONE, SERIOUS_VIOLATIONS, chromium
from tests.support.files import files_naming
from tests.support.handlers import server
from tests.support.months import date_back
from tests.support.world import LOOPBACK, World

pytestmark = pytest.mark.needs_extra_software

SUB_PATH = "/some/census"
CONTACT = "census@publisher.example"
LOOPBACK_ONLY = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
# Fetches each address, and gives its status and, of a page, its links and anchors as the browser reads them.
FETCH = """addresses => Promise.all(addresses.map(async address => {
    const reply = await fetch(address, {cache: 'no-store', method: address.endsWith('.html') ? 'GET' : 'HEAD'});
    const page = new DOMParser().parseFromString(await reply.text(), 'text/html');
    const links = [...page.querySelectorAll('[href], [src]')]
        .map(each => each.getAttribute('href') ?? each.getAttribute('src'));
    const ids = [...page.querySelectorAll('[id]')].map(each => each.id);
    return [reply.status, links.map(link => new URL(link, address).href), ids];
}))"""


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def translate_path(self, path):
        return super().translate_path(path.removeprefix(SUB_PATH) if path.startswith(f"{SUB_PATH}/") else "/nothing")

    def list_directory(self, path):
        self.send_error(404)

    def log_message(self, *_):
        pass


@contextmanager
def served(folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as web:
        threading.Thread(target=web.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{web.server_port}{SUB_PATH}/"
        web.shutdown()


def scan_twice(scans):
    """Scan twice a registry that has a gateway with 59 tenants, and one server of each kind. Return their URLs."""
    with World() as world:
        urls = {f"t{n}": world.add("gateway", lambda _: as_page(401), f"/t{n}/mcp") for n in range(59)}
        urls["query"] = world.add("keyed", server(), "/Mcp/?tenant=o'neil")
        urls["flawed"] = world.add("flawed", flawed_server("modern", ["cache.ttl"]))
        urls["page"] = world.add("page", lambda _: as_page(200))
        urls |= {name: world.add(name, server("dual")) for name in ("shy", "ghost")}
        entries = [entry(f"net.{name}/server", [url]) for name, url in urls.items()]
        urls |= {"new": world.add("two", server("dual")), "old": world.add("two", server(), "/sse")}
        entries.append(entry("net.two/server", [urls["new"], urls["old"]]))
        registry = world.add("registry", Registry(entries), "", whole_host=True)
        for month in (1, 2):
            settings = Settings(registry, host_rate=0, allow_network=(LOOPBACK,), series="mine")
            run_scan(settings, scans / str(month), synthetic=True)
            date_back(scans, month)
    return urls


@pytest.fixture(scope="module")
def published(tmp_path_factory, no_charts):
    """A folder that `run` has published, served, and a page of a browser."""
    home = tmp_path_factory.mktemp("published")
    urls = scan_twice(home / "scans")
    with served(home / "public") as address:
        about = Publication(creator=("Doe, Jo",), url=address, named=True, lookup=True, contact=CONTACT)
        publish = partial(run, home, Settings(series="mine"), about, nullcontext, scan=False)
        publish()
        with chromium(*LOOPBACK_ONLY) as browser:
            page = browser.new_page(bypass_csp=True)
            yield SimpleNamespace(home=home, urls=urls, address=address, publish=publish, page=page)


def search(published, text):
    """Look a text up, and return the ids of the servers that are found."""
    page = published.page
    if "lookup.html" not in page.url:
        page.goto(f"{published.address}report/lookup.html")
    page.get_by_role("searchbox").fill("")
    page.get_by_text("The dataset has").wait_for()
    page.get_by_role("searchbox").fill(text)
    page.get_by_text("Found ").wait_for()
    return page.locator("#results a").evaluate_all("links => links.map(link => link.hash.slice(1))")


def account_of(published, name):
    assert len(search(published, published.urls[name])) == 1
    published.page.locator("#results a").click()
    published.page.get_by_role("heading", name="Timeline").wait_for()
    return published.page.locator("#server").inner_text()


def test_the_lookup_finds_what_history_finds(published):
    history = Directory(addresses_in(Dataset(find_scans([published.home / "scans"]))), "server_id")
    tenant = published.urls["t58"]
    texts = [tenant, f" {tenant}/ ", f"{tenant}?key=1#x", tenant.replace("http://gateway", "HTTPS://Gateway")]
    texts += [tenant.removeprefix("http://"), published.urls["query"], published.urls["old"], endpoint_id(tenant)]
    texts += ["gateway.localhost", "http://gateway.localhost/*", "NET.T58/server", "net.two/server", "net.two/*"]
    for text in texts:
        assert set(search(published, text)) == history.require(text), text
    assert len(search(published, tenant.replace("t58", "nobody"))) == 59
    assert "None has exactly that URL" in published.page.get_by_role("status").inner_text()


def test_the_lookup_explains_a_flawed_an_old_a_closed_and_a_non_mcp_endpoint(published):
    expected = {
        "flawed": ["Ready for 2026-07-28.", "Requirements that it fails\nCacheable results", "TypeScript"],
        "old": ["URL 2 of 2, listed as HTTP+SSE", "Not ready for", "What is in the way", "Works", "URL 1 of 2"],
        "t7": ["Needs credentials.", "--token", "only on an open server"],
        "page": ["Not MCP. It served a web page", "Next step: See that the listed URL"],
    }
    for name, texts in expected.items():
        account = account_of(published, name)
        assert [text for text in texts if text not in account] == [] and "origin." not in account, account


def test_back_returns_to_the_server_and_then_to_the_search(published):
    page = published.page
    account_of(published, "flawed")
    page.get_by_role("link", name="cache.ttl").click()
    page.wait_for_url("**/cache.ttl.html")
    page.go_back()
    page.get_by_role("heading", name="net.flawed/server").wait_for()
    page.get_by_role("searchbox").fill("gateway")
    page.go_back()
    page.go_back()
    page.locator("#server").wait_for(state="hidden")
    page.get_by_text("Found 1 server.").wait_for()
    assert page.get_by_role("searchbox").input_value() == published.urls["flawed"] and "flawed" not in page.url


def test_the_pages_around_the_report_fit_and_axe_finds_nothing_serious(published):
    for name in ("index", "dataset/index", "releases/index", "report/cite", "report/operators"):
        published.page.goto(f"{published.address}{name}.html")
        published.page.evaluate(AXE.read_text())
        for size, scheme, rules in ((PHONE, "light", None), (DESKTOP, "dark", ["color-contrast"])):
            published.page.set_viewport_size(size)
            published.page.emulate_media(color_scheme=scheme)
            assert published.page.evaluate(OVERFLOWING) + published.page.evaluate(SERIOUS_VIOLATIONS, rules) == [], (
                name,
                scheme,
            )


def walk(published):
    """Follow every link from the front page, and demand that each leads somewhere and that every page is reached."""
    published.page.goto(published.address)
    links = {f"{published.address}index.html"}
    anchors = {}
    while new := sorted({urldefrag(link).url for link in links if link.startswith("http://127")} - anchors.keys()):
        for address, (status, its_links, ids) in zip(new, published.page.evaluate(FETCH, new), strict=True):
            assert status == 200, address
            links.update(its_links)
            anchors[address] = {"", *ids}
    assert [url for url, anchor in map(urldefrag, links) if url in anchors and anchor not in anchors[url]] == []
    public = published.home / "public"
    assert {published.address + str(path.relative_to(public)) for path in public.rglob("*.html")} <= anchors.keys()
    assert f"mailto:{CONTACT}" in links and f"{published.address}dataset/endpoints.parquet" in anchors


def follow(page, *names):
    for name in names:
        with page.expect_navigation():
            page.get_by_role("link", name=name).first.click()


def assert_that_it_stands_on_its_own(published):
    """Walk the site, and then read it as a person would. Return the cited address."""
    page = published.page
    walk(published)
    finding = page.locator(".finding").inner_text()
    text, bibtex = page.locator("#cite pre").all_inner_texts()
    follow(page, "Get the data")
    with page.expect_download() as archive:
        page.get_by_role("link", name="as one zip").click()
    with zipfile.ZipFile(archive.value.path()) as files:
        (name,) = [name for name in files.namelist() if name.endswith("/endpoints.parquet")]
        assert pl.read_parquet(io.BytesIO(files.read(name))).equals(
            pl.read_parquet(published.home / "dataset/endpoints.parquet")
        )
    follow(page, "For operators")
    assert page.locator("#contact a").inner_text() == CONTACT
    cited = text.split()[-1]
    page.goto(cited)
    assert (
        cited in bibtex and page.locator(".finding").inner_text() == finding and not page.locator("#standing").count()
    )
    return cited


def notice_at(published, address):
    published.page.goto(address)
    return published.page.locator("#standing").inner_text()


def test_links_alone_reach_everything_also_after_an_exclusion_a_forget_a_void_scan_and_an_emptied_release(published):
    """This changes the published folder, so it comes last."""
    home = published.home
    scans = published.home / "scans"
    first = assert_that_it_stands_on_its_own(published)

    (scans / "exclude.txt").write_text("shy.localhost\n")
    published.publish()
    second = assert_that_it_stands_on_its_own(published)
    assert "corrected. Since it was published, servers opted out." in notice_at(
        published, first.replace("index", "blockers")
    )
    follow(published.page, "the corrected edition")
    assert published.page.url == second != first

    assert not forget(["ghost.localhost"], scans, for_real=True).problems
    assert not files_naming("ghost.localhost", home / "public") and not list(home.glob("public/**/*.zip"))
    published.publish()
    assert_that_it_stands_on_its_own(published)
    assert "were erased" in notice_at(published, second) and len(list(home.glob("public/**/*.zip"))) == 1

    (kept,) = [path.parent.name for path in home.glob("public/releases/*/*.zip")]
    mark(scans / "2", "void", "The list was wrong")
    published.publish()
    assert_that_it_stands_on_its_own(published)
    assert "withdrawn. Do not rely on it." in notice_at(published, first.replace("index", "rules/cache.ttl"))
    published.page.goto(f"{published.address}releases/{kept}/")
    assert "has a scan that was withdrawn" in published.page.locator(".notices").inner_text()

    for path in (home / "releases" / kept).iterdir():
        path.unlink()
    published.publish()
    assert_that_it_stands_on_its_own(published)
    published.page.goto(f"{published.address}releases/{kept}/")
    assert "no longer kept here" in published.page.locator(".finding").inner_text()
    follow(published.page, "The current dataset")
    assert not files_naming("ghost.localhost", home / "public") and not list(home.glob(f"public/releases/{kept}/*.zip"))
