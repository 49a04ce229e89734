"""The demo's scans have every case that the report has a sentence for."""

import pytest

import mcp_rollcall

IN_NEWEST_SCAN = "scan_id = (SELECT arg_max(scan_id, started_at) FROM scans)"


@pytest.fixture(scope="module")
def rows_of(demo):
    scans = mcp_rollcall.open_scan(demo[0] / "scans")
    return lambda sql: scans.query(sql).rows()


def test_endpoints_hosts_domains_and_publishers_count_differently(rows_of):
    [counts] = rows_of(
        "SELECT count(*), count(DISTINCT host), count(DISTINCT domain), count(DISTINCT publisher) "
        f"FROM endpoints WHERE {IN_NEWEST_SCAN}"
    )
    assert len(set(counts)) == 4


@pytest.mark.parametrize("one, several", [("publisher", "host"), ("host", "publisher"), ("domain", "host")])
def test_one_unit_spans_several_of_another(rows_of, one, several):
    assert rows_of(
        f"SELECT {one} FROM endpoints WHERE {IN_NEWEST_SCAN} GROUP BY 1 HAVING count(DISTINCT {several}) > 2"
    )


def test_an_entry_with_two_urls_has_one_that_is_ready_or_none(rows_of):
    pairs = rows_of(
        "SELECT string_agg(readiness, ' ' ORDER BY readiness) "
        "FROM listings JOIN endpoints USING (scan_id, endpoint_id) "
        f"WHERE {IN_NEWEST_SCAN} GROUP BY name HAVING count(*) = 2"
    )
    assert {("not_ready ready",), ("not_ready not_ready",)} <= set(pairs)


def test_every_scan_has_open_servers_that_are_undecided(rows_of):
    assert len(rows_of("SELECT DISTINCT scan_id FROM endpoints WHERE access = 'open' AND readiness = 'unknown'")) == 4


def test_frameworks_are_recognised_and_the_users_of_each_sdk_upgrade(rows_of):
    frameworks = rows_of(f"SELECT framework FROM endpoints WHERE {IN_NEWEST_SCAN}")
    assert {("fastmcp",), ("gradio",), ("hono-mcp",)} <= set(frameworks)
    upgrades = rows_of("SELECT before, after FROM events WHERE event = 'sdk_family'")
    assert {("python-1", "python-2"), ("typescript-1", "typescript-2"), ("fastmcp-legacy", "fastmcp-4")} <= set(
        upgrades
    )


def test_some_walls_register_clients_and_some_do_not(rows_of):
    assert {(True,), (False,)} <= set(
        rows_of("SELECT present FROM features WHERE feature = 'auth.dynamic_registration'")
    )
