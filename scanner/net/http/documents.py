"""Metadata that many endpoints point to, fetched once."""

from collections import OrderedDict
from collections.abc import Awaitable, Callable
from dataclasses import replace
from weakref import WeakValueDictionary

import trio

from checks.access import http_hints
from checks.observation.transcript import Exchange

MAX_DOCUMENTS = 1_024
MAX_DOCUMENT_BYTES = 64 * 2**10


class SharedDocuments:
    """The latest documents that were fetched, by URL."""

    def __init__(self) -> None:
        self._known: OrderedDict[str, Exchange] = OrderedDict()
        self._fetching: WeakValueDictionary[str, trio.Lock] = WeakValueDictionary()

    def forget(self, url: str) -> None:
        self._known.pop(url, None)

    async def get(self, url: str, fetch: Callable[[], Awaitable[Exchange]]) -> Exchange:
        """The document, fetched unless it is known. A failure is not kept, or it would mark many endpoints."""
        async with self._fetching.setdefault(url, trio.Lock()):
            if url in self._known:
                self._known.move_to_end(url)
                return replace(self._known[url])
            exchange = await fetch()
            if len(exchange.body) <= MAX_DOCUMENT_BYTES and not http_hints.is_unmeasured(exchange):
                self._known[url] = replace(exchange, requests=0, elapsed_ms=0.0)
                if len(self._known) > MAX_DOCUMENTS:
                    self._known.popitem(last=False)
            return exchange
