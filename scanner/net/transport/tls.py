"""TLS that accepts what curl and Node.js accept, whichever Python runs it."""

import ssl
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx
import trio

from checks.errors import RollcallError
from checks.observation.transcript import Fault, Peer
from scanner.net.failure import Failure
from scanner.net.transport.sockets import TcpSocket, TlsSocket

# Python's own list leaves out RSA key exchange.
_CIPHERS = "HIGH:!aNULL:!eNULL:!MD5:!3DES:!PSK:!SRP:!DSS:@SECLEVEL=2"
# OpenSSL's own key exchanges, with X25519 first, and its other hybrids. A system may put the far slower P-384 first.
_GROUPS = "DEFAULT:?SecP256r1MLKEM768:?SecP384r1MLKEM1024"
_CERTIFICATE_DEMANDS = ("ALERT_CERTIFICATE_REQUIRED", "ALERT_BAD_CERTIFICATE")


def tls_context(ca_file: Path | None = None, *, verify: bool = True) -> ssl.SSLContext:
    """Our TLS settings. They are slow to build, so every connection shares them."""
    try:
        context = httpx.create_ssl_context(verify=verify)
        if ca_file:
            context.load_verify_locations(ca_file)
    except OSError as error:
        source = ca_file or "SSL_CERT_FILE"
        raise RollcallError(f"cannot load certificates from {source}: {error.strerror or error}") from error
    context.verify_flags = ssl.VERIFY_X509_TRUSTED_FIRST | ssl.VERIFY_X509_PARTIAL_CHAIN
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.set_ciphers(_CIPHERS)
    # An older Python can name only one group, which refuses every server without it. An older OpenSSL has no DEFAULT.
    if sys.version_info >= (3, 15) and ssl.OPENSSL_VERSION_INFO >= (3, 5):
        context.set_groups(_GROUPS)
    context.set_alpn_protocols(["http/1.1"])
    return context


async def secure(
    plain: TcpSocket, host: str, context: ssl.SSLContext, peer: Peer, threads: trio.CapacityLimiter
) -> tuple[TlsSocket, Peer]:
    """Make the handshake, and add what it shows to the peer. If it fails, the socket is closed."""
    # OpenSSL lets no wildcard stand for an underscore, so such a name is compared here.
    checks_names = context.check_hostname
    is_ours_to_check = checks_names and "_" in host.partition(".")[0]
    try:
        context.check_hostname = checks_names and not is_ours_to_check
        try:
            secured = TlsSocket(plain, context, host)
        finally:
            context.check_hostname = checks_names
        try:
            await secured.handshake(threads)
        except OSError as error:
            raise _handshake_failure(error, has_cipher=secured.tls.cipher() is not None) from error
        certificate = secured.tls.getpeercert() or {}
        if is_ours_to_check and not _covers(certificate, host):
            raise Failure(Fault.TLS, f"Hostname mismatch, certificate is not valid for '{host}'.")
    except BaseException:
        plain.close()
        raise
    return secured, _with_tls(peer, secured.tls.version(), certificate)


def alert_in(error: OSError) -> Failure | None:
    """The failure that a TLS alert means, or None. Under TLS 1.3 one may come after our side of the handshake."""
    reason = getattr(error, "reason", None) or ""
    if reason.endswith(_CERTIFICATE_DEMANDS):
        return Failure(Fault.CLIENT_CERTIFICATE, reason)
    return Failure(Fault.TLS, reason) if "_ALERT_" in reason else None


def _handshake_failure(error: OSError, *, has_cipher: bool) -> Failure:
    detail = getattr(error, "verify_message", None) or getattr(error, "reason", None) or "the handshake failed"
    # TLS 1.2 has no alert for it. Once a cipher is agreed, a certificate is all that we can still lack.
    if has_cipher and detail.endswith("ALERT_HANDSHAKE_FAILURE"):
        return Failure(Fault.CLIENT_CERTIFICATE, detail)
    return alert_in(error) or Failure(Fault.TLS, detail)


def _covers(certificate: dict[str, Any], host: str) -> bool:
    """Whether a certificate names this host, as it is or by a wildcard."""
    parent = host.partition(".")[2]
    fitting = {host, "*." + parent} if "." in parent else {host}
    return any(kind == "DNS" and name.lower() in fitting for kind, name in certificate.get("subjectAltName", ()))


def _with_tls(peer: Peer, version: str | None, certificate: dict[str, Any]) -> Peer:
    """The peer with its TLS version, issuer and expiry. A certificate that was not verified is empty."""
    issuer = dict(field for part in certificate.get("issuer", ()) for field in part)
    names = [issuer[key] for key in ("organizationName", "commonName") if key in issuer]
    expires = None
    if not_after := certificate.get("notAfter"):
        expires = datetime.fromtimestamp(ssl.cert_time_to_seconds(not_after), UTC).isoformat()
    return replace(peer, tls_version=version, certificate_issuer=", ".join(names) or None, certificate_expires=expires)
