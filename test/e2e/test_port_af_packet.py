# SPDX-License-Identifier: BSD-3-Clause
"""A kernel interface that uroce shares with the host."""
import signal
import socket
from pathlib import Path

import pytest

from harness import Pair, wait_until
from harness.frames import send_only
from harness.ports import launch_on, pingpong
from harness.process import NOBODY, words

pytestmark = pytest.mark.root

ROCE_PORT = 4791
IP_MTU_DISCOVER, IP_PMTUDISC_DO, UDP_SEGMENT = 10, 2, 103


def udp_frame(dst_mac, dst_ip, port):
    """Too short to be RoCE, so the engine counts it as dropped if it ever sees it."""
    ethernet = bytes.fromhex(dst_mac.replace(":", "") + "02000000ffff" + "0800")
    ip = bytes.fromhex("45000020000040004011" + "0000" + "c00002fe")
    ip += bytes(map(int, dst_ip.split(".")))
    return ethernet + ip + b"\xc0\x00" + port.to_bytes(2, "big") + b"\0\x0c\0\0" + bytes(4)


def frames_seen(host):
    """Frames that passed the filter, whatever became of them."""
    counters = host.counters()
    return counters["rx_packets"] + counters["port_rx_missed"]


def test_the_host_is_undisturbed(lab, lan):
    node, address = lan.node()
    node.ip("link set eth0 promisc on",
            "neighbour add 192.0.2.99 lladdr 02:00:00:00:00:99 dev eth0 nud permanent")
    host, peer = launch_on(lab, node, "--port af_packet:eth0", address.ip), lan.host()
    capture = node.capture("eth0")
    for gid in (1, 2):
        pingpong(host, peer, gid)  # which meet over TCP
    peer.system.run("ping -c 1 -w 20", host.ip)

    assert capture.fields("ip.src", where=f"udp.dstport == {ROCE_PORT} && ip.src == {host.ip}")
    assert not capture.fields("ip.src", where="icmp.type == 3 || icmpv6.type == 1")
    host.stop()
    assert "PROMISC" in node.query("ip link show eth0")
    assert "PERMANENT" in node.query("ip neighbour show 192.0.2.99")


def test_only_roce_for_our_mac_is_received(lan):
    host = lan.host()
    mac = host.device()["mac"]
    outside, inside = lan.switch.raw_socket(), host.system.raw_socket()
    inside.sendto(udp_frame(mac, host.ip, ROCE_PORT), ("eth0", 0))
    for frame in (udp_frame("02:00:00:00:00:99", host.ip, ROCE_PORT),
                  udp_frame(mac, host.ip, ROCE_PORT + 1), udp_frame(mac, host.ip, ROCE_PORT)):
        outside.sendto(frame, (host.name, 0))
    assert wait_until(lambda: frames_seen(host), "the last frame") == 1


def test_the_ring_holds_a_burst_and_counts_what_it_cannot(lan):
    host = lan.host()
    frame, outside = udp_frame(host.device()["mac"], host.ip, ROCE_PORT), lan.switch.raw_socket()
    host.daemon.send_signal(signal.SIGSTOP)
    threads = list(Path(f"/proc/{host.daemon.pid}/task").glob("*/status"))
    wait_until(lambda: all("(stopped)" in path.read_text() for path in threads), "it to stop")
    for _ in range(4000):
        outside.sendto(frame, (host.name, 0))
    host.daemon.send_signal(signal.SIGCONT)
    wait_until(lambda: frames_seen(host) == 4000, "every frame to be counted")
    assert 0 < host.counters()["port_rx_missed"] < 1000


def test_two_capabilities_are_enough(lab, lan):
    node, address = lan.node()
    system = node.unprivileged()
    system.prefix = [*node.prefix, "prlimit", "--memlock=65536", "setpriv", "--pdeathsig=KILL",
                     f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups",
                     "--inh-caps=+net_raw,+net_admin", "--ambient-caps=+net_raw,+net_admin"]
    host = lab.launch(system, words("--port af_packet:eth0"), address.ip, address.ip6, address.ip)
    pingpong(host.wait_ready(), lan.host())


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6])
@pytest.mark.parametrize("count", [3, 60], ids=["within a slot", "64 KiB"])
def test_a_train_is_segmented(lan, family, count):
    host, (node, address) = lan.host(), lan.node()
    v4 = family == socket.AF_INET
    ends = (address.ip, host.ip) if v4 else (address.ip6, host.ip6)
    sender = node.open_socket(family, socket.SOCK_DGRAM)
    sender.setsockopt(socket.IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
    sender.bind((ends[0], 0xc000))
    packets = [send_only(*ends, ip_id=number, payload=bytes([number]) * 1024)
               for number in range(count - 1)] + [send_only(*ends, ip_id=count - 1)]
    datagrams = [packet[28 if v4 else 48:] for packet in packets]
    sender.setsockopt(socket.IPPROTO_UDP, UDP_SEGMENT, len(datagrams[0]))
    sender.sendto(b"".join(datagrams), (ends[1], ROCE_PORT))

    wait_until(lambda: host.counters()["rx_packets"] == count, "every segment")
    counters = host.counters()
    assert counters["rx_unknown_qp"] == count, "only packets with a right ICRC get that far"
    assert counters["rx_bytes"] == sum(14 + len(packet) for packet in packets)


def test_a_frame_beyond_the_buffers_is_counted(lab):
    lan = lab.lan(mtu=9000)
    host, outside = lan.host(), lan.switch.raw_socket()
    frame = udp_frame(host.device()["mac"], host.ip, ROCE_PORT)
    outside.sendto(frame + bytes(8000), (host.name, 0))
    outside.sendto(frame, (host.name, 0))
    assert wait_until(lambda: frames_seen(host), "the short frame") == 1
    assert host.counters()["port_rx_too_long"] == 1


def test_a_full_queueing_discipline_loses_nothing(af_packet):
    client = af_packet.client
    client.system.query("tc qdisc add dev eth0 root tbf rate 50mbit burst 4kb limit 16kb")
    af_packet.run("ibv_rc_pingpong -p {port} -g 1 -c -n 4 -s 200000")
    counters = af_packet.server.counters()
    assert counters["rx_packets"] > 4 * 195 and counters["rx_out_of_sequence"] == 0


def test_a_frame_that_the_kernel_refuses_holds_up_no_other(af_packet):
    client = af_packet.client
    client.system.query("nft -f -", feed="""table netdev once {
        chain out {
            type filter hook egress device eth0 priority 0
            udp dport 4791 numgen inc mod 1000000 == 2 drop
        }
    }\n""")
    pingpong(*af_packet)
    assert client.counters()["port_tx_errors"] == 1


def test_two_ports_in_one_daemon(lab):
    node = lab.namespace()
    node.ip("link add left up type veth peer name right", "link set right up",
            "address add 192.0.2.1/24 dev left", "address add 192.0.2.2/24 dev right")
    node.wait_for_carrier("left")
    host = launch_on(lab, node, "--port af_packet:left --port af_packet:right", "192.0.2.1")
    common = "ibv_rc_pingpong -p {port} -g 1 -c -n 20"
    Pair(host, host).run(f"{common} -d uroce0", f"{common} -d uroce1 127.0.0.1")
    assert [device["port"] for device in host.status()["devices"]] == ["af_packet:left",
                                                                       "af_packet:right"]
    assert host.counters(0)["rx_packets"] >= 80 and host.counters(1)["rx_packets"] >= 80
