"""TLS that accepts what curl and Node.js accept, whichever Python runs it."""

import ssl
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import httpx
import trio

from checks.errors import RollcallError
from checks.observation.transcript import Fault, Peer
from scanner.net.failure import Failure
from scanner.net.transport.wire import SecureWire, Wire

# Python's own list leaves out RSA key exchange.
_CIPHERS = "HIGH:!aNULL:!eNULL:!MD5:!3DES:!PSK:!SRP:!DSS:@SECLEVEL=2"
_CERTIFICATE_DEMANDS = ("ALERT_CERTIFICATE_REQUIRED", "ALERT_BAD_CERTIFICATE")


def tls_context(ca_file: Path | None = None, *, verify: bool = True) -> ssl.SSLContext:
    """Slow to build, so one is shared by every connection."""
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
    context.set_alpn_protocols(["http/1.1"])
    return context


async def secure(
    plain: Wire, host: str, context: ssl.SSLContext, peer: Peer, threads: trio.CapacityLimiter
) -> tuple[SecureWire, Peer]:
    """Closes the wire if it fails."""
    # OpenSSL lets no wildcard stand for an underscore, so such a name is compared here.
    checks_names = context.check_hostname
    is_ours_to_check = checks_names and "_" in host.partition(".")[0]
    try:
        context.check_hostname = checks_names and not is_ours_to_check
        try:
            secured = SecureWire(plain, context, host)
        finally:
            context.check_hostname = checks_names
        try:
            await secured.shake_hands(threads)
        except OSError as error:
            raise _handshake_failure(error, has_cipher=secured.tls.cipher() is not None) from error
        certificate = secured.tls.getpeercert() or {}
        if is_ours_to_check and not _names(certificate, host):
            raise Failure(Fault.TLS, f"Hostname mismatch, certificate is not valid for '{host}'.")
    except BaseException:
        plain.close()
        raise
    return secured, _described(peer, secured.tls.version(), certificate)


def alert_in(error: OSError) -> Failure | None:
    """Under TLS 1.3 a server judges us after our side of the handshake is over, so its alert meets a read."""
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


def _names(certificate: dict[str, Any], host: str) -> bool:
    parent = host.partition(".")[2]
    fitting = {host, "*." + parent} if "." in parent else {host}
    return any(kind == "DNS" and name.lower() in fitting for kind, name in certificate.get("subjectAltName", ()))


def _described(peer: Peer, version: str | None, certificate: dict[str, Any]) -> Peer:
    """A certificate that was not verified is empty."""
    issuer = dict(field for part in certificate.get("issuer", ()) for field in part)
    names = [issuer[key] for key in ("organizationName", "commonName") if key in issuer]
    expires = certificate.get("notAfter")
    return replace(
        peer,
        tls_version=version,
        certificate_issuer=", ".join(names) or None,
        certificate_expires=expires and datetime.fromtimestamp(ssl.cert_time_to_seconds(expires), UTC).isoformat(),
    )
