# SPDX-License-Identifier: BSD-3-Clause
"""A QP lives on the worker that its packets reach."""
from collections import Counter

import pytest

from harness import Pair
from harness.mix import mix_command, run_mix
from harness.nic import nic_host

FOUR_WORKERS = "--cores 0-3"
LINKS = ["memif", "af_packet", "udp", "nic"]


@pytest.fixture(autouse=True)
def any_number_of_cpus(lab):
    lab.preloads.append("libany_cpu.so")


def await_few_hand_overs(host, program):
    """Until a stretch of 10,000 frames has had under 2% of them pass between workers."""
    start = host.counters()

    def few():
        nonlocal start
        now = host.counters()
        frames, handed = (now[name] - start[name] for name in ("rx_packets", "rx_redirected"))
        if frames < 10_000:
            return False
        start = now
        return handed < frames * 0.02 and not now["tx_redirected"]

    program.wait_for(few, f"few hand-overs on {host.name}")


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
def test_with_a_peer_of_another_kind(lab, lan, build, ours, theirs):
    host = (lan.host(FOUR_WORKERS, port=ours) if ours in ("udp", "af_packet") else
            nic_host(lab, lan, FOUR_WORKERS, bifurcated=ours == "flow_rules").wait_ready())
    pair = Pair(host, lan.host("--cores 0-2", port=theirs))
    ends = pair.start(mix_command(build, "-q 64 -s 4000 -r 1000000"))
    for host, end in zip(pair, ends):
        await_few_hand_overs(host, end)


def test_qps_that_move_under_loss_keep_their_bytes(lab, build):
    pair = lab.af_packet(FOUR_WORKERS, "--impair loss=1%")
    run_mix(pair, build, "-q 32 -s 8000 -r 5 -t 14")
    assert all(host.counters()["qp_moves"] > 0 for host in pair)
