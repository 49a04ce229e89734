"""Leave the charts of a site blank, for tests that do not look at them. Drawing them is slow."""

from contextlib import contextmanager
from unittest.mock import patch

from analysis.site import charts


@contextmanager
def blank_charts():
    with patch.multiple(charts, svg=lambda *_: '<svg height="1"/>', png=lambda _: b""):
        yield
