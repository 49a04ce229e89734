"""Whether a scan's result is plausible, and the commands with which a person plans and judges one."""

import itertools
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from analysis.db.selection import one_series, usable_scans
from checks.access.classify import REASONS
from checks.errors import RollcallError
from checks.observation.transcript import Depth
from mcp_rollcall.demo.loopback import as_json, as_page
from mcp_rollcall.demo.registry import entry
from scanner.formats.scans import Scan, scans_in
from scanner.grading.regrade import regrade
from scanner.scan.baseline import EndpointOutcome, baseline_of
from scanner.scan.plausibility import ScanOutcomes, doubts
from scanner.scan.run import run_scan
from scanner.settings import Settings
from tests.support.command import printed_by
from tests.support.handlers import server
from tests.support.outages import ready_servers
from tests.support.registry import A
from tests.support.scanning import Scanned, target_file
from tests.support.world import LOOPBACK, World


def manifest(id_="now", endpoints=100, hosts=100, **more):
    funnel = {"entries": endpoints, "endpoints": endpoints, "hosts": hosts}
    facts = {"scan_id": id_, "status": "complete", "series": "s", "source": {"kind": "registry"}, "options": {}}
    return facts | {"funnel": funnel} | more


def survey(manifest, answering, failing, reason):
    """One endpoint a host. The rest end in ways that differ."""
    reasons = ["answered"] * answering + [reason] * failing
    others = itertools.cycle(["web_page", "http_404", "reset"])
    reasons += itertools.islice(others, manifest.get("tried", 100) - len(reasons))
    outcomes = [EndpointOutcome(str(n), f"h{n}", REASONS[each].access, each) for n, each in enumerate(reasons)]
    return ScanOutcomes(Scan(Path(), manifest), outcomes)


@pytest.mark.parametrize(
    "now, doubt",
    [
        (survey(manifest(), 80, 10, "http_404"), None),
        (survey(manifest(endpoints=76, hosts=76), 61, 10, "http_404"), None),
        (survey(manifest(endpoints=75), 80, 10, "http_404"), "cut short"),
        (survey(manifest(), 60, 25, "bot_filter"), "banned"),
        (survey(manifest(), 29, 51, "sign_in"), "captive portal"),
        (survey(manifest(tried=19), 0, 19, "tls"), None),
        (survey(manifest(tried=25, options={"sample": 25}), 14, 5, "dns"), None),
    ],
)
def test_a_scan_is_doubted_only_if_it_is_far_from_the_last(now, doubt):
    found = list(doubts(now, survey(manifest("then"), 80, 10, "http_404")))
    assert len(found) == (1 if doubt else 0)
    assert all(doubt in each for each in found)


def test_the_baseline_is_the_last_good_unsampled_scan_of_the_series():
    unfit = [{"status": "suspect"}, {"series": "other"}, {"marks": [{"mark": "void"}]}, {"options": {"sample": 5}}]
    beside = [manifest("old"), manifest("good"), *(manifest("unfit", **each) for each in unfit)]
    assert baseline_of(manifest(), [Scan(Path(), each) for each in beside]).id == "good"


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    """A good scan; then one in which half of the servers have upgraded, on a registry that lost most entries."""
    parent = tmp_path_factory.mktemp("months")
    with World() as world:
        urls = [world.add(f"h{n}", server()) for n in range(20)]
        urls += [world.add(f"odd{n}", lambda r: as_page(418, f"Brewing job {id(r)} on {r.host}")) for n in range(3)]
        page = {"servers": [7, *(entry(f"n.s/{n}", [url]) for n, url in enumerate(urls))]}
        registry = world.add("reg", lambda _: as_json(page), "", whole_host=True)
        settings = Settings(registry, depth=Depth.QUICK, host_rate=0, allow_network=(LOOPBACK,))
        run_scan(settings, parent / "1")
        ready_servers(world, 10)
        del page["servers"][9:]
        run_scan(settings, parent / "2")
    return parent


def test_a_listing_that_shrank_is_suspect_and_a_malformed_entry_is_not(months):
    first = Scanned(months / "1")
    second = Scanned(months / "2").manifest
    assert (first.manifest["status"], first.manifest["funnel"]["malformed_entries"]) == ("complete", 1)
    assert first.table("entries").height == 23
    assert (second["status"], len(second["status_reasons"])) == ("suspect", 1)
    assert "it lists 8 endpoints" in second["status_reasons"][0]


def test_a_mark_overrules_either_way_and_survives_a_regrade(months, tmp_path):
    def used(**options):
        return [scan.folder.name for scan in usable_scans([parent], **{"allow_partial": False} | options)[0]]

    parent = shutil.copytree(months, tmp_path / "scans")
    with pytest.raises(RollcallError, match="is suspect"):
        used()
    assert "was suspect" in printed_by("mark", parent / "2", "--accept", "--why", "The registry purged spam")
    assert used() == ["1", "2"]
    printed_by("mark", parent / "2", "--void", "--why", "It did not")
    regrade(parent / "2")
    assert used() == used(allow_partial=True) == ["1"]
    assert [scan.folder.name for scan in one_series([parent], allow_partial=True).scans] == ["1"]
    with pytest.raises(RollcallError, match="marked void"):
        printed_by("diff", parent / "1", parent / "2", "--allow-partial")
    marks = scans_in(parent / "2")[0].manifest["marks"]
    assert [(each["mark"], each["status_before"]) for each in marks] == [("accept", "suspect"), ("void", "complete")]


@pytest.mark.parametrize(
    "place, flags, cause",
    [
        ("1", ["--why", "x"], "either"),
        ("1", ["--void", "--why", " "], "--why takes"),
        ("", ["--void", "--why", "x"], "no scan folder"),
    ],
)
def test_a_mark_that_is_unclear_is_refused(months, place, flags, cause):
    with pytest.raises(RollcallError, match=cause):
        printed_by("mark", months / place, *flags)


def test_an_audit_draws_by_its_seed_and_groups_the_unknown_replies(months):
    text = printed_by("audit", months / "1", "--each", 2)
    assert (
        text
        == printed_by("audit", months / "1", "--each", 2)
        != printed_by("audit", months / "1", "--each", 2, "--seed", 1)
    )
    assert (
        "== open (answered), not_ready: 20 endpoints on 20 hosts" in text and "In the way: discover.implemented" in text
    )
    assert text.count("(endpoint ") == 4 and "< HTTP 418" in text
    assert text.splitlines()[-1].startswith("3 hosts, 3 endpoints") and text.endswith("Brewing job # on HOST\n")


def test_a_plan_counts_what_a_scan_or_a_pilot_would_visit(tmp_path):
    listed = target_file(tmp_path, [f"https://large.acme.net/{n}" for n in range(100)] + [A])
    plan = json.loads(printed_by("targets", "--targets", listed, "--plan", "--json"))["plan"]
    assert (plan["most_requests"], plan["least_seconds"], plan["largest_hosts"][0]["host"]) == (
        1820,
        30,
        "large.acme.net",
    )
    assert "At most 74 requests to 2 hosts" in printed_by("targets", "--targets", listed, "--plan", "--per-host", 3)


@pytest.mark.slow
def test_a_pilot_visits_a_few_of_each_host_in_a_series_of_its_own(world, months, tmp_path):
    urls = [world.add(f"h{n % 2}", server(), f"/{n}") for n in range(9)]
    settings = Settings(targets=target_file(tmp_path, urls), host_rate=0, allow_network=(LOOPBACK,), series="mine")
    assert run_scan(replace(settings, per_host=2), tmp_path / "pilot")["series"] == "mine-pilot"
    assert sorted(Scanned(tmp_path / "pilot").table("endpoints")["host"]) == ["h0.localhost"] * 2 + ["h1.localhost"] * 2
    assert "pilot" not in one_series([tmp_path / "pilot", months / "1"], allow_partial=False).series["names"][0]
