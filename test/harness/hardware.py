# SPDX-License-Identifier: BSD-3-Clause
"""Runs the interop matrix between uroce on this machine and a RoCE NIC on another, over ssh."""
import argparse
import json
import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from copy import copy
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path

from .build import BUILD_TREE, Build
from .host import Pair, UroceHost
from .lab import Lab
from .matrix import MATRIX, Case
from .process import Unavailable
from .remote import RemoteHost, gid_of

SERVERS = ("uroce", "peer")
REPLAY_OUTCOMES = {0: "agrees", 1: "differs"}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="hardware", description=__doc__,
                                     epilog="doc/conformance.md says what both hosts need.")
    parser.add_argument("host", nargs="?", help="the destination for ssh, such as user@peer")
    parser.add_argument("ip", nargs="?", type=IPv4Address, help="the IPv4 address of its NIC")
    parser.add_argument("words", nargs="*", help="run only the cases with one of these in the name")
    parser.add_argument("--ip6", type=IPv6Address, help="its IPv6 address, for the IPv6 cases")
    parser.add_argument("--interface", help="ours, if not the one that the route to it names")
    parser.add_argument("--ssh", default="ssh", metavar="COMMAND", help="instead of ssh")
    parser.add_argument("--out", type=Path, default=Path("hardware-results"), metavar="FOLDER",
                        help="for the table, captures and logs (default: %(default)s)")
    parser.add_argument("--list", action="store_true", help="print the names of the cases")
    options = parser.parse_intermixed_args()
    if not options.list and not options.ip:
        parser.error("name the host, and the address of its NIC")
    return options


def route_to(address: str) -> tuple[str, str]:
    """Our interface and our address."""
    result = subprocess.run(["ip", "-j", "route", "get", address], capture_output=True, text=True)
    if result.returncode:
        raise Unavailable(f"no route to {address}: {result.stderr.strip()}")
    route = json.loads(result.stdout)[0]
    return route["dev"], route["prefsrc"]


def gid_index(host: UroceHost, address: str) -> int:
    for gid in host.device()["gids"]:
        if gid_of(gid["address"]) == gid_of(address):
            return int(gid["index"])
    raise Unavailable(f"uroce has no GID for {address}: is --interface right?")


class Trial:
    """Gives each run a new daemon, so that no failure spoils the next."""

    def __init__(self, build: Build, options: argparse.Namespace) -> None:
        self.build, self.out = build, options.out.resolve()
        interface, self.ip = route_to(str(options.ip))
        self.interface = options.interface or interface
        self.ip6 = route_to(str(options.ip6))[1] if options.ip6 else ""
        with closing(Lab(build)) as lab:
            self.peer = RemoteHost(lab, [*shlex.split(options.ssh), options.host], str(options.ip),
                                   str(options.ip6 or ""))
            self.peer.find_device()
            self.start_uroce(lab)
        self.out.mkdir(parents=True, exist_ok=True)

    def start_uroce(self, lab: Lab) -> UroceHost:
        host = lab.launch(lab.root, ["--port", f"af_packet:{self.interface}"], self.ip, self.ip6,
                          self.ip).wait_ready()
        host.gid = gid_index(host, self.ip)
        if self.ip6:
            host.gid6 = gid_index(host, self.ip6)
        return host

    @contextmanager
    def recorded(self, lab: Lab, host: UroceHost, name: str) -> Iterator[None]:
        capture = lab.root.start(self.build.uroce, "capture", "--socket", host.socket,
                                 "-w", self.out / f"{name}.pcap",
                                 env=self.build.environment(self.build.uroce))
        capture.wait_for_output("capturing on")
        try:
            yield
        finally:
            capture.stop(signal.SIGINT)

    def attempt(self, case: Case, server: str, name: str) -> list[str]:
        """Returns the lines of the log, of which the first says what failed or is empty."""
        log = [""]
        try:
            with closing(Lab(self.build)) as lab:
                peer = copy(self.peer)
                peer.lab = lab
                pair = Pair(host := self.start_uroce(lab), peer)
                try:
                    with self.recorded(lab, host, name):
                        case.run(pair if server == "uroce" else pair.swapped())
                finally:
                    log += [process.report() for process in lab.processes]
        except (AssertionError, TimeoutError) as error:
            log[0] = f"FAILED: {error}"
        return log

    def run(self, case: Case, server: str) -> tuple[str, str]:
        """Returns the result, and what a replay of its capture gives."""
        if case.needs_ipv6 and not self.ip6:
            return "skipped", "-"
        name = f"{case.name}.{server}-serves"
        log = self.attempt(case, server, name)
        replay = subprocess.run([self.build.uroce, "replay", self.out / f"{name}.pcap"], text=True,
                                stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        (self.out / f"{name}.log").write_text("\n\n".join([*log, replay.stdout]).lstrip())
        return "FAILED" if log[0] else "passed", REPLAY_OUTCOMES.get(replay.returncode, "-")


def run_matrix(trial: Trial, cases: list[Case]) -> bool:
    results = []
    with (trial.out / "table.txt").open("w") as table:
        def show(line: str) -> None:
            for stream in sys.stdout, table:
                print(line, file=stream, flush=True)

        show(f"uroce on {trial.interface} ({trial.ip}) and {trial.peer.device_name} of "
             f"{trial.peer.name} ({trial.peer.ip})\n")
        show(f"{'Case':24}{'Server':8}{'Result':9}Replay")
        for case in cases:
            for server in SERVERS:
                result, replay = trial.run(case, server)
                results.append(result)
                show(f"{case.name:24}{server:8}{result:9}{replay}")
        show("\n" + ", ".join(f"{results.count(result)} {result.lower()}"
                              for result in ("passed", "FAILED", "skipped")))
    print(f"Captures and logs are in {trial.out}")
    return "passed" in results and "FAILED" not in results


def main() -> int:
    options = parse_arguments()
    cases = [case for case in MATRIX
             if not options.words or any(word in case.name for word in options.words)]
    if options.list:
        print("\n".join(case.name for case in cases))
        return 0
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if not cases:
            raise Unavailable("no case has such a name: see --list")
        if os.geteuid() != 0:
            raise Unavailable("uroced needs root to take packets from an interface")
        with closing(Build(BUILD_TREE)) as build:
            return 0 if run_matrix(Trial(build, options), cases) else 1
    except (Unavailable, OSError, AssertionError) as error:
        print(f"hardware: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
