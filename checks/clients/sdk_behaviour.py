"""The types in which an SDK's behaviour is described. The SDKs themselves are in sdks.py."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar

from checks.clients.quirks import Quirk
from checks.clients.result_shapes import ResultShapes
from checks.clients.tool_limits import ToolLimit
from checks.parse.jsontext import Json


class Paging(Enum):
    """What one call for the list of tools does with a cursor."""

    LEFT_TO_CALLER = auto()
    FOLLOWED = auto()
    FOLLOWED_UNTIL_REPEATED = auto()


class Notification(Enum):
    """What an HTTP error in reply to `notifications/initialized` does."""

    FAILS_CONNECTING = auto()
    FAILS_NEXT_REQUEST = auto()  # unless it is 404 on Streamable HTTP
    IGNORED = auto()  # but on HTTP+SSE it fails the next request


@dataclass(frozen=True, kw_only=True)
class Handshake:
    """How a client speaks the legacy era."""

    versions: tuple[str, ...]  # that it accepts from a server; it offers the newest
    shapes: ResultShapes
    notification: Notification = Notification.FAILS_CONNECTING
    reads_notification_reply: bool = False  # to its end
    offers_in_a_header: bool = False  # it sends MCP-Protocol-Version with `initialize` already
    list_limits: tuple[ToolLimit, ...] = ()  # one tool that breaks them costs the whole list


@dataclass(frozen=True, kw_only=True)
class Discovery:
    """How a client speaks the modern era. It opens with `server/discover`, and may fall back on its handshake."""

    shapes: ResultShapes
    falls_back_on_any_reply: bool  # also on silence, a server error, 401, 403 or a reply that it cannot read
    rules_out_handshake: Callable[[Json], bool]  # given the data of an unsupported-version error
    header_limit: ToolLimit  # it drops each tool that breaks this
    checks_headers_on_stdio: bool = False
    has_string_id: bool = False
    probes_in_own_process: bool = False  # on stdio


@dataclass(frozen=True, kw_only=True)
class Sdk:
    """One version of a client library: what it sends, and which replies it accepts."""

    kind: ClassVar[str] = "sdk"
    basis: ClassVar[str] = "tested"

    id: str
    title: str
    version: str
    source: str
    tolerates: frozenset[Quirk]
    handshake: Handshake | None
    discovery: Discovery | None = None
    paging: Paging = Paging.LEFT_TO_CALLER
    needs_tools_declared: bool = False
    keys_tools_by_name: bool = False
