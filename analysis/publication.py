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
    """Each field is a key of the `[publication]` table in a settings file."""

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

    def __post_init__(self) -> None:
        demands = {
            "a version has up to 64 letters, digits, dots, dashes and underscores": not self.version
            or re.fullmatch(r"\w[\w.-]{0,63}", self.version, re.ASCII),
            "a doi looks like 10.5281/zenodo.1": not self.doi or re.fullmatch(r"10\.\d{4,9}/[\w.:;()/-]+", self.doi),
            "the publication's url must be an http(s) URL": not self.url or parse_url(self.url),
            "a title or creator must be one line of text": all(
                text.strip(" ,") and _is_one_line(text) for text in (self.title, *self.creator)
            ),
            "the publication's contact must be one mail address or an http(s) URL": not self.contact
            or self.contact_link,
            "the lookup names servers, so it needs --named too": self.named or not self.lookup,
        }
        if broken := [demand for demand, is_met in demands.items() if not is_met]:
            raise RollcallError(broken[0])
        demand_revision(self.revision)
        _ = self.licence_id

    @property
    def licence_id(self) -> str | None:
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
        if not (url := parse_url(self.url or "")):
            return None
        return f"{url.origin}{url.path.removesuffix('/index.html').rstrip('/')}/{path}"

    @property
    def site_gaps(self) -> list[str]:
        """What a reader of the site will miss, besides the `gaps` of the dataset."""
        gaps = []
        if not self.contact:
            gaps.append("No contact is given, so the site cannot tell operators whom to write to.")
        if not self.url:
            gaps.append("No url is given, so the citations have no address.")
        return gaps

    @property
    def gaps(self) -> list[str]:
        """What a reader will miss."""
        gaps = []
        if not self.licence:
            gaps.append("No licence is given, so readers may not assume any right to reuse this dataset.")
        if not self.creator:
            gaps.append("No creator is named, so there is no CITATION.cff, which needs one.")
        return gaps


def demand_revision(revision: str) -> None:
    known = [id_ for id_, each in REVISIONS.items() if each.readiness_tests]
    if revision not in known:
        raise RollcallError(
            f"this release knows no readiness tests of {revision!r}; it has those of {', '.join(known)}"
        )


def _is_one_line(text: str) -> bool:
    """Whether it has no control character or line break. A no-break space or a joiner is text."""
    return all(unicodedata.category(character) not in ("Cc", "Cs", "Zl", "Zp") for character in text)
