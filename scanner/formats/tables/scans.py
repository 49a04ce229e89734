"""The `scans` table, whose rows come from the manifests."""

from scanner.formats.table import COUNT, COUNTS, FLAG, NUMBER, SCAN_ID, TEXT, TIME, Column, Table

scans = Table("scans", "a scan", ("scan_id",), public=True, columns=(
    SCAN_ID,
    Column("started_at", TIME, "When it began", public=True),
    Column("finished_at", TIME, "When it ended", public=True),
    Column("status", TEXT, "`complete`, `partial` or `suspect`", public=True),
    Column("synthetic", FLAG, "Whether its servers were invented, as the demo's are", public=True),
    Column("depth", TEXT, "How much it asked each endpoint: `quick` or `census`", public=True),
    Column("is_sample", FLAG, "Whether only a random part of the endpoints was visited", public=True),
    Column("ruleset_version", COUNT, "The version of the rules that graded it", public=True),
    Column("funnel", COUNTS, "The count at each step from registry entries to endpoints", public=True),
    Column("series", TEXT, "The name of its series. Only scans of one series are compared", public=True),
    Column("source", TEXT, "`official_registry`, `registry` or `file`", public=True),
    Column("plan_version", COUNT, "The version of the set of probes that it sent", public=True),
    Column("vantage", TEXT, "The label given with `--vantage`, for where it ran", public=True),
    Column("timeout", NUMBER, "Its `--timeout`, in seconds", public=True),
    Column("robots", TEXT, "Its `--robots`: `named` or `all`", public=True),
))  # fmt: skip
