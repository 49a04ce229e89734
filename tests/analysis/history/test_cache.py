"""A long history stays quick: what is kept is never stale, and nothing is read that is not needed."""

import shutil

import pytest

from analysis.db.dataset import Dataset
from analysis.db.files import Files
from analysis.db.macros import SHARED_QUERIES
from analysis.db.query import run_query
from analysis.db.view import View
from analysis.export import tables
from analysis.figures.aggregates import aggregate
from analysis.history import cache, summaries
from analysis.history.unchanged import UnchangedServers
from analysis.privacy.policy import Audience
from analysis.privacy.totals import with_new_totals
from checks.errors import RollcallError
from mcp_rollcall.routines import forget
from scanner.formats.scans import find_scans
from scanner.formats.series import HISTORY_CACHE
from tests.support.exports import exported, tables_in
from tests.support.files import edit_manifest, flip
from tests.support.histories import at, day, tool, write

SUMMARIES = [view for view in SHARED_QUERIES.values() if view.looks_back is not None]
NEWEST = "scan_id = (SELECT arg_max(scan_id, started_at) FROM scans)"


def night(folder, number, state="ready", **changes):
    features = [
        {"endpoint_id": at("a"), "feature": name, "present": state == "ready"} for name in ("session", "auth.iss")
    ]
    catalogue = [{"feature": row["feature"], "status": "current"} for row in features]
    listed = [(f"a a {state}", {"tools": [tool("t", str(number))]}), "b b dead"]
    if number > 1:
        listed.append("c c ready")
    return write(folder, number, *listed, features=features, feature_catalogue=catalogue, **changes)


@pytest.fixture(scope="module")
def nights(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nights")
    for number, state in ((0, "not_ready"), (1, "not_ready"), (3, "ready")):
        night(folder, number, state)
    return folder


@pytest.fixture
def scans(nights, tmp_path):
    return shutil.copytree(nights, tmp_path / "scans", ignore=shutil.ignore_patterns(HISTORY_CACHE))


@pytest.fixture
def read(monkeypatch):
    """Each scan and table whose file is opened."""
    opened = set()
    real = Files.of

    def of(self, scan, table):
        opened.add((scan.id, table.name))
        return real(self, scan, table)

    monkeypatch.setattr(Files, "of", of)
    return opened


def summaries_of(folder):
    dataset = Dataset(find_scans([folder]))
    return [dataset.rows(f"FROM {view.name} ORDER BY ALL") for view in SUMMARIES]


def summaries_without_cache(folder):
    """By the views' own SQL, on a copy with no cache."""
    copy = shutil.copytree(folder, folder.with_name("copy"), ignore=shutil.ignore_patterns(HISTORY_CACHE))
    dataset = Dataset(find_scans([copy]))
    return [dataset.rows(f"FROM ({view.body}) ORDER BY ALL") for view in SUMMARIES]


def test_one_more_scan_reads_it_and_the_one_before(scans, read, monkeypatch):
    monkeypatch.setattr(summaries, "SCANS_AT_ONCE", 2)
    summaries_of(scans)
    night(scans, 4, "walled")
    read.clear()
    found = summaries_of(scans)
    assert {id_ for id_, _ in read} == {day(3), day(4)}
    read.clear()
    assert (summaries_of(scans), read) == (found, set())
    assert found == summaries_without_cache(scans)


@pytest.mark.slow
def test_a_report_with_a_cache_reads_the_newest_scan_alone(scans, read):
    view = View(find_scans([scans]))
    first = aggregate(view), with_new_totals({}, view.scans)
    read.clear()
    assert (aggregate(view), with_new_totals({}, view.scans)) == first and {id_ for id_, _ in read} == {day(3)}


def regraded(scans):
    shutil.rmtree(scans / day(1))
    night(scans, 1, "ahead")


def marked(scans):
    edit_manifest(scans / day(1), status="suspect")


def inserted(scans):
    night(scans, 2, "walled")


def deleted(scans):
    shutil.rmtree(scans / day(1))
    night(scans, 4)


@pytest.mark.parametrize("change, unchanged", [(regraded, 1), (marked, 1), (inserted, 2), (deleted, 1)])
def test_a_key_changes_from_the_first_scan_that_does(scans, change, unchanged):
    before = list(cache.chained_keys(find_scans([scans])))
    change(scans)
    after = cache.chained_keys(find_scans([scans]))
    assert [key for key in after if key in before] == before[:unchanged]


def test_a_key_changes_with_the_code(nights, monkeypatch):
    def with_one_file_edited(path):
        return real(path) + b" " if path.name == "policy.py" else real(path)

    real = cache.Path.read_bytes
    scan = find_scans([nights])[0]
    before = cache.key_of(scan)
    monkeypatch.setattr(cache.Path, "read_bytes", with_one_file_edited)
    monkeypatch.setattr(cache, "_code", cache._code.__wrapped__)
    assert cache.key_of(scan) != before


@pytest.mark.parametrize(
    "narrowing", [{"audience": Audience.PUBLIC}, {"audience": Audience.GUARDED}, {"subset": frozenset()}]
)
def test_what_is_kept_of_the_whole_is_not_taken_for_a_part(scans, narrowing):
    whole = Dataset(find_scans([scans]))
    sql = "SELECT feature FROM feature_counts WHERE feature = 'auth.iss'"
    assert (len(whole.rows(sql)), whole.through(View(whole.scans, **narrowing)).rows(sql)) == (3, [])


@pytest.mark.slow
def test_skipping_unchanged_servers_gives_the_same_history(tmp_path, monkeypatch):
    kinds = {3: {"options": {"timeout": 5}}, 4: {"options": {"timeout": 5}}}
    for n in range(5):
        cut = ("cut cut ready", {"tools": [tool("t", str(n))], "lists_truncated": True})
        edited = ("edited edited ready", {"tools": [tool("t", str(n > 1))]})
        changing = [f"once once {'ready' if n > 2 else 'dead'}", f"late late {'ready' if n > 3 else 'not_ready'}"]
        twins = ["twin one ready", f"twin {'two' if n < 2 else 'three'} ready", "still still walled"]
        rivals = [f"owner {'shared' if n < 2 else 'own'} ready", "other shared ready"]
        write(tmp_path, n, cut, edited, *changing, *twins, *rivals, **kinds.get(n, {}))

    def history():
        shutil.rmtree(tmp_path / HISTORY_CACHE, ignore_errors=True)
        followed = Dataset(find_scans([tmp_path])).history
        return [list(followed.rows(table)) for table in ("servers", "lineage", "events", "tool_changes")]

    with_skipping = history()
    monkeypatch.setattr(UnchangedServers, "add_if_settled", lambda *_: None)
    assert with_skipping == history()


def test_forget_leaves_no_cache_even_one_that_is_written_while_it_erases(scans, monkeypatch):
    def erase(folder, redactor):
        Dataset(find_scans([scans])).rows("FROM events")
        return forget.Erased()

    monkeypatch.setattr(forget, "erase", erase)
    forget.forget(["a.org"], scans, for_real=True)
    assert not (scans / HISTORY_CACHE).exists()


@pytest.mark.parametrize(
    "sql, days",
    [
        (f"SELECT readiness, 'events' AS servers FROM endpoints WHERE {NEWEST} AND host <> 'tools'", [3]),
        (f"FROM endpoints JOIN scans USING (scan_id) WHERE started_at < '{day(2)}' AND access = 'open'", [0, 1]),
        (f"FROM endpoints WHERE scan_id = '{day(0)}' UNION ALL FROM endpoints WHERE {NEWEST}", [0, 3]),
        (f"FROM endpoints WHERE {NEWEST} OR host = 'a.org'", [0, 1, 3]),
        (
            f"FROM endpoints WHERE {NEWEST} AND host IN (SELECT host FROM endpoints WHERE readiness = 'not_ready')",
            [0, 1, 3],
        ),
        (f"SELECT (SELECT count(*) FROM sizes) FROM endpoints WHERE {NEWEST}", [0, 1, 3]),
        (f"FROM endpoints JOIN (SELECT host FROM query_table('endpoints')) USING (host) WHERE {NEWEST}", [0, 1, 3]),
        (f"WITH scans AS (SELECT '{day(0)}' AS scan_id, 1 AS started_at) FROM endpoints WHERE {NEWEST}", [0, 1, 3]),
        (f"FROM endpoints WHERE scan_id = '{day(3)}' OR random() > 2", [0, 1, 3]),
        ("SHOW TABLES", []),
    ],
)
@pytest.mark.slow
def test_a_query_reads_only_what_it_needs(nights, read, sql, days):
    scans = find_scans([nights])
    rows = list(run_query(Dataset(scans), sql)[1])
    assert read == {(day(number), "endpoints") for number in days}
    assert len(rows) == len(Dataset(scans).ready_for(sql).execute(sql).fetchall()) > 0


@pytest.mark.slow
def test_an_export_builds_on_the_last_one_only_where_the_rows_are_the_same(scans, tmp_path, read, monkeypatch):
    def note_totals(_dataset, view, _figures):
        read.add((view.scans[0].id, "totals"))
        return {"x": []}

    monkeypatch.setattr(tables, "SCANS_AT_ONCE", 2)
    monkeypatch.setattr("analysis.export.figures_of", note_totals)

    def worked_out(hosts=(), key=b"one"):
        """The scans whose rows were made anew, and those whose totals were. The result is that of a first export."""
        shutil.rmtree(tmp_path / "first", ignore_errors=True)
        for name in ("first", "out"):
            read.clear()
            exported(find_scans([scans]), tmp_path / name, *hosts, key=key)
        assert tables_in(tmp_path / "out") == tables_in(tmp_path / "first")
        return [[n for n in range(5) if (day(n), what) in read] for what in ("findings", "totals")]

    exported(find_scans([scans]), tmp_path / "out", key=b"one")
    night(scans, 4)
    assert worked_out() == [[4], [4]]
    assert worked_out(["c.org"]) == [[3, 4], []]
    assert worked_out(["c.org"], b"two") == [[0, 1, 3, 4], []]
    flip(tmp_path / "out/tools.parquet")
    assert worked_out(["c.org"], b"two") == [[0, 1, 3, 4], []]


def test_a_damaged_table_is_named_although_it_is_read_beside_the_steps(scans):
    flip(scans / day(1) / "tool_texts.parquet")
    with pytest.raises(RollcallError, match=r"tool_texts\.parquet is damaged"):
        Dataset(find_scans([scans])).rows("FROM events")
