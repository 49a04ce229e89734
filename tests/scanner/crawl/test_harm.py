"""Harm that no record of a fragile stack foresaw is noticed, shown and not repeated."""

import pytest

from mcp_rollcall.demo.loopback import as_page
from mcp_rollcall.routines.audit import audit
from scanner.formats.records import read_records
from scanner.formats.scans import find_scans
from tests.support.handlers import HANG_UP, on, server
from tests.support.scanning import scan
from tests.support.world import World


def has_foreign_origin(request):
    return "origin" in request.headers


def is_discover(request):
    return request.method == "server/discover"


class CrashingServer:
    """Answers only errors once it has had the fatal request, or for `down_for` requests if it is then restarted."""

    def __init__(self, is_fatal, kind="legacy", last_reply=None, down_for=1_000):
        self.is_fatal = is_fatal
        self.inner = server(kind)
        self.last_reply = last_reply
        self.down_for = down_for
        self.crashes = 0
        self.errors_left = 0

    def __call__(self, request):
        if self.errors_left:
            self.errors_left -= 1
            return as_page(500)
        if self.is_fatal(request):
            self.crashes += 1
            self.errors_left = self.down_for
            return self.last_reply or self.inner(request)
        return self.inner(request)


SERVERS = {  # each with the probe that it is flagged for
    "answers-then-dies": (CrashingServer(is_discover), "discover"),
    "dies-unanswered": (CrashingServer(is_discover, "stateful", as_page(500)), "discover"),
    "hangs-up": (CrashingServer(has_foreign_origin, last_reply=HANG_UP), "origin"),
    "modern": (CrashingServer(lambda request: "cursor" in str(request.message), "modern", HANG_UP), "bad-cursor"),
    "dies-of-a-list": (CrashingServer(lambda request: request.method == "prompts/list", "sse"), "prompts"),
    "dies-of-delete": (CrashingServer(lambda request: request.verb == "DELETE", "stateful"), "delete"),
    "restarted": (CrashingServer(has_foreign_origin, last_reply=HANG_UP, down_for=4), None),
    "one-error": (on("server/discover", as_page(500)), None),
    "last-request-fails": (on("ping", as_page(500)), None),
    "down-all-along": (lambda _: as_page(500), None),
}


@pytest.fixture(scope="module")
def scenario(tmp_path_factory):
    """One scan of SERVERS, and their URLs."""
    with World() as world:
        urls = {name: world.add(name, handler, whole_host=True) for name, (handler, _) in SERVERS.items()}
        return scan(tmp_path_factory.mktemp("harm"), urls.values(), timeout=1.0), urls


@pytest.mark.parametrize("name", SERVERS)
def test_a_server_is_flagged_with_the_request_that_its_errors_followed(scenario, name):
    scanned, urls = scenario
    access = "unreachable" if name == "down-all-along" else "open"
    scanned.assert_row(urls[name], access=access, failed_after=SERVERS[name][1])


def test_the_first_visit_stays_the_record_of_a_server_that_is_still_down(scenario):
    scanned, urls = scenario
    lines = [line for line in read_records(scanned.folder / "raw/visits") if line["url"] == urls["answers-then-dies"]]
    (final,) = (line for line in lines if line["final"])
    assert [(each["probe"], each["status"]) for each in final["exchanges"][:2]] == [
        ("initialize", 200),
        ("discover", 400),
    ]
    assert final["attempt"] == 2 and final["exchanges"][-1]["probe"] == "recheck"


def test_the_later_try_does_not_crash_a_restarted_server_again(scenario):
    scanned, urls = scenario
    assert SERVERS["restarted"][0].crashes == 1
    scanned.assert_row(urls["restarted"], attempts=2, tool_count=4)
    finding = scanned.findings(urls["restarted"])["origin.validated"]
    assert finding["outcome"] == "not_probed" and "gave only errors after it" in finding["message"]


def test_audit_lists_them_with_their_evidence(scenario):
    scanned, urls = scenario
    text = "\n".join(audit(*find_scans([scanned.folder]), each=0, seed=0))
    assert "== Answered, and then gave only errors: 6 endpoints" in text
    assert f"{urls['hangs-up']} (endpoint" in text and "After the probe origin." in text
    assert "halted_probes" not in scanned.manifest


def test_a_probe_that_unrelated_servers_die_after_is_no_longer_sent(world, tmp_path, caplog):
    servers = [CrashingServer(has_foreign_origin, last_reply=HANG_UP) for _ in range(12)]
    urls = [world.add(f"host{place}", each) for place, each in enumerate(servers)]
    scanned = scan(tmp_path, urls, timeout=1.0, concurrency=1)
    assert sum(each.crashes for each in servers) == 3
    assert scanned.manifest["halted_probes"] == {"origin": "servers in 3 domains gave only errors after it"}
    assert scanned.manifest["status"] == "complete" and "The probe origin is no longer sent" in caplog.text
    for url, each in zip(urls, servers, strict=True):
        scanned.assert_row(url, access="open", readiness="not_ready", failed_after="origin" if each.crashes else None)
        assert each.crashes or "servers in 3 domains" in scanned.findings(url)["origin.validated"]["message"]


def test_modern_servers_are_still_ready_when_discover_is_halted(world, tmp_path):
    servers = [CrashingServer(is_discover) for _ in range(8)]
    urls = [world.add(f"host{place}", each, path=f"/{n}") for place, each in enumerate(servers) for n in range(2)]
    modern = [world.add(kind, server(kind)) for kind in ("modern", "dual")]
    scanned = scan(tmp_path, [*urls, *modern], timeout=1.0, concurrency=1)
    assert sum(each.crashes for each in servers) == 3 and "discover" in scanned.manifest["halted_probes"]
    for url in modern:
        scanned.assert_row(url, readiness="ready")


def test_a_scan_that_had_to_halt_a_readiness_test_is_suspect(world, tmp_path):
    def is_mismatched(request):
        return request.headers.get("mcp-method") not in (None, request.method)

    urls = [world.add(f"host{place}", CrashingServer(is_mismatched, "modern", HANG_UP)) for place in range(5)]
    manifest = scan(tmp_path, urls, timeout=1.0, concurrency=1).manifest
    assert manifest["status"] == "suspect" and "method-mismatch" in manifest["status_reasons"][0]


@pytest.mark.slow
def test_servers_of_one_domain_halt_nothing(world, tmp_path):
    servers = [CrashingServer(has_foreign_origin, last_reply=HANG_UP) for _ in range(4)]
    urls = [world.add(f"tenant{place}.one.localhost", each) for place, each in enumerate(servers)]
    assert "halted_probes" not in scan(tmp_path, urls, timeout=1.0, concurrency=1).manifest
    assert all(each.crashes for each in servers)
