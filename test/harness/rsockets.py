# SPDX-License-Identifier: BSD-3-Clause
"""Programs that use rsockets, and checks that e2e and interop tests both make."""
import json
import os
import re
import sysconfig
from pathlib import Path

from .build import Build
from .host import Host, Pair, UroceHost, free_port
from .process import Process

PRELOAD = f"/usr/lib/{sysconfig.get_config_var('MULTIARCH')}/rsocket/librspreload.so"
# Keeps what `uroce run` preloads.
PRELOADED = ["sh", "-c", f'LD_PRELOAD="$LD_PRELOAD {PRELOAD}" exec "$@"', "sh"]


def moved(pair: Pair, unit: str) -> float:
    """The packets or bytes that each uroce host has sent and received, on average."""
    counters = [host.counters() for host in pair if isinstance(host, UroceHost)]
    return sum(own[f"rx_{unit}"] + own[f"tx_{unit}"] for own in counters) / len(counters)


def run_stream(pair: Pair, program: str, options: str, address: str = "{ip}") -> None:
    """rstream or riostream, which check every byte."""
    command = f"{program} -p {{port}} -T v {options}"
    _, client = pair.run(f"{command} -b {address}", f"{command} -s {address}", cm=True)
    assert re.search(r"^custom +\d", client.stdout, re.MULTILINE), client.report()


def run_cases(pair: Pair, build: Build, server: str, client: str) -> None:
    program = build.program("rsocket_cases")
    pair.run([program, server, "{ip}", "{port}"], [program, client, "{ip}", "{port}"], cm=True)


def run_rcopy(pair: Pair, source: Path, copy: object, size: int) -> None:
    """Its server never ends."""
    source.write_bytes(os.urandom(size))
    source.chmod(0o644)
    server, client = pair.start("rcopy -p {port}", f"rcopy {source} {{ip}}:{copy} -p {{port}}",
                                cm=True)
    client.wait()
    pair.server.run("cmp", source, copy)
    server.stop()


def run_udpong(pair: Pair, build: Build, count: int, address: str) -> None:
    def start(host: Host, options: str) -> Process:
        mended = None if isinstance(host, UroceHost) else {
            "LD_PRELOAD": build.program("librouted_handles.so")}
        return host.start(f"udpong -p {port} {options}", env=mended)

    port, before = free_port(), moved(pair, "packets")
    server = start(pair.server, f"-b {address}")
    pair.server.system.run("sh -c",
                           f"until grep -q ':{port:04X} ' /proc/net/udp*; do sleep 0.05; done")
    client = start(pair.client, f"-s {address} -S 900 -C {count}").wait()
    assert re.search(r"^custom +900 ", client.stdout, re.MULTILINE), client.report()
    # rdma-core's client may send everything before its thread has read our answer. Then only the
    # server's three replies go by UD.
    assert moved(pair, "packets") - before >= (count if isinstance(pair.client, UroceHost) else 3)
    server.stop()


def run_iperf3(pair: Pair, options: str, size: int) -> None:
    """librspreload falls back on TCP silently, so only the counters can tell."""
    before = moved(pair, "bytes")
    _, client = pair.run([*PRELOADED, *"iperf3 -s -1 -p {port}".split()],
                         [*PRELOADED, *f"iperf3 -J -c {{ip}} -p {{port}} -n {size}".split(),
                          *options.split()], cm=True)
    report = json.loads(client.stdout)
    assert report["end"]["sum_received"]["bytes"] > 0
    # rdma-core's rsockets have no TCP_INFO, of which iperf3 complains.
    assert "error" not in report or not isinstance(pair.client, UroceHost)
    assert moved(pair, "bytes") - before >= size * 0.9
