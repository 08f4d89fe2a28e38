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


@on_each_interface_port
def test_linux_answers_reads_of_what_is_missing(softroce, lan):
    """An rping server reads the client's buffer and writes it back, and the client compares."""
    pair = Pair(lan.host(), softroce)
    segment_trains(pair)
    # QP 1 is spared: the client exits after its DREQ, and Linux then does not repeat it.
    loss = lan.drop("@th,104,24 != 1", percent=5, sender=softroce)
    rping = "rping -a {ip} -p {port} -C 10 -S 60000 -V"
    pair.run(f"{rping} -s", f"{rping} -c", cm=True)
    assert loss.dropped() > 0 and pair.server.counters()["rx_response_gap"] > 0
