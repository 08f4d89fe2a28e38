# SPDX-License-Identifier: BSD-3-Clause
"""A program that waits for a completion lends its core to a worker that has none of its own."""
import os

from harness import TWO_WORKERS, Pair
from harness.standard import run_standard


def on_cores(pair, count):
    for host in pair:
        os.sched_setaffinity(host.daemon.pid, sorted(os.sched_getaffinity(0))[:count])
    return pair


def loans(host):
    return sum(worker["loans"] for worker in host.status()["workers"])


def test_a_lender_outlives_the_daemon(memif):
    _, client = on_cores(memif, 2).start("ibv_rc_pingpong -g 1 -s 8 -n 100000000 -p {port}")
    client.wait_for(lambda: loans(memif.client) > 100, "loans")
    memif.client.kill()
    assert client.wait(check=False).returncode == 1


def test_pinned_workers_get_none(lab):
    pair = on_cores(lab.memif(TWO_WORKERS), 2)
    run_standard(pair, "ibv_rc_pingpong")
    assert list(map(loans, pair)) == [0, 0]


def test_a_single_core_is_not_lent(loop):
    run_standard(on_cores(Pair(loop, loop), 1), "ibv_rc_pingpong")
    assert loans(loop) == 0
