"""Seeded properties: no bytes make a parser raise, and no JSON makes a rule crash."""

import base64
import itertools
import json
from dataclasses import replace
from functools import cache
from urllib.parse import quote

import pytest
import trio
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from checks.observation.transcript import Depth, Exchange, Transcript
from checks.parse.challenge import parse_challenges
from checks.parse.jsontext import parse_json
from checks.parse.rpc import parse_body
from checks.parse.sse import EventParser
from checks.parse.url import parse_url
from checks.plan.scope import Scope, Trigger
from checks.plan.sequence import plan
from checks.tools.digests import canonical, fingerprint, in_ascii, utf8
from checks.util.text import printable
from mcp_rollcall.demo.flaws import flawed_server
from mcp_rollcall.demo.loopback import LoopbackServer
from scanner.formats import records
from scanner.formats.tables import TABLES
from scanner.formats.visits import Visit, from_record, to_record
from scanner.grading.parquet import TablePart
from scanner.grading.rows import visit_rows
from scanner.net.channels.follow import follow_plan
from scanner.net.channels.http import HttpChannel
from scanner.net.conduct.guard import Guard
from scanner.net.conduct.permit import require_permitted
from scanner.net.conduct.robots import Robots
from scanner.net.network import Conduct, Network
from scanner.secrets import Scrubber
from scanner.sources.funnel import Target

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def made_of(*fragments):
    return st.lists(st.sampled_from(fragments) | st.binary(max_size=3), max_size=30).map(b"".join)


STREAMS = made_of(
    b"data:",
    b"data: ",
    b"event: endpoint",
    b":",
    b"\r",
    b"\n",
    b"\r\n",
    b"\xef\xbb\xbf",
    b"\xe2\x80\xa8",
    b'{"jsonrpc":"2.0","id":1,"result":{}}',
)
BRACKETS = made_of(b"{", b"}", b"[", b"]", b'"', b"\\", b'"id":', b'"error":', b'"jsonrpc"', b"NaN", b",", b"[" * 90)
WORDS = (
    "result error code data tools name type object properties required $ref $id $schema uri _meta x-mcp-header".split()
)
WORDS += ["supported", "2026-07-28", "input_required", "method", "#/properties/0", "\ud83d", "http://[", ""]
LEAVES = (
    st.none()
    | st.booleans()
    | st.sampled_from([0, -1, -32022, -32020, -32601, 1.5, 1e308, 10**30])
    | st.sampled_from(WORDS)
)
JSON = st.recursive(
    LEAVES,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3),
    max_leaves=8,
)


@given(STREAMS, st.lists(st.integers(0, 200), max_size=12))
def test_events_do_not_depend_on_how_the_bytes_are_split(stream, cuts):
    whole = EventParser()
    split = EventParser()
    chunks = [stream[start:end] for start, end in itertools.pairwise([0, *sorted(cuts), len(stream) + 200])]
    assert [event for chunk in chunks for event in split.feed(chunk)] == whole.feed(stream)
    assert split.pending() == whole.pending()


@given(STREAMS | BRACKETS)
def test_any_body_parses_to_messages_or_none(body):
    assert all(isinstance(message, dict) for message in parse_body(body).messages)
    assert Exchange("x", status=200, body=body).summary.startswith("HTTP 200")


ANY_TEXT = st.text(st.characters() | st.sampled_from('\0\x1f\x7f"\\\ud800\udfff\uffff\U00010000'), max_size=4)
ANY_VALUE = ANY_TEXT | st.integers() | st.floats(allow_nan=False) | st.sampled_from([None, True, 1e16, 1e-5, 10**30])


@given(st.dictionaries(ANY_TEXT, ANY_VALUE | st.dictionaries(ANY_TEXT, ANY_VALUE, max_size=2), max_size=3))
def test_the_fast_reader_and_writer_agree_with_json(value):
    text = canonical(value, fingerprint(value))
    compact = {"sort_keys": True, "separators": (",", ":")}
    assert text == utf8(json.dumps(value, ensure_ascii=False, **compact))
    assert in_ascii(text) == json.dumps(value, **compact)
    raw = json.dumps(value).replace("Infinity", "1e400").encode()
    assert repr(parse_json(raw).value) == repr(records.parse(raw)) == repr(json.loads(raw))


@given(st.integers(100, 160), st.text('[]{}"\\', max_size=300))
def test_depth_is_measured_outside_strings(depth, text):
    raw = ("[" * depth + json.dumps(text) + "]" * depth).encode()
    assert parse_json(raw).unreadable == ("too_deep" if depth > 128 else None)


@given(
    made_of(b"Bearer", b" ", b",", b"=", b'"', b"'", b"\\", b"scope"),
    st.text(st.characters(min_codepoint=32, max_codepoint=126)),
)
def test_any_challenge_parses_and_a_quoted_value_comes_back_whole(noise, value):
    assert all(each.scheme == each.scheme.lower() for each in parse_challenges(noise.decode("latin-1")))
    escaped = value.replace("\\", "\\\\").replace('"', '\\"')
    basic, bearer = parse_challenges(f'Basic realm=x, Bearer Scope = "{escaped}", error=y')
    assert (basic.values("scope"), bearer.values("scope"), bearer.values("error")) == ([], [value], ["y"])


@given(
    st.sampled_from(["http://", "HTTPS://a.b", ""]),
    made_of(b"a", b".", b":", b"/", b"[", b"]", b"::1", b"@", b"%", b"?", b"#", b"80", b"\xc3\xbc"),
)
@settings(max_examples=400)
def test_a_url_is_refused_or_has_a_stable_ascii_form(start, rest):
    url = parse_url(start + rest.decode(errors="surrogateescape"))
    if url is not None:
        assert parse_url(str(url)) == url
        assert str(url).isascii() and str(url).isprintable() and " " not in str(url)


@given(
    made_of(
        b"User-agent: mcp-rollcall\n",
        b"Disallow: ",
        b"Crawl-delay: ",
        b"nan",
        b"1e999",
        b"*",
        b"$",
        b"%",
        b"//[",
        b"\n",
    )
)
def test_any_robots_txt_gives_an_answer(text):
    robots = Robots(text)
    assert robots.disallows_us(parse_url("http://a.net/mcp"), obey_all=True) in (True, False)
    assert 0 <= robots.delay(obey_all=True) <= 10


@given(st.lists(JSON, max_size=5), st.integers(0, 300), made_of(b"\x1f\x8b\x08", b"\0"))
def test_unpacking_gives_every_whole_record_wherever_the_data_is_cut(values, cut, junk):
    members = [records.pack(value) for value in values]
    whole = sum(end <= cut for end in itertools.accumulate(map(len, members)))
    assert list(records.unpack(b"".join(members)[:cut])) == values[:whole]
    assert list(records.unpack(junk.join([b"", *members, b""]))) == values


@pytest.mark.slow
@given(
    st.text(max_size=20),
    st.text(max_size=20),
    st.text(st.characters(min_codepoint=33, max_codepoint=126), min_size=12, max_size=30),
)
def test_a_secret_is_found_as_typed_url_encoded_json_escaped_and_in_base64(before, after, secret):
    text = before + secret + after
    scrub = Scrubber([secret]).text
    encoded = [codec(text.encode()).decode() for codec in (base64.b64encode, base64.urlsafe_b64encode)]
    for form in (text, quote(text, safe=""), json.dumps(text), *encoded, quote(encoded[0], safe="")):
        assert "[hidden]" in scrub(form)


@given(st.text(st.characters()))
def test_printable_text_has_no_control_characters(text):
    assert not [char for char in printable(text) if ord(char) < 32 or 127 <= ord(char) < 160]


SCOPE = Scope(Depth.FULL, call_tools="all", triggers=(Trigger("sampling", "summarise"),))


@cache
def real_transcript(kind):
    async def visit(url):
        network = Network(Conduct(Guard(trusted_origin=url.origin), host_rate=0, robots=None))
        async with HttpChannel(network, url, SCOPE, 10) as channel:
            await follow_plan(channel, str(url), SCOPE, 60)
        return Transcript(str(url), Depth.FULL, tuple(channel.exchanges))

    with LoopbackServer(flawed_server(kind)) as listener:
        return trio.run(visit, parse_url(f"http://127.0.0.1:{listener.port}/mcp"))


def places(value):
    """Each container in a JSON value, with each of its keys."""
    if not isinstance(value, dict | list):
        return
    members = value.items() if isinstance(value, dict) else enumerate(value)
    for key, child in members:
        yield value, key
        yield from places(child)


@pytest.mark.slow
@given(
    st.sampled_from(["modern", "legacy", "wall"]),
    st.randoms(use_true_random=True),
    st.lists(JSON, min_size=1, max_size=4),
)
@settings(max_examples=400)
def test_any_json_in_any_reply_is_planned_graded_and_stored(kind, rng, values):
    original = real_transcript(kind)
    exchanges = list(original.exchanges)
    for value in values * 2:
        index = rng.choice([rng.randrange(len(exchanges)), rng.randrange(4)])
        holder = [parse_json(exchanges[index].body).value]
        container, key = rng.choice(list(places(holder)))
        container[key] = value
        exchanges[index] = replace(exchanges[index], body=json.dumps(holder[0]).encode())

    replayed = []
    steps = plan(original.url, SCOPE)
    reply = None
    while request := _next(steps, reply):
        require_permitted(request, SCOPE)
        reply = next((e for e in exchanges if e.probe == request.probe), exchanges[0])
        reply = replace(reply, probe=request.probe, sent=request.message, via=request.via)
        replayed.append(reply)

    visit = Visit(
        Target("id", original.url, "h", "d", None), replace(original, exchanges=tuple(replayed)), "2026-01-01T00:00:00Z"
    )
    assert from_record(next(records.unpack(records.pack(to_record(visit))))) == visit
    stored = visit_rows(visit, "000001.jsonl.gz")
    assert stored["endpoints"][0]["access_reason"] != "scanner_error"
    assert not [finding for finding in stored["findings"] if finding["outcome"] == "error"]
    assert not [row for row in stored["compatibility"] if row.get("cause") == "scanner_error"]
    for name, rows in stored.items():
        part = TablePart(TABLES[name])
        part.add(rows, "id")
        assert part.frame("scan").height == len(rows)


def _next(steps, reply):
    try:
        return steps.send(reply)
    except StopIteration:
        return None
