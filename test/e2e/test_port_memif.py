# SPDX-License-Identifier: BSD-3-Clause
"""The memif port, whose ends come and go."""
import os

import pytest

from harness import TWO_WORKERS, Pair, System
from harness.host import Address
from harness.ports import launch_on, pingpong
from harness.process import words


def start_end(lab, number, options=""):
    _, ip, ip6 = Address.of(number)
    arguments = words(f"--port memif:link --ip {ip}/24 {options}")
    return lab.launch(System(lab, f"end{number}"), arguments, ip, ip6).wait_ready()


def restart(host, peer):
    peer.wait_for_link(False)
    host.launch()
    host.wait_ready().wait_for_link()
    peer.wait_for_link()


@pytest.mark.parametrize("gid", [0, 1, 2], ids=["link_local", "ipv4", "ipv6"])
def test_every_kind_of_gid(memif, gid):
    pingpong(*memif, gid, "-m 4096")


def test_the_link_is_up_while_the_peer_is_there(lab):
    first = start_end(lab, 1)
    assert not first.device()["link_up"]
    second = start_end(lab, 2)
    second.wait_for_link()
    first.wait_for_link()
    first.stop()
    second.wait_for_link(False)
    restart(first, second)
    pingpong(first, second)
    first.stop()
    second.stop()
    assert not list(lab.dir.glob("link*"))


def test_either_end_survives_a_peer_killed_in_full_flow(lab):
    server, client = start_end(lab, 1), start_end(lab, 2)
    # First the server's client dies, then the server, then the client that had taken over.
    for victim, survivor in ((client, server), (server, client), (client, server)):
        before = survivor.counters()["rx_packets"]
        programs = Pair(survivor, victim).start("ibv_rc_pingpong -p {port} -g 1 -s 1000000 "
                                                "-n 1000000")
        victim.daemon.wait_for(lambda: survivor.counters()["rx_packets"] > before + 2000, "traffic")
        victim.kill()
        for program in programs:
            program.stop()
        restart(victim, survivor)
    pingpong(server, client)


def test_a_peers_restarts_leak_no_descriptor(lab):
    def descriptors():
        return len(os.listdir(f"/proc/{stayer.daemon.pid}/fd"))

    stayer, peer = start_end(lab, 1), start_end(lab, 2)
    stayer.wait_for_link()
    before = descriptors()
    for _ in range(2):
        peer.kill()
        restart(peer, stayer)
    stayer.daemon.wait_for(lambda: descriptors() <= before, "descriptors to be closed", 10)


def test_the_files_of_two_killed_ends_are_no_obstacle(memif):
    for host in memif:
        host.kill()
    for host in reversed(memif):
        host.launch()
        host.wait_ready()
    for host in memif:
        host.wait_for_link()
    pingpong(*memif)


@pytest.mark.parametrize("first, second", [(TWO_WORKERS, ""), ("", TWO_WORKERS),
                                           (TWO_WORKERS, TWO_WORKERS)], ids=["2-1", "1-2", "2-2"])
def test_ends_with_several_queues(lab, first, second):
    ends = start_end(lab, 1, first), start_end(lab, 2, second)
    for end in ends:
        end.wait_for_link()
    Pair(*ends).run("ibv_srq_pingpong -p {port} -g 1 -c -q 8 -n 200")


@pytest.mark.root
def test_a_host_interface_carries_the_hosts_own_traffic(lab):
    hosts = [launch_on(lab, lab.namespace(),
                       f"--port memif:link --host-if roce --ip {ip}/24 --ip {ip6}/64", ip, ip6)
             for _, ip, ip6 in (Address.of(1), Address.of(2))]
    for host in hosts:
        host.wait_for_link()
        assert {gid["interface"] for gid in host.device()["gids"]} == {"roce"}
    hosts[0].system.run("ping -c 1 -w 20 -M do -s 4172", hosts[1].ip)
    for gid in range(3):
        pingpong(*hosts, gid, "-m 4096")

    hosts[1].stop()
    hosts[0].wait_for_link(False)
    assert "NO-CARRIER" in hosts[0].system.query("ip link show roce")
    assert "roce" not in hosts[1].system.query("ip link")
