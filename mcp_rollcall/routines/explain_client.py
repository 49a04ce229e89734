"""Why a client can or cannot use an endpoint."""

from collections.abc import Iterator
from typing import Any

from analysis.db.dataset import Dataset
from checks.clients import judge_clients
from checks.clients.causes import CAUSES
from checks.errors import RollcallError
from checks.observation.paged_list import TOOLS
from mcp_rollcall.routines.evidence import Evidence
from scanner.formats.scans import Scan

_CLIENTS = """
SELECT client, title, version, basis, outcome, cause, tools_lost, exchange
FROM clients LEFT JOIN (FROM compatibility WHERE endpoint_id = $id) USING (scan_id, client)
"""
_BASES = {"tested": "modelled on the real client", "documented": "from documented limits; the API was not called"}


def explain_client(name: str, scan: Scan, endpoint_id: str, evidence: Evidence) -> Iterator[str]:
    """Lines about one client's outcome for an endpoint, and the exchanges that show it."""
    rows = {row["client"]: row for row in Dataset([scan]).rows(_CLIENTS, {"id": endpoint_id})}
    if not rows:
        raise RollcallError(f"scan {scan.id} was graded without clients; run `mcp-rollcall regrade {scan.folder}`")
    row = rows.get(name.strip().lower())
    if row is None:
        raise RollcallError(f"scan {scan.id} was graded for no client {name!r}; choose from {', '.join(sorted(rows))}")
    yield ""
    if row["outcome"] is None:
        yield f"{row['client']} has no outcome, since the endpoint is not open."
        return
    yield f"{row['client']}: {row['outcome']}" + (f" ({row['cause']})" if row["cause"] else "")
    for label, text in _facts(row, evidence).items():
        if text:
            yield f"  {label}: {text}"
    for index in _exchanges(row, evidence):
        yield from (f"  {line}" for line in evidence.of_exchange(index))


def _facts(row: dict[str, Any], evidence: Evidence) -> dict[str, object]:
    facts: dict[str, object] = {"Client": f"{row['title']}, as of {row['version']} ({_BASES[row['basis']]})"}
    cause = CAUSES.get(row["cause"])
    if cause is None:
        return facts
    facts |= {"Tools lost": row["tools_lost"], "Cause": cause.meaning}
    # The tables keep no text of the server's, so the detail is worked out again.
    today = judge_clients(evidence.seen).get(row["client"])
    if today and today.obstacle and today.obstacle.cause is cause:
        facts |= {"Seen": evidence.scrubber.clean(today.obstacle.detail), "Source": today.obstacle.source}
    return facts | {"Fix": cause.fix}


def _exchanges(row: dict[str, Any], evidence: Evidence) -> list[int]:
    """The index of the exchange that shows the cause, or else those of the openings and the list that it accepts."""
    if row["cause"]:
        return [] if row["exchange"] is None else [row["exchange"]]
    seen = evidence.seen
    openings = [seen.handshake, seen.last("discover")] if row["basis"] == "tested" else []
    return sorted(evidence.index_of(exchange) for exchange in (*openings, seen.listings[TOOLS].first) if exchange)
