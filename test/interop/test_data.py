# SPDX-License-Identifier: BSD-3-Clause
"""Every byte arrives once, in order and intact, with Soft-RoCE at the other end.

Both ends of the mix are requester and responder at once, so one run covers both roles.
"""
import pytest

from harness import Pair
from harness.mix import run_mix


def test_all_operations(softroce, lan, build):
    run_mix(Pair(lan.host(), softroce), build, "-r 5 -s 6000 -t 18")


@pytest.mark.parametrize("percent", [1, 5])
def test_sends_and_writes_under_loss(mixed_pair, lan, build, percent):
    """rxe's own READs and atomics are faulty under loss."""
    loss = lan.drop(percent=percent)
    run_mix(mixed_pair, build, f"-w -r {2 + 10 // percent} -s 6000 -t 15")
    assert loss.dropped() > 0
