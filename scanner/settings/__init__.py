"""What a scan is asked to do: one record, made once from flags and a file, and handed down."""

import ipaddress
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from checks.errors import RollcallError
from checks.observation.transcript import Depth
from scanner.net.conduct.addresses import REQUESTS_TO_AN_ADDRESS
from scanner.net.conduct.guard import Guard
from scanner.optout.exclusions import FORGET, as_exclusions, read_exclusions
from scanner.secrets import parse_headers, without_query
from scanner.settings.file import read_table, typed

# These decide what the rows mean, so one scan cannot mix them. The others only set the pace.
FIXED_SETTINGS = ("depth", "allow_network", "robots", "sample", "seed", "series", "per_host")
_SOURCE = ("registry", "targets", "registry_header")
_LABEL = re.compile(r"[\w.-]{1,64}")
_CONTACT = re.compile(r"(?:https?://|(?:mailto:)?[^@\s]+@)[\w-]+(?:\.[\w-]+)+[^\s()]*", re.ASCII)


@dataclass(frozen=True)
class Settings:
    """Each field has the name of its flag, and of its key in a settings file."""

    registry: str | None = None
    targets: Path | None = None
    registry_header: tuple[str, ...] = field(default=(), repr=False)
    contact: str | None = None
    depth: Depth = Depth.CENSUS
    timeout: float = 10.0
    concurrency: int = 256
    host_rate: float = 10.0
    allow_network: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()  # the lines of the files, in normal form
    robots: str = "named"
    sample: int | None = None
    seed: int = 0
    patience: float = 300.0
    ca_file: Path | None = None
    proxy: str | None = field(default=None, repr=False)
    series: str | None = None
    vantage: str | None = None
    rules: tuple[Path, ...] = ()
    address_concurrency: int = REQUESTS_TO_AN_ADDRESS
    per_host: int | None = None
    deadline: float | None = None
    brake: bool = True

    def __post_init__(self) -> None:
        contact = self.contact or ""
        demands = {
            "give either --registry or --targets, not both": not (self.registry and self.targets),
            f"--contact must be a mail address or a URL that operators can use, not {contact!r}": not contact
            or (contact.isprintable() and contact.isascii() and _CONTACT.fullmatch(contact)),
            "--depth is quick or census": self.depth in (Depth.QUICK, Depth.CENSUS),
            "--robots is named or all": self.robots in ("named", "all"),
            "--timeout must be more than 0": 0 < self.timeout < math.inf,
            "--host-rate must be 0 or more": 0 <= self.host_rate < math.inf,
            "--patience must be 0 or more": 0 <= self.patience < math.inf,
            "--concurrency must be 1 or more": self.concurrency >= 1,
            "--address-concurrency must be 1 or more": self.address_concurrency >= 1,
            "--per-host must be 1 or more": self.per_host is None or self.per_host >= 1,
            "--deadline must be more than 0": self.deadline is None or 0 < self.deadline < math.inf,
            "--sample must be 1 or more": self.sample is None or self.sample >= 1,
            "--series and --vantage take up to 64 letters, digits, dots, dashes and underscores": all(
                _LABEL.fullmatch(label) for label in (self.series, self.vantage) if label is not None
            ),
        }
        if broken := [demand for demand, is_met in demands.items() if not is_met]:
            raise RollcallError(broken[0])

    @property
    def registry_headers(self) -> dict[str, str]:
        return parse_headers(self.registry_header, "--registry-header")

    @property
    def guard(self) -> Guard:
        return Guard(parse_networks(self.allow_network), as_exclusions(self.exclude))

    def described(self) -> dict[str, Any]:
        """As scan.json records them: with no secret, and with the source apart."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name not in _SOURCE} | {
            "depth": self.depth.value,
            "allow_network": sorted(map(str, parse_networks(self.allow_network))),
            "exclude": sorted({item for item in self.exclude if not item.startswith(FORGET)}),
            "ca_file": self.ca_file and str(self.ca_file),
            "proxy": self.proxy and without_query(self.proxy),
            "rules": list(map(str, self.rules)),
        }


_KINDS: dict[str, Any] = {each.name: each.type for each in fields(Settings)} | {"exclude": tuple[Path, ...]}


def make_settings(flags: Mapping[str, Any], file: Path | None = None) -> Settings:
    """Flags outrank the file, but for exclusions, which add up. In both, `exclude` names files."""
    saved = read_table(file, _KINDS) if file else {}
    given = {name: typed(value, _KINDS[name], Path(), f"--{name}".replace("_", "-")) for name, value in flags.items()}
    if given.keys() & {"registry", "targets"}:  # another source, which is not owed the file's credentials
        saved = {name: value for name, value in saved.items() if name not in _SOURCE}
    lists = (*saved.pop("exclude", ()), *given.pop("exclude", ()))
    return replace(Settings(**saved | given), exclude=tuple(item for path in lists for item in read_exclusions(path)))


def parse_networks(texts: Iterable[str]) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    """The networks of --allow-network. Each text is one CIDR, or several with commas between."""
    try:
        return [ipaddress.ip_network(part.strip(), strict=False) for text in texts for part in text.split(",")]
    except ValueError as error:
        raise RollcallError(f"--allow-network takes a CIDR such as 10.0.0.0/8: {error}") from error
