"""The public Python interface of mcp-rollcall. Every other package is internal. See docs/python.md."""

from checks.observe import Observation
from checks.probes import Probe
from checks.rule import MUST, PRACTICE, SHOULD, Doubt, Problem, rule
from checks.transcript import Exchange
from checks.version import VERSION
from mcp_rollcall._api import Scans, check, open_scan
from scanner.check.result import CheckFinding, CheckResult
from scanner.errors import RollcallError

__version__ = VERSION
__all__ = [
    "MUST",
    "PRACTICE",
    "SHOULD",
    "CheckFinding",
    "CheckResult",
    "Doubt",
    "Exchange",
    "Observation",
    "Probe",
    "Problem",
    "RollcallError",
    "Scans",
    "check",
    "open_scan",
    "rule",
]
