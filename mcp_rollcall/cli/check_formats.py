"""Renders a check's result as text, Markdown, JUnit XML or a badge."""

import re
from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree

from rich.text import Text

from checks.protocol.revisions import HEADLINE
from checks.util.text import printable
from scanner.check.result import CheckClient, CheckFinding, CheckResult

_LEVELS = ("readiness", "must", "should", "practice")
# readiness: its label and colour
_VERDICTS = {
    "ready": ("READY", "green"),
    "not_ready": ("NOT READY", "red"),
    "unknown": ("READINESS UNKNOWN", "yellow"),
    "ahead": ("AHEAD", "yellow"),
}
_ERAS = {"modern": "modern only", "dual": "dual-era", "legacy": "legacy"}
_TRANSPORTS = {"streamable_http": "Streamable HTTP", "http_sse": "HTTP+SSE", "stdio": "stdio"}
_OUTCOME_LABELS = {"fail": "FAIL", "inconclusive": "UNSURE", "error": "ERROR"}
_CLIENTS_HEADING = "Clients, as far as connecting and listing tools:"
_BADGE_COLOURS = {"green": "#1a7f37", "red": "#c2492f", "yellow": "#6a7480"}


def _headline(result: CheckResult) -> str:
    """What follows the verdict on the first line."""
    subject = f"{'of' if result.readiness == 'ahead' else 'for'} {HEADLINE}"
    if not result.access:
        return f"{subject}: the check did not run"
    if result.access != "open":
        return f"{subject}: {result.access} ({result.access_reason})"
    if result.readiness == "ahead" and not result.findings:
        return f"{subject}: it lists only revisions that this release does not know"
    decided = result.must_passed + result.must_failures
    share = f" ({result.must_passed * 100 // decided}%)" if decided else ""
    era = _ERAS.get(result.era or "", "era unknown")
    return f"{subject}: {era}, {result.must_passed} of {decided} must rules passed{share}"


def _server_facts(result: CheckResult) -> str:
    identity = " ".join(filter(None, (result.server_name, result.server_version)))
    facts = (identity, result.protocol_version, _TRANSPORTS.get(result.transport or ""), result.sdk_family)
    hosting = (result.framework, result.platform, result.edge)
    credentials = "with credentials" if result.authenticated else None
    return ", ".join(filter(None, (*facts, *hosting, credentials)))


def _findings_to_show(result: CheckResult) -> list[CheckFinding]:
    """The findings that need attention: failures first, then by level."""
    shown = [finding for finding in result.findings if finding.outcome in _OUTCOME_LABELS]
    return sorted(shown, key=lambda finding: (finding.outcome != "fail", _LEVELS.index(finding.level)))


def _exchange_reference(exchange: int | None) -> str:
    return "" if exchange is None else f" [exchange {exchange}]"


def _evidence(finding: CheckFinding) -> str:
    more = f" (and {finding.count - 1} more)" if finding.count > 1 else ""
    return f"{finding.message}{more}{_exchange_reference(finding.exchange)}"


def _totals(result: CheckResult) -> str:
    counts = Counter(finding.outcome for finding in result.findings)
    words = {
        "pass": "passed",
        "fail": "failed",
        "inconclusive": "inconclusive",
        "not_probed": "not probed",
        "error": "crashed",
    }
    return ", ".join(f"{counts[outcome]} {word}" for outcome, word in words.items() if counts[outcome])


def _why_not_probed(result: CheckResult) -> str:
    a_rule_crashed = any(finding.outcome == "error" for finding in result.findings)
    if result.error and result.access == "open" and not a_rule_crashed:
        return "the check broke off"
    if result.withheld:
        return "see below"
    if result.depth == "full":
        return "--call-tools and --trigger send more"
    return "--depth full sends more"


def _withheld_note(result: CheckResult) -> str:
    why = "; ".join(dict.fromkeys(result.withheld.values()))
    return (
        f"Each of these probes was withheld, because {why}: {', '.join(result.withheld)}. "
        "If the server is yours and you can restart it, --allow-risky-probes sends them."
    )


def _client_outcome(client: CheckClient) -> str:
    if client.basis == "documented" and client.outcome != "unknown":
        return "within its documented limits" if client.outcome == "works" else "breaks a documented limit"
    if client.outcome == "loses_tools" and client.tools_lost:
        return f"loses {client.tools_lost} {'tool' if client.tools_lost == 1 else 'tools'}"
    return client.outcome.replace("_", " ")


def _client_evidence(client: CheckClient) -> str:
    """What goes wrong, and the fix."""
    seen = (client.message or client.meaning or "").removesuffix(".")
    exchange = _exchange_reference(client.exchange)
    source = f" {client.source}" if client.basis == "documented" and client.outcome != "unknown" else ""
    return f"{seen}{exchange}. Fix: {client.fix}{source}"


def _client_line(client: CheckClient, width: int) -> Text:
    if client.outcome == "works":
        colour = "green"
    elif client.fails_run:
        colour = "red"
    else:
        colour = "yellow"
    line = Text.assemble(f"  {client.client:{width}}  ", (_client_outcome(client), colour))
    if client.cause:
        line.append(f" ({client.cause}): {printable(_client_evidence(client))}")
    return line


def text_lines(result: CheckResult) -> Iterator[Text]:
    """The result as coloured lines. All but the server's own text is ASCII, so it reads the same on any terminal."""
    verdict, colour = _VERDICTS[result.readiness]
    yield Text.assemble((verdict, f"bold {colour}"), " ", _headline(result))
    facts = _server_facts(result)
    yield Text(printable(f"{result.target} ({facts})" if facts else result.target), "dim")
    for finding in _findings_to_show(result):
        style = "red" if finding.fails_run or finding.rule in result.blockers else "yellow"
        yield Text()
        yield Text.assemble((_OUTCOME_LABELS[finding.outcome], f"bold {style}"), f" {finding.rule} ({finding.level})")
        yield Text("  " + printable(_evidence(finding)))
        if finding.outcome == "fail":
            yield Text("  Fix: " + printable(finding.fix))
        if finding.spec_url:
            yield Text("  " + printable(finding.spec_url), "dim")
    if result.upgrade:
        yield Text()
        yield Text.assemble(("To become ready: ", "bold"), result.upgrade)
    if result.findings:
        yield Text()
        yield Text(f"Rules: {_totals(result)}.")
    if unprobed := [finding.rule for finding in result.findings if finding.outcome == "not_probed"]:
        yield Text(f"Not probed ({_why_not_probed(result)}): {', '.join(unprobed)}", "dim")
    if result.withheld:
        yield Text(_withheld_note(result), "yellow")
    if result.clients:
        yield Text()
        yield Text(_CLIENTS_HEADING)
        width = max(len(client.client) for client in result.clients)
        yield from (_client_line(client, width) for client in result.clients)


def as_plain_text(result: CheckResult) -> str:
    lines = [line.plain for line in text_lines(result)]
    if result.error:
        lines.append(f"error: {printable(result.error)}")
    return "\n".join(lines)


def _code(text: str) -> str:
    """A code span, in which nothing that a server wrote is markup or a link."""
    text = printable(text)
    fence = "`" * (max(map(len, re.findall(r"`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}"


def as_markdown(result: CheckResult) -> str:
    blocks = [f"## {_VERDICTS[result.readiness][0]} {_headline(result)}"]
    blocks.append(" ".join(map(_code, filter(None, (result.target, _server_facts(result))))))
    if result.error:
        blocks.append(f"**No verdict:** {_code(result.error)}")
    blocks += map(_finding_item, _findings_to_show(result))
    if result.upgrade:
        blocks.append(f"**To become ready:** {result.upgrade}")
    if result.withheld:
        blocks.append(_withheld_note(result))
    if result.findings:
        blocks.append(f"Rules: {_totals(result)}.")
    if result.clients:
        blocks += [_CLIENTS_HEADING, "\n".join(map(_client_item, result.clients))]
    return "\n\n".join(blocks)


def _finding_item(finding: CheckFinding) -> str:
    name = f"[{finding.rule}]({finding.spec_url})" if finding.spec_url else finding.rule
    item = f"- **{_OUTCOME_LABELS[finding.outcome]}** {name} ({finding.level})\n  - {_code(_evidence(finding))}"
    if finding.outcome == "fail":
        item += f"\n  - Fix: {_code(finding.fix)}"
    return item


def _client_item(client: CheckClient) -> str:
    why = f" (`{client.cause}`): {_code(_client_evidence(client))}" if client.cause else ""
    return f"- `{client.client}`: {_client_outcome(client)}{why}"


def _junit_tag(case: CheckFinding | CheckClient) -> str | None:
    """The element that marks a case as not passed, or None if it passed."""
    if case.fails_run:
        return "failure"
    if case.outcome in ("pass", "works"):
        return None
    return "error" if case.outcome == "error" else "skipped"


def as_junit(result: CheckResult) -> str:
    """The result as JUnit XML. A case fails exactly when it fails the run, so the file and the exit code agree."""
    suite = ElementTree.Element("testsuite", name=printable(result.target))

    def add_case(group: str, name: str, tag: str | None, message: str, body: str = "") -> None:
        element = ElementTree.SubElement(suite, "testcase", classname=group, name=name)
        if tag:
            ElementTree.SubElement(element, tag, message=printable(message)).text = printable(body)

    for finding in result.findings:
        tag = _junit_tag(finding)
        message = f"{finding.outcome} ({finding.level}): {_evidence(finding)}"
        add_case(finding.rule.partition(".")[0], finding.rule, tag, message, f"{finding.fix} {finding.spec_url or ''}")
    for client in result.clients:
        tag = _junit_tag(client)
        add_case("clients", client.client, tag, f"{_client_outcome(client)} ({client.cause})", _client_evidence(client))
    is_explained = any(each.fails_run for each in result.findings) or any(each.fails_run for each in result.clients)
    if result.error:
        add_case("run", "run", "error", result.error)
    elif result.exit_code and not is_explained:
        add_case("run", "readiness", "failure", f"readiness is {result.readiness}")
    for count, path in (
        ("tests", "testcase"),
        ("failures", "*/failure"),
        ("errors", "*/error"),
        ("skipped", "*/skipped"),
    ):
        suite.set(count, str(len(suite.findall(path))))
    suites = ElementTree.Element("testsuites", suite.attrib | {"name": "mcp-rollcall"})
    suites.append(suite)
    ElementTree.indent(suites)
    return str(ElementTree.tostring(suites, encoding="us-ascii", xml_declaration=True), "ascii")


def as_badge(result: CheckResult) -> str:
    label = f"MCP {HEADLINE}"
    verdict = result.readiness.replace("_", " ")
    colour = _BADGE_COLOURS[_VERDICTS[result.readiness][1]]
    left = 104  # the widths of its two halves, in pixels
    right = 7 * len(verdict) + 12
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{left + right}" height="20" role="img" '
        f'aria-label="{label}: {verdict}">'
        f'<rect width="{left}" height="20" fill="#444"/><rect x="{left}" width="{right}" height="20" fill="{colour}"/>'
        '<g fill="#fff" font-family="Verdana,DejaVu Sans,sans-serif" font-size="11" text-anchor="middle">'
        f'<text x="{left / 2}" y="14">{label}</text><text x="{left + right / 2}" y="14">{verdict}</text></g></svg>'
    )


RENDERERS = {
    "text": as_plain_text,
    "json": CheckResult.to_json,
    "markdown": as_markdown,
    "junit": as_junit,
    "badge": as_badge,
}
