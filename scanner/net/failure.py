"""The exceptions for an exchange that went wrong: on the server's side, or on ours."""

import errno

from checks.observation.transcript import Fault

# Out of descriptors, buffers, memory or local ports.
EXHAUSTED = frozenset({errno.EMFILE, errno.ENFILE, errno.ENOBUFS, errno.ENOMEM, errno.EADDRNOTAVAIL})


class Failure(Exception):
    """The exchange ended without a whole reply."""

    def __init__(self, fault: Fault, detail: str = "") -> None:
        super().__init__(fault, detail)
        self.fault = fault
        self.detail = detail


class LocalTrouble(Exception):
    """This machine could not even try. Worth waiting out."""


class Outage(Exception):
    """Our own network failed for longer than we will wait."""
