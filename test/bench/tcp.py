# SPDX-License-Identifier: BSD-3-Clause
"""Kernel TCP over veth. Each function takes one figure in a fresh lab, over about `seconds`."""
import json

from harness import Lab, Process
from harness.host import wait_for_tcp_listener

from .output import last_numbers
from .veth import SERVER, Link, veth_pair

UCX = "env UCX_TLS=tcp UCX_NET_DEVICES=eth0"


def over_veth(lab: Lab, server: str, client: str, seconds: int, link: Link = Link()) -> Process:
    """Both commands hold a {port}."""
    port = lab.free_port()
    server_end, client_end = veth_pair(lab, link)
    wait_for_tcp_listener(server_end.start(server.format(port=port)), port)
    return client_end.run(client.format(port=port), timeout=10 * seconds + 60)


def message_count(seconds: int, size: int) -> int:
    """For programs that can't be given a time."""
    return seconds * 10**6 // (15 + size // 2000)


def iperf3_gbps(lab: Lab, seconds: int, options: str = "", link: Link = Link()) -> float:
    client = over_veth(lab, "iperf3 -s -1 -p {port}",
                       f"iperf3 -c {SERVER} -p {{port}} -J -t {seconds} {options}", seconds, link)
    return float(json.loads(client.stdout)["end"]["sum_received"]["bits_per_second"]) / 1e9


def ucx_us(lab: Lab, seconds: int, size: int, test: str = "tag_lat") -> float:
    """The mean time for one message."""
    program, count = f"{UCX} ucx_perftest -p {{port}}", message_count(seconds, size)
    client = f"{program} {SERVER} -t {test} -s {size} -n {count} -w {count // 20} -f -v"
    _count, _median, _last_interval, mean, *_ = last_numbers(
        over_veth(lab, program, client, seconds))
    return mean


def ucx_rate(lab: Lab, seconds: int, size: int) -> float:
    return 1 / ucx_us(lab, seconds, size, "ucp_am_bw")


def ucx_gbps(lab: Lab, seconds: int, size: int) -> float:
    return ucx_rate(lab, seconds, size) * size * 8 / 1000


def libfabric_us(lab: Lab, seconds: int, size: int) -> float:
    """One way in a ping-pong, which is the one benchmark that Debian ships."""
    program = f"fi_pingpong -p tcp -e msg -d eth0 -S {size} -I {message_count(seconds, size) // 2}"
    client = over_veth(lab, f"{program} -B {{port}}", f"{program} -P {{port}} {SERVER}", seconds)
    return float(client.stdout.split()[-2])


def libfabric_rate(lab: Lab, seconds: int, size: int) -> float:
    return 1 / libfabric_us(lab, seconds, size)


def libfabric_gbps(lab: Lab, seconds: int, size: int) -> float:
    return libfabric_rate(lab, seconds, size) * size * 8 / 1000
