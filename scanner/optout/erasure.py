"""Erase those who asked for it from one scan folder: the one exception to "raw/ is never rewritten"."""

import json
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from checks.parse.jsontext import Json
from scanner.formats import records
from scanner.formats.files import files_under
from scanner.formats.folder import ScanFolder
from scanner.formats.listings import ListedRemote, Target, pack_listings, publisher_of
from scanner.formats.manifest import Manifest, now
from scanner.formats.visits import from_record
from scanner.grading.regrade import regrade
from scanner.optout.redaction import Redactor
from scanner.sources.funnel import targets_of
from scanner.sources.kept import kept_entries
from scanner.sources.text_files import decode_text


@dataclass
class Erased:
    """What an erasure removes from a scan. It is false if that is nothing."""

    entries: set[str] = field(default_factory=set)
    endpoints: set[str] = field(default_factory=set)  # their ids
    listings: int = 0
    visits: int = 0  # final ones, each a row of `endpoints`
    mentions: int = 0  # other records and pages that name them

    @property
    def publishers(self) -> set[str]:
        return {publisher for name in self.entries if (publisher := publisher_of(name))}

    def __bool__(self) -> bool:
        return bool(self.entries or self.listings or self.mentions)


def preview_erasure(path: Path, redactor: Redactor) -> Erased:
    """What `erase` would remove. Nothing is written."""
    folder = ScanFolder(path)
    erased = Erased()
    manifest = folder.manifest()
    folder.verify_raw(manifest)
    for _ in _rewritten_raw(folder, redactor, erased):  # run only for its counts
        pass
    if _rewritten_manifest(manifest, redactor) != manifest:
        erased.mentions += 1
    return erased


def erase(path: Path, redactor: Redactor) -> Erased:
    """Remove the forgotten from a scan. A whole new scan is made beside the old one, and replaces it in one commit."""
    folder = ScanFolder(path)
    with folder.locked():
        erased = preview_erasure(path, redactor)
        if not erased:
            return erased
        new = ScanFolder(folder.new_scratch() / "scan")
        try:
            for name, content in _rewritten_raw(folder, redactor, Erased()):
                (new.path / name).parent.mkdir(parents=True, exist_ok=True)
                (new.path / name).write_bytes(content)
            manifest = _regrade_copy(new, _rewritten_manifest(folder.manifest(), redactor), erased)
            counts = {"entries": len(erased.entries), "listings": erased.listings, "endpoints": erased.visits}
            manifest["forgotten"] = [*manifest.get("forgotten", ()), {"at": now(), **counts}]
            folder.drop_previous()
            folder.commit(manifest, new.path)
        finally:
            shutil.rmtree(new.path.parent, ignore_errors=True)
    return erased


def _regrade_copy(new: ScanFolder, manifest: Manifest, erased: Erased) -> Manifest:
    """Build the tables of the rewritten copy, delete all else in it but raw/, and return its manifest."""
    manifest["checksums"] = {}
    new.path.mkdir(exist_ok=True)
    if manifest["status"] == "running":
        return manifest
    manifest["summary"]["endpoints"] -= erased.visits
    noted = manifest.pop("opt_outs", None)  # the regrade counts them again, without the visits that are gone
    new.save(manifest)
    regrade(new.path, [file for file in map(Path, manifest.get("rule_files", ())) if file.is_file()])
    manifest = new.manifest()
    if noted:
        manifest["opt_outs"]["withdrawn"] = noted["withdrawn"]
    for path in files_under(new.path):
        if path.relative_to(new.path).as_posix() not in manifest["checksums"]:
            path.unlink()
    return manifest


def _rewritten_manifest(manifest: Manifest, redactor: Redactor) -> Manifest:
    """The manifest with the forgotten names replaced. --allow-network is our own setting, so it stays as it is."""
    kept = {"allow_network": manifest["options"].get("allow_network", [])}
    rewritten: Manifest = redactor.text(manifest)
    return rewritten | {"options": rewritten["options"] | kept, "checksums": manifest["checksums"]}


def _rewritten_raw(folder: ScanFolder, redactor: Redactor, erased: Erased) -> Iterator[tuple[Path, bytes]]:
    """The relative path and the redacted content of each file of raw/. What it removes is counted in `erased`."""
    entries = kept_entries(folder) or ()
    erased.entries.update(entry.name for entry in entries if entry.name and redactor.covers(entry))
    targets = {}
    if folder.listings_file.exists():
        listings = list(folder.listings())
        kept: list[ListedRemote] = list(filter(None, map(redactor.listing, listings)))
        targets = {target.endpoint_id: target for target in targets_of(kept)}
        erased.listings = len(listings) - len(kept)
        erased.endpoints.update({target.endpoint_id for target in targets_of(listings)} - targets.keys())
        yield folder.listings_file.relative_to(folder.path), pack_listings(kept)
    if source := folder.source_copy:
        saved = source.read_bytes()
        if redactor.mentions(decode_text(source, saved)):
            erased.mentions += 1
        yield source.relative_to(folder.path), redactor.source_file(source, saved)
    for segment in records.segments(folder.registry_pages):
        pages = list(records.unpack(segment.read_bytes()))
        erased.mentions += sum(redactor.mentions(json.dumps(page)) for page in pages)
        yield segment.relative_to(folder.path), b"".join(records.pack(redactor.page(page)) for page in pages)
    superseded = folder.manifest().get("superseded", ())
    for segment in records.segments(folder.visits):
        # A superseded file gives no rows, so its counts go to a copy that is thrown away.
        counted = replace(erased) if segment.name in superseded else erased
        lines = _rewritten_visits(segment.read_bytes(), targets, redactor, counted)
        yield segment.relative_to(folder.path), records.compress(b"".join(lines))


def _rewritten_visits(data: bytes, targets: dict[str, Target], redactor: Redactor, erased: Erased) -> Iterator[bytes]:
    """The lines of a file of visits, without the erased endpoints and with the others redacted."""
    for text in records.lines_in(data):
        line = json.loads(text)
        if line["endpoint_id"] in erased.endpoints:
            if line["final"]:
                erased.visits += 1
        elif redactor.mentions(text.decode()) or _may_concern_them_unnamed(line):
            visit = from_record(line)
            rewritten = redactor.record(replace(visit, target=targets.get(line["endpoint_id"], visit.target)))
            if from_record(rewritten).transcript != visit.transcript:
                erased.mentions += 1
            yield records.line(rewritten)
        else:
            yield text + b"\n"


def _may_concern_them_unnamed(line: Json) -> bool:
    """Whether a record can concern them without naming them: in a binary body, or by a redirect to an endpoint id."""
    has_binary = any("base64" in body for body in line["bodies"].values())
    return has_binary or any(exchange["redirects"] for exchange in line["exchanges"])
