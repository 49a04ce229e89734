"""Viewports, and the scripts that look for layout and accessibility faults in a page."""

from tests.support.files import ROOT

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 900}
AXE = ROOT / "tests/sdk/node_modules/axe-core/axe.min.js"
STICKING_OUT = """() => {
    const root = document.documentElement, right = each => each.getBoundingClientRect().right;
    return [...document.querySelectorAll('.figure table, .figure svg text')]
        .filter(each => right(each) > right(each.closest('.figure'))).map(each => each.closest('.figure').id)
        .concat(root.scrollWidth > root.clientWidth ? ['the page'] : []);
}"""
SERIOUS = """async rules =>
    (await axe.run({resultTypes: ['violations'], runOnly: rules ?? undefined, preload: false})).violations
    .filter(each => ['serious', 'critical'].includes(each.impact)).map(each => [each.id, each.nodes[0].html])"""
