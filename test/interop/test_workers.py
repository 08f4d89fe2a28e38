# SPDX-License-Identifier: BSD-3-Clause
"""QPs follow their packets when Soft-RoCE chooses the source ports."""
import pytest

from harness import Pair
from harness.mix import mix_command
from harness.workers import await_few_hand_overs, four_workers_on


@pytest.mark.long
@pytest.mark.parametrize("port", ["af_packet", "udp", "nic"])
def test_few_packets_pass_between_four_workers(softroce, lab, lan, build, port):
    lab.preloads.append("libany_cpu.so")
    host = four_workers_on(lan, port)
    ours, _ = Pair(host, softroce).start(mix_command(build, "-q 64 -s 4000 -t 20 -r 1000000"))
    await_few_hand_overs(host, ours, 300)
