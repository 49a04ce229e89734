"""The logging capability and its levels."""

from checks.judging.rule import SHOULD, Notes, Problem, rule
from checks.observation.observe import Observation
from checks.protocol.revisions import R2026_07
from checks.protocol.spec import INVALID_PARAMS
from checks.rules.expect import expect_refusals


@rule(
    "logging.invalid-level",
    SHOULD,
    when=lambda seen: seen.declares("logging"),
    probes=["bad-log-level"],
    spec="server/utilities/logging#error-handling",
    fix="Refuse a log level that is not one of syslog's with -32602; before 2026-07-28, in logging/setLevel.",
    public=True,
)
def unknown_log_level_is_refused(seen: Observation) -> Notes:
    """An unknown log level draws -32602, in `_meta` or in a legacy server's `logging/setLevel`."""
    yield from expect_refusals(seen, ("bad-log-level",), INVALID_PARAMS)


@rule(
    "deprecated.logging",
    SHOULD,
    since=R2026_07,
    when=lambda seen: seen.discover,
    probes=["discover"],
    spec="deprecated#deprecated",
    fix="Drop the logging capability; log to standard error or OpenTelemetry.",
    public=True,
)
def logging_is_not_declared(seen: Observation) -> Notes:
    """The deprecated logging capability is not declared."""
    if seen.declares("logging"):
        yield Problem(seen.discover, "the server declares logging")
