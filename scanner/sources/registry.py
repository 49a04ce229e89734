"""Walk a registry's list API to its end."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import httpx
import trio
from tenacity import retry_if_exception_type, retry_if_result

from checks.errors import RollcallError
from checks.parse.jsontext import as_object, is_integer
from scanner.formats.listings import Entry
from scanner.net.network import Conduct
from scanner.secrets import without_query
from scanner.sources.backoff import retrying_for
from scanner.sources.entries import UnknownShape, has_next_page, read_entries, read_page
from scanner.sources.registry_pages import PAGE_SIZE, PageFetcher, TransientError

OFFICIAL_REGISTRY = "https://registry.modelcontextprotocol.io"
WALK_SECONDS = 4 * 3600.0
# How long to retry in two cases, unless --patience is shorter.
UNKNOWN_URL_SECONDS = 8.0  # a mistyped URL should fail soon
REFETCH_SECONDS = 35.0  # the official registry's gateway may serve one copy of a page for 30 s
MAX_PAGES_WITH_NOTHING_NEW = 20
# A walk is incomplete if its unreadable entries exceed both of these.
MAX_MALFORMED = 5
MAX_MALFORMED_SHARE = 0.02


class Page:
    """One page of a registry. Making it raises UnknownShape if the JSON is no such page."""

    def __init__(self, document: Any) -> None:
        self.document = document
        self.items, self.cursor = read_page(document)
        self.entries, self.malformed = read_entries(self.items)


@dataclass
class Walk:
    """What has been read of a registry so far. Adding saved pages continues a walk that was cut short."""

    entries: list[Entry] = field(default_factory=list)  # without the deleted
    deleted: list[Entry] = field(default_factory=list)
    pages: int = 0
    malformed: int = 0
    cursor: str | None = None
    _why_stopped: str | None = None
    _why_gap: str | None = None
    _cursors: set[str] = field(default_factory=set)
    _seen: set[int] = field(default_factory=set)
    _pages_with_nothing_new: int = 0

    @property
    def is_over(self) -> bool:
        return self.pages > 0 and (self.cursor is None or self._why_stopped is not None)

    @property
    def incomplete(self) -> str | None:
        """Why entries may be missing, or None."""
        if reason := self._why_stopped or self._why_gap:
            return reason
        if self.malformed > max(MAX_MALFORMED, MAX_MALFORMED_SHARE * len(self.entries)):
            return f"{self.malformed} entries could not be read"
        return None

    def looks_wrong(self, page: Page) -> bool:
        """Whether the next page looks empty, unreadable, cut short or repeated. It may be right all the same."""
        if page.malformed and not page.entries and not self.pages:
            raise page.malformed[0]
        stated = as_object(as_object(page.document).get("metadata")).get("count")
        is_unreadable = len(page.malformed) > 1 and not page.entries
        lacks_cursor = page.cursor is None and len(page.items) == PAGE_SIZE
        is_short = is_integer(stated) and len(page.items) < stated <= PAGE_SIZE
        is_stale = bool(page.entries) and self._seen.issuperset(map(hash, page.entries)) and page.cursor is not None
        return not page.items or is_unreadable or lacks_cursor or is_short or is_stale or page.cursor in self._cursors

    def add_page(self, page: Page) -> None:
        """Add the next page's entries, and note if the walk cannot go on or has a gap."""
        self.cursor = page.cursor
        new_entries = [entry for entry in page.entries if hash(entry) not in self._seen]
        self._seen.update(map(hash, new_entries))
        self.entries += (entry for entry in new_entries if entry.status != "deleted")
        self.deleted += (entry for entry in new_entries if entry.status == "deleted")
        self.pages += 1
        self.malformed += len(page.malformed)
        self._pages_with_nothing_new = 0 if new_entries else self._pages_with_nothing_new + 1
        if self.cursor is not None:
            if self.cursor in self._cursors or self._pages_with_nothing_new >= MAX_PAGES_WITH_NOTHING_NEW:
                self._why_stopped = (
                    f"the registry repeated itself at page {self.pages}, so later entries may be missing"
                )
            elif not page.items:
                self._why_gap = f"page {self.pages} of the registry stayed empty, so entries may be missing"
            self._cursors.add(self.cursor)
        elif has_next_page(page.document):
            self._why_stopped = (
                f"page {self.pages} points to a further one in a way that the registry API does not have"
            )


async def walk_registry(
    url: str,
    headers: Mapping[str, str],
    conduct: Conduct,
    saved: Iterable[Any] = (),
    on_page: Callable[[Any, Walk], None] | None = None,
    seconds: float = math.inf,
) -> Walk:
    """Read a registry's pages, going on after the `saved` ones, for at most `seconds`. `on_page` gets each new one."""
    walk = Walk()
    shown = without_query(url)
    for document in saved:
        walk.add_page(Page(document))
    async with httpx.AsyncClient(verify=conduct.tls, proxy=conduct.proxy, trust_env=False, timeout=None) as client:
        fetcher = PageFetcher(client, url, {"User-Agent": conduct.user_agent, **headers}, conduct)
        try:
            with trio.fail_after(max(0.0, min(seconds, WALK_SECONDS))):
                while not walk.is_over:
                    page = await _next_page(fetcher, walk, conduct.patience, is_known=url == OFFICIAL_REGISTRY)
                    walk.add_page(page)
                    if on_page:
                        on_page(page.document, walk)
        except UnknownShape as error:
            raise RollcallError(f"{shown} is no registry that we can read: at page {walk.pages + 1}, {error}") from None
        except (TransientError, trio.TooSlowError) as error:
            if str(error):
                cause = str(error)
            elif seconds < WALK_SECONDS:
                cause = "the --deadline has passed"
            else:
                cause = f"the walk took over {WALK_SECONDS / 3600:g} hours"
            where = f"is incomplete after {walk.pages} pages" if walk.pages else "cannot be reached"
            raise RollcallError(f"the registry {shown} {where}: {cause}; check the URL or try again later") from None
    return walk


async def _next_page(fetcher: PageFetcher, walk: Walk, patience: float, *, is_known: bool) -> Page:
    """Fetch a page. One that looks wrong is asked for again until no cache can still hold it, and then believed."""
    retrying = retrying_for(lambda _: min(REFETCH_SECONDS, patience), retry_if_result(walk.looks_wrong))
    return await retrying(_fetch, fetcher, walk, patience, is_known=is_known)


async def _fetch(fetcher: PageFetcher, walk: Walk, patience: float, *, is_known: bool) -> Page:
    """Fetch a page that can be read. Once a registry has served one, every kind of failure is retried."""
    is_known = is_known or walk.pages > 0

    def seconds(error: BaseException | None) -> float:
        nonlocal is_known
        is_known = is_known or (isinstance(error, TransientError) and error.is_busy)
        return patience if is_known else min(patience, UNKNOWN_URL_SECONDS)

    async def fetch_readable() -> Page:
        return Page(await fetcher.fetch(walk.cursor))

    retried = (TransientError, RollcallError, UnknownShape) if walk.pages else (TransientError,)
    return await retrying_for(seconds, retry_if_exception_type(retried))(fetch_readable)
