"""The benchmark runs, on the world that it says it has. Nothing here is timed."""

import subprocess
import sys
from collections import Counter

import pytest

from benchmarks import worlds
from tests.support.files import ROOT


def test_the_hard_world_has_septembers_shape():
    world = worlds.hard(1)
    sizes = Counter(endpoint.host for endpoint in world.ecosystem.endpoints)
    (largest, size), *_ = sizes.most_common(1)
    assert (sizes.total(), len(sizes), size, world.hosts[largest].round_trip) == (22_992, 14_974, 2_365, 0.05)
    assert sum(size for size in sizes.values() if size >= 8) == 7_192
    assert all(0.02 <= host.round_trip <= 0.3 for host in world.hosts.values())


@pytest.mark.slow
def test_the_benchmark_runs():
    script = ROOT / "benchmarks/bench.py"
    said = subprocess.check_output([sys.executable, script, "--scheme", "https", "--scale", "0.002"], text=True)
    assert "23 synthetic endpoints on 21 hosts" in said and " open" in said
