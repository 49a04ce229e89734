"""The code of earlier releases, from the history of this repository."""

import os
import subprocess
import sys

import pytest

from tests.support.files import ROOT

FIRST_RELEASE = "901ee6e"  # which wrote format 1
LAST_RELEASE = "3565f18"
WITHOUT_THIS_CHECKOUT = {"PYTHONPATH": str(ROOT / "tests/guard")}


def unpack_release(commit, folder, *packages):
    """Write these packages of a commit into a folder, or skip the test if there is no history."""
    archive = subprocess.run(["git", "archive", commit, *packages], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip("this copy has no git history")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)


def run_last_release(folder, *arguments):
    """Unpack the last release into a folder, and run its command."""
    unpack_release(LAST_RELEASE, folder, "checks", "scanner", "analysis", "mcp_rollcall")
    command = [sys.executable, "-m", "mcp_rollcall", *arguments]
    subprocess.run(command, cwd=folder, env=os.environ | WITHOUT_THIS_CHECKOUT, check=True)
