"""Servers followed across scans: who is who, what is an event, what adds up, and the cache."""

import random
import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import permutations

import polars as pl
import pytest

from analysis.db.dataset import Dataset
from analysis.figures import FIGURES
from analysis.history import reading
from scanner.formats.scans import find_scans
from scanner.grading.regrade import regrade
from tests.support.files import ROOT
from tests.support.histories import PARTIAL, SAMPLE, at, day, tool, write

PLACES = {at(place): place for place in "a b c d a-sse b-sse".split()}
DAYS = {day(number): number for number in range(9)}


def dataset_of(folder, *scans):
    """Each scan is what it lists, and perhaps last a dict of how it differs."""
    for number, listed in enumerate(scans):
        changes = listed[-1] if listed and isinstance(listed[-1], dict) else {}
        write(folder, number, *(each for each in listed if each is not changes), **changes)
    return Dataset(find_scans([folder]))


def lines_of(dataset, columns="event, before, after, confirmed", table="events"):
    """A line for each row: the number of its scan, its entry, and those of the columns that are not null."""
    rows = dataset.rows(f"SELECT scan_id, name, {columns} FROM {table} JOIN servers USING (server_id)")
    words = ([(PLACES | DAYS).get(value, value) for value in row.values() if value is not None] for row in rows)
    return sorted(" ".join(map(str, each)).replace("x.y/", "") for each in words)


# what the scans list, and the events: scan, entry, event, before, after, confirmed
STORIES = {
    "a move keeps an upgrade": (
        [["m a not_ready"], ["m b ready"]],
        ["1 m moved a b", "1 m readiness not_ready ready"],
    ),
    "a move back": ([["m a ready"], ["m b ready"], ["m a ready"]], ["1 m moved a b False", "2 m moved b a"]),
    "a swap": (
        [["m a ready", "n b not_ready"], ["m b ready", "n a not_ready"]],
        ["1 m moved a b", "1 n moved b a"],
    ),
    "one of several remotes moves": (
        [["m a ready", "m b ready"], ["m a ready", "m c ready"]],
        ["1 m moved b c"],
    ),
    "two remotes move, each with its transport": (
        [["m a ready", "m a-sse not_ready"], ["m b-sse not_ready", "m b ready"]],
        ["1 m moved a b", "1 m moved a-sse b-sse"],
    ),
    "an ambiguous pairing is not guessed": (
        [["m a ready"], ["m b ready", "m c ready"]],
        ["1 m arrived", "1 m arrived", "1 m departed no_remote"],
    ),
    "another entry that lists the URL cannot take the server away": (
        [["thief a ready", "org.a/own a ready"], ["thief b not_ready", "org.a/own a ready"]],
        ["1 thief arrived"],
    ),
    "entries that share a URL move together": (
        [["m a ready", "n a ready"], ["m b ready", "n b ready"]],
        ["1 m moved a b"],
    ),
    "a move onto a server that stays is a departure": (
        [["n b ready", "m a ready"], ["n b ready", "m b ready"]],
        ["1 m departed no_remote"],
    ),
    "a new entry at a URL that was left is a new server": (
        [["m a ready"], ["m b ready"], ["m b ready", "n a not_ready"]],
        ["1 m moved a b True", "2 n arrived"],
    ),
    "a renamed entry is the same server": ([["m a ready"], ["n a ready"]], []),
    "a return": (
        [["m a not_ready"], [{"statuses": {"m": "deleted"}}], ["m a ready"], [], []],
        ["1 m departed deleted False", "2 m readiness not_ready ready", "2 m returned False",
         "3 m departed delisted True"],
    ),
    "a balancer's changes are not confirmed": (
        [["m a not_ready"], ["m a ready"], ["m a lost"], ["m a not_ready"], ["m a not_ready"]],
        ["1 m readiness not_ready ready False", "3 m readiness ready not_ready True"],
    ),
    "what we failed to see is no event": (
        [
            [("m a ready", {"sdk_family": "python-2"})],
            ["m a opted_out"],
            ["m a unknown"],
            ["m a unsampled", SAMPLE],
            [PARTIAL],
            ["m a dead", {"manifest": {"status": "suspect"}}],
            [("m a ready", {"sdk_family": "python"}), {"options": {"depth": "quick"}}],
            [("m a ready", {"sdk_family": "python-2"})],
        ],
        [],
    ),
    "a wall hides readiness": (
        [["m a ready"], ["m a walled"], ["m a ready"]],
        ["1 m access open auth_required False", "2 m access auth_required open"],
    ),
    "nobody arrives because the first scan missed them": ([["m a ready", PARTIAL], ["m a ready", "n b ready"]], []),
    "a sample's arrivals and departures wait for a census": (
        [["m a ready"], ["n b ready", SAMPLE], ["n b ready"]],
        ["2 m departed delisted", "2 n arrived"],
    ),
    "a move outside a sample is still a move": (
        [["m a ready"], ["m b unsampled", SAMPLE], ["m c ready"]],
        ["2 m moved a c"],
    ),
}  # fmt: skip


@pytest.mark.parametrize("story", STORIES)
def test_a_series_of_scans_gives_its_events(tmp_path, story):
    scans, events = STORIES[story]
    assert lines_of(dataset_of(tmp_path, *scans)) == events


def test_a_sleep_or_an_outage_in_json_rpc_ends_no_life(tmp_path):
    dataset = dataset_of(
        tmp_path,
        ["a a ready", "b b ready", "c c ready", "d d ready"],
        ["a a asleep", "b b erring", "c c dead", "d d asleep"],
        ["a a asleep", "b b erring", "c c asleep", "d d dead"],
    )
    rows = dataset.rows("SELECT name, day(ended_at) // 10 AS ended FROM servers ORDER BY name")
    assert [row["ended"] for row in rows] == [None, None, 1, 2]


def test_each_server_has_the_dates_of_its_life(tmp_path):
    dataset = dataset_of(
        tmp_path,
        ["m a not_ready", "gone d walled"],
        ["m b ready", "n c ready", {"statuses": {"gone": "deprecated"}}],
        ["m b dead", "n c lost"],
    )
    times = ("first_seen", "last_seen", "last_answered", "first_ready", "ended_at")
    columns = ", ".join(f"day({time}) // 10" for time in times)
    rows = dataset.rows(f"SELECT name, {columns}, left_because, already_there FROM servers ORDER BY name")
    assert [tuple(row.values()) for row in rows] == [
        ("x.y/gone", 0, 0, 0, None, 1, "deprecated", True),
        ("x.y/m", 0, 2, 1, 1, 2, None, True),
        ("x.y/n", 1, 2, 1, 1, None, None, False),
    ]


def test_a_list_that_was_not_read_whole_removes_nothing(tmp_path):
    x = tool("x")
    y = tool("y")
    z = tool("z")
    edited = tool("x", "Now described.")
    dataset = dataset_of(
        tmp_path,
        [("m a ready", {"tools": [x, y]})],
        [("m a ready", {"tools": [y, x]})],
        [("m a ready", {"lists_gated": True})],
        [("m a ready", {"tools": [edited], "lists_truncated": True})],
        ["m a lost"],
        [("m b ready", {"tools": [edited, z], "server_version": "2", "version": "2"})],
        [("m b ready", {"tools": [], "server_version": "3", "version": "2"})],
    )
    assert lines_of(dataset, "tool, change, version_changed", "tool_changes") == [
        "3 m x wording False", "5 m y removed True", "5 m z added True", "6 m x removed True", "6 m z removed True",
    ]  # fmt: skip


def test_a_scan_without_texts_shows_what_it_can_and_invents_nothing(tmp_path):
    def offered(length, **more):
        return [{"endpoint_id": at("a"), "name": name, "description_length": length} | more for name in "xy"]

    bare = ("m a ready", {"tool_count": 2, "lists_truncated": False})
    dataset = dataset_of(
        tmp_path,
        [bare, {"tools": offered(1)}],
        [bare, {"tools": [offered(2)[0], offered(1, read_only_hint=True)[1]]}],
        [("m a ready", {"tools": [tool("x", "ab"), tool("z")]})],
    )
    assert lines_of(dataset, "tool, change", "tool_changes") == [
        "1 m x unclassified", "1 m y annotations", "2 m y removed", "2 m z added",
    ]  # fmt: skip


@pytest.mark.slow
def test_format_1_beside_its_own_regrade_has_no_change(tmp_path):
    first, second = (shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / name) for name in "12")
    manifest = second / "scan.json"
    (old_id,) = {scan.id for scan in find_scans([first])}
    manifest.write_text(manifest.read_text().replace(old_id, old_id + "-again"))
    regrade(second)
    dataset = Dataset(find_scans([tmp_path]))
    assert dataset.rows("SELECT count(*) AS n, count(DISTINCT server_id) AS ids FROM lineage") == [{"n": 12, "ids": 6}]
    assert dataset.rows("FROM tool_changes") == dataset.rows("FROM events WHERE NOT method_changed") == []


STATES = {"ready": 6, "not_ready": 5, "ahead": 1, "unknown": 1, "walled": 1, "dead": 1, "opted_out": 1, "lost": 1}
# By a ready server's state in the other scan: the term if it became ready, and the term if it ceased to be.
TERMS = {
    "not_ready": ("upgraded", "regressed"),
    "unlisted": ("arrived", "departed"),
    "walled": ("came_back", "went_dark"),
    "dead": ("came_back", "went_dark"),
    "ahead": ("no_longer_ahead", "moved_ahead"),
}


def random_history(rng, folder):
    """The true state of each server in each scan, kept apart from anything that the product works out."""
    places = {}
    states = {}
    truth = []
    for number in range(6):
        kind = rng.choice(["census"] * 3 + ["sample", "partial"])
        listed = []
        seen = {}
        for server in range(20 + 4 * number):
            if server not in places or rng.random() < 0.15:
                places[server] = f"s{server}-{rng.randrange(3)}"
            if server not in states or rng.random() < 0.4:
                (states[server],) = rng.choices([*STATES, "unlisted"], [*STATES.values(), 2])
            state = states[server]
            if kind == "partial" and rng.random() < 0.3:
                state = "unlisted"
            if state != "unlisted":
                seen[server] = "unsampled" if kind == "sample" and rng.random() < 0.5 else state
                listed.append(f"e{server} {places[server]} {seen[server]}")
        manifest = {"ruleset_version": rng.randint(1, 2), "status": "partial" if kind == "partial" else "complete"}
        write(folder, number, *listed, manifest=manifest, **(SAMPLE if kind == "sample" else {}))
        truth.append((kind, seen))
    return truth


def true_terms(truth, old, new):
    """How often each term explains the change in the ready count between two scans."""

    def terms_of_those_ready_only_in(here, there):
        kind, states = truth[there]
        absence_shows = kind == "census" and truth[new][0] != "sample"
        for server, state in truth[here][1].items():
            other = states.get(server, "unlisted" if absence_shows else None)
            if state == "ready" and other != "ready":
                yield TERMS.get(other, ("now_observed", "now_unobserved"))

    gains = [gain for gain, _ in terms_of_those_ready_only_in(new, old)]
    losses = [loss for _, loss in terms_of_those_ready_only_in(old, new)]
    return Counter(gains + losses)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 12))])
def test_the_ready_count_reconciles_between_any_two_scans(tmp_path, seed):
    truth = random_history(random.Random(seed), tmp_path)
    scans = find_scans([tmp_path])
    dataset = Dataset(scans)
    rows = dataset.rows("""
        WITH pairs AS (SELECT old.scan_id AS base_id, new.scan_id FROM scans AS old, scans AS new)
        SELECT base_id, scan_id, term, sign FROM compared(pairs) JOIN ready_terms USING (term)
    """)
    for old, new in permutations(range(len(truth)), 2):
        found = [row for row in rows if (row["base_id"], row["scan_id"]) == (day(old), day(new))]
        assert Counter(row["term"] for row in found) == true_terms(truth, old, new)
        ready = [pl.read_parquet(scans[n].folder / "endpoints.parquet").filter(readiness="ready") for n in (old, new)]
        assert len(ready[0]) + sum(row["sign"] for row in found) == len(ready[1])
    counted = Counter((row["base_id"], row["scan_id"], row["term"]) for row in rows)
    figure = dataset.rows(FIGURES["reconciliation"].sql)
    assert [row["n"] for row in figure] == [counted[row["base_id"], row["scan_id"], row["term"]] for row in figure]
    lineage = "FROM lineage WHERE scan_id < $day ORDER BY ALL", {"day": day(3)}
    assert Dataset(scans[:3]).rows(*lineage) == dataset.rows(*lineage)
    assert dataset.rows("SELECT count(*) = count(DISTINCT name) AS once FROM servers") == [{"once": True}]


@pytest.fixture
def read(monkeypatch):
    """The scans that history reads."""
    days = []
    real = reading.Reader.endpoints

    def endpoints(self, scan):
        days.append(scan.id)
        return real(self, scan)

    monkeypatch.setattr(reading.Reader, "endpoints", endpoints)
    return days


def test_the_cache_saves_work_and_is_never_trusted_when_stale_or_damaged(tmp_path, read):
    def events():
        read.clear()
        return lines_of(Dataset(find_scans([tmp_path])))

    first = lines_of(dataset_of(tmp_path, ["m a not_ready"], ["m a not_ready"], ["m a ready"]))
    assert (events(), read) == (first, [])
    write(tmp_path, 3, "m a ready")
    assert (events(), read) == (["2 m readiness not_ready ready True"], [day(3)])
    shutil.rmtree(tmp_path / day(3))
    write(tmp_path, 3, "m a lost")
    assert (events(), read) == (first, [day(3)])
    older, *others = sorted((tmp_path / ".history").iterdir(), key=lambda file: file.stat().st_size)
    for file in others:  # whole, but of other scans
        file.write_bytes(older.read_bytes())
    older.write_bytes(older.read_bytes()[:-1])
    assert (events(), len(read)) == (first, 4)
    assert (tmp_path / ".history").stat().st_mode & 0o077 == 0


def test_history_works_from_several_threads_at_once_and_where_no_cache_can_be_written(tmp_path):
    scans = dataset_of(tmp_path, ["m a ready"], ["m b ready"], ["m b ready"]).scans
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda _: lines_of(Dataset(scans)), range(3))) == [["1 m moved a b True"]] * 3
    assert len(list((tmp_path / ".history").iterdir())) == 1
    shutil.rmtree(tmp_path / ".history")
    (tmp_path / ".history").touch()  # permissions would not stop root
    assert lines_of(Dataset(scans)) == ["1 m moved a b True"]


def test_odd_text_in_a_schema_is_stored_as_text(tmp_path):
    odd = tool("x", **{"\ud800\x00'": {}})
    dataset = dataset_of(tmp_path, *([("m a ready", {"tools": [each]})] for each in (tool("x"), odd, odd)))
    assert lines_of(dataset, "detail", "tool_changes") == ["1 m input.\ufffd\ufffd': is new"]
