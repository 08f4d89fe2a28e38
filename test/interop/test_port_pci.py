# SPDX-License-Identifier: BSD-3-Clause
"""pci: ports. uroced drives a NIC that QEMU emulates, in a guest with huge pages."""
import pytest

from harness import Pair, SoftRoce
from harness.ports import GuestDaemon, gids, pingpong
from harness.softroce import Guest, Machine

pytestmark = [pytest.mark.root, pytest.mark.long]

SLOT, OWN = Guest.spare_slot, Guest.spare
PORT = f"--port pci:{SLOT.removeprefix('0000:')} --ip {OWN.ip}/24 --ip {OWN.ip6}/64"
MODULES = "tun,uio_pci_generic,vfio_pci"
NICS = {
    # It fills in IPv4 checksums, and is given physical addresses.
    "e1000": (Machine("e1000", 1, MODULES), "uio_pci_generic"),
    # It has two queues with RSS, behind an IOMMU.
    "virtio": (Machine("virtio-net-pci,mq=on,rss=on,disable-legacy=on,iommu_platform=on", 2,
                       MODULES, "-machine q35 -device intel-iommu,intremap=on,aw-bits=48"),
               "vfio-pci"),
}


@pytest.fixture(params=NICS)
def nic(request):
    return NICS[request.param]


@pytest.fixture
def own_guest(nic, build):
    guest = Guest(build, nic[0])
    yield guest
    guest.lab.close()


@pytest.fixture
def system(own_guest, lan):
    """The guest, whose kernel has left the LAN."""
    system = SoftRoce(own_guest, lan)
    system.run("ip link set eth0 down")
    return system


def bind(system, driver):
    system.run("sh -ec", f"""
        cd /sys/bus/pci/devices/{SLOT}
        [ ! -e driver ] || echo {SLOT} >driver/unbind
        echo {driver} >driver_override
        echo {SLOT} >/sys/bus/pci/drivers_probe""")


def refusal(lab, system):
    daemon = system.run(lab.build.uroced, "--socket", "/run/refused.sock", *PORT.split(),
                        check=False)
    [line] = daemon.stderr.splitlines()
    return line


def test_against_a_peer_outside(own_guest, lab, lan, nic, system):
    machine, driver = nic
    assert "dpdk-devbind.py --bind" in refusal(lab, system)
    bind(system, driver)
    assert "free huge pages" in refusal(lab, system)
    system.run("sysctl vm.nr_hugepages=256")

    cores = ",".join(map(str, range(machine.cpus)))
    host, peer = GuestDaemon(lab, system, f"{PORT} --cores {cores}", OWN.ip, OWN.ip6), lan.host()
    host.daemon.wait_for(lambda: host.device()["link_up"], "the link")
    device = host.device()
    assert device["mac"] == OWN.mac
    assert gids(device)[OWN.ip]["interface"] == "uroce0"
    if machine.cpus > 1:  # QEMU disables the queues that the driver leaves unused
        assert "numqueues 2 numdisabled 0" in own_guest.namespace.query("ip -d link show tap1")
    peer.system.run("ping -c 1 -w 30 -M do -s 1472", OWN.ip)

    capture = lan.capture(peer)
    pingpong(host, peer, 1)
    pingpong(peer, host, 2)
    # Each QP is a flow of its own, and a queue that nobody polled would stall it.
    Pair(host, peer).run("ibv_srq_pingpong -p {port} -g 1 -c -q 16 -n 100")
    assert capture.fields("ip.src", where=f"udp.dstport == 4791 && ip.src == {OWN.ip}")
    assert not any(count for name, count in peer.counters().items() if name.startswith("rx_bad"))
    assert host.daemon.stop().returncode == 0
