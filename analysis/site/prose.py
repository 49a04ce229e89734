"""Plain text as HTML with its terms and rules linked, and as Markdown. Whatever the text holds stays text."""

import re

from markupsafe import Markup, escape

from analysis.site.glossary import TERMS
from checks.judging.catalogue import CATALOGUE

_RULES = {rule.id for rule in CATALOGUE}
_USES = "|".join(f"(?P<term{place}>{term.expression})" for place, term in enumerate(TERMS))
_UNBROKEN = r"\b\d{4}-\d\d(?:-\d\d)?\b|\([\d,.]+ of [\d,]+\)"
_SPECIAL = re.compile(rf"`(?P<code>[^`]+)`|(?P<unbroken>{_UNBROKEN})|(?<![\w./-])(?:{_USES})(?![\w/-]|\.\w)")


def rule_path(rule: str) -> str:
    return f"rules/{rule}.html"


class Prose:
    """Renders the texts of one page, and links each term once. `root` leads from the page to the top of the site."""

    def __init__(self, root: str) -> None:
        self._root = root
        self._linked: set[str] = set()

    def html(self, text: str, terms: bool = True) -> Markup:
        """The text as HTML, with links to the glossary unless `terms` is false."""
        parts = []
        done = 0
        for match in _SPECIAL.finditer(text):
            parts += [escape(text[done : match.start()]), self._special(match, terms)]
            done = match.end()
        return Markup().join([*parts, text[done:]])

    def _special(self, match: re.Match[str], terms: bool) -> Markup:
        if code := match["code"]:
            link = '<a href="{1}{2}"><code>{0}</code></a>' if code in _RULES else "<code>{0}</code>"
            return Markup(link).format(code, self._root, rule_path(code))
        if match["unbroken"]:
            return Markup('<span class="unbroken">{}</span>').format(match[0])
        anchor = TERMS[int(str(match.lastgroup).removeprefix("term"))].anchor
        if not terms or anchor in self._linked:
            return escape(match[0])
        self._linked.add(anchor)
        return Markup('<a class="term" href="{}glossary.html#{}">{}</a>').format(self._root, anchor, match[0])


def without_marks(text: str) -> str:
    """The text without the backticks that mark code."""
    return text.replace("`", "")


def markdown(text: str) -> str:
    """The text on one line, with everything escaped that Markdown would act on."""
    return re.sub(r"([\\*_\[\]<>|&~])", r"\\\1", " ".join(without_marks(text).split()))
