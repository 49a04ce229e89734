"""The page for those whose servers were probed: whom to write to, how to opt out, and what was sent."""

from collections.abc import Sequence

from analysis.publication import Publication
from analysis.site.parts import Page, Section
from checks.observation.transcript import Depth
from checks.plan.probes import INVENTED, PROBES
from checks.version import NAME
from scanner.formats.scans import Scan

PAGE = "operators.html"


def page(publication: Publication, scans: Sequence[Scan], *, has_lookup: bool = False) -> Page:
    finding = (
        "We sent it a few read-only requests, because its URL is on the list that we scan. "
        "You can opt out, have your past results erased, or tell us that we are wrong."
    )
    erasure = (
        "Write to us with your URL, host, domain or registry name. We then delete your entries and replies from every "
        "scan, take each release that names you off this site, and keep later scans from storing you. Totals that "
        "were published stay as they are, and we cannot recall what others have downloaded."
    )
    corrections = (
        f"`{NAME} check URL` shows your own verdict, with the evidence. If you have mended a fault, the next scan "
        "will see that. If we were wrong, write to us: a corrected edition gets a new address, and the errata say why."
    )
    lookup = [("Look up your server", "lookup.html")] if has_lookup else []
    sections = [
        _contact(publication),
        _opt_out(),
        Section("erasure", "Be erased", [erasure]),
        Section("corrections", "Correct us", [corrections], links=[("The errata", "errata.html")]),
        Section("published", "What we publish about you", [_published(publication)], links=lookup),
        _sent(scans),
    ]
    return Page(PAGE, "For operators", "Do you run a server that we scanned?", finding, sections, layout="list.html")


def _contact(publication: Publication) -> Section:
    if link := publication.contact_link:
        return Section("contact", "Write to us", links=[(link.removeprefix("mailto:"), link)])
    text = f"The publisher has given no address here. Your logs have one, in the User-Agent that begins with `{NAME}`."
    return Section("contact", "Write to us", [text])


def _opt_out() -> Section:
    text = (
        "From the next scan on, we then read that file and nothing else, and later releases leave out your past "
        "results too. `Disallow` can also name single paths. If you cannot change the file, or want no request at "
        "all, ask us to exclude you."
    )
    lines = f"User-agent: {NAME}\nDisallow: /"
    return Section("opt-out", "Opt out", [text], snippets=[("Add these lines to /robots.txt", lines)])


def _published(publication: Publication) -> str:
    naming = (
        "The dataset has a keyed id in the place of your host and your registry entry, and the report names no server."
    )
    if publication.named:
        naming = "The dataset names your host, your public registry entry and your tools, beside your results."
    return f"{naming} We never publish your URL's path, your replies, or your Origin and authorization results."


def _sent(scans: Sequence[Scan]) -> Section:
    depths = {Depth.QUICK.value, *(scan.depth for scan in scans)}
    probes = [(f"probe-{name}", name, what) for name, (depth, what) in PROBES.items() if depth.value in depths]
    rate = scans[-1].manifest["options"]["host_rate"]
    pace = f", and at most {rate:g} a second" if rate else ""
    text = (
        f"One request at a time to a host{pace}, with a User-Agent that begins with `{NAME}`. We call no tool and "
        f"send no credentials. Every name that we make up begins with `{INVENTED}`, so you can filter your logs. "
        "After `/robots.txt`, a server gets only those of these requests that fit it."
    )
    return Section("sent", "What we sent", [text], entries=probes)
