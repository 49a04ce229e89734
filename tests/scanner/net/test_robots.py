"""robots.txt, as RFC 9309 reads it."""

import pytest

from checks.parse.url import parse_url
from mcp_rollcall.demo.loopback import Response
from scanner.net.conduct.robots import MAX_ROBOTS_BYTES, Robots
from tests.support.handlers import server
from tests.support.scanning import scan

US = "User-agent: mcp-rollcall\n"


def disallows(text, target, obey_all=False):
    robots = Robots(text.encode(errors="surrogateescape"))
    return robots.disallows_us(parse_url(f"https://acme.net{target}"), obey_all=obey_all)


@pytest.mark.parametrize(
    "rules, barred, allowed",
    [
        ("Disallow: /\nAllow: /index.html", "/", "/index.html"),
        ("Disallow: /\nAllow: /*/index.html", "/mcp/", "/mcp/index.html"),
        ("Disallow: /\nAllow: /mcp$", "/mcp$/x", "/mcp"),
        ("Disallow: /mcp\nAllow: /*?", "/mcp?a=1", "/other?a=1"),
        ("Disallow: /\nAllow: /a%3Fb", "/a?b", "/a%3fb"),
        ("Disallow: /\nAllow: /a%FF", "/a%FE", "/a%FF"),
        ("Disallow: /\nAllow: /MCP", "/mcp", "/MCP"),
        ("Disallow: /\nAllow /mcp\nAllowed: /mcp\nAllow:", "/mcp", "/robots.txt"),
        ("Disallow: /mcp # not\u2028Allow: /mcp\x0cAllow: /mcp", "/mcp", "/"),
        ("Allow: /\rDisallow: /mcp\r", "/mcp/x", "/"),
        ("Disallow: /mcp\nAllow: /mcp\nDisallow: /mcp/x", "/mcp/x", "/mcp"),
        ("Disallow: /%6Dcp", "/m%63p", "/sse"),
        ("Disallow: /caf\u00e9", "/caf%c3%a9", "/cafe"),
        ("Disallow: /caf\udce9", "/caf%E9", "/cafe"),
        ("Disallow: /mcp?to=https://a.net", "/mcp?to=https%3A%2F%2Fa.net", "/mcp"),
        ("Disallow: /a%2A%24", "/a*$", "/ab"),
        ("Disallow: /*/mcp$", "/a/mcp/b/mcp", "/a/mcp/b"),
        ("Disallow: /a*ab$", "/aab", "/ab"),
        ("Disallow: *.json*$", "/a.json?b", "/json"),
        ("Crawl-delay: 1\nUser-agent: other\nDisallow: /mcp", "/mcp", "/"),
        ("Allowance: 1\nUser-agent: other\nDisallow: /mcp", "/mcp", "/"),
        ("Disallow: /a\nUser-agent: other\nDisallow: /b\nUser-agent: MCP-Rollcall\nDisallow: /c", "/c", "/b"),
        ("Disallow: /mcp\nUser-agent: mcp*\nAllow: /mcp", "/mcp", "/"),
    ],
)
def test_the_rules_bar_one_path_and_allow_the_other(rules, barred, allowed):
    assert (disallows(US + rules, barred), disallows(US + rules, allowed)) == (True, False)


@pytest.mark.parametrize("agent, is_barred", [("mcp-rollcall", False), ("mcp*", True), ("other, *", True)])
def test_only_our_exact_name_lifts_what_crawlers_are_told(agent, is_barred):
    text = f"User-agent: *\nDisallow: /\n\nUser-agent: {agent}\nAllow: /"
    assert disallows(text, "/mcp", obey_all=True) is is_barred


def test_a_line_that_the_limit_cuts_allows_nothing():
    start = (US + "Disallow: /\n#").ljust(MAX_ROBOTS_BYTES - len("\nAllow: /"))
    assert disallows(start + "\nAllow: /public\n", "/mcp")


def test_a_rule_with_500_wildcards_gets_an_answer():
    assert not disallows(US + "Disallow: /" + "*a" * 500 + "b", "/" + "a" * 1000)


def test_an_allowed_index_page_does_not_open_the_root_to_a_scan(world, tmp_path):
    url = world.add("shy", server(), "/")
    world.add("shy", lambda _: Response(body=f"{US}Disallow: /\nAllow: /index.html".encode()), "/robots.txt")
    scan(tmp_path, [url]).assert_row(url, access_reason="opted_out")
    assert not world.probes_to("shy")
