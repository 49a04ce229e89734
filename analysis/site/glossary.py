"""The terms that a stranger needs. Prose links the first use of each to its entry."""

from typing import NamedTuple

from analysis.site.parts import Page, Section


class Term(NamedTuple):
    name: str
    pattern: str  # its uses, in lower case unless capitals matter; `(?!)` matches nothing, so it is never linked
    meaning: str

    @property
    def expression(self) -> str:
        """The pattern as a regular expression, which ignores case unless the pattern has a capital."""
        return f"(?i:{self.pattern})" if self.pattern == self.pattern.lower() else self.pattern

    @property
    def anchor(self) -> str:
        return "".join(char if char.isalnum() else "-" for char in self.name.lower())


_PROTOCOL = (
    Term("MCP", "MCP", "The Model Context Protocol: a common way for an AI application (the client) to use tools and "
         "data that another program (the server) offers."),
    Term("Revision", "revisions?", "An edition of the MCP specification, named by its date. 2026-07-28 dropped the "
         "handshake and sessions, so that each request stands alone."),
    Term("Era", "eras?|legacy|modern", "Which side of that change a server is on. Legacy servers speak only revisions "
         "before 2026-07-28, modern ones only that or later, and some speak both."),
    Term("Handshake", "handshake", "The `initialize` request, with which a legacy client and server agree on a "
         "revision before anything else."),
    Term("Session", "sessions?", "State that a legacy server keeps for one client from request to request."),
    Term("Transport", r"transports?|HTTP\+SSE|Streamable HTTP", "How messages travel. Streamable HTTP is the current "
         "way. HTTP+SSE, which needs a connection that stays open, is deprecated."),
    Term("Tool", "tools?", "An action that a server offers to a model, with a name, a description and a schema of its "
         "arguments. Servers may also offer prompts (message templates) and resources (data to read)."),
    Term("Context", "context(?! protocol)", "The text that a model can attend to at once. Each tool definition that a "
         "client passes on takes some of it."),
    Term("Feature", "features?|capabilit(?:y|ies)", "Something optional that a server declares or shows. That says "
         "nothing of whether anyone uses it."),
    Term("Extension", "extensions?", "A feature that is specified outside the core protocol."),
    Term("Deprecated", "deprecat(?:ed|ions?)", "Marked for removal from the specification, or already gone from its "
         "newest revision."),
    Term("SDK", "SDKs?", "A library that servers are built with. We recognise one by the wording of its replies, and "
         "name none where the signs disagree. A framework sits on an SDK, or replaces one."),
    Term("Platform", "platforms?", "The hosting service that a server runs on, as its headers or its domain show."),
    Term("OAuth", "OAuth", "The standard by which a client gets credentials for a server. The server publishes "
         "documents that say where, and those can be read without signing in."),
    Term("Origin", "Origin", "A header in which a browser names the site that sent a request. A server that ignores "
         "it may be called by any web page that its user visits."),
)  # fmt: skip
_COUNTED = (
    Term("Registry", "registry(?! entr)", "A public list of MCP servers, to which their publishers add them."),
    Term("Entry", "(?:registry )?entr(?:y|ies)", "One item of the registry. It may list URLs (remotes), packages to "
         "run on one's own machine, or both. Only remotes are scanned."),
    Term("Endpoint", "endpoints?", "One listed URL. It is the usual unit of counting here."),
    Term("Server", "(?!)", "In figures over time, an endpoint followed from scan to scan, also when its entry moves "
         "it to a new URL."),
    Term("Host", "hosts?", "The machine name in a URL. One host can hold a great many endpoints."),
    Term("Domain", "domains?", "The registered name that a host belongs to, such as example.com for mcp.example.com."),
    Term("Publisher", "publishers?", "The owner of a namespace in the registry."),
)  # fmt: skip
_VERDICTS = (
    Term("Open", "open", "It answers as MCP without credentials. Its tools may still need some."),
    Term("Wall", "wall(?:s|ed)?", "A demand for credentials, such as a sign-in or a key. We have none, so the "
         "readiness of a server behind a wall is unknown."),
    Term("Ready", "ready|readiness", "It passes all the tests of {revision}, which the page on the method lists. "
         "To speak that revision is not enough, and speaking only an older revision is no violation."),
    Term("Ahead", "ahead", "It lists only revisions later than {revision}. It does not count as ready, or as lagging."),
    Term("Undecided", "undecided", "The replies did not settle the question, or the request was not sent."),
    Term("Rule", "rules?", "One testable statement about a server: a requirement or a recommendation of the "
         "specification, or good practice."),
)  # fmt: skip
_METHOD = (
    Term("Scan", "(?!)", "One pass over the list. It visits every endpoint, unless it is a sample of a random "
         "part, whose shares come with a 95% interval. A quick scan sends only the first few requests."),
    Term("Series", "series", "The scans of one registry or one list, which may be compared."),
    Term("Panel", "panel", "The servers that are open in both of two scans. Its share moves only when servers change."),
    Term("Noise floor", "noise floor", "The share of changes that the next scan undoes."),
    Term("Kaplan-Meier", "Kaplan-Meier", "A way to estimate how long something takes while many are still waiting. "
         "Each server counts for as long as it was followed."),
    Term("Export", "export", "The published dataset: the tables behind this site, without what is withheld."),
    Term("Withheld", "withheld|withholds", "Kept out of the export. Each server's Origin and authorization results "
         "are, because they could point at a weakness, and so are servers that opted out."),
)  # fmt: skip
TERMS = (*_PROTOCOL, *_COUNTED, *_VERDICTS, *_METHOD)


def page(revision: str) -> Page:
    groups = {"The protocol": _PROTOCOL, "What is counted": _COUNTED, "Verdicts": _VERDICTS, "Method": _METHOD}
    sections = []
    for place, (title, terms) in enumerate(groups.items(), 1):
        entries = [(term.anchor, term.name, term.meaning.format(revision=revision)) for term in terms]
        sections.append(Section(f"terms-{place}", title, entries=entries))
    finding = "Three words carry most figures: an endpoint is one listed URL, it is open if anyone can talk to it, and "
    finding += f"it is ready if it not only speaks the {revision} revision, but passes all our tests of it."
    return Page("glossary.html", "Glossary", "What do the words mean?", finding, sections)
