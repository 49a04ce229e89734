"""What servers offer, and what they are built and hosted on."""

from datetime import date

from checks.observation.features import FEATURES
from scanner.formats.table import COUNT, DAY, ENDPOINT_ID, FLAG, TEXT, Column, Rows, scan_table, sql_in, visit_table
from scanner.formats.table_inputs import GradedVisit, ScanInputs


@visit_table(
    'an endpoint and a feature that could be observed on it. No row means "could not tell"',
    ("endpoint_id", "feature"),
    ENDPOINT_ID,
    Column("feature", TEXT, "Its [id](features.md)", public=True),
    Column("present", FLAG, "Whether the server declares or shows it, not whether anyone uses it", public=True),
    Column("exchange", COUNT, "The exchange that shows it, as in `findings`"),
    public=sql_in("feature", (feature.id for feature in FEATURES if feature.public)),
)
def features(graded: GradedVisit) -> Rows:
    seen = graded.seen
    for feature in FEATURES:
        if sign := feature.sign(seen):
            yield {"feature": feature.id, "present": sign.present, "exchange": graded.place(sign.exchange)}


@scan_table(
    "a feature, as it was at grading",
    ("feature",),
    Column("feature", TEXT, "The feature's id", public=True),
    Column("meaning", TEXT, "When it counts as present", public=True),
    Column("since", TEXT, "The revision that introduced it; null for an extension", public=True),
    Column("status", TEXT, "`current`, `deprecated` or `extension`", public=True),
    Column("earliest_removal", DAY, "The first day on which a new revision may remove it", public=True),
    Column("successor", TEXT, "What to use in its place", public=True),
    Column("spec_url", TEXT, "Where it is specified", public=True),
    Column("last_revision", TEXT, "The last revision that has it, if later ones do not", public=True),
    public=True,
)
def feature_catalogue(_: ScanInputs) -> Rows:
    for feature in FEATURES:
        yield {
            "feature": feature.id,
            "meaning": feature.meaning,
            "since": feature.since,
            "status": feature.status,
            "earliest_removal": date.fromisoformat(feature.earliest_removal) if feature.earliest_removal else None,
            "successor": feature.successor,
            "spec_url": feature.url,
            "last_revision": feature.until,
        }


@visit_table(
    "a sign of what an endpoint is built or hosted on",
    ("endpoint_id", "kind", "name"),
    ENDPOINT_ID,
    Column("kind", TEXT, "`sdk`, `framework`, `platform` or `edge`", public=True),
    Column("name", TEXT, "Its [name](stacks.md), such as `vercel`. Signs that disagree each have a row", public=True),
    Column("exchange", COUNT, "The exchange that shows it; null for a default domain"),
    public=True,
)
def traits(graded: GradedVisit) -> Rows:
    for trait in graded.traits:
        yield {"kind": str(trait.kind), "name": trait.name, "exchange": graded.place(trait.exchange)}
