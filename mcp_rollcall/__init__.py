"""The public Python interface of mcp-rollcall: the names in `__all__`, and no others. See docs/reference/python.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from mcp_rollcall._shadowing import require_our_packages

require_our_packages()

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
_DEFINING_MODULES = (
    "checks.errors",
    "checks.observation.transcript",
    "checks.plan.probes",
    "checks.observation.observe",
    "checks.judging.rule",
    "scanner.check.result",
    "mcp_rollcall._api",
)


def __getattr__(name: str) -> Any:
    """Import a public name on first use. Every grading worker imports this package, and needs none of them."""
    if name == "__version__":
        return import_module("checks.version").VERSION
    if name in __all__:
        for module in map(import_module, _DEFINING_MODULES):
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
