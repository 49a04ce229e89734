"""TLS as curl and Node.js judge it, and what a scan records of it."""

import socket
import ssl
import sys
import threading
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
import trio
import trustme

from checks.observation.observe import Observation
from checks.observation.transcript import Fault, Peer
from scanner.formats.records import read_records
from scanner.formats.visits import from_record
from scanner.net.failure import Failure
from scanner.net.transport.connection import Connection
from scanner.net.transport.sockets import TcpSocket
from scanner.net.transport.tls import secure, tls_context
from tests.support.handlers import server
from tests.support.scanning import scan
from tests.support.world import World

EXPIRY = datetime(2099, 1, 2, 3, 4, 5, tzinfo=UTC)
GROUPS = ("X25519", "prime256v1", "secp384r1", "secp521r1")


@contextmanager
def blocking_server(name, context):
    """A blocking server, which unlike trio's sends its alert before it hangs up."""

    def serve():
        with suppress(OSError):
            while True:
                connection, _ = listener.accept()
                with connection, suppress(OSError):
                    context.wrap_socket(connection, server_side=True).close()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"https://{name}.localhost:{listener.getsockname()[1]}/mcp"
        listener.shutdown(socket.SHUT_RDWR)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    authority = trustme.CA(organization_name="Test Authority")
    authority.cert_pem.write_to_path(folder / "ca.pem")

    def context(name, issuer=authority, *, client=False, old=False, ciphers=None, group=None, **options):
        made = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        issuer.issue_cert(name, **{"not_after": EXPIRY} | options).configure_cert(made)
        made.verify_mode = ssl.CERT_REQUIRED if client else ssl.CERT_NONE
        made.maximum_version = ssl.TLSVersion.TLSv1_2 if old else ssl.TLSVersion.TLSv1_3
        made.set_ciphers(ciphers or "DEFAULT")
        if group:
            made.set_ecdh_curve(group)
        return made

    contexts = {
        "good": context("good.localhost"),
        "a_b.wild": context("*.wild.localhost"),
        "a_b.tame": context("*.wild.localhost"),
        "a_b.stranger": context("*.stranger.localhost", trustme.CA()),
        "misnamed": context("other.localhost"),
        "expired": context("expired.localhost", not_after=datetime(2001, 1, 1)),
        "early": context("early.localhost", not_before=datetime(2098, 1, 1)),
        "rsa": context("rsa.localhost", old=True, ciphers="AES128-GCM-SHA256", key_type=trustme.KeyType.RSA),
    }
    for group in GROUPS:
        name = group.lower()
        contexts[name] = context(f"{name}.localhost", group=group)
    contexts["old-ecdsa"] = context("old-ecdsa.localhost", old=True)
    contexts["old-p384"] = context(
        "old-p384.localhost", old=True, ciphers="ECDHE+aRSA", group="secp384r1", key_type=trustme.KeyType.RSA
    )
    blocking = {
        "no-cipher": context("no-cipher.localhost", old=True, ciphers="AES128-GCM-SHA256"),
        "mutual": context("mutual.localhost", client=True),
        "mutual-old": context("mutual-old.localhost", client=True, old=True),
    }
    with ExitStack() as stack:
        urls = {name: stack.enter_context(World(tls=tls)).add(name, server()) for name, tls in contexts.items()}
        urls |= {name: stack.enter_context(blocking_server(name, tls)) for name, tls in blocking.items()}
        scanned = scan(folder, urls.values(), ca_file=folder / "ca.pem", timeout=3.0)
    visits = {line["url"]: from_record(line) for line in read_records(scanned.folder / "raw/visits")}
    return {name: Observation(visits[url].transcript) for name, url in urls.items()}


@pytest.mark.parametrize(
    "name, reason, failure",
    [
        ("good", "answered", None),
        ("a_b.wild", "answered", None),
        ("rsa", "answered", None),
        ("a_b.tame", "tls", "wrong_name"),
        ("a_b.stranger", "tls", "unknown_issuer"),
        ("misnamed", "tls", "wrong_name"),
        ("expired", "tls", "expired"),
        ("early", "tls", "not_yet_valid"),
        ("no-cipher", "tls", "other"),
        ("mutual", "client_certificate", None),
        ("mutual-old", "client_certificate", None),
    ],
)
def test_a_handshake_ends_with_its_reason(secured, name, reason, failure):
    seen = secured[name]
    assert (seen.reason, seen.answerer.tls_failure, seen.wall) == (reason, failure, None)


@pytest.mark.parametrize("name", [*map(str.lower, GROUPS), "old-ecdsa", "old-p384"])
def test_a_server_with_one_key_exchange_or_with_tls_1_2_answers(secured, name):
    assert secured[name].reason == "answered"


@pytest.mark.skipif(sys.version_info < (3, 15) or ssl.OPENSSL_VERSION_INFO < (3, 5), reason="the system chooses")
def test_a_server_that_takes_either_gets_x25519_and_not_p384():
    either = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("either.localhost").configure_cert(either)
    either.set_groups("secp384r1:X25519")
    with (
        blocking_server("either", either) as url,
        socket.create_connection(("127.0.0.1", urlsplit(url).port)) as plain,
        tls_context(verify=False).wrap_socket(plain) as connection,
    ):
        assert connection.group().lower() == "x25519"


def test_a_demand_for_a_certificate_is_heard_however_late_we_write_and_read():
    demand = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("mutual.localhost").configure_cert(demand)
    demand.verify_mode = ssl.CERT_REQUIRED

    async def write_late(port):
        plain = await TcpSocket.connect("127.0.0.1", port)
        sock, _ = await secure(plain, "mutual.localhost", tls_context(verify=False), Peer(), trio.CapacityLimiter(1))
        with closing(Connection(sock, "")) as connection, pytest.raises(Failure) as failure, trio.fail_after(30):
            await trio.sleep(0.2)
            await connection.send("GET", "/", {}, b"")
            await trio.sleep(0.2)
            await connection.read_head()
        return failure.value.fault

    with blocking_server("mutual", demand) as url:
        assert trio.run(write_late, urlsplit(url).port) is Fault.CLIENT_CERTIFICATE


def test_every_exchange_names_its_peer_as_far_as_it_got(secured):
    reached = Peer(("127.0.0.1",), None, "127.0.0.1")
    whole = Peer(("127.0.0.1",), None, "127.0.0.1", "TLSv1.3", "Test Authority", "2099-01-02T03:04:05+00:00")
    assert {exchange.peer for exchange in secured["good"].exchanges} == {whole}
    assert {exchange.peer for exchange in secured["expired"].exchanges} == {reached}
    assert secured["rsa"].exchanges[0].peer.tls_version == "TLSv1.2"


def test_the_flags_are_ours_whatever_pythons_defaults(monkeypatch):
    strict = ssl.create_default_context()
    strict.verify_flags |= ssl.VERIFY_X509_STRICT
    monkeypatch.setattr(ssl, "create_default_context", lambda **_: strict)
    assert tls_context().verify_flags == ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
