"""The rows of docs/reference/limits.md, with each number taken from the code."""

from checks import limits
from checks.drift import budget
from scanner.crawl import crawler, step_limit, visitor
from scanner.grading import watchdog
from scanner.net.channels import answer_stream, follow, http, relay
from scanner.net.conduct import gate
from scanner.net.transport import body, connection, inflate, resolver
from scanner.sources import registry, registry_pages


def size(in_bytes):
    if in_bytes >= 2**20:
        return f"{in_bytes / 2**20:g} MiB"
    return f"{in_bytes / 2**10:g} KiB"


# What is bounded, the limit, and the outcome of meeting it.
LIMITS = [
    (
        "A body, after inflating gzip, deflate, brotli or zstd",
        f"{size(limits.MAX_BODY_BYTES)}, in at most {inflate.MAX_MEMBERS:,} members",
        "`too_large`",
    ),
    ("Headers", size(connection.MAX_HEAD_BYTES), "`too_large`"),
    ("Values in a JSON message", f"{limits.MAX_JSON_VALUES:,}", "`too_large`"),
    ("An event stream", f"{limits.MAX_STREAM_MESSAGES:,} events, {limits.MAX_STREAM_LINES:,} lines", "`too_large`"),
    ("JSON nesting", f"{limits.MAX_JSON_DEPTH} levels", "`too_deep`"),
    ("Content codings", f"{inflate.MAX_CODINGS} on one body. `compress` is not supported", "`undecodable`"),
    ("Redirects", limits.MAX_REDIRECTS, "`redirect_loop`"),
    (
        "One exchange, with its redirects and resumptions",
        f"`--timeout`, or {visitor.LATER_TRY_TIMEOUTS} times that on the later try",
        "`timeout`",
    ),
    (
        "Resuming a legacy stream",
        f"{limits.MAX_RESUMPTIONS} times a request; an event id of {answer_stream.MAX_EVENT_ID_BYTES:,} bytes",
        "`reset`",
    ),
    (
        "A legacy server's own requests",
        f"{relay.MAX_SERVER_REQUESTS} are answered during one of ours",
        "`timeout`, if it waits for more",
    ),
    (
        "A name lookup",
        f"`--timeout`; {resolver.MAX_LOOKUPS} at once; cached for {resolver.ANSWER_SECONDS / 60:g} minutes",
        "`dns`",
    ),
    ("A web page", f"The first {size(limits.MAX_PAGE_BYTES)}", "None"),
    ("A stream that stays open after its answer", f"{body.LINGER_SECONDS} s, once an endpoint", "`stream.ends` fails"),
    (
        "A list",
        f"{limits.MAX_LIST_PAGES} pages, {limits.MAX_LIST_ITEMS:,} items",
        "`lists_truncated`; its rules cannot pass",
    ),
    (
        "A tool schema",
        size(limits.MAX_SCHEMA_BYTES),
        "`tools.schemas-valid` is inconclusive; with such an output schema, `typescript-1` is `unknown`",
    ),
    (
        "An endpoint",
        f"{follow.ENDPOINT_TIMEOUTS} times the time-out, and {size(limits.MAX_VISIT_BYTES)}",
        "The remaining rules are `not_probed`",
    ),
    ("A 429", f"{http.THROTTLED_REPEATS} repeats, each after at most {gate.MAX_PAUSE_SECONDS:g} s", "`rate_limited`"),
    ("A 503's `Retry-After`", f"{gate.MAX_PAUSE_SECONDS:g} s", "`http_5xx`"),
    (
        "A host that throttles or times out",
        f"Two runs of {crawler.BAD_ENDPOINTS_IN_A_ROW} such endpoints. While another of its endpoints works, "
        f"{crawler.MAX_BAD_VISITS} time-outs",
        "`host_gave_up`",
    ),
    (
        "One step of a visit",
        f"{step_limit.STEP_CPU_SECONDS:g} to {2 * step_limit.STEP_CPU_SECONDS:g} s of CPU, if the scan runs in the "
        "main thread",
        "`scanner_error`",
    ),
    (
        "Grading an endpoint, or one of your own rules on it",
        f"{watchdog.STEP_SECONDS:g} s of CPU",
        "`error` for the running rule, or else `scanner_error`",
    ),
    (
        "A rule that keeps running out of time",
        f"It is skipped on a host after {watchdog.MAX_DEATHS_ON_A_HOST} times, and everywhere after "
        f"{watchdog.MAX_DEATHS_OF_BUILT_IN_RULE} ({watchdog.MAX_DEATHS_OF_OWN_RULE} for your own rules)",
        "The same",
    ),
    (
        "Comparing two tool schemas",
        f"{budget.FREE_STEPS:,} steps plus {budget.STEPS_PER_BYTE} for each byte, up to {budget.MAX_STEPS:,}; "
        f"{budget.MAX_DEPTH} levels",
        "The change is `unclassified`",
    ),
    ("A URL", f"{limits.MAX_URL_LENGTH:,} characters", "It is excluded as `invalid_url`"),
    (
        "The registry",
        f"{registry_pages.PAGE_SECONDS:g} s and {size(registry_pages.MAX_PAGE_BYTES)} a page, `--patience` for each, "
        f"{registry.WALK_SECONDS / 3600:g} hours in all",
        "Exit 2. The scan can be continued",
    ),
]
