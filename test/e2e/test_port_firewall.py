# SPDX-License-Identifier: BSD-3-Clause
"""Ports that copy frames from a kernel interface obey the host's firewall."""
import copy
import socket

import pytest

from harness import TWO_WORKERS, wait_until
from harness.frames import send_only
from harness.ports import launch_on, pingpong, refusal

pytestmark = pytest.mark.root

STRANGER, FRIEND = "192.0.2.77", "192.0.2.88"


def block(system, match=""):
    system.query("nft -f -", feed=f"""table inet wall {{
        chain input {{
            type filter hook input priority 0
            {match} udp dport 4791 drop
        }}
    }}\n""")


def unblock(system):
    system.query("nft delete table inet wall")


class Wire:
    """Sends sound packets to a device, and counts what becomes of them."""

    def __init__(self, lan, host, switch_port=None):
        self.host, self.socket = host, lan.switch.raw_socket()
        self.socket.bind((switch_port or host.name, 0))
        self.macs = bytes.fromhex(host.device()["mac"].replace(":", "") + "02000000ffff")

    def send(self, src, dst=None, count=1, tag=""):
        dst = dst or (self.host.ip6 if ":" in src else self.host.ip)
        ether_type = bytes.fromhex(tag + ("86dd" if ":" in src else "0800"))
        frame = self.macs + ether_type + send_only(src, dst)
        for _ in range(count):
            self.socket.send(frame)

    def fates(self):
        counters = self.host.counters()
        return counters["rx_packets"], counters["port_rx_firewall"]

    def expect(self, admitted, refused):
        wait_until(lambda: sum(self.fates()) >= admitted + refused, "every frame to be counted")
        assert self.fates() == (admitted, refused)


@pytest.mark.parametrize("port", ["af_packet:eth0", f"af_packet:eth0 {TWO_WORKERS}",
                                  "vdev:net_pcap,iface=eth0"])
def test_a_closed_port_is_closed(lab, lan, port):
    node, address = lan.node()
    block(node)
    wire = Wire(lan, launch_on(lab, node, f"--port {port}", address.ip, address.ip6))
    sources = STRANGER, "2001:db8::77"
    for source in sources:
        wire.send(source)
    wire.expect(admitted=0, refused=2)
    unblock(node)
    for source in sources:
        wire.send(source)
    wire.expect(admitted=2, refused=2)


def test_a_rule_may_name_either_address(lan):
    host = lan.host()
    host.system.ip("address add 192.0.2.200/24 dev eth0")
    wait_until(lambda: len(host.device()["gids"]) == 4, "the second address")
    block(host.system, f"ip saddr {STRANGER} ip daddr {host.ip}")
    wire = Wire(lan, host)
    wire.send(FRIEND)
    wire.send(STRANGER, "192.0.2.200")
    wire.send(STRANGER)
    wire.expect(admitted=2, refused=1)


def test_admission_is_for_one_vlan(lan):
    wire = Wire(lan, lan.host())
    wire.send(FRIEND)
    wire.send(FRIEND, tag="8100" "6000")  # a priority, and no VLAN
    wire.send(FRIEND, tag="8100" "0007")
    wire.expect(admitted=2, refused=1)


def test_admission_is_for_one_interface(lab):
    lan = lab.lan()
    node, address = lan.node()
    lan.switch.ip(f"link add second up type veth peer name eth1 netns {node.pid}")
    node.ip("link set eth1 up", "address add 198.51.100.1/24 dev eth1")
    node.wait_for_carrier("eth1")
    node.query("sysctl net.ipv4.conf.all.rp_filter=0 net.ipv4.conf.eth1.rp_filter=0")
    block(node, "iifname eth0")
    closed = Wire(lan, launch_on(lab, node, "--port af_packet:eth0", address.ip))
    twin = copy.copy(node)
    twin.name = "twin"  # for a control socket of its own
    other = Wire(lan, launch_on(lab, twin, "--port af_packet:eth1", "198.51.100.1"),
                 switch_port="second")
    other.send(FRIEND)
    other.send(FRIEND, address.ip)
    closed.send(FRIEND)
    other.expect(admitted=2, refused=0)
    closed.expect(admitted=0, refused=1)


@pytest.mark.parametrize("blocked", [False, True], ids=["busy", "blocked"])
def test_no_peer_costs_another_its_first_packet(lan, blocked):
    host = lan.host()
    if blocked:
        block(host.system, f"ip saddr {STRANGER}")
    wire = Wire(lan, host)
    for number in range(30):
        wire.send(STRANGER, count=100)
        wire.send(f"192.0.2.{100 + number}")
    wire.expect(*((30, 3000) if blocked else (3030, 0)))


def test_another_may_hold_the_port_on_all_addresses(lab, lan):
    node, address = lan.node()
    node.open_socket(socket.AF_INET6, socket.SOCK_DGRAM).bind(("::", 4791))
    block(node, f"ip saddr {STRANGER}")
    wire = Wire(lan, launch_on(lab, node, "--port af_packet:eth0", address.ip))
    wire.send(STRANGER)
    wire.send(FRIEND)
    wire.expect(admitted=1, refused=1)


@pytest.mark.parametrize("first, second", [("udp", "af_packet"), ("af_packet", "udp")])
def test_an_address_has_one_device(lab, lan, first, second):
    node, address = lan.node()
    launch_on(lab, node, f"--port {first}:eth0", address.ip)
    assert f"4791 of {address.ip} is taken by" in refusal(lab, node, f"--port {second}:eth0")


@pytest.mark.parametrize("gid", [1, 2])
def test_a_new_rule_stops_a_busy_peer(af_packet, gid):
    server = af_packet.server
    af_packet.start(f"ibv_rc_pingpong -p {{port}} -g {gid} -e -s 65536 -n 100000000")
    wait_until(lambda: server.counters()["rx_packets"] > 5000, "traffic")
    assert server.counters()["port_rx_firewall"] == 0
    block(server.system)
    wait_until(lambda: server.counters()["port_rx_firewall"], "frames to be refused")
    unblock(server.system)
    pingpong(*af_packet, gid)


def test_a_group_is_closed_too(build, af_packet):
    member, sender = af_packet
    command = [build.program("group_member"), 1, "::ffff:239.1.2.3"]
    listener = member.start(command)
    listener.wait_for_output("joined")
    block(member.system)
    sender.run(command, "too early")
    wait_until(lambda: member.counters()["port_rx_firewall"], "the frame to be refused")
    unblock(member.system)
    sender.run(command, "in time")
    assert "in time" in listener.wait().stdout
