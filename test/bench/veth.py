# SPDX-License-Identifier: BSD-3-Clause
"""Two network namespaces on a veth pair, or on either side of a slow router."""
from typing import NamedTuple

from harness import Lab, Namespace

SERVER, CLIENT = "192.0.2.1", "192.0.2.129"
JUMBO = 9000


class Link(NamedTuple):
    mtu: int = 1500
    offloads: bool = True  # without, the kernel segments and merges packets, as for a wire
    mbps: int = 0  # of a bottleneck; 0 for none

    def __str__(self) -> str:
        return (f"MTU {self.mtu}" + ("" if self.offloads else ", software GSO") +
                (f", {self.mbps} Mb/s" if self.mbps else ""))


def join(one: Namespace, name: str, address: str, other: Namespace, other_address: str,
         link: Link) -> None:
    """The other's interface is eth0."""
    one.ip(f"link add {name} type veth peer name eth0 netns {other.pid}")
    ends = (one, name, address), (other, "eth0", other_address)
    for end, interface, prefix in ends:
        end.ip(f"address add {prefix} dev {interface}", f"link set {interface} mtu {link.mtu} up")
        if not link.offloads:
            end.segment_in_software(interface)
    for end, interface, _ in ends:
        end.wait_for_carrier(interface)


def veth_pair(lab: Lab, link: Link = Link()) -> tuple[Namespace, Namespace]:
    """The server's end and the client's, with no bridge to pay for.

    A bottleneck is in a router, because a queue on the sender's own interface would hold its socket
    back instead of dropping packets.
    """
    server, client = lab.namespace(), lab.namespace()
    if not link.mbps:
        join(server, "eth0", f"{SERVER}/24", client, f"{CLIENT}/24", link)
        return server, client
    router = lab.namespace("router")
    router.query("tee /proc/sys/net/ipv4/ip_forward", feed="1")
    for end, address, gateway in (server, SERVER, "192.0.2.126"), (client, CLIENT, "192.0.2.254"):
        join(router, end.name, f"{gateway}/25", end, f"{address}/25", link)
        end.ip(f"route add default via {gateway}")
        router.query(f"tc qdisc add dev {end.name} root tbf rate {link.mbps}mbit burst 64kb "
                     "limit 256kb")
    return server, client
