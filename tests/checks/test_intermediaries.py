"""Who answered, from replies as public reports show them."""

import pytest

from checks.access import http_hints
from checks.access.classify import REASONS
from checks.access.intermediaries import SIGNATURES
from checks.observation.observe import Observation
from checks.observation.transcript import Depth, Exchange, Fault, Transcript

CLOUDFLARE_PAGE = "<script>a={errorCode:%d}</script><span>Cloudflare Ray ID: 8d89</span>"
RPC_ERROR = '{"jsonrpc":"2.0","id":1,"error":{"code":%d,"message":"%s"}}'
REPLIES = [  # who, the reason, then the status, body and headers
    ("cloudflare", "bot_filter", 403, "error code: 1020"),
    ("cloudflare", "bot_filter", 403, CLOUDFLARE_PAGE % 1005),
    ("cloudflare", "rate_limited", 429, "error code: 1015"),
    ("cloudflare", "app_gone", 404, "error code: 1042"),
    ("cloudflare", "app_gone", 403, CLOUDFLARE_PAGE % 1014),
    ("cloudflare", "app_gone", 530, '{"error_code": 1016, "cloudflare_error": true}'),
    ("cloudflare", "http_5xx", 500, "error code: 1101"),
    ("vercel", "app_gone", 404, "", {"x-vercel-error": "DEPLOYMENT_NOT_FOUND"}),
    ("vercel", "app_gone", 451, "451: DEPLOYMENT_DISABLED"),
    ("deno", "app_gone", 404, "The requested deployment does not exist. code: DEPLOYMENT_NOT_FOUND"),
    ("azure", "app_gone", 403, "<style>" + "a{}" * 5_000 + "</style><h1>Error 403 - This web app is stopped.</h1>"),
    ("azure", "app_gone", 404, "<h1>Error 404 - This Container App is stopped or does not exist.</h1>"),
    ("azure", "app_gone", 404, "<h1>404 Web Site not found.</h1>"),
    ("heroku", "app_gone", 404, "<title>No such app</title>"),
    ("heroku", "http_5xx", 503, '<iframe src="//www.herokucdn.com/error-pages/application-error.html">'),
    ("render", "app_gone", 404, "Not Found", {"x-render-routing": "no-server"}),
    ("render", "app_gone", 503, "This service has been suspended by its owner."),
    ("railway", "app_gone", 404, "", {"x-railway-fallback": "true"}),
    ("railway", "app_gone", 404, '{"status":"error","code":404,"message":"Application not found"}'),
    ("railway", "http_5xx", 502, "Application failed to respond", {"x-railway-fallback": "true"}),
    ("netlify", "app_paused", 503, "<p>This site was paused as it reached its usage limits.</p>"),
    ("netlify", "app_paused", 503, '{"error":"usage_exceeded","message":"Usage exceeded"}'),
    ("netlify", "app_gone", 404, "Not Found - Request ID: 01H"),
    ("supabase", "app_gone", 540, ""),
    ("supabase", "app_paused", 402, '{"message":"restricted: exceed_egress_quota"}'),
    ("supabase", "app_gone", 402, '{"message":"restricted: overdue_payment"}'),
    ("cloudflare", "app_paused", 429, "error code: 1027"),
    ("render", "app_paused", 429, "Too Many Requests", {"x-render-routing": "hibernate-rate-limited"}),
    ("render", "app_paused", 503, "", {"x-render-routing": "hibernate-wake-error"}),
    ("hugging_face", "app_paused", 503, "This Space is sleeping due to inactivity."),
    ("suspension_notice", "app_paused", 403, "This app is asleep."),
    ("supabase", "app_gone", 404, '{"code":"NOT_FOUND","message":"Requested function was not found"}'),
    ("cloud_run", "http_5xx", 503, "<h2>The service you requested is not available yet.</h2>"),
    ("hugging_face", "app_gone", 503, "This Space has been paused."),
    ("replit", "app_gone", 404, "<title>This app isn&#39;t live yet</title>"),
    ("modal", "app_gone", 404, "modal-http: invalid function call"),
    ("ngrok", "app_gone", 404, "", {"ngrok-error-code": "ERR_NGROK_3200"}),
    ("ngrok", "app_gone", 404, "The endpoint is offline. ERR_NGROK_3200"),
    ("localtunnel", "app_gone", 503, "503 - Tunnel Unavailable"),
    ("github_pages", "app_gone", 404, "<strong>There isn't a GitHub Pages site here.</strong>"),
    ("fastly", "app_gone", 500, "Fastly error: unknown domain: a.example"),
    ("storage_bucket", "app_gone", 404, "<Message>The specified bucket does not exist</Message>"),
    ("cpanel", "app_gone", 302, "", {"location": "/cgi-sys/suspendedpage.cgi"}),
    ("suspension_notice", "app_gone", 403, "<h1>This site has been suspended</h1>"),
    ("cloudflare", "bot_filter", 403, "{}", {"cf-mitigated": "challenge"}),
    ("vercel", "bot_filter", 429, "", {"x-vercel-mitigated": "challenge"}),
    ("vercel", "bot_filter", 403, "<title>Vercel Security Checkpoint</title>"),
    ("aws_waf", "bot_filter", 202, "", {"x-amzn-waf-action": "challenge"}),
    ("cloudfront", "bot_filter", 403, "<H1>403 ERROR</H1>Request blocked."),
    ("akamai", "bot_filter", 403, "<h1>Access Denied</h1>", {"server": "AkamaiGHost"}),
    ("imperva", "bot_filter", 200, "<iframe>Request unsuccessful. Incapsula incident ID: 1</iframe>"),
    ("captive_portal", "scanner_outage", 511, "Sign in to use this network"),
    ("imperva", "bot_filter", 200, '<script src="/_Incapsula_Resource?a"></script>'),
    ("datadome", "bot_filter", 403, '{"url":"x"}', {"x-datadome": "protected"}),
    ("sucuri", "bot_filter", 403, "", {"x-sucuri-block": "BNP005"}),
    ("siteground", "bot_filter", 202, "", {"sg-captcha": "challenge"}),
    ("siteground", "bot_filter", 202, '<meta http-equiv="refresh" content="0;/.well-known/sgcaptcha/?r=%2F">'),
    ("imunify360", "bot_filter", 200, "<p>Protected by Imunify360</p>"),
    ("anubis", "bot_filter", 200, '<script id="anubis_challenge">'),
    ("ddos_guard", "bot_filter", 403, "<title>DDoS-Guard</title>"),
    ("modsecurity", "bot_filter", 406, "<p>This error was generated by Mod_Security.</p>"),
    ("wordfence", "bot_filter", 503, "<em>Generated by Wordfence</em>"),
    ("f5", "bot_filter", 200, "<body>The requested URL was rejected. Please consult with your administrator."),
    ("challenge_page", "bot_filter", 503, "<title>Just a moment...</title>"),
    ("challenge_page", "bot_filter", 202, "<p>Solve the CAPTCHA</p>"),
    ("cloudflare_access", "sign_in", 302, "", {"location": "https://t.example/cdn-cgi/access/login/a.example"}),
    ("single_sign_on", "sign_in", 302, "", {"location": "https://id.example/x?SAMLRequest=abc"}),
    ("single_sign_on", "sign_in", 303, "", {"location": "https://auth.a.example/?rd=https://a.example/mcp"}),
    ("sign_in_page", "sign_in", 307, "", {"location": "/users/sign_in?next=/mcp"}),
    ("sign_in_page", "sign_in", 302, "", {"location": "/.auth/login/aad"}),
    ("cloud_run", "http_403", 403, "<h2>Your client does not have permission to get URL <code>/mcp</code>"),
    ("nginx", "client_certificate", 400, "<center>No required SSL certificate was sent</center>"),
    # Lookalikes, which no signature may claim
    (None, "http_401", 401, "error code: 1010"),
    (None, "http_403", 403, '{"error_code": 1001, "message": "Missing API key"}', {"server": "cloudflare"}),
    (None, "http_403", 403, '{"jsonrpc":"2.0","id":1,"error":{"code":1,"message":"This service is disabled"}}'),
    (None, "bot_filter", 403, '{"message":"Forbidden"}'),
    (None, "http_404", 404, "NOT_FOUND", {"x-vercel-error": "NOT_FOUND", "x-datadome": "protected"}),
    (None, "http_404", 404, "<script>" + "x" * 5_000 + '"Your project has been deleted"</script>'),
    (None, "payment", 402, '{"x402Version": 1}'),
    (None, "web_page", 200, "<p>What to do if this web app is stopped</p>"),
    (None, "other_reply", 200, '{"note": "Just a moment..."}'),
    (None, "other_reply", 303, "", {"location": "/blog/login-tips?to=/login"}),
    # Firm signs outrank loose wording
    (None, "http_403", 403, '{"error":"Service is disabled for anonymous users; send an API key"}'),
    (None, "http_403", 403, '{"error":"invalid api key"}', {"x-datadome": "protected"}),
    (None, "http_403", 403, '{"error":"Send an API key, or solve a CAPTCHA"}'),
    (None, "http_403", 403, "Access Denied", {"server": "AkamaiGHost", "www-authenticate": "Bearer"}),
    (None, "http_403", 403, '{"error":"rate limit exceeded"}', {"www-authenticate": "Bearer"}),
    (None, "inferred", 429, "", {"www-authenticate": "Bearer"}),
    (None, "rate_limited", 429, "Your app is temporarily suspended for too many requests"),
    (None, "payment", 402, '{"error":"This service is disabled until you pay"}'),
    (None, "http_404", 404, '{"error":"This project was deleted"}'),
    (None, "http_5xx", 500, RPC_ERROR % (-32603, "password authentication failed for user app")),
    (None, "http_5xx", 502, RPC_ERROR % (-32000, "upstream rate limit")),
    # What is left over is not called "no MCP" unless the reply shows that
    (None, "rpc_error", 200, RPC_ERROR % (-32603, "Internal error")),
    (None, "rpc_error", 400, RPC_ERROR % (-32000, "Down for maintenance")),
    (None, "other_reply", 200, RPC_ERROR % (-32601, "Method not found")),
    (None, "unexplained", 200, '{"error":"maintenance"}'),
    (None, "unexplained", 204, ""),
    (None, "unexplained", 409, "Try later"),
    (None, "other_reply", 405, ""),
]  # fmt: skip


def answerer(status=None, body="", headers=None, **more):
    exchange = Exchange(
        "discover", url="https://a.example/mcp", status=status, body=body.encode(), headers=headers or {}, **more
    )
    return Observation(Transcript(exchange.url, Depth.CENSUS, (exchange,))).answerer


@pytest.mark.parametrize("reply", REPLIES, ids=lambda reply: "-".join(map(str, reply[:3])))
def test_a_reply_is_put_down_to_its_sender(reply):
    found = answerer(*reply[2:])
    assert (found.signature and found.signature.name, found.reason) == reply[:2]


def test_each_signature_decides_some_reply_and_has_a_source():
    landed = answerer(200, "<input type=password>", redirects=("https://a.example/portal",))
    assert {answerer(*reply[2:]).signature for reply in REPLIES} | {landed.signature} == {*SIGNATURES, None}
    assert all(signature.source and signature.reason in REASONS for signature in SIGNATURES)


@pytest.mark.parametrize(
    "reply, throttles",
    [
        ((429, "error code: 1015"), True),
        ((403, '{"message":"API rate limit exceeded"}'), True),
        ((200, RPC_ERROR % (-32000, "Too many requests")), True),
        ((429, "error code: 1027"), False),
        ((401, RPC_ERROR % (-32000, "Rate limit for guests reached: sign in")), False),
        ((402, RPC_ERROR % (-32000, "Quota exceeded")), False),
    ],
)
def test_throttling_follows_the_same_order_as_access(reply, throttles):
    assert http_hints.is_throttled(answerer(*reply).exchange) is throttles


def test_a_reply_comes_from_the_server_a_wall_an_edge_a_platform_or_nobody_known():
    discovered = '{"jsonrpc":"2.0","id":1,"result":{"supportedVersions":["2026-07-28"]}}'
    assert answerer(200, discovered, sent={"method": "server/discover"}).speaker == "server"
    assert answerer(401).speaker == "wall"
    assert answerer(403, "error code: 1010").speaker == "edge"
    assert answerer(530, "error code: 1033").speaker == "platform"
    assert answerer(403, "No.").speaker == answerer(404).speaker == "unknown"
    assert answerer(fault=Fault.DNS).speaker == "nobody"


def test_a_sign_in_redirect_that_an_older_scan_followed_is_recognised():
    assert answerer(405, "<p>", redirects=("https://t.example/cdn-cgi/access/login/a",)).reason == "sign_in"
