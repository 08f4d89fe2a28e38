# SPDX-License-Identifier: BSD-3-Clause
"""Hosts whose pci port is the test NIC: see test/preload/nic.h."""
from typing import TYPE_CHECKING

from .build import Build
from .host import Host, UroceHost
from .network import Lan, Namespace
from .process import wait_until, words

if TYPE_CHECKING:
    from .lab import Lab

SLOT = "0000:00:10.0"
FOLDER = f"/sys/bus/pci/devices/{SLOT}"
MTU = 4200
GID_TYPE = "infiniband/mlx5_0/ports/1/gid_attrs/types/0"
# What libpci, in perftest, reads of every device.
IDENTITY = {"vendor": "0x1af4", "device": "0x1041", "class": "0x020000", "irq": "0",
            "config": "", "resource": "0x0 0x0 0x0"}


def plug_in(node: Namespace, driver: str, files: dict[str, str]) -> None:
    """Makes the NIC the node's only device in sysfs, with these files."""
    node.query("sh -ec", f"""
        mount -t tmpfs bus /sys/bus
        mkdir -p {FOLDER}/msi_irqs && cd {FOLDER}
        ln -s ../../drivers/{driver} driver
        for vector in $(seq 9); do : >msi_irqs/$vector; done
        """ + "".join(f"mkdir -p $(dirname {name}); echo '{text}' >{name}\n"
                      for name, text in (IDENTITY | files).items()))


def nic_host(lab: "Lab", lan: Lan, *options: str, bifurcated: bool = False) -> UroceHost:
    """With `bifurcated` the kernel keeps eth0, as with mlx5."""
    node, (_, ip, ip6) = lan.node()
    lan.switch.query(f"ethtool -K {node.name} tx off")  # A wire has only whole frames.
    if bifurcated:
        plug_in(node, "mlx5_core", {GID_TYPE: ""})
        node.firewall("input", "udp dport 4791 drop")  # What a flow rule takes, the kernel lacks.
    else:
        plug_in(node, "vfio-pci", {})
        node.ip("link set eth0 addrgenmode none arp off", "address flush dev eth0")
        options = (f"--ip {ip}/24 --ip {ip6}/64 --mtu {lan.mtu}", *options)
    arguments = words(" ".join((f"--port pci:{SLOT}", *options, "-- --no-huge")))
    return lab.launch(node, arguments, ip, ip6, ip, preloads=("libtest_nic.so",))


def bench(build: Build, seconds: float, options: str = "") -> tuple[str, str]:
    """The two ends of a verified run of 64 KiB WRITEs."""
    common = f"{build.uroce} bench --cm-port {{port}} --timeout 60"
    return common, (f"{common} {{ip}} --test bandwidth --operation write --json "
                    f"--seconds {seconds} {options}")


def provoke(host: Host, event: str) -> None:
    """Returns once the NIC has been `reset`, made to `hang`, or `removed`."""
    host.system.run("touch", f"{FOLDER}/{event}")
    wait_until(lambda: host.system.run("test -e", f"{FOLDER}/{event}", check=False).returncode,
               f"the NIC to notice '{event}'")
