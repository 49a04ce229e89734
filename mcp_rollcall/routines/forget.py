"""Erase an operator from every scan in a folder, and keep later scans from storing them again."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from analysis.history.cache import clear_cache
from analysis.site.public import PUBLIC
from checks.errors import RollcallError
from checks.parse.url import parse_url
from mcp_rollcall.routines.takedown import publications_naming, take_down
from scanner.formats import records
from scanner.formats.files import write_atomically
from scanner.formats.folder import ScanFolder
from scanner.formats.listings import endpoint_id
from scanner.formats.manifest import SCAN_MANIFEST
from scanner.formats.scans import Scan, readable_scans
from scanner.net.conduct.guard import as_address
from scanner.optout.erasure import Erased, erase, preview_erasure
from scanner.optout.exclusions import (
    FORGET,
    STANDING_FILE,
    as_exclusions,
    normal_exclusion,
    read_exclusions,
    standing_exclusions,
)
from scanner.optout.redaction import Redactor
from scanner.optout.selector import ENDPOINT_ID_PATTERN, EVERYTHING_BELOW, as_network


@dataclass
class ErasureReport:
    """What `forget` has done, or would do."""

    lines: list[str]  # for exclude.txt
    by_scan: dict[Path, Erased] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # scans that may still hold them
    published: list[Path] = field(default_factory=list)  # that still name them
    taken_down: Path | None = None  # `public/`, if those were taken out of it


def forget(whom: Sequence[str], folder: Path, *, for_real: bool) -> ErasureReport:
    """Erase whom these texts mean from a folder of scans. Unless it is `for_real`, only find what would go."""
    if (folder / SCAN_MANIFEST).exists() or not folder.is_dir():
        raise RollcallError(f"{folder} is no folder of scans; name the folder that holds them, such as data/scans")
    scans, problems = readable_scans(folder)
    if not scans and not problems:
        raise RollcallError(f"{folder} holds no scan; name the folder of scans, such as data/scans")
    standing = standing_exclusions(folder)
    lines = list(dict.fromkeys(line for who in whom for line in _lines_for(who.strip(), scans, standing)))
    result = ErasureReport(lines, problems=problems)
    redactor = Redactor([*standing, *lines])
    if for_real:  # first, so that a run which is killed later leaves a record of whom it meant
        _append(folder / STANDING_FILE, [line for line in lines if line not in standing])
        clear_cache(folder)
    for scan in scans:
        try:
            if for_real:
                result.by_scan[scan.folder] = erase(scan.folder, redactor)
            else:
                result.by_scan[scan.folder] = preview_erasure(scan.folder, redactor)
        except RollcallError as error:
            result.problems.append(str(error))
    if for_real:  # again, for what a command beside this one has kept meanwhile
        clear_cache(folder)
    ids = {id_ for erased in result.by_scan.values() for id_ in erased.endpoints}
    home = folder.resolve().parent
    result.published = list(publications_naming(home, lines, ids))
    if for_real and folder.resolve() == (home / "scans").resolve():
        try:
            if take_down(home, result.published) and result.published:
                result.taken_down = home / PUBLIC
        except RollcallError as error:
            result.problems.append(f"{home / PUBLIC} was not changed, since {error}")
    return result


def _lines_for(who: str, scans: Sequence[Scan], standing: Sequence[str]) -> list[str]:
    """The lines of exclude.txt that cover whom `who` means, and nobody else."""
    line = normal_exclusion(FORGET + who)
    if line is None:
        shown = who.partition("?")[0]
        raise RollcallError(f"{shown} is no URL, host, CIDR, registry name, namespace or endpoint id")
    if ENDPOINT_ID_PATTERN.fullmatch(line.removeprefix(FORGET)) and line not in standing:
        return [_line_for_endpoint(who, line.removeprefix(FORGET), scans, standing)]
    return [line, *_lines_for_hosts(line, scans)]


def _line_for_endpoint(who: str, id_: str, scans: Sequence[Scan], standing: Sequence[str]) -> str:
    """The endpoint's URL without its query, so that mentions of it go too; or its id, if that URL has other tenants."""
    urls = {line.removeprefix(FORGET) for line in standing if line.startswith(FORGET)}
    urls.update(listing.url for folder in _with_listings(scans) for listing in folder.listings())
    url = next((url for url in urls if endpoint_id(url) == id_), who)
    if ENDPOINT_ID_PATTERN.fullmatch(url):
        raise RollcallError(f"these scans have no endpoint {who}; name its URL or host")
    bare = url.partition("?")[0]
    others = [other for other in urls - {url} if other.partition("?")[0].rstrip("/") == bare.rstrip("/")]
    if url in urls:
        has_tenants = bool(others)
    else:  # this URL is in no scan, so only a URL with another query counts as a tenant
        has_tenants = any("?" in other for other in others)
    return FORGET + id_ if has_tenants else str(normal_exclusion(FORGET + bare))


def _with_listings(scans: Sequence[Scan]) -> list[ScanFolder]:
    """The folders of the scans that got as far as saving their listings."""
    folders = (ScanFolder(scan.folder) for scan in scans)
    return [folder for folder in folders if folder.listings_file.exists()]


def _lines_for_hosts(line: str, scans: Sequence[Scan]) -> list[str]:
    """A line for each host that was reached in a network. A later scan stores a listing before it resolves it."""
    covered = as_exclusions([line])
    if not covered.networks:
        return []
    found = set()
    for folder in _with_listings(scans):
        for visit in records.read_records(folder.visits):
            addresses = [as_address(visit["host"])]
            for exchange in visit["exchanges"]:
                url = parse_url(exchange["url"])
                peer = exchange.get("peer")
                if url and url.host == visit["host"] and peer is not None:
                    addresses += map(ipaddress.ip_address, visit["peers"][peer]["addresses"])
            if any(map(covered.covers_address, filter(None, addresses))):
                found.add(visit["host"])
    return [f"{FORGET}https://{host}{EVERYTHING_BELOW}" for host in sorted(found) if not as_network(host)]


def _append(file: Path, lines: list[str]) -> None:
    """Add lines to an exclusion file, unless it is saved in a way that would make them unreadable."""
    if not lines:
        return
    before = file.read_bytes() if file.exists() else b""
    if before and not before.endswith(b"\n"):
        before += b"\n"
    after = before + "".join(f"{line}\n" for line in lines).encode()
    try:
        is_readable = set(lines) <= set(read_exclusions(file, after))
    except RollcallError:
        is_readable = False
    if not is_readable:
        raise RollcallError(
            f"{file} is no plain list in UTF-8; add {', '.join(lines)} to it yourself, and run this again"
        )
    write_atomically(file, after, among_others=True)
