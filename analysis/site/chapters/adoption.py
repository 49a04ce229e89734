"""The figures on what servers offer: their features, extensions and authorization."""

from collections import defaultdict

from analysis.db.dataset import Rows
from analysis.privacy.policy import WITHHELD
from analysis.site import exhibits, over_time
from analysis.site.exhibits import Column, counted, exhibit, shares
from analysis.site.findings import commonest, moved_most
from analysis.site.labels import GUARDED, feature_label, label
from analysis.site.parts import Exhibit
from analysis.site.results import Results, Row, find
from analysis.site.words import count, joined, listed, mid_sentence, percent, share, some_of
from checks.observation.features import FEATURES

_MEANINGS = {feature.id: feature.meaning for feature in FEATURES}
_OBSERVED = "Endpoints on which the feature could be observed."
_OBSERVED_GUARDED = f"{_OBSERVED} For authorization: {mid_sentence(GUARDED)}"
_CURVES = {
    "deprecated": "How many offer each deprecated feature, scan by scan?",
    "capability": "How have the core features spread?",
    "extension": "How have extensions spread?",
    "tools": "How have the features of tools spread?",
    "auth": "How have the features of authorization spread?",
}


def figures(results: Results) -> list[Exhibit]:
    return [
        _declared(results["features"]),
        _extensions(results["extensions"]),
        _authorization(results),
        *_curves(results),
        _every_feature(results),
    ]


def _declared(rows: Rows) -> Exhibit:
    core = [row for row in rows if row["feature"] in ("tools", "resources", "prompts")]
    finding = ""
    if core:
        offers = listed([f"{percent(row['share'])} offer {row['feature']}" for row in core])
        finding = f"Of {count(core[0]['total'], 'open endpoint')}, {offers}."
    return exhibit(
        "features",
        shares(rows, "Feature", lambda row: label(row["feature"])),
        finding,
        "Open endpoints on which it could be told.",
        "This counts what servers declare or show. It is no measure of use.",
        "What do open servers offer?",
    )


def _extensions(rows: Rows) -> Exhibit:
    def name(row: Row) -> str:
        return feature_label(f"extension.{row['extension']}")

    return exhibit(
        "extensions",
        shares(rows, "Extension", name),
        commonest(rows, "one", lambda row: f"“{name(row)}”") or "No open endpoint declares an extension.",
        "Open endpoints.",
        "Unofficial extensions are counted together, because an id can name its publisher.",
    )


def _authorization(results: Results) -> Exhibit:
    rows = results["authorization"]
    noun = "host" if results.is_guarded else "endpoint"
    finding = "No total can be published for this scan." if results.is_guarded and not rows else ""
    if row := find(rows, measure="uses_oauth"):
        finding = f"{some_of(row['n'], row['total'], f'walled {noun}', ('shows', 'show'))} a sign of OAuth."
    denominator = f"Walled {noun}s for which the document behind the measure was read."
    unmeasured = [] if results.is_guarded else [counted("Not measured", "not_measured")]
    return exhibit(
        "authorization",
        shares(rows, "Measure", lambda row: label(row["measure"]), *unmeasured),
        finding,
        joined(denominator, GUARDED) if results.is_guarded else denominator,
        "This is all that can be learned behind a wall: the documents that tell a client how to sign in.",
        "How do the servers that need credentials let a client sign in?",
    )


def _curves(results: Results) -> list[Exhibit]:
    """A figure for each group of features, with the commonest features first."""
    by_feature: dict[str, Rows] = defaultdict(list)
    for row in results["feature_curves"]:
        by_feature[row["feature"]].append(row)
    groups: dict[str, dict[str, Rows]] = {group: {} for group in _CURVES}
    for feature, rows in sorted(by_feature.items(), key=lambda item: -(item[1][-1]["share"] or 0)):
        group = "deprecated" if rows[-1]["status"] == "deprecated" else feature.partition(".")[0]
        groups.get(group, groups["capability"])[feature_label(feature)] = rows
    return [_curve(group, lines, results) for group, lines in groups.items() if lines]


def _curve(group: str, lines: dict[str, Rows], results: Results) -> Exhibit:
    seen = {name: rows for name, rows in lines.items() if any(row["n"] for row in rows)}
    never_seen = listed([mid_sentence(name) for name in lines if name not in seen])
    points = {name: over_time.points(rows) for name, rows in seen.items()}
    is_guarded = results.is_guarded and any(rows[0]["feature"] in WITHHELD for rows in lines.values())
    return exhibit(
        f"feature_curves.{group}",
        over_time.first_and_latest(seen, "Feature", over_time.chart(points, results["trend"], in_panels=True)),
        moved_most(seen) if seen else f"No scan has seen any of these: {never_seen}.",
        _OBSERVED_GUARDED if is_guarded else _OBSERVED,
        f"Never seen: {never_seen}." if never_seen else "",
        _CURVES[group],
    )


def _every_feature(results: Results) -> Exhibit:
    def meaning(row: Row) -> str:
        return ". ".join(filter(None, (feature_label(row["feature"]), _MEANINGS.get(row["feature"]))))

    rows = sorted(results["feature_adoption"], key=lambda row: -row["share"])
    columns: list[Column] = [("Feature", meaning), ("Status", lambda row: row["status"]), ("Offered by", share)]
    finding = ""
    if rows:
        offered = sum(bool(row["n"]) for row in rows)
        finding = f"{some_of(offered, len(rows), 'observable feature', ('is', 'are'))} offered at least once."
    return exhibit(
        "feature_adoption",
        exhibits.table(rows, columns),
        finding,
        _OBSERVED_GUARDED if results.is_guarded else _OBSERVED,
        question="How many offer each feature?",
    )
