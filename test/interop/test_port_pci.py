# SPDX-License-Identifier: BSD-3-Clause
"""pci: ports. uroced drives a NIC that QEMU emulates, in a guest with huge pages."""
import json
import re
import signal

import pytest

from harness import Pair, SoftRoce
from harness.nic import MTU, bench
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
def lan(lab):
    return lab.lan(mtu=MTU)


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
    # Offloads come with long frames.
    options = f"{PORT} --cores {cores}" + (f" --mtu {MTU}" if machine.cpus == 1 else "")
    host, peer = GuestDaemon(lab, system, options, OWN.ip, OWN.ip6), lan.host()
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


def free_huge_pages(system):
    return int(re.search(r"HugePages_Free: +(\d+)", system.run("cat /proc/meminfo").stdout)[1])


def assert_no_dma_fault(system):
    assert not re.search(r"DMAR: .*fault", system.run("dmesg").stdout)


@pytest.mark.parametrize("nic", [NICS["virtio"]], ids=["virtio"])
def test_sending_from_registered_memory(own_guest, build, lab, lan, system):
    bind(system, "vfio-pci")
    system.run("sysctl vm.nr_hugepages=256")
    host, peer = GuestDaemon(lab, system, f"{PORT} --mtu {MTU} --cores 0,1", OWN.ip), lan.host()
    host.daemon.wait_for(lambda: host.device()["link_up"], "the link")
    pair, withdraw = Pair(peer, host), f"{build.program('withdraw')} {{port}} 6"

    _, client = pair.run(*bench(build, 3), cm=True, timeout=300)
    assert json.loads(client.stdout)["verified"]
    counters = host.device()["counters"]
    assert counters["tx_copied_bytes"] < counters["tx_referenced_bytes"] / 100
    pair.run(withdraw, cm=True, timeout=300)

    # The waiting end holds 2 MiB from uroce_alloc().
    before = free_huge_pages(system)
    waiting = host.start(withdraw.format(port=7000))
    host.wait_for_listener(waiting, 7000, cm=True)
    assert free_huge_pages(system) == before - 1
    waiting.stop()

    sent = host.device()["counters"]["tx_referenced_bytes"]
    _, client = pair.start(*bench(build, 200), cm=True)
    client.wait_for(lambda: host.device()["counters"]["tx_referenced_bytes"] > sent + (1 << 20),
                    "traffic", 120)
    system.run("kill", f"-{signal.SIGKILL:d}", host.status()["clients"][0]["pid"])
    host.daemon.wait_for(lambda: not host.status()["clients"], "the program's end")
    device = host.device()
    assert device["counters"]["dma_refused"] == device["counters"]["port_resets"] == 0
    assert device["nic_counters"]["tx_good_packets"] > 0
    assert peer.counters()["rx_bad_icrc"] == 0
    assert_no_dma_fault(system)

    # With interrupts an idle worker sleeps, where naps would wake it a thousand times a second.
    sleeps = host.status()["workers"][0]["sleeps"]
    system.run("sleep 1")
    assert host.status()["workers"][0]["sleeps"] < sleeps + 100

    # vfio-pci waits until the daemon has let go of the device.
    system.run("sh -c", f"echo {SLOT} >/sys/bus/pci/drivers/vfio-pci/unbind")
    assert not host.device()["link_up"]
    assert host.daemon.stop().returncode == 0

    # The engine in a program sends from its ordinary memory.
    bind(system, "vfio-pci")
    socket = "/run/in-process.sock"

    def in_process(serving, calling):
        port = lab.free_port()
        server = peer.start(serving.format(port=port))
        peer.wait_for_listener(server, port, cm=True)
        return server, system.start(f"{build.uroce} run --in-process --socket {socket} {PORT} "
                                    f"--mtu {MTU} -- {calling.format(port=port, ip=peer.ip)}")

    def referenced_bytes():
        status = system.run(f"{build.uroce} status --json --socket {socket}", check=False).stdout
        return status and json.loads(status)["devices"][0]["counters"]["tx_referenced_bytes"]

    for end in in_process(withdraw, f"{withdraw} {{ip}} heap")[::-1]:
        end.wait(300)
    _, client = in_process(*bench(build, 200, "--heap"))
    client.wait_for(referenced_bytes, "payloads that are not copied", 120)
    client.stop()
    assert_no_dma_fault(system)
