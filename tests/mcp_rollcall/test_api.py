"""Results that polars cannot hold as DuckDB gives them."""

import pytest

import mcp_rollcall
from tests.support.histories import write


def test_a_repeated_name_is_numbered_and_the_order_of_rows_is_kept(tmp_path):
    write(tmp_path, 0, "m a ready", "n b not_ready")
    scans = mcp_rollcall.open_scan(tmp_path)
    frame = scans.query("SELECT host, readiness AS host FROM endpoints ORDER BY 1 DESC")
    assert frame.to_dict(as_series=False) == {"host": ["b.org", "a.org"], "host_1": ["not_ready", "ready"]}
    assert scans.query("CREATE TABLE mine (n INT)").is_empty()


def test_an_interval_is_refused_with_advice(tmp_path):
    write(tmp_path, 0, "m a ready")
    with pytest.raises(mcp_rollcall.RollcallError, match="use days_between"):
        mcp_rollcall.open_scan(tmp_path).query("SELECT last_seen - first_seen FROM servers")
