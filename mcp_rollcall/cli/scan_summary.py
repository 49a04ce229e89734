"""What `scan`, `regrade` and `demo` say about a finished scan."""

from typing import Any

from mcp_rollcall.cli.terminal import say
from scanner.formats.manifest import Manifest


def say_summary(manifest: Manifest) -> None:
    """Say the scan's status with its reasons, and how many endpoints are in each class of access."""
    summary = manifest["summary"]
    counts = ", ".join(f"{count} {access}" for access, count in summary["access"].items())
    noun = "endpoint" if summary["endpoints"] == 1 else "endpoints"
    say(f"Scan {manifest['status']}: {summary['endpoints']} {noun}" + (f" ({counts})." if counts else "."))
    if opted_out := summary["access_reason"].get("opted_out"):
        say(f"{opted_out} opted out, by robots.txt or by exclusion.")
    for reason in manifest["status_reasons"]:
        say(f"It is {manifest['status']}: {reason}.")
    say_what_crashed(summary)


def say_what_crashed(summary: dict[str, Any]) -> None:
    """Say how many results were lost to exceptions, in mcp-rollcall or in the user's own rules."""
    lost_endpoints = summary["access_reason"].get("scanner_error", 0)
    lost_findings = summary["rule_errors"]
    if lost_endpoints or lost_findings:
        say(f"Bugs of ours cost {lost_endpoints} endpoints (scanner_error) and {lost_findings} findings (error).")
    for rule, count in summary["own_rule_errors"].items():
        if count:
            say(f"Your rule {rule} raised on {count} endpoints, or overran; see its findings with the outcome error.")
