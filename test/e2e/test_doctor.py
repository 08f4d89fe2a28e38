# SPDX-License-Identifier: BSD-3-Clause
"""`uroce doctor`, with each fault really made, or for hardware shown in a sysfs of our own."""
import os
import re
import shutil
from pathlib import Path

import pytest

from harness.doctor import assert_fails, findings, start

PCI = "0000:3b:00.0"
ETH0 = "--port af_packet:eth0"


@pytest.fixture
def doctor(build):
    return lambda system, *arguments, **options: start(system, build, *arguments, **options)


def test_ports_that_need_nothing_get_no_complaint(lab, doctor):
    for arguments in "", f"--port memif:{lab.dir}/link --ip 192.0.2.1/24":
        assert findings(doctor(lab.user, arguments)) == {}
    assert_fails(doctor(lab.user, "--port af_packet:no\x1b[2J"), "port", "named 'no?[2J'")
    (lab.dir / "own.conf").write_text("# ours\nport = af_packet:absent\n")
    assert_fails(doctor(lab.user, f"--config {lab.dir}/own.conf"), "port", "own.conf:2")
    assert doctor(lab.user, "--colour").wait(check=False).returncode == 2
    assert doctor(lab.user, "--help").wait().stdout.startswith("Usage: uroce doctor")


def test_a_running_memif_pair(memif, doctor):
    ours, theirs = memif

    def ask(arguments=""):
        return doctor(ours.system, arguments, ours.socket)

    assert "answers" in findings(ask(theirs.ip), "ok")["RoCE"]
    ours.uroce("impair loss")
    assert "uroce impair off" in findings(ask(), "note")["impairment"]
    theirs.stop()
    ours.wait_for_link(up=False)
    assert_fails(ask(), "link", "start the other end")


def test_an_interface_that_only_shares_the_address_is_left_out(lab, doctor):
    node, address = lab.lan().node()
    node.ip("link set eth0 address 02:00:00:00:00:01")
    host = lab.launch(node, ["--port", f"memif:{lab.dir}/link", "--ip", f"{address.ip}/24"],
                      address.ip, address.ip6).wait_ready()
    assert host.device()["gids"][0]["interface"] == "eth0"
    assert "eth0" not in doctor(node, "", host.socket).wait(check=False).stdout


def test_an_interface_before_a_daemon_starts(lan, doctor):
    node, _ = lan.node()
    assert {"rights", "link", "MTU", "UDP 4791"} <= set(findings(doctor(node, ETH0), "ok"))
    assert_fails(doctor(node, f"{ETH0} --mtu 4200"), "MTU", "ip link set eth0 mtu 4200")
    assert_fails(doctor(node, f"{ETH0} --ip 192.0.2.77/24"), "address", "192.0.2.77")
    assert_fails(doctor(node, "192.0.2.9"), "route", "--port udp:eth0")
    assert_fails(doctor(node, f"{ETH0} 198.51.100.1"), "route", "ip route add 198.51.100.1")
    node.ip("link add other type veth peer name back", "link set back up", "link set other up",
            "route add 198.51.100.0/24 dev other")
    assert_fails(doctor(node, f"198.51.100.1 {ETH0}"), "route", "leaves by other")
    node.ip("link set eth0 mtu 300")
    assert_fails(doctor(node, ETH0), "MTU", "only 300")
    node.ip("link set eth0 mtu 1500", "link set eth0 down")
    assert_fails(doctor(node, ETH0), "link", "ip link set eth0 up")
    node.ip("address flush dev eth0")
    assert "has no IP address" in findings(doctor(node, ETH0))["address"]


def test_rights_may_come_from_the_daemons_file(lab, lan, build, doctor):
    user = lan.node()[0].unprivileged()
    assert_fails(doctor(user, ETH0), "rights", f"PROGRAM is {build.uroced}")
    for program in build.uroce, build.uroced, build.dir / "app/doctor/uroce-doctor":
        (lab.dir / program.parent.name).mkdir(mode=0o755)
        shutil.copy(program, lab.dir / program.parent.name)
    net_admin, net_raw = 1 << 12, 1 << 13
    for granted, failed in (net_admin, ["rights"]), (net_admin | net_raw, []):
        words = 0x02000001, granted, 0, 0, 0  # as `setcap ...+ep` writes them
        os.setxattr(lab.dir / "uroced/uroced", "security.capability",
                    b"".join(word.to_bytes(4, "little") for word in words))
        assert list(findings(doctor(user, ETH0, uroce=lab.dir / "uroce/uroce"))) == failed


def test_other_roce_devices_on_the_interface(lan, doctor):
    node, _ = lan.node()
    node.query("mount -t tmpfs fake /sys/class")
    device = Path(f"/proc/{node.pid}/root/sys/class/infiniband/dev0")
    for folder in "ndevs", "types":
        (device / "ports/1/gid_attrs" / folder).mkdir(parents=True)

    def with_gid(interface, kind):
        (device / "ports/1/gid_attrs/ndevs/1").write_text(f"{interface}\n")
        (device / "ports/1/gid_attrs/types/1").write_text(f"{kind}\n")
        return doctor(node, ETH0)

    assert findings(with_gid("veth0", "RoCE v2")) == {}
    assert findings(with_gid("eth0", "IB/RoCE v1")) == {}
    assert_fails(with_gid("eth0", "RoCE v2"), "UDP 4791", "enable_roce")
    (device / "parent").write_text("eth0\n")
    assert_fails(doctor(node, ETH0), "UDP 4791", "rdma link delete dev0")


def test_a_pci_device(lab, doctor):
    node = lab.namespace()
    node.query("sh -ec", f"""mount -t tmpfs fake /sys/bus; mkdir -p /sys/bus/pci/devices/{PCI}
                             mount -t tmpfs -o mode=755 fake /dev; mknod -m 666 /dev/null c 1 3
                             mkdir /dev/vfio; install -m 600 /dev/null /dev/vfio/7""")
    device = Path(f"/proc/{node.pid}/root/sys/bus/pci/devices/{PCI}")
    port = "--port pci:3b:00.0 -- --no-huge"

    assert_fails(doctor(node, "--port pci:3c:00.0 -- --no-huge"), "port", "no PCI device")
    (device / "driver").symlink_to("../drivers/ixgbe")
    assert list(findings(doctor(node, port))) == ["driver", "IOMMU"]
    (device / "iommu_group").symlink_to("../iommu_groups/7")
    assert_fails(doctor(node, port), "driver", f"--bind vfio-pci {PCI}")
    (device / "driver").unlink()
    (device / "driver").symlink_to("../drivers/vfio-pci")
    assert findings(doctor(node, port)) == {}
    assert "may not open /dev/vfio/7" in findings(doctor(node.unprivileged(), port))["rights"]
    if re.search(r"HugePages_Free: +0\n", Path("/proc/meminfo").read_text()):
        assert_fails(doctor(node, f"--port pci:{PCI}"), "huge pages", "dpdk-hugepages.py --setup")


def test_paths(lab, doctor):
    lan = lab.lan(mtu=4200)
    ours, good = lan.hosts(2, "--socket-mode 666")
    (_, bare), (narrow_node, narrow), (mute_node, mute), (router, hop) = (
        lan.node() for _ in range(4))
    narrow_node.ip("link set eth0 mtu 2200")
    mute_node.query("nft", "add table inet t; add chain inet t c { type filter hook input "
                           "priority 0; }; add rule inet t c meta l4proto udp drop")
    far = lab.namespace("far")
    router.ip(f"link add out mtu 1500 type veth peer name eth0 netns {far.pid}",
              "address add 198.51.100.1/24 dev out", "link set out up")
    router.query("sh -c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
    far.ip("address add 198.51.100.2/24 dev eth0", "link set eth0 up",
           "route add default via 198.51.100.1")
    ours.system.ip(f"route add 198.51.100.0/24 via {hop.ip}")

    # Side by side, since some wait for an answer that never comes.
    user = ours.system.unprivileged()
    peers = good.ip, good.ip6, bare.ip, narrow.ip6, mute.ip, "192.0.2.99", "198.51.100.2"
    asked = {peer: doctor(user, peer, ours.socket) for peer in peers}
    for peer in good.ip, good.ip6:
        assert {"route", "neighbour", "path MTU", "RoCE"} <= set(findings(asked[peer], "ok"))
    assert_fails(asked[bare.ip], "RoCE", "refuses UDP port 4791")
    assert "--mtu 2132" in findings(asked[narrow.ip6])["path MTU"]
    assert "--mtu 1108" in findings(asked["198.51.100.2"])["path MTU"]
    assert_fails(asked[mute.ip], "RoCE", "no answer")
    assert "can't be told" in findings(asked[mute.ip], "note")["path MTU"]
    assert_fails(asked["192.0.2.99"], "neighbour", "does not answer ARP")

    assert_fails(doctor(ours.system, ETH0), "UDP 4791", "another uroce device")
    assert findings(doctor(ours.system, ETH0, ours.socket)) == {}
    ours.socket.chmod(0o600)
    assert_fails(doctor(user, "", ours.socket), "socket", "--socket-group")
