"""How a crawl spreads its work. No test here reads a clock."""

from collections import deque
from dataclasses import replace

import pytest

from scanner.crawl.jobs import HostJob, JobQueue, PlannedVisit
from scanner.crawl.pacer import FIRST_HOSTS, FULL_LOAD, MAX_WAITING_HANDSHAKES, QUIET_LOAD, Pacer, Progress
from scanner.formats.listings import Target

HALF_WAY = Progress(hosts=FIRST_HOSTS, handshakes=0, work_done=500, work_left=500, longest_wait=100, last_wait=0)


@pytest.mark.parametrize(
    "busy_seconds, last_wait, load",
    [(38, 0, 0.4), (38, 47.5, 0.8), (38, 95, FULL_LOAD), (38, 200, FULL_LOAD), (1, 0, QUIET_LOAD), (99, 0, FULL_LOAD)],
)
def test_the_load_is_fitted_to_leave_time_for_a_silent_hosts_later_try(busy_seconds, last_wait, load):
    assert replace(HALF_WAY, last_wait=last_wait).target_load(busy_seconds) == pytest.approx(load)


@pytest.mark.parametrize("handshakes, hosts", [(MAX_WAITING_HANDSHAKES, 18), (MAX_WAITING_HANDSHAKES + 1, 14)])
def test_a_queue_of_handshakes_means_fewer_hosts_although_the_loop_is_idle(monkeypatch, handshakes, hosts):
    monkeypatch.setattr("time.perf_counter", lambda: 0.0)
    pacer = Pacer(256)
    pacer.adjust(replace(HALF_WAY, handshakes=handshakes))
    assert pacer.hosts == hosts


def test_a_silent_host_sets_no_pace_since_it_will_be_given_up():
    job = HostJob("a.example", "a.example", deque([None] * 20))
    job.note_visit(50, ended_badly=True)
    assert job.seconds_left == 0
    job.note_visit(0.5, ended_badly=False)
    assert job.seconds_left == 10


def test_the_longest_host_is_the_largest_until_another_proves_slower():
    hosts = ["large"] * 9 + ["slow"] * 3 + ["small"]
    queue = JobQueue(PlannedVisit(Target(str(n), "", host, host, None)) for n, host in enumerate(hosts))
    large = queue.start_next(0)
    slow = queue.start_next(0)
    assert (queue.longest_host, queue.started, queue.waiting) == ("large", 2, 1)
    large.note_visit(1, ended_badly=False)
    slow.note_visit(5, ended_badly=False)
    assert (queue.longest_host, queue.longest_wait) == ("slow", 15)
