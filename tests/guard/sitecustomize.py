"""Loaded by the tests and by every Python process that they start: nothing may leave loopback."""

import ipaddress
import os
import socket
import sys


def _is_loopback(host):
    host = host.decode() if isinstance(host, bytes) else host
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in (None, "localhost")


def _refuse_strangers(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        is_internet = arguments[0].family in (socket.AF_INET, socket.AF_INET6) and arguments[1]
        host = arguments[1][0] if is_internet else None
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    if not _is_loopback(host):
        # Written down as well as raised, because the scanner survives exceptions by design.
        with open(os.environ["ROLLCALL_TEST_STRAYS"], "a") as log:  # noqa: PTH123
            log.write(f"{event} {host}\n")
        raise RuntimeError(f"a test tried to reach {host}")


sys.addaudithook(_refuse_strangers)
