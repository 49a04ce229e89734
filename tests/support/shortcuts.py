"""Patches that skip slow work in tests that do not look at its result."""

from unittest.mock import patch

from analysis.site import charts


def blank_charts():
    """A patch under which a site's charts are not drawn."""
    return patch.multiple(charts, svg=lambda *_: '<svg height="1"/>', png=lambda _: b"")


def no_fsync():
    """A patch under which nothing waits for the disk. Only a loss of power could show the difference."""
    return patch("os.fsync", lambda _descriptor: None)
