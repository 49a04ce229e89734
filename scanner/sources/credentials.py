"""Find and remove credentials in listed URLs.

A scan never sends a server's credentials, so a server that needs them is `auth_required`. It removes these from a URL:
a password, the default of an `isSecret` variable, a parameter or path segment that is labelled as a key or token, and a
value in a well-known key format. An endpoint with a secret in its host name is `not_probed`.

A registry's URL is stored as it was listed. A target file's URL is stored without its credentials, and the file itself
is not kept. Registry entries in a file lose only their user info, so that their ids match those of a scan of that
registry.
"""

import re
from dataclasses import replace
from urllib.parse import unquote

from checks.limits import MAX_URL_LENGTH
from checks.parse.url import parse_url
from scanner.formats.listings import Entry

MASK = "0masked0secret0"  # in place of a secret variable's value; it survives in any part of a URL

_PLACEHOLDER = re.compile(r"[{}<>]|%7[bd]|\[(?![0-9a-f:.]*\])[^\]]*\](?!=|\[)|(?-i:\bYOUR[_-][A-Z]|=\$[A-Z])", re.I)
_USER_INFO = re.compile(r"^(\s*[\w+.-]+://|)[^/?#]*@")
_UNESCAPED_PASSWORD = re.compile(r"(?<=://)[^/:]*:.*@")  # with a /, ? or # in it, which leaves no usable URL
_URL_PARTS = re.compile(r"((?:[^/?#]*//)?[^/?#]*)([^?#]*)\??([^#]*)")  # up to the host, path and query
_HOLDS_SECRETS = re.compile(r"headers?$|^env(?:ironment)?$|^cookies?$|^oauth$")
_SECRET_NAME = re.compile(
    r"(?:^|[^a-z])(?:api|access|auth|secret|private|app|client|user|license|subscription|session|bearer|id|mcp)?"
    r"(?:key|token|secret|pass(?:word|wd|phrase|code)?|pwd|auth(?:orization|entication)?|bearer|jwt|pat|sig(?:nature)?"
    r"|credentials?|session_?id)[\W\d]*$|(?:apikey|token|secret|password)$"
)
_LOOKS_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w.~+/=-]{16,}", re.ASCII)
_KNOWN_TOKEN = re.compile(
    r"(?:(?:[sr]k|pat|key|tok|token|secret|gh[pousr]|github_pat|glpat|xox[abp]|hf|fc|tvly|apify_api)[_-](?=.*\d)(?=.*[A-Za-z0-9]{12})"
    r"|AIza|AKIA|eyJ[\w-]+\.|[Bb]earer[ +])[\w.=-]{12,}",
    re.ASCII,
)


def without_credentials(masked_url: str) -> str | None:
    """The URL to request, or None if its host or port is secret. Parsing already drops a user name and password."""
    url = parse_url(masked_url)
    if url is None or MASK in url.host:
        return None
    return str(replace(url, path=_public_path(url.path) or "/", query=_public_query(url.query)))


def entry_to_keep(entry: Entry) -> Entry:
    """An entry of a target file, without the credentials in its URLs.

    One with a version was saved from a registry. Only its user info goes, so its endpoints keep the ids that a scan of
    that registry gives them.
    """
    clean = _without_user_info if entry.version else _without_any_secret
    remotes = tuple(
        replace(remote, url=clean(remote.url), masked_url=clean(remote.masked_url) if remote.masked_url else None)
        for remote in entry.remotes
    )
    return replace(entry, remotes=remotes, repository=clean(entry.repository) if entry.repository else None)


def is_secret_field(column: str) -> bool:
    """Whether a column or key is named like one that holds credentials."""
    return _names_a_secret(column) or _HOLDS_SECRETS.search(column) is not None


def has_placeholder(url: str) -> bool:
    """Whether a URL has a part for its user to fill in, such as `{tenant}` or `YOUR_KEY`."""
    return _PLACEHOLDER.search(url[:MAX_URL_LENGTH].partition("#")[0]) is not None


def _without_user_info(url: str) -> str:
    if "@" not in url:
        return url
    cleaned = _USER_INFO.sub(r"\1", url)
    if parse_url(cleaned) is None:
        cleaned = _UNESCAPED_PASSWORD.sub("...", cleaned)
    return _keep_placeholder(url, cleaned)


def _without_any_secret(url: str) -> str:
    """A URL without anything that looks like a credential. It need not parse: excluded URLs are stored too."""
    url = _without_user_info(url)
    parts = _URL_PARTS.match(url)
    assert parts, "every part may be empty"
    origin, path, query = parts.groups()
    public_path = _public_path(path)
    public_query = _public_query(query)
    fragment = url.partition("#")[2]
    if (public_path, public_query, _public_query(fragment)) == (path, query, fragment):
        return url
    cleaned = origin + public_path
    if public_query:
        cleaned += f"?{public_query}"
    return _keep_placeholder(url, cleaned)


def _keep_placeholder(url: str, cleaned: str) -> str:
    """The cleaned URL, with a placeholder put back if cleaning removed its last one, so that it stays excluded."""
    if has_placeholder(url) and not has_placeholder(cleaned):
        return cleaned.partition("#")[0] + "{credential}"
    return cleaned


def _public_query(query: str) -> str:
    return "&".join(pair for pair in query.split("&") if not _is_secret_pair(pair))


def _public_path(path: str) -> str:
    """A path without the segments and `;` parameters that look like credentials."""
    segments = path.split("/")[1:]
    public = ""
    for before, segment in zip(("", *segments), segments, strict=False):
        name, *pairs = segment.split(";")
        if not _is_secret_segment(name, before):
            public_pairs = [pair for pair in pairs if not _is_secret_pair(pair)]
            public += "/" + ";".join([name.replace(MASK, ""), *public_pairs])
    return public


def _is_secret_segment(segment: str, before: str) -> bool:
    if segment == MASK or _KNOWN_TOKEN.fullmatch(segment):
        return True
    if _names_a_secret(before) and _LOOKS_RANDOM.fullmatch(segment):  # as in /token/...
        return True
    return "=" in segment and _is_secret_pair(segment)


def _names_a_secret(name: str) -> bool:
    return _SECRET_NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", unquote(name)).lower()) is not None


def _is_secret_pair(pair: str) -> bool:
    """Whether a `name=value` parameter looks like a credential."""
    if ";" in pair:
        return any(map(_is_secret_pair, pair.split(";")))
    name, _, value = map(unquote, pair.partition("="))
    if MASK in pair or _KNOWN_TOKEN.fullmatch(value or name):
        return True
    if name.lower() == "code" and _LOOKS_RANDOM.fullmatch(value):  # the key of an Azure function
        return True
    return bool(value) and _names_a_secret(name)
