"""Replies that come from someone other than the MCP server. A new one is one more line in SIGNATURES."""
# ruff: noqa: E501

import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache

from checks.access import refusal_text
from checks.limits import MAX_PAGE_BYTES
from checks.parse.url import Url


class Speaker(StrEnum):
    """Who sent a reply."""

    SERVER = "server"  # the MCP server itself
    WALL = "wall"  # something before it that wants credentials
    EDGE = "edge"  # a firewall or an edge network that turns us away
    PLATFORM = "platform"  # the host, for an app that is gone or down
    NETWORK = "network"  # the scanner's own
    UNKNOWN = "unknown"  # a reply that nothing here explains
    NOBODY = "nobody"  # there was no reply


# Where a pattern is sought, in lower case. Any other place is the name of a header.
BODY = "<body>"
START = "<its first 8 KiB>"  # for wording that the script of an ordinary page may hold too
SHORT = "<a body of at most 4 KiB>"
CODE = "<Cloudflare's error number>"  # which comes as text, HTML or JSON
TARGET = "<a URL that a redirect names>"
LANDING = "<the body after a redirect>"

ANY = frozenset(range(200, 600)) - {401}  # a 401 asks for credentials, whoever sends it
ERROR = frozenset(range(400, 600)) - {401}
NOT_200 = ANY - {200}


@dataclass(frozen=True, eq=False)
class Signature:
    """A pattern that, under some statuses and in one place of a reply, shows who sent it and why."""

    name: str
    speaker: Speaker
    reason: str  # an access reason
    statuses: Container[int]
    place: str
    pattern: str
    source: str
    is_loose: bool = False  # an application's own refusal may fit too, so it yields to a word on credentials

    @cached_property
    def regex(self) -> re.Pattern[str]:
        return re.compile(self.pattern)


_GONE = Speaker.PLATFORM, "app_gone"
_PAUSED = Speaker.PLATFORM, "app_paused"
_DOWN = Speaker.PLATFORM, "http_5xx"
_BAN = Speaker.EDGE, "bot_filter"
_SIGN_IN = Speaker.WALL, "sign_in"

_GITHUB = "https://github.com/"
_TAKEOVERS = _GITHUB + "EdOverflow/can-i-take-over-xyz/blob/5bd4e12837911c8475486f1da922c9b9c706e632/fingerprints.json"
_FIREWALLS = _GITHUB + "EnableSecurity/wafw00f/tree/acf61041a632df15b9c65c3133c6c76bc8540ac5/wafw00f/plugins"
_SUPABASE = _GITHUB + "supabase/supabase/blob/1fdecb95a017ef139e09c5bb7cc7c30c1639c85e/apps/docs/content/troubleshooting/http-status-codes.mdx"  # fmt: skip
_QUOTED = "quoted in public repositories on GitHub"
_COMMON = "a common form, and no one vendor's"
_THE_APP_IS = r"\b(?:site|service|app|application|deployment|project) (?:is|has been|was) (?:currently |temporarily )?"

# The first that fits decides.
SIGNATURES = (
    Signature("captive_portal", Speaker.NETWORK, "scanner_outage", {407, 511}, BODY, r"", "what these two status codes are for"),

    Signature("cloudflare", *_BAN, ANY, CODE, r"100[5-9]|101[0-2]|1020", _GITHUB + "diegosouzapw/OmniRoute/issues/8775"),
    Signature("cloudflare", Speaker.EDGE, "rate_limited", ANY, CODE, r"1015", "https://developers.cloudflare.com/workers/observability/errors/"),
    Signature("cloudflare", *_GONE, ANY, CODE, r"100[0-4]|101[468]|1023|103[34]|1042", _GITHUB + "hotheadhacker/no-as-a-service/issues/114"),
    Signature("cloudflare", *_PAUSED, ANY, CODE, r"1027", "https://developers.cloudflare.com/workers/observability/errors/"),
    Signature("cloudflare", *_DOWN, range(500, 600), CODE, r".", "https://developers.cloudflare.com/workers/observability/errors/"),
    Signature("vercel", *_GONE, ERROR, "x-vercel-error", r"^deployment_(?:disabled|paused|not_found|deleted|blocked)", _GITHUB + "WiiLink24/web/issues/14"),
    Signature("deno", *_GONE, ERROR, BODY, r"the requested deployment (?:does not exist|is currently suspended)", _GITHUB + "laem/politix/issues/22"),
    Signature("vercel", *_GONE, ERROR, BODY, r"deployment_(?:disabled|paused|not_found)\b", _GITHUB + "anuraghazra/github-readme-stats/issues/4867"),
    Signature("azure", *_GONE, ERROR, BODY, r"this web app is stopped", _GITHUB + "microsoft/vscode-azureappservice/issues/1853"),
    Signature("azure", *_GONE, ERROR, BODY, r"this container app is stopped", _GITHUB + "microsoft/azure-container-apps/issues/1613"),
    Signature("azure", *_GONE, {404}, START, r"404 web site not found", _QUOTED),
    Signature("heroku", *_GONE, ERROR, START, r"no[ -]such[ -]app\b", _TAKEOVERS),
    Signature("heroku", *_DOWN, {503}, START, r"herokucdn\.com/error-pages/", _GITHUB + "indentlabs/notebook/issues/296"),
    Signature("render", *_GONE, ERROR, "x-render-routing", r"^(?:no-server|suspend)", _QUOTED),
    Signature("render", *_PAUSED, ERROR, "x-render-routing", r"^hibernate", _QUOTED),
    Signature("render", *_GONE, ERROR, BODY, r"this service has been suspended", _GITHUB + "abskmj/iptv-youtube-live/issues/22"),
    Signature("railway", *_GONE, {404}, "x-railway-fallback", r"true", _QUOTED),
    Signature("railway", *_GONE, {404}, BODY, r'the train has not arrived at the station|"code": ?404, ?"message": ?"application not found"', _GITHUB + "AnswerDotAI/fasthtml-example/issues/63"),
    Signature("railway", *_DOWN, {502, 503}, BODY, r"application failed to respond", _GITHUB + "n4ze3m/dialoqbase/issues/287"),
    Signature("netlify", *_PAUSED, ERROR, BODY, r"this site was paused as it reached its usage limits", _GITHUB + "OpenIntroStat/ims/issues/514"),
    Signature("netlify", *_GONE, {404}, SHORT, r"^not found - request id:", _TAKEOVERS),
    Signature("netlify", *_PAUSED, {503}, SHORT, r'"error": ?"usage_exceeded"', _QUOTED),
    Signature("cloud_run", *_DOWN, {500, 503}, START, r"the service you requested is not available yet", _QUOTED),
    Signature("supabase", *_GONE, {404}, SHORT, r"requested function was not found", _QUOTED),
    Signature("supabase", *_GONE, {540}, BODY, r"", _SUPABASE),
    Signature("supabase", *_GONE, {402}, SHORT, r"overdue_payment", _SUPABASE),
    Signature("supabase", *_PAUSED, {402}, SHORT, r"exceed_\w{1,40}_quota", _SUPABASE),
    Signature("hugging_face", *_GONE, ERROR, BODY, r"space (?:is|has been) (?:paused|in error)", _GITHUB + "gradio-app/gradio/issues/12459"),
    Signature("hugging_face", *_PAUSED, ERROR, BODY, r"space (?:is|has been) sleeping", _GITHUB + "gradio-app/gradio/issues/12459"),
    Signature("replit", *_GONE, ERROR, BODY, r"this app isn.{1,6}t live yet|run this app to see the results here", _QUOTED),
    Signature("modal", *_GONE, ERROR, SHORT, r"^modal-http: invalid function call", _QUOTED),
    Signature("ngrok", *_GONE, ERROR, "ngrok-error-code", r"err_ngrok_(?:3200|8012)\b", "https://ngrok.com/docs/errors"),
    Signature("ngrok", *_GONE, ERROR, BODY, r"err_ngrok_(?:3200|8012)\b", "https://ngrok.com/docs/errors"),
    Signature("localtunnel", *_GONE, ERROR, SHORT, r"tunnel unavailable", _GITHUB + "localtunnel/localtunnel/issues/699"),
    Signature("github_pages", *_GONE, {404}, BODY, r"there isn.{1,6}t a github pages site here", _TAKEOVERS),
    Signature("fastly", *_GONE, ERROR, START, r"fastly error: unknown domain", _TAKEOVERS),
    Signature("storage_bucket", *_GONE, {404}, SHORT, r"the specified bucket does not exist", _TAKEOVERS),
    Signature("cpanel", *_GONE, ANY, TARGET, r"/cgi-sys/suspendedpage\.cgi", _QUOTED),

    Signature("cloudflare", *_BAN, NOT_200, "cf-mitigated", r"", _QUOTED),
    Signature("vercel", *_BAN, NOT_200, "x-vercel-mitigated", r"", _QUOTED),
    Signature("vercel", *_BAN, ANY, START, r"vercel security checkpoint", _FIREWALLS),
    Signature("aws_waf", *_BAN, NOT_200, "x-amzn-waf-action", r"", "https://docs.amazonaws.cn/en_us/waf/latest/developerguide/waf-captcha-and-challenge-actions.html"),
    Signature("cloudfront", *_BAN, {403}, START, r"request blocked\.|configured to block access from your country", _GITHUB + "aws/studio-lab-examples/issues/271"),
    Signature("akamai", *_BAN, {403}, "server", r"akamaighost", _GITHUB + "Ekultek/WhatWaf/issues/1162"),
    Signature("imperva", *_BAN, ANY, START, r"incapsula incident", _FIREWALLS),
    Signature("imperva", *_BAN, ANY, SHORT, r"/_incapsula_resource", _FIREWALLS),
    Signature("sucuri", *_BAN, NOT_200, "x-sucuri-block", r"", _FIREWALLS),
    Signature("siteground", *_BAN, ANY, "sg-captcha", r"", _QUOTED),
    Signature("siteground", *_BAN, ANY, SHORT, r"/\.well-known/sgcaptcha/", _QUOTED),
    Signature("imunify360", *_BAN, ANY, START, r"(?:protected|powered|denied).by.{0,10}imunify360", _FIREWALLS),
    Signature("anubis", *_BAN, ANY, START, r'id="anubis_challenge"', _FIREWALLS),
    Signature("ddos_guard", *_BAN, {403}, SHORT, r"ddos-guard", _FIREWALLS),
    Signature("modsecurity", *_BAN, ERROR, START, r"generated by mod.?security", _FIREWALLS),
    Signature("wordfence", *_BAN, ERROR, BODY, r"generated by wordfence", _FIREWALLS),
    Signature("f5", *_BAN, ANY, SHORT, r"the requested url was rejected\. please consult", _FIREWALLS),
    Signature("challenge_page", *_BAN, ANY, START, r"just a moment\.\.\.|attention required|checking your browser|security checkpoint|verify (?:that )?you are (?:a )?human|you have been blocked", _COMMON),

    Signature("cloudflare_access", *_SIGN_IN, ANY, TARGET, r"/cdn-cgi/access/login", _QUOTED),
    Signature("single_sign_on", *_SIGN_IN, ANY, TARGET, r"[?&]samlrequest=|^(?=.*[?&]response_type=).*[?&]client_id=", _COMMON),
    Signature("single_sign_on", *_SIGN_IN, ANY, TARGET, r"^https?://(?:auth|login|signin|sso)\..*[?&](?:rd|next|continue|re(?:direct|turn)\w*)=", _COMMON),
    Signature("sign_in_page", *_SIGN_IN, ANY, TARGET, r"^https?://[^/]*(?:/[^?]*)?/(?:(?:wp-|service)?(?:log|sign)[_-]?[io]n(?:[/.?]|$)|(?:auth|authorize|sso|sso-api|oauth2/start)/?(?:\?|$))", _COMMON),
    Signature("sign_in_page", *_SIGN_IN, {200}, LANDING, r"""<input[^>]{0,200}type=["']?password""", _COMMON),
    Signature("cloud_run", Speaker.WALL, "http_403", {403}, START, r"your client does not have permission to get url", "https://openillumi.com/en/en-fix-terraform-cloudrun-forbidden"),
    Signature("nginx", Speaker.WALL, "client_certificate", ERROR, SHORT, r"no required ssl certificate was sent", _GITHUB + "nginx/nginx/issues/915"),

    # Loose ones come last, and only under a status that explains nothing by itself.
    Signature("datadome", *_BAN, {403}, "x-datadome", r"", _QUOTED, is_loose=True),  # it marks what it lets through too
    Signature("challenge_page", *_BAN, {202, 403, 405}, SHORT, r"captcha", _COMMON, is_loose=True),
    Signature("suspension_notice", *_PAUSED, {400, 403, 423}, SHORT, _THE_APP_IS + r"(?:sleeping|asleep)", _COMMON, is_loose=True),
    Signature("suspension_notice", *_GONE, {400, 403, 423}, SHORT, _THE_APP_IS + r"(?:suspended|paused|stopped|disabled|deleted)", _COMMON, is_loose=True),
)  # fmt: skip

_PLACES = {signature.place for signature in SIGNATURES}
_MAX_CACHED_BYTES = 8 * 2**10
_CLOUDFLARE_CODE = re.compile(r'error(?: code: ?|_code": ?"?|code: ?|-code">|</span>\s*<span>| )(1\d{3})\b')
_NEVER_A_WALL = re.compile(r"/(?:mcp|sse)/?$|/\.well-known/(?:oauth|openid)")  # whatever else is in the path


def recognise(
    status: int, headers: Mapping[str, str], body: bytes, targets: Iterable[Url | None] = ()
) -> Signature | None:
    """The signature of a reply that holds no JSON-RPC response. `targets` are the URLs that redirects named."""
    if status == 403 and any(name.endswith("www-authenticate") for name in headers):
        return None  # a challenge asks for credentials, as a 401 does
    relevant = frozenset((name, headers[name]) for name in headers.keys() & _PLACES)
    urls = tuple(filter(None, targets))
    size = len(body) + sum(len(value) for _, value in relevant)
    if urls or size > _MAX_CACHED_BYTES:
        return _search(status, relevant, body, urls)
    return _cached_search(status, relevant, body, urls)


def _search(status: int, relevant: frozenset[tuple[str, str]], body: bytes, urls: tuple[Url, ...]) -> Signature | None:
    """The first signature that fits. `relevant` holds the headers that some signature reads."""
    text = body[:MAX_PAGE_BYTES].decode(errors="replace").lower()
    headers = dict(relevant)
    places = {
        BODY: [text],
        START: [text[:8192]],
        SHORT: [text] if len(text) <= 4096 else [],
        CODE: _CLOUDFLARE_CODE.findall(text)[:1] if text.startswith("error code:") or "cloudflare" in text else [],
        TARGET: [str(url).lower() for url in urls if not _NEVER_A_WALL.search(url.path)],
        LANDING: [text] if urls and urls[-1].path != "/" else [],
    }
    for signature in SIGNATURES:
        if status in signature.statuses:
            if signature.place in places:
                found = places[signature.place]
            else:
                found = [headers[signature.place].lower()] if signature.place in headers else []
            if found and any(map(signature.regex.search, found)):
                is_markup = text.lstrip().startswith("<")
                if signature.is_loose and not is_markup and refusal_text.names_credentials(text):
                    return None
                return signature
    return None


_cached_search = lru_cache(maxsize=256)(_search)  # thousands of endpoints send the same few refusals


def leads_to_a_wall(url: Url, location: str) -> bool:
    """Whether a redirect's target is a known sign-in or suspension page, to which we send no request."""
    return recognise(302, {}, b"", [url.follow(location)]) is not None
