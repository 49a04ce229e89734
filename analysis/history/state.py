"""All that is known of a series after some of its scans. A scan is named by its place in the series."""

from msgspec import Struct, field


class Event(Struct, array_like=True, gc=False):
    scan: int
    server_id: str
    endpoint_id: str
    event: str
    before: str | None = None
    after: str | None = None
    confirmed: bool | None = None
    method_changed: bool = False


class ToolChange(Struct, array_like=True, gc=False):
    scan: int
    server_id: str
    endpoint_id: str
    tool: str | None
    change: str
    version_changed: bool | None
    position: int
    detail: str | None
    tool_id: str | None
    confirmed: bool | None = None


class Stay(Struct, array_like=True, gc=False):
    """Successive scans that have a server at one endpoint."""

    endpoint_id: str
    first: int
    last: int


class ToolList(Struct, array_like=True, gc=False):
    """Where a server's tools were read. The tools stay in that scan's tables."""

    scan: int
    endpoint_id: str
    is_whole: bool
    hash: str | None
    versions: tuple[str | None, str | None]  # its own, and its entry's


class Server(Struct, array_like=True, gc=False):
    id: str
    name: str | None
    already_there: bool
    stays: list[Stay] = field(default_factory=list)  # none while it has been listed, but left out of every sample
    is_listed: bool | None = None  # as the events have told it so far
    left: int | None = None
    left_because: str | None = None
    ended: int | None = None
    last_answered: int | None = None
    first_ready: int | None = None
    observed: dict[str, tuple[str, int]] = field(
        default_factory=dict
    )  # by column: the last value, and a scan of the same method
    unconfirmed: dict[str, int] = field(default_factory=dict)  # places in `events`
    tool_lists: list[ToolList] = field(default_factory=list)  # the last whole one, and any later part of one
    tools_unconfirmed: bool = False  # whether they may have changed when they were last read
    clients: dict[str, tuple[str, int]] = field(default_factory=dict)  # by client, as `observed` is by column


class Address(Struct, array_like=True, gc=False):
    """What a person may call an endpoint."""

    url: str | None
    host: str | None
    names: list[str]


class State(Struct):
    scans: int = 0
    has_census: bool = False
    client_versions: list[dict[str, str]] = field(default_factory=list)  # of each scan
    servers: dict[str, Server] = field(default_factory=dict)
    holders: dict[str, str] = field(default_factory=dict)  # the server that is, or last was, at each endpoint
    remotes: dict[str, dict[str, str | None]] = field(default_factory=dict)  # by entry: endpoints and transports
    addresses: dict[str, Address] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    tool_changes: list[ToolChange] = field(default_factory=list)
