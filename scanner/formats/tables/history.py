"""The tables that follow servers from scan to scan, within each series."""

from scanner.formats.table import (
    BLANK,
    COUNT,
    ENDPOINT_ID,
    FLAG,
    KEYED,
    KEYED_NAME,
    SCAN_ID,
    TEXT,
    TIME,
    Column,
    Narrowed,
    Table,
    null_unless_matching,
)
from scanner.formats.tables.lists import PLAIN_TOOL_NAME

CLIENT_EVENT = "client:"  # the client's id follows

_PLAIN_TOOL = null_unless_matching("tool", PLAIN_TOOL_NAME)
_KEYED_IF_IDENTIFYING = Narrowed(
    "if(event IN ('moved', 'instructions', 'prompts') AND {0} <> 'none', keyed({0}), {0})",
    "Keyed where it is an id or a hash",
)
SERVER_ID = Column(
    "server_id",
    TEXT,
    "The server's id. It stays the same when the server moves, and when scans are added",
    public=True,
    anonymous=KEYED,
)

lineage = Table("lineage", "a row of `endpoints`, with its [server](history.md)", ("scan_id", "endpoint_id"), (
    SCAN_ID,
    ENDPOINT_ID,
    SERVER_ID,
), public=True)  # fmt: skip

servers = Table("servers", "an endpoint followed through time", ("server_id",), (
    SERVER_ID,
    Column("name", TEXT, "Its entry. Of several, the one whose namespace matches the host, or else the oldest",
        public=True, anonymous=KEYED_NAME),
    Column("first_seen", TIME, "The start of the first scan that has it", public=True),
    Column("last_seen", TIME, "The start of the last scan that has it", public=True),
    Column("last_answered", TIME, "The start of the last scan in which it was open or asked for credentials",
        public=True),
    Column("first_ready", TIME, "The start of the first scan in which it was ready", public=True),
    Column("left_because", TEXT, "`deprecated`, `deleted`, `delisted` or `no_remote` (its entry dropped the URL); "
        "null if it is listed, or if a scan of format 1 cannot tell", public=True),
    Column("left_at", TIME, "The start of the complete, unsampled scan since which it is unlisted; "
        "null if it is listed", public=True),
    Column("ended_at", TIME, "Since when it has been unlisted, unreachable or not MCP; otherwise null", public=True),
    Column("already_there", FLAG, "Whether its arrival was not seen, because no complete, unsampled scan came "
        "before it", public=True),
    Column("publisher", TEXT, "The namespace of `name`", public=True, anonymous=KEYED_NAME),
    Column("series", TEXT, "As in `scans`. A server belongs to one series", public=True),
), public=True)  # fmt: skip

events = Table("events", "a change since a server was last observed", ("scan_id", "server_id", "event"), (
    SCAN_ID,
    SERVER_ID,
    Column("endpoint_id", TEXT, "The server's endpoint; for a departure, its last one", public=True, anonymous=KEYED),
    Column("event", TEXT, "`arrived`, `departed`, `returned`, `moved`, `access`, `readiness`, `protocol_version`, "
        "`sdk_family`, `instructions`, `prompts`, or `client:` and the id of a client with which it starts or stops "
        "working", public=True),
    Column("before", TEXT, "The value that was last observed; for a move, the old `endpoint_id`; for instructions "
        "and prompts, their hash or `none`", public=True, anonymous=_KEYED_IF_IDENTIFYING),
    Column("after", TEXT, "The new value; for a departure, its reason", public=True, anonymous=_KEYED_IF_IDENTIFYING),
    Column("confirmed", FLAG, "Whether the next observation agrees; null until there is one", public=True),
    Column("method_changed", FLAG, "Whether the two values come from scans that differ in ruleset, plan, depth, "
        "time-out, robots, vantage or that client's version, so that the change may be ours", public=True),
), public=True)  # fmt: skip

tool_changes = Table("tool_changes", "one class of change in one tool", ("scan_id", "server_id", "position"), (
    SCAN_ID,
    SERVER_ID,
    ENDPOINT_ID,
    Column("tool", TEXT, "The tool's name", public=_PLAIN_TOOL, anonymous=BLANK),
    Column("change", TEXT, "`added`, `removed`, `breaking`, `additive`, `annotations`, `wording`, `digits_only` or "
        "`unclassified`; see [tool changes](history.md#tool-changes)", public=True),
    Column("version_changed", FLAG, "Whether the server's own version or its entry's changed too; null if neither is "
        "known", public=True),
    Column("position", COUNT, "Its index among the server's changes in this scan, from 0", public=True),
    Column("detail", TEXT, "Every difference of that class, joined by `; `, such as `input.query: is now required`"),
    Column("tool_id", TEXT, "As in `tools`", public=True, anonymous=KEYED),
    Column("confirmed", FLAG, "Whether the next list that can tell agrees; null until there is one", public=True),
), public=True)  # fmt: skip
