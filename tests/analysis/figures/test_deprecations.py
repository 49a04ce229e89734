"""Who would break if a deprecated feature went, and whether a cohort can drop the handshake."""

import pytest

from analysis.db.dataset import Dataset
from analysis.db.view import View
from analysis.figures.cohorts import Cohort, HandshakeNeed, members_by_handshake
from analysis.privacy.policy import Audience
from analysis.site.chapters.cohorts import handshake_answer
from scanner.formats.scans import find_scans
from tests.support.command import cli
from tests.support.figures import pick, rows_of
from tests.support.files import read_json
from tests.support.handmade import MODERN, endpoint, listing, write_scan

REGISTRATION = "auth.dynamic_registration"
DOCUMENTS = "auth.client_id_documents"
DEPRECATED = ("handshake", "transport.http_sse", "capability.tasks", "capability.logging", REGISTRATION)
# Each endpoint's registry entry, and its row.
ENDPOINTS = [
    ("x.y/old", endpoint("old", "old.org", readiness="not_ready", transport="http_sse")),
    ("x.y/both", endpoint("both-sse", "shared.org", readiness="not_ready", transport="http_sse")),
    ("x.y/both", endpoint("both-new", "shared.org", readiness="ready", **MODERN)),
    ("x.y/lax", endpoint("lax", "shared.org", readiness="not_ready", **MODERN)),  # it fails only the header test
    ("x.y/refuses", endpoint("refuses", "refuses.org", readiness="not_ready", **MODERN)),
    ("x.y/flawed", endpoint("flawed", "flawed.org", readiness="ready", **MODERN)),
    ("x.y/unclear", endpoint("unclear", "unclear.org", extensions=["io.modelcontextprotocol/tasks"], **MODERN)),
    *((f"x.y/wall{n}", endpoint(f"wall{n}", f"wall{n}.org", "auth_required")) for n in range(3)),
]


@pytest.fixture(scope="module")
def scan(tmp_path_factory):
    features = []
    for _, row in ENDPOINTS[:7]:
        present = dict.fromkeys(DEPRECATED[:4], True) | {"transport.http_sse": row["transport"] == "http_sse"}
        features += [{"endpoint_id": row["endpoint_id"], "feature": k, "present": v} for k, v in present.items()]
    for number, offers in enumerate([(True, False), (True, True), (False, True)]):
        for feature, present in zip((REGISTRATION, DOCUMENTS), offers, strict=True):
            features.append({"endpoint_id": f"wall{number}", "feature": feature, "present": present})
    served = {"lax": "pass", "refuses": "fail", "unclear": "inconclusive"}
    clients = {"typescript-2": "works", "modern-only": "loses_tools"}
    return write_scan(
        tmp_path_factory.mktemp("deprecations") / "scan",
        "2026-09-01",
        endpoints=[row for _, row in ENDPOINTS],
        listings=[listing(name, row["endpoint_id"], 9) for name, row in ENDPOINTS],
        features=features,
        feature_catalogue=[{"feature": feature, "status": "deprecated"} for feature in DEPRECATED],
        findings=[
            {"endpoint_id": k, "rule": "modern.served", "level": "must", "outcome": v} for k, v in served.items()
        ],
        compatibility=[{"endpoint_id": "flawed", "client": k, "outcome": v} for k, v in clients.items()],
    )


@pytest.mark.parametrize("figure", ["removal", "removal_trend"])
def test_a_removal_breaks_only_those_known_to_lack_the_successor(scan, figure):
    assert sorted(pick(rows_of(scan, figure), "feature n unknown total")) == [
        (REGISTRATION, 1, 0, 3),
        ("capability.logging", 0, 7, 7),
        ("capability.tasks", 6, 0, 7),
        ("handshake", 2, 1, 7),
        ("transport.http_sse", 1, 0, 7),
    ]


@pytest.mark.parametrize(
    "of_successor, least_and_unknown",
    [
        ({f"features {DOCUMENTS}": {"yes": 25, "no": 75}}, (55, 20)),
        ({"findings auth.cimd readiness": {"yes": 90, "no": 10}}, (70, 10)),
        ({}, (0, 80)),
    ],
)
def test_published_totals_give_only_bounds_for_dynamic_registration(scan, of_successor, least_and_unknown):
    totals = {f"features {REGISTRATION}": {"yes": 80, "no": 20}} | of_successor
    rows = rows_of(scan, "removal", audience=Audience.GUARDED, totals={"2026-09-01": totals})
    assert pick(rows, "n unknown total by_host", feature=REGISTRATION) == [(*least_and_unknown, 100, True)]
    assert pick(rows_of(scan, "removal", audience=Audience.PUBLIC), "n", feature=REGISTRATION) == []


def test_each_member_of_a_cohort_gets_one_answer(scan):
    scans = find_scans([scan])
    dataset = Dataset(scans)
    server = {row["endpoint_id"]: row["server_id"] for row in dataset.rows("FROM lineage")}
    members = {id_: [id_] for id_ in ("old", "both-sse", "lax", "refuses", "flawed", "unclear", "wall0")}
    members |= {"entry": ["both-sse", "both-new"], "two entries": ["both-new", "old"], "stranger": []}
    cohort = Cohort("ours", {name: frozenset(map(server.get, ids)) for name, ids in members.items()})
    assert members_by_handshake(dataset, View(scans, subset="host = 'old.org'"), cohort) == {
        HandshakeNeed.NEEDED: ["old", "both-sse", "refuses", "flawed", "two entries"],
        HandshakeNeed.UNKNOWN: ["unclear", "wall0"],
        HandshakeNeed.UNMATCHED: ["stranger"],
        HandshakeNeed.NOT_NEEDED: ["lax", "entry"],
    }


@pytest.mark.parametrize(
    "counts, start, end",
    [
        ((0, 0, 0, 2), "The list “a” can drop", "in the scan: none is known to need it and 2 work without it."),
        (
            (1, 0, 0, 1),
            "The list “a” cannot drop",
            "Each of its 2 members is in the scan: 1 needs it and 1 works without it.",
        ),
        ((0, 48, 0, 2), "It is not known whether", "2 work without it and 48 cannot be told."),
        (
            (0, 0, 48, 2),
            "It is not known whether",
            "in the scan: none is known to need it and 2 work without it.",
        ),
        ((0, 0, 1, 0), "It is not known whether", "The scan has none of its members."),
    ],
)
def test_a_cohort_gets_a_yes_only_if_every_member_is_known_to_work(counts, start, end):
    answer = handshake_answer("a", dict(zip(HandshakeNeed, counts, strict=True)))
    assert answer.startswith(start) and answer.endswith(end)


@pytest.mark.slow
def test_the_terminal_names_the_members_and_the_site_does_not(scan, tmp_path):
    (tmp_path / "ours.txt").write_text("x.y/old\nx.y/both\nx.y/wall0\nhttps://stranger.org/mcp?key=hunter2\n")
    printed = cli("report", scan, "--out", tmp_path / "site", "--cohort", f"ours={tmp_path / 'ours.txt'}").stdout
    assert "The list “ours” cannot drop the handshake yet. Of its 4 members, 3 are in the scan" in printed
    assert "Need the handshake:\n  x.y/old\nCannot be told" in printed and "  https://stranger.org/mcp" in printed
    assert "x.y/both" not in printed and "hunter2" not in printed
    (cohort,) = read_json(tmp_path / "site/aggregates.json")["cohorts"]
    assert cohort["handshake"] == {"need_it": 1, "cannot_be_told": 1, "not_matched": 1, "work_without_it": 1}
    assert not [path for path in (tmp_path / "site").rglob("*.*") if b"x.y/old" in path.read_bytes()]
