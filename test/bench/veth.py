# SPDX-License-Identifier: BSD-3-Clause
"""Two network namespaces on a veth pair."""
from harness import Lab, Namespace

SERVER, CLIENT = "192.0.2.1", "192.0.2.2"
JUMBO = 9000


def veth_pair(lab: Lab, mtu: int = 1500) -> tuple[Namespace, Namespace]:
    """Joined directly, with no bridge to pay for and with the kernel's offloads left on."""
    ends = lab.namespace(), lab.namespace()
    ends[0].ip(f"link add eth0 type veth peer name eth0 netns {ends[1].pid}")
    for end, address in zip(ends, (SERVER, CLIENT)):
        end.ip(f"address add {address}/24 dev eth0", f"link set eth0 mtu {mtu} up")
    for end in ends:
        end.wait_for_carrier("eth0")
    return ends
