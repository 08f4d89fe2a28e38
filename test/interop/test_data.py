# SPDX-License-Identifier: BSD-3-Clause
"""Every byte arrives once, in order and intact, with Soft-RoCE at the other end.

Both ends of the mix are requester and responder at once, so one run covers both roles.
"""
import pytest

from harness import Pair
from harness.marks import on_each_interface_port
from harness.mix import run_mix
from harness.ports import segment_trains


@pytest.mark.parametrize("port", ["udp", "af_packet"])
def test_all_operations(softroce, lan, build, port):
    run_mix(Pair(lan.host(port=port), softroce), build, "-r 5 -s 6000 -t 18")


@pytest.mark.parametrize("percent", [1, 5])
@on_each_interface_port
def test_sends_and_writes_under_loss(mixed_pair, lan, build, percent):
    """rxe's own READs and atomics are faulty under loss."""
    segment_trains(mixed_pair)
    loss = lan.drop(percent=percent)
    run_mix(mixed_pair, build, f"-w -r {2 + 10 // percent} -s 6000 -t 15")
    assert loss.dropped() > 0
