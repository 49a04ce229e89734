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
from scanner.net.conduct.address_limit import REQUESTS_TO_AN_ADDRESS
from scanner.net.conduct.guard import Guard
from scanner.optout.exclusions import FORGET, as_exclusions, read_exclusions
from scanner.secrets import parse_headers, without_query
from scanner.settings.file import convert_value, read_table

# These decide what the rows mean, so one scan cannot mix them. The others only set the pace.
FIXED_SETTINGS = ("depth", "allow_network", "robots", "sample", "seed", "series", "per_host")
_SOURCE_SETTINGS = ("registry", "targets", "registry_header")
_LABEL = re.compile(r"[\w.-]{1,64}")
_CONTACT = re.compile(r"(?:https?://|(?:mailto:)?[^@\s]+@)[\w-]+(?:\.[\w-]+)+[^\s()]*", re.ASCII)


def _is_contact(text: str) -> bool:
    return text.isprintable() and text.isascii() and _CONTACT.fullmatch(text) is not None


@dataclass(frozen=True)
class Settings:
    """The settings of a scan. Each field has the name of its flag, and of its key in a settings file."""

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
        if self.registry and self.targets:
            raise RollcallError("give either --registry or --targets, not both")
        if self.contact and not _is_contact(self.contact):
            raise RollcallError(
                f"--contact must be a mail address or a URL that operators can use, not {self.contact!r}"
            )
        if self.depth not in (Depth.QUICK, Depth.CENSUS):
            raise RollcallError("--depth is quick or census")
        if self.robots not in ("named", "all"):
            raise RollcallError("--robots is named or all")
        for flag, seconds in (("--timeout", self.timeout), ("--deadline", self.deadline)):
            if seconds is not None and not 0 < seconds < math.inf:
                raise RollcallError(f"{flag} must be more than 0")
        for flag, number in (("--host-rate", self.host_rate), ("--patience", self.patience)):
            if not 0 <= number < math.inf:
                raise RollcallError(f"{flag} must be 0 or more")
        counts = {
            "--concurrency": self.concurrency,
            "--address-concurrency": self.address_concurrency,
            "--per-host": self.per_host,
            "--sample": self.sample,
        }
        for flag, count in counts.items():
            if count is not None and count < 1:
                raise RollcallError(f"{flag} must be 1 or more")
        for label in (self.series, self.vantage):
            if label is not None and not _LABEL.fullmatch(label):
                raise RollcallError(
                    "--series and --vantage take up to 64 letters, digits, dots, dashes and underscores"
                )

    @property
    def registry_headers(self) -> dict[str, str]:
        return parse_headers(self.registry_header, "--registry-header")

    @property
    def guard(self) -> Guard:
        return Guard(parse_networks(self.allow_network), as_exclusions(self.exclude))

    def described(self) -> dict[str, Any]:
        """The settings as scan.json records them: without secrets, and without the source, which has its own key."""
        return {each.name: getattr(self, each.name) for each in fields(self) if each.name not in _SOURCE_SETTINGS} | {
            "depth": self.depth.value,
            "allow_network": sorted(map(str, parse_networks(self.allow_network))),
            "exclude": sorted({item for item in self.exclude if not item.startswith(FORGET)}),
            "ca_file": str(self.ca_file) if self.ca_file else None,
            "proxy": without_query(self.proxy) if self.proxy else self.proxy,
            "rules": list(map(str, self.rules)),
        }


_TYPES: dict[str, Any] = {each.name: each.type for each in fields(Settings)} | {"exclude": tuple[Path, ...]}


def make_settings(flags: Mapping[str, Any], file: Path | None = None) -> Settings:
    """Settings from flags and a file. Flags win, but exclusions add up. In both, `exclude` names files."""
    saved = read_table(file, _TYPES) if file else {}
    given = {
        name: convert_value(value, _TYPES[name], Path(), f"--{name}".replace("_", "-")) for name, value in flags.items()
    }
    if given.keys() & {"registry", "targets"}:  # the file's credentials are for its own source alone
        saved = {name: value for name, value in saved.items() if name not in _SOURCE_SETTINGS}
    exclusion_files = (*saved.pop("exclude", ()), *given.pop("exclude", ()))
    settings = Settings(**saved | given)
    return replace(settings, exclude=tuple(line for path in exclusion_files for line in read_exclusions(path)))


def parse_networks(texts: Iterable[str]) -> list[ipaddress.IPv4Network | ipaddress.IPv6Network]:
    """The networks of --allow-network. Each text is one CIDR, or several with commas between."""
    try:
        return [ipaddress.ip_network(part.strip(), strict=False) for text in texts for part in text.split(",")]
    except ValueError as error:
        raise RollcallError(f"--allow-network takes a CIDR such as 10.0.0.0/8: {error}") from error
