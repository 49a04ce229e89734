"""Find the endpoints and servers that a person means."""

from collections import defaultdict

from analysis.db.dataset import Dataset, Rows
from checks.errors import RollcallError
from scanner.optout.selector import Selector, readings, selectors_of_row

_ADDRESSES = """
SELECT endpoint_id, url, host, NULL AS name FROM endpoints
UNION SELECT endpoint_id, NULL, NULL, name FROM listings WHERE endpoint_id IS NOT NULL
"""


class Directory:
    """Looks up one column of rows that have an `endpoint_id`, `url`, `host` and `name`."""

    def __init__(self, addresses: Rows, column: str) -> None:
        self._values: dict[Selector, set[str]] = defaultdict(set)
        for row in addresses:
            for selector in selectors_of_row(row):
                self._values[selector].add(row[column])

    def find(self, who: str) -> frozenset[str]:
        """The matches of the narrowest reading that has any."""
        for selectors in readings(who):
            if found := frozenset(value for selector in selectors for value in self._values.get(selector, ())):
                return found
        return frozenset()

    def require(self, who: str) -> frozenset[str]:
        """The same matches, or an error if there are none."""
        if found := self.find(who):
            return found
        shown = who.strip().partition("?")[0]
        raise RollcallError(
            f"these scans have no endpoint {shown}; give a URL, a host, a registry name or an endpoint id"
        )


def endpoint_ids(dataset: Dataset, who: str) -> list[str]:
    """The ids of the endpoints that `who` means. It is an error if there are none."""
    return sorted(Directory(dataset.rows(_ADDRESSES), "endpoint_id").require(who))
