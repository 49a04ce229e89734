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
from scanner.sources.entries import UnknownShape, points_onward, read_entries, read_page
from scanner.sources.registry_pages import PAGE_SIZE, Pages, Trouble

OFFICIAL_REGISTRY = "https://registry.modelcontextprotocol.io"
WALK_SECONDS = 4 * 3600.0
# Parts of --patience.
UNKNOWN_URL_SECONDS = 8.0  # a mistyped URL should fail soon
DOUBT_SECONDS = 35.0  # the official registry's gateway may serve one copy of a page for 30 s
MAX_BARREN_PAGES = 20
FEW_MALFORMED, MALFORMED_SHARE = 5, 0.02


@dataclass
class Walk:
    """The pages so far. Saved ones can be taken again, to continue a walk that was cut short."""

    entries: list[Entry] = field(default_factory=list)  # without the deleted
    deleted: list[Entry] = field(default_factory=list)
    pages: int = 0
    malformed: int = 0
    cursor: str | None = None
    _dead_end: str | None = None
    _gap: str | None = None
    _cursors: set[str] = field(default_factory=set)
    _seen: set[int] = field(default_factory=set)
    _barren: int = 0

    @property
    def is_over(self) -> bool:
        return self.pages > 0 and (self.cursor is None or self._dead_end is not None)

    @property
    def incomplete(self) -> str | None:
        """Why entries may be missing."""
        are_many = self.malformed > max(FEW_MALFORMED, MALFORMED_SHARE * len(self.entries))
        return self._dead_end or self._gap or (f"{self.malformed} entries could not be read" if are_many else None)

    def doubts(self, page: Any) -> bool:
        """Whether the next page looks empty, unreadable, cut short or repeated. It may be right all the same."""
        raws, cursor = read_page(page)
        entries, malformed = read_entries(raws)
        if malformed and not entries and not self.pages:
            raise malformed[0]
        stated = as_object(as_object(page).get("metadata")).get("count")
        is_unreadable = len(malformed) > 1 and not entries
        lacks_cursor = cursor is None and len(raws) == PAGE_SIZE
        is_short = is_integer(stated) and len(raws) < stated <= PAGE_SIZE
        is_stale = bool(entries) and self._seen.issuperset(map(hash, entries)) and cursor is not None
        return not raws or is_unreadable or lacks_cursor or is_short or is_stale or cursor in self._cursors

    def take(self, page: Any) -> None:
        raws, self.cursor = read_page(page)
        entries, malformed = read_entries(raws)
        news = [entry for entry in entries if hash(entry) not in self._seen]
        self._seen.update(map(hash, news))
        self.entries += (entry for entry in news if entry.status != "deleted")
        self.deleted += (entry for entry in news if entry.status == "deleted")
        self.pages, self.malformed = self.pages + 1, self.malformed + len(malformed)
        self._barren = 0 if news else self._barren + 1
        if self.cursor is not None:
            if self.cursor in self._cursors or self._barren >= MAX_BARREN_PAGES:
                self._dead_end = f"the registry repeated itself at page {self.pages}, so later entries may be missing"
            elif not raws:
                self._gap = f"page {self.pages} of the registry stayed empty, so entries may be missing"
            self._cursors.add(self.cursor)
        elif points_onward(page):
            self._dead_end = f"page {self.pages} points to a further one in a way that the registry API does not have"


async def walk_registry(
    url: str,
    headers: Mapping[str, str],
    conduct: Conduct,
    saved: Iterable[Any] = (),
    on_page: Callable[[Any, Walk], None] | None = None,
    seconds: float = math.inf,
) -> Walk:
    walk, shown = Walk(), without_query(url)
    for page in saved:
        walk.take(page)
    async with httpx.AsyncClient(verify=conduct.tls, proxy=conduct.proxy, trust_env=False, timeout=None) as client:
        pages = Pages(client, url, {"User-Agent": conduct.user_agent, **headers}, conduct)
        try:
            with trio.fail_after(max(0.0, min(seconds, WALK_SECONDS))):
                while not walk.is_over:
                    page = await _next_page(pages, walk, conduct.patience, is_known=url == OFFICIAL_REGISTRY)
                    walk.take(page)
                    if on_page:
                        on_page(page, walk)
        except UnknownShape as error:
            raise RollcallError(f"{shown} is no registry that we can read: at page {walk.pages + 1}, {error}") from None
        except (Trouble, trio.TooSlowError) as error:
            too_long = (
                "the --deadline has passed"
                if seconds < WALK_SECONDS
                else f"the walk took over {WALK_SECONDS / 3600:g} hours"
            )
            where = f"is incomplete after {walk.pages} pages" if walk.pages else "cannot be reached"
            raise RollcallError(
                f"the registry {shown} {where}: {str(error) or too_long}; check the URL or try again later"
            ) from None
    return walk


async def _next_page(pages: Pages, walk: Walk, patience: float, *, is_known: bool) -> Any:
    """Fetch a page. One that looks wrong is asked for again until no cache can still hold it, and then believed."""
    retrying = retrying_for(lambda _: min(DOUBT_SECONDS, patience), retry_if_result(walk.doubts))
    return await retrying(_fetch, pages, walk, patience, is_known=is_known)


async def _fetch(pages: Pages, walk: Walk, patience: float, *, is_known: bool) -> Any:
    """Fetch a page that can be read. Once a registry has served one, whatever else it does is waited out."""
    is_known = is_known or walk.pages > 0

    def seconds(error: BaseException | None) -> float:
        nonlocal is_known
        is_known = is_known or (isinstance(error, Trouble) and error.is_busy)
        return patience if is_known else min(patience, UNKNOWN_URL_SECONDS)

    async def fetch_readable() -> Any:
        page = await pages.fetch(walk.cursor)
        read_page(page)
        return page

    passing = (Trouble, RollcallError, UnknownShape) if walk.pages else (Trouble,)
    return await retrying_for(seconds, retry_if_exception_type(passing))(fetch_readable)
