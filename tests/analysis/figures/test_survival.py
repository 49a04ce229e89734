"""The estimates of lifetimes and waits: on histories worked out on paper, against lifelines, and on known rates."""

import json
import math
import random
from bisect import bisect_left
from datetime import date, timedelta
from itertools import accumulate, pairwise
from statistics import mean, stdev

import duckdb
import polars as pl
import pytest

from analysis.db.dataset import Dataset
from analysis.db.macros import SHARED_QUERIES
from analysis.figures import FIGURES
from scanner.formats.scans import find_scans
from tests.support.histories import write

MONTHS = [(date(2027, month, 1) - date(2027, 1, 1)).days for month in range(1, 10)]
SCHEDULES = {
    "monthly": MONTHS,
    "nightly": list(range(60)),
    "nightly with missed scans": [day for day in range(60) if day % 17 not in (3, 4, 5, 11)],
    "uneven": list(accumulate([0, 7, 45, 14, 30, 3, 75, 21, 40])),
}


def estimated(periods):
    db = duckdb.connect()
    for name in ("wilson", "still_to_come", "life_table", "kaplan_meier"):
        db.execute(SHARED_QUERIES[name].statement)
    kinds = {name: "BOOLEAN" if name == "happened" else "INT" for name in periods[0]} | {"cohort": "VARCHAR"}
    rows = f"SELECT unnest(from_json(?, '{json.dumps([kinds])}'), max_depth := 2)"
    db.execute(f"CREATE TABLE given AS SELECT *, 'all' AS family FROM ({rows})", [json.dumps(periods)])
    return pl.DataFrame(db.sql("FROM kaplan_meier(given) ORDER BY cohort, days")).to_dicts()


def history_of(folder, *lives):
    """Scans ten days apart. Each life is a server's states, with - where it is not listed."""
    for number, states in enumerate(zip(*map(str.split, lives), strict=True)):
        write(folder, number, *(f"s{n} s{n} {state}" for n, state in enumerate(states) if state != "-"))
    return Dataset(find_scans([folder]))


def values(dataset, sql):
    return [tuple(row.values()) for row in dataset.rows(sql)]


def test_what_each_life_gives_to_the_estimates(tmp_path):
    dataset = history_of(
        tmp_path,
        "dead not_ready lost ready",
        "not_ready not_ready asleep dead",
        "not_ready walled walled -",
        "walled walled ready not_ready",
        "dead dead dead dead",
    )
    columns = "entry_day, last_waiting_day, days, happened"
    assert values(dataset, f"SELECT {columns} FROM lifespans JOIN servers USING (server_id) ORDER BY name") == [
        (10, 30, 30, False), (0, 10, 30, True), (0, 20, 30, True), (0, 30, 30, False),
    ]  # fmt: skip
    columns += ", competing_day"
    assert values(dataset, f"SELECT {columns} FROM waits JOIN servers USING (server_id) ORDER BY name") == [
        (10, 10, 30, True, None), (0, 10, 10, False, 30), (0, 0, 0, False, None), (20, None, 20, True, None),
    ]  # fmt: skip


def test_late_entrants_dilute_no_early_risk_and_the_dead_never_get_ready(tmp_path):
    dataset = history_of(
        tmp_path, "not_ready dead dead", "not_ready not_ready ready", "dead not_ready ready", "dead not_ready ready"
    )
    assert [(row["days"], row["at_risk"], row["share"]) for row in dataset.rows(FIGURES["lifetimes"].sql)] == [
        (10, 2, 0.5), (20, 3, 0.5),
    ]  # fmt: skip
    assert values(dataset, "SELECT days, n, competing, waiting FROM kaplan_meier(waits) ORDER BY days") == [
        (10, 0, 1, 1), (20, 3, 0, 0.5),
    ]  # fmt: skip


def test_months_of_unequal_length_split_no_interval():
    """A tenth of each month's arrivals dies in every month."""
    periods = []
    for first in range(1, 6):
        alive = 10_000
        ages = [day - MONTHS[first] for day in MONTHS[first:7]]
        for last, seen in pairwise(ages):
            periods += [{"cohort": "c", "happened": True, "last_waiting_day": last, "days": seen}] * (alive // 10)
            alive -= alive // 10
        periods += [{"cohort": "c", "happened": False, "last_waiting_day": ages[-1], "days": ages[-1]}] * alive
    curve = {row["days"]: row["waiting"] for row in estimated(periods)}
    assert (curve[30], curve[61]) == pytest.approx((0.9, 0.81), abs=0.003)


def test_a_share_of_none_or_all_still_has_a_band():
    nobody, everybody = estimated([{"cohort": str(flag), "happened": flag, "days": 5} for flag in (False, True) * 20])
    assert (nobody["waiting"], nobody["low"], nobody["high"]) == (1, pytest.approx(0.8389, abs=1e-4), 1)
    assert (everybody["waiting"], everybody["low"], everybody["high"]) == (0, 0, pytest.approx(0.1611, abs=1e-4))


def simulated(rng, scans, servers, rate, competing_rate=0.0, *, arrivals=True, missed=0.05):
    """What the scans see of servers with steady daily rates. A fifth answer late, and some visits are missed."""
    for _ in range(servers):
        first = rng.randrange(len(scans) - 1) if arrivals else 0
        ages = [day - scans[first] for day in scans[first:] if day == scans[first] or rng.random() >= missed]
        ages = ages[1:] if rng.random() < 0.2 else ages
        moment = rng.expovariate(rate + competing_rate)
        if not ages or moment < ages[0]:
            continue
        place = bisect_left(ages, moment)
        is_event = rng.random() < rate / (rate + competing_rate)
        period = {"entry_day": ages[0], "last_waiting_day": ages[place - 1], "days": ages[place - 1]}
        period |= {"happened": False, "competing_day": None}
        if place < len(ages) and is_event:
            period |= {"happened": True, "days": ages[place]}
        elif place < len(ages):
            period["competing_day"] = ages[place]
        yield period


@pytest.mark.slow
@pytest.mark.parametrize("competing", [0, 0.7])
@pytest.mark.parametrize("schedule", SCHEDULES)
def test_known_rates_are_found_and_the_bands_cover_them(schedule, competing):
    rng = random.Random(24)
    scans = SCHEDULES[schedule]
    rounds = 300
    rate = 1 / scans[-1]
    periods = [p | {"cohort": n} for n in range(rounds) for p in simulated(rng, scans, 300, rate, rate * competing)]
    by_day = {}
    for row in estimated(periods):
        by_day.setdefault(row["days"], []).append(row)
    # A day that only some rounds have is there because something happened on it, which would select the rounds.
    usual = sorted(day for day, rows in by_day.items() if day and len(rows) >= 0.98 * rounds)
    covered = []
    for day in usual:
        truth = 1 - (1 - math.exp(-rate * (1 + competing) * day)) / (1 + competing)
        found = [row["waiting"] for row in by_day[day]]
        assert abs(mean(found) - truth) < 4 * stdev(found) / math.sqrt(len(found))
        covered.append(mean(row["low"] <= truth <= row["high"] for row in by_day[day]))
    assert len(usual) >= 8
    assert min(covered) > 0.91 and 0.935 < mean(covered) < 0.975


@pytest.mark.needs_extra_software
def test_on_even_scans_it_is_the_kaplan_meier_of_lifelines_with_late_entry():
    from lifelines import KaplanMeierFitter

    periods = [
        p for p in simulated(random.Random(1), range(0, 100, 10), 2000, 0.01, missed=0) if p["days"] > p["entry_day"]
    ]
    frame = pl.DataFrame(periods)
    theirs = KaplanMeierFitter().fit(
        frame["days"].to_list(), frame["happened"].to_list(), entry=frame["entry_day"].to_list()
    )
    for row in estimated([period | {"cohort": "c"} for period in periods]):
        assert row["waiting"] == pytest.approx(theirs.predict(row["days"]), abs=1e-6)
        assert [row["low"], row["high"]] == pytest.approx(list(theirs.confidence_interval_.loc[row["days"]]), abs=0.002)


@pytest.mark.needs_extra_software
def test_with_known_days_it_is_the_aalen_johansen_of_lifelines():
    from lifelines import AalenJohansenFitter

    rng = random.Random(2)
    days = rng.sample(range(1, 2000), 300)
    kinds = rng.choices([0, 1, 2], k=300)
    theirs = AalenJohansenFitter().fit(days, kinds, event_of_interest=1)
    periods = [
        {"cohort": "c", "days": day, "happened": kind == 1, "competing_day": day if kind == 2 else None}
        for day, kind in zip(days, kinds, strict=True)
    ]
    for row in estimated(periods)[:-1]:
        assert 1 - row["waiting"] == pytest.approx(theirs.cumulative_density_.loc[row["days"]].item(), abs=1e-6)
        assert row["std_error"] == pytest.approx(math.sqrt(theirs.variance_.loc[row["days"]]), abs=1e-5)


@pytest.mark.needs_extra_software
def test_on_uneven_scans_it_agrees_with_the_interval_censored_fit_of_lifelines():
    from lifelines import WeibullFitter

    periods = [
        p for p in simulated(random.Random(3), SCHEDULES["uneven"], 5000, 0.005) if p["days"] > p["entry_day"] == 0
    ]
    lower = [max(period["last_waiting_day"], 1e-9) for period in periods]
    theirs = WeibullFitter().fit_interval_censoring(lower, [p["days"] if p["happened"] else math.inf for p in periods])
    for row in estimated([period | {"cohort": "c"} for period in periods]):
        assert row["waiting"] == pytest.approx(theirs.predict(row["days"]), abs=3 * row["std_error"])


@pytest.mark.slow
def test_the_figures_find_known_rates_in_scan_folders(tmp_path):
    """Between any two scans, a server ends or else gets ready, each at a steady daily rate."""
    rng = random.Random(4)
    scans = SCHEDULES["uneven"][:6]
    death = 0.004
    upgrade = 0.008
    states = {}
    for number, (earlier, today) in enumerate(pairwise([0, *scans])):
        for name, state in states.items():
            if state != "dead" and rng.random() > math.exp(-death * (today - earlier)):
                states[name] = "dead"
            elif state == "not_ready" and rng.random() > math.exp(-upgrade * (today - earlier)):
                states[name] = "ready"
        states |= {f"s{number}-{n}": "not_ready" for n in range(400 if number else 1000)}
        listed = (f"{name} {name} {'lost' if rng.random() < 0.03 else state}" for name, state in states.items())
        write(tmp_path, number, *listed, manifest={"started_at": f"{date(2027, 1, 1) + timedelta(today)}T00:00:00Z"})
    dataset = Dataset(find_scans([tmp_path]))
    for row in dataset.rows("FROM kaplan_meier(lifespans) WHERE days > 0"):
        assert row["waiting"] == pytest.approx(math.exp(-death * row["days"]), abs=3 * row["std_error"])
    waiting = {row["days"]: row for row in dataset.rows("FROM kaplan_meier(waits) WHERE cohort = 'already_there'")}
    ready = 0
    for earlier, today in pairwise(scans):
        ready += math.exp(-death * today) * (math.exp(-upgrade * earlier) - math.exp(-upgrade * today))
        assert 1 - waiting[today]["waiting"] == pytest.approx(ready, abs=3 * waiting[today]["std_error"])
