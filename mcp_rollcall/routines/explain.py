"""Why an endpoint got its verdict: the tables say what was published, and raw/ shows the evidence."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from analysis.db.dataset import Dataset
from checks.access.classify import ADVICE, REASONS
from checks.errors import RollcallError
from checks.judging.catalogue import CATALOGUE
from checks.protocol.revisions import HEADLINE, REVISIONS
from checks.traits import traits_of, upgrade_advice
from checks.version import RULESET_VERSION
from mcp_rollcall.routines.evidence import Evidence
from mcp_rollcall.routines.explain_client import explain_client
from mcp_rollcall.routines.who import endpoint_ids
from scanner.formats.scans import Scan, recorded_visit, unfinished_message

MAX_ENDPOINTS = 10
_NEWEST_ROWS = """
SELECT endpoints.* FROM endpoints JOIN scans USING (scan_id) WHERE list_contains($ids, endpoint_id)
QUALIFY row_number() OVER (PARTITION BY endpoint_id ORDER BY started_at DESC, scan_id DESC) = 1
ORDER BY started_at DESC, url
"""
_RULES = """
SELECT rule, meaning, fix, spec_url, depth, own, found.level, outcome, count, message, exchange
FROM rules LEFT JOIN (FROM findings WHERE endpoint_id = $id) AS found USING (scan_id, rule)
"""
_READINESS = {
    "ready": "ready",
    "not_ready": "not ready",
    "ahead": "ahead: it lists only later revisions",
    "unknown": "unknown: a test could not be decided",
}

Row = dict[str, Any]


def explain(who: str, scans: Sequence[Scan], rule: str | None = None, client: str | None = None) -> Iterator[str]:
    """Lines about each endpoint that `who` means, from the newest scan that has it. They hold a server's text."""
    by_id = {scan.id: scan for scan in scans if scan.status != "running"}
    if not by_id:
        raise RollcallError(unfinished_message(scans[-1].folder))
    dataset = Dataset(list(by_id.values()))
    rows = dataset.rows(_NEWEST_ROWS, {"ids": endpoint_ids(dataset, who)})
    if not rows:
        raise RollcallError(f"{who.partition('?')[0]} is listed, but these scans are samples that left it out")
    for index, row in enumerate(rows[:MAX_ENDPOINTS]):
        scan = by_id[row["scan_id"]]
        evidence = Evidence(scan, recorded_visit(scan, row["endpoint_id"], row["raw_file"]))
        rules = {each["rule"]: each for each in Dataset([scan]).rows(_RULES, {"id": row["endpoint_id"]})}
        if rule and rule not in rules:
            close = difflib.get_close_matches(rule, rules, 1)
            hint = f"did you mean {close[0]}?" if close else "`mcp-rollcall rules` lists them"
            raise RollcallError(f"scan {scan.id} was graded by no rule {rule!r}; {hint}")
        if index > 0:
            yield ""
        yield from _heading(scan, row, evidence)
        if rule:
            yield from _finding(rules[rule], evidence)
        if client:
            yield from explain_client(client, scan, row["endpoint_id"], evidence)
        if not (rule or client):
            yield from _access_and_readiness(row, rules, evidence)
    if len(rows) > MAX_ENDPOINTS:
        yield from ("", f"{len(rows) - MAX_ENDPOINTS} more endpoints match; name one by its URL or id.")


def _heading(scan: Scan, row: Row, evidence: Evidence) -> Iterator[str]:
    ruleset = scan.manifest["ruleset_version"]
    yield f"{evidence.scrubber.clean(row['url'])} (endpoint {row['endpoint_id']})"
    status = "void" if scan.is_void else scan.status
    synthetic = "; synthetic data" if scan.manifest.get("synthetic") else ""
    yield f"Probed {row['probed_at']:%Y-%m-%d %H:%M} UTC in scan {scan.id} ({status}{synthetic})."
    if ruleset != RULESET_VERSION:
        yield f"These are the verdicts of ruleset {ruleset}. A regrade may correct some: today's is {RULESET_VERSION}."


def _access_and_readiness(row: Row, rules: dict[str, Row], evidence: Evidence) -> Iterator[str]:
    reason = row["access_reason"]
    yield from ("", f"Access: {row['access']} ({reason}). The endpoint {REASONS[reason].meaning}.")
    yield from _indented(evidence.of_access())
    if reason in ADVICE:
        yield f"  What to try: {ADVICE[reason]}."
    if evidence.seen.harm:
        yield from ("", "The server answered, and then gave only errors.")
        yield from _indented(evidence.of_harm())
    if row["access"] != "open":
        yield from ("", f"Readiness for {HEADLINE}: unknown, since the endpoint is not open.")
    else:
        yield from ("", f"Readiness for {HEADLINE}: {_READINESS[row['readiness']]}.")
        for test in row["blockers"] or REVISIONS[HEADLINE].readiness_tests:
            if rules[test]["outcome"]:
                yield from _finding(rules[test], evidence)
    if withheld := evidence.visit.transcript.withheld:
        yield from ("", "Probes that were withheld:")
        yield from _indented(f"{probe}, because {why}" for probe, why in withheld.items())
    if row["readiness"] == "not_ready" and (advice := upgrade_advice(evidence.seen, traits_of(evidence.seen))):
        yield from ("", f"To become ready: {advice}")
    if others := [id_ for id_, each in rules.items() if each["outcome"] == "fail" and id_ not in row["blockers"]]:
        yield from ("", f"Other rules that failed, each of which --rule explains: {', '.join(sorted(others))}.")


def _finding(finding: Row, evidence: Evidence) -> Iterator[str]:
    """Lines about one rule's outcome, and the exchange that shows it."""
    yield ""
    if finding["outcome"] is None:
        why = "only `check` sends its probes" if finding["depth"] == "full" else "it does not apply to this endpoint"
        yield f"{finding['rule']} has no finding: {why}."
        return
    message = finding["message"]
    if message and finding["count"] > 1:
        message += f" (and {finding['count'] - 1} more)"
    built_in = next((rule for rule in CATALOGUE if rule.id == finding["rule"] and not finding["own"]), None)
    facts = {
        "Passes when": finding["meaning"],
        "Seen": message,
        "Clause": built_in.url_for(evidence.seen.revision) if built_in else finding["spec_url"],
        "Fix": finding["fix"] if finding["outcome"] == "fail" else None,
    }
    yield f"{finding['rule']} ({finding['level']}): {finding['outcome']}"
    yield from _indented(f"{name}: {text}" for name, text in facts.items() if text)
    if finding["exchange"] is not None:
        yield from _indented(evidence.of_exchange(finding["exchange"]))


def _indented(lines: Iterable[str]) -> Iterator[str]:
    return (f"  {line}" for line in lines)
