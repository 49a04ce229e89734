"""Servers built on the official SDKs, with their verdicts pinned."""

import pytest

from checks.plan.scope import Trigger
from scanner.check.run import Check, run_check
from tests.support.real_servers import running, still_serves
from tests.support.scanning import outcomes, scan

SITE = "https://modelcontextprotocol.io/specification"
SPEC = f"{SITE}/2026-07-28/basic/transports/streamable-http"
# The only must failures, each with the clause that makes it a true one.
ORIGIN = {"origin.validated": f"{SPEC}#security--endpoint"}  # these wirings install no Origin guard
OLD_ORIGIN = {"origin.validated": f"{SITE}/2025-11-25/basic/transports#security-warning"}
OLD_HEADER = {"version.legacy-header-mismatch": f"{SPEC}#protocol-version-header"}  # the header alone picks the era
VERSION = {"version.unsupported": f"{SPEC}#protocol-version-header"}  # only a process's first request is checked
SCENARIOS = {"client.sampling", "client.elicitation"}

# family, wiring: era, requests in a census, must failures at full depth, scenarios that work
SERVERS = {
    ("python-2", "default"): ("dual", 18, OLD_HEADER, SCENARIOS),
    ("python-2", "stateless"): ("dual", 17, OLD_HEADER, SCENARIOS),
    ("python-2", "stdio"): ("dual", None, {}, SCENARIOS),
    ("python-1", "stateful"): ("legacy", 12, {}, SCENARIOS),  # its refusal of discover brings a second session
    ("python-1", "stateless"): ("legacy", 9, {}, None),
    ("python-1", "sse"): ("legacy", 8, {}, SCENARIOS),
    ("python-1", "stdio"): ("legacy", None, {}, SCENARIOS),
    ("typescript-1", "stateful"): ("legacy", 10, OLD_ORIGIN, SCENARIOS),
    ("typescript-1", "stateless"): ("legacy", 8, OLD_ORIGIN, None),
    ("typescript-1", "sse"): ("legacy", 8, OLD_ORIGIN, SCENARIOS),
    ("typescript-1", "stdio"): ("legacy", None, {}, SCENARIOS),
    ("typescript-2", "default"): ("dual", 17, ORIGIN, set()),  # its tools ask in the old way, which never arrives
    ("typescript-2", "modern"): ("modern", 18, {}, set()),
    ("typescript-2", "stdio"): ("dual", None, VERSION, set()),
}


def marks_of(family, wiring):
    if family != "python-2":
        return [pytest.mark.needs_extra_software]
    return [] if wiring == "default" else [pytest.mark.slow]


@pytest.mark.parametrize("family, wiring", [pytest.param(*key, marks=marks_of(*key)) for key in SERVERS])
def test_a_real_server_gets_its_pinned_verdicts(family, wiring, tmp_path):
    era, requests, musts, scenarios = SERVERS[family, wiring]
    readiness, version = ("not_ready", "2025-11-25") if era == "legacy" else ("ready", "2026-07-28")
    tool_log = tmp_path / "tools-run"
    with running(family, wiring, tool_log) as target:
        if requests:
            scanned = scan(tmp_path, [target], timeout=20.0)
            transport = "http_sse" if wiring == "sse" else "streamable_http"
            scanned.assert_row(target, access="open", era=era, readiness=readiness, protocol_version=version)
            scanned.assert_row(target, transport=transport, sdk_family=family, tool_count=4, request_count=requests)
            assert scanned.failures(target, "must") == (set() if wiring == "sse" else musts.keys() - OLD_HEADER.keys())

        checked = run_check(Check(target, timeout=20))
        assert (checked.era, checked.readiness, checked.protocol_version) == (era, readiness, version)
        assert {f.rule: f.spec_url for f in checked.findings if (f.level, f.outcome) == ("must", "fail")} == musts
        unsure = {"rpc.standard-codes"} if family == "typescript-1" else set()  # a nameless call draws -32603
        assert outcomes(checked, "error") | outcomes(checked, "inconclusive") <= unsure
        assert not tool_log.exists()
        assert wiring == "stdio" or still_serves(target)

        if scenarios is not None:  # a stateless legacy server cannot match an answer to its question
            triggers = [Trigger("sampling", "summarise"), Trigger("elicitation", "confirm")]
            only = ["client", "tools.validates-input"]
            called = run_check(Check(target, timeout=20, call_tools="all", triggers=triggers, only=only))
            assert outcomes(called, "pass") == scenarios | {"tools.validates-input"}
            if scenarios:
                assert tool_log.read_text().split() == ["summarise", "confirm"]
            else:
                assert not tool_log.exists()


@pytest.mark.slow
def test_the_sdks_bearer_wall_needs_credentials_and_has_its_metadata(tmp_path):
    with running("python-2", "auth", tmp_path / "tools-run") as url:
        scanned = scan(tmp_path, [url], timeout=20.0)
    scanned.assert_row(url, access="auth_required", resource_metadata=True, resource_match="exact", must_failures=0)
    scanned.assert_row(url, era=None, readiness="unknown")
