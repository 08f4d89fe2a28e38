# SPDX-License-Identifier: BSD-3-Clause
"""A QP lives on the worker that its packets reach."""
from collections import Counter

import pytest

from harness import Pair
from harness.mix import mix_command, run_mix
from harness.workers import FOUR_WORKERS, await_few_hand_overs, four_workers_on

LINKS = ["memif", "af_packet", "udp", "nic"]


@pytest.fixture(autouse=True)
def any_number_of_cpus(lab):
    lab.preloads.append("libany_cpu.so")


def workers_in_use(host):
    return Counter(qp["worker"] for qp in host.device()["qps"])


@pytest.mark.parametrize("link", LINKS)
def test_few_packets_pass_between_four_workers(lab, build, link):
    pair = getattr(lab, link)(FOUR_WORKERS)
    ends = pair.start(mix_command(build, "-q 64 -s 4000 -r 1000000"))
    for host, end in zip(pair, ends):
        await_few_hand_overs(host, end)
        assert len(workers_in_use(host)) == 4


@pytest.mark.long
@pytest.mark.parametrize("ours, theirs", [("udp", "af_packet"), ("af_packet", "udp"),
                                          ("udp", "udp"), ("nic", "udp"), ("flow_rules", "udp")])
def test_with_a_peer_of_another_kind(lan, build, ours, theirs):
    pair = Pair(four_workers_on(lan, ours), lan.host("--cores 0-2", port=theirs))
    ends = pair.start(mix_command(build, "-q 64 -s 4000 -r 1000000"))
    for host, end in zip(pair, ends):
        await_few_hand_overs(host, end)


def test_qps_that_move_under_loss_keep_their_bytes(lab, build):
    pair = lab.af_packet(FOUR_WORKERS, "--impair loss=1%")
    run_mix(pair, build, "-q 32 -s 8000 -r 5 -t 14")
    assert all(host.counters()["qp_moves"] > 0 for host in pair)
