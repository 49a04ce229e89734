"""All that is known of a series after some of its scans. A scan is named by its index in the series."""

from msgspec import Struct, field


class Event(Struct, array_like=True, gc=False):
    """A row of `events`."""

    scan: int
    server_id: str
    endpoint_id: str
    event: str
    before: str | None = None
    after: str | None = None
    confirmed: bool | None = None
    method_changed: bool = False


class ToolChange(Struct, array_like=True, gc=False):
    """A row of `tool_changes`."""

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
    """One server through all scans so far. It keeps its id when its entry moves it to another URL."""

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
    # By column: the last value, and a scan of the same method as the one that saw it.
    observed: dict[str, tuple[str, int]] = field(default_factory=dict)
    unconfirmed: dict[str, int] = field(default_factory=dict)  # by topic: an index in `events`
    tool_lists: list[ToolList] = field(default_factory=list)  # the last whole one, and any later part of one
    tools_unconfirmed: bool = False  # whether they may have changed when they were last read
    clients: dict[str, tuple[str, int]] = field(default_factory=dict)  # by client, as `observed` is by column


class Address(Struct, array_like=True, gc=False):
    """The URL, host and entry names by which a person may look an endpoint up."""

    url: str | None
    host: str | None
    names: list[str]


class State(Struct):
    """The history of the first `scans` scans of a series."""

    scans: int = 0
    has_whole_scan: bool = False  # whether one of them was complete, and no sample
    client_versions: list[dict[str, str]] = field(default_factory=list)  # of each scan
    servers: dict[str, Server] = field(default_factory=dict)
    holders: dict[str, str] = field(default_factory=dict)  # the server that is, or last was, at each endpoint
    remotes: dict[str, dict[str, str | None]] = field(default_factory=dict)  # by entry: endpoints and transports
    addresses: dict[str, Address] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    tool_changes: list[ToolChange] = field(default_factory=list)
