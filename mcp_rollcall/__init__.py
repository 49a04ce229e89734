"""The public Python interface of mcp-rollcall: the names in `__all__`, and no others. See docs/reference/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mcp_rollcall._neighbours import demand_our_packages

demand_our_packages()

if TYPE_CHECKING:
    from checks.errors import RollcallError, WithheldWarning
    from checks.judging.rule import MUST, PRACTICE, SHOULD, Doubt, Problem, rule
    from checks.observation.observe import Observation
    from checks.observation.transcript import Exchange
    from checks.plan.probes import Probe
    from mcp_rollcall._api import Scans, check, open_scan
    from scanner.check.result import CheckFinding, CheckResult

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
    "WithheldWarning",
    "check",
    "open_scan",
    "rule",
]
_HOMES = (
    *(
        "checks.errors",
        "checks.observation.transcript",
        "checks.plan.probes",
        "checks.observation.observe",
        "checks.judging.rule",
    ),
    *("scanner.check.result", "mcp_rollcall._api"),
)


def __getattr__(name: str) -> Any:
    """Loaded on first use: every grading worker imports this package, and needs none of it."""
    if name == "__version__":
        return import_module("checks.version").VERSION
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return next(getattr(home, name) for home in map(import_module, _HOMES) if hasattr(home, name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
