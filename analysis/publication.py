"""What a publisher says about their releases. We never choose a licence or an author for them."""

import re
import unicodedata
from dataclasses import dataclass
from email.utils import parseaddr

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

from checks.errors import RollcallError
from checks.parse.url import parse_url
from checks.protocol.revisions import HEADLINE, REVISIONS


@dataclass(frozen=True)
class Publication:
    """The publisher's settings. Each field is a key of the `[publication]` table in a settings file."""

    title: str = f"Remote MCP servers and their readiness for the {HEADLINE} protocol"
    creator: tuple[str, ...] = ()  # `Family, Given` for a person
    licence: str | None = None  # an SPDX id, or a URL
    url: str | None = None  # where `public/` is served
    doi: str | None = None
    version: str | None = None
    named: bool = False  # for `run`, whose dataset is anonymous otherwise
    lookup: bool = False
    revision: str = HEADLINE  # that `run`'s site is about
    contact: str | None = None  # a mail address or a URL, for operators and readers
    freeze: str | None = None  # how often `run` keeps an edition and a release: `monthly`, or `always`, as by default

    def __post_init__(self) -> None:
        if self.version and not re.fullmatch(r"\w[\w.-]{0,63}", self.version, re.ASCII):
            raise RollcallError("a version has up to 64 letters, digits, dots, dashes and underscores")
        if self.doi and not re.fullmatch(r"10\.\d{4,9}/[\w.:;()/-]+", self.doi):
            raise RollcallError("a doi looks like 10.5281/zenodo.1")
        if self.url and not parse_url(self.url):
            raise RollcallError("the publication's url must be an http(s) URL")
        if not all(text.strip(" ,") and _is_one_line(text) for text in (self.title, *self.creator)):
            raise RollcallError("a title or creator must be one line of text")
        if self.contact and not self.contact_link:
            raise RollcallError("the publication's contact must be one mail address or an http(s) URL")
        if self.lookup and not self.named:
            raise RollcallError("the lookup names servers, so it needs --named too")
        if self.freeze is not None and self.freeze.strip().lower() not in ("monthly", "always"):
            raise RollcallError(f'freeze is "monthly" or "always", not {self.freeze!r}')
        check_revision(self.revision)
        _ = self.licence_id  # which refuses a licence that it does not know

    @property
    def freezes_monthly(self) -> bool:
        return (self.freeze or "").strip().lower() == "monthly"

    @property
    def licence_id(self) -> str | None:
        """The licence's SPDX id, or None if there is no licence or it is given as a URL."""
        if not self.licence or parse_url(self.licence):
            return None
        try:
            return str(canonicalize_license_expression("-".join(self.licence.split())))
        except InvalidLicenseExpression:
            raise RollcallError(f"the licence {self.licence!r} is no SPDX id, such as CC-BY-4.0, and no URL") from None

    @property
    def licence_url(self) -> str | None:
        return f"https://spdx.org/licenses/{self.licence_id}.html" if self.licence_id else self.licence

    @property
    def contact_link(self) -> str | None:
        """The contact as the address of a link, or None if there is none that a link can lead to."""
        contact = (self.contact or "").strip()
        if url := parse_url(contact):
            return str(url)
        address = parseaddr(re.sub("(?i)^mailto:", "", contact))[1]
        is_one_address = contact.count("@") == 1 and re.fullmatch(r"[\w.+'-]+@[\w-]+(\.[\w-]+)+", address)
        return f"mailto:{address}" if is_one_address else None

    def address_of(self, path: str) -> str | None:
        """The full address of a file in `public/`, if `url` says where that is."""
        url = parse_url(self.url or "")
        if not url:
            return None
        return f"{url.origin}{url.path.removesuffix('/index.html').rstrip('/')}/{path}"

    @property
    def site_gaps(self) -> list[str]:
        """A sentence on each further setting that a reader of the site will miss."""
        gaps = []
        if not self.contact:
            gaps.append("No contact is given, so the site cannot tell operators whom to write to.")
        if not self.url:
            gaps.append("No url is given, so the citations have no address.")
        return gaps

    @property
    def gaps(self) -> list[str]:
        """A sentence on each setting that a reader of the dataset will miss."""
        gaps = []
        if not self.licence:
            gaps.append("No licence is given, so readers may not assume any right to reuse this dataset.")
        if not self.creator:
            gaps.append("No creator is named, so there is no CITATION.cff, which needs one.")
        return gaps


def check_revision(revision: str) -> None:
    """Refuse a revision whose readiness this release cannot judge."""
    known = [id_ for id_, each in REVISIONS.items() if each.readiness_tests]
    if revision not in known:
        raise RollcallError(
            f"this release knows no readiness tests of {revision!r}; it has those of {', '.join(known)}"
        )


def _is_one_line(text: str) -> bool:
    """Whether it has no control character or line break. A no-break space or a joiner is text."""
    return all(unicodedata.category(character) not in ("Cc", "Cs", "Zl", "Zp") for character in text)
