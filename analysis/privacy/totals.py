"""The totals of withheld results that may be published, although a dataset names the hosts month after month.

A total can expose a host. If 40 failures end in the month when a host with 40 endpoints upgrades, they were its own. So
the totals that `run` publishes are guarded in three ways:

- A total counts each host once. It is shown only if at least 20 hosts count towards it and at least one does not.
- A scan's totals never change once they are published. A corrected rule therefore shows only in later scans.
- A new total must equal each earlier one, or differ from it in at least 5 hosts that did not all move the same way.
  Otherwise it is left out, so a small list that hardly changes will have gaps.

Someone who knows the results of all hosts but one can still work out the last.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from msgspec import Struct, field

from analysis.db.dataset import Dataset
from analysis.history.cache import Cache
from analysis.privacy.policy import WALL_MEASURES, WITHHELD, Totals
from scanner.formats.scans import Scan
from scanner.formats.tables import TABLES

FEWEST_HOSTS = 20  # that count towards a total
FEWEST_CHANGES = 5  # hosts in which two different totals of one measure differ

Counts = dict[str, int]  # hosts by outcome: `yes`, `no`, or why it was not decided

# A host fails a rule, or has a feature, if any of its endpoints does. Its first wall stands for all of them.
_OUTCOMES = f"""
WITH results AS (
    SELECT endpoint_id, 'findings ' || rule AS measure, ' ' || level AS level,
        CASE outcome WHEN 'fail' THEN 'yes' WHEN 'pass' THEN 'no' ELSE outcome END AS outcome
    FROM builtin_findings WHERE NOT ({TABLES["findings"].public})
    UNION ALL SELECT endpoint_id, 'features ' || feature, '', if(present, 'yes', 'no')
    FROM features WHERE NOT ({TABLES["features"].public})
    UNION ALL SELECT endpoint_id, 'endpoints ' || measure, '', if(offered, 'yes', 'no') FROM (
        UNPIVOT (
            SELECT endpoint_id, {", ".join(f"{sql} AS {name}" for name, sql in WALL_MEASURES.items())}
            FROM endpoints WHERE access = 'auth_required'
            QUALIFY row_number() OVER (PARTITION BY host ORDER BY endpoint_id) = 1
        ) ON COLUMNS(* EXCLUDE endpoint_id) INTO NAME measure VALUE offered
    )
)
SELECT measure || level AS measure, host, outcome FROM results JOIN endpoints USING (endpoint_id)
QUALIFY row_number() OVER (
    PARTITION BY host, results.measure ORDER BY outcome = 'yes' DESC, outcome = 'no' DESC, endpoint_id
) = 1
ORDER BY ALL
"""


class _Result(Struct):
    """One measure in one scan. Its sets of hosts are bit masks in hexadecimal, which are small and quick to compare."""

    counts: Counts
    decided: str
    yes: str


class _Results(Struct):
    """The withheld results of the scans that were read so far."""

    bits: dict[str, int] = field(default_factory=dict)  # each host's place in a mask
    by_scan: dict[str, dict[str, _Result]] = field(default_factory=dict)

    def of(self, scan: Scan) -> dict[str, _Result]:
        """A scan's result for each measure."""
        if scan.id not in self.by_scan:
            masks: dict[str, Counter[str]] = defaultdict(Counter)
            for row in Dataset([scan]).rows(_OUTCOMES):
                bit = self.bits.setdefault(row["host"], len(self.bits))
                masks[row["measure"]][row["outcome"]] |= 1 << bit
            self.by_scan[scan.id] = {measure: _as_result(its_masks) for measure, its_masks in masks.items()}
        return self.by_scan[scan.id]


def _as_result(masks: Counter[str]) -> _Result:
    counts = {outcome: mask.bit_count() for outcome, mask in masks.items()}
    return _Result(counts, decided=hex(masks["yes"] | masks["no"]), yes=hex(masks["yes"]))


def with_new_totals(published: Totals, scans: Sequence[Scan], others: Sequence[Scan] = ()) -> Totals:
    """The totals so far, and those of the `scans` that have none yet. `others` are scans that are no longer used."""
    new = [scan for scan in scans if scan.id not in published]
    if not new:
        return published
    cache = Cache("withheld", _Results, scans)
    known = cache.load() or _Results()
    results = {scan.id: known.of(scan) for scan in scans}
    cache.save(known)
    results |= {scan.id: known.of(scan) for scan in others}
    totals = dict(published)

    def may_be_published(measure: str, result: _Result) -> bool:
        if result.counts.get("yes", 0) < FEWEST_HOSTS or "no" not in result.counts:
            return False
        return all(
            _difference_hides_hosts(result, its_totals[measure], results.get(scan_id, {}).get(measure))
            for scan_id, its_totals in totals.items()
            if measure in its_totals
        )

    for scan in reversed(new):  # where only one of two totals may be shown, it is the newer
        totals[scan.id] = {
            measure: result.counts for measure, result in results[scan.id].items() if may_be_published(measure, result)
        }
    return totals


def _difference_hides_hosts(new: _Result, counts: Counts, old: _Result | None) -> bool:
    """Whether a new total's difference from published `counts` hides each host. `old` is what their scan holds now."""
    if new.counts == counts:
        return True
    more_yes = new.counts["yes"] - counts["yes"]
    more_no = new.counts["no"] - counts["no"]
    if old is None:
        return min(abs(more_yes), abs(more_no)) >= FEWEST_CHANGES
    before = int(old.decided, 16)
    after = int(new.decided, 16)
    erased = max(0, counts["yes"] + counts["no"] - before.bit_count())  # published, but no longer in the old scan
    only_new = (after & ~before).bit_count()
    only_old = (before & ~after).bit_count() + erased
    flipped = ((int(old.yes, 16) ^ int(new.yes, 16)) & before & after).bit_count()
    if only_new + only_old + flipped < FEWEST_CHANGES:
        return False
    # At either end of its range, the difference would give away the outcome of each of those hosts.
    return -(only_old + flipped) < more_yes < only_new + flipped


def totals_in(figures: Mapping[str, Any], scan: Scan | None) -> dict[str, Counts]:
    """The totals in a scan's guarded figures, for a folder that was published before they were recorded.

    It names the figures as they are in those published files, whatever today's are called.
    """
    rows = {f"findings {row['rule']} {row['level']}": row for row in figures.get("failed_rules", ())}
    rows |= {f"features {row['feature']}": row for row in figures.get("feature_adoption", ())}
    rows |= {f"endpoints {row['measure']}": row for row in figures.get("authorization", ())}
    results = _Results().of(scan) if scan else {}
    totals = {}
    for measure, row in rows.items():
        if measure.split()[1] in WITHHELD:
            counts = results[measure].counts if measure in results else {}
            undecided = {outcome: hosts for outcome, hosts in counts.items() if outcome not in ("yes", "no")}
            if sum(undecided.values()) != row.get("undecided", 0):  # the figure does not say why they were
                undecided = {"inconclusive": row.get("undecided", 0)}
            totals[measure] = undecided | {"yes": row["n"], "no": row["total"] - row["n"]}
    return totals
