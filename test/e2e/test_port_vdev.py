# SPDX-License-Identifier: BSD-3-Clause
"""DPDK's other virtual devices, with each source of addresses."""
import pytest

from harness import Pair
from harness.ports import gids, launch_on, pingpong, refusal
from harness.process import words

pytestmark = pytest.mark.root

# DPDK 22.11's AF_XDP driver miscounts on closing, and leaks libxdp's record of its memory.
DRIVERS = [pytest.param("net_af_xdp", marks=pytest.mark.unsanitized), "net_pcap"]


def bare_node(lan):
    """Its eth0 has no address, and its switch port sends it only whole frames."""
    node, address = lan.node()
    node.ip("link set eth0 addrgenmode none", "address flush dev eth0")
    lan.switch.query(f"ethtool -K {node.name} tx off")
    return node, address


@pytest.mark.parametrize("driver", DRIVERS)
def test_with_a_host_interface(lab, lan, driver):
    node, (_, ip, ip6) = bare_node(lan)
    # pcap only copies frames, and the kernel would answer them on eth0 as well.
    node.query("sysctl net.ipv4.conf.eth0.arp_ignore=1 net.ipv4.conf.eth0.rp_filter=1")
    host = launch_on(lab, node, f"--port vdev:{driver},iface=eth0 --host-if roce "
                                f"--ip {ip}/24 --ip {ip6}/64", ip, ip6)
    peer = lan.host()
    host.wait_for_link()
    assert gids(host.device())[ip]["interface"] == "roce"
    peer.system.run("ping -c 1 -w 20 -M do -s 1472", ip)
    pingpong(host, peer, 1)
    pingpong(peer, host, 2)


@pytest.mark.parametrize("driver", DRIVERS)
def test_with_derived_macs(lab, driver):
    nodes = lab.namespace(), lab.namespace()
    mtu, roce_mtu = (3000, 2048) if driver == "net_af_xdp" else (9000, 4096)
    nodes[0].ip(f"link add eth0 up mtu {mtu} type veth peer eth0 mtu {mtu} netns {nodes[1].pid}",
                f"link add tcp up type veth peer tcp netns {nodes[1].pid}")
    hosts = []
    for number, node in enumerate(nodes, 1):
        ip, control_ip = f"192.0.2.{number}", f"198.51.100.{number}"
        node.ip("link set eth0 up", "link set tcp up", f"address add {control_ip}/24 dev tcp")
        arguments = words(f"--port vdev:{driver},iface=eth0 --ip {ip}/24")
        hosts.append(lab.launch(node, arguments, ip, "", control_ip).wait_ready())
    assert hosts[0].device()["roce_mtu"] == roce_mtu
    pingpong(*hosts, 1, f"-m {roce_mtu}")
    Pair(*hosts).run("ibv_rc_pingpong -p {port} -g 1 -c -n 8 -s 1000000")
    hosts[0].stop()
    assert "PROMISC" not in nodes[0].query("ip link show eth0")


def test_pcap_shares_an_interface(lab, lan):
    node, address = lan.node()
    host = launch_on(lab, node, "--port vdev:net_pcap,iface=eth0", address.ip)
    assert gids(host.device())[address.ip]["interface"] == "eth0"
    pingpong(host, lan.host())


def test_af_xdp_cannot_share_one(lab, lan):
    node, _ = lan.node()
    assert "--host-if" in refusal(lab, node, "--port vdev:net_af_xdp,iface=eth0")
