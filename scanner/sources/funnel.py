"""From registry entries to the endpoints that a scan visits, counting what is left out.

A scan takes the latest version of each entry, unless that is deprecated or deleted. It never falls back to an older
one. Template variables take their defaults. A URL is skipped if it still has a placeholder, is not a valid HTTP URL, is
in a documentation domain, or names an address that is not public.

URLs are one endpoint if they differ only in the case of the scheme or host, a default port, a fragment, a user name, or
an empty path against `/`. Any other trailing slash makes another endpoint.
"""

import hashlib
import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from checks.parse.url import Url, parse_url
from scanner.formats.listings import Entry, ListedRemote, Target, claim_rank, endpoint_id, publisher_of
from scanner.net.conduct.guard import Guard, as_address, domain_of
from scanner.sources.credentials import has_placeholder, without_credentials

log = logging.getLogger(__name__)

_SKIP_REASONS = ("placeholder", "not_http", "invalid_url", "documentation_domain", "non_public_address")

_DOCUMENTATION = re.compile(r"(?:^|\.)(?:example\.(?:com|net|org)|example|invalid|test)$")
_PRIVATE_NAME = re.compile(r"^[^.:]+$|\.(?:local|internal|lan|home\.arpa)$")


def screen_url(text: str, guard: Guard) -> Url | str:
    """The URL in normal form, or why it is excluded. Nothing is resolved."""
    if has_placeholder(text):
        return "placeholder"
    if not text.strip().lower().startswith(("http://", "https://")):
        return "not_http"
    url = parse_url(text)
    if url is None:
        return "invalid_url"
    if _DOCUMENTATION.search(url.host):
        return "documentation_domain"
    address = as_address(url.host)
    if address and not guard.permits(address):
        return "non_public_address"
    if not address and _PRIVATE_NAME.search(url.host) and not guard.allowed:
        return "non_public_address"
    return url


def count_entries(entries: Iterable[Entry]) -> int:
    """The number of distinct entries. One can come twice, since a registry may change between two pages."""
    versions = set()
    unversioned = 0
    for entry in entries:
        if entry.name and entry.version:
            versions.add((entry.name, entry.version))
        else:
            unversioned += 1
    return len(versions) + unversioned


def latest_entries(entries: Iterable[Entry]) -> list[Entry]:
    """The latest version of each entry. If two claim to be, the one that was published last wins."""
    latest: dict[object, Entry] = {}
    for place, entry in enumerate(entries):
        if entry.is_latest:
            key = entry.name if entry.version else place
            rival = latest.get(key)
            if rival is None or (rival.published_at or "") <= (entry.published_at or ""):
                latest[key] = entry
    return list(latest.values())


def latest_of_registry(entries: list[Entry]) -> list[Entry]:
    """Like `latest_entries`, but a deleted version never hides a latest one that the registry still lists."""
    listed = latest_entries(entry for entry in entries if entry.status != "deleted")
    names = {entry.name for entry in listed}
    return listed + latest_entries(entry for entry in entries if entry.name not in names)


def build_funnel(
    entries: Iterable[Entry], guard: Guard, left_out: Mapping[str, int] | None = None
) -> tuple[list[ListedRemote], dict[str, Any]]:
    """The listings, and the funnel that leads to them. `left_out` holds the lines that the source counted."""
    entries = list(entries)
    active = [entry for entry in latest_entries(entries) if entry.status == "active"]
    listings = []
    hosts = set()
    for entry in active:
        for remote in entry.remotes:
            screened = screen_url(remote.url, guard)
            if isinstance(screened, Url):
                url = str(screened)
                excluded = None
                hosts.add(screened.host)
            else:
                url = remote.url
                excluded = screened
            listings.append(
                ListedRemote(
                    entry.name, entry.version, entry.published_at, remote.transport, url, excluded, remote.masked_url
                )
            )
    reasons = Counter(listing.excluded for listing in listings if listing.excluded)
    return listings, {
        **{step: count for step, count in (left_out or {}).items() if count},
        "entries": count_entries(entries),
        "active_latest": len(active),
        "with_remotes": sum(bool(entry.remotes) for entry in active),
        "remote_urls": len(listings),
        "excluded": reasons.total(),
        **{f"excluded_{reason}": reasons[reason] for reason in _SKIP_REASONS},
        "endpoints": len({listing.url for listing in listings if not listing.excluded}),
        "hosts": len(hosts),
    }


def warn_of_skipped_urls(file: Path, listings: list[ListedRemote]) -> None:
    """Warn if URLs in a target file will not be visited. In a registry, that is routine."""
    reasons = Counter(listing.excluded for listing in listings if listing.excluded)
    if not reasons:
        return
    counts = ", ".join(f"{count} {reason}" for reason, count in reasons.items())
    advice = " --allow-network allows addresses that are not public." if "non_public_address" in reasons else ""
    log.warning("%s: skipped %d of %d URLs (%s).%s", file, reasons.total(), len(listings), counts, advice)


def targets_of(listings: Iterable[ListedRemote]) -> list[Target]:
    """One target for each URL that is not excluded, under the publisher with the best claim to it."""
    claims: dict[str, ListedRemote] = {}
    masked: dict[str, str] = {}  # what one entry marks as secret is secret, whoever else lists the URL
    for listing in listings:
        if listing.excluded:
            continue
        if listing.masked_url:
            masked[listing.url] = listing.masked_url
        rival = claims.get(listing.url)
        if rival is None or _rank(listing) < _rank(rival):
            claims[listing.url] = listing
    targets = []
    for text, listing in claims.items():
        if url := parse_url(text):
            publisher = publisher_of(listing.name)
            request_url = without_credentials(masked.get(text, text))
            targets.append(Target(endpoint_id(text), text, url.host, domain_of(url.host), publisher, request_url))
    return targets


def _rank(listing: ListedRemote) -> tuple[object, ...]:
    url = parse_url(listing.url)
    return claim_rank(listing.name, listing.published_at, url.host if url else "")


def draw_sample(targets: list[Target], size: int, seed: int) -> list[Target]:
    """A simple random sample. With one seed, an endpoint tends to stay in it from scan to scan."""
    return sorted(targets, key=lambda target: hashlib.sha256(f"{seed}:{target.endpoint_id}".encode()).digest())[:size]


def choose_targets(targets: list[Target], per_host: int | None, sample: int | None, seed: int) -> list[Target]:
    """The targets that a scan visits: all, or at most `per_host` of each host, or a sample of either."""
    if per_host is not None:
        drawn: dict[str, list[Target]] = defaultdict(list)
        for target in draw_sample(targets, len(targets), seed + 1):  # independent of the sample's draw
            drawn[target.host].append(target)
        kept = {target for of_host in drawn.values() for target in of_host[:per_host]}
        targets = [target for target in targets if target in kept]
    return targets if sample is None else draw_sample(targets, sample, seed)
