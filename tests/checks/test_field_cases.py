"""One scan of every server in tests/support/field_cases.py."""

import socket
from unittest import mock

import pytest

from checks.observation.transcript import Peer
from scanner.crawl.halted_probes import HaltedProbes
from scanner.formats import records
from scanner.formats.visits import from_record
from tests.support.field_cases import CASES
from tests.support.scanning import scan
from tests.support.world import OFF_LIMITS, World


@pytest.fixture(scope="module")
def field(tmp_path_factory):
    with World() as world, socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        urls = {name: world.add(name, case.handler, whole_host=True) for name, case in CASES.items()}
        urls["refused"] = f"http://refused.localhost:{unheard.getsockname()[1]}/mcp"
        # Who is drawn for the request after DELETE depends on the port, and the cases count requests.
        with mock.patch.object(HaltedProbes, "watches_delete", return_value=False):
            return scan(tmp_path_factory.mktemp("field"), urls.values(), timeout=3.0), urls


@pytest.mark.parametrize("name", CASES)
def test_case_gets_the_right_conclusion(field, name):
    scanned, urls = field
    case = CASES[name]
    findings = scanned.findings(urls[name])
    scanned.assert_row(urls[name], **case.row)
    assert scanned.failures(urls[name], "must") == case.musts
    assert {rule: findings[rule]["outcome"] for rule in case.outcomes} == case.outcomes


def test_nothing_was_lost_to_a_bug(field):
    scanned, urls = field
    assert scanned.manifest["status"] == "complete"
    assert scanned.manifest["summary"]["rule_errors"] == 0
    assert scanned.rows.keys() == set(urls.values())


def test_a_refused_connection_gets_one_later_try_and_both_are_kept(field):
    scanned, urls = field
    scanned.assert_row(urls["refused"], access="unreachable", access_reason="refused", attempts=2, request_count=0)
    visits = [r for r in records.read_records(scanned.folder / "raw/visits") if r["url"] == urls["refused"]]
    assert [(visit["attempt"], visit["final"]) for visit in visits] == [(1, False), (2, True)]


def test_the_record_keeps_what_was_odd_about_a_reply(field):
    scanned, urls = field
    visits = {line["url"]: from_record(line).transcript for line in records.read_records(scanned.folder / "raw/visits")}
    assert visits[urls["length-twice"]].exchanges[0].http_deviations == ("Duplicate Content-Length",)
    assert "Duplicate Content-Length" in visits[urls["lengths-disagree"]].exchanges[0].detail
    resumed = visits[urls["resumes-after-half-an-event"]].exchanges
    assert [(e.probe, e.resumptions, e.requests) for e in resumed if e.resumptions] == [("tools", 3, 4)]
    assert not any(exchange.resumptions for exchange in visits[urls["resumes-tomorrow"]].exchanges)
    assert visits[urls["refused"]].exchanges[0].peer == Peer(("127.0.0.1",))
    assert visits[urls["redirect-off-limits"]].exchanges[0].peer == Peer((OFF_LIMITS,))


def test_rules_that_do_not_apply_have_no_row(field):
    scanned, urls = field
    assert scanned.findings(urls["api-key-wall"]).keys() == {"auth.challenge", "auth.uses-oauth"}
    assert not scanned.findings(urls["bot-page"])
    assert not [rule for rule in scanned.findings(urls["gzip"]) if rule.startswith(("auth.", "cache.", "header."))]
