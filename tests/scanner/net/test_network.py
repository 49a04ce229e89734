"""TLS, IPv6, names and proxies, and telling our own outage from theirs."""

import errno
import resource
import socket
import ssl
import threading
import time
from http.client import parse_headers

import pytest
import trustme

from checks.observation.transcript import Depth, Peer
from checks.plan import sequence
from mcp_rollcall.demo.loopback import LoopbackServer, Response
from scanner.check.run import Check, run_check
from scanner.formats.records import read_records
from scanner.formats.visits import from_record
from tests.support.command import FAST, cli
from tests.support.handlers import on, redirect_to, server
from tests.support.outages import Proxy
from tests.support.scanning import CONTACT, Scanned, scan, target_file
from tests.support.world import OFF_LIMITS, World


@pytest.fixture
def names(monkeypatch):
    """A resolver for invented names. It knows loopback addresses only, and asks nobody."""
    real = socket.getaddrinfo

    class Names(dict):
        is_down = False
        asked = ()

    def look_up(host, *arguments, **options):
        name = str(host).removesuffix(".")
        if not name.endswith(".net"):
            return real(host, *arguments, **options)
        table.asked += (name,)
        if name == host and name not in table:  # a wildcard search domain
            return [(0, 0, 0, "stranger.search.net", ("127.0.0.1", 0))]
        if table.is_down or name not in table:
            raise socket.gaierror(socket.EAI_AGAIN if table.is_down else socket.EAI_NONAME, "No such name")
        canonical = f"Edge.{name}" if options.get("flags") == socket.AI_CANONNAME else ""
        return [(0, 0, 0, canonical, (address, 0)) for address in table[name]]

    table = Names()
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return table


def test_a_certificate_must_be_trusted_and_name_its_host(tmp_path):
    authority = trustme.CA()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("good.localhost", "proxied.localhost").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    with World(tls=context) as world:
        good = world.add("good", server("dual"))
        misnamed = world.add("misnamed", server())
        world.add("proxied", server(), "/mcp/")
        behind_proxy = world.add("proxied", redirect_to("http://proxied.localhost/mcp/"))
        scanned = scan(tmp_path, [good, misnamed, behind_proxy], ca_file=tmp_path / "ca.pem")
        untrusted = run_check(Check(good))
        insecure = run_check(Check(good, insecure=True))
    scanned.assert_row(good, readiness="ready", https=True)
    scanned.assert_row(misnamed, access="unreachable", access_reason="tls")
    scanned.assert_row(behind_proxy, access="open", redirect_downgrade=True)
    assert (untrusted.access_reason, untrusted.exit_code, insecure.readiness) == ("tls", 2, "ready")


def test_names_are_resolved_once_checked_and_pinned(world, names, tmp_path):
    names.update({"a.net": ["127.0.0.1"], "private.net": [OFF_LIMITS], "mixed.net": [OFF_LIMITS, "127.0.0.1"]})
    names.update({"barred.net": ["127.0.0.9"], "second.net": ["127.0.0.3", "127.0.0.1"]})
    urls = {name: world.add(name, server("modern")) for name in (*names, "gone.net")}
    options = {"allow_network": ("127.0.0.1/32", "127.0.0.3/32"), "exclude": ("127.0.0.8/30",), "contact": CONTACT}
    scanned = scan(tmp_path, urls.values(), **options)
    reasons = {name: scanned.rows[url]["access_reason"] for name, url in urls.items()}
    assert reasons == dict.fromkeys(("a.net", "mixed.net", "second.net"), "answered") | {
        "private.net": "address_refused",
        "barred.net": "opted_out",
        "gone.net": "dns",
    }
    assert len({request.connection for request in world.to("a.net")}) == 2
    assert names.asked.count("a.net") <= 3  # once for both connections; the rest as a control that lookups work
    peers = {
        v["host"]: {e.peer for e in from_record(v).transcript.exchanges}
        for v in read_records(scanned.folder / "raw/visits")
    }
    assert peers["second.net"] == {Peer(("127.0.0.3", "127.0.0.1"), "edge.second.net", "127.0.0.1")}
    assert peers["private.net"] == {Peer((OFF_LIMITS,), "edge.private.net")}
    assert peers["gone.net"] == {None}


@pytest.mark.slow
def test_a_name_in_the_hosts_file_is_looked_up_as_it_is_written_there(world, names, tmp_path, monkeypatch):
    (tmp_path / "hosts").write_text("127.0.0.1 other Listed.net # unlisted.net\n")
    monkeypatch.setattr("scanner.net.transport.resolver.HOSTS_FILE", tmp_path / "hosts")
    listed, unlisted = (world.add(name, server()) for name in ("listed.net", "unlisted.net"))
    scanned = scan(tmp_path, [listed, unlisted], contact=CONTACT, timeout=1.0)
    assert [scanned.rows[url]["access_reason"] for url in (listed, unlisted)] == ["answered", "dns"]
    assert run_check(Check(unlisted, depth=Depth.QUICK)).access == "open"  # an owner's names are found as any client's


def test_an_ipv6_address_is_scanned(tmp_path):
    try:
        listener = LoopbackServer(server("dual"), address="::1").__enter__()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    url = f"http://[::1]:{listener.port}/mcp"
    scanned = scan(tmp_path, [url], allow_network=("::1/128",))
    listener.__exit__()
    scanned.assert_row(url, host="::1", readiness="ready")


def test_a_proxy_is_given_the_checked_address(world, tmp_path):
    asked = []
    url = world.add("far", server())
    with Proxy(world.listener.port, asked.append) as proxy:
        scanned = scan(tmp_path, [url], proxy=proxy.url.replace("://", "://user:pr0xy-secret@"))
    scanned.assert_row(url, access="open")
    assert asked == [f"127.0.0.1:{world.listener.port}"]
    assert "pr0xy-secret" not in str(scanned.manifest)


def test_a_proxys_refusal_of_one_destination_is_no_outage(world, tmp_path):
    with LoopbackServer(lambda _: Response(403)) as proxy:
        url = world.add("far", server())
        scanned = scan(tmp_path, [url], proxy=f"http://127.0.0.1:{proxy.port}")
    scanned.assert_row(url, access="not_probed", access_reason="proxy_refused", attempts=1)


@pytest.mark.slow
def test_a_resolver_that_is_dead_from_the_start_makes_the_scan_suspect(world, names, tmp_path):
    names.is_down = True
    scanned = scan(tmp_path, [world.add(f"h{n}.net", server()) for n in range(30)], contact=CONTACT, timeout=0.5)
    assert scanned.manifest["status"] == "suspect"
    assert scanned.manifest["summary"]["access_reason"] == {"scanner_outage": 30}


@pytest.mark.slow
def test_a_resolver_that_dies_for_a_while_pauses_the_scan(world, names, tmp_path, caplog):
    def die(request):
        names.is_down = True
        threading.Timer(2.5, setattr, (names, "is_down", False)).start()
        return server()(request)

    names.update({f"h{n}.net": ["127.0.0.1"] for n in range(30)})
    urls = [world.add(name, on("initialize", die) if name == "h8.net" else server()) for name in names]
    scanned = scan(tmp_path, urls, contact=CONTACT, concurrency=2, patience=30)
    assert {(row["access"], row["attempts"]) for row in scanned.rows.values()} == {("open", 1)}
    assert "Paused" in caplog.text


def test_the_408_of_a_stale_connection_is_not_recorded_when_reconnecting_fails():
    def serve_one_connection(listener):
        connection, _ = listener.accept()
        listener.close()
        with connection, connection.makefile("rb") as requests:
            for status in (404, 408):
                requests.readline()
                requests.read(int(parse_headers(requests).get("content-length", 0)))
                connection.sendall(f"HTTP/1.1 {status} -\r\ncontent-length: 0\r\n\r\n".encode())

    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        thread = threading.Thread(target=serve_one_connection, args=[listener])
        thread.start()
        first, second, *_ = run_check(Check(url, Depth.QUICK)).exchanges
        thread.join()
    assert (first["status"], second["status"]) == (404, None)
    assert "refused" in second["reply"]


@pytest.mark.slow
@pytest.mark.parametrize("comes_back", [True, False])
def test_a_lost_network_is_waited_for(world, tmp_path, comes_back):
    def lose_network():
        world.listener.__exit__()
        if comes_back:
            time.sleep(2.5)
            world.listener.__enter__()

    outage = threading.Thread(target=lose_network)

    def start_the_outage(request):
        outage.start()
        return server()(request)

    trigger = on("tools/list", start_the_outage, times=1)
    urls = [world.add(f"h{n}", trigger if n == 8 else server()) for n in range(40)]
    scanned = scan(tmp_path, urls, concurrency=2, patience=30 if comes_back else 1)
    outage.join()
    reasons = scanned.manifest["summary"]["access_reason"]
    assert reasons.keys() == ({"answered"} if comes_back else {"answered", "scanner_outage"})
    assert scanned.manifest["status"] == ("complete" if comes_back else "suspect")
    assert {row["tool_count"] for row in scanned.rows.values() if row["access"] == "open"} == {4}


def test_running_out_of_descriptors_is_waited_out(world, tmp_path, monkeypatch):
    real = socket.socket.__init__
    failures = iter(range(12))

    def scarce(self, *arguments, **keywords):
        if arguments == (socket.AF_INET,) and next(failures, None) is not None:
            raise OSError(errno.EMFILE, "Too many open files")
        real(self, *arguments, **keywords)

    monkeypatch.setattr(socket.socket, "__init__", scarce)
    scanned = scan(tmp_path, [world.add(f"h{n}", server()) for n in range(4)])
    assert {(row["access"], row["attempts"]) for row in scanned.rows.values()} == {("open", 1)}
    assert not list(failures)


@pytest.mark.slow
def test_a_low_limit_on_open_files_only_slows_the_scan(tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    with World(latency=0.01) as world:
        listed = target_file(tmp_path, [world.add(f"h{n}", server("sse")) for n in range(40)])
        cli("scan", "--targets", listed, "--out", tmp_path / "out", *FAST, preexec_fn=limit)
    assert Scanned(tmp_path / "out").manifest["summary"]["access"] == {"open": 40}


def test_a_bug_in_one_visit_costs_that_row_alone(world, tmp_path, monkeypatch):
    real = sequence.examine_legacy
    inner = server("stateful")
    monkeypatch.setattr(
        sequence, "examine_legacy", lambda talk, seen: 1 / 0 if "buggy" in talk.url else real(talk, seen)
    )
    buggy = world.add("buggy", inner)
    fine = world.add("fine", server())
    scanned = scan(tmp_path, [buggy, fine])
    scanned.assert_row(buggy, access="not_probed", access_reason="scanner_error")
    assert scanned.manifest["summary"]["access_reason"] == {"answered": 1, "scanner_error": 1}
    assert not inner.sessions
