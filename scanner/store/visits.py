"""A visit, and its record in raw/."""

import base64
import hashlib
from dataclasses import dataclass, fields
from typing import Any

from checks.parse.jsontext import Json
from checks.transcript import Depth, Exchange, Fault, Transcript, Transport
from scanner.sources.funnel import Target

_EXCHANGE_FIELDS = tuple(field.name for field in fields(Exchange))


@dataclass
class Visit:
    target: Target
    transcript: Transcript
    started_at: str
    attempt: int = 1  # 0 if it was never tried
    requests: int = 0  # those of earlier attempts too
    final: bool = True  # False if a later try is due
    crawlers_disallowed: bool | None = None
    error: str | None = None  # the bug that ended it


def to_record(visit: Visit) -> Json:
    bodies: dict[str, Any] = {}

    def keep(body: bytes) -> str | None:
        if not body:
            return None
        digest = hashlib.sha256(body).hexdigest()[:32]
        try:
            bodies[digest] = {"text": body.decode()}
        except UnicodeDecodeError:
            bodies[digest] = {"base64": base64.b64encode(body).decode()}
        return digest

    exchanges = [
        {name: getattr(exchange, name) for name in _EXCHANGE_FIELDS}
        | {"body": keep(exchange.body), "relayed": [keep(message) for message in exchange.relayed]}
        for exchange in visit.transcript.exchanges
    ]
    return {
        **{name: getattr(visit.target, name) for name in Target.__slots__},
        **{name: value for name, value in vars(visit).items() if name not in ("target", "transcript")},
        "depth": visit.transcript.depth,
        "skipped": visit.transcript.skipped,
        "exchanges": exchanges,
        "bodies": bodies,
    }


def from_record(record: Json) -> Visit:
    bodies = {
        digest: body["text"].encode() if "text" in body else base64.b64decode(body["base64"])
        for digest, body in record["bodies"].items()
    } | {None: b""}

    def exchange(stored: Json) -> Exchange:
        restored: Json = {
            "body": bodies[stored["body"]],
            "relayed": tuple(bodies[digest] for digest in stored["relayed"]),
            "redirects": tuple(stored["redirects"]),
            "via": Transport(stored["via"]),
            "fault": stored["fault"] and Fault(stored["fault"]),
        }
        return Exchange(**stored | restored)

    exchanges = tuple(map(exchange, record["exchanges"]))
    return Visit(
        Target(*(record[name] for name in Target.__slots__)),
        Transcript(record["url"], Depth(record["depth"]), exchanges, record["skipped"]),
        **{field.name: record[field.name] for field in fields(Visit)[2:]},
    )
