"""The page for the protocol's maintainers: who would break if a deprecated feature were removed."""

from analysis.db.dataset import Rows
from analysis.site import exhibits, over_time
from analysis.site.chapters import adoption
from analysis.site.charts import Bar, style
from analysis.site.exhibits import Column, counted, exhibit
from analysis.site.findings import moved
from analysis.site.labels import GUARDED, feature_label
from analysis.site.parts import Advice, Exhibit, Page, Section
from analysis.site.results import Results, Row, find, where
from analysis.site.words import count, day, joined, mid_sentence, number, of, round_percent, some_of
from checks.observation.features import FEATURES

_CATALOGUE = {feature.id: feature for feature in FEATURES}
_REGISTRATION = "auth.dynamic_registration"
_LOGGING = "capability.logging"
# The features without which a client cannot reach a server at all. They are shown first.
_WAYS_IN = ("handshake", "session", "transport.http_sse", _REGISTRATION)
_FILLS = {
    "Nothing in its place": style.ORANGE,
    "Cannot be told": style.HATCHED,
    "Has the successor too": style.LIGHT_BLUE,
}
_WHY = (
    "The protocol retires features, and each client must decide when to stop supporting them. A server that offers an "
    "old feature beside its successor would lose nothing. The ones that count offer the old feature alone.",
    "The handshake is the greeting with which every connection used to begin. A client that drops it cannot reach such "
    "a server at all. The same goes for sessions and HTTP+SSE. Without dynamic registration it cannot sign itself up, "
    "and without logging or the old tasks it loses only that feature.",
)
_ADVICE = (
    Advice(
        "If you decide a removal",
        "Quote those with nothing in its place, and the direction of their curve. These count servers, not users. "
        "Roots and sampling are deprecated too, but they belong to clients, which a scan cannot see.",
    ),
    Advice(
        "If you build a client",
        "`mcp-rollcall report --cohort` says whether the servers on your own list can do without the handshake, and "
        "names those that cannot.",
    ),
)


def page(results: Results) -> Page:
    rows = sorted(results["removal"], key=_place)
    lead = _removal(rows, results)
    finding = lead.finding
    if not rows:
        needs_regrade = results["features"] and not results["feature_adoption"]
        finding = (
            f"This scan cannot say who depends on a deprecated feature{' until a regrade' if needs_regrade else ''}."
        )
    sections = [
        Section("curves", "Is it getting safer?", figures=[_trend(results)]),
        Section("deprecations", "Feature by feature", entries=_entries(rows)),
    ]
    return Page(
        "features.html",
        "Removals",
        "Who would break if an old feature were removed?",
        finding,
        sections,
        headline=_headline(rows),
        lead=lead,
        why=_WHY,
        advice=_ADVICE,
        details=adoption.figures(results),
    )


def _place(row: Row) -> tuple[int, str]:
    feature = row["feature"]
    return _WAYS_IN.index(feature) if feature in _WAYS_IN else len(_WAYS_IN), feature


def _name(row: Row) -> str:
    return feature_label(row["feature"])


def _headline(rows: Rows) -> str:
    row = find(rows, feature="handshake")
    if row is None:
        return ""
    if row["n"] and row["total"] > 1:
        least = "at least " if row["unknown"] else ""
        return f"Dropping the old handshake today would cut off {least}{round_percent(row['share'])} of open endpoints"
    if not row["n"] and not row["unknown"]:
        return "No open endpoint is known to need the old handshake"
    return ""


def _population(row: Row) -> str:
    """What a row counts."""
    if row["feature"] != _REGISTRATION:
        return "open endpoint"
    return "OAuth host" if row["by_host"] else "OAuth endpoint"


def _who_breaks(row: Row) -> str:
    """Sentences on those that have a feature and nothing in its place."""
    name = mid_sentence(_name(row))
    noun = _population(row)
    its = "their" if name.endswith("s") else "its"
    offering = f"{some_of(row['offering'], row['total'], noun, ('offers', 'offer'))} {name}."
    if not row["offering"]:
        return offering
    if row["feature"] == _LOGGING:
        return f"{offering} Whether they have anything in its place cannot be seen from outside."
    if row["unknown"] and not row["n"]:
        return f"{offering} For {number(row['unknown'])}, it cannot be told whether there is anything in {its} place."
    if row["unknown"] and row["by_host"]:
        bounds = f"Between {number(row['n'])} and {number(row['n'] + row['unknown'])}"
        return f"{bounds} of {count(row['total'], noun)} offer {name} and nothing in {its} place."
    finding = f"{some_of(row['n'], row['total'], noun, ('offers', 'offer'))} {name} and nothing in {its} place."
    if row["unknown"]:
        finding += f" For {number(row['unknown'])} more, that cannot be told."
    return finding


def _removal(rows: Rows, results: Results) -> Exhibit:
    def value(row: Row) -> str:
        if row["unknown"] and not row["n"]:
            return f"up to {of(row['unknown'], row['total'])}"
        if row["unknown"]:
            return f"{number(row['n'])} to {of(row['n'] + row['unknown'], row['total'])}"
        return of(row["n"], row["total"])

    def name(row: Row) -> str:
        return f"{_name(row)} (of {_population(row)}s)" if row["feature"] == _REGISTRATION else _name(row)

    bars = []
    for row in rows:
        counts = (row["n"], row["unknown"], row["offering"] - row["n"] - row["unknown"])
        bars.append(Bar(name(row), value(row), dict(zip(_FILLS, counts, strict=True)), row["total"]))
    columns: list[Column] = [("Feature", name), counted("Offer it", "offering"), counted("Nothing in its place", "n")]
    columns += [counted("Cannot be told", "unknown"), counted("Of", "total")]
    told = [row for row in rows if row["feature"] in ("handshake", _REGISTRATION)] or rows[:1]
    note = (
        "An old URL has a successor if another URL of its registry entry has. An OAuth endpoint is one that needs "
        "credentials, and whose authorization server's metadata we could read."
    )
    if results.is_guarded:
        note += f" For dynamic registration, published totals give only a range. {GUARDED}"
    elif results.is_narrowed:
        note += " Dynamic registration is left out, like every result on authorization."
    key = "The numbers are those with nothing in its place."
    return exhibit(
        "removal",
        exhibits.table(rows, columns, exhibits.bars(bars, _FILLS, key=key)),
        joined(*map(_who_breaks, told)),
        "The endpoints on which each feature could be observed.",
        note,
        "How many offer a deprecated feature, and nothing in its place?",
    )


def _entries(rows: Rows) -> list[tuple[str, str, str]]:
    entries = [_entry(row) for row in rows]
    if rows and not where(rows, feature=_REGISTRATION):
        text = "There is no figure for it here: no server showed it, or the result is withheld."
        entries.append((f"deprecated-{_REGISTRATION}", feature_label(_REGISTRATION), text))
    return entries


def _entry(row: Row) -> tuple[str, str, str]:
    """A feature's dependants, its schedule and its successor."""
    sentences = [_who_breaks(row)]
    if feature := _CATALOGUE.get(row["feature"]):
        if feature.until:
            sentences.append(f"{feature.until} is the last revision to have it.")
        if feature.earliest_removal:
            sentences.append(f"The earliest date for its removal is {day(feature.earliest_removal)}.")
        successor = feature_label(feature.successor) if feature.successor in _CATALOGUE else feature.successor
        sentences.append(f"Its successor: {successor}.")
    return f"deprecated-{row['feature']}", _name(row), joined(*sentences)


def _trend(results: Results) -> Exhibit:
    # Where nothing is known either way, a point at zero would read as safe.
    rows = [row for row in sorted(results["removal_trend"], key=_place) if row["n"] or not row["unknown"]]
    lines = {}
    for feature in dict.fromkeys(row["feature"] for row in rows if row["n"]):
        line = where(rows, feature=feature)
        is_a_bound = any(row["by_host"] for row in line)
        lines[f"{feature_label(feature)}, at least" if is_a_bound else feature_label(feature)] = line
    points = {name: over_time.points(line, band=("share", "high")) for name, line in lines.items()}
    key = ""
    if any(row["unknown"] for line in lines.values() for row in line):
        key = "The shading adds those for which it cannot be told."
    finding = "No scan has found an endpoint that is known to depend on a deprecated feature."
    if lines:
        name, line = next(iter(lines.items()))
        finding = f"The share known to depend on {mid_sentence(name)} {moved(line)}."
    return exhibit(
        "removal_trend",
        over_time.first_and_latest(lines, "Feature", over_time.chart(points, results["trend"], key, in_panels=True)),
        finding,
        "In each scan, the endpoints on which the feature could be observed.",
        f"For dynamic registration: {mid_sentence(GUARDED)}" if results.is_guarded else "",
        "What share has offered a feature and nothing in its place, scan by scan?",
    )
