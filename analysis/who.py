"""Find the endpoints that a person means by a URL, a host, a registry name or an endpoint id."""

from analysis.db.dataset import Dataset
from checks.errors import RollcallError
from checks.parse.url import parse_host, parse_url
from scanner.formats.listings import endpoint_id

_MATCHES = """
SELECT endpoint_id FROM endpoints
WHERE endpoint_id = $id OR host = $host OR split_part(url, '?', 1) = $url
UNION
SELECT endpoint_id FROM listings WHERE endpoint_id = $id OR (name = $name AND endpoint_id IS NOT NULL)
ORDER BY endpoint_id
"""


def endpoint_ids(dataset: Dataset, who: str) -> list[str]:
    """In any of the scans. A URL may be given without its query, or without its scheme."""
    who = who.strip()
    url = parse_url(who)
    readings = [who] if url else [who, f"https://{who}", f"http://{who}"]
    for reading in readings:
        url = parse_url(reading)
        asked = {"id": endpoint_id(str(url)) if url else reading.lower(), "url": url and str(url), "name": reading}
        if rows := dataset.rows(_MATCHES, asked | {"host": None if url else parse_host(reading)}):
            return [row["endpoint_id"] for row in rows]
    shown = who.partition("?")[0]
    raise RollcallError(f"these scans have no endpoint {shown}; give a URL, a host, a registry name or an endpoint id")
