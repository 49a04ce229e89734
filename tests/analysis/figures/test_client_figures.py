"""The figures on clients, and the sentences of their page at the edges."""

import csv

import pytest

import mcp_rollcall
from analysis.db.dataset import Dataset
from analysis.db.view import View
from analysis.figures import FIGURES
from analysis.figures.aggregates import figures_of, public_facts
from analysis.site.chapters import clients
from analysis.site.results import Results
from checks.clients import CLIENTS
from checks.clients.causes import CAUSES
from checks.clients.sdks import SDKS
from scanner.formats.scans import find_scans
from tests.support.command import cli
from tests.support.figures import CLIENT_FIGURES, pick
from tests.support.files import read_json
from tests.support.histories import SAMPLE, at, write
from tests.support.pages import broken_links, pages_of

MODERN = tuple(client.id for client in SDKS if client.discovery)
OLD = tuple(client.id for client in SDKS if not client.discovery)
QUICK = {"options": {"depth": "quick"}}

# A server is its readiness, and the cause for each client that does not work with it.
FINE = "ready", {}
LEGACY = "not_ready", {"modern-only": "no_modern_revision"}
NO_HANDSHAKE = "ready", dict.fromkeys(OLD, "no_handshake")
NO_HINTS = "ready", dict.fromkeys(MODERN, "cache_hints")
PATTERN = "ready", {"typescript-1": "output_schema_pattern"}
DOUBTED = "ready", dict.fromkeys(MODERN, "not_answered")
BAD_NAME = "ready", {"openai-api": "tool_name"}
WALLED = "walled", {}
MIXED = [FINE, LEGACY, LEGACY, NO_HANDSHAKE, NO_HINTS, DOUBTED, BAD_NAME, WALLED]


def outcome(cause):
    if cause is None:
        return "works"
    if CAUSES[cause].is_doubt:
        return "unknown"
    return "cannot_connect" if cause.startswith("no_") else "loses_tools"


def scan(folder, number, servers, version="1", is_graded=True, **changes):
    if is_graded:
        changes["clients"] = [
            {"client": id_, "title": each.title, "version": version, "basis": each.basis}
            for id_, each in CLIENTS.items()
        ]
        changes["compatibility"] = [
            {"endpoint_id": at(f"s{n}"), "client": id_, "outcome": outcome(causes.get(id_)), "cause": causes.get(id_)}
            for n, (state, causes) in enumerate(servers)
            for id_ in CLIENTS
            if state != "walled"
        ]
    write(folder, number, *(f"s{n} s{n} {state}" for n, (state, _) in enumerate(servers)), **changes)


def results_of(folder, **view):
    scans = find_scans([folder])
    view = View(scans, **view)
    rows = figures_of(Dataset(scans), view, [FIGURES[id_] for id_ in (*CLIENT_FIGURES, "trend")])
    facts = public_facts(scans[-1]) | {"is_sample": scans[-1].is_sample}
    return Results({"revision": view.revision, "scan": facts, "figures": {id_: {"rows": rows[id_]} for id_ in rows}})


def findings(folder, **view):
    page = clients.page(results_of(folder, **view))
    return {"page": page.finding} | {figure.id: figure.finding for figure in page.figures}


def test_the_figures_count_each_endpoint_once_and_keep_the_unknown_apart(tmp_path):
    scan(tmp_path, 0, MIXED)
    results = results_of(tmp_path)
    reach = pick(results["client_reach"], "client n loses_tools cannot_connect unknown total high")
    assert ("modern-only", 3, 1, 2, 1, 7, 0.571429) in reach and ("openai-api", 6, 1, 0, 0, 7, 0.857143) in reach
    assert pick(results["client_causes"], "basis kind cause n total") == [
        ("tested", "era", "no_modern_revision", 2, 7),
        ("tested", "flaw", "cache_hints", 1, 7),
        ("tested", "era", "no_handshake", 1, 7),
        ("tested", "doubt", "not_answered", 1, 7),
        ("documented", "flaw", "tool_name", 1, 7),
    ]
    assert pick(results["client_readiness"], "client n unknown total") == [
        (client, 1, 1, 5) for client in ("any", *sorted(MODERN))
    ]
    steps = pick(results["client_steps"], "after gained gained_by_era lost lost_by_era same unknown total")
    assert steps == [("typescript-2-auto", 1, 1, 1, 0, 4, 1, 7), ("modern-only", 0, 0, 2, 2, 4, 1, 7)]


def test_documented_clients_stand_apart_and_an_era_is_no_flaw(tmp_path):
    scan(tmp_path, 0, MIXED)
    scan(tmp_path, 1, MIXED)
    page = clients.page(results_of(tmp_path))
    for figure in page.figures:
        is_documented = figure.id.endswith((".documented", ".limits"))
        assert ("OpenAI" in str(figure.rows)) == ("No API was called" in figure.chart.key) == is_documented
        assert not (is_documented and "works" in str(figure).lower())
    fixes = {section.id: [fix for *_, fix in section.entries] for section in page.sections if section.entries}
    assert fixes == {"causes": [CAUSES["cache_hints"].fix], "apis": [CAUSES["tool_name"].fix]}


# The servers of one scan, how it differs, and what some findings hold.
EDGES = {
    "mixed": (MIXED, {}, {
        "page": "between 42.9% (3 of 7) and 85.7% (6 of 7) of open endpoints are known to work. The outcome is unknown "
        "for up to 1 endpoint. Of the 5 endpoints that are ready for 2026-07-28, 1 (20.0%) still fails a modern "
        "client, and for 1 it is unknown.",
        "client_causes.flaws": "The only flaw is “a modern list lacks",
        "client_causes.eras": "cannot use 28.6% (2 of 7), and clients that need the handshake cannot use 14.3%",
        "client_steps": "auto mode gains 1 and loses 1 of 7 open endpoints, with 1 unknown. Dropping the handshake "
        "gains none and loses 2 of 7",
    }),
    "one that works": ([FINE], {}, {
        "page": "Each tested client is known to work with 100.0% (1 of 1) of open endpoints. The one endpoint that is "
        "ready for 2026-07-28 works with every modern client.",
        "client_causes.flaws": "No flaw is known",
        "client_causes.eras": "No tested client is known to fail",
        "client_causes.unknown": "No outcome of a tested client is unknown.",
        "client_causes.limits": "No list of tools is known to break",
        "client_steps": "gains none and loses none of 1 open endpoint.",
    }),
    "one that fails": ([NO_HINTS], {}, {"client_readiness": "is ready for 2026-07-28 still fails a modern client."}),
    "one in doubt": ([DOUBTED], {}, {"client_readiness": "may or may not work"}),
    "none ready": ([LEGACY], {}, {"client_readiness": "No endpoint is known to be ready for 2026-07-28."}),
    "none fails": ([FINE, DOUBTED], {}, {"client_readiness": "none is known to fail a modern client, and for 1 it is"}),
    "all fail": ([NO_HINTS] * 2, {}, {
        "client_readiness": "2 (100.0%) still fail a modern client.",
        "client_reach.tested": "with no handshake, Python SDK 2 and TypeScript SDK 2 in auto mode.",
    }),
    "a tie": ([NO_HINTS, PATTERN], {}, {"client_causes.flaws": "There is a tie for the commonest flaw: “"}),
    "a leader": ([NO_HINTS, PATTERN, PATTERN], {}, {
        "client_causes.flaws": "The commonest flaw is “an output schema",
    }),
    "a sample": ([FINE, LEGACY], SAMPLE, {"page": "between 50.0% (1 of 2, 95% interval 9.5% to 90.5%) and"}),
    "quick": (MIXED, QUICK, dict.fromkeys(("page", "client_reach.tested", "client_steps"), "so it cannot say")),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("edge", EDGES)
def test_each_sentence_at_its_edges(tmp_path, edge):
    servers, changes, expected = EDGES[edge]
    scan(tmp_path, 0, servers, **changes)
    found = findings(tmp_path)
    assert not [id_ for id_ in found if id_.startswith("client_trend")]
    for id_, words in expected.items():
        assert words in found[id_]


@pytest.mark.parametrize("is_graded, words", [(False, "has no data on clients"), (True, "No endpoint is open")])
def test_no_data_is_not_zero(tmp_path, is_graded, words):
    scan(tmp_path, 0, [WALLED] if is_graded else MIXED, is_graded=is_graded)
    (finding,) = findings(tmp_path).values()
    assert words in finding
    assert clients.beside_the_headline(results_of(tmp_path)).paragraphs == [finding]


@pytest.mark.slow
@pytest.mark.parametrize(
    "old, new, words",
    [
        ([FINE], [FINE], "Each share is the same in its latest scan as in its first."),
        ([LEGACY], [FINE], "most for “TypeScript SDK 2 with no handshake”: it rose from 0.0% on 1 August 2026 to 100"),
        (
            [PATTERN],
            [LEGACY],
            "“TypeScript SDK 1” and “TypeScript SDK 2 with no handshake”, by 100.0 points each.",
        ),
        ([FINE], [DOUBTED], "unknown for one client: 0 at first, and 1 at the end."),
    ],
)
def test_the_trend_at_its_edges(tmp_path, old, new, words):
    scan(tmp_path, 0, old)
    scan(tmp_path, 1, new)
    assert words in findings(tmp_path)["client_trend.tested"]


@pytest.mark.slow
def test_the_trend_skips_what_was_not_seen_and_marks_a_new_version(tmp_path):
    scan(tmp_path, 0, MIXED, is_graded=False)
    scan(tmp_path, 1, [LEGACY, LEGACY])
    scan(tmp_path, 2, [DOUBTED, DOUBTED], version="2", **QUICK)
    scan(tmp_path, 3, [LEGACY, FINE], version="2", **SAMPLE)
    results = results_of(tmp_path)
    rows = [row for row in results["client_trend"] if row["client"] == "modern-only"]
    assert pick(rows, "share marks") == [(0, []), (0.5, ["client"])]
    (figure,) = [each for each in clients.page(results).figures if each.id == "client_trend.tested"]
    assert "no point for 2 of 4 scans" in figure.note
    assert figure.finding.endswith("room for chance. Our own method changed in between.")
    assert list(tmp_path.glob(".history/client_counts-*"))
    subset = findings(tmp_path, subset="host = 's0.org'")
    assert "between 0.0% (0 of 1" in subset["page"] and "Each share is the same" in subset["client_trend.tested"]


@pytest.mark.slow
def test_a_cohort_has_the_same_page_and_a_line_in_the_terminal(tmp_path):
    scan(tmp_path / "scans", 0, MIXED)
    (tmp_path / "ours.txt").write_text("x.y/s0\nx.y/s4\n")
    (tmp_path / "shut.txt").write_text("x.y/s7\n")
    out = tmp_path / "out"
    lists = [f"--cohort={name}={tmp_path / name}.txt" for name in ("ours", "shut")]
    printed = cli("report", tmp_path / "scans", "--out", out, *lists).stdout
    assert "In ours, depending on the client, between 50.0% (1 of 2) and 100.0% (2 of 2)" in printed
    assert "In shut, no endpoint is open" in printed and str(out / "list-1-clients.html") in printed
    assert broken_links(pages_of(out)) == set()
    page = (out / "list-1-clients.html").read_text()
    assert CAUSES["cache_hints"].id in page and ".sql" not in page and "s4.org" not in page
    with (out / "figures/list-1-client_reach.csv").open() as file:
        assert {row["total"] for row in csv.DictReader(file)} == {"2"}


def test_the_demo_has_client_failures_of_several_causes_and_events_for_them(demo):
    figures = read_json(demo[0] / "report/aggregates.json")["figures"]
    assert figures["client_readiness"]["rows"][0]["n"] > 1
    causes = {row["cause"] for row in figures["client_causes"]["rows"]}
    assert {"cache_hints", "output_schema_pattern", "array_without_items", "no_handshake"} < causes
    events = "SELECT DISTINCT after FROM events WHERE event = 'client:typescript-1'"
    assert {"works", "loses_tools"} <= set(mcp_rollcall.open_scan(demo[0] / "scans").query(events)["after"])
