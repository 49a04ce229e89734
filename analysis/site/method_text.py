"""How a scan was made, in words. The site and the export both say it."""

from typing import Any

from analysis.site.words import count
from checks.protocol.revisions import JULY_TESTS, REVISIONS


def pilot_caveat(options: dict[str, Any]) -> str:
    """What a pilot took, and what follows from that, as the end of a sentence about it."""
    most = count(options["per_host"], "endpoint")
    return f"took at most {most} of each host, so its shares are no estimate of the whole"


def method(scan: dict[str, Any], revision: str) -> list[str]:
    """The paragraphs that say how a scan was made."""
    options = scan["options"]
    started = scan["started_at"][:16].replace("T", " ")
    finished = scan["finished_at"][:16].replace("T", " ")
    pace = f"at most {options['host_rate']:g} a second" if options["host_rate"] else "with no limit on the rate"
    if "per_host" in options:
        sampling = f"This pilot {pilot_caveat(options)}."
    elif options["sample"]:
        sampling = f"Endpoints were drawn at random with seed {options['seed']}; intervals are 95% Wilson intervals."
    else:
        sampling = "Every endpoint was included, so there is no sampling error; bounds count the undecided each way."
    tests = (
        f"three tests: server/discover lists {revision}; a request with no handshake or session is served; and a "
        "mismatched Mcp-Method header draws HTTP 400 with the error -32020"
    )
    if REVISIONS[revision].readiness_tests != JULY_TESTS:
        tests = f"the rules {', '.join(REVISIONS[revision].readiness_tests)} in {revision}"
    return [
        f"An open endpoint is ready if it passes {tests}. It is not ready if it fails one, or speaks only the older "
        "protocol, which is no violation of the specification.",
        "Each endpoint was probed from one place, read-only and without credentials: "
        f"one request at a time to a host, {pace}, "
        f"with a time-out of {options['timeout']:g} s and one later try if it was unreachable. "
        f"No tool was called. {sampling}",
        f"Scan {scan['scan_id']} ran from {started} to {finished} UTC at depth "
        f"{options['depth']}, "
        f"with mcp-rollcall {scan['tool_version']}, plan {scan['plan_version']} and ruleset {scan['ruleset_version']}.",
    ]
