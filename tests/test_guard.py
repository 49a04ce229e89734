"""The guard in tests/guard, on which every other test relies."""

import sys

import pytest


def test_the_suite_notices_traffic_that_would_leave_loopback(strays):
    with pytest.raises(RuntimeError):
        sys.audit("socket.getaddrinfo", "mcp.invented-for-a-test.net", 443, 0, 0, 0)  # the event alone; no lookup
    assert "invented-for-a-test" in strays.read_text()
    strays.unlink()
