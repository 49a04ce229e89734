"""Detects a user's file or folder that shadows one of our packages, whose names are everyday words."""

from importlib.util import find_spec
from pathlib import Path

PACKAGES = ("checks", "scanner", "analysis")


def require_our_packages() -> None:
    """Raise an ImportError that names the cause if one of the packages is missing or shadowed."""
    installed_in = Path(__file__).resolve().parent.parent
    for name in PACKAGES:
        spec = find_spec(name)
        if spec is None:
            raise ImportError(f"the package {name} is missing; install mcp-rollcall again", name=name)
        folders = list(spec.submodule_search_locations or ())
        found = Path(folders[0] if folders else spec.origin or name).resolve()
        if found != installed_in / name:
            raise ImportError(f"{found} hides the package `{name}` of mcp-rollcall; rename it", name=name)
