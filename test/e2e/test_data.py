# SPDX-License-Identifier: BSD-3-Clause
"""Every byte arrives once, in order and intact."""
import os
import signal

import pytest

from harness import TWO_WORKERS, Pair
from harness.marks import on_each_interface_port
from harness.mix import mix_command, run_mix
from harness.ports import segment_trains
from harness.process import System


@pytest.mark.parametrize("memory", ["heap", "stack", "file"])
def test_any_memory(memif, build, memory):
    run_mix(memif, build, f"-m {memory}")


@pytest.mark.parametrize("gid", [0, 1, 2])
def test_every_listed_gid_is_usable(pair, build, gid):
    run_mix(pair, build, f"-g {gid} -r 3")


def test_a_refused_gid_is_explained(memif):
    memif.start("ibv_rc_pingpong -p {port} -g 1", "ibv_rc_pingpong -p {port} -g 2 {control_ip}")
    memif.server.daemon.wait_for(
        lambda: "use GIDs of one IP version" in memif.server.daemon.report(), "the reason")


def test_within_one_device(loop, build):
    run_mix(Pair(loop, loop), build)


@pytest.mark.parametrize("link", ["memif", "af_packet", "udp"])
def test_qps_that_share_a_cq_on_two_workers(lab, build, link):
    pair = getattr(lab, link)(TWO_WORKERS)
    ends = pair.start(mix_command(build, "-q 16 -r 1000000"))
    ends[1].wait_for(lambda: {qp["worker"] for qp in pair.client.device()["qps"]} == {0, 1},
                     "QPs on both workers")
    for end in ends:
        end.close()
    run_mix(pair, build, "-q 6")


def test_many_programs_at_once(memif, build):
    ends = [end for _ in range(8) for end in memif.start(mix_command(build, "-r 10"))]
    assert all(end.wait().stdout.startswith("verified ") for end in ends)


@pytest.mark.root
@pytest.mark.parametrize("workers", ["", TWO_WORKERS], ids=["one_worker", "two_workers"])
@pytest.mark.parametrize("percent", [1, 5])
@on_each_interface_port
def test_all_operations_under_loss(lan, build, percent, workers):
    pair = Pair(*lan.hosts(2, workers))
    segment_trains(pair)
    loss = lan.drop(percent=percent)
    run_mix(pair, build, "-q 4 -r 10 -t 14")
    assert loss.dropped() > 20 * percent
    assert all(host.counters()["retransmits"] > 0 for host in pair)


def test_a_frozen_peer_ends_in_a_timeout_even_when_the_port_is_full(memif):
    _, client = memif.start("ib_write_bw -x 1 -F -q 16 -D 100 -u 17 -p {port}")
    # UC has no congestion window, so it goes on until the port is full.
    memif.start("ib_write_bw -x 1 -F -c UC -D 100 -p {port}")
    client.wait_for(lambda: {qp["type"] for qp in memif.client.device()["qps"]
                             if qp["tx_payload_bytes"] > 1 << 20} == {"RC", "UC"}, "traffic")
    os.kill(memif.server.daemon.pid, signal.SIGSTOP)
    try:
        client.wait_for(lambda: not client.running, "the end of the retries")
    finally:
        os.kill(memif.server.daemon.pid, signal.SIGCONT)
    counters = memif.client.counters()
    assert counters["retries_exceeded"] > 0 and counters["tx_port_stalled"] > 0


@pytest.mark.root
def test_a_program_of_another_user(lab, build):
    """The daemon is root's, so it may not use process_vm on the program's behalf."""
    host = lab.launch(lab.root, [], "127.0.0.1", "::1").wait_ready()
    host.socket.chmod(0o666)
    host.system = System(lab, "other")
    server = host.start(build.program("mix"), "-p", lab.free_port())
    server.wait_for(lambda: [client["memory_access"] for client in host.status()["clients"]] ==
                    ["proc_mem"], "a client that is reached through its descriptor")
    run_mix(Pair(host, host), build)


@pytest.mark.parametrize("program, owner", [("ibv_rc_pingpong", "qps"),
                                            ("ibv_srq_pingpong -q 1", "srqs")])
def test_status_counts_receive_requests(loop, lab, program, owner):
    server = loop.start(f"{program} -g 1 -r 37 -p", lab.free_port())
    server.wait_for(lambda: [queue["receives_available"] for queue in loop.device()[owner]] == [37],
                    "37 receive requests")


@pytest.mark.unsanitized
def test_the_largest_message(loop, build):
    loop.run(build.program("verbs_api"), "largest", timeout=300)
