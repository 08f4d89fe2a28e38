# SPDX-License-Identifier: BSD-3-Clause
"""uroce. Each function takes one figure in a fresh lab, over about `seconds`."""
import json
import time
from collections.abc import Callable
from pathlib import Path

from harness import Lab, Pair
from harness.in_process import InProcessHost, memif_pair
from harness.mix import run_mix

from .output import last_numbers
from .veth import CLIENT, SERVER, Link, veth_pair

Setup = Callable[[Lab], Pair]

WRITE_LISTS = "ib_write_bw -s 64 -l 32 -Q 32 -t 512"


def daemons(lab: Lab, options: str = "") -> Pair:
    return lab.memif(options)


def in_process(lab: Lab) -> Pair:
    return memif_pair(lab)


def daemons_on(lab: Lab, port: str, link: Link = Link()) -> Pair:
    hosts = [lab.launch(end, ["--port", f"{port}:eth0"], ip, "", ip)
             for end, ip in zip(veth_pair(lab, link), (SERVER, CLIENT))]
    return Pair(*(host.wait_ready() for host in hosts))


def in_process_on(lab: Lab, port: str, link: Link = Link(), options: str = "") -> Pair:
    return Pair(*(InProcessHost(lab, end, f"--port {port}:eth0 {options}", ip, "", ip)
                  for end, ip in zip(veth_pair(lab, link), (SERVER, CLIENT))))


def verify(lab: Lab, pair: Pair) -> None:
    """perftest never looks at the data, so a verified transfer on the same hosts follows it."""
    run_mix(pair, lab.build, "-r 2 -s 70000")


def perftest(lab: Lab, seconds: int, command: str, setup: Setup) -> list[float]:
    pair = setup(lab)
    _, client = pair.run(f"{command} -x 1 -F -D {seconds} -p {{port}}", timeout=seconds + 60)
    verify(lab, pair)
    return last_numbers(client)


def gbps(lab: Lab, seconds: int, command: str, setup: Setup = daemons) -> float:
    _size, _count, _peak, average, _rate = perftest(lab, seconds, f"{command} --report_gbits",
                                                    setup)
    return average


def rate(lab: Lab, seconds: int, command: str, setup: Setup = daemons) -> float:
    """Millions of messages a second."""
    return perftest(lab, seconds, command, setup)[-1]


def latency_us(lab: Lab, seconds: int, command: str, setup: Setup = daemons) -> float:
    """The mean, one way: a median would hide the messages that wait for a time slice."""
    _size, _count, mean, _rate = perftest(lab, seconds, command, setup)
    return mean


def mapped_gbps(lab: Lab, seconds: int) -> float:
    command = f"{lab.build.uroce} bench --cm-port {{port}}"
    _, client = daemons(lab).run(
        command, f"{command} {{ip}} --test bandwidth --operation write --seconds {seconds} --json",
        cm=True)
    return float(json.loads(client.stdout)["bandwidth"]["write"]["gbps"])


def many_qps_gbps(lab: Lab, seconds: int, qps: int, busy: int) -> float:
    command = f"{lab.build.program('qp_bench')} {{port}} {1000 * seconds} {qps} {busy}"
    return float(in_process(lab).run(command, timeout=seconds + 120)[1].stdout)


def idle_percent(lab: Lab, seconds: int) -> float:
    """Of one core, for a daemon whose memif link is up."""
    daemons(lab)
    daemon = lab.hosts[0].daemon

    def cpu_ns() -> int:
        threads = Path(f"/proc/{daemon.pid}/task").glob("*/schedstat")
        return sum(int(thread.read_text().split()[0]) for thread in threads)

    used, start = cpu_ns(), time.monotonic_ns()
    time.sleep(seconds)
    return 100 * (cpu_ns() - used) / (time.monotonic_ns() - start)


def crc_ns(lab: Lab, _seconds: int, contender: str, size: int) -> float:
    return float(lab.user.run(lab.build.program("crc_bench"), contender, size).stdout)


def crc_gbps(lab: Lab, seconds: int, contender: str, size: int) -> float:
    return size * 8 / crc_ns(lab, seconds, contender, size)
