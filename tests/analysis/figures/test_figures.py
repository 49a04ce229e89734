"""Every figure, against answers worked out on paper from tests/support/handmade.py."""

import pytest
from pytest import approx

import mcp_rollcall
from analysis.db.selection import usable_scans
from analysis.db.view import View
from analysis.figures import FIGURES, parse_figure
from analysis.figures.aggregates import aggregate
from analysis.history.diff import diff
from analysis.site import write_report
from checks.errors import RollcallError
from scanner.formats.scans import find_scans
from tests.support.figures import CLIENT_FIGURES, HISTORY_ANSWERS, pick, rows_of
from tests.support.files import read_json
from tests.support.handmade import UI, august, endpoint, september, write_scan
from tests.support.pages import site_of

THIRD = approx(1 / 3, abs=1e-5)
BIG = "without_largest_host"

# figure: the columns to compare, and its rows
ANSWERS = {
    "funnel": ("step n total", [
        ("entries", 40, 40), ("active_latest", 30, 40), ("with_remotes", 12, 40), ("remote_urls", 16, 16),
        ("excluded", 3, 16), ("endpoints", 12, 16), ("hosts", 7, None),
    ]),
    "access_reasons": ("reason n total", [("http_401", 2, 12), ("dns", 1, 12), ("opted_out", 1, 12)]),
    "readiness": ("unit ready not_ready unknown total walled open_or_walled", [
        ("endpoint", 2, 5, 1, 8, 2, 10),
        ("host", 1.5, 1.5, 1, 4, 1.2, 5),  # a1 is half ready; big is one fifth walled
        ("domain", approx(2 / 3, abs=1e-5), approx(4 / 3, abs=1e-5), 1, 3, 1.2, 4),
        ("publisher", 1, 1.5, 0.5, 3, 1.2, 4),
        ("entry", 3, 4, 1, 8, 2, 10),  # p/both is ready by one remote, and a2 is listed twice
        (BIG, 2, 1, 1, 4, 1, 5),
    ]),
    "declared_transport": ("declared observed n total", [
        ("streamable_http", "streamable_http", 8, 9), ("streamable_http", "http_sse", 1, 9),
    ]),
    "blockers": ("rule n total", [("discover.implemented", 5, 5), ("modern.served", 5, 5)]),
    "sdk_families": ("family ready not_ready unknown total", [
        ("unrecognised", 0, 4, 1, 5), ("python-2", 2, 0, 0, 2), ("python-1", 0, 1, 0, 1),
    ]),
    "levers": ("lever n share hosts host_share", [
        ("largest_host", 4, 0.5, 1, 0.25), ("python-1", 1, 0.125, 0.5, 0.125),
    ]),
    "platforms": ("platform ready total", [("unrecognised", 1, 7), ("fly", 1, 1)]),
    "frameworks": ("framework ready total", [("unrecognised", 2, 8)]),
    "removal": ("feature offering n unknown total", [("capability.logging", 1, 0, 1, 4)]),
    "removal_trend": ("feature scan_id share high", [("capability.logging", "2026-09-01", 0, 0.25)]),
    "account": ("class n total", [
        ("ready", 2, 12), ("ahead", 0, 12), ("not_ready", 5, 12), ("unknown", 1, 12), ("auth_required", 2, 12),
        ("blocked", 0, 12), ("not_mcp", 0, 12), ("unreachable", 1, 12), ("not_probed", 1, 12),
    ]),
    "sdk_totals": ("sdk ready not_ready total", [("unrecognised", 0, 4, 5), ("Python SDK", 2, 1, 3)]),
    "rule_coverage": ("n total", [(2, 3)]),
    "rule_outcomes": ("rule family n total undecided", [
        ("cache.ttl", "all", 1, 2, 1), ("cache.ttl", "python-2", 1, 2, 0), ("cache.ttl", "unrecognised", 0, 0, 1),
        ("rpc.envelope", "all", 0, 1, 0),
    ]),
    "feature_adoption": ("feature status n total", [("capability.logging", "deprecated", 1, 4)]),
    "distribution": ("distribution n total", [("local", 2, 3), ("remote", 1, 3)]),
    "months": ("month ready total", [("2026-03", 0, 4), ("2026-09", 2, 4)]),
    "features": ("feature n total", [
        ("https", 8, 8), ("tools", 8, 8), ("prompts", 1, 8),
        *((name, 0, 8) for name in ("completions", "gated_lists", "logging", "resources", "sessions", "tasks")),
    ]),
    "extensions": ("extension n total", [(UI, 1, 8), ("other", 1, 8)]),
    "authorization": ("measure n total not_measured", [
        ("uses_oauth", 1, 2, 0), ("resource_metadata", 1, 2, 0), ("resource_exact", 1, 1, 1),
        ("issuer_metadata", 1, 1, 1), ("pkce_s256", 1, 1, 1), ("client_id_documents", 0, 1, 1),
        ("dynamic_registration", 1, 1, 1),
    ]),
    "tool_quality": ("quality n total endpoint_mean", [
        ("dialect_2020_12", 4, 4, 1), ("schemas_valid", 3, 3, 1), ("described", 3, 4, 0.5), ("annotated", 1, 4, 0.5),
        ("output_schema", 0, 4, 0),
    ]),
    "failed_rules": ("rule n total undecided", [("origin.validated", 2, 3, 1), ("cache.ttl", 1, 2, 1)]),
    "concentration": ("unit top n total groups", [
        (unit, top, 5 if top == 1 else 11, 11, groups)
        for unit, groups in (("host", 6), ("domain", 5), ("publisher", 5)) for top in (1, 10, 100)
    ]),
    "data_quality": ("measure n total", [
        ("readiness_unknown", 1, 8), ("lists_truncated", 1, 8), ("tried_twice", 1, 12), ("opted_out", 1, 12),
        ("given_up", 0, 12), ("our_fault", 0, 12), ("inconclusive", 1, 8), ("not_probed", 1, 8), ("rule_errors", 0, 8),
    ]),
    "july_2026": ("measure n total july_n", [
        ("open", 8, 11, 4356), ("auth_required", 2, 11, 2008), ("not_mcp", 0, 11, 977), ("unreachable", 1, 11, 508),
        ("ready", 2, 8, 1), ("not_ready", 5, 8, 3956), ("unknown", 1, 8, 399), ("resource_metadata", 1, 2, 1524),
    ]),
    "trend": ("scan_id ready total hosts host_share modern_share http_sse_share walled_share", [
        ("2026-08-01", 1, 3, 3, THIRD, THIRD, 0, 0.25), ("2026-09-01", 2, 8, 4, 0.375, 0.375, 0.125, 0.2),
    ]),
}  # fmt: skip


@pytest.fixture(scope="module")
def months(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scans [odd] 'name'")
    return august(folder / "z-older"), september(folder / "a-newer")


@pytest.fixture(scope="module")
def figures(months):
    aggregates = aggregate(View(find_scans([months[0].parent])))
    return {name: figure["rows"] for name, figure in aggregates["figures"].items()}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_figure_has_the_rows_worked_out_on_paper(figures, name):
    columns, rows = ANSWERS[name]
    assert rows, "give this figure something to count in tests/support/handmade.py"
    assert pick(figures[name], columns) == rows


def test_every_figure_is_listed_among_the_tested_ones():
    tested = {*ANSWERS, *HISTORY_ANSWERS, "access", "protocol", "movement", "context_cost", "revisions"}
    assert tested | CLIENT_FIGURES == FIGURES.keys()


def test_context_cost_counts_whole_lists_by_size(tmp_path):
    sizes = (0, 999, 1000, 300_000, None)
    rows = [endpoint(str(n), "a", catalogue_bytes=size, tool_count=n) for n, size in enumerate(sizes)]
    cost = rows_of(write_scan(tmp_path / "scan", "2026-09-01", endpoints=rows), "context_cost")
    assert [row["n"] for row in cost] == [2, 1, 0, 0, 0, 1]
    assert set(pick(cost, "total median p90 median_tools")) == {(4, 999, 300_000, 1)}


@pytest.mark.slow
def test_a_new_figure_needs_only_its_file(months, tmp_path, monkeypatch):
    sql = "-- How many are dead?\nSELECT count(*) AS n FROM endpoints WHERE access = 'unreachable'"
    monkeypatch.setitem(FIGURES, "dead", parse_figure("dead", sql))
    exhibit = write_report(View(find_scans(months[1:])), tmp_path).figures["dead"]
    assert (exhibit.id, exhibit.question, exhibit.rows) == ("dead", "How many are dead?", [["1"]])
    assert "How many are dead?" in (tmp_path / "method.html").read_text()
    assert (tmp_path / "figures/dead.csv").read_text() == "n\n1\n"
    assert read_json(tmp_path / "aggregates.json")["figures"]["dead"]["rows"] == [{"n": 1}]


def test_the_shared_macros_serve_any_query_and_keep_scans_apart(months):
    scans = mcp_rollcall.open_scan(*months)
    shares = "SELECT ratio(open_endpoints, all_endpoints), host FROM sizes NATURAL JOIN largest_host ORDER BY scan_id"
    assert scans.query(shares).rows() == [(0.75, "a2"), (0.666667, "big")]
    own = "CREATE MACRO ratio(a) AS a + 1; CREATE TABLE features AS SELECT ratio(1) AS two; FROM features"
    assert mcp_rollcall.open_scan(*months).query(own).rows() == [(2,)]


@pytest.mark.slow
def test_a_server_that_is_ahead_is_not_among_those_that_lag(tmp_path):
    rows = [endpoint("a", "a", readiness="ahead", era="modern"), endpoint("b", "b", readiness="not_ready")]
    scan = write_scan(tmp_path / "scan", "2026-09-01", endpoints=rows)
    assert pick(rows_of(scan, "readiness"), "ready ahead not_ready unknown total", unit="endpoint") == [(0, 1, 1, 0, 2)]
    assert pick(rows_of(scan, "levers"), "n") == [(1,)]
    assert "1 is ahead" in site_of(scan).finding


def test_access_is_counted_in_each_unit(figures):
    assert pick(figures["access"], "n", unit="endpoint") == [(8,), (2,), (0,), (0,), (1,), (1,)]
    assert pick(figures["access"], "unit n total", access="open") == [
        ("endpoint", 8, 12), ("host", 3.8, 7), ("domain", 2.8, 6), ("publisher", 2.8, 6), ("entry", 8, 12), (BIG, 4, 7),
    ]  # fmt: skip


def test_era_version_and_transport_are_counted_by_endpoint_and_by_host(figures):
    assert pick(figures["protocol"], "unit value n total", dimension="era") == [
        ("endpoint", "dual", 3, 8), ("endpoint", "legacy", 5, 8), ("host", "dual", 2.5, 4), ("host", "legacy", 1.5, 4),
    ]  # fmt: skip
    assert pick(figures["protocol"], "value n", dimension="version", unit="endpoint") == [
        ("2026-07-28", 3),
        ("2025-11-25", 5),
    ]
    assert pick(figures["protocol"], "n", value="http_sse") == [(1,), (0.5,)]


def test_the_movement_figure_and_diff_find_the_same_changes(figures, months):
    moves = [("not_ready", "ready", 1, 3), ("ready", "unreachable", 1, 3)]
    assert pick(figures["movement"], "before after n total", change="moved") == moves
    changed = diff(*find_scans(months))
    assert (changed["in_both"], len(changed["arrivals"]), pick(changed["departures"], "host")) == (3, 9, [("gone",)])
    assert changed["rules"] == [{"rule": "origin.validated", "mended": 1, "broken": 0}]
    assert pick(changed["changes"], "endpoint_id before after", field="era") == [
        ("a2", "legacy", "dual"),
        ("d", "dual", None),
    ]


@pytest.mark.slow
def test_an_unsampled_scan_has_bounds_and_a_sample_has_wilson_intervals(figures, tmp_path):
    assert pick(figures["readiness"], "low high wilson_low", unit="endpoint") == [(0.25, 0.375, None)]
    sample = september(tmp_path / "s", options={"sample": 12, "seed": 1}, funnel=(400, 300, 120, 160, 3, 120, 70))
    sampled = rows_of(sample, "readiness")
    # For 2 of 8: (0.25 + z²/16 ± z·sqrt(0.25·0.75/8 + z²/256)) / (1 + z²/8)
    assert pick(sampled, "wilson_low wilson_high")[:2] == [
        (approx(0.0715, abs=1e-4), approx(0.5907, abs=1e-4)),
        (None, None),
    ]
    assert "95% interval 7.1% to 59.1%" in site_of(sample).finding


@pytest.mark.slow
@pytest.mark.parametrize(
    "rows, finding", [([], "no endpoint to probe"), ([endpoint("c", "c", "auth_required")], "No endpoint answered")]
)
def test_a_scan_with_nothing_open_has_no_share(tmp_path, rows, finding):
    scans = [write_scan(tmp_path / day, day, endpoints=rows) for day in ("2026-08-01", "2026-09-01")]
    assert finding in write_report(View(find_scans(scans)), tmp_path / "report").finding
    written = read_json(tmp_path / "report/aggregates.json")
    assert set(pick(written["figures"]["readiness"]["rows"], "total share")) == {(0, None)}
    assert "None%" not in (tmp_path / "report/index.html").read_text()


@pytest.mark.slow
def test_the_headline_counts_walls_each_way(figures, months):
    bounds = "low high low_with_walls high_with_walls"
    assert pick(figures["readiness"], bounds, unit="endpoint") == [(0.25, 0.375, 0.2, 0.5)]
    assert pick(figures["readiness"], bounds, unit="host") == [(0.375, 0.625, 0.3, 0.74)]
    assert "20.0% to 50.0% of those that are open or need credentials" in site_of(months[1]).finding


@pytest.mark.slow
def test_a_scan_of_real_servers_is_not_on_the_line_of_invented_ones(tmp_path):
    found = aggregate(
        View(find_scans([august(tmp_path / "old", manifest={"synthetic": False}), september(tmp_path / "new")]))
    )
    assert found["figures"]["trend"]["rows"] == []
    assert found["not_compared"] == [{"scan_id": "2026-08-01", "reason": "only one of them is synthetic"}]


def test_an_old_partial_scan_is_left_out_but_a_new_one_stops_the_report(tmp_path):
    august(tmp_path / "1", manifest={"status": "partial"})
    september(tmp_path / "2")
    kept, notes = usable_scans([tmp_path], allow_partial=False)
    assert ([scan.id for scan in kept], len(notes)) == (["2026-09-01"], 1)
    september(tmp_path / "3", "2026-10-01", manifest={"status": "suspect"})
    with pytest.raises(RollcallError, match="suspect; --allow-partial"):
        usable_scans([tmp_path], allow_partial=False)
