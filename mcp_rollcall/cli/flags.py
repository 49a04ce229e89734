"""Arguments and options that several commands share."""

import math
from pathlib import Path
from typing import Annotated, Any

import typer

NETWORK = "Network"  # a heading in --help


def option(metavar: str | None, help: str, *names: str, heading: str | None = None, **more: Any) -> Any:
    """A `typer.Option` that `--help` lists under `heading`. A switch, or a choice, has no `metavar`."""
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel=heading, **more)


def _require_positive(value: float) -> float:
    if not 0 < value < math.inf:
        raise typer.BadParameter("it must be more than 0")
    return value


Scans = Annotated[
    list[Path], typer.Argument(metavar="SCAN...", help="A scan folder, or a folder of them such as data/scans.")
]
Who = Annotated[
    str, typer.Argument(metavar="WHO", help="The server: a URL, a host, a registry name or an endpoint id.")
]
AsJson = Annotated[bool, option(None, "Print JSON.", "--json")]
AllowPartial = Annotated[
    bool, option(None, "Also use scans that are partial or suspect, and label them as such.", "--allow-partial")
]
Rules = Annotated[list[Path] | None, option("FILE.py", "Also apply your own rules from this file. Repeatable.")]
Timeout = Annotated[
    float,
    option("SECONDS", "The time allowed for one request and its reply.", heading=NETWORK, callback=_require_positive),
]
AllowNetwork = Annotated[
    list[str] | None,
    option("CIDR", "Allow contact with this non-public network, such as 10.0.0.0/8. Repeatable.", heading=NETWORK),
]
CaFile = Annotated[Path | None, option("FILE", "Also trust the certificates in this PEM file.", heading=NETWORK)]
Proxy = Annotated[
    str | None,
    option("URL", "Connect through this HTTP proxy, with CONNECT.", heading=NETWORK, envvar="MCP_ROLLCALL_PROXY"),
]
