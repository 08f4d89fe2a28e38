# SPDX-License-Identifier: BSD-3-Clause
"""pci: ports. uroced drives a NIC that QEMU emulates, in a guest with huge pages."""
import pytest

from harness import SoftRoce
from harness.ports import GuestDaemon, gids, pingpong
from harness.softroce import Guest

pytestmark = [pytest.mark.root, pytest.mark.long]

SLOT, OWN = Guest.spare_slot, Guest.spare
PORT = f"--port pci:{SLOT.removeprefix('0000:')} --ip {OWN.ip}/24 --ip {OWN.ip6}/64"
NICS = {
    "e1000": ("e1000", "uio_pci_generic"),  # fills in IPv4 checksums
    "virtio": ("virtio-net-pci", "vfio-pci"),
}


@pytest.fixture(params=NICS)
def machine(request, build, lan):
    """The guest, and the driver to bind its spare NIC to. Its kernel leaves the LAN."""
    model, driver = NICS[request.param]
    guest = Guest(build, "uio_pci_generic,vfio_pci", model)
    system = SoftRoce(guest, lan)
    system.run("ip link set eth0 down")
    yield system, driver
    lan.lab.cleanup.close()
    guest.lab.close()


def bind(system, driver):
    system.run("sh -ec", f"""
        cd /sys/bus/pci/devices/{SLOT}
        echo 1 >/sys/module/vfio/parameters/enable_unsafe_noiommu_mode
        [ ! -e driver ] || echo {SLOT} >driver/unbind
        echo {driver} >driver_override
        echo {SLOT} >/sys/bus/pci/drivers_probe""")


def refusal(lab, system):
    daemon = system.run(lab.build.uroced, "--socket", "/run/refused.sock", *PORT.split(),
                        check=False)
    [line] = daemon.stderr.splitlines()
    return line


def test_against_a_peer_outside(lab, lan, machine):
    system, driver = machine
    assert "dpdk-devbind.py --bind" in refusal(lab, system)
    bind(system, driver)
    assert "free huge pages" in refusal(lab, system)
    system.run("sysctl vm.nr_hugepages=256")

    host, peer = GuestDaemon(lab, system, PORT, OWN.ip, OWN.ip6), lan.host()
    host.daemon.wait_for(lambda: host.device()["link_up"], "the link")
    device = host.device()
    assert device["mac"] == OWN.mac
    assert gids(device)[OWN.ip]["interface"] == "uroce0"
    peer.system.run("ping -c 1 -w 30 -M do -s 1472", OWN.ip)

    capture = lan.capture(peer)
    pingpong(host, peer, 1)
    pingpong(peer, host, 2)
    assert capture.fields("ip.src", where=f"udp.dstport == 4791 && ip.src == {OWN.ip}")
    assert not any(count for name, count in peer.counters().items() if name.startswith("rx_bad"))
    assert host.daemon.stop().returncode == 0
