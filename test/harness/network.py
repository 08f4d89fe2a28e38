# SPDX-License-Identifier: BSD-3-Clause
"""Network namespaces, and a bridge between them that can lose frames. All of it needs root."""
import ctypes
import itertools
import json
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Optional

from .capture import Capture
from .host import Address, Host, UroceHost
from .process import System, Unavailable, wait_until, words

if TYPE_CHECKING:
    from .lab import Lab

CLONE_NEWNET = 0x40000000

# Addresses work at once, and a bridge passes bad IP headers on as a switch would.
HOLD_NAMESPACE = """
mount -t sysfs sysfs /sys
cd /proc/sys/net
for knob in ipv6/conf/default/accept_dad ipv6/conf/default/router_solicitations bridge/*-call-*
do [ ! -e "$knob" ] || echo 0 >"$knob"
done
ip link set lo up
echo ready
read -r _
"""


def require_root() -> None:
    if os.geteuid() != 0:
        raise Unavailable("needs root")


class Namespace(System):
    """A network of its own, where programs run as root. It has no name that could clash."""

    def __init__(self, lab: "Lab", name: str) -> None:
        require_root()
        holder = lab.root.start("unshare --net --mount sh -ec", HOLD_NAMESPACE)
        holder.name = f"{name}: namespace"
        holder.wait_for_output("ready")
        self._lab, self.pid = lab, holder.pid
        super().__init__(lab, name, privileged=True, enter=[
            "nsenter", f"--target={self.pid}", "--net", "--mount", f"--wd={lab.dir}"])

    def query(self, command: str, *arguments: object, feed: str = "") -> str:
        """Runs a routine command, which appears in the logs only if it fails."""
        process = self.start(command, *arguments)
        process.write(feed)
        process.close_stdin()
        self.workspace.forget(process.wait())
        return process.stdout

    def ip(self, *commands: str) -> None:
        self.query("ip -batch -", feed="".join(f"{command}\n" for command in commands))

    def wait_for_carrier(self, interface: str) -> None:
        wait_until(lambda: "state UP" in self.query("ip link show", interface), f"{interface} up")

    def segment_in_software(self, interface: str = "eth0") -> None:
        """As on a wire: the kernel splits trains before they leave, and merges what arrives."""
        self.query(f"ethtool -K {interface} tso off tx-udp-segmentation off gro on")

    def open_socket(self, family: int, kind: int) -> socket.socket:
        def enter_and_open() -> socket.socket:
            with open(f"/proc/{self.pid}/ns/net") as namespace:
                if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), CLONE_NEWNET):
                    raise OSError(ctypes.get_errno(), "setns")
            return socket.socket(family, kind, 0)

        with ThreadPoolExecutor(1) as thread:
            return self._lab.cleanup.enter_context(thread.submit(enter_and_open).result())

    def raw_socket(self) -> socket.socket:
        """An AF_PACKET socket in this namespace, not yet bound."""
        return self.open_socket(socket.AF_PACKET, socket.SOCK_RAW)

    def firewall(self, hook: str, rule: str, kind: str = "filter") -> None:
        """Adds an nftables rule, until `nft flush ruleset`."""
        self.query("nft -f -", feed=f"table inet t {{ chain {hook} {{ "
                                    f"type {kind} hook {hook} priority 0; {rule}; }}; }}\n")

    def capture(self, interface: str) -> Capture:
        return Capture(self.raw_socket(), interface,
                       self.workspace.dir / f"{self.name}-{interface}.pcap")


class Loss:
    """An nftables rule on a bridge."""

    _numbers = itertools.count()

    def __init__(self, switch: Namespace, match: str) -> None:
        self._switch, self._table = switch, f"table bridge loss{next(self._numbers)}"
        switch.query("nft -f -", feed=f"""{self._table} {{
            counter dropped {{ }}
            chain forward {{
                type filter hook forward priority 0
                {match} counter name dropped drop
            }}
        }}\n""")

    def dropped(self) -> int:
        listing = json.loads(self._switch.query(f"nft --json list {self._table}"))["nftables"]
        return sum(item["counter"]["packets"] for item in listing if "counter" in item)

    def remove(self) -> None:
        self._switch.query(f"nft delete {self._table}")


class Lan:
    """A bridge, br0 in `switch`. Its port towards a host or namespace has that one's name.

    Its hosts run uroce on the kind of `port`. It passes a train as one frame.
    """

    def __init__(self, lab: "Lab", mtu: int, port: str) -> None:
        self.lab, self.mtu, self.port = lab, mtu, port
        self.switch = lab.namespace("switch")
        self.switch.ip("link add br0 type bridge mcast_snooping 0",
                       "link set br0 addrgenmode none", "link set br0 up")

    def plug(self, namespace: Namespace, interface: str, *setup: str) -> None:
        """Gives a namespace an interface on the bridge. `setup` is for `ip`, before it goes up."""
        port = namespace.name
        self.switch.ip(f"link add {port} mtu {self.mtu} type veth "
                       f"peer name {interface} mtu {self.mtu} netns {namespace.pid}",
                       f"link set {port} addrgenmode none", f"link set {port} master br0 up")
        namespace.ip(*setup, f"link set {interface} up")
        namespace.wait_for_carrier(interface)
        self.switch.wait_for_carrier(port)

    def node(self) -> tuple[Namespace, Address]:
        """A namespace with no daemon, whose eth0 is on the bridge and has the next addresses."""
        name, address = self.lab.next_host()
        namespace = Namespace(self.lab, name)
        self.plug(namespace, "eth0", f"link set eth0 address {address.mac}",
                  f"address add {address.ip}/24 dev eth0",
                  f"address add {address.ip6}/64 dev eth0 nodad")
        return namespace, address

    def hosts(self, count: int, *options: str, port: str = "",
              kind: type[UroceHost] = UroceHost) -> list[UroceHost]:
        """Nodes that each run uroced on eth0. The `system` of each is its Namespace."""
        arguments = words(" ".join((f"--port {port or self.port}:eth0", *options)))
        hosts = [self.lab.launch(namespace, arguments, address.ip, address.ip6, address.ip, kind)
                 for namespace, address in (self.node() for _ in range(count))]
        return [host.wait_ready() for host in hosts]

    def host(self, *options: str, port: str = "") -> UroceHost:
        return self.hosts(1, *options, port=port)[0]

    def capture(self, host: Host) -> Capture:
        """All that a host sends, lost or not, and all that reaches it."""
        return self.switch.capture(host.name)

    def drop(self, match: str = "", sender: Optional[Host] = None, percent: Optional[float] = None,
             first: Optional[int] = None) -> Loss:
        """Loses RoCE frames that suit an nftables `match`: all, a random share, or the first few.

        The BTH starts at bit 64 of the UDP header: `@th,64,8` is the opcode, `@th,136,24` the PSN.
        """
        terms = [f'iifname "{sender.name}"' if sender else "", "udp dport 4791", match]
        if percent is not None:
            terms.append(f"numgen random mod 100000 < {round(percent * 1000)}")
        if first is not None:
            terms.append(f"numgen inc mod 1000000000 < {first}")
        return Loss(self.switch, " ".join(terms))
