"""What the registry lists, with remotes or without."""

from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from checks.observation.facts import stored_text
from checks.util.text import storable
from scanner.formats.listings import Entry, ListedRemote, endpoint_id, publisher_of
from scanner.formats.table import (
    BLANK,
    COUNT,
    FLAG,
    KEYED,
    KEYED_NAME,
    MONTH,
    TEXT,
    TEXTS,
    TIME,
    Column,
    Narrowed,
    Rows,
    null_unless_matching,
    scan_table,
)
from scanner.formats.table_inputs import ScanInputs

_NUMBERED = Narrowed(
    "coalesce(position, row_number() OVER (PARTITION BY scan_id ORDER BY name, endpoint_id) - 1)::INTEGER",
    "In the order of the names, for a scan of format 1 that was not regraded",
)
_SHUFFLED = Narrowed(
    "(row_number() OVER (PARTITION BY scan_id ORDER BY keyed(name), keyed(endpoint_id), position) - 1)::INTEGER",
    "In the order of the keyed ids",
)
_PLAIN_URL = null_unless_matching(
    "repository",
    r"https?://[\w.-]+(/[\w.~/-]*)?",
    "Null unless it is a plain web address, with no query or user name",
)
_PLAIN_IDENTIFIER = null_unless_matching(
    "identifier",
    r"(https?://|@)?[\w.-]+(:\d+)?(/[\w.~+%@:/-]*|:[\w.:-]+)?",
    "Null unless it is a plain name or web address, with no query or user name",
)
_BY_CONTENT = Narrowed(
    "(row_number() OVER (PARTITION BY scan_id ORDER BY registry_type, transport, requires_secrets) - 1)::INTEGER",
    "In the order of the other columns",
)

_VERSION = Column("version", TEXT, "The entry's version", public=True, anonymous=KEYED)
_PUBLISHER = Column("publisher", TEXT, "The name's namespace", public=True, anonymous=KEYED_NAME)
_PUBLISHED_AT = Column("published_at", TIME, "When this version was published", public=True, anonymous=MONTH)


@scan_table(
    "a remote of an active, latest registry entry",
    ("position",),
    Column("name", TEXT, "The entry's name; null for a plain list of URLs", public=True, anonymous=KEYED_NAME),
    _VERSION,
    _PUBLISHER,
    _PUBLISHED_AT,
    Column("declared_transport", TEXT, "`streamable_http`, `http_sse` or `other`, as listed", public=True),
    Column("url", TEXT, "The listed URL, with declared defaults filled in; normalised unless it is excluded"),
    Column(
        "endpoint_id",
        TEXT,
        "The endpoint's id; null if the URL is excluded. In a sampled scan, not every id has a row in `endpoints`",
        public=True,
        anonymous=KEYED,
    ),
    Column(
        "excluded",
        TEXT,
        "Why it is not visited: `placeholder`, `not_http`, `invalid_url`, `documentation_domain` "
        "or `non_public_address`",
    ),
    Column(
        "requires_headers", FLAG, "Whether the remote declares a required header; null for a plain list", public=True
    ),
    Column("position", COUNT, "Its index among the scan's listings, from 0", public=_NUMBERED, anonymous=_SHUFFLED),
    public=True,
)
def listings(inputs: ScanInputs) -> Rows:
    remotes = {(entry.name, entry.version): entry.remotes for entry in inputs.entries}
    earlier: Counter[tuple[str | None, str | None]] = Counter()
    for position, listing in enumerate(inputs.listings()):
        key = (listing.name, listing.version)
        declared = remotes.get(key, ())
        index = earlier[key]  # listings keep the order of the remotes
        earlier[key] += 1
        yield _identity(listing) | {
            "declared_transport": listing.declared_transport,
            "url": storable(listing.url),
            "endpoint_id": None if listing.excluded else endpoint_id(listing.url),
            "excluded": listing.excluded,
            "requires_headers": declared[index].requires_headers if index < len(declared) else None,
            "position": position,
        }


@scan_table(
    "the latest version of a registry entry, with remotes or not, deleted ones too",
    ("name",),
    Column("name", TEXT, "The entry's name", public=True, anonymous=KEYED_NAME),
    _VERSION,
    _PUBLISHER,
    Column(
        "status",
        TEXT,
        "`active`, `deprecated` or `deleted`. Scans of format 1 did not ask for deleted entries",
        public=True,
    ),
    _PUBLISHED_AT,
    Column("distribution", TEXT, "`remote`, `local` (packages alone), `both` or `none`", public=True),
    Column("package_registries", TEXTS, "Where its packages are, such as `npm` or `oci`", public=True),
    Column("repository", TEXT, "The URL of its source code", public=_PLAIN_URL, anonymous=BLANK),
    public=True,
)
def entries(inputs: ScanInputs) -> Rows:
    for entry in _named_entries(inputs):
        yield _identity(entry) | {
            "status": entry.status,
            "distribution": _distribution(entry),
            "package_registries": list(map(storable, entry.package_registries)),
            "repository": storable(entry.repository) if entry.repository else None,
        }


@scan_table(
    "a package of a row of `entries`, as the registry lists it. No package index is asked",
    ("position",),
    # Not keyed: anyone can read an entry's packages in the registry, and would know its keyed id by them.
    Column("name", TEXT, "The entry's name", public=True, anonymous=BLANK),
    Column("registry_type", TEXT, "Where it is, such as `npm` or `oci`; `other` if that is unreadable", public=True),
    Column("identifier", TEXT, "Its name or address there", public=_PLAIN_IDENTIFIER, anonymous=BLANK),
    Column("version", TEXT, "The package's own version", public=True, anonymous=BLANK),
    Column("transport", TEXT, "`stdio`, `streamable_http`, `http_sse` or `other`; null if none is listed", public=True),
    Column(
        "requires_secrets",
        FLAG,
        "Whether it declares a variable, argument or header that is both required and secret",
        public=True,
    ),
    Column("position", COUNT, "Its index among the scan's packages, from 0", public=True, anonymous=_BY_CONTENT),
    public=True,
)
def packages(inputs: ScanInputs) -> Rows:
    pairs = ((entry, package) for entry in _named_entries(inputs) for package in entry.packages)
    for position, (entry, package) in enumerate(pairs):
        yield {
            "name": _escaped(entry.name or ""),
            "registry_type": package.registry_type,
            "identifier": stored_text(package.identifier),
            "version": stored_text(package.version),
            "transport": package.transport,
            "requires_secrets": package.requires_secrets,
            "position": position,
        }


ENTRY_TABLES = (entries, packages)  # whose rows belong to the entry in their `name`


def _named_entries(inputs: ScanInputs) -> Iterable[Entry]:
    """The entries that have a name, each name once."""
    return {_escaped(entry.name): entry for entry in inputs.entries if entry.name}.values()


def _distribution(entry: Entry) -> str:
    if entry.remotes:
        return "both" if entry.package_registries else "remote"
    return "local" if entry.package_registries else "none"


def _escaped(name: str) -> str:
    """A name with an escape for each NUL and lone surrogate. `storable` would make one key of two such names."""
    return name.replace("\0", "\\x00").encode(errors="backslashreplace").decode()


def _identity(entry: Entry | ListedRemote) -> dict[str, object]:
    """The columns that `listings` and `entries` share."""
    texts = {"name": entry.name, "version": entry.version, "publisher": publisher_of(entry.name)}
    if entry.name:
        texts["name"] = _escaped(entry.name)
    row: dict[str, object] = {column: None if text is None else storable(text) for column, text in texts.items()}
    row["published_at"] = datetime.fromisoformat(entry.published_at) if entry.published_at else None
    return row
