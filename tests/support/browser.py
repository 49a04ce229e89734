"""Starting Chromium, and the scripts that look for layout and accessibility faults in a page."""

import shutil
from contextlib import contextmanager

from tests.support.files import ROOT

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 900}
AXE = ROOT / "tests/sdk/node_modules/axe-core/axe.min.js"
# The figures, or the page, whose content is wider than they are.
OVERFLOWING = """() => {
    const root = document.documentElement, right = each => each.getBoundingClientRect().right;
    return [...document.querySelectorAll('.figure table, .figure svg text')]
        .filter(each => right(each) > right(each.closest('.figure'))).map(each => each.closest('.figure').id)
        .concat(root.scrollWidth > root.clientWidth ? ['the page'] : []);
}"""
# What axe calls serious or critical, by these of its rules or by all.
SERIOUS_VIOLATIONS = """async rules =>
    (await axe.run({resultTypes: ['violations'], runOnly: rules ?? undefined, preload: false})).violations
    .filter(each => ['serious', 'critical'].includes(each.impact)).map(each => [each.id, each.nodes[0].html])"""


@contextmanager
def chromium(*arguments):
    """The system's Chromium, driven by Playwright."""
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    assert program, "these tests need chromium on the PATH"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=program, args=arguments) as browser,
    ):
        yield browser
