"""What the manual points at exists, and so does what points at the manual."""

import re
import subprocess
import sys

import pytest

from checks.judging.catalogue import CATALOGUE
from tests.support.files import ROOT

FOLDERS = ("analysis", "benchmarks", "checks", "docs", "mcp_rollcall", "notebooks", "scanner", "tests")
PAGES = [
    ROOT / "README.md",
    ROOT / "data/README.md",
    ROOT / "tests/recorded/README.md",
    ROOT / "benchmarks/README.md",
    *ROOT.glob("docs/**/*.md"),
]


def text_of(path):
    return path.read_text(encoding="utf-8")


def anchors(page):
    """The anchors that GitHub gives a page's headings."""
    prose = re.sub(r"^```.*?^```", "", text_of(page), flags=re.M | re.S)
    headings = re.findall(r"^#+ (.*)", prose, re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link that stays within the checkout."""
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", text_of(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def resolves(target, anchor):
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize(
    "page", [*PAGES, *ROOT.glob("notebooks/*.ipynb")], ids=lambda page: str(page.relative_to(ROOT))
)
def test_every_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(*link)] == []


def test_every_page_can_be_reached_from_the_readme():
    reached, waiting = set(), [ROOT / "README.md"]
    while waiting:
        page = waiting.pop()
        reached.add(page)
        waiting += {target for target, _ in links(page) if target.suffix == ".md"} - reached
    assert set(PAGES) - reached == set()


def test_every_source_path_in_the_manual_exists():
    pattern = rf"(?<![\w/.-])(?:{'|'.join(FOLDERS)})/[\w/.-]*[\w/]"
    paths = {(page.name, path) for page in PAGES for path in re.findall(pattern, text_of(page))}
    assert len(paths) > 20
    assert {(page, path) for page, path in paths if not (ROOT / path).exists()} == set()


def test_every_page_that_the_source_names_exists():
    files = [ROOT / "Makefile", ROOT / "pyproject.toml", ROOT / ".ci/run"]
    for folder in FOLDERS:
        for suffix in ("py", "sql", "html", "js", "json", "yml"):
            files += [file for file in (ROOT / folder).rglob(f"*.{suffix}") if "node_modules" not in file.parts]
    named = set()
    for file in files:
        for line in text_of(file).splitlines():
            if "https://" not in line:  # such a line may name the docs of another project
                named.update(re.findall(r"(?<![\w/])((?:docs|data)/[\w/-]+\.md)#?([\w-]*)", line))
    assert len(named) > 5
    assert {(path, anchor) for path, anchor in named if not resolves(ROOT / path, anchor)} == set()


def test_the_rule_ids_for_other_checkers_exist():
    known = {name for rule in CATALOGUE for name in (rule.id, f"{rule.group}.*")}
    rows = [line for line in text_of(ROOT / "docs/servers/other-checkers.md").splitlines() if line.startswith("|")]
    assert {name for row in rows for name in re.findall(r"`([a-z]+\.[\w*-]+)`", row.split("|")[2])} <= known


def test_generated_parts_are_current():
    assert subprocess.run([sys.executable, ROOT / "docs/generate.py", "--check"]).returncode == 0, "run make docs"
