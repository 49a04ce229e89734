"""A paginated list, as far as it was read."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from checks.access import http_hints
from checks.limits import MAX_LIST_ITEMS
from checks.observation.transcript import Exchange
from checks.parse.jsontext import Json, as_list, as_object
from checks.protocol import spec
from checks.util.cached import cached_property


class ListKind(NamedTuple):
    probe: str
    method: str
    key: str  # of the items in a result
    capability: str


TOOLS = ListKind("tools", "tools/list", "tools", "tools")
PROMPTS = ListKind("prompts", "prompts/list", "prompts", "prompts")
RESOURCES = ListKind("resources", "resources/list", "resources", "resources")
TEMPLATES = ListKind("templates", "resources/templates/list", "resourceTemplates", "resources")
MAIN_LISTS = (TOOLS, PROMPTS, RESOURCES)
LISTS = (*MAIN_LISTS, TEMPLATES)


def listed_names(page: Exchange) -> list[str]:
    """What identifies each item of one page, in order."""
    result = as_object(page.result)
    items = [as_object(item) for kind in MAIN_LISTS for item in as_list(result.get(kind.key))]
    return [str(item.get("uri", item.get("name"))) for item in items]


@dataclass
class PagedList:
    """The pages of one list, in the order in which they were read."""

    kind: ListKind
    pages: list[Exchange] = field(default_factory=list)  # distinct, and each with a result
    first: Exchange | None = None
    last: Exchange | None = None
    looped: bool = False
    cursor: str | None = None  # the next page that was not read
    size: int = 0
    _cursors: set[str] = field(default_factory=set)

    def add(self, exchange: Exchange) -> None:
        """Take the next reply. A repeat of a failed request replaces it."""
        self.last = exchange
        if not self.pages:
            self.first = exchange
        if exchange.result is None:
            return
        items = self.items_of(exchange)
        cursor = exchange.result.get("nextCursor")
        repeated = bool(items and self.pages) and any(items == self.items_of(page) for page in self.pages)
        if not repeated:
            self.pages.append(exchange)
            self.size += len(items)
        self.looped = repeated or (isinstance(cursor, str) and cursor in self._cursors)
        self.cursor = cursor if isinstance(cursor, str) and not self.looped else None
        if self.cursor is not None:
            self._cursors.add(self.cursor)

    def items_of(self, page: Exchange) -> list[Any]:
        return as_list(as_object(page.result).get(self.kind.key))

    @property
    def served(self) -> bool:
        """Whether the first page holds an array of items."""
        return bool(self.pages) and isinstance(as_object(self.pages[0].result).get(self.kind.key), list)

    @property
    def truncated(self) -> bool:
        """Whether the list has more than was read or kept."""
        return self.cursor is not None or self.size > MAX_LIST_ITEMS

    @property
    def gated(self) -> bool:
        """Whether the list needs credentials, or a capability that we lack."""
        first = self.first
        if first is None or first.result is not None or http_hints.is_firewall(first) or http_hints.is_gone(first):
            return False
        return http_hints.wants_credentials(first) or first.status == 403 or first.code == spec.MISSING_CAPABILITY

    @cached_property
    def entries(self) -> list[tuple[Exchange, Any]]:
        """Each item with the page that it came on. Read it only once the listing is whole."""
        return [(page, item) for page in self.pages for item in self.items_of(page)][:MAX_LIST_ITEMS]

    @cached_property
    def objects(self) -> list[tuple[Exchange, Json]]:
        """The entries whose item is a JSON object."""
        return [entry for entry in self.entries if isinstance(entry[1], dict)] if self.pages else []
