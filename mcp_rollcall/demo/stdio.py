"""The demo server on standard input and output."""

import json
import sys
import threading

from checks.parse.jsontext import as_object
from checks.plan.probes import UNKNOWN_METHOD
from checks.protocol.spec import META
from mcp_rollcall.demo.methods import Methods


def serve_stdio(kind: str, flaws: frozenset[str]) -> None:
    """Answer one JSON-RPC message a line, until the input ends."""
    if "stdio.stale-cancel" in flaws and kind != "dual":  # a rule of the modern era
        kind = "modern"
    methods = Methods(flaws)
    is_legacy_session = kind not in ("modern", "dual")
    if "stdio.stdout-clean" in flaws:
        print("Listening on stdio...", flush=True)
    for line in sys.stdin:
        message = json.loads(line)
        method = message.get("method")
        params = as_object(message.get("params"))
        if method == UNKNOWN_METHOD and "stdio-crash" in flaws:
            sys.exit(f"KeyError: {method}")
        if method == UNKNOWN_METHOD and "stdio-hang" in flaws:
            continue
        if method == "initialize" and kind == "modern":
            answer = methods.refuse(message["id"], methods.unsupported(params.get("protocolVersion")))
        else:
            if method == "initialize":
                is_legacy_session = True
            claims_modern = kind == "dual" and META + "protocolVersion" in as_object(params.get("_meta"))
            answer = methods.answer(message, modern=claims_modern or not is_legacy_session)
        for reply in answer.messages:
            print(json.dumps(reply), flush=True)
    if "stdio.exits-on-eof" in flaws:
        threading.Event().wait()


if __name__ == "__main__":  # starts faster than the whole command line
    serve_stdio(sys.argv[1], frozenset(sys.argv[2:]))
