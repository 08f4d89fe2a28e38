# SPDX-License-Identifier: BSD-3-Clause
"""Debian's own verbs programs between uroce and Soft-RoCE, beyond the matrix."""
import pytest

from harness import TWO_WORKERS, Pair, SoftRoce
from harness.marks import EACH_INTERFACE_PORT, on_each_interface_port
from harness.ports import segment_trains
from harness.standard import run_standard


@pytest.mark.parametrize("program", ["ib_read_bw -s 2000", "ib_atomic_bw"])
@on_each_interface_port
def test_with_as_many_outstanding_as_rxe_allows(mixed_pair, program):
    _, client = mixed_pair.run(program + " -p {port} -x 1 -F -u 18 -n 400 -o 128")
    assert "Outstand reads  : 128" in client.stdout


@on_each_interface_port
def test_with_two_workers(softroce, lan):
    pair = Pair(lan.host(TWO_WORKERS), softroce)
    run_standard(pair, "ibv_rc_pingpong -e")
    run_standard(pair.swapped(), "ib_write_bw")


@pytest.mark.parametrize("port", EACH_INTERFACE_PORT)
def test_in_jumbo_frames(guest, lab, port):
    lan = lab.lan(9000, port)
    pair = Pair(lan.host(), SoftRoce(guest, lan))
    segment_trains(pair)
    capture = lan.capture(pair.server)
    run_standard(pair, "ib_write_lat")
    full = capture.fields("ip.src", where="udp.dstport == 4791 && udp.length > 4096")
    assert set(full) == {(pair.server.ip,), (pair.client.ip,)}


@on_each_interface_port
def test_with_loss(mixed_pair, lan):
    """Only SENDs: rxe gets repeated READs and atomics wrong."""
    segment_trains(mixed_pair)
    loss = lan.drop("numgen inc mod 101 == 5")
    run_standard(mixed_pair, "ib_send_bw")
    assert loss.dropped() > 0
