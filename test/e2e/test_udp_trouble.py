# SPDX-License-Identifier: BSD-3-Clause
"""What keeps the udp port from working is named by a counter, by the log and by the doctor."""
import signal
import socket
from pathlib import Path

import pytest

from harness import Pair, wait_until
from harness.doctor import assert_fails, findings, start
from harness.ports import launch_on, pingpong, refusal, routed_pair

pytestmark = pytest.mark.root

ETH0 = "--port udp:eth0"
on_each_ip_version = pytest.mark.parametrize("gid", [1, pytest.param(2, marks=pytest.mark.long)])


def ask(host, arguments=""):
    return start(host.user, host.build, arguments, host.socket)


def write_in_vain(pair, gid=1):
    _, client = pair.start(f"ib_write_bw -x {gid} -F -n 5 -u 12 -p {{port}}")
    assert "Failed status 12" in client.wait(check=False).stderr  # the retries ran out


def test_the_doctor_finds_nothing_wrong_where_nothing_is(udp, lan, build):
    ours, theirs = udp
    asked = [ask(ours, theirs.ip), ask(ours, f"{theirs.ip6} {ETH0}")]
    for doctor in asked:
        assert {"link", "MTU", "route", "path MTU", "RoCE"} <= set(findings(doctor, "ok"))
        assert findings(doctor) == findings(doctor, "note") == {}

    node, _ = lan.node()
    user = node.unprivileged()
    assert {"rights", "link", "MTU", "UDP 4791"} <= set(findings(start(user, build, ETH0), "ok"))
    assert findings(start(user, build, "--port udp:lo --ip 127.0.0.2/8")) == {}
    assert_fails(start(user, build, "--port udp"), "port", "no default route")
    assert_fails(start(user, build, f"{ETH0} --ip 192.0.2.77/24"), "address", "192.0.2.77")
    node.ip("link set eth0 down")
    assert_fails(start(user, build, ETH0), "link", "ip link set eth0 up")


def test_the_port_is_taken(lab, lan, build):
    def assert_taken_by(owner):
        assert f"4791 of {address.ip} is taken by {owner}" in refusal(lab, user, ETH0)
        assert_fails(start(user, build, ETH0), "UDP 4791", f"by {owner}")

    node, address = lan.node()
    user = node.unprivileged()
    with node.open_socket(socket.AF_INET, socket.SOCK_DGRAM) as holder:
        holder.bind(("0.0.0.0", 4791))
        assert_taken_by("a program of root's")
    host = launch_on(lab, node, ETH0, address.ip)
    assert_taken_by(f"uroced (process {host.daemon.pid})")


def test_our_firewall_drops_what_leaves(udp):
    theirs, ours = udp
    ours.system.firewall("output", "udp dport 4791 drop")
    write_in_vain(udp)
    assert theirs.counters()["rx_packets"] == 0 < ours.counters()["port_tx_firewall"]
    ours.daemon.wait_for_output(f"a firewall drops our packets to {theirs.ip}")
    failed = findings(ask(ours, theirs.ip))
    assert "this host's firewall" in failed["RoCE"] and "rising" in failed["firewall"]

    ours.system.query("nft flush ruleset")
    pingpong(*udp)
    cured = ask(ours, theirs.ip)
    assert findings(cured) == {} and "steady" in findings(cured, "note")["firewall"]


def test_a_firewall_drops_what_arrives(udp):
    theirs, ours = udp
    theirs.system.firewall("input", "udp dport 4791 drop")
    doctors = ask(ours, theirs.ip), ask(theirs, ours.ip)
    write_in_vain(udp)
    for doctor in doctors:
        assert_fails(doctor, "RoCE", "a firewall drops port 4791")
    assert theirs.counters()["rx_packets"] == 0


@on_each_ip_version
def test_a_firewall_rejects_what_arrives(udp, gid):
    theirs, ours = udp
    address = theirs.ip if gid == 1 else theirs.ip6
    theirs.system.query("sysctl net.ipv4.icmp_ratelimit=0 net.ipv6.icmp.ratelimit=0")
    theirs.system.firewall("input", "udp dport 4791 reject with icmpx admin-prohibited")
    write_in_vain(udp, gid)
    ours.daemon.wait_for_output(f"a firewall drops our packets to {address}")
    assert "rejects UDP port 4791" in findings(ask(ours, address))["RoCE"]


def test_no_daemon_runs_at_the_peer(lan):
    ours, (_, theirs) = lan.host(port="udp"), lan.node()
    assert_fails(ask(ours, theirs.ip), "RoCE", "refuses UDP port 4791")
    ours.daemon.wait_for_output(f"{theirs.ip} refuses UDP port 4791")


def test_nat_is_in_the_way(lab):
    (theirs, ours), router = routed_pair(lab, "udp")
    router.firewall("postrouting", f"oifname {theirs.name} masquerade", "nat")
    assert_fails(ask(ours, theirs.ip), "RoCE", "NAT is in the way")
    theirs.daemon.wait_for_output("every packet from 192.0.2.254 fails its ICRC; NAT")
    assert theirs.counters()["cm_rx_messages"] == 0
    doctor = ask(theirs)
    assert "can't cross NAT" in (findings(doctor) | findings(doctor, "note"))["NAT"]


@on_each_ip_version
def test_the_paths_mtu_is_smaller(lab, gid):
    pair, router = routed_pair(lab, "udp", mtu=4200)
    theirs, ours = pair
    address = theirs.ip if gid == 1 else theirs.ip6
    for prefix in "192.0.2.0/24", "2001:db8:1::/64":
        router.ip(f"route delete {prefix}", f"route add {prefix} dev {theirs.name} mtu lock 1500")
    write_in_vain(pair, gid)
    ours.daemon.wait_for_output(f"the path to {address} has an MTU of 1500")
    assert ours.counters()["port_tx_too_big"] > 0
    assert "--mtu 1108" in findings(ask(ours, address))["path MTU"]


def test_the_sockets_buffer_overflows(lan):
    host, (node, _) = lan.host(port="udp"), lan.node()
    sender = node.open_socket(socket.AF_INET, socket.SOCK_DGRAM)
    node.query("ping -c 1 -w 20", host.ip)
    host.daemon.send_signal(signal.SIGSTOP)
    threads = list(Path(f"/proc/{host.daemon.pid}/task").glob("*/status"))
    wait_until(lambda: all("(stopped)" in path.read_text() for path in threads), "it to stop")
    for _ in range(10000):
        sender.sendto(bytes(1400), (host.ip, 4791))
    host.daemon.send_signal(signal.SIGCONT)
    wait_until(lambda: host.counters()["port_rx_missed"], "the drops to be counted")
    assert "net.core.rmem_max" in findings(ask(host), "note")["overflow"]
    pingpong(*Pair(host, lan.host(port="udp")))
