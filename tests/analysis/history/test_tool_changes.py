"""What a change to tools, instructions or prompts says, whether it is confirmed, and where none could be seen."""

import json

import polars as pl
import pytest

from analysis.db.dataset import Dataset
from analysis.db.view import View
from analysis.figures import FIGURES
from analysis.figures.aggregates import aggregate
from analysis.site.chapters import tools as tools_chapter
from analysis.site.results import Results
from checks.drift import MAX_DETAIL, ToolSnapshot, changes
from checks.tools.digests import tool_id
from scanner.formats.scans import find_scans
from tests.support.command import printed_by
from tests.support.exports import exported
from tests.support.figures import pick
from tests.support.histories import day, tool, write
from tests.support.schemas import INTEGER, STRING, of

WIDE = tool("t", a=STRING, b=STRING)
NARROW = tool("t", a=STRING)
GONE = "input.a: is gone, apparently renamed to b"


def details(old, new):
    return changes(ToolSnapshot(input_schema=old), ToolSnapshot(input_schema=new))


def history_of(folder, *scans):
    """One server, with these columns or tools in each scan."""
    for number, seen in enumerate(scans):
        write(folder, number, ("m m ready", {"tools": seen} if isinstance(seen, list) else seen))
    return Dataset(find_scans([folder]))


def rows_by_scan(dataset, columns, table):
    """The rows of a table as tuples, each after the number of its scan."""
    number = f"((scan_id::DATE - DATE '{day(0)}') // 10)::INT"
    return [tuple(row.values()) for row in dataset.rows(f"SELECT {number} AS n, {columns} FROM {table} ORDER BY ALL")]


def test_every_difference_is_told_and_what_is_gone_comes_first():
    old = of(limit=INTEGER | {"minimum": 0}, sort={"enum": ["date", "name"]}, zone=STRING, id=STRING)
    new = of(limit=INTEGER | {"minimum": 1}, sort={"enum": ["name", "size"]}, id=INTEGER, x={}, y={})
    assert details(old, new) == {
        "breaking": "input.zone: is gone; input.id: no longer string; input.id: may now be integer; "
        'input.limit: minimum allows less (0 to 1); input.sort: enum allows less (lost "date", gained "size")',
        "additive": "input.x: is new; input.y: is new",
    }


@pytest.mark.parametrize(
    "old, new, breaking",
    [
        (of(a=STRING) | {"required": ["a"]}, of(b=STRING) | {"required": ["b"]}, GONE),
        (of(a=STRING), of(b=STRING) | {"required": ["b"]}, f"{GONE}; input.b: is now required"),
        (of(a=STRING | {"title": "A"}, c=INTEGER), of(b=STRING | {"title": "B"}), f"{GONE}; input.c: is gone"),
        (of(a={"description": "It."}), of(b={"description": "It.", "maxLength": 2}),
            f"{GONE}; input.b: maxLength allows less (none to 2)"),
        (of(a_b=STRING, c=STRING), of(aB=STRING), "input.a_b: is gone, apparently renamed to aB; input.c: is gone"),
        (of(a=STRING, c=STRING), of(b=STRING), "input.a: is gone; input.c: is gone"),
        (of(a=STRING), of(b=INTEGER), "input.a: is gone"),
    ],
)  # fmt: skip
def test_a_rename_reads_as_one_unless_it_is_a_guess(old, new, breaking):
    found = details(old, new)
    assert found["breaking"] == breaking
    assert ("additive" in found) == ("renamed" not in breaking)


def test_a_shared_definition_is_told_wherever_it_is_used():
    old, new = (
        of(a={"$ref": "#/$defs/d"}, b={"$ref": "#/$defs/d"}) | {"$defs": {"d": shared | {"description": words}}}
        for shared, words in ((of(x=STRING), "One."), (of(), "Two."))
    )
    assert details(old, new) == {"breaking": "input.a.x: is gone; input.b.x: is gone", "wording": "input.a; input.b"}


def test_differences_past_the_limit_are_counted():
    detail = details(of(**{f"p{n}": STRING for n in range(3000)}), of())["breaking"]
    assert len(detail) < MAX_DETAIL + 20
    assert detail.endswith(f"; and {3000 - detail.count('is gone')} more")


def test_many_references_into_a_long_list_are_compared():
    old = of(**{f"p{n}": {"$ref": f"#/list/{n}"} for n in range(3000)}) | {"list": [STRING] * 3000}
    assert details(old, old | {"list": [STRING] * 2999 + [INTEGER]})["breaking"].startswith("input.p2999: no longer")


def test_past_the_bound_only_that_tool_is_unclassified(tmp_path):
    def knotted(kind):
        return tool("knot", kind, a={"allOf": [{"anyOf": [{"minLength": 1}, {"format": kind}]}] * 40})

    dataset = history_of(tmp_path, [knotted("uri"), WIDE], [knotted("date"), NARROW])
    assert rows_by_scan(dataset, "tool, change, detail", "tool_changes") == [
        (1, "knot", "unclassified", "input: too intricate to compare"),
        (1, "knot", "wording", "description"),
        (1, "t", "breaking", "input.b: is gone"),
    ]


def test_a_renamed_tool_says_so_and_each_name_has_its_id(tmp_path):
    dataset = history_of(tmp_path, [tool("old", "Finds."), tool("other")], [tool("new", "Finds.")])
    assert rows_by_scan(dataset, "change, tool_id, detail", "tool_changes") == [
        (1, "added", tool_id("new"), "apparently renamed from old"),
        *sorted([(1, "removed", tool_id("old"), "apparently renamed to new"), (1, "removed", tool_id("other"), None)]),
    ]


CUT = {"tools": [tool("u")], "lists_truncated": True}


@pytest.mark.parametrize(
    "later, expected",
    [
        ([], None),
        ([[NARROW]], True),
        ([[WIDE]], False),
        ([[]], False),
        ([[NARROW], [NARROW], [WIDE]], True),
        ([[NARROW | {"description": "Reworded."}]], True),
        ([{"lists_gated": True}, CUT], None),
        ([{"lists_gated": True}, CUT, [NARROW]], True),
        ([{"tools": [WIDE], "lists_truncated": True}], False),
    ],
)
def test_the_next_list_that_can_tell_confirms_a_break(tmp_path, later, expected):
    dataset = history_of(tmp_path, [WIDE], [NARROW], *later)
    assert rows_by_scan(dataset, "change, confirmed", "tool_changes")[0] == (1, "breaking", expected)


def test_a_change_that_was_cached_is_confirmed_by_a_later_scan(tmp_path):
    dataset = history_of(tmp_path, [WIDE], [WIDE], [tool("u")])
    assert rows_by_scan(dataset, "change, confirmed", "tool_changes") == [(2, "added", None), (2, "removed", None)]
    write(tmp_path, 3, ("m m ready", {"tools": [WIDE, tool("u")]}))
    assert rows_by_scan(Dataset(find_scans([tmp_path])), "change, confirmed", "tool_changes") == [
        (2, "added", True), (2, "removed", False), (3, "added", None),
    ]  # fmt: skip


@pytest.mark.slow
def test_a_server_that_flips_counts_once_in_the_published_breaks(tmp_path):
    for n in range(10):
        lists = {"flips": n % 2, "slowly": n // 2 % 2, "once": n > 7, "late": n > 8, "never": 0}
        write(tmp_path, n, *((f"{k} {k} ready", {"tools": [NARROW if v else WIDE]}) for k, v in lists.items()))
    found = aggregate(View(find_scans([tmp_path])))
    assert pick(found["figures"]["tool_breaks"]["rows"], "status n total") == [
        ("confirmed", 2, 5), ("waiting", 1, 5), ("unconfirmed", 1, 5),
    ]  # fmt: skip
    assert pick(found["figures"]["tool_drift"]["rows"], "n confirmed servers", change="breaking") == [(9, 3, 4)]
    assert "2 of 5 servers (40.0%) have broken or removed a tool" in str(tools_chapter.page(Results(found)))


def texts(instructions, prompts):
    said = {"instructions_hash": instructions, "instructions_bytes": 9 if instructions else 0}
    return said | {
        "prompts_hash": prompts,
        "prompt_count": prompts and 1,
        "capabilities": ["prompts" if prompts else "x"],
    }


def test_instructions_and_prompts_drift_and_a_scan_without_their_hashes_tells_nothing(tmp_path):
    unhashed = texts("i", "p") | {"instructions_hash": None, "prompts_hash": None}
    unread = texts("j", "p") | {"prompts_hash": None, "prompt_count": None}
    dataset = history_of(tmp_path, unhashed, texts("i", "p"), unhashed, unread, texts("j", "q"), texts(None, None))
    assert rows_by_scan(dataset, 'event, "before", "after", confirmed', "events") == [
        (3, "instructions", "i", "j", True),
        (4, "prompts", "p", "q", False),
        (5, "instructions", "j", "none", None),
        (5, "prompts", "q", "none", None),
    ]


@pytest.mark.slow
def test_an_anonymous_export_keys_the_hashes_and_the_tools(tmp_path):
    first = texts("i" * 16, "p" * 16) | {"tools": [WIDE]}
    second = texts("j" * 16, None) | {"tools": [NARROW]}
    out = exported(history_of(tmp_path / "scans", first, second, second).scans, tmp_path / "out", key=b"k" * 32)
    events, changed, endpoints = (
        pl.read_parquet(out / f"{t}.parquet") for t in ("events", "tool_changes", "endpoints")
    )
    assert {*events["before"], *events["after"]} == {
        *endpoints["instructions_hash"],
        endpoints["prompts_hash"][0],
        "none",
    }
    assert not [word for word in ("i" * 16, "p" * 16, tool_id("t")) if word in str([events.rows(), changed.rows()])]
    assert changed.select(pl.col("tool_id").is_not_null(), "confirmed").rows() == [(True, True)]


@pytest.mark.slow
def test_where_tools_were_not_seen_diff_history_and_the_figures_say_so(tmp_path):
    whole = {"tools": [WIDE]}
    gated = {"lists_gated": True}
    toolless = ("none none ready", {"capabilities": ["prompts"]})
    write(tmp_path, 0, ("a a ready", whole), ("b b ready", whole), toolless)
    write(tmp_path, 1, "a a ready", ("b b ready", whole), toolless, options={"depth": "quick"})
    write(tmp_path, 2, ("a a ready", gated), ("b b ready", CUT), toolless)
    write(tmp_path, 3, ("a a not_ready", gated), "b b ready", toolless)
    folders = [tmp_path / day(n) for n in range(4)]
    assert pick(json.loads(printed_by("diff", *folders[1:3], "--json"))["tools_unseen"], "host before after") == [
        ("a.org", "quick", "gated"), ("b.org", None, "cut"),
    ]  # fmt: skip
    assert "On 1 of those in both, a scan could not see all tools" in printed_by("diff", *folders[:2])
    shown = " ".join(printed_by("history", "a.org", tmp_path).split())
    assert f"{day(1)} 00:00 tools not seen a quick scan" in shown
    (server,) = json.loads(printed_by("history", "a.org", tmp_path, "--json"))["servers"]
    assert pick(server["tools_unseen"], "reason scans") == [("quick", 1), ("gated", 2)]
    assert pick(Dataset(find_scans([tmp_path])).rows(FIGURES["tools_unseen"].sql), "reason n total") == [
        ("gated", 2, 8), ("cut", 1, 8), ("failed", 1, 8), ("quick", 1, 8),
    ]  # fmt: skip
