"""What the site says, at the edges: none, one, a tie, all, one scan, a subset and a sample."""

import re

import pytest

from analysis.site.contents import compose
from analysis.site.findings import commonest, moved, moved_most
from analysis.site.next_steps import advice_for_stack
from analysis.site.results import Results
from analysis.site.words import interval, round_percent, share_of, some_of
from checks.protocol.revisions import HEADLINE
from checks.traits import SDK_PRODUCTS
from scanner.formats.scans import find_scans
from tests.support.exports import exported
from tests.support.files import read_json
from tests.support.handmade import MODERN, endpoint, september, write_scan
from tests.support.pages import site_of

REGISTRY = {"manifest": {"source": {"kind": "registry"}}}
SLIPS = re.compile(
    r"n/a|\bNone\b(?! of| broke)|nan\b|  |\.\.| \.| of 0\b"
    r"|(?<![\d,.])(?<!of )1 (?:are|were|have|need|speak|fail|offer|work|endpoints|servers|hosts|days|tools)\b"
    r"|(?<![\d.])(\d[\d.]*%) to \1"
)


def page_of(site, name):
    (page,) = [page for page in (*site.chapters, *site.references, *site.rules) if page.path == f"{name}.html"]
    return page


def prose_of(site):
    yield site.finding
    for page in (*site.chapters, *site.references, *site.rules):
        yield from (page.headline, page.finding, *page.why)
        yield from (text for section in page.sections for id_, _, text in section.entries if "fix" not in id_)
        for figure in page.figures:
            yield from (figure.finding, figure.denominator)


def ready(id_, host=None, **columns):
    return endpoint(id_, host or id_, readiness="ready", **MODERN | columns)


def lagging(id_, host=None, **columns):
    return endpoint(id_, host or id_, readiness="not_ready", **columns)


def two_months(folder, before, after, **changes):
    write_scan(folder / "1", "2026-08-01", endpoints=before, **REGISTRY)
    write_scan(folder / "2", "2026-09-01", endpoints=after, **REGISTRY | changes)
    return folder


@pytest.fixture(scope="module")
def demo_site(demo):
    return compose(Results(read_json(demo[0] / "report/aggregates.json")))


@pytest.mark.parametrize(
    "counts, sentence",
    [
        ({}, ""),
        ({"a": 0}, ""),
        ({"a": 1, "b": 0}, "The only fault is a, at 10.0% (1 of 10)."),
        ({"a": 1, "b": 2}, "The commonest fault is b, at 20.0% (2 of 10)."),
        ({"a": 2, "b": 2, "c": 1}, "There is a tie for the commonest fault: a and b, at 20.0% (2 of 10) each."),
        (dict.fromkeys("abcd", 1), "There is a tie for the commonest fault: 4 of them, at 10.0% (1 of 10) each."),
    ],
)
def test_the_commonest_names_every_leader(counts, sentence):
    rows = [{"name": name, "n": n, "total": 10, "share": n / 10} for name, n in counts.items()]
    assert commonest(rows, "fault", lambda row: row["name"]) == sentence


@pytest.mark.parametrize(
    "part, whole, words",
    [
        (0, 1, "No host fails"),
        (0, 4, "None of the 4 hosts fails"),
        (1, 1, "The only host fails"),
        (1, 4, "1 of 4 hosts (25.0%) fails"),
        (4, 4, "4 of 4 hosts (100.0%) fail"),
        (1, 9000, "1 of 9,000 hosts (<0.1%) fails"),
    ],
)
def test_a_count_agrees_with_its_verb(part, whole, words):
    assert some_of(part, whole, "host", ("fails", "fail")) == words


def test_no_share_of_nothing_no_empty_range_and_no_rounding_to_all_or_none():
    assert share_of(None, 0, 0) == "none to count"
    assert interval({"low": 0.5881, "high": 0.5884}, "low", "high") == "58.8%"
    assert [round_percent(share) for share in (0, 0.004, 0.375, 0.996, 1)] == ["0%", "0.4%", "38%", "99.6%", "100%"]


def line(*shares, **more):
    return [{"started": f"2026-0{month}-01", "share": share} | more for month, share in enumerate(shares, 1)]


def test_a_move_is_claimed_only_where_there_is_one():
    assert moved(line(None, 0.5)) == "could be measured in fewer than two scans"
    assert moved(line(0.5881, 0.5884)) == "was 58.8% on 1 January 2026, and the same on 1 February 2026"
    assert moved(line(0.5, 0.25)).startswith("fell from 50.0%")
    assert moved(line(0.5, 0.6, is_sample=True)).endswith("a sample leaves room for chance")
    assert moved_most({"a": line(0, 0.5), "b": line(1, 0.5)}).endswith("“a” and “b”, by 50.0 points each.")


# The endpoints of two scans, and the overview's headline and opening.
HEADLINES = {
    "one": ([lagging("a")], [ready("a")], "", "The only open endpoint is ready, up from 0.0% on 1 August 2026."),
    "none": ([lagging("a")], [lagging("a"), lagging("b")], "No open MCP server is ready", "the same share as on"),
    "all": ([ready("a")], [ready("a"), ready("b")], "Every open MCP server is ready", "2 of 2 open endpoints"),
    "spreading": ([lagging("a")], [ready("a"), lagging("b"), lagging("c")], "is spreading, but most", "up from 0.0%"),
    "falling": ([ready("a")], [ready("a"), lagging("b"), lagging("c")], "Most open MCP servers are not", "down from"),
    "most endpoints, but not most hosts": (
        [ready("a")],
        [*(ready(id_, "big") for id_ in "abc"), lagging("d"), lagging("e")],
        "60% of open MCP endpoints are known to be ready",
        "3 of 5 open endpoints (60.0%) are ready",
    ),
    "undecided": ([], [endpoint("a", "a"), endpoint("b", "b")], "0% of open MCP", "is known to be ready"),
    "walled": ([], [endpoint("a", "a", "auth_required")], "", "Of 1 listed endpoint, 1 needs credentials."),
    "empty": ([], [], "", "no endpoint to probe"),
}


@pytest.mark.slow
@pytest.mark.parametrize("edge", HEADLINES)
def test_the_headline_claims_only_what_holds_and_no_page_has_a_slip(tmp_path, edge):
    before, after, headline, finding = HEADLINES[edge]
    site = site_of(two_months(tmp_path, before, after))
    overview = site.chapters[0]
    assert headline in overview.headline and bool(headline) == bool(overview.headline)
    assert finding in overview.finding
    assert [text for text in prose_of(site) if SLIPS.search(text)] == []


def test_the_demo_has_no_slip_and_each_chapter_tells_one_story(demo_site):
    assert [text for text in prose_of(demo_site) if SLIPS.search(text)] == []
    for page in demo_site.chapters[:-1]:
        assert page.headline and page.lead.chart and page.why and page.advice, page.path
        assert sum(len(section.figures) for section in page.sections if not section.is_folded) <= 2, page.path


@pytest.mark.slow
def test_with_one_scan_the_account_of_every_listed_endpoint_leads(tmp_path):
    site = site_of(september(tmp_path / "scan"))
    lead = site.chapters[0].lead
    assert not any(page.headline for page in site.chapters)  # a list from a file does not speak for all servers
    assert lead.id == "account" and sum(sum(bar.parts.values()) for bar in lead.chart.rows) == 12
    assert "Of 12 listed endpoints, 8 are open, 2 need credentials and 2 gave no MCP answer" in site.finding
    assert site.figures["concentration"].denominator == "The 12 listed endpoints, less the 1 that opted out."
    assert page_of(site, "tools").title == "What do a server's tools cost?"
    assert "There is a tie for the commonest fault" in site.figures["blockers"].finding


@pytest.mark.slow
def test_a_pilot_is_no_census_on_the_site_or_in_an_export(tmp_path):
    rows = [ready("a"), lagging("b"), lagging("c")]
    scan = write_scan(tmp_path / "scan", "2026-09-01", endpoints=rows, options={"per_host": 3}, **REGISTRY)
    site = site_of(scan)
    assert site.scope.subtitle.startswith("A pilot scan of")
    assert any("no estimate" in warning for warning in site.scope.warnings)
    assert not any(page.headline for page in site.chapters)

    exported(find_scans([scan]), tmp_path / "export")
    method = (tmp_path / "export/METHOD.md").read_text()
    assert "at most 3 endpoints of each host" in method and "Every endpoint was included" not in method
    assert "Scan 2026-09-01 is a pilot" in (tmp_path / "export/README.md").read_text()
    assert site_of(tmp_path / "export").scope.subtitle == site.scope.subtitle


@pytest.mark.slow
def test_a_sample_has_its_interval_and_no_headline(tmp_path):
    sample = {"options": {"sample": 2, "seed": 1}, "funnel": (0, 0, 0, 0, 0, 99, 0)}
    site = site_of(two_months(tmp_path, [lagging("a")], [ready("a"), lagging("b")], **sample))
    assert not any(page.headline for page in site.chapters)
    assert site.chapters[0].finding.startswith("1 of 2 open endpoints (50.0%, 95% interval 9.5% to 90.5%) is ready. ")


@pytest.mark.slow
@pytest.mark.parametrize(
    "condition, has_rates",
    [("sdk_family = 'typescript-1'", False), ("Readiness <> 'ready' -- the rest", False), ("host = 'a'", True)],
)
def test_a_filter_on_the_outcome_makes_no_rate(tmp_path, condition, has_rates):
    stays, upgrades = (lagging(id_, sdk_family="typescript-1") for id_ in "ab")
    folder = two_months(tmp_path, [stays, upgrades], [stays, ready("b", sdk_family="typescript-2")])
    site = site_of(folder, subset=condition)
    assert bool({"trend", "panel", "sdk_trend", "time_to_ready"} & site.figures.keys()) == has_rates
    assert ("August" in " ".join(prose_of(site))) == has_rates
    assert any("no rate of adoption" in warning for warning in site.scope.warnings) != has_rates


def test_authorization_rules_are_ranked_and_are_not_needed_to_be_ready(demo_site):
    assert "`auth.cimd`" in str(demo_site.figures["failed_rules.other"].rows)
    assert "discover.implemented" not in str(demo_site.figures["failed_rules.other"].rows)
    assert "no bearing on readiness" in str(page_of(demo_site, "rules/auth.cimd"))
    index = page_of(demo_site, "rules/index")
    needed = {id_ for section in index.sections for id_, _, text in section.entries if text == "Needed to be ready"}
    assert needed == {"discover.implemented", "modern.served", "header.method-mismatch", "deprecated.http-sse"}


@pytest.mark.slow
def test_a_rule_that_applies_to_few_is_set_against_all_and_the_index_counts_what_was_decided(tmp_path):
    outcomes = [("a1-sse", "deprecated.http-sse", "fail"), ("a2", "cache.ttl", "pass"), ("b", "rpc.envelope", "error")]
    findings = [{"endpoint_id": id_, "rule": rule, "level": "must", "outcome": end} for id_, rule, end in outcomes]
    site = site_of(september(tmp_path / "scan", findings=findings))
    finding = page_of(site, "rules/deprecated.http-sse").finding
    assert finding == "1 of 8 open endpoints (12.5%) fails this rule. It applies to no other."
    assert page_of(site, "rules/index").finding.startswith("Of the 2 rules that this scan could decide on some ")


def test_who_would_break_claims_no_successor_that_cannot_be_seen(demo_site):
    page = page_of(demo_site, "features")
    entries = {id_: text for section in page.sections for id_, _, text in section.entries}
    assert "cannot be seen from outside" in entries["deprecated-capability.logging"]
    assert "dynamic registration and nothing in its place" in page.finding
    assert "Dynamic registration" in demo_site.figures["removal_trend"].chart.lines


def test_a_scan_that_cannot_tell_who_would_break_is_no_point_at_zero(demo):
    aggregates = read_json(demo[0] / "report/aggregates.json")
    rows = [row for row in aggregates["figures"]["removal_trend"]["rows"] if row["feature"].startswith("auth.")]
    rows[-1] |= {"n": 0, "share": 0, "unknown": 25}
    rows[0] |= {"by_host": True}
    line = compose(Results(aggregates)).figures["removal_trend"].chart.lines["Dynamic registration, at least"]
    assert [point.share for point in line] == [row["share"] for row in rows[:-1]]


@pytest.mark.slow
def test_new_servers_that_only_replace_others_are_no_growth(tmp_path):
    before = [ready("gone1"), ready("gone2"), lagging("a")]
    site = site_of(two_months(tmp_path, before, [ready("new1"), ready("new2"), ready("a")]))
    assert page_of(site, "change").headline == "The growth comes mostly from servers that upgraded"


def test_the_tools_page_opens_with_the_breaks(demo_site):
    page = page_of(demo_site, "tools")
    breaks = page.lead.chart.rows[1]
    assert f"Of those, {breaks.parts['Can break a client']} broke or removed one" in page.finding


@pytest.mark.parametrize("family", SDK_PRODUCTS)
def test_each_sdk_has_advice_that_names_a_package_and_a_version(family):
    advice = advice_for_stack(family, HEADLINE)
    assert re.search(r"`[\w@./-]+`", advice) and re.search(r"\b\d+\.(?:x|\d+)\b", advice)
    assert advice_for_stack(family, "2027-03-30") == ""


@pytest.mark.slow
def test_tied_sdks_and_levers_have_no_winner(tmp_path):
    rows = [lagging("a", sdk_family="python-1"), lagging("b", sdk_family="typescript-1")]
    site = site_of(write_scan(tmp_path / "scan", "2026-09-01", endpoints=rows, **REGISTRY))
    stacks = page_of(site, "stacks")
    assert not stacks.headline and "the Python SDK and the TypeScript SDK, with 1 each" in stacks.finding
    assert "tie for the largest group" in page_of(site, "blockers").finding
    assert "`mcp` to 2.x" in str(stacks.sections[0].entries)
