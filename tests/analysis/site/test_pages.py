"""The site's pages, the data and the SQL behind them, its editions and its lookup. test_browser.py looks at them."""

import re
import shutil

import pytest

import mcp_rollcall
from analysis.db.dataset import Dataset
from analysis.db.query import csv_lines, json_value, run_query
from analysis.db.selection import as_one_series
from analysis.db.view import View
from analysis.figures import FIGURES
from analysis.figures.aggregates import aggregate, report_view
from analysis.site import charts, publish, sources
from analysis.site.contents import compose
from analysis.site.lookup import lookup_files
from analysis.site.results import Results
from analysis.site.words import day
from checks.errors import RollcallError
from checks.judging.catalogue import CATALOGUE
from scanner.formats.scans import find_scans
from tests.support.command import cli, one_line_error
from tests.support.exports import exported, plain_duckdb
from tests.support.files import ROOT, read_json
from tests.support.handmade import ENDPOINTS, FINDINGS, august, endpoint, september, write_scan
from tests.support.pages import broken_links, odd_series, pages_of, site_of

FILTER = "platform = 'vercel' OR endpoint_id IN (SELECT endpoint_id FROM tools WHERE position = 12) -- or many tools"


@pytest.fixture(scope="module")
def pages(demo):
    return pages_of(demo[0] / "report")


def test_every_local_link_and_anchor_leads_somewhere_and_every_rule_has_a_page(pages):
    assert broken_links(pages) == set()
    assert {f"{rule.id}.html" for rule in CATALOGUE} < {path.name for path in pages}
    assert set(FIGURES) < {id_ for page in pages.values() for id_ in page.ids}
    assert not [path for path, page in pages.items() if "script" in page.tags]


def test_every_page_and_its_link_preview_say_which_scan_and_that_it_is_synthetic(demo, pages):
    date = day(find_scans([demo[0] / "scans"])[-1].manifest["started_at"])
    for page in pages.values():
        assert page.meta["og:title"].startswith(f"Synthetic data · {date}: ")
        assert page.meta["og:description"].startswith(f"A census of a synthetic ecosystem, {date}. ")
        assert "these servers were invented" in page.text


def test_every_chart_has_its_table_and_no_rule_stands_bare_in_one(pages):
    figures = [part for path in pages for part in path.read_text().split("<article ")[1:]]
    drawn = [figure for figure in figures if "<svg xmlns" in figure]
    assert len(drawn) > 35 and all("<table" in figure and "Out of:" in figure for figure in drawn)
    (blockers,) = [figure for figure in drawn if figure.startswith('id="blockers"')]
    assert "Does not announce 2026-07-28" in blockers.partition("</svg>")[0]
    assert 'href="rules/discover.implemented.html"' in blockers


def test_the_change_in_the_ready_count_is_explained_whole(demo):
    site = compose(Results(read_json(demo[0] / "report/aggregates.json")))
    for id_ in ("reconciliation", "reconciliation.previous"):
        before, *terms, after = [int(value) for _, value in site.figures[id_].rows]
        assert len(terms) > 1 and before + sum(terms) == after


@pytest.mark.slow
@pytest.mark.parametrize("subset, is_joined", [(None, False), (FILTER, True)])
def test_each_figures_sql_gives_its_csv_among_other_scans_and_runs_on_the_export(demo, tmp_path, subset, is_joined):
    """The fourth scan revises the history of the first three, and the second is not in the report."""
    folders = sorted((demo[0] / "scans").glob("[!.]*"))
    copies = [shutil.copytree(path, tmp_path / path.name, ignore=shutil.ignore_patterns("raw")) for path in folders[:4]]
    of_another_series = august(tmp_path / "other", manifest={"started_at": "2026-07-01T00:00:00Z"})
    reported = [copies[0], copies[2]]
    if is_joined:
        reported.append(of_another_series)
    scans = as_one_series(find_scans(reported))
    view = report_view(View(scans, subset=subset))
    results = Results(aggregate(view, (), {"names": scans[0].series.split("+"), "others": []}))
    files = dict(sources.files(compose(results), results, view))
    everything = Dataset(find_scans([tmp_path]))
    db = plain_duckdb(exported(scans, tmp_path / "export"))
    for id_ in FIGURES.keys() - results.aggregates["left_out"]:
        sql = files[f"figures/{id_}.sql"]
        csv = files[f"figures/{id_}.csv"].splitlines()
        assert list(csv_lines(*run_query(everything, sql))) == csv, id_
        answer = db.sql(sql)
        is_the_same = list(csv_lines(answer.columns, map(json_value, answer.fetchall()))) == csv
        assert is_the_same or sources.caveats(id_, results, view), id_


def test_the_sql_runs_as_the_method_page_says_and_never_without_its_scans(demo, tmp_path):
    sql, csv = ((demo[0] / f"report/figures/readiness.{kind}").read_text() for kind in ("sql", "csv"))
    assert cli("query", sql, demo[0] / "scans", "--format", "csv").stdout == csv
    other = september(tmp_path / "other")
    with pytest.raises(RollcallError, match="pinned to the scan"):
        mcp_rollcall.open_scan(other).query(sql)
    with pytest.raises(Exception, match="this needs the scan"):
        plain_duckdb(exported(find_scans([other]), tmp_path / "export")).sql(sql).fetchall()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["empty", "walled", "format 1"])
def test_a_scan_with_little_to_show_still_reads(tmp_path, kind):
    if kind == "format 1":
        site = site_of(ROOT / "tests/fixtures/format-1")
    else:
        rows = [endpoint("c", "c", "auth_required")] if kind == "walled" else []
        site = site_of(*(write_scan(tmp_path / date, date, endpoints=rows) for date in ("2026-08-01", "2026-09-01")))
    (features,) = [page for page in site.chapters if page.path == "features.html"]
    assert ("regrade" in features.finding) == (kind == "format 1")
    texts = [page.finding for page in (*site.chapters, *site.rules)]
    texts += [figure.finding for figure in site.figures.values() if figure.chart or not figure.rows]
    assert all(text.endswith(".") and not re.search(r"n/a|\bNone\b(?! of| declares)|  ", text) for text in texts), texts


@pytest.mark.slow
def test_a_long_series_keeps_its_tables_short_and_its_sample_off_the_line(tmp_path):
    trend = site_of(odd_series(tmp_path, 26)).figures["trend"]
    assert [row[0] for row in trend.rows[:2]] == ["2026-08-01", "2026-08-22"] and "the CSV has all 26" in trend.note
    assert "A hollow point is a sample" in trend.chart.key and "a change in our own method" in trend.chart.key
    line = re.search(r'<path d="([^"]+)"[^>]* stroke-width="2.5"', charts.svg(trend.chart, charts.WIDE))[1]
    assert line.count("L") == 24


@pytest.mark.slow
def test_a_subset_is_named_on_every_figure_and_has_no_withheld_result(tmp_path):
    site = site_of(september(tmp_path / "scan"), subset="host = 'big'")
    assert site.scope.tag == "Synthetic data · Where host = 'big' · 1 September 2026"
    assert not {"authorization", "failed_rules.origin", "trend", "panel"} & site.figures.keys()
    (origin,) = [page for page in site.rules if "origin.validated" in page.path]
    assert "withheld" in origin.finding and not origin.figures


@pytest.mark.slow
def test_an_edition_stays_as_it_was_and_the_errata_say_what_a_regrade_changed(tmp_path, no_charts):
    out = tmp_path / "site"
    edition = tmp_path / "site/editions/2026-09-01"

    def publish_again():
        publish(View(find_scans([tmp_path / "scans"])), out, lookup=None, dataset_link="https://x.example/")
        return {path: path.read_bytes() for path in edition.rglob("*.*")}

    september(tmp_path / "scans/1")
    frozen = publish_again()
    assert "No published figure has needed a correction" in (out / "errata.html").read_text()

    shutil.rmtree(tmp_path / "scans/1")
    regraded = [row | {"readiness": "ready"} if row["endpoint_id"] == "b" else row for row in ENDPOINTS]
    september(tmp_path / "scans/1", endpoints=regraded, findings=FINDINGS[1:])
    assert publish_again() == frozen
    assert "3 of 8 open" in (out / "report.md").read_text() and "2 of 8 open" in (edition / "report.md").read_text()
    changed = read_json(out / "errata.json")["2026-09-01"]["figures"]
    assert {"row": ["endpoint"], "column": "share", "published": 0.25, "now": 0.375} in changed["readiness"]["cells"]
    assert (changed["failed_rules"]["cells"], changed["failed_rules"]["withheld"]) == ([], True)
    assert "funnel" not in changed and "It would now say: 3 of 8 open" in (out / "errata.html").read_text()
    assert "readiness,endpoint,share,0.25,0.375" in (out / "errata/2026-09-01.csv").read_text().splitlines()
    assert "origin" not in (out / "errata/2026-09-01.csv").read_text()

    shutil.rmtree(tmp_path / "scans/1")
    september(tmp_path / "scans/2", "2026-10-01")
    assert publish_again() == frozen
    assert "Do not rely on this edition" in (out / "errata.html").read_text()


@pytest.mark.slow
def test_a_lookup_has_the_rows_of_a_named_export_and_takes_no_other(tmp_path):
    scans = find_scans([odd_series(tmp_path / "scans", 2)])
    data = "".join(lookup_files(exported(scans, tmp_path / "named"), View(scans)).values())
    assert "h3.example" in data and "shy" not in data
    for folder, why in {
        exported(scans, tmp_path / "anonymous", key=b"k" * 32): "is an anonymous export",
        exported(scans[:1], tmp_path / "stale"): "lacks the scan 2026-08-08",
        scans[-1].folder: "is no export",
    }.items():
        with pytest.raises(RollcallError, match=why):
            lookup_files(folder, View(scans))
    assert "anonymous" in one_line_error("report", tmp_path / "anonymous", "--lookup", "--out", tmp_path / "site")
    assert not (tmp_path / "site").exists()
