"""A visit, and its line in raw/. raw.schema.json describes the line; every key is spelled out here."""

import base64
import hashlib
from dataclasses import dataclass
from typing import Any

from checks.observation.transcript import Depth, Exchange, Fault, Peer, RedirectHop, Transcript, Transport
from checks.parse.jsontext import Json
from checks.parse.url import parse_url
from checks.plan.probes import METADATA_PROBES
from scanner.formats.listings import Target
from scanner.formats.migrations import current_visit
from scanner.formats.version import FORMAT_VERSION

_TRANSPORTS = {transport.value: transport for transport in Transport}


@dataclass(slots=True)
class Visit:
    """One attempt to probe an endpoint, and all that it recorded."""

    target: Target
    transcript: Transcript
    started_at: str
    attempt: int = 1  # 0 if it was never tried
    requests: int = 0  # including those of earlier attempts
    final: bool = True  # False if a later try is due
    crawlers_disallowed: bool | None = None
    error: str | None = None  # the bug that ended it


def opt_out_of(visit: Visit) -> tuple[str, str] | None:
    """What barred a probe (`robots` or `exclusion`) and the host that opted out, or None if nothing did.

    After a redirect, that host is not the listed one.
    """
    for exchange in visit.transcript.exchanges:
        if exchange.fault is Fault.OPTED_OUT and exchange.probe not in METADATA_PROBES:
            url = parse_url(exchange.url)
            kind = "robots" if exchange.detail.startswith("robots.txt") else "exclusion"
            return kind, url.host if url else ""
    return None


def to_record(visit: Visit) -> Json:
    """A visit as its line in raw/. No line refers to another, so each can be shown or erased alone."""
    bodies: dict[str, Any] = {}
    peers: dict[Peer, int] = {}

    def store_body(body: bytes) -> str | None:
        if not body:
            return None
        digest = hashlib.sha256(body).hexdigest()[:32]
        try:
            bodies[digest] = {"text": body.decode()}
        except UnicodeDecodeError:
            bodies[digest] = {"base64": base64.b64encode(body).decode()}
        return digest

    exchanges = [
        {
            "probe": each.probe,
            "verb": each.verb,
            "url": each.url,
            "via": each.via.value,
            "sent_headers": each.sent_headers,
            "sent": each.sent,
            "status": each.status,
            "headers": each.headers,
            "body": store_body(each.body),
            "relayed": [store_body(message) for message in each.relayed],
            "fault": each.fault.value if each.fault else None,
            "detail": each.detail,
            "left_open": each.left_open,
            "redirects": list(each.redirects),
            "downgraded": each.downgraded,
            "requests": each.requests,
            "elapsed_ms": each.elapsed_ms,
            "peer": peers.setdefault(each.peer, len(peers)) if each.peer else None,
            "robots": store_body(each.robots),
            "resumptions": each.resumptions,
            "http_deviations": list(each.http_deviations),
            **_rare_keys(each),
        }
        for each in visit.transcript.exchanges
    ]
    record: Json = {
        "format": FORMAT_VERSION,
        "endpoint_id": visit.target.endpoint_id,
        "url": visit.target.url,
        "host": visit.target.host,
        "domain": visit.target.domain,
        "publisher": visit.target.publisher,
        "started_at": visit.started_at,
        "attempt": visit.attempt,
        "requests": visit.requests,
        "final": visit.final,
        "crawlers_disallowed": visit.crawlers_disallowed,
        "error": visit.error,
        "depth": visit.transcript.depth.value,
        "skipped": visit.transcript.skipped,
        "exchanges": exchanges,
        "peers": list(map(_peer_record, peers)),
        "bodies": bodies,
    }
    if visit.transcript.withheld:
        record["withheld"] = dict(visit.transcript.withheld)
    return record


def from_record(line: Json) -> Visit:
    """The visit in a line of raw/, of any format."""
    line = current_visit(line)
    peers = list(map(_read_peer, line["peers"]))
    bodies = {
        digest: body["text"].encode() if "text" in body else base64.b64decode(body["base64"])
        for digest, body in line["bodies"].items()
    } | {None: b""}
    exchanges = tuple(
        Exchange(
            probe=each["probe"],
            verb=each["verb"],
            url=each["url"],
            via=_TRANSPORTS[each["via"]],
            sent_headers=each["sent_headers"],
            sent=each["sent"],
            status=each["status"],
            headers=each["headers"],
            body=bodies[each["body"]],
            relayed=tuple(map(bodies.__getitem__, each["relayed"])),
            fault=Fault(each["fault"]) if each["fault"] else None,
            detail=each["detail"],
            left_open=each["left_open"],
            redirects=tuple(each["redirects"]),
            downgraded=each["downgraded"],
            requests=each["requests"],
            elapsed_ms=each["elapsed_ms"],
            peer=None if each["peer"] is None else peers[each["peer"]],
            robots=bodies[each["robots"]],
            resumptions=each["resumptions"],
            http_deviations=tuple(each["http_deviations"]),
            redirect_hops=tuple(RedirectHop(**hop) for hop in each["redirect_hops"]) if "redirect_hops" in each else (),
            multi_member="multi_member" in each,
        )
        for each in line["exchanges"]
    )
    return Visit(
        Target(line["endpoint_id"], line["url"], line["host"], line["domain"], line["publisher"]),
        Transcript(line["url"], Depth(line["depth"]), exchanges, line["skipped"], line.get("withheld", {})),
        started_at=line["started_at"],
        attempt=line["attempt"],
        requests=line["requests"],
        final=line["final"],
        crawlers_disallowed=line["crawlers_disallowed"],
        error=line["error"],
    )


def _rare_keys(exchange: Exchange) -> Json:
    """The keys that a record leaves out when they are empty or false."""
    keys: Json = {}
    if exchange.redirect_hops:
        keys["redirect_hops"] = [hop._asdict() for hop in exchange.redirect_hops]
    if exchange.multi_member:
        keys["multi_member"] = True
    return keys


def _peer_record(peer: Peer) -> Json:
    return {
        "addresses": list(peer.addresses),
        "canonical_name": peer.canonical_name,
        "address": peer.address,
        "tls_version": peer.tls_version,
        "certificate_issuer": peer.certificate_issuer,
        "certificate_expires": peer.certificate_expires,
    }


def _read_peer(record: Json) -> Peer:
    return Peer(
        addresses=tuple(record["addresses"]),
        canonical_name=record["canonical_name"],
        address=record["address"],
        tls_version=record["tls_version"],
        certificate_issuer=record["certificate_issuer"],
        certificate_expires=record["certificate_expires"],
    )
