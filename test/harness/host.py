# SPDX-License-Identifier: BSD-3-Clause
"""Hosts with an RDMA device, and running a server on one against a client on another."""
import json
import os
import re
import signal
import socket
from abc import abstractmethod
from collections import deque
from pathlib import Path
from typing import Any, NamedTuple, Optional

from .build import Build
from .process import TIMEOUT, Command, Environment, Process, Runner, System, Workspace, words

TWO_WORKERS = "--cores " + ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
TCP_LISTEN = "0A"

_port_claims: deque[socket.socket] = deque(maxlen=64)


def free_port() -> int:
    """A port below the ephemeral range that nothing uses and no other suite has claimed."""
    for port in range(20000, 32000):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0uroce-test-port-{port}")
            with socket.socket() as probe:
                probe.bind(("", port))
        except OSError:
            claim.close()
            continue
        if len(_port_claims) == _port_claims.maxlen:
            _port_claims[0].close()
        _port_claims.append(claim)
        return port
    raise RuntimeError("no port is free")


def tcp_listener_pattern(port: int) -> str:
    """Matches a line of /proc/net/tcp or tcp6."""
    return f":{port:04X} 0+:0000 {TCP_LISTEN} "


def wait_for_tcp_listener(server: Process, port: int) -> None:
    def listening() -> bool:
        try:
            tables = [path.read_text() for path in Path(f"/proc/{server.pid}/net").glob("tcp*")]
        except OSError:  # it has ended
            return False
        return bool(re.search(tcp_listener_pattern(port), "".join(tables)))

    server.wait_for(listening, f"a listener on TCP port {port}")


def has_cm_listener(status: Any, port: int) -> bool:
    return any(listener["port"] == port for owner in (status, *status["devices"])
               for listener in owner.get("listeners", ()))


def user_of(system: System, options: list[str]) -> System:
    """Whatever runs on the udp port runs as an ordinary user, even where root sets the host up."""
    return system.unprivileged() if any(word.startswith("udp") for word in options) else system


class Address(NamedTuple):
    """The addresses of host number N, the same in every test."""
    mac: str
    ip: str
    ip6: str

    @classmethod
    def of(cls, number: int) -> "Address":
        return cls(f"02:00:c0:00:02:{number:02x}", f"192.0.2.{number}", f"2001:db8::{number}")


class Host(Runner):
    """Runs verbs programs."""

    name: str
    ip: str
    ip6: str
    device_name = "uroce0"
    gid, gid6 = 1, 2  # the indexes of `ip` and `ip6`
    control_ip: str  # where its programs can be reached over TCP
    system: Runner  # runs the tools that set the host up, such as `ip`

    @abstractmethod
    def wait_for_listener(self, server: Process, port: int, cm: bool = False) -> None:
        """Waits until `server` listens on a TCP port, or with `cm` on one of rdma_cm."""


class LinuxHost(Host):
    """Its device is the kernel's."""

    lab: Workspace

    def wait_for_listener(self, server: Process, port: int, cm: bool = False) -> None:
        listing, pattern = (("rdma resource show cm_id", f"LISTEN.*:{port} ") if cm else
                            ("cat /proc/net/tcp*", tcp_listener_pattern(port)))
        poll = self.start("sh -c", f"until {listing} | grep -Eq '{pattern}'; do sleep 0.05; done")
        server.wait_for(lambda: not poll.running, f"a listener on port {port} of {self.name}")
        self.lab.forget(poll.wait())


class UroceHost(Host):
    """A uroced, and programs under `uroce run`. An end other than stop() or kill() is a fault."""

    system: System

    def __init__(self, build: Build, system: System, options: list[str], ip: str, ip6: str,
                 control_ip: str, preloads: tuple[str, ...] = ()) -> None:
        self.build, self.system, self.name = build, system, system.name
        self.ip, self.ip6, self.control_ip = ip, ip6, control_ip
        self.socket = system.workspace.dir / f"{self.name}.sock"
        self._options, self._preloads = options, preloads
        self.launch()

    @property
    def user(self) -> System:
        """Runs the daemon and the programs."""
        return user_of(self.system, self._options)

    def launch(self) -> None:
        """Starts the daemon, again if it has been ended. wait_ready() must follow."""
        self.socket.unlink(missing_ok=True)
        self._expected_status: Optional[int] = None
        self.daemon = self._start_daemon()

    def _start_daemon(self) -> Process:
        env = self.build.preloading(self.build.uroced, *self._preloads)
        return self.user.start(self.build.uroced, "--socket", self.socket, "--config=/dev/null",
                               *self._options, env=env)

    def wait_ready(self) -> "UroceHost":
        self.daemon.wait_for(self.socket.exists, f"the socket of {self.name}")
        return self

    def wait_for_link(self, up: bool = True) -> None:
        self.daemon.wait_for(lambda: self.device()["link_up"] is up, f"the link of {self.name}")

    def stop(self) -> None:
        self._end(signal.SIGTERM, 0)

    def kill(self) -> None:
        self._end(signal.SIGKILL, -signal.SIGKILL)

    def _end(self, number: int, status: int) -> None:
        if self.daemon.running:
            self._expected_status = status
            self.daemon.stop(number, timeout=20)
        assert self.healthy, self.daemon.report()

    @property
    def healthy(self) -> bool:
        return self.daemon.returncode == self._expected_status

    def start(self, command: Command, *arguments: object, env: Environment = None) -> Process:
        argv = words(command, arguments)
        return self.user.start(self.build.uroce, "run", "--socket", self.socket, "--", *argv,
                               env={**self.build.environment(argv[0]), **(env or {})})

    def uroce(self, command: Command, *arguments: object, check: bool = True) -> Process:
        """Runs the command line tool against this daemon."""
        env = self.build.environment(self.build.uroce) | {"UROCE_SOCKET": self.socket}
        return self.user.run(self.build.uroce, *words(command, arguments), env=env, check=check)

    def status(self) -> Any:
        process = self.uroce("status --json")
        self.system.workspace.forget(process)
        return json.loads(process.stdout)

    def device(self, index: int = 0) -> Any:
        return self.status()["devices"][index]

    def counters(self, index: int = 0) -> dict[str, int]:
        return dict(self.device(index)["counters"])

    def wait_for_listener(self, server: Process, port: int, cm: bool = False) -> None:
        if cm:
            server.wait_for(lambda: has_cm_listener(self.status(), port),
                            f"an rdma_cm listener on port {port} of {self.name}")
        else:
            wait_for_tcp_listener(server, port)


class SharedHost(UroceHost):
    """Each program names the udp port to `uroce run`. `daemon` is one that only holds on to it."""

    def _start_daemon(self) -> Process:
        return self.start("sh -c", "trap 'exit 0' TERM; echo holding; read -r _")

    def wait_ready(self) -> "UroceHost":
        self.daemon.wait_for_output("holding")
        return self

    def start(self, command: Command, *arguments: object, env: Environment = None) -> Process:
        argv = words(command, arguments)
        return self.user.start(self.build.uroce, "run", "--socket", self.socket, *self._options,
                               "--", *argv, env={**self.build.environment(argv[0]), **(env or {})})


class Pair(NamedTuple):
    server: Host
    client: Host

    def start(self, server: Command, client: Optional[Command] = None, cm: bool = False,
              env: Environment = None, port: Optional[int] = None) -> tuple[Process, Process]:
        """Starts the server, and the client once the server listens on {port}.

        In both commands {port} is a free port, and {ip}, {ip6} and {control_ip} are the server's.
        {device}, {gid} and {gid6} are those of the host that runs the command.
        The client's command defaults to the server's followed by the address to connect to.
        """
        port = port or free_port()
        values = {"port": port, "ip": self.server.ip, "ip6": self.server.ip6,
                  "control_ip": self.server.control_ip}

        def fill(command: Command, host: Host) -> list[str]:
            argv = words(command)
            own = {"device": host.device_name, "gid": host.gid, "gid6": host.gid6}
            for name, value in (values | own).items():
                argv = [word.replace(f"{{{name}}}", str(value)) for word in argv]
            return argv

        client = client or words(server, ["{ip}" if cm else "{control_ip}"])
        serving = self.server.start(fill(server, self.server), env=env)
        self.server.wait_for_listener(serving, port, cm)
        return serving, self.client.start(fill(client, self.client), env=env)

    def run(self, server: Command, client: Optional[Command] = None, cm: bool = False,
            env: Environment = None, timeout: float = TIMEOUT,
            port: Optional[int] = None) -> tuple[Process, Process]:
        """As start(), and then both must end with status 0."""
        serving, calling = self.start(server, client, cm, env, port)
        calling.wait_for(lambda: not calling.running or serving.returncode,
                         f"the end of {calling.name}", timeout)
        for process in sorted((calling, serving), key=lambda process: process.running):
            process.wait(timeout)
        return serving, calling

    def swapped(self) -> "Pair":
        return Pair(self.client, self.server)
