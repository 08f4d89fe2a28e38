# SPDX-License-Identifier: BSD-3-Clause
"""Connecting through librdmacm, as a program sees it."""
import os
import re
import signal
from pathlib import Path

import pytest

from harness import TWO_WORKERS, Pair, SharedHost, System, cm, wait_until


@pytest.fixture(scope="module")
def hosts(module_lab):
    return module_lab.memif()


@pytest.fixture(scope="module")
def udp_hosts(module_lab):
    return Pair(*module_lab.lan(port="udp").hosts(2, kind=SharedHost))


@pytest.mark.parametrize("name", cm.PROGRAMS)
def test_program(hosts, name):
    cm.run_program(hosts, name)


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", cm.PROGRAMS)
def test_program_on_udp(udp_hosts, name):
    cm.run_program(udp_hosts, name)


def test_with_two_workers(lab):
    pair = lab.memif(TWO_WORKERS)
    for name in "ucmatose", "udaddy", "ib_write_bw":
        cm.run_program(pair, name)


def test_within_one_device(loop):
    for name in "rping", "rping-ipv6", "udaddy":
        cm.run_program(Pair(loop, loop), name)


@pytest.mark.root
def test_qperf(af_packet):
    cm.run_qperf(af_packet)


@pytest.mark.root
def test_calls_and_events_are_those_of_linux(lan, build):
    cm.check_transcript(lan.host(), build)


@pytest.mark.parametrize("case", ["addresses", "fork", "threads", "srq", "uc"])
def test_library(hosts, build, case):
    hosts.server.run(build.program("cm_cases"), case, hosts.server.ip)


@pytest.mark.parametrize("case", ["last_message", "last_acknowledgement"])
def test_completions_come_before_the_disconnection(hosts, build, case):
    hosts.server.run(build.program("cm_cases"), case, hosts.server.ip)


def test_a_connection_starts_with_rnr_code_0_unless_told_in_time(hosts, build):
    hosts.server.run(build.program("cm_cases"), "rnr_timer", hosts.server.ip)


def test_a_missing_listener_refuses(hosts, build):
    assert cm.call_in_vain(hosts.client, build, hosts.server.ip) == "REJECTED 8"
    assert cm.call_in_vain(hosts.client, build, hosts.server.ip, mode="look") == "UNREACHABLE 1"


@pytest.mark.root
def test_a_route_by_no_rdma_device_is_an_address_error(lan, build):
    host = lan.host()
    host.system.ip("link add other up type veth", "address add 198.51.100.1/24 dev other")
    assert cm.call_in_vain(host, build, "198.51.100.2") == "ADDR_ERROR -19"
    assert "No such device" in host.run(build.program("cm_peer"), "hold", "198.51.100.1", 7471,
                                        check=False).stderr


@pytest.mark.root
@pytest.mark.long
def test_a_host_with_no_rdma_is_unreachable(lan, build):
    _, address = lan.node()
    assert cm.call_in_vain(lan.host(), build, address.ip) == "UNREACHABLE -110"


@pytest.mark.parametrize("victim", [0, 1], ids=["server", "client"])
def test_the_peer_of_a_killed_program_is_told(hosts, build, victim):
    cm.check_death(hosts, build, victim)


def test_the_peers_of_a_daemon_that_stops_are_told(memif, build):
    _, client = cm.start_peers(memif, build, "hold", "stay")
    client.wait_for_output("connected")
    memif.server.stop()
    client.wait(timeout=20)


def test_a_peer_that_was_not_running_is_told_too(memif, build):
    """It finds the DREQ and the end of the link at the same moment."""
    _, client = cm.start_peers(memif, build, "hold", "stay")
    client.wait_for_output("connected")
    os.kill(memif.client.daemon.pid, signal.SIGSTOP)
    try:
        memif.server.stop()
    finally:
        os.kill(memif.client.daemon.pid, signal.SIGCONT)
    client.wait(timeout=20)


def test_a_program_outlives_its_daemon(loop, build):
    program = loop.start(build.program("cm_cases"), "daemon_ends", loop.ip)
    program.wait_for_output("connected")
    loop.kill()
    loop.launch()
    loop.wait_ready()
    program.close_stdin()
    program.wait()


def test_a_port_is_free_once_its_listener_has_died(hosts, build, lab):
    host, port = hosts.server, lab.free_port()
    command = [build.program("cm_peer"), "deaf", host.ip, port, 5]
    first = host.start(command)
    host.wait_for_listener(first, port, cm=True)
    assert re.search(rf"{host.ip} +{port} +RC +\d+ +5 +0", host.uroce("status").stdout)
    assert "Address already in use" in host.run(command, check=False).stderr
    first.stop(signal.SIGKILL)
    host.run(command)


def test_the_smaller_mtu_holds(lab, build):
    link = lab.dir / "link"
    big, small = (lab.launch(System(lab, f"mtu{mtu}"),
                             f"--port memif:{link} --ip {ip}/24 --mtu {mtu}".split(), ip, "")
                  for ip, mtu in (("192.0.2.1", 4200), ("192.0.2.2", 1500)))
    for host in big, small:
        host.wait_ready().wait_for_link()
    for pair in Pair(big, small), Pair(small, big):
        for end in cm.start_peers(pair, build, "hold", "stay"):
            assert end.wait_for_output(r"MTU (\d+)")[1] == "1024"
        cm.run_program(pair, "rping")
    assert small.counters()["cm_rx_bad_mtu"] >= 2


def footprint(host):
    """Taken once every connection has left time-wait."""
    def idle():
        status = host.status()
        return not (status["cm_ids"] or status["cm_connections"] or status["clients"] or
                    status["devices"][0]["qps"])

    wait_until(idle, "an idle daemon")
    folder = Path(f"/proc/{host.status()['pid']}")
    return {"descriptors": min(len(os.listdir(folder / "fd")) for _ in range(100)),
            "mappings": len((folder / "maps").read_text().splitlines()),
            "KiB": int(re.search(r"RssAnon:\s+(\d+)", (folder / "status").read_text())[1])}


def test_a_client_that_makes_requests_at_random_harms_nobody(loop, build):
    assert re.match(r"[1-9]\d* connection requests", loop.run(build.program("cm_unruly")).stdout)
    wait_until(lambda: loop.status()["cm_ids"] == 0, "the end of its ids")
    cm.run_program(Pair(loop, loop), "rping")


def test_a_thousand_connections_leak_nothing(memif, build):
    """The first thousand grow the daemons' heaps. Under ASan, their exit checks for leaks."""
    cm.run_peers(memif, build, "serve", "call", 1000)
    before = [footprint(host) for host in memif]
    ends = cm.start_peers(memif, build, "serve", "call", 1000)
    for end in ends:
        early, late = re.findall(r"descriptors (\d+) heap (\d+)", end.wait().stdout)
        assert late[0] == early[0] and int(late[1]) - int(early[1]) < 900
    for host, was in zip(memif, before):
        now = footprint(host)
        assert now["descriptors"] == was["descriptors"]
        if not build.sanitizers:
            assert now["mappings"] == was["mappings"] and now["KiB"] - was["KiB"] < 512
        assert host.counters()["cm_established"] == 2000
