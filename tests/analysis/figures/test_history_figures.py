"""The figures that span scans, against answers worked out on paper; and series, subsets and exports."""

import json
import re

import duckdb
import polars as pl
import pytest

from analysis.db.dataset import Dataset
from analysis.db.macros import SHARED_QUERIES
from analysis.db.query import servers_in
from analysis.db.selection import one_series
from analysis.db.view import View
from analysis.figures import FIGURES
from analysis.figures.aggregates import aggregate
from analysis.history.diff import diff
from checks.errors import RollcallError
from mcp_rollcall.cli.cohorts import read_cohorts
from scanner.formats.scans import find_scans
from tests.support.command import printed_by
from tests.support.exports import exported
from tests.support.figures import HISTORY_ANSWERS, pick
from tests.support.files import ROOT
from tests.support.histories import SAMPLE, at, day, tool, url, write

OLD = {"sdk_family": "python-1"}
NEW = {"sdk_family": "python-2"}
A = [tool("t", "Has 1.")]
B = [tool("t", "Has 2.")]
C = [tool("t", "Has 2."), tool("no plain name")]


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    """One server moves and upgrades, one flaps, one leaves, one dies, and two arrive."""
    folder = tmp_path_factory.mktemp("scans")
    mover = ("m old not_ready", OLD | {"tools": A}), ("m new ready", NEW | {"tools": B})
    mover += (("m new ready", NEW | {"tools": C, "version": "2"}),)
    others = (
        ["flap flap not_ready", "left left ready", ("dies dies not_ready", OLD)],
        [
            "flap flap ready",
            "left left ready",
            ("dies dies not_ready", OLD),
            ("a a ready", {"tools": A}),
            "b b not_ready",
        ],
        ["flap flap not_ready", "dies dies dead", ("a a ready", {"tools": []}), "b b not_ready"],
    )
    for number in range(3):
        seen = {"endpoint_id": at("flap")}
        private = {"features": [seen | {"feature": "auth.iss", "present": number > 0}]}
        private["findings"] = [seen | {"rule": "origin.validated", "level": "must", "outcome": "fail"}]
        private["feature_catalogue"] = [{"feature": "auth.iss", "status": "current"}]
        write(
            folder,
            number,
            mover[number],
            *others[number],
            statuses={"left": "deprecated"} if number == 2 else (),
            **private,
        )
    return folder


@pytest.fixture(scope="module")
def whole(scans):
    return aggregate(View(find_scans([scans])))


@pytest.fixture(scope="module")
def export_folder(scans, tmp_path_factory):
    return exported(find_scans([scans]), tmp_path_factory.mktemp("export"))


@pytest.mark.parametrize("name", HISTORY_ANSWERS)
def test_a_figure_has_the_rows_worked_out_on_paper(whole, name):
    where, columns, rows = HISTORY_ANSWERS[name]
    assert pick(whole["figures"][name]["rows"], columns, **where) == rows


@pytest.mark.slow
def test_an_export_gives_the_same_history_and_report(whole, scans, export_folder):
    assert aggregate(View(find_scans([export_folder]))) == whole
    ours, theirs = (
        json.loads(printed_by("history", "x.y/m", path, "--json"))["servers"][0] for path in (scans, export_folder)
    )
    assert (ours["server_id"], ours["events"]) == (theirs["server_id"], theirs["events"])
    assert pick(theirs["tool_changes"], "tool change detail") == [("t", "digits_only", None), (None, "added", None)]


@pytest.mark.slow
def test_the_figures_run_in_plain_duckdb_on_an_export(whole, export_folder):
    db = duckdb.connect()
    db.execute("SET TimeZone = 'UTC'")
    for file in export_folder.glob("*.parquet"):
        db.execute(f"CREATE VIEW {file.stem} AS FROM '{file}'")
    db.execute("CREATE OR REPLACE VIEW rules AS SELECT NULL AS scan_id, NULL AS rule, false AS own")
    db.execute(";".join(each.statement for each in SHARED_QUERIES.values()))
    for figure in (each for each in FIGURES.values() if each.spans_scans and not each.is_carried):
        assert pl.DataFrame(db.sql(figure.sql)).to_dicts() == whole["figures"][figure.id]["rows"]


@pytest.mark.slow
def test_an_export_with_later_scans_keeps_the_tool_changes_that_it_cannot_tell_again(export_folder, tmp_path):
    later = write(tmp_path, 3, ("m new ready", {"tools": [*C, tool("more")]}))
    rows = Dataset(find_scans([export_folder, later])).rows(
        "FROM tool_changes WHERE change <> 'removed' ORDER BY scan_id"
    )
    assert pick(rows, "tool change") == [("t", "digits_only"), (None, "added"), ("more", "added")]


@pytest.mark.slow
def test_a_server_that_opted_out_is_in_no_exported_row_at_any_url_and_the_report_says_so(tmp_path):
    write(tmp_path / "s", 0, ("shy first ready", {"tools": A}), "b b ready")
    write(tmp_path / "s", 1, ("shy first ready", {"tools": B}), "b b ready")
    write(tmp_path / "s", 2, "shy second opted_out", "b b ready")
    exported(find_scans([tmp_path / "s"]), tmp_path / "out")
    everything = str([pl.read_parquet(file).rows() for file in (tmp_path / "out").glob("*.parquet")])
    (shy,) = Dataset(find_scans([tmp_path / "s"])).rows("SELECT server_id FROM servers WHERE name = 'x.y/shy'")
    assert at("b") in everything
    assert not [word for word in ("shy", "first", at("first"), at("second"), shy["server_id"]) if word in everything]
    ours, theirs = (aggregate(View(find_scans([tmp_path / name]))) for name in ("s", "out"))
    differing = {id_ for id_ in FIGURES if ours["figures"][id_] != theirs["figures"][id_]}
    assert {"trend", "tool_drift"} <= differing <= set(theirs["differs_from_scans"]["figures"])
    assert "readiness" not in theirs["differs_from_scans"]["figures"]


def test_history_prints_moves_tool_changes_and_what_is_not_confirmed(scans):
    shown = [" ".join(line.split()) for line in printed_by("history", url("old"), scans).splitlines()]
    assert f"x.y/m: {url('new')}" in shown
    assert f"{day(1)} 00:00 moved {url('old')} -> {url('new')}" in shown
    assert f"{day(1)} 00:00 tool digits_only t: description same version" in shown
    assert "not_ready -> ready not confirmed" in " ".join(printed_by("history", "flap.org", scans).split())


def test_diff_follows_servers(scans):
    old, new, _ = find_scans([scans])
    found = diff(old, new)
    assert (found["in_both"], pick(found["arrivals"], "host"), found["departures"]) == (4, [("a.org",), ("b.org",)], [])
    assert pick(found["moves"], "old_host host") == [("old.org", "new.org")]
    assert pick(found["changes"], "host after", field="readiness") == [("flap.org", "ready"), ("new.org", "ready")]
    assert pick(found["tool_changes"], "host tool change") == [("new.org", "t", "digits_only")]
    assert len(diff(new, old)["departures"]) == 2
    assert diff(old, old)["in_both"] == 4


@pytest.mark.slow
def test_diff_sets_a_traded_url_against_itself(tmp_path):
    write(tmp_path, 0, "m a ready", "n b not_ready")
    write(tmp_path, 1, "m b ready", "n a not_ready")
    found = diff(*find_scans([tmp_path]))
    assert pick(found["changes"], "host after", field="readiness") == [("a.org", "not_ready"), ("b.org", "ready")]
    assert (len(found["moves"]), sum(row["n"] for row in found["reconciliation"])) == (2, 0)


def test_changes_of_method_and_samples_are_marked_on_the_line(tmp_path):
    write(tmp_path, 0, "a a not_ready", "b b ready")
    write(
        tmp_path, 1, "a a ready", "b b ready", options={"timeout": 5, "vantage": "east"}, manifest={"plan_version": 2}
    )
    write(tmp_path, 2, "a a ready", "b b unsampled", **SAMPLE, manifest={"ruleset_version": 2, "plan_version": 2})
    dataset = Dataset(find_scans([tmp_path]))
    assert pick(dataset.rows(FIGURES["trend"].sql), "marks is_sample wilson_high") == [
        ([], False, None), (["plan", "timeout", "vantage"], False, None), (["ruleset", "timeout", "vantage"], True, 1),
    ]  # fmt: skip
    assert pick(dataset.rows(FIGURES["movement"].sql), "change n") == [("stayed", 1), ("unobserved", 1)]
    assert pick(dataset.rows("FROM events"), "event method_changed") == [("readiness", True)]


@pytest.mark.slow
def test_a_side_scan_does_not_join_the_registrys_series(tmp_path):
    registry = {"manifest": {"series": "official", "source": {"kind": "official_registry"}}}
    write(tmp_path, 0, "a a not_ready", **registry)
    write(tmp_path, 1, "a a ready")
    write(tmp_path, 2, "a a ready", manifest={"status": "partial"})
    assert "This is the series official. Left out: by-hand (2" in printed_by(
        "report", tmp_path, "--out", tmp_path / "report"
    )
    assert Dataset(find_scans([tmp_path])).rows("FROM events") == []
    joined = one_series([tmp_path], ["official", "by-hand"], allow_partial=True)
    assert pick(Dataset(joined.scans).rows("FROM events"), "after") == [("ready",)]
    with pytest.raises(RollcallError, match="no series other; they have official, by-hand"):
        one_series([tmp_path], ["other"], allow_partial=False)


@pytest.mark.slow
def test_a_subset_and_a_cohort_say_what_they_are_and_hold_no_withheld_result(whole, scans, tmp_path):
    (tmp_path / "ours.csv").write_text(f"Our servers\n\nName;URL\nmoved;{url('old')}/\nX.y/Flap;\nno;{url('no')}\n")
    where = "host IN ('new.org', 'flap.org', 'b.org') -- three"
    printed = printed_by(
        "report", scans, "--out", tmp_path, "--where", where, "--cohort", f"ours={tmp_path / 'ours.csv'}"
    )
    assert "A subset: the 3 of 5 endpoints where host IN" in printed and "may name a server" in printed
    text = (tmp_path / "aggregates.json").read_text()
    found = json.loads(text)
    assert pick(found["figures"]["trend"]["rows"], "ready total") == [(0, 2), (2, 3), (1, 3)]
    assert pick(found["cohorts"], "name listed matched endpoints") == [("ours", 3, 2, 2)]
    assert pick(found["cohorts"][0]["figures"]["trend"], "ready total") == [(0, 2), (2, 2), (1, 2)]
    assert all(word in json.dumps(whole) and word not in text for word in ("origin.validated", "auth.iss"))


@pytest.mark.parametrize(
    "where, cause",
    [
        ("readyness = 'ready'", '"readiness"'),
        ("host = ", "one SQL condition"),
        ("true) OR (true", "one SQL condition"),
        ("true; DROP TABLE scans", "one SQL condition"),
        ("", "one SQL condition"),
        ("count(*) > 1", "aggregates"),
        ("host", "convert"),
        ("host = 'nobody'", "matches no endpoint"),
    ],
)
def test_a_bad_filter_is_one_line(scans, where, cause):
    with pytest.raises(RollcallError, match=rf"^--where[^\n]*{cause}[^\n]*$"):
        servers_in(Dataset(find_scans([scans])), View(find_scans([scans]), subset=where))


@pytest.mark.parametrize(
    "text",
    [
        f"# ours\n{url('a')}\n{url('a')}\nx.y/b\n",
        "a.org/mcp\r\n\r\nx.y/b\r\n",
        "Name\nx.y/a\nx.y/b\n",
        f"name\turl\nFirst\t{url('a')}?key=1\nx.y/b\t\n",
        json.dumps([{"name": "x.y/a"}, {"url": url("b")}]),
    ],
)
def test_a_cohort_file_as_people_save_it(scans, tmp_path, text):
    (tmp_path / "list").write_text(text)
    (cohort,) = read_cohorts([f"ours={tmp_path / 'list'}"], find_scans([scans]))
    assert list(map(len, cohort.members.values())) == [1, 1]


def test_the_documented_queries_of_history(scans):
    section = (ROOT / "docs/research/queries.md").read_text().partition("## History")[2].partition("\n## ")[0]
    _, gone, lives, waits, breaks, handshake = re.findall(r"```sql\n(.*?)```", section, re.S)
    dataset = Dataset(find_scans([scans]))
    assert pick(dataset.rows(gone), "left_the_list ended") == [(1, 2)]
    assert pick(dataset.rows(lives), "days alive why") == [(10, 1, None), (20, 0.5, {"dead": 1, "deprecated": 1})]
    assert pick(dataset.rows(waits), "servers median_days", family="python-1") == [(2, 10)]
    assert pick(dataset.rows(breaks), "breaks same_version share") == [(1, 1, 1)]
    mine = handshake.replace("https://mcp.example.com/mcp", url("old")).replace("example.dune-labs/feed-1", "x.y/b")
    assert pick(dataset.rows(mine), "handshake listed") == [
        ("cannot tell", "example.amber-tools/files"), ("needs it", "x.y/b"), ("works without", url("old")),
    ]  # fmt: skip
