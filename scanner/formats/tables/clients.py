"""Which clients can use each server."""

from checks.clients import CLIENTS, judge_clients
from checks.clients.outcome import ClientOutcome
from scanner.formats.table import COUNT, ENDPOINT_ID, FLAG, TEXT, Column, Rows, scan_table, visit_table
from scanner.formats.table_inputs import GradedVisit, ScanInputs

_CLIENT = Column("client", TEXT, "The client's [id](clients.md)", public=True)
_WORKS = {client: {"client": client, "outcome": ClientOutcome.WORKS.value, "tools_lost": 0} for client in CLIENTS}


@scan_table(
    "a client, as it was at grading",
    ("client",),
    _CLIENT,
    Column("title", TEXT, "The client's name, for readers", public=True),
    Column("version", TEXT, "An SDK's version, or the day on which an API's limits were read", public=True),
    Column("kind", TEXT, "`sdk` or `model_api`", public=True),
    Column("basis", TEXT, "`tested` against the real client, or `documented` and never run", public=True),
    Column("source", TEXT, "An SDK's repository, or the source of an API's first limit", public=True),
    public=True,
)
def clients(_: ScanInputs) -> Rows:
    for client in CLIENTS.values():
        yield {
            "client": client.id,
            "title": client.title,
            "version": client.version,
            "kind": client.kind,
            "basis": client.basis,
            "source": client.source,
        }


@visit_table(
    "an open endpoint and a client",
    ("endpoint_id", "client"),
    ENDPOINT_ID,
    _CLIENT,
    Column("outcome", TEXT, "`works`, `loses_tools`, `cannot_connect` or `unknown`. No tool is called", public=True),
    Column("cause", TEXT, "The [id](clients.md#causes) of the first obstacle; null if it works", public=True),
    Column(
        "only_cause", FLAG, "For a failure: whether `cause` is the only obstacle or doubt that was seen", public=True
    ),
    Column(
        "tools_lost",
        COUNT,
        "How many of the tools that we read the client cannot use; null if the outcome or the list is unknown",
        public=True,
    ),
    Column("exchange", COUNT, "The exchange that shows the cause, as in `findings`"),
    public=True,
)
def compatibility(graded: GradedVisit) -> Rows:
    for client, (outcome, obstacle, tools_lost, is_only_cause) in judge_clients(graded.seen).items():
        if obstacle is None:
            yield _WORKS[client]
            continue
        yield {
            "client": client,
            "outcome": outcome.value,
            "cause": obstacle.cause.id,
            "only_cause": is_only_cause,
            "tools_lost": tools_lost,
            "exchange": graded.place(obstacle.exchange),
        }
