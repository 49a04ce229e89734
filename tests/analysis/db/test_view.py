"""One view gives the same rows wherever it runs, and the policy decides what each audience sees."""

import json
import random
from dataclasses import replace

import polars as pl
import pytest

import mcp_rollcall
from analysis.db.dataset import Dataset
from analysis.db.query import csv_lines, json_value, run_query, servers_in
from analysis.db.view import View
from analysis.export import export
from analysis.figures import FIGURES, parse_figure
from analysis.figures.aggregates import aggregate, figure_view, figures_of, is_figure_omitted, report_view
from analysis.privacy.left_out import left_out
from analysis.privacy.policy import PUBLIC_TABLES, Audience
from analysis.privacy.totals import with_new_totals
from analysis.publication import Publication
from checks.errors import RollcallError
from checks.protocol.revisions import HEADLINE
from scanner.formats.scans import find_scans
from tests.support.exports import plain_duckdb
from tests.support.handmade import endpoint, september, write_scan
from tests.support.histories import SAMPLE, at, tool, write

NEXT = "2031-01-01"
OPEN_STATES = ["ready"] * 4 + ["not_ready"] * 4 + ["ahead", "unknown"]
STATES = [*OPEN_STATES, "walled", "dead", "lost"]
FILTERS = ["host < 'p2'", "readiness = 'ready'", "endpoint_id IN (SELECT endpoint_id FROM tools) -- with tools"]


def random_series(rng, folder, *, is_next_like_now=False):
    """Four scans of 40 servers that come, go, move and change, with their readiness for two revisions."""
    for number in range(4):
        listed = []
        rows = {"readiness": [], "findings": [], "features": []}
        for server in (server for server in range(40) if rng.random() < 0.9):
            place = f"p{server}{rng.choice(['', '', '', 'b'])}"
            state = rng.choice(STATES)
            tools = rng.choice([None, [tool("t", rng.choice("ab"))]])
            listed.append((f"s{server} {place} {state}", {"tools": tools, "sdk_family": rng.choice([None, "go"])}))
            now = state if state in OPEN_STATES else "unknown"
            its = {"endpoint_id": at(place)}
            later = now if is_next_like_now or now == "unknown" else rng.choice(OPEN_STATES)
            rows["readiness"] += [its | {"revision": HEADLINE, "readiness": now}]
            rows["readiness"] += [its | {"revision": NEXT, "readiness": later}]
            for rule in ("origin.validated", "cache.ttl"):
                outcome = rng.choice(["fail"] * 6 + ["pass", "inconclusive"])
                rows["findings"].append(its | {"rule": rule, "level": "must", "outcome": outcome})
            for feature in ("auth.iss", "session"):
                rows["features"].append(its | {"feature": feature, "present": rng.random() < 0.8})
        rows["feature_catalogue"] = [{"feature": name, "status": "deprecated"} for name in ("auth.iss", "session")]
        kind = rng.choice([{}, {}, SAMPLE, {"options": {"timeout": 5}}])
        write(folder, number, *listed, manifest={"revisions": [HEADLINE, NEXT]}, **kind, **rows)
    return find_scans([folder])


def as_csv(cursor):
    return list(csv_lines([column[0] for column in cursor.description], map(json_value, cursor.fetchall())))


@pytest.mark.slow
@pytest.mark.parametrize(
    "seed, audience, has_subset, revision",
    [
        (1, Audience.GUARDED, False, NEXT),
        (3, Audience.OWNER, False, NEXT),
        (4, Audience.GUARDED, False, HEADLINE),
        (5, Audience.OWNER, True, NEXT),
    ],
)
def test_a_figure_its_sql_and_the_export_give_the_same_rows(tmp_path, seed, audience, has_subset, revision):
    """test_pages.py does this for the owner's view of the headline revision, with and without a subset."""
    rng = random.Random(seed)
    everything = random_series(rng, tmp_path / "scans")
    scans = sorted(rng.sample(everything, rng.randint(2, 4)), key=lambda scan: scan.id)
    subset = rng.choice(FILTERS) if has_subset else None
    dataset = Dataset(scans)
    view = report_view(View(scans, revision, subset, audience, with_new_totals({}, scans)))
    excluded = left_out(dataset, [at("p1"), at("p2")] if audience is Audience.GUARDED else [])
    export(replace(view, revision=HEADLINE, subset=None, left_out=excluded), tmp_path / "export", Publication())
    outsider = plain_duckdb(tmp_path / "export")

    figures = [figure for figure in FIGURES.values() if not is_figure_omitted(figure, view)]
    resolved = replace(view, subset=servers_in(dataset, view)) if subset else view
    on_scans = figures_of(dataset, resolved, figures)
    on_site = figures_of(dataset, replace(resolved, left_out=excluded), figures) if excluded.servers else on_scans
    assert sum(map(bool, on_site.values())) > 20 and (on_site != on_scans) == bool(excluded.servers)
    for figure in figures:
        its, query = figure_view(figure, view)
        columns, rows = run_query(Dataset(everything), its.sql(query))
        assert [dict(zip(columns, row, strict=True)) for row in rows] == json_value(on_scans[figure.id]), figure.id
        lacks_rows = figure.private_columns or (figure.is_carried and view.audience is Audience.OWNER)
        if not lacks_rows and "the whole source" not in figure.header.get("counts", ()):
            found = outsider.execute(its.sql(query)).fetchall()
            assert json_value(found) == [json_value(list(row.values())) for row in on_site[figure.id]], figure.id

    exported = View(scans, audience=Audience.EXPORT, left_out=excluded)
    for table in PUBLIC_TABLES:
        select = f"SELECT {', '.join(json.dumps(column.name) for column in table.public_columns)} FROM {table.name}"
        queried = run_query(Dataset(everything), exported.sql(select) + " ORDER BY ALL")
        assert list(csv_lines(*queried)) == as_csv(outsider.execute(select + " ORDER BY ALL")), table.name


@pytest.mark.slow
def test_the_history_of_another_revision_follows_the_same_rules_as_that_of_the_column(tmp_path):
    scans = random_series(random.Random(0), tmp_path, is_next_like_now=True)
    dataset = Dataset(scans)
    for sql in ("FROM events ORDER BY ALL", "FROM servers ORDER BY ALL"):
        assert dataset.through(View(scans, NEXT)).rows(sql) == dataset.rows(sql)
    assert len(dataset.rows("SELECT DISTINCT confirmed, method_changed FROM events WHERE event = 'readiness'")) > 3


@pytest.mark.parametrize("line", ["-- Needs what an export withholds", "-- scan: all", "-- scans: al", "--scans: all"])
def test_a_line_of_a_header_that_is_not_understood_is_an_error(line):
    with pytest.raises(RollcallError, match=r"mine\.sql has the unknown line"):
        parse_figure("mine", f"-- How many?\n{line}\nSELECT 1")


def test_a_new_figure_that_reads_something_private_is_guarded_without_saying_so(tmp_path):
    rows = [endpoint(f"e{n}", f"h{min(n, 24)}", uses_oauth=True) for n in range(60)]
    finding = {"rule": "origin.validated", "level": "must"}
    findings = [finding | {"endpoint_id": f"e{n}", "outcome": "fail" if n else "pass"} for n in range(60)]
    scans = find_scans([write_scan(tmp_path / "scan", "2026-09-01", endpoints=rows, findings=findings)])
    queries = {
        "total": "SELECT count(*) AS n FROM builtin_findings WHERE outcome = 'fail'",
        "split": "SELECT count(*) AS n FROM findings JOIN endpoints USING (endpoint_id) WHERE host = 'h24'",
        "column": "SELECT count(*) FILTER (uses_oauth) AS n FROM endpoints",
        "pattern": "SELECT count(COLUMNS('oauth')) AS n FROM endpoints",
    }
    figures = [parse_figure(id_, f"-- How many?\n{sql}") for id_, sql in queries.items()]

    def counts(view):
        return [[row["n"] for row in rows] for rows in figures_of(Dataset(scans), view, figures).values()]

    assert counts(View(scans)) == [[59], [36], [60], [60]]
    assert counts(View(scans, audience=Audience.GUARDED, totals=with_new_totals({}, scans))) == [[24], [0], [], [0]]


def test_an_export_carries_just_the_figures_whose_rows_it_lacks():
    assert [id_ for id_, figure in FIGURES.items() if figure.is_carried] == (
        "access access_reasons account authorization data_quality distribution failed_rules feature_adoption "
        "feature_curves july_2026 removal removal_trend rule_coverage"
    ).split()


@pytest.mark.slow
def test_a_scan_that_never_asked_in_a_revision_has_no_figure_for_it_even_after_a_regrade(tmp_path):
    rows = [{"endpoint_id": "b", "revision": revision, "readiness": "not_ready"} for revision in (HEADLINE, NEXT)]
    scans = find_scans([september(tmp_path / "scan", readiness=rows)])
    with pytest.raises(RollcallError, match=f"never asked in {NEXT}"):
        aggregate(View(scans, NEXT))
    export(View(scans), tmp_path / "export", Publication())
    assert pl.read_parquet(tmp_path / "export/readiness.parquet")["revision"].to_list() == [HEADLINE]


@pytest.mark.parametrize(
    "sql, answer",
    [
        ("SELECT count(*) FROM tools WHERE coalesce(name, '') NOT ILIKE '%create table tools%'", 4),
        ("SELECT count(*) FROM tools /* CREATE VIEW tools */", 4),
        ("SELECT count(*) FROM tools WHERE 'x' <> '\nWITH pinned_scans (scan_id) AS (VALUES (''x''))'", 4),
        ("CREATE TABLE tools AS FROM tools LIMIT 3; SELECT count(*) FROM tools", 3),
        ('CREATE VIEW IF NOT EXISTS "tools" AS SELECT 1; SELECT count(*) FROM tools', 1),
    ],
)
def test_text_in_a_query_is_never_taken_for_a_statement(tmp_path, sql, answer):
    scan = september(tmp_path / "scan")
    assert list(run_query(Dataset(find_scans([scan])), sql)[1]) == [[answer]]
    assert mcp_rollcall.open_scan(scan).query(sql).item() == answer
