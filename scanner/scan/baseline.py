"""The last good scan of a series, and what it found, against which a new scan is judged."""

from collections.abc import Iterable
from typing import NamedTuple

from checks.access.classify import Access
from scanner.formats.manifest import Manifest
from scanner.formats.scans import Scan


class EndpointOutcome(NamedTuple):
    """How one endpoint ended. Each field is a column of the table `endpoints`."""

    endpoint_id: str
    host: str
    access: str
    access_reason: str
    peer_address: str | None = None  # format 1 has none

    @property
    def is_answering(self) -> bool:
        return self.access in (Access.OPEN, Access.AUTH_REQUIRED)


def baseline_of(manifest: Manifest, scans: Iterable[Scan]) -> Scan | None:
    """The last trusted scan of the same series, and no sample if there is a choice. `scans` is oldest first."""
    earlier = [
        scan
        for scan in scans
        if scan.is_trusted and scan.series == manifest["series"] and scan.id != manifest["scan_id"]
    ]
    candidates = [scan for scan in earlier if not scan.is_sample] or earlier
    return candidates[-1] if candidates else None
