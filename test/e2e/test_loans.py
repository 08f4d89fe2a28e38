# SPDX-License-Identifier: BSD-3-Clause
"""A program that waits for a completion lends its core to a worker that has none of its own."""
import os

import pytest

from harness import TWO_WORKERS, Pair
from harness.standard import run_standard


@pytest.fixture
def use_cores():
    """For all that the test starts."""
    allowed = os.sched_getaffinity(0)
    yield lambda count: os.sched_setaffinity(0, sorted(allowed)[:count])
    os.sched_setaffinity(0, allowed)


def loans(host):
    return sum(worker["loans"] for worker in host.status()["workers"])


def test_a_lender_outlives_the_daemon(lab, use_cores):
    use_cores(2)
    memif = lab.memif()
    _, client = memif.start("ibv_rc_pingpong -g 1 -s 8 -n 100000000 -p {port}")
    client.wait_for(lambda: loans(memif.client) > 100, "loans")
    memif.client.kill()
    assert client.wait(check=False).returncode == 1


def test_pinned_workers_get_none(lab, use_cores):
    use_cores(2)
    pair = lab.memif(TWO_WORKERS)
    run_standard(pair, "ibv_rc_pingpong")
    assert list(map(loans, pair)) == [0, 0]


def test_a_single_core_is_not_lent(lab, use_cores):
    use_cores(1)
    loop = lab.loop()
    run_standard(Pair(loop, loop), "ibv_rc_pingpong")
    assert loans(loop) == 0
