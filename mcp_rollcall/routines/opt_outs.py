"""Who is left out of what is published: all who opted out, however and in whichever scan that was seen."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from ipaddress import ip_address

from msgspec import Struct, field

from analysis.db.dataset import Dataset, Rows
from analysis.db.view import LeftOut
from analysis.history.cache import Cache
from analysis.privacy.left_out import left_out
from checks.errors import RollcallError
from checks.parse.url import Url, parse_url
from checks.plan.probes import METADATA_PROBES
from scanner.formats.listings import endpoint_id
from scanner.formats.scans import Scan, readable_scans, recorded_visits, without_copies
from scanner.optout.exclusions import as_exclusions, standing_exclusions, warn_of_incomplete_exclusions
from scanner.optout.redaction import Redactor
from scanner.optout.robots import standing_opt_outs
from scanner.optout.selector import selectors_of_row

log = logging.getLogger(__name__)

Place = tuple[str, str, str | None]  # an endpoint's id, a URL that its visit went to, and an address of that

_IDENTIFIERS = """
SELECT endpoint_id, url, host, peer_address FROM endpoints
UNION BY NAME SELECT endpoint_id, name FROM listings UNION BY NAME SELECT name FROM entries
"""
_IDENTIFIER_COLUMNS = ("endpoint_id", "url", "host", "peer_address", "name")
_WITH_DETOURS = "SELECT endpoint_id, raw_file FROM endpoints WHERE redirected OR opt_out = 'exclusion'"


class _Identifiers(Struct):
    """The distinct rows of `_IDENTIFIERS` in the first scans of a series."""

    scans: int = 0
    rows: set[tuple[str | None, ...]] = field(default_factory=set)


class _Detours(Struct):
    """Where visits went that `endpoints` does not show: by a redirect, or to an address that was excluded."""

    scans: int = 0
    places: set[Place] = field(default_factory=set)


def left_out_of(scans: Sequence[Scan], exclude: Iterable[str] = ()) -> LeftOut:
    """Who is left out of these scans. Opt-outs in the scans beside them count too, even in unfinished ones."""
    parents = {scan.folder.absolute().parent for scan in scans}
    all_scans = without_copies([*scans, *(scan for parent in parents for scan in readable_scans(parent)[0])])
    lines = [*exclude, *(line for parent in parents for line in standing_exclusions(parent))]
    recorded_lines = {line for scan in all_scans for line in scan.manifest["options"].get("exclude", ())}
    excluded = as_exclusions([*lines, *recorded_lines])
    robots = standing_opt_outs(all_scans)
    if not excluded.selectors and not robots:
        return left_out(Dataset(scans))

    rows = _identifiers(scans)
    warn_of_incomplete_exclusions(lines, (selector for row in rows for selector in selectors_of_row(row)))
    _warn_of_unfinished_erasures(lines, rows)
    excluded_ids = {
        row["endpoint_id"]
        for row in rows
        if row["endpoint_id"] and not excluded.selectors.isdisjoint(selectors_of_row(row))
    }
    places = _detours(scans)
    for row in rows:
        if row["host"]:  # an export has no URLs, so there a host's root stands for them
            places.add((row["endpoint_id"], row["url"] or f"http://{row['host']}/", row["peer_address"]))
    reached = [(id_, url, address) for id_, text, address in places if (url := parse_url(text))]
    hosts = {url.host for _, url, address in reached if address and excluded.covers_address(ip_address(address))}

    def has_opted_out(url: Url) -> bool:
        is_excluded = url.host in hosts or endpoint_id(str(url)) in excluded_ids or excluded.covers_url(url)
        return is_excluded or (url.host in robots and robots[url.host](url))

    ids = excluded_ids | {id_ for id_, url, _ in reached if has_opted_out(url)}
    return left_out(Dataset(scans), ids, {row["name"] for row in rows if excluded.covers_entry(row["name"])})


def _warn_of_unfinished_erasures(lines: Iterable[str], rows: Rows) -> None:
    """Warn if the scans still hold someone who asked to be forgotten, as those from an older backup do."""
    redactor = Redactor(lines)
    if redactor and any(redactor.covers_url(row["url"] or "") or redactor.mentions(row["name"] or "") for row in rows):
        log.warning("A scan still holds a server that a `forget:` line names. Run `forget` again for each such line.")


def _identifiers(scans: Sequence[Scan]) -> Rows:
    """All by which an opt-out can mean an endpoint or an entry, in any of the scans."""
    cache = Cache("identifiers", _Identifiers, scans)
    found = cache.load() or _Identifiers()
    if new_scans := scans[found.scans :]:
        for row in Dataset(new_scans).rows(_IDENTIFIERS):
            found.rows.add(tuple(row[column] for column in _IDENTIFIER_COLUMNS))
        cache.save(_Identifiers(len(scans), found.rows))
    return [dict(zip(_IDENTIFIER_COLUMNS, row, strict=True)) for row in found.rows]


def _detours(scans: Sequence[Scan]) -> set[Place]:
    """The places of `_Detours`, read from raw/ for the scans that the cache lacks."""
    cache = Cache("detours", _Detours, scans)
    found = cache.load() or _Detours()
    is_complete = True
    for scan in scans[found.scans :]:
        try:
            found.places.update(_detours_in(scan))
        except RollcallError as error:  # which must not hold up the other opt-outs
            log.warning("Redirects to those who opted out cannot be followed in one scan: %s.", error)
            is_complete = False
    if is_complete:
        cache.save(_Detours(len(scans), found.places))
    return found.places


def _detours_in(scan: Scan) -> Iterator[Place]:
    rows = [] if scan.is_exported else Dataset([scan]).rows(_WITH_DETOURS)
    for visit in recorded_visits(scan, {row["endpoint_id"]: row["raw_file"] for row in rows}):
        id_ = visit.target.endpoint_id
        for exchange in (each for each in visit.transcript.exchanges if each.probe not in METADATA_PROBES):
            yield from ((id_, url, None) for url in exchange.redirects)
            if exchange.peer:
                yield from ((id_, exchange.url, address) for address in exchange.peer.addresses)
