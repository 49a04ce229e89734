"""A registry that fails for a while, or serves pages that are wrong."""

import pytest

from checks.errors import RollcallError
from mcp_rollcall.demo.loopback import Response, as_json, as_page
from mcp_rollcall.demo.registry import Registry, entry
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.registry import A, walk

ENTRIES = [entry(f"n.s/{n}", [A]) for n in range(250)]
SECOND = "after:1.0.0+200"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("scanner.sources.backoff.FIRST_PAUSE_SECONDS", 0.001)
    monkeypatch.setattr("scanner.sources.backoff.LONGEST_PAUSE_SECONDS", 0.01)


def troubled(world, troubles, entries=ENTRIES):
    """A registry that gives these replies first; None stands for its own."""
    registry = Registry(entries)
    troubles = iter(troubles)
    return world.add("reg", lambda request: next(troubles, None) or registry(request), "", whole_host=True)


@pytest.mark.parametrize(
    "troubles",
    [
        [as_page(503)] * 12,
        [None, *[as_page(503)] * 12],
        [None, as_page(403)],
        [None, as_page(404)],
        [None, as_page(200)],
        [None, Response(302, headers={"location": "http://status.localhost:9/"})],
        [None, as_json({"error": "try later"})],
        [as_json({"servers": []})],
        [None, as_json({"servers": [], "metadata": {"count": 0}})],
        [None, as_json({"servers": None, "metadata": {"nextCursor": SECOND}})],
        [None, as_json({"servers": ENTRIES[100:200]})],
        [None, as_json({"servers": ENTRIES[100:110], "metadata": {"count": 100, "nextCursor": SECOND}})],
        [None, as_json({"servers": ENTRIES[:100], "metadata": {"nextCursor": "after:1.0.0+100"}})],
    ],
)
def test_a_registrys_passing_trouble_costs_no_entry(world, troubles):
    done = walk(troubled(world, troubles), patience=60)
    assert (len(done.entries), done.incomplete) == (250, None)
    assert all("include_deleted" in request.target for request in world.requests)


def test_a_registrys_retry_after_is_obeyed_or_else_not_waited_for(world):
    walk(troubled(world, [Response(503, headers={"retry-after": "0.4"})]), patience=60)
    assert world.requests[1].arrived - world.requests[0].arrived >= 0.4
    with pytest.raises(RollcallError, match="pause of 3600 s, which is past --patience"):
        walk(troubled(world, [Response(429, headers={"retry-after": "3600"})]), patience=60)


def test_a_page_that_stays_empty_leaves_the_listing_incomplete(world):
    done = walk(troubled(world, [None, as_json({"servers": [], "metadata": {"nextCursor": SECOND}})]))
    assert len(done.entries) == 150 and "stayed empty" in done.incomplete


MALFORMED = {"server": {"name": "n.s/x", "remotes": 7}}


@pytest.mark.parametrize("malformed, is_whole", [([MALFORMED], True), ([MALFORMED, None] * 15, False)])
def test_malformed_entries_are_counted(world, malformed, is_whole):
    done = walk(troubled(world, [as_json({"servers": [*malformed, *ENTRIES[:9]]})]))
    assert (len(done.entries), done.malformed) == (9, len(malformed))
    assert (done.incomplete is None) == is_whole


@pytest.mark.slow
def test_an_empty_listing_is_never_complete(world, tmp_path):
    settings = Settings(troubled(world, [], []), patience=0)
    assert run_scan(settings, tmp_path / "scan")["status"] == "suspect"
