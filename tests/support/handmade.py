"""Small scan folders written by hand, so that a figure's right answer does not come from the scanner."""

import json
from datetime import UTC, datetime

import polars as pl

from scanner.formats.files import checksum
from scanner.formats.tables import STORED_TABLES
from scanner.grading.parquet import schema_of


def write_scan(folder, day, *, funnel=None, options=None, manifest=None, **tables):
    """Write a scan whose id is its day. Each further keyword gives the rows of a table; the others stay empty."""
    folder.mkdir(parents=True)
    for table in STORED_TABLES:
        rows = [row | {"scan_id": day} for row in tables.get(table.name, [])]
        pl.from_dicts(rows, schema_of(table)).write_parquet(folder / table.file)
    steps = ("entries", "active_latest", "with_remotes", "remote_urls", "excluded", "endpoints", "hosts")
    content = {
        "format_version": 2,
        "scan_id": day,
        "status": "complete",
        "synthetic": True,
        "source": {"kind": "file"},
        "started_at": f"{day}T00:00:00Z",
        "finished_at": f"{day}T01:00:00Z",
        "tool_version": "0",
        "plan_version": 1,
        "ruleset_version": 1,
        "funnel": dict(zip(steps, funnel or [0] * len(steps), strict=True)),
        "options": {"depth": "census", "timeout": 10, "host_rate": 10} | (options or {}),
        "series": "by-hand",
        "checksums": {path.name: checksum(path) for path in folder.iterdir()},
    }
    (folder / "scan.json").write_text(json.dumps(content | (manifest or {})))
    return folder


def endpoint(id_, host, access="open", readiness="unknown", *, domain=None, publisher=None, **columns):
    """A row of `endpoints`, with plain defaults."""
    reason = {"open": "answered", "auth_required": "http_401", "unreachable": "dns", "not_probed": "opted_out"}[access]
    row = {"endpoint_id": id_, "host": host, "domain": domain or host, "publisher": publisher or host, "attempts": 1}
    row |= {"access": access, "access_reason": reason, "readiness": readiness, "https": True}
    if access == "open":
        row |= {
            "era": "legacy",
            "protocol_version": "2025-11-25",
            "transport": "streamable_http",
            "capabilities": ["tools"],
        }
        row |= {"extensions": [], "uses_session": False, "lists_gated": False, "lists_truncated": False}
    row["blockers"] = ["discover.implemented", "modern.served"] if readiness == "not_ready" else []
    return row | columns


def listing(name, id_, month, declared="streamable_http"):
    """A row of `listings`, published in that month of 2026."""
    return {
        "name": name,
        "endpoint_id": id_,
        "published_at": datetime(2026, month, 1, tzinfo=UTC),
        "declared_transport": declared,
    }


MODERN = {"era": "dual", "protocol_version": "2026-07-28"}
UI = "io.modelcontextprotocol/ui"
OAUTH = {"uses_oauth": True, "resource_metadata": True, "resource_match": "exact", "issuer_metadata": True}

# Twelve endpoints. Host `big` holds five. Open: 4 on big, 2 on a1, 1 each on a2 and b; so 8 on 4 hosts.
ENDPOINTS = [
    *(endpoint(f"big{n}", "big", readiness="not_ready") for n in range(4)),
    endpoint("big4", "big", "auth_required", uses_oauth=False, resource_metadata=False),
    endpoint(
        "a1-new",
        "a1",
        readiness="ready",
        domain="a",
        publisher="p",
        sdk_family="python-2",
        extensions=[UI, "com.acme/x", "com.acme/y"],
        **MODERN,
    ),
    endpoint(
        "a1-sse", "a1", readiness="not_ready", domain="a", publisher="p", sdk_family="python-1", transport="http_sse"
    ),
    endpoint(
        "a2",
        "a2",
        readiness="ready",
        domain="a",
        publisher="q",
        sdk_family="python-2",
        capabilities=["tools", "prompts"],
        platform="fly",
        **MODERN,
    ),
    endpoint("b", "b", publisher="q", lists_truncated=True, **MODERN),
    endpoint("c", "c", "auth_required", pkce_s256=True, client_id_documents=False, dynamic_registration=True, **OAUTH),
    endpoint("d", "d", "unreachable", attempts=2),
    endpoint("e", "e", "not_probed"),
]
LISTINGS = [
    *(listing(f"big/{n}", f"big{n}", 3) for n in range(5)),
    listing("p/both", "a1-new", 9),
    listing("p/both", "a1-sse", 9),  # declared Streamable HTTP, which it is not
    listing("q/old-name", "a2", 3),
    *(listing(f"x/{id_}", id_, 9) for id_ in ("a2", "b", "c", "d", "e")),
]
FINDINGS = [
    {"endpoint_id": id_, "rule": rule, "level": "must", "outcome": outcome}
    for id_, rule, outcome in [
        ("big0", "origin.validated", "fail"), ("big1", "origin.validated", "fail"), ("a2", "origin.validated", "pass"),
        ("a1-new", "cache.ttl", "fail"), ("a2", "cache.ttl", "pass"), ("b", "cache.ttl", "inconclusive"),
        ("a2", "rpc.envelope", "pass"), ("a1-sse", "origin.validated", "not_probed"),
    ]
]  # fmt: skip
_TOOL = {"schemas_valid": True, "schema_dialect": "2020-12", "has_annotations": False, "has_output_schema": False}
TOOLS = [
    *({"endpoint_id": "big0", "description_length": 9} | _TOOL for _ in range(3)),
    {"endpoint_id": "a2", "description_length": 0} | _TOOL | {"schemas_valid": None, "has_annotations": True},
]


FEATURES = [
    {"endpoint_id": id_, "feature": "capability.logging", "present": id_ == "b"} for id_ in ("a2", "b", "big0", "big1")
]
CATALOGUE = [{"feature": feature, "status": "deprecated"} for feature in ("capability.logging", "never.observed")]
ENTRIES = [{"status": "active", "distribution": kind} for kind in ("local", "local", "remote")]
ENTRIES.append({"status": "deleted", "distribution": "remote"})


def september(folder, day="2026-09-01", **changes):
    """Write the scan of the twelve endpoints above."""
    tables = {"endpoints": ENDPOINTS, "listings": LISTINGS, "findings": FINDINGS, "tools": TOOLS}
    tables |= {"features": FEATURES, "feature_catalogue": CATALOGUE, "entries": ENTRIES}
    return write_scan(folder, day, **{"funnel": (40, 30, 12, 16, 3, 12, 7)} | tables | changes)


def august(folder, **changes):
    """Write a scan of four endpoints, a month before `september`."""
    rows = [endpoint("a2", "a2", readiness="not_ready"), endpoint("big0", "big", readiness="not_ready")]
    rows += [endpoint("d", "d", readiness="ready", **MODERN), endpoint("gone", "gone", "auth_required")]
    findings = [{"endpoint_id": "a2", "rule": "origin.validated", "level": "must", "outcome": "fail"}]
    return write_scan(folder, "2026-08-01", endpoints=rows, findings=findings, **changes)
