"""A new total of a withheld result is published only if no earlier one betrays a host by its difference."""

import pytest

from analysis.privacy.totals import with_new_totals
from scanner.formats.scans import find_scans
from tests.support.months import month


@pytest.mark.parametrize(
    "failing, passing, is_shown",
    [
        (range(24), range(24, 46), True),
        (range(23), range(24, 46), False),  # one leaves
        (range(23), range(23, 46), False),  # one mends it
        (range(24), range(24, 56), False),  # ten arrive, and all pass
        ([*range(21)], [*range(24, 46), 50, 51, 52], False),  # three that fail leave, and three that pass arrive
        ([*range(24), 50, 51, 52], [*range(24, 46), 53, 54, 55], True),
    ],
)
def test_a_new_total_is_shown_only_if_its_difference_hides_each_host(tmp_path, failing, passing, is_shown):
    first = with_new_totals({}, find_scans([month(tmp_path, "2026-08-01")]))
    month(tmp_path, "2026-09-01", failing, passing)
    totals = with_new_totals(first, find_scans([tmp_path / "scans"]))
    assert totals["2026-08-01"] == {"findings origin.validated must": {"yes": 24, "no": 22}}
    assert bool(totals["2026-09-01"]) == is_shown


def test_a_total_is_compared_with_every_earlier_one_and_not_the_last_alone(tmp_path):
    month(tmp_path, "2026-08-01")
    month(tmp_path, "2026-09-01", [*range(24), *range(50, 55)], [*range(24, 46), *range(55, 60)])
    earlier = with_new_totals({}, find_scans([tmp_path / "scans"]))
    month(tmp_path, "2026-10-01", failing=range(1, 24))
    assert list(map(bool, earlier.values())) == [True, True]
    assert with_new_totals(earlier, find_scans([tmp_path / "scans"]))["2026-10-01"] == {}
