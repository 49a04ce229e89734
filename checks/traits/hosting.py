"""Where an endpoint runs, and the network in front of it."""

import re
from collections.abc import Iterable, Mapping
from functools import partial

from checks.observation.transcript import Exchange
from checks.traits.clues import Clues, last_labels
from checks.traits.trait import Kind, TraitDefinition

ANY = ""  # as a header's pattern: it is there
_ON_AWS = ("aws",)
_KNOWN_BY_THEIR_PAGES = frozenset({"azure", "railway", "render", "replit", "vercel"})  # for an app that is gone


def _hosted(
    kind: Kind,
    name: str,
    label: str,
    domains: str,
    headers: Mapping[str, str] | None = None,
    aliases: str = "",
    outranks: tuple[str, ...] = (),
) -> TraitDefinition:
    """A trait that shows in a header or a host name.

    `domains` are default domains, where * is one label. They and `aliases` also count as a CNAME's target.
    """
    listed = _under(domains)
    canonical = _under(f"{domains} {aliases}")
    patterns = {header: re.compile(pattern, re.I) for header, pattern in (headers or {}).items()}

    def is_marked(exchange: Exchange) -> bool:
        sent = exchange.headers
        return any(header in sent and pattern.search(sent[header]) for header, pattern in patterns.items())

    def sign(clues: Clues) -> Iterable[Exchange | None]:
        if marked := next(filter(is_marked, clues.own), None):
            return [marked]
        return [None] if listed.search(clues.host) else []

    def hint(clues: Clues) -> list[Exchange]:
        """An error page or a DNS alias. An app may copy the page, and an alias may name the cloud beneath."""
        if name in clues.signed and name in _KNOWN_BY_THEIR_PAGES:
            return [clues.signed[name]]
        return clues.own[:1] if clues.alias and canonical.search(clues.alias) else []

    cues = frozenset({name, *patterns, *map(last_labels, f"{domains} {aliases}".split())})
    return TraitDefinition(kind, name, label, sign, hint, outranks, cues=cues)


def _under(domains: str) -> re.Pattern[str]:
    """A pattern for the host names under any of these domains."""
    choices = "|".join(re.escape(domain).replace(r"\*", "[^.]+") for domain in domains.split())
    return re.compile(rf"\.(?:{choices})$" if choices else "(?!)")


_platform = partial(_hosted, Kind.PLATFORM)
_edge = partial(_hosted, Kind.EDGE)

HOSTING = (
    _platform("cloudflare_workers", "Cloudflare Workers", "workers.dev"),
    _platform("vercel", "Vercel", "vercel.app", {"x-vercel-id": ANY, "server": "^vercel$"}, "vercel-dns.com"),
    _platform("railway", "Railway", "up.railway.app", {"x-railway-edge": ANY, "x-railway-request-id": ANY}),
    _platform("render", "Render", "onrender.com", {"rndr-id": ANY, "x-render-origin-server": ANY}),
    _platform("fly", "Fly.io", "fly.dev", {"fly-request-id": ANY, "server": "^fly/"}),
    _platform("cloud_run", "Google Cloud Run", "run.app"),
    _platform(
        "aws",
        "AWS",
        "execute-api.*.amazonaws.com elb.amazonaws.com elb.*.amazonaws.com lambda-url.*.on.aws awsapprunner.com "
        "elasticbeanstalk.com",
        {"x-amzn-requestid": ANY, "apigw-requestid": ANY, "x-amzn-remapped-www-authenticate": ANY},
    ),
    _platform("azure", "Azure", "azurewebsites.net azurecontainerapps.io azurecontainer.io cloudapp.azure.com"),
    _platform("heroku", "Heroku", "herokuapp.com", {"via": r"\b(heroku-router|vegur)\b"}, "herokudns.com", _ON_AWS),
    _platform("hugging_face", "Hugging Face Spaces", "hf.space", {"x-proxied-replica": ANY}, outranks=_ON_AWS),
    _platform("smithery", "Smithery", "server.smithery.ai run.tools"),
    _platform("apify", "Apify", "apify.actor", outranks=_ON_AWS),
    _platform("alpic", "Alpic", "alpic.live", outranks=_ON_AWS),
    _platform("netlify", "Netlify", "netlify.app", {"x-nf-request-id": ANY}, outranks=_ON_AWS),
    _platform("supabase", "Supabase", "supabase.co", {"x-served-by": "^supabase-edge-runtime$"}),
    _platform("digitalocean", "DigitalOcean App Platform", "ondigitalocean.app", {"x-do-app-origin": ANY}),
    _platform("deno_deploy", "Deno Deploy", "deno.dev deno.net"),
    _platform("replit", "Replit", "replit.app"),
    _platform(
        "tunnel",
        "A tunnel",
        "trycloudflare.com ngrok.app ngrok.dev ngrok.io ngrok-free.app ngrok-free.dev ts.net",
        {"ngrok-error-code": ANY},
    ),
    _edge("cloudflare", "Cloudflare", "", {"cf-ray": ANY, "server": "^cloudflare$"}, "cdn.cloudflare.net"),
    _edge("cloudfront", "Amazon CloudFront", "cloudfront.net", {"x-amz-cf-id": ANY}),
    _edge("azure_front_door", "Azure Front Door", "azurefd.net", {"x-azure-ref": ANY}),
    _edge("akamai", "Akamai", "", aliases="akamaiedge.net edgekey.net"),
    _edge("fastly", "Fastly", "", aliases="fastly.net"),
)
