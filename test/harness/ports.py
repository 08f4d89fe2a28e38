# SPDX-License-Identifier: BSD-3-Clause
"""What the tests of ports share."""
import json
import re
from typing import Any, Optional

from .host import Host, Pair, UroceHost, has_cm_listener, tcp_listener_pattern
from .lab import Lab
from .network import Namespace
from .process import Command, Environment, Process, System, words
from .softroce import SoftRoce


def pingpong(server: Host, client: Host, gid: int = 1, options: str = "",
             client_gid: Optional[int] = None) -> None:
    """RC messages of several packets go both ways, and their bytes are checked."""
    common = f"ibv_rc_pingpong -p {{port}} -c -n 20 -s 5000 {options}"
    _, caller = Pair(server, client).run(f"{common} -g {gid}",
                                         f"{common} -g {client_gid or gid} {{control_ip}}")
    assert "20 iters in" in caller.stdout


def rping(server: Host, client: Host, address: str) -> None:
    common = f"-a {address} -p {{port}} -C 3 -S 3000 -V -v"
    _, caller = Pair(server, client).run(f"rping -s {common}", f"rping -c {common}", cm=True)
    assert "ping data: rdma-ping-2" in caller.stdout


def segment_trains(pair: Pair) -> None:
    """So that the bridge sees, and can lose, single packets."""
    for host in pair:
        if isinstance(host.system, Namespace):
            host.system.segment_in_software()


def gids(device: Any) -> dict[str, Any]:
    """A device's GIDs by address."""
    return {gid["address"].removeprefix("::ffff:"): gid for gid in device["gids"]}


def refusal(lab: Lab, system: System, options: str) -> str:
    """The one line with which a daemon refuses to start."""
    daemon = system.run(lab.build.uroced, "--socket", lab.dir / "refused.sock",
                        "--config=/dev/null", *words(options),
                        env=lab.build.environment(lab.build.uroced), check=False)
    assert daemon.returncode in (1, 2) and not daemon.stdout, daemon.report()
    [line] = daemon.stderr.splitlines()
    assert line.startswith("uroced: ")
    return line


def launch_on(lab: Lab, namespace: Namespace, options: str, ip: str, ip6: str = "") -> UroceHost:
    """A daemon whose programs are reached at its own address."""
    return lab.launch(namespace, words(options), ip, ip6, ip).wait_ready()


def routed_pair(lab: Lab, port: str, mtu: int = 1500) -> tuple[Pair, Namespace]:
    """Two hosts in different subnets, and their router, whose interfaces have their names."""
    router, hosts = lab.namespace("router"), []
    router.query("sysctl net.ipv4.ip_forward=1 net.ipv6.conf.all.forwarding=1")
    for net, net6 in (("192.0.2", "2001:db8:1:"), ("198.51.100", "2001:db8:2:")):
        node = lab.namespace()
        router.ip(f"link add {node.name} up mtu {mtu} type veth "
                  f"peer name eth0 mtu {mtu} netns {node.pid}",
                  f"address add {net}.254/24 dev {node.name}",
                  f"address add {net6}:fe/64 dev {node.name} nodad")
        node.ip("link set eth0 up", f"address add {net}.1/24 dev eth0",
                f"address add {net6}:1/64 dev eth0 nodad", f"route add default via {net}.254",
                f"route add default via {net6}:fe")
        node.wait_for_carrier("eth0")
        router.wait_for_carrier(node.name)
        hosts.append(launch_on(lab, node, f"--port {port}:eth0", f"{net}.1", f"{net6}:1"))
    return Pair(*hosts), router


class GuestDaemon(Host):
    """A uroced inside the Soft-RoCE guest, whose kernel has VLANs and PCI devices."""

    def __init__(self, lab: Lab, guest: SoftRoce, options: str, ip: str, ip6: str = "",
                 enter: str = "") -> None:
        """`enter` goes before the daemon's command and its programs'."""
        self.name, self.system = "uroce in the guest", guest
        self.ip, self.ip6, self.control_ip = ip, ip6, ip
        self._guest, self._build, self._enter = guest, lab.build, enter
        self._socket = f"/var/tmp/{lab.dir.name}.sock"
        self.daemon = guest.start(enter, lab.build.uroced, "--socket", self._socket,
                                  "--config=/dev/null", *words(options))
        lab.cleanup.callback(self.daemon.stop)
        poll = guest.start("sh -c", f"until [ -S {self._socket} ]; do sleep 0.2; done")
        self.daemon.wait_for(lambda: not poll.running, "the socket in the guest", 180)

    def start(self, command: Command, *arguments: object, env: Environment = None) -> Process:
        return self._guest.start(self._enter, self._build.uroce, "run", "--socket", self._socket,
                                 "--", *words(command, arguments), env=env)

    def status(self) -> Any:
        process = self._guest.run(self._build.uroce, "status", "--json",
                                  env={"UROCE_SOCKET": self._socket})
        return json.loads(process.stdout)

    def device(self) -> Any:
        return self.status()["devices"][0]

    def wait_for_listener(self, server: Process, port: int, cm: bool = False) -> None:
        def listening() -> bool:
            if cm:
                return has_cm_listener(self.status(), port)
            tables = self._guest.run(self._enter, "cat", "/proc/net/tcp", "/proc/net/tcp6").stdout
            return bool(re.search(tcp_listener_pattern(port), tables))

        server.wait_for(listening, f"a listener on port {port} of {self.name}")
