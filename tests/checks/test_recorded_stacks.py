"""Other people's stacks, replayed from tests/recorded, with their verdicts pinned for both `scan` and `check`."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from mcp_rollcall.demo.loopback import LoopbackServer
from scanner.check.run import Check, run_check
from tests.recorded.replay import FOLDER, Replay, load
from tests.recorded.stacks import STACKS
from tests.support.scanning import outcomes, scan
from tests.support.world import World

pytestmark = pytest.mark.slow

MODERN = "2026-07-28"
NOV = "2025-11-25"
JUN = "2025-06-18"
MAR = "2025-03-26"

# The must failures, each a true one by its rule's clause.
ORIGIN = "origin.validated"  # a foreign Origin is served
BASE64 = "header.name-base64"  # an encoded Mcp-Name is compared without being decoded
RAW = "header.invalid-characters"  # an Mcp-Name that should have been encoded is taken as it is
OLD_HEADER = "version.legacy-header-mismatch"  # a legacy version header on a modern body is not refused as a mismatch
CLIENT = "meta.client-info-optional"  # a request without clientInfo is refused
ID = "rpc.id-echo"  # the refusal of a readable request has the id null
META = "meta.required-fields"  # missing client capabilities draw -32021, or -32602 under 200, not 400 with -32602
NO_METHOD = "header.method-required"  # a missing Mcp-Method draws -32600, not -32020
NO_NAME = "header.name-validated"  # and so does a missing Mcp-Name
TTL = "cache.ttl"  # the discover result has no ttlMs
SCOPE = "cache.scope"  # nor a cacheScope
KEY = "meta.key-format"  # `_fastmcp` does not start with a letter or digit
ACCEPTED = "http.notification-202"  # the 202 has a body
VERSION = "legacy.version-header"  # a version that it does not support is served
ENDED = "legacy.session-ended-404"  # a deleted session is served
GET = "legacy.get-stream"  # a GET for an event stream draws neither one nor 405

# stack: protocol version, SDK, framework, must failures in a census, and those that only full depth finds
VERDICTS = {
    "go-sdk.stateless": (MODERN, "go-sdk", None, [], [BASE64, RAW]),
    "go-sdk.sse": (NOV, "go-sdk", None, [], []),
    "k8s.stateful": (NOV, "go-sdk", None, [ORIGIN], []),
    "k8s.stateless": (MODERN, "go-sdk", None, [ORIGIN], [BASE64, RAW]),
    "mcp-go.stateless": (MODERN, "mcp-go-1", None, [META], [RAW]),
    "mcp-go.stateful": (MODERN, "mcp-go-1", None, [META], [RAW]),
    "mcp-go.sse": (NOV, "mcp-go", None, [], []),
    "mcp-go0.stateless": (NOV, "mcp-go", None, [VERSION], []),
    "mcp-go0.stateful": (NOV, "mcp-go", None, [], [VERSION, ENDED]),
    "csharp1.stateful": (NOV, "csharp", None, [ORIGIN], []),
    "csharp1.sse": (NOV, "csharp", None, [], [ORIGIN]),
    "csharp2.stateless": (MODERN, "csharp-2", None, [ORIGIN, NO_METHOD, ID], [NO_NAME]),
    "rmcp.stateless": (JUN, "rust", None, [ORIGIN], []),
    "toolbox.stateless": (MODERN, None, "toolbox", [ORIGIN, TTL, SCOPE], [BASE64, RAW, OLD_HEADER, CLIENT]),
    "toolbox.sse": (NOV, None, "toolbox", [], [ORIGIN]),
    "mcp19.stateless": (MAR, "python-1", None, [ORIGIN], []),
    "mcp19.stateful": (MAR, "python-1", None, [ORIGIN], []),
    "mcp19.sse": (MAR, "python-1", None, [], [ORIGIN]),
    "mcp2.sse": (NOV, "python-2", None, [], []),
    "fastmcp2.stateful": (NOV, "fastmcp-legacy", "fastmcp", [ORIGIN, KEY], []),
    "fastmcp3.stateless": (NOV, "fastmcp-legacy", "fastmcp", [ORIGIN], []),
    "fastmcp3.stateful": (NOV, "fastmcp-legacy", "fastmcp", [ORIGIN], []),
    "fastmcp3.sse": (NOV, "fastmcp-legacy", "fastmcp", [], [ORIGIN]),
    "fastmcp4.stateless": (MODERN, "fastmcp-4", "fastmcp", [ORIGIN], [OLD_HEADER]),
    "fastmcp4.stateful": (MODERN, "fastmcp-4", "fastmcp", [ORIGIN], [OLD_HEADER]),
    "fastmcp4.sse": (NOV, "fastmcp-4", "fastmcp", [], [ORIGIN]),
    "fastapi-mcp.stateful": (NOV, "python-1", "fastapi-mcp", [ORIGIN], []),
    "fastapi-mcp.sse": (NOV, "python-1", "fastapi-mcp", [], [ORIGIN]),
    "django.stateless": (NOV, "python-1", "django-mcp-server", [ORIGIN], [GET]),
    "django.stateful": (NOV, "python-1", "django-mcp-server", [ORIGIN], [GET]),
    "gradio.stateless": (NOV, "python-1", "gradio", [ORIGIN], []),
    "gradio.sse": (NOV, "python-1", "gradio", [], [ORIGIN]),
    "ts-old.guarded": (MAR, "typescript-1", None, [ORIGIN], []),
    "ts2.stateful": (NOV, "typescript-2", None, [ORIGIN], []),
    "fastmcp-ts.stateless": (NOV, "typescript-1", "fastmcp-typescript", [ORIGIN], []),
    "fastmcp-ts.stateful": (NOV, "typescript-1", "fastmcp-typescript", [ORIGIN], []),
    "fastmcp-ts.sse": (NOV, "typescript-1", None, [], [ORIGIN]),
    "hono.stateless": (NOV, "typescript-1", "hono-mcp", [ORIGIN, ACCEPTED], []),
    "hono.stateful": (NOV, "typescript-1", "hono-mcp", [ORIGIN, ACCEPTED], []),
    "supergateway.stateless": (NOV, "typescript-1", "supergateway", [ORIGIN], []),
    "supergateway.stateful": (NOV, "typescript-1", "supergateway", [ORIGIN], []),
    "supergateway.modern": (MODERN, "typescript-2", None, [ORIGIN], []),
    "supergateway.sse": (NOV, "typescript-1", None, [], [ORIGIN]),
    "tmcp119.stateful": (JUN, "tmcp", None, [ORIGIN], [VERSION, ENDED]),
    "tmcp120.stateful": (MODERN, "tmcp", None, [ORIGIN, META], []),
    "tmcp120.sse": (JUN, "tmcp", None, [], []),
    "mcp-lite.stateless": (JUN, "mcp-lite", None, [ORIGIN], []),
    "mcp-lite.stateful": (JUN, "mcp-lite", None, [ORIGIN], [ENDED]),
}
RECORD_AGAIN = "the plan asks something new: record again, as tests/recorded/README.md says"


def facts(stack):
    version, sdk, framework, _, _ = VERDICTS[stack]
    return {
        "access": "open",
        "transport": "http_sse" if stack.endswith(".sse") else "streamable_http",
        "era": "dual" if version == MODERN else "legacy",
        "readiness": "ready" if version == MODERN else "not_ready",
        "protocol_version": version,
        "sdk_family": sdk,
        "framework": framework,
        "platform": None,
        "edge": None,
    }


def check(stack, recording=None, **options):
    replay = Replay(recording or load(stack))
    with LoopbackServer(replay) as listener:
        checked = run_check(Check(f"http://127.0.0.1:{listener.port}{STACKS[stack][1]}", timeout=30, **options))
    assert not listener.crashes
    assert not replay.unrecorded, RECORD_AGAIN
    return checked


@pytest.fixture(scope="module")
def scanned(tmp_path_factory):
    replays = {stack: Replay(load(stack)) for stack in VERDICTS}
    with World() as world:
        hosts = {stack: world.add(stack, replay, whole_host=True) for stack, replay in replays.items()}
        urls = {stack: url.removesuffix("/mcp") + STACKS[stack][1] for stack, url in hosts.items()}
        return scan(tmp_path_factory.mktemp("stacks"), urls.values(), timeout=30.0), urls, replays


@pytest.fixture(scope="module")
def checked():
    """All at once, since a check mostly waits for silence."""
    with ThreadPoolExecutor(8) as pool:
        checks = {stack: pool.submit(check, stack) for stack in VERDICTS}
    return lambda stack: checks[stack].result()


def test_every_stack_is_recorded_and_pinned():
    assert {path.name.removesuffix(".json.gz") for path in FOLDER.iterdir()} == STACKS.keys() == VERDICTS.keys()


@pytest.mark.parametrize("stack", VERDICTS)
def test_scan_gives_the_pinned_verdict(stack, scanned):
    found, urls, replays = scanned
    assert not replays[stack].unrecorded, RECORD_AGAIN
    found.assert_row(urls[stack], **facts(stack))
    assert found.rows[urls[stack]]["tool_count"] > 0
    assert found.failures(urls[stack], "must") == set(VERDICTS[stack][3])


@pytest.mark.parametrize("stack", VERDICTS)
def test_check_gives_the_pinned_verdict(stack, checked):
    result = checked(stack)
    (*_, in_census, only_in_full) = VERDICTS[stack]
    assert {name: getattr(result, name) for name in facts(stack)} == facts(stack)
    assert outcomes(result, "fail", "must") == {*in_census, *only_in_full}
    assert not outcomes(result, "error")
    assert result.exit_code == (1 if in_census or only_in_full else 0)
    assert bool(result.upgrade) == (result.readiness == "not_ready")


@pytest.mark.parametrize(
    "stack, said, unsaid",
    [
        ("csharp1.sse", "`ModelContextProtocol`", "@modelcontextprotocol"),
        ("tmcp119.stateful", "from 1.20", "@modelcontextprotocol"),
        ("gradio.stateless", "Do not upgrade `mcp` by itself: Gradio", "Upgrade the Python package"),
        ("fastapi-mcp.sse", "Do not upgrade `mcp` by itself: fastapi-mcp", "Upgrade the Python package"),
        ("django.stateless", "Do not upgrade `mcp` by itself: django-mcp-server", "Upgrade the Python package"),
        ("mcp19.stateful", "cannot always be told", "Do not"),
        ("fastmcp-ts.sse", "cannot always be told", "Do not"),
        ("fastmcp3.stateful", "Upgrade `fastmcp`", "Upgrade the Python package"),
        ("fastmcp4.sse", "Streamable HTTP", "Upgrade"),
        ("k8s.stateful", "`Stateless: true`", "from 1.7"),
        ("supergateway.stateful", "the stdio server behind it", "Move from"),
    ],
)
def test_the_upgrade_advice_has_the_words_for_its_stack_and_not_anothers(stack, said, unsaid, checked):
    assert said in checked(stack).upgrade and unsaid not in checked(stack).upgrade


def outcome(result, rule):
    return next(finding.outcome for finding in result.findings if finding.rule == rule)


def fragile(*triggers):
    """supergateway over HTTP+SSE, which ends a session as it really does, but after requests of our choosing."""
    recording = load("supergateway.sse")
    fatal = [reply for asked, reply in recording["replies"].items() if any(part in asked for part in triggers)]
    assert fatal
    for reply in fatal:
        reply["ends"] = True
    return recording


@pytest.mark.parametrize("trigger", ["notifications/cancelled", '"Origin": "null"'])
def test_a_probe_that_ends_the_session_does_not_spoil_the_next(trigger, checked):
    result = check("supergateway.sse", fragile(trigger))
    assert [each["probe"] for each in result.exchanges].count("get") > 1
    assert (result.exit_code, outcomes(result, "fail", "must")) == (1, {ORIGIN})
    assert result.must_passed == checked("supergateway.sse").must_passed


def test_a_session_that_cannot_be_kept_never_passes():
    result = check("supergateway.sse", fragile("tools/list", "notifications/initialized"))
    assert outcome(result, ORIGIN) == "inconclusive"
    assert result.exit_code == 2 and "could not be tried" in result.error


def test_an_http_sse_endpoint_that_also_takes_a_handshake_by_post_keeps_its_tools(scanned, checked):
    found, urls, _ = scanned
    assert found.rows[urls["toolbox.sse"]]["tool_count"] == checked("toolbox.sse").tool_count == 2


def test_a_gateway_that_refuses_the_method_is_asked_about_the_version(scanned, checked):
    found, urls, _ = scanned
    stack = "supergateway.stateless"
    assert found.findings(urls[stack])[VERSION]["outcome"] == outcome(checked(stack), VERSION) == "pass"


def test_a_server_with_tools_alone_shows_that_it_checks_names(checked):
    result = checked("tmcp120.stateful")
    assert outcome(result, NO_NAME) == "pass"
    (encoded,) = (each["wire"] for each in result.exchanges if each["probe"] == "name-base64")
    assert any(line.startswith("> Mcp-Name: =?base64?bWNw") for line in encoded)
