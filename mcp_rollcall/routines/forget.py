"""Erase an operator from every scan in a folder, and keep later scans from storing them again."""

import ipaddress
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from analysis.db.files import connect, path_literal
from checks.errors import RollcallError
from checks.parse.url import parse_url
from scanner.formats import records
from scanner.formats.files import files_under, write_whole
from scanner.formats.folder import ScanFolder
from scanner.formats.listings import endpoint_id
from scanner.formats.manifest import EXPORT_MANIFEST, SCAN_MANIFEST
from scanner.formats.scans import Scan, readable_scans
from scanner.formats.series import HISTORY_CACHE
from scanner.net.guard import as_address
from scanner.optout.erasure import Erased, erase, survey
from scanner.optout.exclusions import (
    FORGET,
    STANDING_FILE,
    as_exclusions,
    normal_exclusion,
    read_exclusions,
    standing_exclusions,
)
from scanner.optout.redaction import Redactor

_SITE_TEXTS = (".html", ".js", ".json", ".csv", ".md")


@dataclass
class Forgetting:
    lines: list[str]  # for exclude.txt
    by_scan: dict[Path, Erased] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)  # scans that may still hold them
    published: list[Path] = field(default_factory=list)


def forget(whom: Sequence[str], folder: Path, *, for_real: bool) -> Forgetting:
    if (folder / SCAN_MANIFEST).exists() or not folder.is_dir():
        raise RollcallError(f"{folder} is no folder of scans; name the folder that holds them, such as data/scans")
    scans, problems = readable_scans(folder)
    if not scans and not problems:
        raise RollcallError(f"{folder} holds no scan; name the folder of scans, such as data/scans")
    standing = standing_exclusions(folder)
    lines = list(dict.fromkeys(line for who in whom for line in _lines_for(who.strip(), scans, standing)))
    result, redactor = Forgetting(lines, problems=problems), Redactor([*standing, *lines])
    if for_real:  # first, so that a run which is killed later leaves a record of whom it meant
        _append(folder / STANDING_FILE, [line for line in lines if line not in standing])
        shutil.rmtree(folder / HISTORY_CACHE, ignore_errors=True)
    for scan in scans:
        try:
            result.by_scan[scan.folder] = (erase if for_real else survey)(scan.folder, redactor)
        except RollcallError as error:
            result.problems.append(str(error))
    if for_real:  # again, for what a command beside this one has kept meanwhile
        shutil.rmtree(folder / HISTORY_CACHE, ignore_errors=True)
    ids = {id_ for erased in result.by_scan.values() for id_ in erased.endpoints}
    ids |= {endpoint_id(line.removeprefix(FORGET)) for line in lines if "://" in line}
    result.published = list(_publications(folder, Redactor(lines), ids))
    return result


def _lines_for(who: str, scans: Sequence[Scan], standing: Sequence[str]) -> list[str]:
    if re.fullmatch(r"[0-9a-fA-F]{16}", who):
        marked = (line.removeprefix(FORGET) for line in standing if line.startswith(FORGET))
        listed = (listing.url for folder in _frozen(scans) for listing in folder.listings())
        url = next((url for urls in (marked, listed) for url in urls if endpoint_id(url) == who.lower()), None)
        if url is None:
            raise RollcallError(f"these scans have no endpoint {who}; name its URL or host")
        who = url
    line = normal_exclusion(FORGET + who)
    if line is None or ("/" in who.strip("/") and "/" not in line):  # a path without its scheme would take the host
        shown = who.partition("?")[0]
        raise RollcallError(f"{shown} is no URL, host, CIDR, registry name, namespace or endpoint id")
    return [line, *(FORGET + host for host in sorted(_hosts_in(line, scans)))]


def _frozen(scans: Sequence[Scan]) -> list[ScanFolder]:
    return [folder for scan in scans if (folder := ScanFolder(scan.folder)).listings_file.exists()]


def _hosts_in(line: str, scans: Sequence[Scan]) -> set[str]:
    """The names behind a network: a later scan stores a listing before it resolves anything."""
    covered = as_exclusions([line])
    found = set()
    for folder in _frozen(scans) if covered.networks else ():
        for visit in records.read_records(folder.visits):
            addresses = [as_address(visit["host"])]
            for exchange in visit["exchanges"]:
                url, place = parse_url(exchange["url"]), exchange.get("peer")
                if url and url.host == visit["host"] and place is not None:
                    addresses += map(ipaddress.ip_address, visit["peers"][place]["addresses"])
            if any(map(covered.covers_address, filter(None, addresses))):
                found.add(normal_exclusion(visit["host"]) or visit["host"])
    return found


def _append(file: Path, lines: list[str]) -> None:
    if not lines:
        return
    before = file.read_bytes() if file.exists() else b""
    after = before + b"\n" * (before[-1:] not in b"\n") + "".join(f"{line}\n" for line in lines).encode()
    try:
        is_readable = set(lines) <= set(read_exclusions(file, after))
    except RollcallError:
        is_readable = False
    if not is_readable:
        raise RollcallError(
            f"{file} is no plain list in UTF-8; add {', '.join(lines)} to it yourself, and run this again"
        )
    write_whole(file, after)


def _publications(folder: Path, redactor: Redactor, ids: set[str]) -> Iterator[Path]:
    """The exports and the site beside the scans that still name them. A release is never changed."""
    home = folder.resolve().parent
    for place in ("*", "*/*"):
        for export in sorted(path.parent for path in home.glob(f"{place}/{EXPORT_MANIFEST}")):
            if any(text in ids or redactor.mentions(text) for text in _texts_of(export)):
                yield export
    pages = (path for path in files_under(home / "report") if path.suffix in _SITE_TEXTS)
    if any(redactor.mentions(path.read_text(errors="replace")) for path in pages):
        yield home / "report"


def _texts_of(export: Path) -> Iterator[str]:
    db = connect()
    for file in filter(Path.is_file, (export / f"{name}.parquet" for name in ("endpoints", "listings", "entries"))):
        columns = "COLUMNS('^(endpoint_id|host|domain|publisher|name|repository|scan_id)$')"
        sql = f"SELECT DISTINCT unnest([*{columns}]) FROM read_parquet({path_literal(file)})"
        yield from (text for (text,) in db.execute(sql).fetchall() if text)
