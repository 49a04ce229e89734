"""What a scan is asked to do."""

import re
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from checks.parse.url import parse_url
from checks.probes import HEADER_TOKEN
from checks.transcript import Depth
from scanner.errors import RollcallError
from scanner.interrupts import run_interruptibly
from scanner.net import dial
from scanner.net.guard import Guard, as_address, is_public
from scanner.net.network import Conduct
from scanner.secrets import without_query
from scanner.sources.entries import Entry
from scanner.sources.files import as_exclusions, parse_networks, read_targets
from scanner.sources.funnel import screen
from scanner.sources.registry import OFFICIAL_REGISTRY, Walk, walk_registry

# These decide what the rows mean, so one scan cannot mix them. The others only set the pace.
FIXED_OPTIONS = ("depth", "allow_network", "robots", "sample", "seed")
_CONTACT = re.compile(r"(?:https?://|(?:mailto:)?[^@\s]+@)[\w-]+(?:\.[\w-]+)+[^\s()]*", re.ASCII)


@dataclass(frozen=True)
class Source:
    registry: str | None = None
    targets: Path | None = None
    headers: dict[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        if self.registry and self.targets:
            raise RollcallError("give either --registry or --targets, not both")

    @property
    def url(self) -> str:
        return self.registry or OFFICIAL_REGISTRY

    def read(
        self, conduct: Conduct, saved: Iterable[Any] = (), on_page: Callable[[Any, Walk], None] | None = None
    ) -> tuple[list[Entry], str | None]:
        """The entries, and why they are incomplete, if they are. A walk goes on after the `saved` pages."""
        if self.targets:
            return read_targets(self.targets)
        walk = run_interruptibly(lambda: walk_registry(self.url, self.headers, conduct, saved, on_page))
        return walk.entries, walk.incomplete

    def described(self) -> dict[str, str]:
        if self.targets:
            return {"kind": "file", "location": str(self.targets.resolve())}
        url = parse_url(self.url)
        is_official = url is not None and url.origin == OFFICIAL_REGISTRY
        return {
            "kind": "official_registry" if is_official else "registry",
            "location": without_query(self.url).rstrip("/"),
        }


@dataclass(frozen=True)
class Options:
    contact: str | None = None
    depth: Depth = Depth.CENSUS
    timeout: float = 10.0
    concurrency: int = 256
    host_rate: float = 10.0
    allow_network: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()  # names and networks, as read from the files
    robots: str = "named"
    sample: int | None = None
    seed: int = 0
    patience: float = 300.0
    ca_file: Path | None = None
    proxy: str | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.contact and not (
            self.contact.isprintable() and self.contact.isascii() and _CONTACT.fullmatch(self.contact)
        ):
            raise RollcallError(
                f"--contact must be a mail address or a URL that operators can use, not {self.contact!r}"
            )

    def described(self) -> dict[str, Any]:
        return asdict(self) | {
            "depth": self.depth.value,
            "allow_network": sorted(map(str, parse_networks(self.allow_network))),
            "exclude": sorted(set(self.exclude)),
            "ca_file": self.ca_file and str(self.ca_file),
            "proxy": self.proxy and without_query(self.proxy),
        }

    def demand_contact(self, urls: Iterable[str]) -> None:
        """Any name but *.localhost may be public, and finding out would already be a lookup."""
        contact = self.contact or ""
        if not isinstance(
            screen(contact if "://" in contact else "https://" + contact.rpartition("@")[2], Guard()), str
        ):
            return
        addresses = (as_address(url.host) for url in map(parse_url, urls) if url)
        if any(address is None or is_public(address) for address in addresses):
            problem = f"{contact} is a placeholder" if contact else "none was given"
            raise RollcallError(
                f"a scan of public servers needs a contact for their operators, and {problem}; "
                "set --contact or MCP_ROLLCALL_CONTACT to your mail address or URL"
            )

    def guard(self, *, public: bool = True) -> Guard:
        return Guard(parse_networks(self.allow_network), as_exclusions(self.exclude), public=public)

    def conduct(self) -> Conduct:
        tls = dial.tls_context(self.ca_file)
        guard, proxy = self.guard(public=bool(self.contact)), dial.parse_proxy(self.proxy)
        return Conduct(guard, self.contact, self.timeout, self.host_rate, self.robots, self.patience, tls, proxy)


def parse_headers(lines: Iterable[str], flag: str) -> dict[str, str]:
    """A value is never repeated in an error: it is likely a secret."""
    headers = {}
    for line in lines:
        name, colon, value = (part.strip() for part in line.partition(":"))
        if not (colon and HEADER_TOKEN.fullmatch(name) and value.isascii() and value.isprintable()):
            raise RollcallError(f"{flag} must look like 'Name: value', in printable ASCII")
        if name.lower() in ("content-length", "transfer-encoding"):
            raise RollcallError(f"{flag} cannot set {name}")
        headers[name] = value
    return headers
