"""The site in Chromium, opened from its files."""

import pytest

from analysis.db.view import View
from analysis.site import publish
from scanner.formats.scans import find_scans
from tests.support.browser import AXE, DESKTOP, OVERFLOWING, PHONE, SERIOUS_VIOLATIONS, chromium
from tests.support.exports import exported
from tests.support.pages import HOSTILE, broken_links, odd_series, pages_of

OFFLINE = [
    "--disable-background-networking",
    "--disable-quic",
    "--disable-gpu",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]
OPEN_ALL = "document.querySelectorAll('details').forEach(each => each.open = true)"


@pytest.fixture(scope="module")
def browser():
    with chromium(*OFFLINE) as browser:
        yield browser


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A site with an edition, errata and a lookup, from scans with hostile names."""
    home = tmp_path_factory.mktemp("odd")
    scans = find_scans([odd_series(home / "scans", 4)])
    publish(View(scans), home / "site", lookup=None, dataset_link="../dataset/README.md")
    exported(scans, home / "dataset")
    publish(View(scans[1:]), home / "site", lookup=home / "dataset", dataset_link="../dataset/README.md")
    return home / "site"


@pytest.fixture(scope="module")
def sites(demo, odd):
    return {"demo": demo[0] / "report", "odd": odd}


@pytest.fixture
def page(browser, sites):
    """A page that fails the test if it logs, raises, opens a dialog or asks for anything outside the sites."""
    folders = tuple(site.as_uri() + "/" for site in sites.values())
    faults = []

    def note_if_outside(request):
        if not request.url.startswith(folders):
            faults.append(request.url)

    with browser.new_context(viewport=PHONE, offline=True) as context:
        page = context.new_page()
        page.on("console", lambda message: faults.append(message.text))
        for event in ("pageerror", "dialog", "requestfailed"):
            page.on(event, lambda fault: faults.append(fault))
        page.on("request", note_if_outside)
        yield page
    assert faults == []


def main_pages(site):
    rules = [site / f"rules/{name}.html" for name in ("index", "discover.implemented", "origin.validated")]
    return [*site.glob("*.html"), *rules, *site.glob("editions/*/index.html")]


@pytest.mark.needs_extra_software
def test_every_page_fits_both_widths(page, sites):
    for path in (*sites["demo"].rglob("*.html"), *main_pages(sites["odd"])):
        page.goto(path.as_uri())
        page.evaluate(OPEN_ALL)
        sizes = [PHONE, DESKTOP] if page.viewport_size == PHONE else [DESKTOP, PHONE]  # resizing is slow
        for size in sizes:
            page.set_viewport_size(size)
            assert page.evaluate(OVERFLOWING) == [], (path, size)


@pytest.mark.needs_extra_software
def test_axe_finds_nothing_serious_on_a_light_phone_or_a_dark_desktop(page, sites):
    """The pages of rules are alike, so three stand for all."""
    only_there = [sites["odd"] / name for name in ("editions.html", "errata.html", "lookup.html")]
    for path in (*main_pages(sites["demo"]), *only_there):
        page.goto(path.as_uri())
        if path.name == "lookup.html":
            look_up(page, "odd.example")
        page.evaluate(OPEN_ALL)
        page.evaluate(AXE.read_text())
        for size, scheme, rules in ((PHONE, "light", None), (DESKTOP, "dark", ["color-contrast"])):
            page.set_viewport_size(size)
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(SERIOUS_VIOLATIONS, rules) == [], (path, scheme)


@pytest.mark.slow
def test_editions_link_up_and_hold_no_lookup(odd):
    pages = pages_of(odd)
    assert broken_links(pages) == set()
    assert [path for path, page in pages.items() if "script" in page.tags] == [odd / "lookup.html"]
    assert not list(odd.glob("editions/*/lookup*"))
    assert not [path for path, page in pages.items() if "img" in page.tags or "odd.example" in page.text]


@pytest.mark.needs_extra_software
def test_a_table_opens_by_keyboard_without_scripts_and_is_printed(browser, sites):
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.goto((sites["demo"] / "index.html").as_uri())
        first = page.locator("#account table")
        second = page.locator("#trend table")
        page.keyboard.press("Tab")
        assert page.locator(":focus").inner_text() == "Skip to the content"
        assert page.locator("#account .chart .wide svg").is_visible() and not first.is_visible()
        page.locator("#account summary").press("Enter")
        assert first.is_visible() and "Endpoints" not in page.locator("#trend details").inner_text()
        page.emulate_media(media="print")
        assert "2026-08-01" in second.inner_text() and not page.locator("header nav").is_visible()


@pytest.mark.needs_extra_software
def test_a_link_opens_a_folded_figure_and_each_width_shows_its_own_chart(page, sites):
    page.goto((sites["demo"] / "index.html").as_uri() + "#readiness")
    for size, shown, hidden in ((PHONE, "narrow", "wide"), (DESKTOP, "wide", "narrow")):
        page.set_viewport_size(size)
        assert page.locator(f"#readiness .{shown} svg").is_visible()
        assert not page.locator(f"#readiness .{hidden} svg").is_visible()


def look_up(page, text):
    page.get_by_text("The dataset has 10 servers").wait_for()
    page.get_by_label("Registry name, host or URL").fill(text)
    page.locator("#results a").press("Enter")
    page.get_by_role("heading", name="Timeline").wait_for()


@pytest.mark.needs_extra_software
def test_the_lookup_finds_a_server_by_url_and_shows_hostile_text_as_text(page, odd):
    page.goto((odd / "lookup.html").as_uri())
    look_up(page, "HTTPS://odd.example/mcp?key=1")
    page.reload()  # its address is a link to it
    assert page.locator("#server h2").inner_text() == HOSTILE.replace("\u202e", "\\u202e")
    timeline = page.locator("#server").inner_text()
    assert "First seen: Not ready" in timeline and "Readiness: Not ready → Ready (awaits the next scan)" in timeline
    assert page.locator("img").count() == 0 and page.evaluate(OVERFLOWING) == []
    page.get_by_label("Registry name, host or URL").fill("shy")
    assert page.get_by_role("status").inner_text() == "Found 0 servers."
