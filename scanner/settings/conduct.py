"""Turn a scan's settings into its conduct on the network. A scan of public servers needs a contact."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from checks.errors import RollcallError
from checks.parse.url import Url, parse_url
from scanner.net.conduct.guard import Guard, as_address, is_public
from scanner.net.network import Conduct
from scanner.net.transport import dial, tls
from scanner.optout.robots import Disallows
from scanner.settings import Settings
from scanner.sources.funnel import screen_url


def conduct_of(settings: Settings, opted_out_before: Mapping[str, Disallows] | None = None) -> Conduct:
    """The conduct that these settings ask for. Without a real contact, its guard refuses every public address."""
    return Conduct(
        guard=replace(settings.guard, public=_has_real_contact(settings)),
        contact=settings.contact,
        timeout=settings.timeout,
        host_rate=settings.host_rate,
        robots=settings.robots,
        patience=settings.patience,
        tls=tls.tls_context(settings.ca_file),
        proxy=dial.parse_proxy(settings.proxy),
        opted_out_before=opted_out_before or {},
        address_concurrency=settings.address_concurrency,
    )


def require_contact(settings: Settings, urls: Iterable[str]) -> None:
    """Raise if a URL may be public and there is no real contact.

    Any name but *.localhost counts as public, since finding out would already be a lookup.
    """
    addresses = (as_address(url.host) for url in map(parse_url, urls) if url)
    if not _has_real_contact(settings) and any(address is None or is_public(address) for address in addresses):
        problem = f"{settings.contact} is a placeholder" if settings.contact else "none was given"
        raise RollcallError(
            f"a scan of public servers needs a contact for their operators, and {problem}; "
            "set --contact or MCP_ROLLCALL_CONTACT to your mail address or URL"
        )


def _has_real_contact(settings: Settings) -> bool:
    """Whether there is a contact, and it is not on a placeholder or private domain such as example.com."""
    contact = settings.contact or ""
    url = contact if "://" in contact else "https://" + contact.rpartition("@")[2]
    return isinstance(screen_url(url, Guard()), Url)
