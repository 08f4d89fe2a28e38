# SPDX-License-Identifier: BSD-3-Clause
"""RoCEv2 over ordinary sockets."""
import re
from pathlib import Path

import pytest

from harness import TWO_WORKERS, Pair, cm
from harness.frames import has_right_icrc
from harness.in_process import InProcessHost
from harness.mix import mix_command, run_mix
from harness.ports import gids, launch_on, pingpong, refusal, rping, segment_trains

pytestmark = pytest.mark.root

LONG_MESSAGES = "-r 3 -s 70000"
CNP, CNP_DSCP, ECT0 = "129", "48", "2"


def test_it_takes_no_privileges(udp):
    status = Path(f"/proc/{udp.server.daemon.pid}/status").read_text()
    for line in r"Uid:\s+[1-9]", r"CapPrm:\s+0+$", r"HugetlbPages:\s+0 kB":
        assert re.search(f"^{line}", status, re.MULTILINE)


def test_with_no_name_it_takes_the_default_routes_interface(lab, lan):
    node, address = lan.node()
    assert "no default route" in refusal(lab, node.unprivileged(), "--port udp")
    node.ip("route add default via 2001:db8::fe")
    pingpong(launch_on(lab, node, "--port udp", address.ip), lan.host(port="udp"))


@pytest.mark.parametrize("mtu, gid", [(1500, 1), (4200, 1), (1500, 2)])
def test_every_icrc_is_right_once_the_kernel_has_split_the_trains(lab, build, mtu, gid):
    lan = lab.lan(mtu, "udp")
    pair = Pair(*lan.hosts(2))
    segment_trains(pair)
    capture = lan.capture(pair.server)
    run_mix(pair, build, f"{LONG_MESSAGES} -g {gid}")
    rping(*pair, "{ip}" if gid == 1 else "{ip6}")

    packets = capture.roce_packets()
    assert len(packets) > 500 and max(map(len, packets)) <= mtu
    assert all(map(has_right_icrc, packets))
    assert gid == 2 or max(int.from_bytes(packet[4:6], "big") for packet in packets) >= 8
    assert [host.counters()["rx_bad_icrc"] for host in pair] == [0, 0]


def test_a_bridge_passes_trains_whole(udp, lan, build):
    capture = lan.capture(udp.server)
    run_mix(udp, build, LONG_MESSAGES)
    assert max(map(len, capture.roce_packets())) > 8 * lan.mtu


@pytest.mark.parametrize("gid, checksum_at", [(1, 26), (2, 46)])
def test_without_checksums_there_are_no_trains(lab, lan, build, gid, checksum_at):
    node, address = lan.node()
    plain = launch_on(lab, node, "--port udp:eth0,checksum=0", address.ip, address.ip6)
    capture = lan.capture(plain)
    run_mix(Pair(plain, lan.host()), build, f"{LONG_MESSAGES} -g {gid}")
    packets = capture.roce_packets()
    assert {packet[checksum_at:checksum_at + 2] for packet in packets} == {b"\0\0"}
    assert all(map(has_right_icrc, packets))


@pytest.mark.parametrize("trains", ["whole", "split"])
def test_against_af_packet(lan, build, trains):
    pair = Pair(lan.host(port="udp"), lan.host(port="af_packet"))
    if trains == "split":
        pair.server.system.segment_in_software()
    for gid in range(3):
        run_mix(pair, build, f"{LONG_MESSAGES} -g {gid}")
    cm.run_program(pair, "rping")
    cm.run_program(pair.swapped(), "udaddy")
    for host in pair:
        assert host.counters()["rx_bad_icrc"] == host.counters()["port_rx_too_long"] == 0


def test_several_on_one_machine(lab, build):
    node = lab.namespace()
    addresses = "127.0.0.2", "127.0.0.3"
    hosts = []
    for ip in addresses:
        node.name = ip
        hosts.append(launch_on(lab, node, f"--port udp:lo --ip {ip}/8", ip))
    assert [list(gids(host.device())) for host in hosts] == [[ip] for ip in addresses]
    assert sorted(re.findall(r"(\S+):4791", node.query("ss -Hlnu"))) == list(addresses)
    run_mix(Pair(*hosts), build, LONG_MESSAGES)
    rping(*hosts, "{ip}")
    assert all(host.counters()["rx_packets"] > 100 for host in hosts)
    assert "connection manager answers" in hosts[0].uroce("doctor", hosts[1].ip).stdout


@pytest.mark.parametrize("options", ["", TWO_WORKERS], ids=["one_worker", "two_workers"])
def test_in_process(lab, lan, build, options):
    pair = Pair(*(InProcessHost(lab, node, f"--port udp:eth0 {options}", ip, ip6, ip)
                  for node, (_, ip, ip6) in (lan.node(), lan.node())))
    run_mix(pair, build, f"{LONG_MESSAGES} -q 4")
    cm.run_program(pair, "rping-ipv6")


@pytest.mark.parametrize("address, tos, hops", [("{ip}", "ip.dsfield", "ip.ttl"),
                                                ("{ip6}", "ipv6.tclass", "ipv6.hlim")])
def test_packets_have_the_programs_dscp_and_can_be_marked(udp, lan, build, address, tos, hops):
    capture = lan.capture(udp.server)
    cm.run_peers(udp, build, "serve", "call", 1, 26 << 2, address=address)
    rows = capture.fields("infiniband.bth.destqp", f"{tos}.dscp", hops, f"{tos}.ecn", "udp.srcport")
    assert {row[1:3] for row in rows} == {("26", "64")}
    assert {row[3] for row in rows if int(row[0], 0) != 1} == {ECT0}
    assert min(int(row[4]) for row in rows) >= 0xc000


@pytest.mark.parametrize("gid, tos", [(1, "ip.dsfield"), (2, "ipv6.tclass")])
def test_marks_bring_cnps_and_cnps_bring_pacing(udp, lan, build, gid, tos):
    receiver, sender = udp
    sender.uroce("impair mark")
    capture = lan.capture(sender)
    ends = udp.start(mix_command(build, f"-w -q 1 -s 2000 -r 1000000 -g {gid}"))
    ends[1].wait_for(lambda: any(qp["paced_bits_per_second"] for qp in sender.device()["qps"]),
                     "pacing")
    for end in ends:
        end.close()
    assert receiver.counters()["rx_ce_marks"] >= receiver.counters()["tx_cnp"] > 0
    assert sender.counters()["rx_cnp"] > 0 and receiver.counters()["rx_bad_icrc"] == 0
    marked = capture.fields(f"{tos}.dscp", where=f"infiniband.bth.opcode == {CNP}")
    assert set(marked) == {(CNP_DSCP,)}


def test_a_group_reaches_each_member_once(lan, build):
    """The sender's own daemon has a member too, which the kernel must not serve a second time."""
    hosts = lan.hosts(3, TWO_WORKERS, port="udp")
    command = [build.program("group_member"), 1, "::ffff:239.1.2.3"]
    members = [host.start(command) for host in hosts]
    for member in members:
        member.wait_for_output("joined")
    hosts[0].run(command, "to all")
    assert all("to all" in member.wait().stdout for member in members)
    assert [host.counters()["rx_packets"] for host in hosts] == [1] * 3
