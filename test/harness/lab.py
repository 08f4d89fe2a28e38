# SPDX-License-Identifier: BSD-3-Clause
"""All that one test sets up."""
import itertools
import shutil
from contextlib import ExitStack

from .build import Build
from .host import Address, Pair, UroceHost, free_port
from .network import Lan, Namespace
from .nic import MTU as NIC_MTU
from .nic import nic_host
from .process import System, Workspace, words


class Lab(Workspace):
    """Makes hosts and networks, and removes them again. `options` are uroced's: "--mtu 1500"."""

    _labs = itertools.count()

    def __init__(self, build: Build) -> None:
        super().__init__(build.scratch / f"lab{next(self._labs)}")
        self.build = build
        self.hosts: list[UroceHost] = []
        self.preloads: list[str] = []  # of test/preload, for the daemons that start from now on
        self.cleanup = ExitStack()
        self.user = System(self, "user")
        self.root = System(self, "root", privileged=True)
        self._host_numbers = itertools.count(1)
        self._serials = itertools.count(1)

    free_port = staticmethod(free_port)

    def next_host(self) -> tuple[str, Address]:
        number = next(self._host_numbers)
        return f"host{number}", Address.of(number)

    def launch(self, system: System, arguments: list[str], ip: str, ip6: str,
               control_ip: str = "127.0.0.1", kind: type[UroceHost] = UroceHost,
               preloads: tuple[str, ...] = ()) -> UroceHost:
        """Starts a daemon with any arguments. Call wait_ready() on the result."""
        self.hosts.append(kind(self.build, system, arguments, ip, ip6, control_ip,
                               (*self.preloads, *preloads)))
        return self.hosts[-1]

    def loop(self, *options: str) -> UroceHost:
        """An ordinary user's daemon on the loop port."""
        name, _ = self.next_host()
        return self.launch(System(self, name), words(" ".join(options)), "127.0.0.1",
                           "::1").wait_ready()

    def memif(self, *options: str) -> Pair:
        """Two daemons of an ordinary user, with their link up."""
        link = self.dir / f"link{next(self._serials)}"
        hosts = []
        for name, (_, ip, ip6) in (self.next_host(), self.next_host()):
            arguments = [f"--port memif:{link} --ip {ip}/24 --ip {ip6}/64", *options]
            hosts.append(self.launch(System(self, name), words(" ".join(arguments)), ip, ip6))
        for host in hosts:
            host.wait_ready().wait_for_link()
        return Pair(*hosts)

    def af_packet(self, *options: str) -> Pair:
        return Pair(*self.lan().hosts(2, *options))

    def udp(self, *options: str) -> Pair:
        return Pair(*self.lan(port="udp").hosts(2, *options))

    def nic(self, *options: str) -> Pair:
        """Two daemons whose pci port is the test NIC, at the largest RoCE MTU."""
        lan = self.lan(mtu=NIC_MTU)
        hosts = [nic_host(self, lan, *options) for _ in range(2)]
        for host in hosts:
            host.wait_ready().wait_for_link()
        return Pair(*hosts)

    def lan(self, mtu: int = 1500, port: str = "af_packet") -> Lan:
        return Lan(self, mtu, port)

    def namespace(self, name: str = "net") -> Namespace:
        return Namespace(self, f"{name}{next(self._serials)}")

    def check(self) -> None:
        """Fails if a daemon has ended unasked, or a sanitizer has caught any process."""
        faulty = [host.daemon for host in self.hosts if not host.healthy]
        faulty += [process for process in self.processes if process.met_sanitizer()]
        assert not faulty, "\n\n".join(process.report() for process in dict.fromkeys(faulty))

    def report(self) -> str:
        """What each process printed, but for those that went well long ago."""
        return "\n\n".join(process.report() for process in self.processes
                           if process.returncode != 0 or process in self.processes[-12:])

    def close(self) -> None:
        """Ends everything, and fails unless each daemon then ends cleanly."""
        daemons = {host.daemon: host for host in self.hosts}
        with ExitStack() as steps:  # the last one first, and all even if one fails
            steps.callback(shutil.rmtree, self.dir, ignore_errors=True)
            steps.callback(self.check)
            for process in self.processes:
                steps.callback(process.close)
                if process in daemons:
                    steps.callback(daemons[process].stop)
            steps.callback(self.cleanup.close)
