"""Find scans, in folders of their own or in exports, and hand out their files once they are checked."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cached_property
from pathlib import Path

from checks.errors import RollcallError
from checks.protocol.revisions import HEADLINE
from scanner.formats import records
from scanner.formats.files import checksum
from scanner.formats.folder import ScanFolder
from scanner.formats.manifest import EXPORT_CHECKSUMS, EXPORT_MANIFEST, SCAN_MANIFEST, Manifest, read_manifests
from scanner.formats.visits import Visit, from_record

SET_ASIDE = "set-aside"  # in a folder of scans: unfinished ones that will not be continued
CLOCK_TOLERANCE = timedelta(days=1)  # between the machine that scanned and the one that reads


def unfinished_message(folder: Path) -> str:
    return f"{folder} is unfinished; continue it with scan --out {folder}"


@dataclass(frozen=True)
class Scan:
    """A scan that was found on disk, in its own folder or in an export."""

    folder: Path
    manifest: Manifest
    named: bool = True  # by the user, and not merely found in a folder of scans
    is_exported: bool = False

    @property
    def id(self) -> str:
        return str(self.manifest["scan_id"])

    @property
    def status(self) -> str:
        return str(self.manifest["status"])

    @property
    def mark(self) -> str | None:
        """What a person last decided: `void` or `accept`. The status follows it."""
        marks = self.manifest.get("marks")
        return str(marks[-1]["mark"]) if marks else None

    @property
    def is_void(self) -> bool:
        return self.mark == "void"

    @property
    def is_trusted(self) -> bool:
        """Whether it may be published: it is complete or accepted, and not void."""
        return self.status == "complete" and not self.is_void

    @property
    def can_continue(self) -> bool:
        """Whether it is unmarked, and either unfinished or stopped by our own outage, the brake or its deadline."""
        return self.mark is None and (self.status == "running" or bool(self.manifest.get("stopped")))

    @property
    def age(self) -> timedelta:
        """The time since it started, by this machine's clock."""
        return datetime.now(UTC) - datetime.fromisoformat(self.manifest["started_at"]).astimezone(UTC)

    @property
    def is_from_the_future(self) -> bool:
        return self.age < -CLOCK_TOLERANCE

    @property
    def revisions(self) -> list[str]:
        """The revisions whose readiness it asked about. A regrade cannot add one."""
        return list(self.manifest.get("revisions") or [HEADLINE])

    @property
    def series(self) -> str:
        return str(self.manifest["series"])

    @property
    def is_anonymous(self) -> bool:
        return bool(self.manifest.get("anonymous"))

    @property
    def depth(self) -> str:
        return str(self.manifest["options"]["depth"])

    @property
    def is_pilot(self) -> bool:
        """Whether it took only some endpoints of each host."""
        return self.manifest["options"].get("per_host") is not None

    @property
    def is_sample(self) -> bool:
        size = self.manifest["options"].get("sample")
        funnel = self.manifest["funnel"] or {}
        return size is not None and size < funnel.get("endpoints", 0)

    def why_not_comparable(self, other: "Scan") -> str | None:
        """Why the two scans cannot be points of one trend, or None if they can."""
        if self.series != other.series:
            return f"it is of the series {self.series}, not {other.series}"
        if self.manifest.get("synthetic") != other.manifest.get("synthetic"):
            return "only one of them is synthetic"
        return None

    @cached_property
    def method(self) -> dict[str, object]:
        """The versions and options of ours that can change a verdict."""
        options = {name: self.manifest["options"].get(name) for name in ("depth", "timeout", "robots", "vantage")}
        return {"ruleset": self.manifest["ruleset_version"], "plan": self.manifest.get("plan_version")} | options

    def method_difference(self, other: "Scan") -> str | None:
        """Why verdicts of the two scans may differ through our own method, or None if it is the same."""
        ours = self.method
        theirs = other.method
        if ours["ruleset"] != theirs["ruleset"]:
            return f"it was graded by ruleset {ours['ruleset']}, not {theirs['ruleset']} (regrade both)"
        if reason := self.why_not_comparable(other):
            return reason
        for key in ours:
            if ours[key] != theirs[key]:
                return f"its {key} is {ours[key]}, not {theirs[key]}"
        return None

    @cached_property
    def checksums(self) -> dict[str, str | None]:
        """The files that it has, each with its SHA-256 if one was noted."""
        if not self.is_exported:
            return dict(self.manifest["checksums"])
        return dict.fromkeys(path.name for path in self.folder.glob("*.parquet")) | noted_checksums(self.folder)

    def file(self, name: str) -> Path | None:
        """The path of a file, checked against its checksum. None if the scan's format or export has no such file."""
        if name not in self.checksums:
            if self.manifest["format_version"] > 1 and not self.is_exported and (self.folder / name).exists():
                advice = f"`mcp-rollcall regrade {self.folder}` rebuilds it"
                raise RollcallError(f"{self.folder / name} has no checksum in {SCAN_MANIFEST}; {advice}")
            return None
        if not self.is_exported:
            return ScanFolder(self.folder).verified(self.manifest, name)
        path = self.folder / name
        expected = self.checksums[name]
        if not path.is_file() or (expected is not None and checksum(path) != expected):
            raise RollcallError(f"{path} is {'damaged' if path.exists() else 'missing'}; copy or export it again")
        return path


def noted_checksums(export: Path) -> dict[str, str]:
    """The files that an export lists as its own, each with its SHA-256."""
    sums = export / EXPORT_CHECKSUMS
    lines = sums.read_text(errors="replace").splitlines() if sums.is_file() else []
    return {name: digest for digest, _, name in (line.partition("  ") for line in lines)}


def refuse_future_scans(scans: Iterable[Scan]) -> None:
    """Refuse a scan that is dated after today. It would stay the newest, and later changes would read backwards."""
    for scan in scans:
        if scan.is_from_the_future and not scan.is_void:
            can_be_marked = scan.status != "running" and not scan.is_exported
            advice = "void it with `mcp-rollcall mark`" if can_be_marked else "move it away"
            raise RollcallError(
                f"{scan.folder} is dated {scan.manifest['started_at'][:10]}, which is in the future; "
                f"if the clock was wrong then, {advice}, and if it is wrong now, set it"
            )


def recorded_visit(scan: Scan, endpoint_id: str, raw_file: str | None = None) -> Visit:
    """The final record of an endpoint. Without `raw_file`, which format 1 lacks, all of raw/ is searched."""
    if scan.is_exported:
        raise RollcallError(f"{scan.folder} is an export, which holds no evidence; name the scan folder")
    folder = ScanFolder(scan.folder)
    names = [raw_file] if raw_file else [path.name for path in records.segments(folder.visits)]
    for name in names:
        data = folder.verified(scan.manifest, f"raw/visits/{name}").read_bytes()
        for line in records.unpack(data, mentioning=endpoint_id):
            if line["endpoint_id"] == endpoint_id and line["final"]:
                return from_record(line)
    raise RollcallError(f"{folder.visits} has lost the endpoint {endpoint_id}; restore it from a copy")


def recorded_visits(scan: Scan, raw_files: Mapping[str, str | None]) -> Iterator[Visit]:
    """The final records of many endpoints, each given with its file, which is read once. Format 1 names no file."""
    folder = ScanFolder(scan.folder)
    names = {name for name in raw_files.values() if name}
    if not all(raw_files.values()):
        names.update(path.name for path in records.segments(folder.visits))
    for name in sorted(names):
        for line in records.unpack(folder.verified(scan.manifest, f"raw/visits/{name}").read_bytes()):
            is_wanted = line["endpoint_id"] in raw_files and raw_files[line["endpoint_id"]] in (name, None)
            if line["final"] and is_wanted:
                yield from_record(line)


def damage_in(scan: Scan) -> list[str]:
    """A message for each file of a scan that is missing or not as it was written."""
    found = []
    for name in scan.checksums:
        try:
            scan.file(name)
        except RollcallError as error:
            found.append(str(error))
    return found


def find_folders(paths: Iterable[Path]) -> list[Path]:
    """The scan folders and exports at these paths. Each path is one of those, or a folder of them."""

    def holds_scans(folder: Path) -> bool:
        return (folder / SCAN_MANIFEST).is_file() or (folder / EXPORT_MANIFEST).is_file()

    folders = []
    for path in paths:
        if not path.is_dir():
            raise RollcallError(f"{path} is no folder; name a scan folder, an export, or a folder of scans")
        found = [path] if holds_scans(path) else sorted(filter(holds_scans, path.iterdir()))
        if not found:
            raise RollcallError(f"{path} holds no scan; make one with `mcp-rollcall scan` or `mcp-rollcall demo`")
        folders += found
    return folders


def scans_in(folder: Path, *, named: bool = True) -> list[Scan]:
    """The one scan of a scan folder, or all the scans of an export."""
    if (folder / SCAN_MANIFEST).is_file():
        return [Scan(folder, ScanFolder(folder).manifest(), named)]
    scans = [Scan(folder, each, named=False, is_exported=True) for each in read_manifests(folder / EXPORT_MANIFEST)]
    if scans:
        scans[0].file(EXPORT_MANIFEST)  # raises if the list of scans does not match its checksum
    return scans


def readable_scans(parent: Path) -> tuple[list[Scan], list[str]]:
    """The scan folders in a folder, those set aside too, oldest first; and why any other cannot be read."""
    scans = []
    problems = []
    for file in sorted((*parent.glob(f"*/{SCAN_MANIFEST}"), *parent.glob(f"{SET_ASIDE}/*/{SCAN_MANIFEST}"))):
        try:
            scans += scans_in(file.parent, named=False)
        except (RollcallError, OSError) as error:
            problems.append(str(error))
    return sorted(scans, key=_time_order), problems


def _time_order(scan: Scan) -> tuple[bool, str, str]:
    """The key that sorts scans by time. A void one from the future goes first, so that every later scan outranks it."""
    return not (scan.is_void and scan.is_from_the_future), scan.manifest["started_at"], scan.id


def without_copies(scans: Iterable[Scan]) -> list[Scan]:
    """Each scan once, oldest first.

    Of several copies, it takes a folder over an export, then the one that was marked last, so that marking any copy
    counts, then one that is finished, and then the one with the shortest name.
    """

    def rank(scan: Scan) -> tuple[object, ...]:
        marked = max((mark.get("at", "") for mark in scan.manifest.get("marks") or ()), default="")
        return not scan.is_exported, marked, scan.status != "running", -len(str(scan.folder))

    best = {scan.id: scan for scan in sorted(scans, key=rank)}
    return sorted(best.values(), key=_time_order)


def find_scans(paths: Sequence[Path]) -> list[Scan]:
    """The scans in these folders, oldest first, and each once."""
    return without_copies(scan for folder in find_folders(paths) for scan in scans_in(folder, named=folder in paths))
