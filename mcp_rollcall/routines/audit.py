"""What to read before trusting a scan: servers that failed under it, random verdicts, and the unknown replies."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from analysis.db.dataset import Dataset
from checks.access.classify import REASONS
from checks.access.network_path import kind_of
from checks.errors import RollcallError
from checks.observation.transcript import Exchange
from checks.util.text import shorten
from mcp_rollcall.routines.evidence import Evidence
from scanner.formats.scans import Scan, recorded_visits, unfinished_message

COMMONEST_REPLIES = 10
GIST_LENGTH = 100
_ROWS = """
SELECT endpoint_id, url, host, access, access_reason, readiness, blockers, answered_by, failed_after, raw_file,
    (SELECT first(exchange ORDER BY rule) FROM findings
     WHERE findings.endpoint_id = endpoints.endpoint_id AND list_contains(blockers, rule)) AS blocked_at
FROM endpoints
"""
_TITLE = re.compile(r"<title[^>]{0,200}>([^<]+)", re.I)
_MARKUP = re.compile(r"<[^<>]*>")
_VARYING = re.compile(r"[\w-]{0,64}\d[\w-]*|(?<![\w<])/[\w./%-]+")

Row = dict[str, Any]
Replies = dict[str, list[tuple[str, str]]]  # for the gist of each reply, the hosts and the ids of the endpoints


def audit(scan: Scan, each: int, seed: int) -> Iterator[str]:
    """The lines of an audit, with `each` endpoints drawn for each verdict. They hold servers' text and names."""
    if scan.is_exported:
        raise RollcallError(f"{scan.folder} is an export, which holds no evidence; name the scan folder")
    if scan.status == "running":
        raise RollcallError(unfinished_message(scan.folder))
    rows = Dataset([scan]).rows(_ROWS)
    if any(row["answered_by"] is None for row in rows):
        raise RollcallError(f"{scan.folder} has the tables of an older release; `mcp-rollcall regrade` renews them")
    yield from _heading(scan, len(rows), seed)
    groups = _by_verdict(rows, seed)
    drawn = {verdict: _draw(group, each) for verdict, group in groups.items()}
    failed = sorted((row for row in rows if row["failed_after"]), key=lambda row: (row["failed_after"], row["url"]))
    shown = {row["endpoint_id"] for group in (failed, *drawn.values()) for row in group}
    evidence, unknown_replies = _read_visits(scan, rows, shown)

    yield from _failed_after_a_probe(failed, evidence)
    for (reason, readiness), group in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0])):
        access, meaning = REASONS[reason]
        verdict = f"{access} ({reason}), {readiness}" if readiness else f"{access} ({reason})"
        yield from ("", f"== {verdict}: {len(group)} endpoints on {len({row['host'] for row in group})} hosts")
        yield f"Each {meaning}."
        for row in drawn[reason, readiness]:
            yield from _verdict(row, evidence[row["endpoint_id"]])
    yield from _commonest(unknown_replies)


def _by_verdict(rows: list[Row], seed: int) -> dict[tuple[str, str], list[Row]]:
    """The rows in a random order, grouped by their access reason and, if they are open, their readiness."""
    groups = defaultdict(list)
    for row in sorted(rows, key=lambda row: hashlib.sha256(f"{seed}:{row['endpoint_id']}".encode()).digest()):
        readiness = row["readiness"] if row["access"] == "open" else ""
        groups[row["access_reason"], readiness].append(row)
    return groups


def _read_visits(scan: Scan, rows: list[Row], shown: set[str]) -> tuple[dict[str, Evidence], Replies]:
    """The evidence for the endpoints that are `shown`, and the replies that no signature knows, in one pass."""
    unknown = {row["endpoint_id"] for row in rows if row["answered_by"] == "unknown"}
    wanted = shown | unknown
    files = {row["endpoint_id"]: row["raw_file"] for row in rows if row["endpoint_id"] in wanted}
    evidence = {}
    replies: Replies = defaultdict(list)
    for visit in recorded_visits(scan, files):
        found = Evidence(scan, visit)
        id_ = visit.target.endpoint_id
        if id_ in shown:
            evidence[id_] = found
        if id_ in unknown and (exchange := found.seen.answerer.exchange):
            reply = f"{kind_of(exchange)}, read as {found.seen.reason}: {_gist(exchange, found)}"
            replies[reply].append((visit.target.host, id_))
    return evidence, replies


def _heading(scan: Scan, endpoints: int, seed: int) -> Iterator[str]:
    synthetic = "; synthetic data" if scan.manifest.get("synthetic") else ""
    yield f"Scan {scan.id} is {scan.status}: {endpoints} endpoints{synthetic}."
    yield from (f"  Because {reason}." for reason in scan.manifest["status_reasons"])
    yield from (f"  Marked {mark['mark']} at {mark['at']}: {mark['why']}" for mark in scan.manifest.get("marks", ()))
    for probe, why in scan.manifest.get("halted_probes", {}).items():
        yield f"  It stopped sending the probe {probe}, because {why}."
    yield f"Verdicts are drawn with seed {seed}. This names servers, so keep it private."


def _failed_after_a_probe(rows: list[Row], evidence: dict[str, Evidence]) -> Iterator[str]:
    yield from ("", f"== Answered, and then gave only errors: {len(rows)} endpoints")
    if rows:
        yield "Our request may have been the cause. Several after one probe point to a fragile stack."
    for row in rows:
        found = evidence[row["endpoint_id"]]
        yield from ("", f"{found.scrubber.clean(row['url'])} (endpoint {row['endpoint_id']})")
        yield f"  After the probe {row['failed_after']}."
        yield from (f"  {line}" for line in found.of_harm())


def _draw(shuffled: list[Row], count: int) -> list[Row]:
    """The first rows, with one of each host before a second of any. One large host would otherwise fill the draw."""
    firsts = {row["host"]: row["endpoint_id"] for row in reversed(shuffled)}
    return sorted(shuffled, key=lambda row: firsts[row["host"]] != row["endpoint_id"])[:count]


def _verdict(row: Row, evidence: Evidence) -> Iterator[str]:
    yield from ("", f"{evidence.scrubber.clean(row['url'])} (endpoint {row['endpoint_id']})")
    yield from (f"  {line}" for line in evidence.of_access())
    if row["blocked_at"] is not None:
        yield f"  In the way: {', '.join(row['blockers'])}."
        yield from (f"  {line}" for line in evidence.of_exchange(row["blocked_at"]))


def _gist(exchange: Exchange, evidence: Evidence) -> str:
    """What is left of a reply without the parts that differ from host to host."""
    text = exchange.body[:8192].decode(errors="replace")
    title = _TITLE.search(text)
    text = title[1] if title else _MARKUP.sub(" ", text)
    text = evidence.scrubber.clean(" ".join(text.split())).replace(evidence.visit.target.host, "HOST")
    return shorten(_VARYING.sub("#", text), GIST_LENGTH) or "(no text)"


def _commonest(replies: Replies) -> Iterator[str]:
    yield from ("", f"== Replies that no signature knows: {sum(map(len, replies.values()))} endpoints")
    hosts = {reply: len({host for host, _ in found}) for reply, found in replies.items()}
    for reply in sorted(replies, key=lambda reply: (-hosts[reply], -len(replies[reply]), reply))[:COMMONEST_REPLIES]:
        yield f"{hosts[reply]} hosts, {len(replies[reply])} endpoints (such as {min(replies[reply])[1]}): {reply}"
