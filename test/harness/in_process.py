# SPDX-License-Identifier: BSD-3-Clause
"""A host with no daemon, whose programs run the engine themselves."""
import json
import os
import re
from typing import Any

from .host import Host, Pair, has_cm_listener, user_of, wait_for_tcp_listener
from .lab import Lab
from .network import Lan
from .process import Command, Environment, Process, System, words


class InProcessHost(Host):
    """Runs one program at a time under `uroce run --in-process`."""

    system: System

    def __init__(self, lab: Lab, system: System, options: str, ip: str = "127.0.0.1",
                 ip6: str = "::1", control_ip: str = "127.0.0.1") -> None:
        self.build, self.system, self.name = lab.build, system, system.name
        self.ip, self.ip6, self.control_ip = ip, ip6, control_ip
        self.socket = lab.dir / f"{self.name}.sock"
        self._options = words(options)
        self.user = user_of(system, self._options)

    def start(self, command: Command, *arguments: object, env: Environment = None) -> Process:
        argv = words(command, arguments)
        return self.user.start(self.build.uroce, "run", "--in-process", "--socket", self.socket,
                               *self._options, "--", *argv,
                               env={**self.build.environment(argv[0]), **(env or {})})

    def status(self) -> Any:
        """Only while a program has its engine running."""
        process = self.user.run(self.build.uroce, "status", "--json", "--socket", self.socket,
                                env=self.build.environment(self.build.uroce))
        self.system.workspace.forget(process)
        return json.loads(process.stdout)

    def counters(self) -> dict[str, int]:
        return dict(self.status()["devices"][0]["counters"])

    def wait_for_listener(self, server: Process, port: int, cm: bool = False) -> None:
        if cm:
            server.wait_for(lambda: self.socket.exists() and has_cm_listener(self.status(), port),
                            f"an rdma_cm listener on port {port} of {self.name}")
        else:
            wait_for_tcp_listener(server, port)


def memif_end(lab: Lab, options: str = "", daemon: bool = False) -> Host:
    """One end of the lab's memif link, which has room for two."""
    name, (_, ip, ip6) = lab.next_host()
    options = f"--port memif:{lab.dir}/link --ip {ip}/24 --ip {ip6}/64 {options}"
    if daemon:
        return lab.launch(System(lab, name), words(options), ip, ip6).wait_ready()
    return InProcessHost(lab, System(lab, name), options, ip, ip6)


def memif_pair(lab: Lab, options: str = "") -> Pair:
    return Pair(memif_end(lab, options), memif_end(lab, options))


def lan_host(lan: Lan) -> InProcessHost:
    namespace, (_, ip, ip6) = lan.node()
    return InProcessHost(lan.lab, namespace, f"--port {lan.port}:eth0", ip, ip6, ip)


def serve_from_dpdk(lan: Lan, server: Command, client: Command, host_if: bool = False) -> None:
    """Runs app/examples' dpdk_server on a veth, and its write_client on a daemon."""
    lab, peer, host = lan.lab, lan.host(), lan_host(lan)
    cpus, port = ",".join(map(str, sorted(os.sched_getaffinity(0)))), lab.free_port()
    options = "--port ethdev:0"
    if host_if:
        host.system.run("ip address flush dev eth0")
        options += f" --host-if tap0 --ip {host.ip}/24"
    arguments = words(f"--lcores (0,1)@({cpus}) --no-huge -m 256 --no-pci --no-shconf "
                      f"--no-telemetry --vdev net_af_packet,iface=eth0 -- {port} {options}")
    application = host.system.start(server, *arguments, env={
        **lab.build.environment("an application that leaves DPDK running"),
        "UROCE_SOCKET": host.socket, "XDG_RUNTIME_DIR": lab.dir})
    host.wait_for_listener(application, port, cm=True)
    peer.system.run("bash -c", f"for _ in {{1..20}}; do echo other >/dev/udp/{host.ip}/9; done")
    peer.run(client, host.ip, port, "x" * 3000)
    found = re.search(r"^x{3000}\n(\d+) other packets$", application.wait().stdout, re.MULTILINE)
    assert found and int(found[1]) >= 20, application.report()
    assert not host.socket.exists()
