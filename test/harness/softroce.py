# SPDX-License-Identifier: BSD-3-Clause
"""Linux's Soft-RoCE in a QEMU guest, as a host."""
import platform
import shlex
from pathlib import Path
from typing import NamedTuple

from .build import SOURCE, Build
from .host import Address, LinuxHost
from .lab import Lab
from .network import Lan, Namespace
from .process import Command, Environment, Janitor, Process, Unavailable, with_environment, words

TOOL = SOURCE / "test/interop/softroce-vm"
BOOT_MTU = 1500


class Machine(NamedTuple):
    spare_nic: str = "virtio-net-pci"  # as for QEMU's -device
    cpus: int = 1  # and the spare NIC's queues
    modules: str = ""  # to load beside the usual ones
    qemu: str = ""  # further arguments


class Guest:
    """The virtual machine, which outlives the tests. Its tap is on a bridge of its own."""

    address = Address.of(100)
    spare = Address.of(101)  # of a second NIC on that bridge, eth1, which is left down
    spare_slot = "0000:00:10.0"

    def __init__(self, build: Build, machine: Machine = Machine()) -> None:
        if platform.machine() != "x86_64":
            raise Unavailable("the Soft-RoCE guest needs an x86-64 host")
        self.lab = Lab(build)
        self.namespace = Namespace(self.lab, "rxe")
        self.dir = self.lab.dir / "vm"
        self.mtu = BOOT_MTU
        self.namespace.ip("link add br0 type bridge mcast_snooping 0",
                          "link set br0 addrgenmode none", "link set br0 up")
        spare_mode = "tap multi_queue" if machine.cpus > 1 else "tap"
        for tap, mode in (("tap0", "tap"), ("tap1", spare_mode)):
            self.namespace.ip(f"tuntap add {tap} mode {mode}", f"link set {tap} addrgenmode none",
                              f"link set {tap} mtu 9000 master br0 up")
        qemu = words(f"{machine.qemu} -netdev tap,id=spare,ifname=tap1,script=no,downscript=no,"
                     f"vnet_hdr=off,queues={machine.cpus} -device {machine.spare_nic},"
                     f"netdev=spare,mac={self.spare.mac},addr=10,romfile=")
        env = {"SOFTROCE_CACHE": Path.home() / ".cache/softroce-vm"}
        self.lab.root.run(TOOL, "fetch", "--modules", machine.modules, env=env, timeout=600)
        self.lab.cleanup.callback(Janitor(TOOL, "stop", "--dir", self.dir).close)
        self.namespace.run(TOOL, "start", "--dir", self.dir, "--tap", "tap0", "--mtu", BOOT_MTU,
                           "--ip", f"{self.address.ip}/24", "--ip6", f"{self.address.ip6}/64",
                           "--cpus", machine.cpus, "--modules", machine.modules, "--", *qemu,
                           env=env, timeout=200)


class SoftRoce(LinuxHost):
    """The guest, plugged into one test's LAN. Its device is rxe0, on eth0.

    A test that changes the guest must change it back. Its programs get no standard input.
    """

    device_name = "rxe0"

    def __init__(self, guest: Guest, lan: Lan) -> None:
        self._guest, self.lab = guest, lan.lab
        self.name, self.system = guest.namespace.name, self
        _, self.ip, self.ip6 = guest.address
        self.control_ip = self.ip
        lan.plug(guest.namespace, "uplink", "link set uplink addrgenmode none",
                 "link set uplink master br0")
        lan.lab.cleanup.callback(guest.namespace.ip, "link delete uplink")
        if guest.mtu != lan.mtu:
            self.run("ip link set eth0 mtu", lan.mtu)
            guest.mtu = lan.mtu

    def start(self, command: Command, *arguments: object, env: Environment = None) -> Process:
        argv = words(command, arguments)
        return self.lab.spawn(f"{self.name}: {shlex.join(argv)}",
                              words([TOOL, "exec", "--dir", self._guest.dir, "--"],
                                    with_environment(argv, env)))
