"""A registry behind a cache, and entries whose latest version is deleted."""

import json

import pytest
import trio
from trio.testing import MockClock

from mcp_rollcall.demo.loopback import as_json
from mcp_rollcall.demo.registry import Registry, entry
from scanner.net.conduct.guard import Guard
from scanner.net.network import Conduct
from scanner.settings import Settings
from scanner.sources.entries import OFFICIAL
from scanner.sources.funnel import build_funnel
from scanner.sources.registry import walk_registry
from scanner.sources.source import read_source
from tests.support.registry import A

ENTRIES = [entry(f"n.s/{n}", [A]) for n in range(250)]
SECOND = "after:1.0.0+100"
THIRD = "after:1.0.0+200"
CONDUCT = Conduct(Guard(), host_rate=0, patience=300)


def walk_in_fast_time(url, clock):
    async def walk():
        sleep = trio.sleep

        async def jump(seconds):
            clock.jump(seconds)
            await sleep(0)

        with pytest.MonkeyPatch.context() as patch:  # the clock stands still while a real socket is read
            patch.setattr(trio, "sleep", jump)
            return await walk_registry(url, {}, CONDUCT)

    return trio.run(walk, clock=clock)


@pytest.mark.parametrize(
    "cached",
    [
        {"servers": [], "metadata": {"nextCursor": THIRD}},
        {"servers": [], "metadata": {"count": 0}},
        {"servers": ENTRIES[100:200]},
        {"servers": ENTRIES[100:110], "metadata": {"count": 100, "nextCursor": THIRD}},
        {"servers": ENTRIES[:100], "metadata": {"nextCursor": SECOND}},
        {"servers": [1, 2], "metadata": {"nextCursor": THIRD}},
    ],
)
def test_a_wrong_page_that_a_gateway_caches_for_30_seconds_costs_no_entry(world, cached):
    registry = Registry(ENTRIES)
    clock = MockClock()

    def gateway(request):
        is_cached = request.target.endswith("%2B100") and clock.current_time() <= 31
        return as_json(cached) if is_cached else registry(request)

    done = walk_in_fast_time(world.add("reg", gateway, "", whole_host=True), clock)
    assert (len(done.entries), done.incomplete) == (250, None)


def test_a_last_page_that_is_truly_empty_is_believed_after_a_few_requests(world):
    clock = MockClock()
    done = walk_in_fast_time(world.add("reg", Registry(ENTRIES[:100]), "", whole_host=True), clock)
    assert (len(done.entries), done.incomplete, clock.current_time(), len(world.requests)) == (100, None, 35, 9)


def older(name):
    listed = entry(name, [A], version="0.9")
    listed["_meta"][OFFICIAL]["isLatest"] = False
    return listed


@pytest.mark.parametrize("lists_older_versions", [False, True])
@pytest.mark.parametrize("is_dump", [False, True])
def test_an_entry_whose_latest_version_is_deleted_has_its_line(world, tmp_path, lists_older_versions, is_dump):
    listed = [entry("n.s/stranded", [A], status="deleted"), entry("n.s/well", [A])]
    listed += [entry("n.s/well", [A], "2025-01-01T00:00:00Z", "deleted", version="9.0")]
    if lists_older_versions:
        listed.append(older("n.s/stranded"))
    if is_dump:
        (tmp_path / "dump.json").write_text(json.dumps({"servers": listed}))
        settings = Settings(targets=tmp_path / "dump.json")
    else:
        settings = Settings(world.add("reg", Registry(listed), "", whole_host=True))
    source = read_source(settings, CONDUCT)
    _, funnel = build_funnel(source.entries, Guard(), source.left_out)
    assert (funnel["latest_deleted"], funnel["active_latest"]) == (1, 1)
