"""What servers offer, and who would break if something were removed."""

from collections import defaultdict
from math import inf

from analysis.db.dataset import Rows
from analysis.privacy.policy import WITHHELD
from analysis.site import charts, exhibits
from analysis.site.chapters.blockers import GUARDED
from analysis.site.charts import Bar
from analysis.site.exhibits import Column, counted, exhibit, in_percent, largest, shares
from analysis.site.labels import feature_label, label
from analysis.site.parts import Exhibit, Page, Section
from analysis.site.results import Results, Row, where
from analysis.site.words import day, listed, mid_sentence, number, share
from checks.observation.features import FEATURES

_CATALOGUE = {feature.id: feature for feature in FEATURES}
_OBSERVED = "Endpoints on which the feature could be observed."
_OBSERVED_GUARDED = f"{_OBSERVED} For authorization: {mid_sentence(GUARDED)}"
_GROUPS = {
    "deprecated": "Are deprecated features going away?",
    "capability": "How have the core features moved?",
    "extension": "How have extensions spread?",
    "tools": "How have the features of tools spread?",
    "auth": "How has authorization moved?",
}


def page(results: Results) -> Page:
    removal, curves = results["removal"], _curves(results)
    finding = largest(
        removal,
        "The hardest deprecated feature to retire is {name}: {share} of open endpoints offer nothing in its place.",
        lambda row: mid_sentence(feature_label(row["feature"])),
    )
    if not removal:
        is_old = results["features"] and not results["feature_adoption"]
        finding = "This scan cannot say who depends on a deprecated feature" + (" until a regrade." if is_old else ".")
    finding = finding or "No open endpoint depends on a deprecated feature."
    blind = "Roots and sampling are deprecated too, but they are features of clients, which a scan cannot see."
    use = "These count what servers declare or show. They are no measure of use."
    walls = "This is all that can be learned behind a wall: the documents that tell a client how to sign in."
    *offered, every = _offered(results)
    retiring = [_removal(removal), *(each for each in curves if each.id.endswith(".deprecated"))]
    sections = [
        Section("deprecations", "Deprecations", [blind], retiring, entries=_schedule(results)),
        Section("offered", "What servers offer", [use], offered),
        Section("curves", "A curve for each feature", figures=[each for each in curves if each not in retiring]),
        Section("walls", "Authorization", [walls], [_authorization(results)]),
        Section("every", "Every feature", figures=[every]),
    ]
    return Page("features.html", "Features", "What do servers offer, and what can be retired?", finding, sections)


def _schedule(results: Results) -> list[tuple[str, str, str]]:
    entries = []
    for row in where(results["feature_adoption"], status="deprecated"):
        if feature := _CATALOGUE.get(row["feature"]):
            successor = feature_label(feature.successor) if feature.successor in _CATALOGUE else feature.successor
            parts = {
                f"Offered by {share(row)}.": True,
                f"{feature.until} is the last revision to have it.": feature.until,
                f"It may be removed from {day(row['earliest_removal'] or '2000-01-01')}.": row["earliest_removal"],
                f"In its place: {successor}.": True,
            }
            text = " ".join(part for part, applies in parts.items() if applies)
            entries.append((f"deprecated-{feature.id}", feature_label(feature.id), text))
    return entries


def _name(row: Row) -> str:
    return feature_label(row["feature"])


def _removal(rows: Rows) -> Exhibit:
    lost, kept = "Nothing in its place", "Has the successor too"
    bars = [
        Bar(_name(row), share(row), [(lost, row["share"]), (kept, (row["offering"] - row["n"]) / row["total"])])
        for row in rows
    ]
    columns: list[Column] = [("Feature", _name), counted("Offer it", "offering"), counted(lost, "n")]
    chart = charts.bars(bars, {lost: charts.WARM, kept: charts.DOTTED})
    relying = listed([f"{number(row['n'])} rely on {mid_sentence(_name(row))}" for row in rows if row["n"]])
    return exhibit(
        "removal",
        exhibits.table(rows, [*columns, counted("Of", "total"), in_percent("Share")], chart),
        f"{relying}." if relying else "",
        _OBSERVED,
        "Without the handshake, sessions or HTTP+SSE, a client cannot reach a server that has nothing in their place. "
        "Without logging or the old tasks, it loses only that feature.",
    )


def _curves(results: Results) -> list[Exhibit]:
    lines: dict[str, Rows] = defaultdict(list)
    for row in results["feature_curves"]:
        lines[row["feature"]].append(row)
    groups: dict[str, dict[str, Rows]] = {group: {} for group in _GROUPS}
    for feature, rows in sorted(lines.items(), key=lambda item: -(item[1][-1]["share"] or 0)):
        group = "deprecated" if rows[-1]["status"] == "deprecated" else feature.partition(".")[0]
        groups[group if group in groups else "capability"][feature_label(feature)] = rows
    return [_curve(group, its, results) for group, its in groups.items() if its]


def _curve(group: str, lines: dict[str, Rows], results: Results) -> Exhibit:
    seen = {name: rows for name, rows in lines.items() if any(row["n"] for row in rows)}
    never = listed([mid_sentence(name) for name in lines if name not in seen])
    most = max(seen, key=lambda name: abs((seen[name][-1]["share"] or 0) - (seen[name][0]["share"] or 0)), default=None)
    is_guarded = results.is_guarded and any(rows[0]["feature"] in WITHHELD for rows in lines.values())
    return exhibit(
        f"feature_curves.{group}",
        exhibits.curves(seen, "Feature", results["trend"]),
        f"“{most}” moved most: its share {exhibits.moved(seen[most])}."
        if most
        else f"No scan has seen any of these: {never}.",
        _OBSERVED_GUARDED if is_guarded else _OBSERVED,
        f"Never seen: {never}." if never else "",
        _GROUPS[group],
    )


def _offered(results: Results) -> list[Exhibit]:
    def extension(row: Row) -> str:
        return feature_label(f"extension.{row['extension']}")

    def meaning(row: Row) -> str:
        feature = _CATALOGUE.get(row["feature"])
        return _name(row) + (f". {feature.meaning}" if feature else "")

    features, extensions, every = results["features"], results["extensions"], results["feature_adoption"]
    core = [row for row in features if row["feature"] in ("tools", "resources", "prompts")]
    columns: list[Column] = [("Feature", meaning), ("Status", lambda row: row["status"]), ("Offered by", share)]
    offered = f"{number(sum(bool(row['n']) for row in every))} of the {number(len(every))}"
    return [
        exhibit(
            "features",
            shares(features, "Feature", lambda row: label(row["feature"])),
            f"{listed([share(row) + ' offer ' + row['feature'] for row in core])}." if core else "",
            "Open endpoints on which it could be told.",
            question="What do open servers declare?",
        ),
        exhibit(
            "extensions",
            shares(extensions, "Extension", extension),
            largest(extensions, "The commonest is “{name}”, at {share}.", extension) or "None declares one.",
            "Open endpoints.",
            "Unofficial extensions are counted together, because an id can name its publisher.",
        ),
        exhibit(
            "feature_adoption",
            exhibits.table(sorted(every, key=lambda row: -row["share"]), columns),
            f"{offered} features that could be observed are offered at least once." if every else "",
            _OBSERVED_GUARDED if results.is_guarded else _OBSERVED,
            question="How many offer each feature?",
        ),
    ]


def _authorization(results: Results) -> Exhibit:
    rows = results["authorization"]
    findings = [f"{share(row)} of walls show a sign of OAuth." for row in where(rows, measure="uses_oauth")]
    counts = {row["measure"]: row["n"] for row in rows}
    if (stranded := counts.get("dynamic_registration", 0) - counts.get("client_id_documents", inf)) > 0:
        findings.append(
            f"At least {number(stranded)} offer dynamic registration without its successor, client ID metadata "
            "documents, so its removal would affect them."
        )
    return exhibit(
        "authorization",
        shares(rows, "Measure", lambda row: label(row["measure"]), counted("Not measured", "not_measured")),
        "No total can be published for this scan." if results.is_guarded and not rows else " ".join(findings),
        "Walled endpoints for which the document behind the measure was read."
        + (f" {GUARDED}" if results.is_guarded else ""),
        question="How much of MCP authorization do walls offer?",
    )
