"""Fixtures for all tests, and the guard that keeps their traffic on loopback."""

import gc
import os
import runpy
import tempfile
from pathlib import Path

import pytest
from filelock import FileLock

pytest.register_assert_rewrite("tests.support")

GUARD = Path(__file__).parent / "guard"
UNSET_VARIABLES = ("FORCE_COLOR", "PYTHONDONTWRITEBYTECODE")  # without bytecode, commands start slowly
# These start first, in this order: the one that builds the demo, and then long files that wait or compute, in turns.
FIRST_FILES = (
    "test_demo_command test_rules test_freezing test_own_outages test_run_over_years test_field_cases test_run "
    "test_clients test_links_and_rate_limiters test_browser test_false_alarms test_view test_public_browser"
).split()
_scratch = tempfile.TemporaryDirectory()
STRAYS = Path(_scratch.name) / "strays"

os.environ["ROLLCALL_TEST_STRAYS"] = str(STRAYS)
os.environ["PYTHONPATH"] = os.pathsep.join([str(GUARD), str(GUARD.parent.parent)])
# Trust no public authority: loading their certificates would take a third of each check's CPU time.
os.environ["SSL_CERT_FILE"] = ""
os.environ["SSL_CERT_DIR"] = _scratch.name
for name in [name for name in os.environ if name.startswith("MCP_ROLLCALL_") or name in UNSET_VARIABLES]:
    del os.environ[name]
runpy.run_path(str(GUARD / "sitecustomize.py"))


def pytest_collection_modifyitems(items):
    """Long files start first, so that no worker is left alone with one at the end."""
    places = {name: place for place, name in enumerate(FIRST_FILES)}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session", autouse=True)
def shortcuts():
    """Makes the product cheaper within this process. The installed script runs as it is."""
    from tests.support.forked import forked_grading_workers
    from tests.support.shortcuts import no_fsync

    gc.freeze()  # or every full collection would go through all the collected tests
    with forked_grading_workers(), no_fsync():
        yield


@pytest.fixture(autouse=True)
def strays():
    """Fails a test during which this process, or one that it started, tried to leave loopback."""
    yield STRAYS
    if STRAYS.exists():
        attempts = STRAYS.read_text()
        STRAYS.unlink()
        pytest.fail(f"traffic tried to leave loopback:\n{attempts}")


@pytest.fixture
def world():
    """Hosts on one loopback port, to which a test adds its servers."""
    from tests.support.world import World

    with World() as world:
        yield world


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The demo's folder, and what it printed. All workers share it, so no test may change it."""
    from tests.support.command import cli

    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    out = shared / "demo"
    printed = shared / "demo.txt"
    with FileLock(shared / "demo.lock"):
        if not printed.exists():
            printed.write_text(cli("demo", "--out", out, env={}).stdout)
    return out, printed.read_text()


@pytest.fixture(scope="module")
def no_charts():
    """Leaves charts blank from here to the end of the module."""
    from tests.support.shortcuts import blank_charts

    with blank_charts():
        yield
