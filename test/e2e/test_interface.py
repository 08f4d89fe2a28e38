# SPDX-License-Identifier: BSD-3-Clause
"""The ports that share a kernel interface follow its addresses, MTU, link and routes."""
import json

import pytest

from harness import TWO_WORKERS, Pair, wait_until
from harness.host import Address
from harness.ports import gids, pingpong, routed_pair, rping

pytestmark = pytest.mark.root


@pytest.fixture(params=["af_packet", "udp"])
def port(request):
    return request.param


@pytest.fixture
def pair(lan, port):
    return Pair(*lan.hosts(2, port=port))


def watch_events(host):
    watcher = host.start("ibv_asyncwatch")
    watcher.wait_for_output("async event FD")
    return watcher


def test_every_kind_of_gid(pair):
    number = Address.of(1)
    device = pair.server.device()
    assert device["mac"] == number.mac
    assert list(gids(device)) == ["fe80::c0ff:fe00:201", number.ip, number.ip6]
    for gid in range(3):
        pingpong(*pair, gid)


def test_link_changes(pair, lan):
    host = pair.server
    watcher = watch_events(host)
    lan.switch.ip(f"link set {host.name} down")
    host.wait_for_link(False)
    watcher.wait_for_output("IBV_EVENT_PORT_ERR")
    lan.switch.ip(f"link set {host.name} up")
    watcher.wait_for_output("IBV_EVENT_PORT_ACTIVE")

    host.system.ip("link set eth0 down")
    host.wait_for_link(False)
    host.system.ip("link set eth0 up")
    host.wait_for_link()
    pingpong(*pair)

    host.system.ip("link delete eth0")
    host.wait_for_link(False)


def test_address_changes(pair):
    for number, host in enumerate(pair, 1):
        watcher, address = watch_events(host), f"198.51.100.{number}"
        host.system.ip(f"address add {address}/24 dev eth0")
        watcher.wait_for_output("IBV_EVENT_GID_CHANGE")
        assert gids(host.device())[address]["index"] == 3
        host.system.ip(f"address delete {host.ip}/24 dev eth0")
        wait_until(lambda: host.ip not in gids(host.device()), "the old GID to go")
        assert gids(host.device())[host.ip6]["index"] == 2
        host.control_ip = address
    pingpong(*pair, 3)


def test_mtu_and_mac_changes(pair, lan, port):
    """The kernel keeps its link-local address when the MAC changes, and a socket needs that."""
    for number, host in enumerate(pair, 1):
        assert host.device()["roce_mtu"] == 1024
        mac = f"02:11:22:33:44:0{number}"
        lan.switch.ip(f"link set {host.name} mtu 9000")
        host.system.ip("link set eth0 mtu 9000", f"link set eth0 address {mac}")
        wait_until(lambda: host.device()["mac"] == mac, "the new MAC")
        assert (host.device()["mtu"], host.device()["roce_mtu"]) == (9000, 4096)
        link_local = "fe80::c0ff:fe00:20" if port == "udp" else "fe80::11:22ff:fe33:440"
        assert gids(host.device())[f"{link_local}{number}"]["index"] == 0
    pingpong(*pair, 1, "-m 4096")


@pytest.fixture
def routed(lab, port):
    return routed_pair(lab, port)[0]


@pytest.mark.parametrize("address", ["{ip}", "{ip6}"])
def test_rping_across_a_router(routed, address):
    rping(*routed, address)


def test_across_a_router(routed):
    server = routed.server
    capture = server.system.capture("eth0")
    for gid in (1, 2):
        pingpong(*routed, gid)
    [gateway] = json.loads(server.system.query("ip -json neighbour show 192.0.2.254"))
    sent = capture.fields("eth.dst", where=f"udp && (ip.src == {server.ip} || "
                                           f"ipv6.src == {server.ip6})")
    assert set(sent) == {(gateway["lladdr"],)}


@pytest.mark.parametrize("gid, group", [(1, "::ffff:239.1.2.3"), (2, "ff0e::1234")])
def test_a_group_is_joined_on_the_interface(build, pair, gid, group):
    def joined():
        return group.removeprefix("::ffff:") in member.system.query("ip maddress show eth0")

    member, sender = pair
    command = [build.program("group_member"), gid, group]
    listener = member.start(command)
    listener.wait_for_output("joined")
    assert joined()
    sender.run(command, "to all")
    assert "to all" in listener.wait().stdout
    assert not joined()


def test_several_queues(lab, port):
    getattr(lab, port)(TWO_WORKERS).run("ibv_srq_pingpong -p {port} -g 1 -c -q 8 -n 200")
