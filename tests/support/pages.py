"""Sites for the tests, and a reading of their pages that needs no browser."""

from datetime import date, timedelta
from functools import cache
from html.parser import HTMLParser
from urllib.parse import unquote, urlsplit

from analysis.db.view import View
from analysis.figures.aggregates import aggregate
from analysis.site.contents import compose
from analysis.site.results import Results
from scanner.formats.scans import find_scans
from tests.support.handmade import MODERN, endpoint, listing, september

HOSTILE = "</script><img src=x onerror=alert(1)> `x` \"'&amp; \u202e" + "x" * 90


class Markup(HTMLParser):
    """The ids, links, tags, meta properties and text of one page."""

    def __init__(self, html):
        super().__init__()
        self.ids = []
        self.links = []
        self.tags = []
        self.meta = {}
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self.tags.append(tag)
        if "id" in found:
            self.ids.append(found["id"])
        self.links += [found[name] for name in ("href", "src") if name in found]
        self.meta[found.get("property")] = found.get("content")

    def handle_data(self, data):
        self.text += data


_markup_of = cache(Markup)  # the sites of a test file have most of their pages in common


def site_of(*folders, subset=None):
    """The site about these scans, before it is rendered."""
    return compose(Results(aggregate(View(find_scans(folders), subset=subset))))


def pages_of(site):
    """The markup of each page in a site's folder, by its path."""
    return {path: _markup_of(path.read_text()) for path in site.resolve().rglob("*.html")}


def broken_links(pages):
    """Each local link that leads to no file or anchor, with the name of its page."""

    @cache
    def file_at(folder, address):
        file = (folder / unquote(address)).resolve()
        return file if file.is_file() else None

    broken = set()
    for path, page in pages.items():
        assert len(set(page.ids)) == len(page.ids), path
        folder = path.parent
        for link in map(urlsplit, set(page.links)):
            if link.scheme:
                continue
            target = file_at(folder, link.path) if link.path else path
            if target is None or (link.fragment and link.fragment not in pages[target].ids):
                broken.add((path.name, link.geturl()))
    return broken


def odd_series(folder, scans):
    """Weekly scans with hostile names, among them a quick one and a sample. The hostile server is ready in the last."""
    for week in range(scans):
        is_last = week == scans - 1
        rows = [
            endpoint(f"e{n}", f"h{n}.example", readiness="ready" if n < week / 4 else "not_ready") for n in range(9)
        ]
        state = {"readiness": "ready", **MODERN} if is_last else {"readiness": "not_ready"}
        rows.append(endpoint("odd", "odd.example", sdk_family=HOSTILE, **state))
        rows.append(endpoint("shy", "shy.example", "not_probed"))
        listings = [
            listing(HOSTILE if row["endpoint_id"] == "odd" else f"x/{row['host']}", row["endpoint_id"], 3)
            for row in rows
        ]
        options = {1: {"depth": "quick"}, 2: {"sample": 11, "seed": 1}}.get(week)
        day = str(date(2026, 8, 1) + timedelta(7 * week))
        september(folder / day, day, endpoints=rows, listings=listings, options=options, features=_features(week))
    return folder


def _features(week):
    return [{"endpoint_id": f"e{n}", "feature": "capability.logging", "present": n > week / 6} for n in range(9)]
